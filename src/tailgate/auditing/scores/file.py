"""The `.npz` file of signals that `tailgate attack` reads."""

import math
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tailgate.errors import InputError, unknown
from tailgate.files.arrays import Arrays
from tailgate.files.atomic import atomic_writer
from tailgate.gate.risk import LossKind
from tailgate.membership.attacks.signals import Flags, Signals, as_flags, as_members, as_table

FORMAT = 2
MOST_RECORDS = 5_000_000
MOST_MODELS = 5_000

_OPTIONAL = ("format", "loss", "ids", "traces", "lengths", "groups", "classes")
_APART = ("target", "is_member", "references", "membership")
_STACKED = ("signal", "member")


@dataclass(frozen=True)
class Scores:
    """The checked contents of a scores file."""

    signals: Signals
    is_member: Flags
    ids: NDArray[Any] | None
    traces: NDArray[Any] | None
    lengths: NDArray[Any] | None
    groups: NDArray[Any] | None
    classes: NDArray[Any] | None

    @classmethod
    def of(cls, arrays: Arrays, *, references: int | None = None) -> "Scores":
        """From arrays under their documented names, with only the first `references` models if given."""
        if not arrays.keys() & {"references", "membership"}:
            none = np.empty((0, np.size(arrays.get("target", ()))), bool)
            arrays = {**arrays, "references": none, "membership": none}
        if missing := [name for name in _APART if name not in arrays]:
            raise InputError(f"has no array named {' or '.join(missing)}. It needs {', '.join(_APART)}.")
        available = len(np.atleast_1d(arrays["references"]))
        if references is not None and not 1 <= references <= available:
            raise InputError(
                f"{references:,} reference models were asked for, but there are {available:,}. "
                f"Ask for no more than that, and at least 1."
            )
        signals = Signals(
            target=arrays["target"],
            references=np.atleast_1d(arrays["references"])[:references],
            membership=np.atleast_1d(arrays["membership"])[:references],
            loss=cast("LossKind", str(arrays.get("loss", "cross_entropy"))[:40]),
        )
        further = {name: arrays.get(name) for name in _OPTIONAL[2:]}
        for name, array in further.items():
            axes = 2 if name == "traces" else 1
            if array is not None and array.shape[axes - 1 :] != (signals.records,):
                shape = f"({'epochs, ' * (axes - 1)}{signals.records})"
                raise InputError(f"{name}: must have the shape {shape}, but it has {array.shape}.")
        if (lengths := further["lengths"]) is not None and not (
            lengths.dtype.kind in "iuf" and (lengths >= 1).all()
        ):
            raise InputError("lengths: must hold each record's number of scored tokens, 1 or more.")
        return cls(signals, as_members(arrays["is_member"], signals.records), **further)


def scores_in(arrays: Arrays, *, target: int | None = None, references: int | None = None) -> Scores:
    """The scores among a file's arrays, in either layout. `target` is a row of the stacked one."""
    version = arrays.get("format", np.array(FORMAT))
    if version.dtype.kind not in "iuf" or version.size != 1 or version.item() not in range(1, FORMAT + 1):
        raise InputError(f"its format is not one that this release reads (up to {FORMAT}). Upgrade Tailgate.")
    stacked = all(name in arrays for name in _STACKED)
    known = (*(_STACKED if stacked else _APART), *_OPTIONAL)
    for name in arrays.keys() - set(known):
        raise unknown("array", name[:80], known)
    for name, array in arrays.items():
        if array.dtype.kind == "U" and array.nbytes and _code_points(array).max() > sys.maxunicode:
            raise InputError(f"{name}: holds damaged text. Save the file again.")
        if math.prod(array.shape[-1:]) > MOST_RECORDS or math.prod(array.shape[:-1]) > MOST_MODELS:
            raise InputError(
                f"{name}: has the shape {array.shape}, and the limit is {MOST_MODELS:,} rows by "
                f"{MOST_RECORDS:,} columns. Give each record a column, and sample them if there are more."
            )
    if stacked:
        arrays = {**arrays, **_unstacked(arrays["signal"], arrays["member"], target or 0)}
    elif target is not None:
        raise InputError("holds its target apart from the reference models. Leave out --target.")
    return Scores.of(arrays, references=references)


def _code_points(text: NDArray[Any]) -> NDArray[Any]:
    return text.reshape(-1).view(f"{text.dtype.byteorder}u4")


def _unstacked(signal: NDArray[Any], member: NDArray[Any], target: int) -> Arrays:
    """One row as the target, and as references the others, less any that trained on just its non-members."""
    if signal.ndim != 2 or signal.shape != member.shape:
        raise InputError(
            f"signal and member must both have the shape (models, records), but they have {signal.shape} "
            f"and {member.shape}."
        )
    if not 0 <= target < len(signal):
        raise InputError(f"the target must be a row from 0 to {len(signal) - 1}, but it is {target}.")
    is_member = as_flags(as_table(member[target], "member"), "member")
    others = [row for row in range(len(member)) if row != target and (member[row] == is_member).any()]
    # A slice, unlike a list of rows, leaves a memory-mapped array on disk.
    rows = slice(others[0], others[-1] + 1) if others and others[-1] - others[0] < len(others) else others
    return dict(zip(_APART, (signal[target], is_member, signal[rows], member[rows]), strict=True))


def save_scores(
    path: str | os.PathLike[str],
    *,
    target: ArrayLike,
    is_member: ArrayLike,
    references: ArrayLike,
    membership: ArrayLike,
    loss: LossKind = "cross_entropy",
    ids: ArrayLike | None = None,
    traces: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    classes: ArrayLike | None = None,
) -> None:
    """Write the file that `tailgate attack` reads. It shows who was a member, so only its owner can read it.

    Args:
        path: Ends in `.npz`.
        target, is_member, references, membership, loss: As for `measure`.
        ids: A name or number for each record, to list the ones most at risk by.
        traces: The target's loss on each record after each epoch, [epochs, n], for LT-IQR.
        lengths: For a language model, each record's number of scored tokens.
        groups, classes: Each record's person, and its class or slice. A limit then holds for these too.
    """
    if Path(path).suffix.lower() != ".npz":
        raise InputError(f"{path}: a scores file's name must end in .npz.")
    tables = {"target": target, "references": references, "membership": membership, "traces": traces}
    arrays = {name: as_table(values, name) for name, values in tables.items() if values is not None}
    arrays |= {"is_member": as_table(is_member, "is_member"), "loss": np.array(loss)}
    for name, values in {"ids": ids, "lengths": lengths, "groups": groups, "classes": classes}.items():
        if values is not None:
            array = np.asarray(values)
            arrays[name] = array.astype(str) if array.dtype.kind in "OT" else array
    Scores.of(arrays)
    with atomic_writer(path, private=True) as file:
        np.savez(file, format=FORMAT, **arrays)  # type: ignore[arg-type]
