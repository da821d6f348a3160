"""Points of a pooled ROC curve, with the noise of drawing other records or people."""

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri

from tailgate.membership.estimator.features import strength
from tailgate.membership.losses import Floats, Ints
from tailgate.membership.roc import count_at_rate

_FEWEST_FALSE_ALARMS = 2
_ONE_ERROR = np.array([ndtr(-1), ndtr(1)])


def resolved_fpr(fpr: float, scores: int) -> float:
    """`fpr`, or the lowest rate that so many non-member scores can resolve."""
    return min(max(fpr, _FEWEST_FALSE_ALARMS / scores), 0.5)


def strengths(scores: Floats, fpr: float, owners: Ints | None) -> Floats:
    """An attack's `strength` at `fpr`: one standard error lower, as observed, and one higher.

    Args:
        scores: As member and as non-member, [2, pairs, records].
        owners: Each record's person, where a person has several.
    """
    members, non_members = scores
    ranked, count = np.sort(non_members, axis=None)[::-1], non_members.size
    fpr = resolved_fpr(fpr, count)

    def hits(side: Floats, rate: float) -> Floats:
        return np.asarray(side > ranked[min(count_at_rate(rate, count), count - 1)])

    found = hits(members, fpr)
    tpr = found.mean()
    moved = np.array([hits(members, rate).mean() for rate in _limits(hits(non_members, fpr), fpr, owners)])
    below, above = np.hypot(moved - tpr, _limits(found, tpr, owners) - tpr)
    return strength([tpr - below, tpr, tpr + above], fpr)


def _limits(hits: Floats, rate: float, owners: Ints | None) -> Floats:
    """A rate one standard error lower and higher, from as many independent trials as its hits are worth."""
    counts = hits.sum(axis=0, dtype=float)
    deviations = counts - counts.mean()
    if owners is not None:
        deviations = np.bincount(owners, deviations)
    independent = hits.size * rate * (1 - rate)
    trials = hits.size / max(1, deviations @ deviations / independent) if independent else len(deviations)
    return np.asarray(betaincinv(rate * trials + 0.5, (1 - rate) * trials + 0.5, _ONE_ERROR))
