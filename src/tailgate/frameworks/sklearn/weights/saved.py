"""What a file of a model would hold, whichever of its parts keeps it. Nothing is written or loaded."""

import io
import re
from contextlib import suppress
from typing import Any

import cloudpickle
import numpy as np
from numpy.typing import NDArray

_TRIED = 200  # rows
_SMALLEST_SAMPLE = 20  # one cell for so many rows
_RUN, _SAME_RUN = 64, 0.98  # rows, and a correlation that chance does not reach over so many
_MOST_COLUMNS, _MOST_EXTRA = 64, 3  # the second counts cells beside a row's features, such as its label
_NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?")


class Saved(cloudpickle.Pickler):  # type: ignore[misc]
    """The `texts` inside a model, in lower case, and the floats that could be a copy of so many `rows`."""

    def __init__(self, model: Any, rows: int) -> None:
        super().__init__(io.BytesIO())
        self.texts: set[str] = set()
        self._rows = rows
        self._floats: list[float] = []
        self._written: list[str] = []
        self._whole: list[NDArray[Any]] = []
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
            self._written.append(value)
        elif isinstance(value, float):
            self._floats.append(value)
        elif not isinstance(value, np.ndarray) or value.dtype.hasobject:
            return None
        elif value.dtype.kind == "U":
            self.texts.update(text.strip().lower() for text in value.ravel().tolist())
            self._written += value.ravel().tolist()
        elif value.dtype.kind in "iu" and value.size >= self._rows:
            self._whole.append(value.ravel())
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

    def follows(self, columns: list[NDArray[Any]]) -> bool:
        """Tell whether a run of numbers in the model, or in its texts, rises and falls as a column does.

        A copy of the table does so in any units and at any precision, by rows or by columns.
        """
        starts = (own[: _RUN + 1] for own in columns[:_MOST_COLUMNS] if own.dtype.kind in "fiu")
        steps = [np.diff(np.nan_to_num(own.astype(float), posinf=0, neginf=0)) for own in starts]
        steps = [own - own.mean() for own in steps if len(own) == _RUN and len(set(own)) > _RUN / 8]
        # Where a few steps outweigh the rest, any other spike would match.
        steps = [own for own in steps if (own**2).sum() ** 2 > _RUN / 4 * (own**4).sum()][:2]
        written = _NUMBER.findall(" ".join(self._written)) if steps else []
        sources = [*self._arrays, *self._whole, np.array(self._floats), np.array(written, float)]
        strides = {1, *range(len(columns), len(columns) + _MOST_EXTRA + 1)}
        return bool(steps) and any(
            all(any(_has_run(numbers, stride, own) for stride in strides) for own in steps)
            for numbers in sources
        )

    def _has(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        known = np.nan_to_num(values.astype(np.float32))
        return np.asarray(self._numbers[np.searchsorted(self._numbers, known)] == known)


def _has_run(numbers: NDArray[Any], stride: int, steps: NDArray[Any]) -> bool:
    """Whether, from some start, the steps between numbers that lie `stride` apart correlate with `steps`."""
    if len(numbers) <= stride * len(steps):
        return False
    padded = np.append(numbers, np.zeros(-len(numbers) % stride))
    with np.errstate(all="ignore"):
        moves = np.diff(padded.reshape(-1, stride).T.ravel())
        lengths = np.sqrt(np.correlate(moves**2, np.ones(len(steps))) * (steps @ steps))
        return bool((np.abs(np.correlate(moves, steps)) > _SAME_RUN * lengths).any())
