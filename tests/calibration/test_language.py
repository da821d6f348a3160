import numpy as np
import pytest
from scipy.special import ndtr, ndtri

from calibration.language import fit, validate, zoo
from tailgate.membership.tokens.laws import shipped
from tailgate.membership.tokens.prediction import predict_from_tokens
from tailgate.membership.tokens.scores import TokenScores

SETUPS = {setup.name: setup for setup in zoo.load()}


def test_the_shipped_laws_are_those_of_the_zoo():
    for name, by_fpr in fit.fit(fit.samples_of(list(SETUPS.values()))).items():
        for fpr, law in by_fpr.items():
            stored = shipped()[name][fpr]
            assert [*law.weights, law.above] == pytest.approx([*stored.weights, stored.above], abs=2e-3)


def test_intervals_cover_data_sets_that_were_left_out_and_pass_nothing_risky():
    for (fpr, evidence), outcomes in validate.held_out(list(SETUPS.values()), [0.01]).items():
        found = validate.summary(outcomes, fpr)
        if evidence != validate.PAPER:
            assert found["Covers"] >= 0.9 and found["Wrong passes"] == 0 and found["Decided"] > 0.35, evidence


def test_the_truth_equals_the_closed_form():
    random = np.random.default_rng(0)
    halves = random.random((5, 4000)) < 0.5
    member = np.stack([halves, ~halves], 1).reshape(10, -1)
    found = zoo.truth(
        1.5 * member + random.normal(size=member.shape) + 9 * random.random(4000), np.ones(4000), member
    )
    assert found[0.1] == pytest.approx(ndtr(1.5 / np.sqrt(9 / 8) + ndtri(0.101)), abs=0.02)


def predicted(name, change=lambda tokens, base: (tokens, base), **options):
    return predict_from_tokens(*change(SETUPS[name].tokens, SETUPS[name].base_tokens), fpr=0.01, **options)


def test_a_gentle_full_fine_tune_does_not_pass_as_a_small_adapter_does():
    assert predicted("wiki-14m-lora4-e1", tuning="lora").upper < 0.1
    assert (
        predicted("wiki-14m-lora4-e1", tuning="full").upper > 0.1 < predicted("wiki-14m-full-slow-e2").upper
    )


def test_fewer_records_widen_the_interval():
    few = predicted(
        "bank-14m-lora2-e2", lambda *sets: ([own.select(range(100)) for own in pair] for pair in sets)
    )
    whole = predicted("bank-14m-lora2-e2")
    assert few.upper / few.lower > 1.3 * whole.upper / whole.lower


def met_the_members(tokens, base):
    return tokens, [TokenScores(base[0].lengths, base[0].log_probability + 0.5), base[1]]


@pytest.mark.parametrize(
    ("change", "doubt"),
    [
        (lambda tokens, base: (base, base), "no better than its base"),
        (lambda tokens, base: (tokens[::-1], base[::-1]), "swapped"),
        (met_the_members, "base already tells"),
    ],
)
def test_scores_that_were_mixed_up_are_in_doubt(change, doubt):
    assert not predicted("news-14m-lora16-e1").doubt
    assert doubt in predicted("news-14m-lora16-e1", change).doubt


@pytest.mark.filterwarnings("ignore:Full backward hook")
def test_a_recipe_grows_into_a_set_up_and_resumes(tmp_path, monkeypatch):
    from calibration.language.grow import grow

    monkeypatch.setattr(zoo, "FOLDER", tmp_path / "zoo")
    recipe = zoo.Recipe("tiny", "notes", "14m", 32, 8, 0.003, [3], batch=8, models=6, rank=4, noise=0.01)
    grow(recipe, tmp_path, tmp_path, deadline=0)
    assert not zoo.load()
    grow(recipe, tmp_path, tmp_path, deadline=np.inf)
    (setup,) = zoo.load()
    assert setup.signal[setup.member].mean() > setup.signal[~setup.member].mean()
    assert setup.tokens[0].losses.mean() < setup.base_tokens[0].losses.mean() and setup.tpr[0.1] > 0.1
