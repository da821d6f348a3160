"""A language model's risk from as few as one pair of reference models.

A record's loss moves by some gap when it is trained on, and by some noise from one run to the next. The mean
gap over the noise uses every record, so it is far steadier than the few records that set an attack's
threshold. The tail of a real attack is read as well, for when a few records carry the whole risk.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tailgate.gate.metric import Metric
from tailgate.membership.estimator.calibration import Law
from tailgate.membership.estimator.features import strength
from tailgate.membership.losses import Floats, losses_from_signals
from tailgate.membership.pooled import pooled_risk
from tailgate.membership.pooled.scores import paired
from tailgate.membership.tokens.laws import Laws, interval, nearest_law, normal_errors, shipped

RUNGS = (2, 4, 8)  # the numbers of references that have a law

_FEWEST_RECORDS = 20
_FEWEST_FALSE_ALARMS = 10  # behind the threshold of the tail


class Separation(NamedTuple):
    """The mean gap over the noise, its standard error, and the `strength` of the attack's tail."""

    size: float
    error: float
    tail: float
    references: int

    def rows(self, errors: float) -> Floats:
        """Return a law's columns at `errors` standard errors lower, as observed, and as many higher."""
        sizes = max(self.size, 0) + errors * self.error * np.arange(-1, 2)
        return np.column_stack([np.ones(3), np.log(sizes.clip(0) + 0.5)])

    def strengths(self, law: Law, errors: float) -> Floats:
        """Return the law's three strengths, raised together if the tail shows more."""
        by_law = self.rows(errors) @ law.weights
        return np.asarray(by_law + max(0, self.tail - by_law[1]))


def measured_from_references(
    target: ArrayLike,
    is_member: ArrayLike,
    signal: ArrayLike,
    member: ArrayLike,
    *,
    lengths: ArrayLike,
    fpr: float,
    confidence: float = 0.95,
    laws: Laws | None = None,
) -> Metric:
    """Estimate the strongest attack's TPR at `fpr`. There need be no non-members.

    Args:
        target, is_member: The audited model's signal for each record, and whether it trained on it.
        signal, member: The same for each reference model, [references, records].
        lengths: Each record's number of scored tokens.
    """
    scaled, flags = scaled_losses(np.vstack([target, signal]), lengths), np.asarray(member, bool)
    found = separation(scaled, np.asarray(is_member, bool), flags, fpr)
    if found is None:
        doubt = "The reference models do not differ with their records. Train each anew, on its own half."
        return Metric(estimate=None, lower=0.0, upper=1.0, doubt=doubt)
    rung = max(rung for rung in RUNGS if rung <= found.references)
    law, errors = nearest_law((laws or shipped())[f"references/{rung}"], fpr), normal_errors(confidence)
    tpr, lower, upper = interval(found.strengths(law, errors), law, fpr, confidence)
    nothing = found._replace(size=0, tail=-math.inf)
    least = interval(nothing.strengths(law, errors), law, fpr, confidence)[2]
    if found.references > RUNGS[-1]:  # so many also show each record's own noise, which LiRA uses
        pooled = pooled_risk(-scaled[1:], flags, fpr=fpr, confidence=confidence, loss="other").overall
        tpr, upper = max(tpr, pooled.estimate or 0), max(upper, pooled.upper or 1)
        lower = max(lower, pooled.lower or 0)
    return Metric(estimate=tpr, lower=lower, upper=upper, smallest_leak=least)


def scaled_losses(signals: Floats, lengths: ArrayLike) -> Floats:
    """Return each model's losses less their mean, times the root of each length, which evens their noise."""
    losses, weights = losses_from_signals(signals), np.asarray(lengths, float)
    return np.asarray((losses - np.average(losses, 1, weights)[:, None]) * np.sqrt(weights))


def separation(scaled: Floats, is_member: ArrayLike, member: ArrayLike, fpr: float) -> Separation | None:
    """Read `scaled_losses` of the audited model, in row 0, and its references; None if they show nothing."""
    (inside, outside), kept = paired(-scaled[1:], np.asarray(member))
    gaps, pairs = inside - outside, len(inside)
    if kept.sum() < _FEWEST_RECORDS or not gaps.any():
        return None
    if pairs == 1:
        # The audited model differs by noise alone from the reference that treated a record as it did, unless
        # it was trained a little otherwise. The spread of the gaps bounds the noise then.
        null = -scaled[0, kept] - np.where(np.asarray(is_member)[kept], inside, outside)
        null = np.vstack([null, -null]) * min(1, gaps.std() / max(null.std(), 1e-12))
        hits, noise = gaps, math.sqrt(np.mean(null**2) / 2)
    else:
        others = (outside.sum(axis=0) - outside) / (pairs - 1)
        hits, null = inside - others, outside - others
        noise = math.sqrt(np.var([inside, outside], axis=1, ddof=1).mean())
    noise, rate = max(noise, 1e-12), min(max(fpr, _FEWEST_FALSE_ALARMS / null.size), 0.5)
    size, by_record = gaps.mean() / noise, gaps.mean(axis=0) / noise
    squares = np.mean(null**2, axis=0) / max(np.mean(null**2), 1e-24)
    error = np.std(by_record - size * squares / 2) / math.sqrt(len(by_record))
    tail = strength(np.mean(hits > np.quantile(null, 1 - rate)), rate)
    return Separation(float(size), float(error), float(tail), 2 * pairs)
