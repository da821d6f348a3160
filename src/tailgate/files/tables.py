"""A table of numbers and labels, from any of the formats that people keep one in."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tailgate.errors import InputError
from tailgate.files.arrays import ARRAY_SUFFIXES, UNNAMED, Arrays, read_arrays
from tailgate.files.delimited import Row, number_table
from tailgate.files.lines import text_lines
from tailgate.files.opening import format_suffix, read_text
from tailgate.files.parquet import PARQUET_SUFFIXES, open_parquet
from tailgate.files.records import parse_json, read_records

Columns = list[tuple[str, NDArray[Any]]]
Lines = NDArray[np.int64] | None
Found = tuple[Columns, Lines]

MOST_TEXT_BYTES = 2 << 30
MOST_JSON_BYTES = 128 << 20
MOST_COLUMNS = 50_000
MOST_VALUES = 200_000_000

_BATCH_CELLS = 1 << 12
# What seems a header may be a row of data, so only a name in the style of code is ever repeated.
_SAFE_NAME = re.compile(
    r"[a-z][a-z_]{0,30}\d{0,2}|\d{1,2}|(?i:(\w{1,12}[ _-])?(loss|label|member|split|nll))"
)
_TOTAL = re.compile(r"(grand )?total:?|sum|mean|average", re.IGNORECASE)


def plain_name(name: str) -> str:
    """A column's name without its case and punctuation.

    >>> plain_name("# Is-Member ")
    'is_member'
    """
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


@dataclass(frozen=True, repr=False)
class Table:
    """Columns under their plain names, with what to call each in a message, and each row's line if any."""

    path: Path
    columns: Arrays
    shown: dict[str, str]
    lines: Lines = None

    def place(self, row: int) -> str:
        return f"{self.path}, " + (f"index {row}" if self.lines is None else f"line {self.lines[row]}")

    def numbers(self, name: str) -> NDArray[Any]:
        """A column in which every cell is a number, or a row of as many numbers as the others."""
        column, name = self.columns[name], self.shown[name]
        if column.size == 0:
            raise InputError(f"{self.path}: `{name}` is empty. Give a value for each record.")
        if column.size > MOST_VALUES:
            raise InputError(f"{self.path}: `{name}` has over {MOST_VALUES:,} values. Give a random sample.")
        if column.dtype.kind not in "biuf":
            column = _column(column.tolist())
        if column.dtype == object:
            problem, fix = "is empty or not a number", "Write one plain number in each row, with no totals"
            wrong = np.array([_column([cell]).dtype == object for cell in column])
        else:
            problem, fix = "is NaN or missing", "Compute it again: leaving it out could hide a record at risk"
            wrong = np.asarray(np.isnan(column.reshape(len(column), -1)).any(axis=1))
        if column.dtype == object and not wrong.any():
            problem, fix = "is written unlike the others", "Use one decimal mark, and lists of one length"
            forms = [("," in cell) if isinstance(cell, str) else np.shape(cell) or False for cell in column]
            wrong = np.array([form != forms[0] for form in forms])
        if wrong.any():
            where = f"{self.place(int(wrong.argmax()))}: the value of `{name}`"
            raise InputError(f"{where} {problem} ({wrong.sum():,} of {len(column):,} are). {fix}.")
        return column

    def part(self, names: dict[str, str]) -> "Table":
        """Some columns under new names, without the empty rows in which only other columns go on."""
        columns = {new: self.columns[old] for old, new in names.items()}
        if all(column.dtype == object for column in columns.values()):
            rows = max(n for c in columns.values() for n, cell in enumerate(c, 1) if n == 1 or str(cell))
            columns = {name: _column(column[:rows].tolist()) for name, column in columns.items()}
        return Table(self.path, columns, {new: self.shown[old] for old, new in names.items()}, self.lines)


def read_table(path: Path, *, is_name: Callable[[str], bool], verbatim: Collection[str] = ()) -> Table:
    """Read a file by its suffix. `is_name` tells the plain names that mark a text file's header row.

    The `verbatim` columns hold names. Read as floats, long ids would merge, and so would 1.1 and 1.10.
    """
    suffix, lines = format_suffix(path), None
    if suffix in ARRAY_SUFFIXES:
        columns = _split_fields(read_arrays(path))
    elif suffix in PARQUET_SUFFIXES:
        with open_parquet(path, limit=MOST_TEXT_BYTES) as file:
            table = file.read(use_threads=False)
        columns = [(name, _from_arrow(table.column(at))) for at, name in enumerate(table.column_names)]
    elif suffix in (".pkl", ".pickle", ".joblib", ".xlsx", ".xls"):
        raise InputError(f"{path}: pickles and workbooks are not read. Save the values as .npy or CSV.")
    elif suffix == ".json":
        columns, lines = _read_json(path, verbatim)
    elif suffix in (".jsonl", ".ndjson"):
        columns, lines = _read_json_lines(path, verbatim)
    else:
        text = text_lines(path, limit=MOST_TEXT_BYTES)
        names, rows = number_table(path, text, lambda cell: is_name(plain_name(cell)))
        columns, lines = _gather(path, names, rows, verbatim)
    table = Table(path, {}, {}, lines)
    for position, (written, column) in enumerate(columns, 1):
        if (name := plain_name(written)) and name in table.columns:
            raise InputError(f"{path}: has two columns `{table.shown[name]}`. Rename one.")
        table.columns[name] = column
        table.shown[name] = name if _SAFE_NAME.fullmatch(written.strip()) else f"column {position}"
    return table


