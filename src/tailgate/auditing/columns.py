"""A value for each record, such as its person or its slice."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tailgate.errors import InputError
from tailgate.frameworks.protocol import NAMES, Sets

Column = str | tuple[Any, Any] | None


def per_record(sets: Sets, column: Column, what: str) -> list[NDArray[Any]] | None:
    """One value for each record of each set, from a column's name or from a pair of sequences."""
    if column is None:
        return None
    pair = sets.column(column) if isinstance(column, str) else column
    if len(pair) != 2:
        raise InputError(
            f"{what}: must be a column's name, or a pair: the members' values and the non-members'."
        )
    arrays = [np.asarray(values.cpu() if hasattr(values, "cpu") else values).reshape(-1) for values in pair]
    for name, values, size in zip(NAMES, arrays, sets.sizes, strict=True):
        if size is None:
            raise InputError(
                f"{what}: {name} is a stream, whose order is not known. Give a map-style data set."
            )
        if len(values) != size:
            raise InputError(f"{what}: has {len(values):,} values for {size:,} {name}. Give one for each.")
    return arrays
