"""A fine-tuned language model's risk, from its token scores and its base's, with no reference model."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from tailgate.membership.estimator.prediction import Prediction
from tailgate.membership.losses import Floats
from tailgate.membership.tokens.laws import Laws, interval, nearest_law, normal_errors, shipped
from tailgate.membership.tokens.scores import TokenScores

Tuning = Literal["full", "lora", "dp_sgd"]


class Gains(NamedTuple):
    """What the prediction reads from d, the gain in each token's log-probability over the base."""

    gap: float
    error: float
    familiar: bool

    @classmethod
    def of(cls, tokens: Sequence[TokenScores], base_tokens: Sequence[TokenScores]) -> "Gains":
        gains = [own.gain_over(base) for own, base in zip(tokens, base_tokens, strict=True)]
        members, non_members = (
            own.sums(gain) / np.sqrt(own.sums(gain**2)).clip(1e-12)
            for own, gain in zip(tokens, gains, strict=True)
        )
        gap = (members.mean() - non_members.mean()) / max(non_members.std(), 1e-3)
        error = math.sqrt(1 / len(members) + 1 / len(non_members))
        return cls(float(gap), error, bool(gains[1].mean() > 0 and gap > -3 * error))

    def rows(self, errors: float) -> Floats:
        """Return a law's columns at `errors` standard errors lower, as observed, and as many higher."""
        gaps = max(self.gap, 0) + errors * self.error * np.arange(-1, 2)
        return np.column_stack([np.ones(3), np.log(gaps.clip(0) + 0.2)])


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
    gains = Gains.of(tokens, base_tokens)
    law = nearest_law((laws or shipped())[f"tokens/{tuning or 'any'}"], fpr)
    tpr, lower, upper = interval(gains.rows(normal_errors(confidence)) @ law.weights, law, fpr, confidence)
    return Prediction(tpr, lower, upper, gains.familiar)
