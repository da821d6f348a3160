"""The fitted laws that take a reading of a few reference models to what 64 would measure.

RMIA gains little from more models, and LiRA can gain much. So each has its own estimate and its own error,
and the risk is the greater of the two.
"""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from scipy.special import ndtr, ndtri

from tailgate.membership.estimator.calibration import at_fpr
from tailgate.membership.estimator.widths import normal_errors, relative_width
from tailgate.membership.losses import Floats
from tailgate.membership.pooled.reading import COLUMNS, HIGHEST_TPR, SEPARATIONS

SHIPPED = Path(__file__).with_name("laws.json")
FPRS = (0.0001, 0.001, 0.01, 0.1)
LEAST_DEVIATION = 0.01
GROWTH_WITH_RECORDS = 2  # a recipe with a least count, such as of a word, leaks more on twice the records

Table = dict[str, dict[int, list[list[Any]]]]  # by kind of pool, by pairs and by field of `Law`: each FPR's


def terms(readings: Floats) -> tuple[Floats, Floats]:
    """For each reading, the terms of the estimate, and those of its variance."""
    column, ones = dict(zip(COLUMNS, readings.T, strict=True)), np.ones(len(readings))
    plain_lira = [np.maximum(column[f"lira_per_record@{at}"], column[f"lira_fixed@{at}"]) for at in (0, 1)]
    lira_lead = (column["lira@1"] - column["rmia@1"]).clip(0)
    growth = [*plain_lira, lira_lead, column["collapse"].clip(0, 3)]
    doubts = [
        *(column[name] for name in ("error", "unresolved", "collapse", "people")),
        *(column[f"rmia_with_own_pair@{rate}"] - column[f"rmia@{rate}"] for rate in (0, 2)),
        *((column[f"{attack}@2"] - column[f"{attack}@0"]).clip(0) for attack in ("rmia", "lira")),
        column["lira@1"].clip(0),
        column["lira@0"] - plain_lira[0],
        lira_lead,
        np.sqrt((column["error"] ** 2 - column["record_error"] ** 2).clip(0)),
    ]
    return np.c_[ones, readings[:, : len(SEPARATIONS)], *growth], np.column_stack([ones, *doubts]) ** 2


def record_margin(readings: Floats, confidence: float = 0.95) -> Floats:
    """How far other records could move the separation, which more models do not reduce.

    People are few, and few set-ups with people were fitted, so all of their resampling error counts.
    """
    column = dict(zip(COLUMNS, readings.T, strict=True))
    error = np.where(column["people"], column["error"], column["record_error"])
    return np.asarray(normal_errors(confidence) * error)


class Law(NamedTuple):
    """For RMIA and for LiRA: the weights of both kinds of `terms`, and the 95% interval in deviations."""

    weights: Floats
    variances: Floats
    below: Floats
    above: Floats
    pairs: int = 2
    members_only: bool = False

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
        lower, tpr, upper = (end.max(axis=1) for end in (centre - below, centre, centre + above))
        if self.pairs > 1:  # whatever the law says of an unusual curve, what the attacks reached is a floor
            column = dict(zip(COLUMNS, readings.T, strict=True))
            reached = np.maximum(column["rmia@0"], column["lira@0"])
            tpr = np.maximum(tpr, np.where(column["unresolved"], 0, reached - column["error"]))
            upper = np.maximum(upper, reached + column["error"])
        tprs = ndtr(np.array([lower, tpr.clip(0), upper.clip(0), below.min(axis=1)]) + ndtri(fpr))
        tprs[0] = np.minimum(tprs[0], HIGHEST_TPR)
        if self.members_only:
            tprs[2] = np.maximum(tprs[2], GROWTH_WITH_RECORDS * tprs[1])
        tprs[2, tprs[2] > HIGHEST_TPR] = 1
        return np.asarray(tprs)


def law_for(*, pairs: int, fpr: float, members_only: bool) -> Law:
    """The shipped law for the most pairs up to `pairs`, interpolated between the FPRs that were fitted."""
    by_pairs = _shipped()["members" if members_only else "all"]
    fields = by_pairs[max(fitted for fitted in by_pairs if fitted <= pairs)]
    weights, variances, below, above = (at_fpr(fpr, FPRS, field) for field in fields)
    return Law(weights, variances, below, above, pairs, members_only)


@functools.cache
def _shipped() -> Table:
    return msgspec.json.decode(SHIPPED.read_bytes(), type=Table)
