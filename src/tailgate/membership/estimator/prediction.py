"""From losses and a calibration to a predicted TPR with its interval."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from tailgate.gate.intervals import clopper_pearson
from tailgate.gate.measurement import OperatingPoint
from tailgate.gate.risk import Family, Method
from tailgate.membership.estimator.calibration import PAPER, Calibration, Law, law_key
from tailgate.membership.estimator.features import Features, strength, tpr_from_strength
from tailgate.membership.estimator.mistakes import suspected_mistake
from tailgate.membership.estimator.paper import paper_rows, paper_tpr
from tailgate.membership.estimator.statistics import LossStatistics
from tailgate.membership.estimator.widths import normal_errors, relative_width
from tailgate.membership.losses import Floats

RANKS_WIDER = 1.25  # the zoo has two kinds of loss, and errors on another kind may be larger

_NO_GAP = 0.1  # in probits over the FPR: where losses with no gap lead, under the zoo's least leaky model
_BASE_WIDER = 1.2
_RIVAL, _CONTRADICTED = 0.3, 0.7  # how much further than the nearest family another may lie
_LANGUAGE = ("language", "finetuned_language")


class Prediction(NamedTuple):
    """A TPR with its interval, the `family` that was really used, and any `doubt`, with its fix."""

    tpr: float
    lower: float
    upper: float
    family: Family | None
    doubt: str | None


def predict(
    losses: LossStatistics,
    calibration: Calibration,
    *,
    fpr: float,
    family: Family | None = None,
    family_is_certain: bool = False,
    held_out_is_certain: bool = False,
    method: Method = "tailgate",
    rmia: OperatingPoint | None = None,
    base_auc: float | None = None,
    proved: float = 0.0,
    confidence: float = 0.95,
) -> Prediction:
    """Predict the strongest attack's TPR at `fpr`, with an interval from held-out error and sampling noise.

    Args:
        family_is_certain: The family was read from the model itself. Otherwise it is dropped if the losses
            contradict it, and the upper end allows for the other families that they fit.
        held_out_is_certain: The model says that it saw just as many records as there are members.
        rmia: What RMIA measured with two reference models.
        base_auc: The AUC of the attack that is calibrated on the base model.
        proved: A TPR that some attack is known to reach. The lower end stays above it, and the upper end
            leaves a whole error's room over it.
    """
    rmia = rmia if rmia and is_informative(rmia) else None
    by_ranks = losses.loss == "other"
    ranks = Features.of_ranks(losses)
    features = ranks.with_values(losses)
    doubt = suspected_mistake(losses, features, held_out_is_certain=held_out_is_certain)
    rivals: list[Family | None] = []
    if family and not family_is_certain:
        family, rivals = _checked_family(family, features, calibration, by_ranks=by_ranks)
    with_base = base_auc is not None and family == "finetuned_language"
    if base_auc is not None and with_base:
        # Light fine-tuning leaves a gap that is drowned by the texts' own difficulty, which the base removes.
        features, ranks = features.with_auc(base_auc), ranks.with_auc(base_auc)
    distances = {kind: 0.0 if by_ranks else far for kind, far in calibration.distances(features).items()}
    excess = max(min(distances.values()), distances.get(family, 0) / 2, 1) - 1
    width, errors = relative_width(confidence) * (1 + 2 * excess), normal_errors(confidence)
    least = float(strength(proved, fpr))
    measured = strength([rmia.lower, rmia.tpr, rmia.upper], fpr) if rmia else np.zeros(3)
    value_rows, rank_rows = features.rows(errors, measured), ranks.rows(errors, measured)
    share = min(excess, 1.0)  # the values of unfamiliar losses mislead, so their ranks take over

    def by_law(family: Family | None) -> tuple[float, float, float]:
        key = partial(law_key, family=family, rmia=rmia is not None)
        own = calibration.law(key(ranks=by_ranks), fpr)
        of_ranks = calibration.law(key(ranks=True), fpr) if share else own
        strengths = (1 - share) * (value_rows @ own.weights) + share * (rank_rows @ of_ranks.weights)
        return _bounds(strengths, own, width, least)

    if method == "paper":
        law = calibration.law(PAPER, fpr)
        tprs = paper_tpr(paper_rows(losses, fpr, confidence), np.array(law.weights), fpr)
        low, _, high = _bounds(strength(tprs, fpr), law, width * (RANKS_WIDER if by_ranks else 1), least)
        tpr, clarity = float(tprs[1]), math.inf
    else:
        low, middle, high = by_law(family)
        if with_base:  # the law was fitted on gaps without a base model, which are smaller
            low = middle - _BASE_WIDER * (middle - low)
        if family is None:  # it could be of any family with losses like these, and some hide their risk well
            high = max([high, *(by_law(kind)[2] for kind, far in distances.items() if far <= 1)])
        for rival in rivals:
            _, likely, worst = by_law(rival)
            # A language model under another name hides far more risk than any other mistake does.
            high = max(high, worst if rival in _LANGUAGE else (likely + worst) / 2)
        clarity = math.inf if rmia else (1 - share) * features.clarity + share * ranks.clarity
        tpr = max(proved, _damped(middle, clarity, fpr))
    provable = clopper_pearson(losses.sizes[0], losses.sizes[0], confidence)[0]  # were every member found
    upper = max(tpr, float(tpr_from_strength(high, fpr)))
    if excess >= 0.25:  # from there on, the interval is at least half as wide again
        doubt = doubt or (
            "The losses are unlike any that the prediction was fitted on. Check their kind, or measure the "
            "risk with reference models."
        )
    return Prediction(
        tpr=tpr,
        lower=max(proved, min(tpr, provable, _damped(low, clarity - 1, fpr, floor=0))),
        upper=upper if upper < 0.999 else 1.0,
        family=family,
        doubt=doubt,
    )


def _checked_family(
    family: Family, features: Features, calibration: Calibration, *, by_ranks: bool
) -> tuple[Family | None, list[Family | None]]:
    """The family, or None if the losses contradict it; and the families that they fit about as well."""
    distances = calibration.distances(features, of_kind=True)
    if by_ranks or len(distances) == 1:
        return family, [kind for kind in distances if kind not in _LANGUAGE]
    nearest = min(distances.values())
    if distances.get(family, math.inf) > max(1, nearest + _CONTRADICTED):
        return None, []
    reach = max(nearest + _RIVAL, distances[family])
    return family, [kind for kind, distance in distances.items() if distance <= reach]


def is_informative(rmia: OperatingPoint) -> bool:
    """False when ties hold RMIA below guessing, which says nothing of what other attacks reach."""
    return rmia.tpr >= rmia.fpr / 2


def presence(clarity: ArrayLike) -> Floats:
    """How surely a gap of so many standard errors is no noise: a half at 1.5."""
    return np.asarray(ndtr(1.5 * (np.asarray(clarity) - 1.5)))


def _damped(predicted: float, clarity: float, fpr: float, floor: float = _NO_GAP) -> float:
    """A strength as a TPR, drawn towards `floor` probits over the FPR as far as the gap may be noise."""
    least = float(strength(ndtr(ndtri(fpr) + floor), fpr))
    return float(tpr_from_strength(least + presence(clarity) * max(predicted - least, 0), fpr))


def _bounds(strengths: Floats, law: Law, width: float, proved: float) -> tuple[float, float, float]:
    """The lower end, middle and upper end. Held-out error and sampling noise add in squares."""
    (low, middle, high), below, above = map(float, strengths), law.below * width, law.above * width
    upper = max(middle + math.hypot(above, high - middle), proved + above)
    return middle - math.hypot(below, middle - low), middle, upper
