"""Interpolated quantiles. Each lies a known fraction of the way from one member's value to the next one's."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse

from tailgate.frameworks.lookups import Lookup
from tailgate.frameworks.preparation import without_derived
from tailgate.frameworks.sklearn.steps import steps_with
from tailgate.membership.losses import Floats, Ints

_FPRS, _DRAWN = np.array([0.0001, 0.001, 0.01, 0.1]), 100_000
_EDGES = np.geomspace(0.05, 500, 9)  # of the bins in which nearness is counted
_DEVIATIONS = 3  # by which a column's counts in some bin must differ, or they only fit their own noise
_REMEDY = "Each stored quantile lies next to a member's value. Lower `n_quantiles`, or round the features."


def near_quantiles(model: Any, members: Any) -> list[Lookup]:
    """Return how many members lie so near the stored quantiles that few other records would, at some FPRs.

    A member that is left out of the quantiles stands for another record.
    """
    columns = list(_fitted_columns(model, members))
    if not columns:
        return []
    records = members.shape[0] if hasattr(members, "shape") else len(members)
    random, inside, outside = np.random.default_rng(0), np.zeros(records), np.zeros(_DRAWN)
    for column, quantiles in columns:
        rows = np.argsort(column)[: np.isfinite(column).sum()]
        if min(len(rows), quantiles) > 2:
            own, others = (_nearness(column[rows], quantiles, left_out=out) for out in (False, True))
            counts = [np.bincount(side, minlength=len(_EDGES) + 1) + 0.5 for side in (own, others)]
            ratios = np.log(counts[0] / counts[1])
            if not (np.abs(counts[0] - counts[1]) > _DEVIATIONS * np.sqrt(counts[0] + counts[1])).any():
                continue
            inside[rows] += ratios[own]
            outside += random.choice(np.pad(ratios[others], (0, len(column) - len(rows))), _DRAWN)
    thresholds = np.quantile(outside, 1 - _FPRS)
    found = ((int((inside > own).sum()), round((outside > own).mean() * records)) for own in thresholds)
    return [Lookup(near, min(near, by_chance), _REMEDY) for near, by_chance in found]


def _fitted_columns(model: Any, members: Any) -> Iterator[tuple[Floats, int]]:
    """Each column whose quantiles are stored, with their number. A sample stands for a step's own."""
    for step, (table,), _ in steps_with(model, [members], "quantiles_"):
        if {"quantiles_", "subsample"} <= vars(step).keys() and not scipy.sparse.issparse(table):
            cells = np.asarray(table, float)
            rows = np.random.default_rng(0).permutation(len(cells))[: step.subsample]
            if len(rows) < len(cells) or np.allclose(
                np.fmax.reduce(cells), step.quantiles_[-1], equal_nan=True
            ):
                yield from ((column, len(step.quantiles_)) for column in without_derived(cells[rows]).T)


def _nearness(ascending: Floats, quantiles: int, *, left_out: bool) -> Ints:
    """Each value's bin, by the likelihood that a quantile beside it was interpolated from it."""
    ranks, places = np.arange(len(ascending)), np.linspace(0, len(ascending) - 1, quantiles)
    values = np.pad(ascending, (0, 2), "reflect", reflect_type="odd")

    def stored(indices: Ints) -> Floats:
        fractions, below = np.modf(places[indices.clip(0, quantiles - 1)])
        low, high = (
            values[np.where(left_out & (at >= ranks), at + 1, at).astype(int)] for at in (below, below + 1)
        )
        return np.asarray(low + fractions * (high - low))

    above = np.searchsorted(np.interp(places, ranks, ascending), ascending)
    above = np.where(stored(above - 1) < ascending, above, above - 1)  # leaving one out moves them up
    beside = (above + np.arange(-2, 2)[:, None]).clip(0, quantiles - 1)
    offsets, fractions = stored(beside) - ascending, places[beside] % 1
    shares = np.where(offsets >= 0, fractions, 1 - fractions).clip(0.001)
    gaps = ((stored(beside + 1) - stored(beside - 1)) / (2 * places[1])).clip(1e-100)
    likelihoods: Floats = (np.exp(-np.abs(offsets) / gaps / shares) / shares).sum(axis=0)
    return np.digitize(likelihoods, _EDGES)
