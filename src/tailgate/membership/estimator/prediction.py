"""From losses and a calibration to a predicted TPR with its interval."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from tailgate.gate.intervals import clopper_pearson
from tailgate.gate.measurement import OperatingPoint
from tailgate.gate.risk import Family, Method
from tailgate.membership.estimator.calibration import PAPER, Calibration, Law, law_key
from tailgate.membership.estimator.features import Features, strength, tpr_from_strength
from tailgate.membership.estimator.paper import paper_rows, paper_tpr
from tailgate.membership.estimator.statistics import LossStatistics
from tailgate.membership.losses import Floats

RANKS_WIDER = 1.25  # the zoo has two kinds of loss, and errors on another kind may be larger

_NO_GAP = 0.1  # in probits over the FPR: where losses with no gap lead, under the zoo's least leaky model
_ERROR_DEGREES = 5  # held-out errors have heavy tails, like Student's t with this many degrees of freedom


class Prediction(NamedTuple):
    tpr: float
    lower: float
    upper: float
    familiar: bool


def predict(
    losses: LossStatistics,
    calibration: Calibration,
    *,
    fpr: float,
    family: Family | None = None,
    method: Method = "tailgate",
    rmia: OperatingPoint | None = None,
    base_auc: float | None = None,
    proved: float = 0.0,
    confidence: float = 0.95,
) -> Prediction:
    """The strongest attack's TPR at `fpr`, with an interval from held-out error and sampling noise.

    `rmia` is what RMIA measured with two reference models, and `base_auc` the AUC of the attack that is
    calibrated on the base model. `proved` is a TPR that some attack is known to reach: the lower end stays
    above it, and the upper end leaves a whole error's room over it.
    """
    rmia = rmia if rmia and is_informative(rmia) else None
    by_ranks = losses.loss == "other"
    ranks = Features.of_ranks(losses)
    features = ranks.with_values(losses)
    if base_auc is not None and family == "finetuned_language":
        # Light fine-tuning leaves a gap that is drowned by the texts' own difficulty, which the base removes.
        features, ranks = features.with_auc(base_auc), ranks.with_auc(base_auc)
    distances = {kind: 0.0 if by_ranks else far for kind, far in calibration.distances(features).items()}
    excess = max(min(distances.values()), distances.get(family, 0) / 2, 1) - 1
    width, errors = relative_width(confidence) * (1 + 2 * excess), float(ndtri((1 + confidence) / 2))
    least = float(strength(proved, fpr))
    measured = strength([rmia.lower, rmia.tpr, rmia.upper], fpr) if rmia else np.zeros(3)
    value_rows, rank_rows = features.rows(errors, measured), ranks.rows(errors, measured)
    share = min(excess, 1.0)  # the values of unfamiliar losses mislead, so their ranks take over

    def by_law(family: Family | None) -> tuple[float, float, float]:
        own, of_ranks = (
            calibration.law(law_key(ranks=kind, family=family, rmia=rmia is not None), fpr)
            for kind in (by_ranks, True)
        )
        strengths = (1 - share) * (value_rows @ own.weights) + share * (rank_rows @ of_ranks.weights)
        return _bounds(strengths, own, width, least)

    if method == "paper":
        law = calibration.law(PAPER, fpr)
        tprs = paper_tpr(paper_rows(losses, fpr, confidence), np.array(law.weights), fpr)
        low, _, high = _bounds(strength(tprs, fpr), law, width * (RANKS_WIDER if by_ranks else 1), least)
        tpr, clarity = float(tprs[1]), math.inf
    else:
        low, middle, high = by_law(family)
        if family is None:  # it could be of any family with losses like these, and some hide their risk well
            high = max([high, *(by_law(kind)[2] for kind, far in distances.items() if far <= 1)])
        clarity = math.inf if rmia else (1 - share) * features.clarity + share * ranks.clarity
        tpr = max(proved, _damped(middle, clarity, fpr))
    provable = clopper_pearson(losses.sizes[0], losses.sizes[0], confidence)[0]  # were every member found
    return Prediction(
        tpr=tpr,
        lower=max(proved, min(tpr, provable, _damped(low, clarity - 1, fpr, floor=0))),
        upper=max(tpr, float(tpr_from_strength(high, fpr))),
        familiar=excess < 0.25,  # from there on, the interval is at least half as wide again
    )


def is_informative(rmia: OperatingPoint) -> bool:
    """False when ties hold RMIA below guessing, which says nothing of what other attacks reach."""
    return rmia.tpr >= rmia.fpr / 2


def _damped(predicted: float, clarity: float, fpr: float, floor: float = _NO_GAP) -> float:
    """A strength as a TPR, drawn towards `floor` probits over the FPR as far as the gap may be noise."""
    presence = ndtr(1.5 * (clarity - 1.5))  # a half when the gap is 1.5 standard errors
    least = float(strength(ndtr(ndtri(fpr) + floor), fpr))
    return float(tpr_from_strength(least + presence * max(predicted - least, 0), fpr))


def _bounds(strengths: Floats, law: Law, width: float, proved: float) -> tuple[float, float, float]:
    """The lower end, middle and upper end. Held-out error and sampling noise add in squares."""
    (low, middle, high), below, above = map(float, strengths), law.below * width, law.above * width
    upper = max(middle + math.hypot(above, high - middle), proved + above)
    return middle - math.hypot(below, middle - low), middle, upper


def relative_width(confidence: float) -> float:
    """An interval's width over that at 95%: the greater of a Gaussian's ratio and a heavy-tailed one's."""
    level = (1 + confidence) / 2
    heavy = stdtrit(_ERROR_DEGREES, level) / stdtrit(_ERROR_DEGREES, 0.975)
    return float(max(heavy, ndtri(level) / ndtri(0.975)))
