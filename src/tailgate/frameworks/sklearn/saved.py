"""What a file of a model would hold, whichever of its parts keeps it. Nothing is written or loaded."""

import io
from contextlib import suppress
from typing import Any

import cloudpickle
import numpy as np
from numpy.typing import NDArray


class Saved(cloudpickle.Pickler):  # type: ignore[misc]
    """The `texts` inside a model, in lower case, and its arrays of floats."""

    def __init__(self, model: Any) -> None:
        super().__init__(io.BytesIO())
        self.texts: set[str] = set()
        self._floats: set[float] = set()
        self._arrays: list[NDArray[Any]] = []
        with suppress(Exception):  # a part that cannot be saved is not released
            self.dump(model)

    def persistent_id(self, value: Any) -> int | None:
        """Take note of a text, a float or an array in place of pickling it."""
        is_array = isinstance(value, np.ndarray) and not value.dtype.hasobject
        if isinstance(value, str):
            self.texts.add(value.strip().lower())
        elif isinstance(value, float):
            self._floats.add(value)
        elif hasattr(type(value), "to_pylist") or (is_array and value.dtype.kind == "U"):
            self.texts.update(str(text).strip().lower() for text in np.ravel(value))
        elif not is_array:
            return None
        elif value.dtype.kind == "f" and value.ndim in (1, 2):
            self._arrays.append(np.atleast_2d(value))
        return 0

    def holds(self, column: NDArray[Any]) -> bool:
        """Tell whether an array or the single numbers have this whole column, as a copy of a table would."""
        lines = (
            line
            for table in self._arrays
            for own in (table, table.T)
            if own.shape[1] == len(column)
            for line in own
        )
        is_listed = self._floats.issuperset(column[~np.isnan(column)].tolist())
        return is_listed or any(np.array_equal(line, column, equal_nan=True) for line in lines)
