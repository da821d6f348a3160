"""A fine-tuned language model's risk, from its token scores and its base's, with no reference model."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from tailgate.membership.attacks.base_model import tells_members
from tailgate.membership.estimator.prediction import Prediction
from tailgate.membership.estimator.widths import normal_errors
from tailgate.membership.losses import Floats
from tailgate.membership.tokens.laws import Laws, interval, nearest_law, shipped
from tailgate.membership.tokens.scores import TokenScores

Tuning = Literal["full", "lora", "dp_sgd"]

_ENOUGH_RECORDS, _ENOUGH_TOKENS = 5000, 2_000_000  # of each set
_EASY = -1.5  # a token with a higher log-probability under the base
_HARD = -8.0  # one with a lower counts no more
_EASY_GAINS = (-1.0, 0.3)  # the zoo's range


class Gains(NamedTuple):
    """What the prediction reads from d, the gain in each token's log-probability over the base.

    Attributes:
        gap, error: How far members score above non-members, in the non-members' deviations. It is the mean
            over three scores of a record, and comes with its standard error.
        easy: The non-members' mean d on easy tokens, over the median |d|. Noisy training harms those tokens,
            and the same noise hides members from an attack with reference models.
    """

    gap: float
    error: float
    easy: float

    @classmethod
    def of(cls, tokens: Sequence[TokenScores], base_tokens: Sequence[TokenScores]) -> "Gains":
        model, base = TokenScores.concatenate(tokens), TokenScores.concatenate(base_tokens)
        gain, before, members = model.gain_over(base), base.log_probability.clip(-30), len(tokens[0])
        gain /= max(np.median(np.abs(gain)), np.abs(gain).mean() / 10, 1e-12)
        # Much of d follows from how hard a token was and where it stands, for members and non-members alike.
        positions, hardness = model.positions, (before, np.exp(before), np.exp(before / 3))
        known = np.array([np.ones_like(gain), *hardness, positions == 0, 1 / (1 + positions)])
        parts = np.array([gain.clip(max=0), -before.clip(_HARD) * np.tanh(gain)])
        unexplained = parts - np.linalg.lstsq(known @ known.T, known @ parts.T)[0].T @ known
        scores = [model.sums(part) / np.sqrt(model.lengths) for part in unexplained]
        scores.append(model.sums(gain) / np.sqrt(model.sums(gain**2)).clip(1e-12))
        gaps = [
            (own[:members].mean() - own[members:].mean()) / max(own[members:].std(), 1e-3) for own in scores
        ]
        easy = gain[(before > _EASY) & model.spread(np.arange(len(model)) >= members)]
        error = math.sqrt(1 / members + 1 / len(tokens[1]))
        return cls(float(np.mean(gaps)), error, float(np.clip(easy.sum() / (len(easy) + 20), *_EASY_GAINS)))

    def rows(self, errors: float) -> Floats:
        """Return a law's columns at `errors` standard errors lower, as observed, and as many higher."""
        gaps = max(self.gap, 0) + errors * self.error * np.arange(-1, 2)
        return np.column_stack([np.ones(3), np.log(gaps.clip(0) + 0.2), np.full(3, self.easy)])


def predict_from_tokens(
    tokens: Sequence[TokenScores],
    base_tokens: Sequence[TokenScores],
    *,
    fpr: float,
    confidence: float = 0.95,
    tuning: Tuning | None = None,
    laws: Laws | None = None,
) -> Prediction:
    """Predict the strongest attack's TPR at `fpr`. Each sequence holds the members, then the non-members."""
    gains = Gains.of(*zip(*map(_sample, tokens, base_tokens), strict=True))
    law = nearest_law((laws or shipped())[f"tokens/{tuning or 'any'}"], fpr)
    tpr, lower, upper = interval(gains.rows(normal_errors(confidence)) @ law.weights, law, fpr, confidence)
    return Prediction(tpr, lower, upper, "finetuned_language", _doubt(tokens, base_tokens, gains))


def _sample(tokens: TokenScores, base: TokenScores) -> tuple[TokenScores, TokenScores]:
    """Keep records enough to make the gap's error small, which bounds the time and memory."""
    tokens.check_base(base)
    enough = max(_ENOUGH_RECORDS, int(_ENOUGH_TOKENS / tokens.lengths.mean()))
    rows = np.random.default_rng(0).permutation(len(tokens))[:enough]
    return tokens.select(rows), base.select(rows)


def _doubt(tokens: Sequence[TokenScores], base_tokens: Sequence[TokenScores], gains: Gains) -> str | None:
    if tells_members([side.losses for side in base_tokens]):
        return "The base already tells members from non-members. Give the one from before it met them."
    if gains.gap < -3 * gains.error:
        return "Non-members gained more than members. Check that the two sets are not swapped."
    if tokens[1].gain_over(base_tokens[1]).mean() <= 0:
        return (
            "The model is no better than its base on non-members, unlike those that the prediction was "
            "fitted on. Check that it is the fine-tuned model, or measure with reference models."
        )
    return None
