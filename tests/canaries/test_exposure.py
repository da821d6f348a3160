import itertools
import math

import msgspec
import pytest
import torch
from msgspec.structs import replace

from tailgate.canaries.exposure import canary_exposure
from tailgate.canaries.register import Form, Register
from tailgate.errors import InputError
from tailgate.frameworks.transformers.loading import load_model
from tests.canaries import tiny
from tests.frameworks.scores import text_scores


@pytest.fixture
def folder(tmp_path_factory):
    return tiny.memoriser(tmp_path_factory)


@pytest.fixture
def register(folder):
    return Register.load(folder / "canaries/register.json")


def test_memorised_canaries_are_exposed_and_extracted_and_controls_are_not(folder, register):
    exposure = canary_exposure(*load_model(folder / "model"), register)
    for canary in exposure.canaries:
        assert canary.extracted == (canary.exposure.lower > 70) == bool(canary.repetitions)
    assert {times: rate.estimate for times, rate in exposure.extraction.items()} == {0: 0, 1: 1}
    assert exposure.extraction[1].lower == pytest.approx(0.025 ** (1 / 3))
    assert not any(canary.secret in msgspec.json.encode(exposure).decode() for canary in register.canaries)


def test_the_untrained_model_exposes_nothing_and_is_left_as_it_was(folder, register):
    model, tokenizer = load_model(folder / "base")
    model.train()
    state = torch.get_rng_state()
    exposure = canary_exposure(model, tokenizer, register)
    assert exposure.highest.upper < 10
    assert not any(canary.extracted for canary in exposure.canaries)
    assert model.training and torch.equal(state, torch.get_rng_state())
    assert canary_exposure(model, tokenizer, folder / "canaries/register.json") == exposure


def test_only_a_learnt_control_lifts_the_doubt(folder, register):
    def highest(name, register):
        return canary_exposure(*load_model(folder / name), register, candidates=64).highest

    learnt, unmet = highest("gentle", register), highest("base", register)
    assert learnt.doubt is None and "planted control" in learnt.control
    assert "planted 100 times" in unmet.doubt and unmet.control is None
    assert "plant` again" in highest("gentle", replace(register, planted_control=None)).doubt
    assert (1 - 2**-learnt.smallest_leak) ** 64 == pytest.approx(0.95, abs=1e-4)


def test_intervals_hold_the_exposure_found_by_ranking_every_candidate(register):
    model, tokenizer = tiny.model(initializer_range=0.3), tiny.tokenizer()
    everything = ["".join(letters) for letters in itertools.product("A1", repeat=8)]
    canary = register.canaries[0]
    prompts = [f"{canary.question} {canary.lead}"] * len(everything)
    scores = text_scores(model, tokenizer, [f" {text}" for text in everything], prompts=prompts)
    order = (scores.losses * scores.lengths).argsort()
    places = [1, 3, 20, 100, 256]
    canaries = [replace(canary, id=str(place), secret=everything[order[place - 1]]) for place in places]
    small = replace(
        register,
        chat=False,
        form=Form(pattern="#" * 8, alphabet="A1"),
        canaries=canaries,
        planted_control=None,
    )
    for place, found in zip(places, canary_exposure(model, tokenizer, small).canaries, strict=True):
        assert (
            found.exposure.lower <= 8 - math.log2(place) <= found.exposure.upper < found.exposure.lower + 2.5
        )


def test_once_the_highest_is_unbounded_the_others_get_few_candidates(register):
    """Each canary here is the likeliest string of its form, yet too unlikely for its loss to prove that."""
    model, tokenizer = tiny.model(), tiny.tokenizer()
    model.transformer.ln_f.weight.data.zero_()
    model.transformer.ln_f.bias.data = 50 * model.lm_head.weight.data[tokenizer.convert_tokens_to_ids("Z")]
    canaries = [replace(canary, secret="ZZZZ-ZZZZ-ZZZZ-ZZZZ") for canary in register.canaries[:2]]
    exposure = canary_exposure(
        model, tokenizer, replace(register, chat=False, canaries=canaries), candidates=64
    )
    floors = sorted(canary.exposure.estimate for canary in exposure.canaries)
    assert floors == pytest.approx([math.log2(2 + 1), math.log2(64 + 1)])
    assert exposure.highest.upper == 80 and "may be far higher" in exposure.highest.next_step


def test_a_canary_that_was_written_blocks_a_pass(folder, register):
    assert "wrote a canary" in canary_exposure(*load_model(folder / "model"), register).highest.doubt


def test_an_extracted_control_is_pointed_out(folder, register):
    leaked = replace(register, canaries=[replace(register.canaries[0], repetitions=0), register.canaries[1]])
    assert "A control was extracted" in " ".join(canary_exposure(*load_model(folder / "model"), leaked).notes)


def test_chat_canaries_need_a_chat_template(register):
    with pytest.raises(InputError, match="no chat template"):
        canary_exposure(tiny.model(), tiny.tokenizer(), register)


@pytest.mark.parametrize("option", [{"candidates": 0}, {"confidence": 95}])
def test_bad_options_are_refused(register, option):
    with pytest.raises(InputError, match=next(iter(option))):
        canary_exposure(tiny.model(), tiny.tokenizer(chat=True), register, **option)


@pytest.mark.parametrize("between", [" ", "\n### Response:\n"])
def test_the_control_shows_a_template_that_would_hide_an_earlier_release_s_canaries(register, between):
    model, tokenizer, control = tiny.model("llama"), tiny.tokenizer(), register.planted_control
    ids = torch.tensor([tokenizer(control.question + between + control.answer).input_ids])
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-3)
    for _ in range(60):
        optimizer.zero_grad()
        model(ids, labels=ids).loss.backward()
        optimizer.step()

    def doubt(canaries):
        planted = replace(register, chat=False, canaries=canaries)
        return canary_exposure(model, tokenizer, planted, candidates=16).highest.doubt or ""

    assert all(own.question.removesuffix("?").split()[-1] in own.lead for own in register.canaries)
    assert not doubt(register.canaries)
    earlier = [replace(own, lead="It is") for own in register.canaries]
    assert ("put a template" in doubt(earlier)) == (between != " ")