def _column(cells: Sequence[Any], *, verbatim: bool = False) -> NDArray[Any]:
    """Floats if every cell is a number, with a decimal point or comma; otherwise the cells as they are."""
    if verbatim and list not in map(type, cells):
        return np.fromiter(cells, object, len(cells))
    with suppress(ValueError, TypeError, OverflowError):
        return np.array(cells, np.float64)
    with suppress(ValueError, TypeError, OverflowError):
        # Among decimal points, a comma may as well mark thousands.
        comma = "," if any(isinstance(cell, str) and "." in cell for cell in cells) else "."
        spelled = (c.replace(",", comma).replace("−", "-") if isinstance(c, str) else c for c in cells)
        return np.array(list(spelled), np.float64)
    return np.fromiter(cells, object, len(cells))


def _gather(path: Path, names: list[str], rows: Iterator[Row], verbatim: Collection[str]) -> Found:
    if len(names) > MOST_COLUMNS:
        raise InputError(f"{path}: has more than {MOST_COLUMNS:,} columns. Write a record on each line.")
    parts: list[list[NDArray[Any]]] = [[] for _ in names]
    lines, as_written = [np.empty(0, np.int64)], {name for name in names if plain_name(name) in verbatim}
    while batch := list(islice(rows, max(64, _BATCH_CELLS // len(names)))):
        numbers, cells = zip(*batch, strict=True)
        for line, row in batch if max(map(len, cells)) > len(names) else ():
            if any(row[len(names) :]):
                raise InputError(
                    f"{path}, line {line}: has {len(row)} cells where the table has {len(names)} columns. "
                    "With decimal commas, separate the cells by semicolons."
                )
        lines.append(np.array(numbers))
        for part, (name, *column) in zip(parts, zip_longest(names, *cells, fillvalue=""), strict=False):
            part.append(_column(column, verbatim=name in as_written))
    columns = [_joined(part) for part in parts]
    labels = columns[0].tolist() if columns and columns[0].dtype == object else []
    if labels and _TOTAL.fullmatch(str(labels[-1])) and labels.count(labels[-1]) == 1:
        raise InputError(f"{path}, line {lines[-1][-1]}: looks like a row of totals. Remove it.")
    return list(zip(names, columns, strict=True)), np.concatenate(lines)


def _joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    if len({part.shape[1:] for part in parts}) > 1:  # lists of different lengths
        parts = [np.fromiter(part.tolist(), object, len(part)) for part in parts]
    return np.concatenate(parts or [np.empty(0)])


def _split_fields(arrays: Arrays) -> Columns:
    """A structured array is a table of its own, and a lone number, such as the epoch, is no column."""
    return [
        (field or name, array[field] if field else array)
        for name, array in arrays.items()
        for field in array.dtype.names or [""]
        if array.ndim
    ]


def _from_arrow(column: Any) -> NDArray[Any]:
    # `to_numpy` would turn a categorical's nulls into its first category.
    return np.asarray(_column(column.to_pylist()) if column.null_count else column.to_numpy())


def _read_json(path: Path, verbatim: Collection[str]) -> Found:
    try:
        series = _series(parse_json(read_text(path, limit=MOST_JSON_BYTES)))
    except InputError:
        raise
    except ValueError:  # JSON Lines under this suffix; if not, their reader names the line at fault
        return _read_json_lines(path, verbatim)
    records = [cells for cells in series.values() if cells and isinstance(cells[0], dict)]
    if len(records) == 1:
        rows = enumerate(row if isinstance(row, dict) else {} for row in records[0])
        return _by_key(path, rows, verbatim)[0], None
    return [(name, _column(own, verbatim=plain_name(name) in verbatim)) for name, own in series.items()], None


def _series(value: Any) -> dict[str, list[Any]]:
    """The named lists in a JSON value, which may be laid out in any of pandas' orientations."""
    match value:
        case list():
            return {UNNAMED: value}
        case {"columns": list(names), "data": list(rows)} if all(isinstance(row, list) for row in rows):
            return {UNNAMED: [dict(zip(map(str, names), row, strict=False)) for row in rows]}
        case dict():
            lists = {name: cells for name, cells in value.items() if isinstance(cells, list)}
            inner = {name: list(cells.values()) for name, cells in value.items() if isinstance(cells, dict)}
            # Records outnumber columns, so the keys are the records' ids unless they are the fewer.
            if lists or len(value) <= max(map(len, inner.values()), default=0):
                return lists or inner
            return {UNNAMED: list(value.values())}
    return {}


def _read_json_lines(path: Path, verbatim: Collection[str]) -> Found:
    return _by_key(path, read_records(path, columns=[UNNAMED], limit=MOST_TEXT_BYTES), verbatim)


def _by_key(path: Path, records: Iterator[tuple[int, dict[str, Any]]], verbatim: Collection[str]) -> Found:
    """A column for each key of the first record."""
    if (first := next(records, None)) is None or not first[1]:
        raise InputError(f"{path}: is empty. Give one value for each record.")
    names = list(first[1])
    rows: Iterator[Any] = ((line, list(map(row.get, names))) for line, row in chain([first], records))
    return _gather(path, names, rows, verbatim)
