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
from tailgate.membership.attacks.signals import Flags
from tailgate.membership.estimator.calibration import Law
from tailgate.membership.estimator.features import strength
from tailgate.membership.estimator.widths import normal_errors
from tailgate.membership.losses import Floats, Ints, losses_from_signals
from tailgate.membership.pooled import pooled_risk
from tailgate.membership.pooled.scores import paired
from tailgate.membership.tokens.laws import Laws, interval, nearest_law, shipped

RUNGS = (2, 4, 8)  # the numbers of references that have a law
ALONE = "references/2/alone"  # the law of a pair whose noise the audited model cannot show

_FEWEST_RECORDS = 20
_FEWEST_FALSE_ALARMS = 20  # behind the threshold of the tail
_NOISIER = 1.15  # than the pair's own gaps: the audited model then differs from them by more than chance
_UNBALANCED = 0.1  # off a half, in the share of members: it then trained on more records than they did


class Separation(NamedTuple):
    """The mean gap over the noise, its standard error, the `strength` of the tail, and the law to apply."""

    size: float
    error: float
    tail: float
    law: str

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
    people: Ints | None = None,
    laws: Laws | None = None,
) -> Metric:
    """Estimate the strongest attack's TPR at `fpr`. There need be no non-members.

    Args:
        target, is_member: The audited model's signal for each record, and whether it trained on it.
        signal, member: The same for each reference model, [references, records].
        lengths: Each record's number of scored tokens.
        people: Each record's person, as a number from 0. One person's records are not independent.
    """
    scaled, flags = scaled_losses(np.vstack([target, signal]), lengths), np.asarray(member, bool)
    found = separation(scaled, np.asarray(is_member, bool), flags, fpr, people)
    if found is None:
        doubt = "The reference models do not differ with their records. Train each anew, on its own half."
        return Metric(estimate=None, lower=0.0, upper=1.0, doubt=doubt)
    law, errors = nearest_law((laws or shipped())[found.law], fpr), normal_errors(confidence)
    tpr, lower, upper = interval(found.strengths(law, errors), law, fpr, confidence)
    nothing = found._replace(size=0, tail=-math.inf)
    least = interval(nothing.strengths(law, errors), law, fpr, confidence)[2]
    if len(flags) > RUNGS[-1]:  # so many also show each record's own noise, which LiRA uses
        pooled, *_ = pooled_risk(
            -scaled[1:], flags, fpr=fpr, confidence=confidence, loss="other", people=people
        )
        tpr, upper = max(tpr, pooled.estimate or 0), max(upper, pooled.upper or 1)
        lower = max(lower, pooled.lower or 0)
    return Metric(estimate=tpr, lower=lower, upper=upper, smallest_leak=least)


def scaled_losses(signals: Floats, lengths: ArrayLike) -> Floats:
    """Return each model's losses less their mean, times the root of each length, which evens their noise."""
    losses, weights = losses_from_signals(signals), np.asarray(lengths, float)
    return np.asarray((losses - np.average(losses, 1, weights)[:, None]) * np.sqrt(weights))


def separation(
    scaled: Floats, is_member: Flags, member: Flags, fpr: float, people: Ints | None = None
) -> Separation | None:
    """Read `scaled_losses` of the audited model, in row 0, and its references; None if they show nothing."""
    (inside, outside), kept = paired(-scaled[1:], member)
    gaps, pairs = (inside - outside).mean(axis=0), len(inside)
    if kept.sum() < _FEWEST_RECORDS or not gaps.any():
        return None
    law = f"references/{max(rung for rung in RUNGS if rung <= 2 * pairs)}"
    # `null` is how far a model that did not train on a record lies from the mean of others that did not.
    # Members are no guide to that noise: theirs is larger, since it matters when they were seen.
    if pairs > 1:
        others = (outside.sum(axis=0) - outside) / (pairs - 1)
        hits, null = inside - others, outside - others
    else:
        hits, null = gaps, (-scaled[0, kept] - outside)[:, ~is_member[kept]]
        lower_half = (gaps - np.median(gaps))[None, gaps <= np.median(gaps)]
        if abs(is_member.mean() - 0.5) > _UNBALANCED or np.abs(null).mean() > -_NOISIER * lower_half.mean():
            null, law = lower_half, ALONE
    spreads = np.abs(null).mean(axis=0) + 1e-12
    noise = spreads.mean() * math.sqrt(math.pi / 2 / (1 + 1 / max(pairs - 1, 1)))
    deviations = gaps - gaps.mean() if people is None else np.bincount(people[kept], gaps - gaps.mean())
    size, of_noise = gaps.mean() / noise, spreads.std() / spreads.mean() / math.sqrt(len(spreads))
    error = math.hypot(np.linalg.norm(deviations) / len(gaps) / noise, size * of_noise)
    rate = min(max(fpr, _FEWEST_FALSE_ALARMS / 2 / null.size), 0.25)
    tail = strength(np.mean(hits > np.quantile(np.abs(null), 1 - 2 * rate)), rate)
    return Separation(float(size), error, float(tail), law)
