"""A loader, a data set or arrays as batches that hold every record once, in a fixed order."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from tailgate.errors import InputError, import_extra
from tailgate.frameworks.torch.samplers import drawn
from tailgate.membership.losses import Ints

Form = Literal["columns", "records", "stream"]

_LOADER_OPTIONS = ("collate_fn", "num_workers", "pin_memory", "worker_init_fn", "multiprocessing_context")
_VALUES_IN_BATCH = 1 << 19
_BATCH_SIZES = (16, 2048)
_TOKEN_BATCH_SIZE = 64  # a token id becomes a whole vector in the model


class Rows(list[Any]):
    """A batch of records that have not been collated."""


class Source:
    """One set's batches. A loader keeps its batch size, workers and collating, but not its shuffling.

    With `raw`, the records of a data set come as `Rows`; otherwise they are collated into tensors.
    """

    def __init__(self, data: Any, name: str, *, batch_size: int | None = None, raw: bool = False) -> None:
        self._torch = import_extra("torch.utils.data", extra="torch")
        self.name, self._batch_size = name, batch_size
        self._options: dict[str, Any] = {"collate_fn": Rows if raw else self._stacked}
        self._indices: Sequence[int] | None = None
        is_loader = isinstance(data, self._torch.DataLoader)
        self._data, self._form = self._open(data) if is_loader else self._classify(data, raw)
        if self._form != "stream" and self._indices is None:
            self._indices = range(self._length())
        while type(self._data) is self._torch.Subset:
            self._indices = np.asarray(self._data.indices)[list(self._indices or ())].tolist()
            self._data = self._data.dataset
        # Slicing tensors is many times faster than collating their rows.
        collates = is_loader and "collate_fn" in self._options
        if type(self._data) is self._torch.TensorDataset and not collates:
            self._data, self._form = tuple(self._data.tensors), "columns"

    @property
    def size(self) -> int | None:
        """The number of records; None for a stream."""
        return None if self._indices is None else len(self._indices)

    def subset(self, rows: Ints) -> "Source":
        """The source of these records alone. A stream has none."""
        some = copy.copy(self)
        some._indices = np.asarray(self._indices)[rows].tolist()
        return some

    def column(self, name: str) -> list[Any] | None:
        """What each record holds under `name`; None unless the records are dicts that have it."""
        if self._indices is None:
            return None
        if self._form == "columns" and isinstance(self._data, Mapping):
            return list(_rows(self._data[name], self._indices)) if name in self._data else None
        values = []
        for index in self._indices if self._form == "records" else ():
            if not isinstance(record := self._data[index], Mapping) or name not in record:
                return None
            values.append(record[name])
        return values or None

    def start(self) -> Iterator[Any]:
        """The same batches, for a caller that stops after a few: at most one worker is started."""
        some = copy.copy(self)
        some._options = {**self._options, "num_workers": min(1, self._options.get("num_workers", 0))}
        return iter(some if self._indices is not None else self)

    def in_bulk(self) -> "Source":
        """The same records for a pass with no model: arrays are then cut into larger batches."""
        some = copy.copy(self)
        some._batch_size = None if self._form == "columns" else self._batch_size
        return some

    def __iter__(self) -> Iterator[Any]:
        yield from self._batches()

    def _batches(self) -> Any:
        if self._indices is None:
            if not isinstance(self._data, self._torch.IterableDataset):
                return self._data
            options = {"batch_size": self._batch_size or _TOKEN_BATCH_SIZE, **self._options}
            return self._torch.DataLoader(self._data, **options)
        if not self._indices:
            return ()
        if self._form == "columns":
            return self._slices(self._indices)
        size = self._batch_size or _batch_size_for(self._data[self._indices[0]])
        return self._torch.DataLoader(self._data, size, sampler=self._indices, **self._options)

    def _stacked(self, records: list[Any]) -> Any:
        """A batch of records that came with no loader. torch alone would transpose lists of numbers."""
        try:
            parts = (tuple(record) if isinstance(record, list) else record for record in records)
            return self._torch.default_collate([_each(_unlisted, own) for own in parts])
        except (RuntimeError, TypeError, ValueError):
            raise InputError(
                f"{self.name}: its records are not tensors, arrays or numbers of one shape. Give a "
                "`DataLoader` with the transform and `collate_fn` of evaluation."
            ) from None

    def _open(self, loader: Any) -> tuple[Any, Form]:
        """The data set of `loader`, noting which of its records are drawn, and how."""
        loader = getattr(loader, "base_dataloader", loader)  # Accelerate's wrapper
        batches = getattr(loader.batch_sampler, "batch_sampler", loader.batch_sampler)  # and its shard
        if batches is None or type(loader).__iter__ is not self._torch.DataLoader.__iter__:
            return loader, "stream"  # it makes its batches in a way of its own
        self._batch_size = self._batch_size or getattr(batches, "batch_size", None)
        self._options = {name: getattr(loader, name) for name in _LOADER_OPTIONS}
        if loader.collate_fn is self._torch.default_collate:
            del self._options["collate_fn"]
        if isinstance(loader.dataset, self._torch.IterableDataset):
            return loader.dataset, "stream"
        self._indices = drawn(batches, loader.dataset)
        return loader.dataset, "records"

    def _classify(self, data: Any, raw: bool) -> tuple[Any, Form]:
        readable = isinstance(data, Iterable) or hasattr(data, "__getitem__")
        if not readable or isinstance(data, str | bytes | Iterator):
            raise InputError(
                f"{self.name}: must be a loader, a data set, a list or a pair `(x, y)` that can be read more "
                f"than once, but it is a {type(data).__name__}."
            )
        if raw and hasattr(data, "columns"):
            return {name: np.asarray(data[name]) for name in data.columns}, "columns"
        if isinstance(data, Mapping) or _is_columns(data):
            columns = data if isinstance(data, Mapping) else tuple(data)
            return _each(_sliceable if raw else _numeric, columns), "columns"
        if isinstance(data, self._torch.IterableDataset):
            return data, "stream"
        if not hasattr(data, "__getitem__") or (isinstance(data, list) and data and _is_batch(data[0])):
            return data, "stream"
        return _sliceable(data), "records"

    def _length(self) -> int:
        if self._form == "records":
            return len(self._data)
        lengths = {len(column) for column in _leaves(self._data)}
        if len(lengths) != 1:
            counts = " and ".join(f"{length:,}" for length in sorted(lengths))
            raise InputError(
                f"{self.name}: its parts hold {counts or 'no'} records. Give each the same number."
            )
        return lengths.pop()

    def _slices(self, indices: Sequence[int]) -> Iterator[Any]:
        size = self._batch_size or _batch_size_for(_each(lambda column: column[0], self._data))
        for start in range(0, len(indices), size):
            rows = indices[start : start + size]
            yield _each(lambda column: _rows(column, rows), self._data)  # noqa: B023


def _each(function: Callable[[Any], Any], parts: Any) -> Any:
    if isinstance(parts, Mapping):
        return {name: _each(function, part) for name, part in parts.items()}
    return tuple(_each(function, part) for part in parts) if isinstance(parts, tuple) else function(parts)


def _leaves(parts: Any) -> list[Any]:
    leaves: list[Any] = []
    _each(leaves.append, tuple(parts) if isinstance(parts, list) else parts)
    return leaves


def _sliceable(column: Any) -> Any:
    """`column`, indexed by position, which pandas is not."""
    return np.asarray(column) if hasattr(column, "iloc") else column


def _unlisted(part: Any) -> Any:
    return (
        np.asarray(part)
        if isinstance(part, list) and part and isinstance(part[0], int | float | list)
        else part
    )


def _numeric(column: Any) -> Any:
    """`column` as an array, unless it is one, or holds anything but numbers in rows of equal length."""
    if hasattr(column, "toarray"):
        return column.toarray()
    if hasattr(column, "detach") or getattr(column, "dtype", np.dtype(object)) != np.dtype(object):
        return _sliceable(column)
    try:
        array = np.asarray(column)
        return array.astype(float) if array.dtype == object else array
    except (TypeError, ValueError):
        return _sliceable(column)


def _rows(column: Any, rows: Sequence[int]) -> Any:
    if isinstance(rows, range):
        return column[rows.start : rows.stop]
    return column[rows] if hasattr(column, "shape") else [column[row] for row in rows]


def _is_columns(data: Any) -> bool:
    """Whether `data` is a pair such as `(x, y)` or `[x, y]`, and no sequence of records."""
    if isinstance(data, list):
        return len(data) == 2 and all(getattr(part, "shape", None) for part in data)
    return (
        isinstance(data, tuple)
        and 0 < len(data) < 10
        and all(hasattr(part, "__len__") and not isinstance(part, str) for part in data)
    )


def _is_batch(item: Any) -> bool:
    """Whether an item of a list holds several records: its parts are tables of equal height."""
    shapes = [tuple(getattr(part, "shape", ())) for part in _leaves(item)]
    return len(shapes) > 1 and all(shapes) and len({s[0] for s in shapes}) == 1 and max(map(len, shapes)) > 1


def _batch_size_for(record: Any) -> int:
    parts = _leaves(record)
    if not any("float" in str(getattr(part, "dtype", "")) and part.shape for part in parts):
        return _TOKEN_BATCH_SIZE
    values = sum(math.prod(getattr(part, "shape", ())) for part in parts)
    return int(np.clip(_VALUES_IN_BATCH // values, *_BATCH_SIZES))
