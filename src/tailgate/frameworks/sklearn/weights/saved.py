"""What a file of a model would hold, whichever of its parts keeps it. Nothing is written or loaded."""

import io
from contextlib import suppress
from typing import Any

import cloudpickle
import numpy as np
from numpy.typing import NDArray

_TRIED = 200  # rows
_SMALLEST_SAMPLE = 20  # one cell for so many rows


class Saved(cloudpickle.Pickler):  # type: ignore[misc]
    """The `texts` inside a model, in lower case, and the floats that could be a copy of so many `rows`."""

    def __init__(self, model: Any, rows: int) -> None:
        super().__init__(io.BytesIO())
        self.texts: set[str] = set()
        self._rows = rows
        self._floats: list[float] = []
        self._arrays: list[NDArray[Any]] = []
        with suppress(Exception):  # a part that cannot be saved is not released
            self.dump(model)
        self._numbers = np.sort(np.concatenate([*self._arrays, self._floats, [np.inf]], dtype=np.float32))

    def persistent_id(self, value: Any) -> int | None:
        """Take note of a text, a float or an array in place of pickling it."""
        if hasattr(type(value), "to_pylist") and hasattr(value, "type"):  # an Arrow array
            value = np.asarray(value)
            self.texts.update(str(text).strip().lower() for text in value if value.dtype.kind != "f")
        if isinstance(value, str):
            self.texts.add(value.strip().lower())
        elif isinstance(value, float):
            self._floats.append(value)
        elif not isinstance(value, np.ndarray) or value.dtype.hasobject:
            return None
        elif value.dtype.kind == "U":
            self.texts.update(text.strip().lower() for text in value.ravel().tolist())
        elif value.dtype.kind == "f" and value.ndim < 3 and value.size * _SMALLEST_SAMPLE >= self._rows:
            self._arrays.append(value.ravel())
        elif value.dtype.names and len(value) == self._rows:
            for name in value.dtype.names:
                self.persistent_id(value[name])
        return 0

    def holds(self, column: NDArray[Any]) -> bool:
        """Tell whether the model has every number of a varied column, as any copy of the table would."""

        def has_all(values: NDArray[Any]) -> bool:
            return bool(self._has(values[np.isfinite(values)]).all())

        return has_all(column[:20]) and len(set(column[:20])) > 10 and has_all(column)

    def rows_held(self, columns: list[NDArray[Any]]) -> int:
        """Count the rows whose numbers the model has in every column that seldom repeats, as a sample's."""
        floats = (own for own in columns if own.dtype.kind == "f" and np.isfinite(own[:_TRIED]).all())
        exact = [own for own in floats if len(set(own[:_TRIED].tolist())) == len(own[:_TRIED])]
        rows = np.arange(self._rows if len(exact) > 2 else 0)  # fewer could match by chance
        for column in exact:
            rows = rows[self._has(column[rows])]
        return len(rows)

    def _has(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        known = np.nan_to_num(values.astype(np.float32))
        return np.asarray(self._numbers[np.searchsorted(self._numbers, known)] == known)
