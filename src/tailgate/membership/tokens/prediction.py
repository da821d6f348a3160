"""A fine-tuned language model's risk, from its token scores and its base's, with no reference model."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from tailgate.membership.estimator.prediction import Prediction
from tailgate.membership.losses import Floats
from tailgate.membership.roc import Roc
from tailgate.membership.tokens.laws import Laws, interval, nearest_law, normal_errors, shipped
from tailgate.membership.tokens.scores import TokenScores

Tuning = Literal["full", "lora", "dp_sgd"]


class Gains(NamedTuple):
    """What the prediction reads from d, the gain in each token's log-probability over the base."""

    gap: float
    error: float
    doubt: str | None

    @classmethod
    def of(cls, tokens: Sequence[TokenScores], base_tokens: Sequence[TokenScores]) -> "Gains":
        gains = [own.gain_over(base) for own, base in zip(tokens, base_tokens, strict=True)]
        members, non_members = (
            own.sums(gain) / np.sqrt(own.sums(gain**2)).clip(1e-12)
            for own, gain in zip(tokens, gains, strict=True)
        )
        gap = (members.mean() - non_members.mean()) / max(non_members.std(), 1e-3)
        error = math.sqrt(1 / len(members) + 1 / len(non_members))
        return cls(float(gap), error, _doubt(gains[1].mean(), gap / error, base_tokens))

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
    return Prediction(tpr, lower, upper, "finetuned_language", gains.doubt)


def _doubt(non_members_gain: float, gap_in_errors: float, base_tokens: Sequence[TokenScores]) -> str | None:
    base = Roc.of(members=-base_tokens[0].losses, non_members=-base_tokens[1].losses)
    if base.auc > 0.5 + max(0.02, 4 * base.auc_error):
        return (
            "The base already tells members from non-members. Give the base from before it met the members."
        )
    if gap_in_errors < -3:
        return "Non-members gained more than members. Check that the two sets are not swapped."
    if non_members_gain <= 0:
        return (
            "The model is no better than its base on non-members, unlike the fine-tunes that the "
            "prediction was "
            "fitted on. Check that it is the fine-tuned model, or measure with reference models."
        )
    return None
