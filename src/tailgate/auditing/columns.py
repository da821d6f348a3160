"""A value for each record, such as its person or its slice."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tailgate.auditing.comparability.overlap import MISSING, group_name
from tailgate.errors import InputError
from tailgate.frameworks.protocol import NAMES, PERSON, Sets

Column = str | Sequence[Any] | None

_FEWEST_PEOPLE = 20  # a column with fewer values is a category, whatever its name


def named_people(sets: Sets) -> tuple[list[NDArray[Any]], str] | None:
    """Return whose each record is, and a note, if members repeat in a column that is named for people."""
    for name, sides in sets.named_columns(PERSON):
        ids = [list(map(group_name, np.asarray(side).tolist())) for side in sides]
        known = [own for own in ids[0] if own not in MISSING]
        if _FEWEST_PEOPLE <= len(set(known)) < len(known):
            size = round(len(known) / len(set(known)))
            people = [_with_unknown(values, side, size) for side, values in zip(NAMES, ids, strict=False)]
            return (
                people,
                f"The column `{name}` was taken as `groups`. Give `groups` if the people are others.",
            )
    return None


def _with_unknown(ids: list[str], side: str, size: int) -> NDArray[Any]:
    """Give each `size` rows without an id one. As people of one row each, they would dilute the risk."""
    unknown = (f"unknown {row // size} of {side}" for row in range(len(ids)))
    return np.array([next(unknown) if own in MISSING else own for own in ids])


def per_record(sets: Sets, column: Column, what: str) -> list[NDArray[Any]] | None:
    """Return one value for each record of each set, from a column's name or from a sequence for each set."""
    if column is None:
        return None
    if sets.reordered and not isinstance(column, str):
        raise InputError(
            f"{what}: these records were packed or shuffled, so their order is not yours. Name a column, or "
            "give the model and the unpacked records."
        )
    sides = sets.column(column) if isinstance(column, str) else column
    if len(sets.sizes) == 1 and not isinstance(column, str):
        sides = [sides[0]] if len(sides) <= 2 else [sides]
    if len(sides) != len(sets.sizes):
        raise InputError(
            f"{what}: must be a column's name, or a pair: the members' values and the non-members'."
        )
    arrays = [np.asarray(values.cpu() if hasattr(values, "cpu") else values).reshape(-1) for values in sides]
    for name, values, size in zip(NAMES, arrays, sets.sizes, strict=False):
        if size is None:
            raise InputError(
                f"{what}: {name} is a stream, whose order is not known. Give a map-style data set."
            )
        if len(values) != size:
            raise InputError(f"{what}: has {len(values):,} values for {size:,} {name}. Give one for each.")
    return arrays
