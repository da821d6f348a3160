"""The fitted laws that take a reading of a few reference models to what 64 would measure.

RMIA gains little from more models, and LiRA can gain much. So each has its own estimate and its own error,
and the risk is the greater of the two.
"""

import functools
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from scipy.special import ndtr, ndtri

from tailgate.membership.estimator.calibration import at_fpr
from tailgate.membership.estimator.prediction import relative_width
from tailgate.membership.losses import Floats
from tailgate.membership.pooled.reading import COLUMNS, HIGHEST_TPR, SEPARATIONS

SHIPPED = Path(__file__).with_name("laws.json")
FPRS = (0.0001, 0.001, 0.01, 0.1)
LEAST_DEVIATION = 0.01

Table = dict[str, dict[int, list[list[list[float]]]]]  # by kind of pool, pairs and FPR, a row for each attack


def terms(readings: Floats) -> tuple[Floats, Floats]:
    """For each reading, the terms of the estimate, and those of its variance."""
    column, ones = dict(zip(COLUMNS, readings.T, strict=True)), np.ones(len(readings))
    doubts = [
        *(column[name] for name in ("error", "unresolved", "collapse", "people")),
        *(column[f"rmia_with_own_pair@{rate}"] - column[f"rmia@{rate}"] for rate in (0, 2)),
        *((column[f"{attack}@2"] - column[f"{attack}@0"]).clip(0) for attack in ("rmia", "lira")),
        column["lira@1"].clip(0),
        np.sqrt((column["error"] ** 2 - column["record_error"] ** 2).clip(0)),
    ]
    return np.c_[ones, readings[:, : len(SEPARATIONS)]], np.column_stack([ones, *doubts]) ** 2


def record_margin(readings: Floats, confidence: float = 0.95) -> Floats:
    """How far other records, or people, could move the separation. More models do not reduce it."""
    return np.asarray(ndtri((1 + confidence) / 2) * readings[..., COLUMNS.index("record_error")])


class Law(NamedTuple):
    """For RMIA and for LiRA: the weights of both kinds of `terms`, and the 95% interval in deviations."""

    weights: Floats
    variances: Floats
    below: Floats
    above: Floats

    def separations(self, readings: Floats) -> tuple[Floats, Floats]:
        """Each attack's estimate and its deviation, [readings, 2]."""
        of_estimate, of_variance = terms(readings)
        return of_estimate @ self.weights.T, np.sqrt(of_variance @ self.variances.T + LEAST_DEVIATION**2)

    def tprs(self, readings: Floats, fpr: float, confidence: float = 0.95) -> Floats:
        """The lower end, the estimate, the upper end and the smallest leak that would show, [4, readings]."""
        centre, deviation = self.separations(readings)
        deviation *= relative_width(confidence)
        of_records = record_margin(readings, confidence)[:, None]
        below, above = (np.hypot(side * deviation, of_records) for side in (self.below, self.above))
        ends = [centre - below, centre.clip(0), (centre + above).clip(0), below.min(axis=1, keepdims=True)]
        tprs = ndtr(np.array([end.max(axis=1) for end in ends]) + ndtri(fpr))
        tprs[0] = np.minimum(tprs[0], HIGHEST_TPR)
        tprs[2, tprs[2] > HIGHEST_TPR] = 1
        return np.asarray(tprs)


def law_for(*, pairs: int, fpr: float, members_only: bool) -> Law:
    """The shipped law for the most pairs up to `pairs`, interpolated between the FPRs that were fitted."""
    by_pairs = _shipped()["members" if members_only else "all"]
    rows = at_fpr(fpr, FPRS, by_pairs[max(fitted for fitted in by_pairs if fitted <= pairs)])
    weights, variances = np.split(rows[:, :-2], [1 + len(SEPARATIONS)], axis=1)
    return Law(weights, variances, rows[:, -2], rows[:, -1])


@functools.cache
def _shipped() -> Table:
    return msgspec.json.decode(SHIPPED.read_bytes(), type=Table)
