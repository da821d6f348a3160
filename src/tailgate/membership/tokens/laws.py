"""The lines that were fitted on the zoo of language models, and the intervals that they give."""

import functools
import math
from pathlib import Path

import msgspec

from tailgate.membership.estimator.calibration import Law
from tailgate.membership.estimator.features import tpr_from_strength
from tailgate.membership.estimator.widths import relative_width
from tailgate.membership.losses import Floats

SHIPPED = Path(__file__).with_name("zoo.json")

Laws = dict[str, dict[float, Law]]  # by the kind of evidence, then by FPR

_ERROR_DEGREES = 10  # beyond 95%, errors are taken to have the tails of Student's t with these degrees


@functools.cache
def shipped() -> Laws:
    """Read the laws that `python -m calibration.language.fit` wrote."""
    return msgspec.json.decode(SHIPPED.read_bytes(), type=Laws)


def nearest_law(laws: dict[float, Law], fpr: float) -> Law:
    """Return the law of the nearest FPR, with errors that grow by half for each factor of 10 to it."""
    distance, law = min((abs(math.log10(fpr / fitted)), laws[fitted]) for fitted in laws)
    wider = 1 + distance / 2
    return Law(weights=law.weights, below=law.below * wider, above=law.above * wider)


def interval(strengths: Floats, law: Law, fpr: float, confidence: float) -> list[float]:
    """Return the TPR and its two bounds. `strengths` are the estimate between its own sampling bounds."""
    low, middle, high = strengths
    width = relative_width(confidence, _ERROR_DEGREES)
    below, above = math.hypot(width * law.below, middle - low), math.hypot(width * law.above, high - middle)
    return [float(tpr) for tpr in tpr_from_strength([middle, middle - below, middle + above], fpr)]
