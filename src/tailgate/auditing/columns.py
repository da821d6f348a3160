"""A value for each record, such as its person or its slice."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tailgate.errors import InputError
from tailgate.frameworks.protocol import NAMES, Sets

Column = str | Sequence[Any] | None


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
