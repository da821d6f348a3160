"""Members' and non-members' losses, from two files or from one table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tailgate.auditing.loss_files import columns
from tailgate.errors import InputError
from tailgate.files.tables import Table, read_table
from tailgate.membership.losses import Floats


@dataclass(frozen=True, repr=False)
class Pool:
    """Every record in the order of the files, with what they say of it."""

    losses: Floats
    is_member: NDArray[np.bool_]
    base: Floats | None = None
    slices: NDArray[Any] | None = None

    def sides(self, values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """The members' values and the non-members'."""
        return values[self.is_member], values[~self.is_member]


def read_pool(
    paths: list[Path],
    *,
    labels: Sequence[Path] = (),
    column: str | None = None,
    membership: str | None = None,
    slice_by: str | None = None,
) -> Pool:
    """Read the members' file and the non-members', or one file that holds both.

    `labels` has a file for each of `paths`, or none. The other keywords name the columns of the losses, the
    membership and the groups, where they are not the usual.
    """
    tables = [read_table(path, is_name=columns.is_name) for path in paths]
    for at, path in enumerate(labels):
        tables[at] = columns.with_labels(tables[at], read_table(path, is_name=columns.is_name))
    if len(tables) == 1 and not (column or membership):
        tables = columns.sides_in(tables[0]) or tables
    marks = [columns.find(table, columns.MEMBERSHIP, membership) for table in tables]
    groups = [columns.find(table, columns.SLICE, slice_by) for table in tables]
    parts = [
        columns.losses_in(table, column=column, besides=taken, labelled=bool(labels))
        for table, *taken in zip(tables, marks, groups, strict=True)
    ]
    if len(tables) == 2:
        is_member = np.repeat([True, False], list(map(len, parts)))
    elif marks[0]:
        is_member = _aligned(tables[0], marks[0], columns.members_in(tables[0], marks[0]), parts[0])
    else:
        raise InputError(
            f"{paths[0]}: has no membership column. Give the non-members' losses in a second file, add a "
            "column `member` of 1 and 0, or set `membership_column`."
        )
    bases = [columns.find(table, columns.BASE) for table in tables]
    return Pool(
        np.concatenate(parts),
        is_member,
        base=_joined(tables, bases, parts, columns.vector),
        slices=_joined(tables, groups, parts, _groups),
    )


def _groups(table: Table, name: str) -> NDArray[Any]:
    column = table.columns[name]
    is_one_hot = column.ndim == 2 and column.shape[1] > 1
    return column.argmax(axis=1) if is_one_hot else column.ravel()


def _joined(
    tables: list[Table], names: list[str | None], losses: list[Floats], read: Any
) -> NDArray[Any] | None:
    """A further column over all the records, if every table has it."""
    own = [(table, name, part) for table, name, part in zip(tables, names, losses, strict=True) if name]
    if len(own) < len(tables):
        return None
    return np.concatenate([_aligned(table, name, read(table, name), part) for table, name, part in own])


def _aligned(table: Table, name: str, values: NDArray[Any], losses: Floats) -> NDArray[Any]:
    if len(values) != len(losses):
        raise InputError(
            f"{table.path}: `{name}` has {len(values):,} values for {len(losses):,} losses. Give one each."
        )
    return values
