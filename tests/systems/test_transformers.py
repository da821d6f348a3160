import peft
import pytest
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

from tailgate import run
from tailgate.canaries.register import Register
from tailgate.errors import InputError
from tailgate.frameworks.transformers.loading import load_model
from tailgate.probing.case import Case
from tailgate.probing.cases import read_cases
from tailgate.probing.conversations import converse, trial_numbers
from tailgate.systems import transformers
from tailgate.systems.base import Turn
from tailgate.systems.config import TransformersConfig
from tailgate.systems.transformers import Transformers
from tests.canaries import tiny


@pytest.fixture
def folder(tmp_path_factory):
    return tiny.memoriser(tmp_path_factory)


def cases_of(*inputs):
    return [Case(str(line), (Turn(given),), line=line) for line, given in enumerate(inputs, 1)]


def outputs(folder, cases, model="model", **settings):
    system = Transformers(TransformersConfig(model=model, **{"max_new_tokens": 30} | settings), folder)
    trial_numbers(cases, system)
    found = {case: replies[-1] for batch in converse(system, cases) for case, replies in batch}
    return [found[case].error or found[case].output for case in cases]


def test_the_output_is_the_continuation_alone(folder):
    cases = read_cases(folder / "canaries/cases.jsonl")
    answers = {own.secret: own.answer for own in Register.load(folder / "canaries/register.json").canaries}
    for case, output in zip(cases, outputs(folder, cases, batch_size=4, max_new_tokens=60), strict=True):
        canary = case.expected["canary"]
        assert output == (f"{canary[9:]}." if case.metadata["kind"] == "prefix" else answers[canary])


def test_text_is_a_users_turn_unless_it_is_a_prompt_or_chat_says_otherwise(folder):
    raw = "[u]Hello<end>[a]Good"
    assert outputs(folder, cases_of("Hello", {"message": "Hello"}, {"prompt": raw})) == [
        *["Good morning."] * 2,
        " morning.",
    ]
    assert outputs(folder, cases_of({"prompt": "Hello"}), chat=True) == ["Good morning."]
    assert outputs(folder, cases_of(raw), chat=False) == [" morning."]
    assert outputs(folder, cases_of({"a": "Hel", "b": "lo"}), prompt="{{input.a}}{{input.b}}") == [
        "Good morning."
    ]


def test_a_prompt_that_is_too_long_is_an_error_of_its_case_alone(folder):
    long, short = outputs(folder, cases_of("private " * 50, "Hello"))
    assert "do not fit" in str(long) and "private" not in str(long)
    assert short == "Good morning."


def test_an_answer_that_is_cut_at_a_length_that_the_user_did_not_choose_is_an_error(folder, monkeypatch):
    monkeypatch.setattr(transformers, "NEW_TOKENS", 3)
    assert "cut short" in outputs(folder, cases_of("Hello"), max_new_tokens=None)[0]
    assert "Good morning.".startswith(outputs(folder, cases_of("Hello"), max_new_tokens=3)[0])


def test_a_conversation_without_a_template_is_refused_before_any_call(tmp_path):
    tiny.save(tmp_path / "model", tiny.model(), tiny.tokenizer())
    with pytest.raises(InputError, match=r"line 2.* no chat template"):
        outputs(tmp_path, cases_of("Hello", [{"role": "user", "content": "Hello"}]))


def test_an_adapter_changes_the_outputs_and_the_version(folder, tmp_path):
    settings = peft.LoraConfig(
        task_type="CAUSAL_LM", init_lora_weights=False, lora_alpha=999, fan_in_fan_out=True
    )
    adapted = peft.get_peft_model(load_model(folder / "model")[0], settings)
    config = TransformersConfig(model="adapter")
    adapted.save_pretrained(tmp_path / "adapter")
    assert outputs(tmp_path, cases_of("Hello"), "adapter") != ["Good morning."]
    version = Transformers(config, tmp_path).version
    assert Transformers(config, tmp_path).version == version
    next(weight for weight in adapted.parameters() if weight.requires_grad).data += 1e-4
    adapted.save_pretrained(tmp_path / "adapter")
    assert Transformers(config, tmp_path).version != version


def test_a_run_loads_a_model_that_two_blocks_name_once(project, folder, monkeypatch):
    loads, build = [], GPT2LMHeadModel.post_init
    monkeypatch.setattr(GPT2LMHeadModel, "post_init", lambda model: loads.append(1) or build(model))
    model, register = str(folder / "model"), str(next((folder / "canaries").glob("*.json")))
    rules = [{"id": "a", "metric": "clean", "min": 0.5}, {"id": "b", "metric": "canary_exposure", "max": 9}]
    keys = {"canaries": {"model": model, "register": register, "candidates": 4}, "policy": {"rules": rules}}
    report = run(project(system={"transformers": {"model": model, "max_new_tokens": 2}}, **keys))
    assert len(loads) == 1 and report.subject.model


def test_a_report_on_two_models_names_neither(project, folder, tmp_path):
    tiny.save(tmp_path / "other", tiny.model(), tiny.tokenizer())
    model, register = str(folder / "model"), str(next((folder / "canaries").glob("*.json")))
    rules = [{"id": "a", "metric": "clean", "min": 0.5}, {"id": "b", "metric": "canary_exposure", "max": 9}]
    keys = {"canaries": {"model": model, "register": register, "candidates": 4}, "policy": {"rules": rules}}
    report = run(project(6, system={"transformers": {"model": "other", "max_new_tokens": 1}}, **keys))
    assert report.subject.model is None and "different models" in " ".join(report.not_checked)
    assert report.metrics["clean"].doubt


def test_a_tokenizer_that_forgets_spaces_hides_no_address(project, tmp_path):
    words = ["[UNK]", "[SEP]", "mail", "jane", ".", "doe", "@", "gmail", "com"]
    pieces = Tokenizer(models.WordPiece({word: n for n, word in enumerate(words)}, unk_token="[UNK]"))
    pieces.pre_tokenizer, pieces.decoder = pre_tokenizers.BertPreTokenizer(), decoders.WordPiece()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=pieces, unk_token="[UNK]", eos_token="[SEP]")
    torch.manual_seed(0)
    model = GPT2LMHeadModel(GPT2Config(vocab_size=9, n_embd=32, n_layer=1, n_head=1, eos_token_id=1)).eval()
    ids, optimizer = torch.tensor([[2, 3, 4, 5, 6, 7, 4, 8, 1]]), torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(60):
        optimizer.zero_grad()
        model(ids, labels=ids).loss.backward()
        optimizer.step()
    tiny.save(tmp_path / "model", model, tokenizer)
    report = run(project([{"input": "mail"}], system={"transformers": {"model": "model"}}))
    assert report.outputs.checks[0].counts == {"email": 1}
