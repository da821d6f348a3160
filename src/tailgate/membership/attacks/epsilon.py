"""The lower bound on differential privacy's epsilon that an attack's success implies."""

import math

import numpy as np

from tailgate.gate.intervals import clopper_pearson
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
    tests = [
        (trial, final, threshold)
        for trial, final in ((choosing, testing), (choosing.mirrored(), testing.mirrored()))
        if len(trial.non_members)
        for threshold in trial.non_members[-np.geomspace(1, len(trial.non_members), _CANDIDATES).astype(int)]
    ]
    if not tests:
        return 0.0
    _, final, threshold = max(tests, key=lambda test: _ratio(test[0], test[2], delta, _CHOOSING_CONFIDENCE))
    return math.log(max(1.0, _ratio(final, threshold, delta, confidence)))


def _ratio(roc: Roc, threshold: float, delta: float, confidence: float) -> float:
    tpr, fpr = (
        clopper_pearson(len(scores) - int(scores.searchsorted(threshold, "right")), len(scores), confidence)
        for scores in (roc.members, roc.non_members)
    )
    return (tpr[0] - delta) / fpr[1]
