"""What the pooled ROC curves show, as the few numbers from which a law estimates the risk.

Risk is read as a separation, `probit(TPR) - probit(FPR)`, which is about the same at nearby FPRs.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from tailgate.membership.losses import Floats, Ints
from tailgate.membership.pooled.scores import ATTACKS

HIGHEST_TPR = 0.999
RATES = (1, 3 / 4, 1 / 3)  # powers of the FPR: higher rates have less noise, and show where a curve is going
SEPARATIONS = [f"{attack}@{rate}" for attack in ATTACKS for rate in range(len(RATES))]
COLUMNS = (*SEPARATIONS, "error", "record_error", "unresolved", "collapse", "people")

_FEWEST_FALSE_ALARMS = 2
_SATURATED = 0.98


def separation(tpr: ArrayLike, fpr: ArrayLike) -> Floats:
    """`probit(tpr) - probit(fpr)`, kept finite."""
    return np.asarray(ndtri(np.clip(tpr, np.divide(fpr, 2), HIGHEST_TPR)) - ndtri(fpr))


def read(ways: Sequence[Floats], signals: Floats, fpr: float, people: Ints | None = None) -> Floats:
    """Read `COLUMNS` from the scores of records, or from the ways of scoring people.

    Args:
        ways: What `attack_scores` gave for some records, in a list; or what `scores_of_people` gave.
        signals: The `paired` signals of those records.
        people: Whose each scored record is.

    Returns:
        Each attack's separation at each of `RATES`; the standard `error` of the best, and the `record_error`
        in it that more models would not remove; how many probits the FPR lies below the lowest that so many
        scores resolve; and how far training makes the variance of the signals `collapse`, as a log ratio.
    """
    count = ways[0][0, 1].size
    rates = np.maximum(np.power(fpr, RATES), min(_FEWEST_FALSE_ALARMS / count, 0.5))
    found = np.array([[_separations(scores, rates) for scores in way] for way in ways])
    way, attack = divmod(int(found[:, :2, 0].argmax()), 2)
    errors = _errors(ways[way][attack], rates[0], people)
    inside, outside = signals.var(axis=1).mean(axis=1)
    floor = 1e-6 + (inside + outside) / 100
    collapse = math.log((outside + floor) / (inside + floor))
    others = ndtri(rates[0]) - ndtri(fpr), collapse, len(ways) > 1
    return np.concatenate([found.max(axis=0).ravel(), errors, others])


def _separations(scores: Floats, rates: Floats) -> Floats:
    """Ties are split at random here, since more reference models would break them."""
    members, non_members = np.sort(scores.reshape(2, -1))
    count = len(members)
    thresholds = non_members[count - 1 - (rates * count).astype(int)]
    false_alarms, identified = (
        np.array([count - side.searchsorted(thresholds, end) for end in ("right", "left")])
        for side in (non_members, members)
    )
    tied_share = (rates * count - false_alarms[0]) / (false_alarms[1] - false_alarms[0])
    tprs = (identified[0] + tied_share * (identified[1] - identified[0])) / count
    found = separation(np.minimum(tprs, 1 - 0.5 / count), rates)
    return np.where(tprs > _SATURATED, np.maximum.accumulate(found), found)


def _errors(scores: Floats, rate: float, people: Ints | None) -> Floats:
    """A separation's standard error when records, or people, are resampled, and its excess over chance's.

    This is the bootstrap's limit in closed form: the variance of each one's hits, on the probit scale.
    """
    count = scores[1].size
    at = count - 1 - int(rate * count)
    threshold = np.partition(scores[1], at, axis=None)[at]
    above, tied = (scores > threshold).sum(axis=1), (scores == threshold).sum(axis=1)
    resampled = independent = 0.0
    for hits in above + tied * (rate * count - above[1].sum()) / tied[1].sum():
        share = np.clip(hits.sum() / count, rate, 1 - 0.5 / count)
        deviations = hits - hits.mean() if people is None else np.bincount(people, hits - hits.mean())
        to_probits = 2 * math.pi * math.exp(ndtri(share) ** 2) / count**2
        independent += to_probits * count * share * (1 - share)
        resampled += to_probits * max(deviations @ deviations, count * share * (1 - share))
    return np.sqrt([resampled, max(resampled - independent, 0)])
