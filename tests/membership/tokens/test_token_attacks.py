import numpy as np
import pytest

from tailgate.errors import InputError
from tailgate.membership.tokens.attacks import token_attacks
from tailgate.membership.tokens.extraction import extraction, extraction_chances
from tailgate.membership.tokens.scores import TokenScores

RANDOM = np.random.default_rng(0)
LENGTHS = np.array([1, 2, 3, 45, 7, 1, 130, 40, 5])
MODEL = TokenScores(LENGTHS, -RANDOM.exponential(size=234), RANDOM.random(234) < 0.4)
BASE = TokenScores(LENGTHS, -RANDOM.exponential(size=234))


def slowly(model, base, likeliest):
    gain = model - base
    wrong = gain[~likeliest]
    shares = [
        np.mean([gain[start : start + width].sum() > 0 for start in range(len(gain) - width + 1)])
        for width in (2, 3, 4, 6, 9, 13, 18, 25, 32, 40)
        if width <= len(gain)
    ]
    return {
        "mean_gain": gain.mean(),
        "ez_mia": wrong.sum() / np.abs(wrong).sum() if len(wrong) else 1,
        "wbc": np.mean(shares) if shares else float(gain.sum() > 0),
        "min_k": np.sort(model)[: max(1, len(model) // 5)].mean(),
    }


def test_each_attack_equals_its_formula():
    found = token_attacks(MODEL, BASE)
    for row in range(len(LENGTHS)):
        own, base = MODEL.select([row]), BASE.select([row])
        expected = slowly(own.log_probability, base.log_probability, own.likeliest)
        assert {name: scores[row] for name, scores in found.items()} == pytest.approx(expected, abs=1e-8)
    assert list(token_attacks(MODEL, None)) == ["min_k"]


def test_ties_are_broken_by_the_gain_and_a_record_with_no_error_ranks_as_a_member():
    model = TokenScores.from_losses([[2, 2], [1, 1], [0.1, 0.1], [2, 4]], "model")
    found = token_attacks(model, TokenScores.from_losses([[3, 3]] * 4, "base"))
    assert np.argsort(found["wbc"]).tolist() == np.argsort(found["ez_mia"]).tolist() == [3, 0, 1, 2]


def test_a_base_with_other_tokens_is_refused():
    with pytest.raises(InputError, match="same tokenizer"):
        token_attacks(MODEL, BASE.select(np.arange(9)[::-1]))


def test_extraction_is_the_chance_of_the_continuation_within_the_tries():
    tokens = TokenScores.from_losses(
        [[9, 9, 1, 2], [9] * 50 + [0.01] * 49 + [4] + [9] * 30, [9, 60]], "model"
    )
    expected = [1 - (1 - np.exp(-loss)) ** 10 for loss in (3, 4.49)] + [10 * np.exp(-60)]
    assert extraction_chances(tokens, 10) == pytest.approx(expected, rel=1e-9, abs=0)


def test_what_greedy_decoding_recites_is_extracted_however_unlikely():
    likeliest = np.arange(200) != 170
    assert extraction_chances(TokenScores(np.array([100, 100]), np.full(200, -1.0), likeliest)).round(
        9
    ).tolist() == [1, 0]


def test_the_metric_bounds_the_share_of_members_and_names_that_of_non_members():
    safe, recited = [[9.0, 50.0]], [[9.0, 0.0]]
    metric = extraction(
        *(TokenScores.from_losses(own, "") for own in (safe * 300 + recited * 100, safe * 99 + recited))
    )
    assert (metric.estimate, metric.lower, metric.upper) == pytest.approx((0.25, 0.2083, 0.2955), abs=1e-4)
    assert "25.00% of members and of 1.00% of non-members" in metric.control
    assert extraction(TokenScores.from_losses(safe * 400, "")).upper == pytest.approx(0.00918, abs=1e-5)
