"""The lower bound on differential privacy's epsilon that an attack's success implies."""

import math
from typing import Any

import numpy as np
from scipy.special import betaincinv

from tailgate.membership.losses import Floats
from tailgate.membership.roc import Roc

USUAL_DELTA = 1e-5

_CANDIDATES = 30
_CHOOSING_CONFIDENCE = 0.999  # passes over thresholds that look best by luck


def epsilon_lower_bound(roc: Roc, *, delta: float = USUAL_DELTA, confidence: float = 0.95) -> float:
    """Bound epsilon by `log((TPR_lower - delta) / FPR_upper)`, or by the same for the mirrored attack.

    A random half of the records chooses the threshold, and the other half measures the two rates.
    """
    random = np.random.default_rng(0)
    members, non_members = (random.random(len(scores)) < 0.5 for scores in (roc.members, roc.non_members))
    choosing = Roc(members=roc.members[members], non_members=roc.non_members[non_members])
    testing = Roc(members=roc.members[~members], non_members=roc.non_members[~non_members])
    best, bound = -math.inf, 1.0
    for trial, final in ((choosing, testing), (choosing.mirrored(), testing.mirrored())):
        if len(trial.non_members):
            thresholds = trial.non_members[-np.geomspace(1, len(trial.non_members), _CANDIDATES).astype(int)]
            ratios = _ratios(trial, thresholds, delta, _CHOOSING_CONFIDENCE)
            if ratios.max() > best:
                best, bound = ratios.max(), _ratios(final, thresholds[ratios.argmax()], delta, confidence)
    return math.log(max(1.0, bound))


def _ratios(roc: Roc, thresholds: Floats, delta: float, confidence: float) -> Any:
    """(TPR_lower - delta) / FPR_upper at each threshold, from Clopper-Pearson limits."""

    def least_share(hits: Any, records: int) -> Any:
        return np.where(hits, betaincinv(hits, records - hits + 1, (1 - confidence) / 2), 0)

    missed, cleared = (scores.searchsorted(thresholds, "right") for scores in (roc.members, roc.non_members))
    tpr = least_share(len(roc.members) - missed, len(roc.members))
    return (tpr - delta) / (1 - least_share(cleared, len(roc.non_members)))
