"""Refit the laws of the pooled measurement: `python -m calibration.pooled.fit`."""

import msgspec
import numpy as np
import pandas as pd
from scipy.optimize import nnls

from calibration.pooled import summaries
from tailgate.files.atomic import write_atomically
from tailgate.membership.losses import Floats
from tailgate.membership.pooled.laws import LEAST_DEVIATION, SHIPPED, Law, Table, terms
from tailgate.membership.pooled.reading import COLUMNS

_RIDGE = 0.0002
_ROUNDS = 4
_LARGEST_SQUARE = 16  # in variances: a wilder error counts as this, so that it cannot widen every interval
_MISSED = (0.025, 0.015)  # the shares left below and above the interval; a wrong PASS costs more


def fit(rows: pd.DataFrame) -> Law:
    """The law for rows of one kind of pool, one number of pairs and one FPR."""
    readings, truths = rows[list(COLUMNS)].to_numpy(), rows[["true_rmia", "true_lira"]].to_numpy()
    pairs, members_only = rows[["pairs", "members_only"]].iloc[0]
    law = _unbounded(readings, truths)._replace(pairs=pairs, members_only=members_only)
    centre, deviation = law.separations(readings)
    if members_only:
        # How risk changes with the size of the training set differs by kind of model, so errors count as
        # they would on a new kind.
        for own in (rows["kind"].to_numpy() == kind for kind in set(rows["kind"]) - {"simulated"}):
            centre[own], deviation[own] = _unbounded(readings[~own], truths[~own]).separations(readings[own])
    below = ((centre - truths.max(axis=1, keepdims=True)) / deviation).max(axis=1)
    above = ((truths.max(axis=1, keepdims=True) - centre) / deviation).min(axis=1)
    below, above = (np.quantile(e, 1 - missed) for e, missed in zip((below, above), _MISSED, strict=True))
    return law._replace(below=np.full(2, below), above=np.full(2, above))


def _unbounded(readings: Floats, truths: Floats) -> Law:
    weights, variances = zip(*(_regress(*terms(readings), truth) for truth in truths.T), strict=True)
    return Law(np.array(weights), np.array(variances), np.ones(2), np.ones(2))


def _regress(of_estimate: Floats, of_variance: Floats, truth: Floats) -> tuple[Floats, Floats]:
    """Fit the estimate and its variance in turn, each weighted by the last variance."""
    variance = np.full(len(truth), truth.var())
    for _ in range(_ROUNDS):
        weighted = of_estimate.T / variance
        ridge = _RIDGE * np.sum(1 / variance) * np.eye(len(weighted))
        weights = np.linalg.solve(weighted @ of_estimate + ridge, weighted @ truth)
        squares = np.minimum((truth - of_estimate @ weights) ** 2 / variance, _LARGEST_SQUARE)
        variances = nnls(of_variance / variance[:, None], squares)[0]
        variance = of_variance @ variances + LEAST_DEVIATION**2
    return weights, variances


def fit_all(rows: pd.DataFrame) -> Table:
    """Every law, as the package stores them."""
    table: Table = {"all": {}, "members": {}}
    for (members_only, pairs), rung in rows.groupby(["members_only", "pairs"]):
        laws = [fit(own)[:4] for _, own in rung.groupby("fpr")]
        fields = [(np.round(field, 5) + 0.0).tolist() for field in zip(*laws, strict=True)]
        table["members" if members_only else "all"][int(pairs)] = fields
    return table


if __name__ == "__main__":
    write_atomically(SHIPPED, msgspec.json.encode(fit_all(summaries.load())) + b"\n")
