"""LiRA (Carlini et al., https://arxiv.org/abs/2112.03570): a likelihood ratio of two Gaussians."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tailgate.errors import InputError, unknown
from tailgate.membership.attacks.signals import Flags, Signals, as_table
from tailgate.membership.losses import Floats

Variance = Literal["per_record", "fixed", "shrunk"]

LEAST_VARIANCE = 1e-6
POOLED_WEIGHT = 8  # in a shrunk variance, the pooled one counts as this many reference models


@dataclass(frozen=True)
class Side:
    """Each record's signal over the reference models that did, or those that did not, train on it."""

    models: NDArray[Any]
    mean: Floats
    scatter: Floats

    @classmethod
    def of(cls, models: NDArray[Any], origin: Floats, total: Floats, squares: Floats) -> "Side":
        """From sums of the signals' distances to `origin`, and of their squares."""
        divisor = np.maximum(models, 1)
        mean = total / divisor
        return cls(models, origin + mean, np.maximum(squares / divisor - mean**2, LEAST_VARIANCE))

    def variance(self, kind: Variance) -> Floats:
        """Each record's variance: its own, the pooled one, or a weighted mean of the two."""
        if kind not in get_args(Variance):
            raise unknown("variance", kind, get_args(Variance))
        if kind == "per_record":
            return self.scatter
        pooled = np.average(self.scatter, weights=self.models)
        if kind == "fixed":
            return np.full_like(self.scatter, pooled)
        return np.asarray(
            (self.models * self.scatter + POOLED_WEIGHT * pooled) / (self.models + POOLED_WEIGHT)
        )


class Gaussians:
    """The two Gaussians of each record, fitted in one pass over the reference models."""

    def __init__(self, signals: Signals) -> None:
        self.signals = signals
        origin, total, squares, total_in, squares_in = np.empty((5, signals.records))
        for columns, block, member in signals.blocks():
            origin[columns] = block[:1].sum(axis=0)
            block -= origin[columns]
            total[columns], squares[columns] = block.sum(axis=0), np.einsum("kn,kn->n", block, block)
            block *= member
            total_in[columns], squares_in[columns] = block.sum(axis=0), np.einsum("kn,kn->n", block, block)
        self.inside = Side.of(signals.models_in, origin, total_in, squares_in)
        self.outside = Side.of(signals.models_out, origin, total - total_in, squares - squares_in)

    def terms(self, variance: Variance) -> tuple[Floats, Floats]:
        """The variance-ratio and residual terms, which add up to the online score."""
        scorable, signal = require_scorable(self.signals, offline=False), self.signals.target
        var_in, var_out = self.inside.variance(variance), self.outside.variance(variance)
        residual = (signal - self.outside.mean) ** 2 / var_out - (signal - self.inside.mean) ** 2 / var_in
        return np.where(scorable, np.log(var_out / var_in) / 2, 0), np.where(scorable, residual / 2, 0)

    def scores(self, variance: Variance, *, offline: bool) -> Floats:
        """Each record's score; 0 where the reference models cannot score it."""
        if not offline:
            return np.asarray(np.add(*self.terms(variance)))
        scorable = require_scorable(self.signals, offline=True)
        distance = self.signals.target - self.outside.mean
        return np.where(scorable, distance / np.sqrt(self.outside.variance(variance)), 0)


def require_scorable(signals: Signals, *, offline: bool) -> Flags:
    """The records that an attack can score, of which there must be some."""
    scorable = signals.scorable(offline=offline)
    if not scorable.any():
        needs = (
            "did not train on it" if offline else "trained on it and one that did not (or use offline=True)"
        )
        raise InputError(f"membership: no record can be scored. Each needs a reference model that {needs}.")
    return scorable


def lira(
    *,
    target: ArrayLike,
    references: ArrayLike,
    membership: ArrayLike,
    variance: Variance = "shrunk",
    offline: bool = False,
) -> Floats:
    """Score each record with LiRA: `log N(y; mean_in, var_in) - log N(y; mean_out, var_out)`.

    Args:
        target: The attacked model's signal for each record, [n].
        references: Each reference model's signal for each record, [k, n].
        membership: Whether each reference model trained on each record, [k, n].
        variance: Each record's own, one `fixed` for all records, or `shrunk` between the two.
        offline: Use only the reference models that did not train on a record: `(y - mean_out) / sd_out`.

    Returns:
        A score for each record; higher means member. An `unscored` record gets 0, which is no evidence.

    >>> lira(target=[3, -5], references=[[1, 1], [-1, -1]], membership=[[0, 0], [0, 0]], offline=True)
    array([ 3., -5.])
    """
    signals = Signals(target=target, references=references, membership=membership)
    return Gaussians(signals).scores(variance, offline=offline)


def unscored(membership: ArrayLike, *, offline: bool = False) -> Flags:
    """True for each record that is in every reference model or, for an online attack, in none.

    >>> unscored([[1, 1, 0], [1, 0, 0]]).tolist()
    [True, False, True]
    """
    table = np.atleast_2d(as_table(membership, "membership"))
    return ~Signals(target=table[0], references=table, membership=table).scorable(offline=offline)
