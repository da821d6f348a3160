"""The checked inputs of an attack, served a few records at a time so that any size fits in memory."""

import mmap
from collections.abc import Iterator
from functools import cached_property
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tailgate.errors import InputError, unknown
from tailgate.gate.risk import LossKind
from tailgate.membership.losses import HIGHEST_LOSS, Floats
from tailgate.membership.values import as_array, as_vector

Flags = NDArray[np.bool_]

_BLOCK_CELLS = 1 << 16  # a block and its temporaries stay in the processor's cache
_MAPPED_BLOCKS = 128
_HUGE = 1e100  # larger signals count as infinite, since their squares would overflow


class Signals:
    """The target's signals [n], the reference models' [k, n], and which records each of those trained on.

    Signals computed `by_user`, and not by Tailgate, may be in the wrong order or of the wrong class.
    `reproduced` says that a refit on the target's members gave exactly the target's signals.
    """

    reproduced = False

    def __init__(
        self,
        *,
        target: ArrayLike,
        references: ArrayLike,
        membership: ArrayLike,
        loss: LossKind = "cross_entropy",
        by_user: bool = True,
    ) -> None:
        if loss not in get_args(LossKind):
            raise unknown("loss", loss, get_args(LossKind))
        self.loss, self.by_user = loss, by_user
        self._target = as_vector(target, "target")
        self.references = as_table(references, "references")
        self.membership = as_table(membership, "membership")
        self.records = len(self._target)
        if self.references.shape[1:] != (self.records,) or self.membership.shape != self.references.shape:
            raise InputError(
                f"references and membership must both have the shape (models, {self.records}), a column "
                f"for each of the target's records, but they have {self.references.shape} and "
                f"{self.membership.shape}."
            )
        self.models = len(self.references)

    @cached_property
    def target(self) -> Floats:
        """The target's signals, all finite."""
        return self.prepared(self._target)

    @cached_property
    def models_in(self) -> NDArray[np.int32]:
        """How many reference models trained on each record."""
        return np.concatenate([member.sum(axis=0, dtype=np.int32) for _, member in self.member_blocks()])

    @property
    def models_out(self) -> NDArray[np.int32]:
        """How many reference models did not train on each record."""
        return self.models - self.models_in

    def scorable(self, *, offline: bool, least: int = 1) -> Flags:
        """The records with `least` reference models on each side that the attack needs."""
        return (self.models_out >= least) & (self.models_in >= (0 if offline else least))

    def member_blocks(self) -> Iterator[tuple[slice, Flags]]:
        """Each block's columns and membership."""
        for columns, member in _blocks(self.membership):
            yield columns, as_flags(member, "membership")

    def blocks(self) -> Iterator[tuple[slice, Floats, Flags]]:
        """Each block's columns, finite signals (a copy, free to overwrite) and membership."""
        for (columns, member), (_, raw) in zip(self.member_blocks(), _blocks(self.references), strict=True):
            yield columns, self.prepared(raw), member

    def prepared(self, raw: NDArray[Any]) -> Floats:
        """Return a model's signals on the scale of `target`, all finite."""
        values = np.array(raw, dtype=np.float64, order="C")
        if not (values.min(initial=0) > -_HUGE and values.max(initial=0) < _HUGE):
            values.clip(*self._finite_range, out=values)
        if self.loss == "other":
            centre, unit = self._centre_and_unit
            values = (values - centre) / unit
        return values

    @cached_property
    def _centre_and_unit(self) -> tuple[float, float]:
        """What frees a loss of no known kind from its units."""
        target = self._target.clip(*self._finite_range)
        return float(target.mean()), float(target.std()) or 1.0

    @cached_property
    def _finite_range(self) -> tuple[float, float]:
        """The values that stand in for infinite signals. Refuses NaN."""
        low, high = _widened(-HIGHEST_LOSS, HIGHEST_LOSS, self._target)
        for columns, raw in _blocks(self.references):
            values = raw.astype(np.float64)
            if np.isnan(values).any():
                model, record = np.argwhere(np.isnan(values))[0]
                raise InputError(
                    f"references: model {model} has a NaN signal for record {columns.start + record}. "
                    "Train or score that model again, or leave it out."
                )
            low, high = _widened(low, high, values)
        return low, high


def as_table(values: Any, name: str) -> NDArray[Any]:
    """`values` as an array of numbers. One that already is stays as it lies, in memory or on disk."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return values
    if isinstance(values, list | tuple) and values and hasattr(values[0], "detach"):
        values = [as_array(row, name) for row in values]
    return as_array(values, name)


def as_flags(values: NDArray[Any], name: str) -> Flags:
    """Booleans, from booleans or from ones and zeros."""
    if values.dtype != bool and not ((values == 0) | (values == 1)).all():
        raise InputError(f"{name}: must be true or 1 for a member, and false or 0 for a non-member.")
    return np.asarray(values, dtype=bool)


def as_members(is_member: ArrayLike, records: int) -> Flags:
    """Which of `records` the target trained on: some, but not all."""
    flags = as_flags(as_vector(is_member, "is_member"), "is_member")
    if len(flags) != records:
        raise InputError(f"is_member: has {len(flags):,} values, but the target has {records:,} signals.")
    if flags.all() or not flags.any():
        raise InputError("is_member: needs both members and non-members. Add records of the other kind.")
    return flags


def _widened(low: float, high: float, values: Floats) -> tuple[float, float]:
    finite = values[np.abs(values) < _HUGE]
    return float(finite.min(initial=low)), float(finite.max(initial=high))


def _blocks(table: NDArray[Any]) -> Iterator[tuple[slice, NDArray[Any]]]:
    width, plain = max(1, _BLOCK_CELLS // max(1, len(table))), np.asarray(table)
    for number, start in enumerate(range(0, table.shape[1], width), 1):
        columns = slice(start, start + width)
        yield columns, plain[:, columns]
        if number % _MAPPED_BLOCKS == 0:
            _release(table)


def _release(table: Any) -> None:
    """Hand the pages read from a memory-mapped file back to the system, which else counts them as ours."""
    if isinstance(table, np.memmap) and table.mode == "r" and hasattr(mmap, "MADV_DONTNEED"):
        while isinstance(table, np.ndarray):
            table = table.base
        table.madvise(mmap.MADV_DONTNEED)
