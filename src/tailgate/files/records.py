"""Streaming records, with their line numbers, from JSON Lines, JSON arrays, CSV, Parquet and plain text."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from tailgate.errors import InputError
from tailgate.files.delimited import text_table
from tailgate.files.lines import (
    BLOCK_BYTES,
    MOST_LINE_BYTES,
    TOO_LONG,
    numbered,
    split_lines,
    text_blocks,
    text_lines,
)
from tailgate.files.opening import NOT_UTF8, format_suffix, reading
from tailgate.files.parquet import PARQUET_SUFFIXES, arrow_values, open_parquet

Record = tuple[int, dict[str, Any]]
Row = tuple[int, Any]

MOST_DEPTH = 200
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')

_TOO_DEEP = f"is nested more than {MOST_DEPTH} deep. Flatten it."
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_CONTAINERS = frozenset({dict, list})
_KEY_ENDS = re.compile(b'":').findall  # quicker than `bytes.count`
_FENCE = re.compile(r"```\w*")


@dataclass(repr=False)
class Unreadable:
    """Text that is no record: a broken row with its `problem`, or else a table's title or header."""

    text: str
    problem: str | None = None


def read_records(path: Path, *, columns: Sequence[str], limit: int | None = None) -> Iterator[Record]:
    """Yield each record of a file, with the line on which it starts; in Parquet, its row from 1.

    `.csv` and `.tsv` are tables, whose header is the row that names `columns`, in any letter case.
    `.jsonl`, `.ndjson` and `.json` hold a value a line, or an array. `.txt` is plain text, and any other
    name, like `-`, is JSON if it starts as JSON does. A line of text, or a JSON value that is no object,
    is stored under the first of `columns`. Blank lines are left out. `limit` bounds the unpacked bytes.
    """
    return chain.from_iterable(read_batches(path, columns=columns, limit=limit))


def read_batches(path: Path, *, columns: Sequence[str], limit: int | None = None) -> Iterator[list[Record]]:
    """Yield the same records, about a megabyte at a time."""
    for rows in read_rows(path, columns=columns, limit=limit):
        batch = []
        for line, value in rows:
            if not isinstance(value, Unreadable):
                batch.append((line, value if isinstance(value, dict) else {columns[0]: value}))
            elif value.problem:
                raise InputError(f"{path}, line {line}: {value.problem}")
        yield batch


def read_rows(
    path: Path, *, columns: Sequence[str], required: bool = True, limit: int | None = None
) -> Iterator[Iterable[Row]]:
    """Yield batches of any values, among them `Unreadable` ones. Whoever iterates a batch parses it."""
    if (suffix := format_suffix(path)) in (".csv", ".tsv"):
        yield from _batched(_table(path, text_lines(path, limit=limit), columns, required))
    elif suffix in PARQUET_SUFFIXES:
        with open_parquet(path, limit=limit) as file:
            for number, batch in enumerate(file.iter_batches(2048, use_threads=False)):
                yield _ArrowRows(1 + 2048 * number, batch)
    else:
        blocks = text_blocks(path, limit=limit)
        head = next(blocks, b"")
        starts_as_json = suffix != ".txt" and re.match(JSON_START.pattern.encode(), head)
        is_json = bool(suffix in JSON_SUFFIXES or starts_as_json)
        if is_json and re.match(rb"\s*(\[|\{\s*[\r\n])", head):
            with reading(path):
                yield from _batched(_document(path, chain([head], blocks)))
        else:
            yield from (Lines(n, block, is_json) for n, block, _ in numbered(path, chain([head], blocks)))


def parse_json(text: str | bytes) -> Any:
    """Parse one JSON value, with the NaN and lone surrogates that Python writes. Raises ValueError."""
    try:
        try:
            value = msgspec.json.decode(text)
        except ValueError:
            text = text if isinstance(text, str) else text.decode()
            value = json.loads(text.removeprefix("\ufeff"), strict=False)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    return value if len(text) < 2 * MOST_DEPTH else _within_depth(value)


def unpacked_json(value: Any) -> Any:
    """Return the object, or list of objects, that a string holds as JSON, and all else as it is."""
    if isinstance(value, str) and JSON_START.match(value):
        with suppress(ValueError):
            return parse_json(value)
    return value


def _within_depth(value: Any) -> Any:
    if isinstance(value, dict) and _CONTAINERS.isdisjoint(map(type, value.values())):
        return value
    level = [value]
    for _ in range(MOST_DEPTH + 1):
        level = [
            inner
            for outer in level
            if isinstance(outer, (dict, list))
            for inner in (outer.values() if isinstance(outer, dict) else outer)
            if not isinstance(inner, str)
        ]
        if not level:
            return value
    raise ValueError(_TOO_DEEP)


def _problem(error: Exception) -> str:
    if isinstance(error, UnicodeError):
        return NOT_UTF8
    if isinstance(error, RecursionError) or str(error) == _TOO_DEEP:
        return _TOO_DEEP
    cause = f" ({error.msg.removesuffix(' at')})" if isinstance(error, json.JSONDecodeError) else ""
    return f"is not valid JSON{cause}. Write one whole JSON value a line."


@dataclass(repr=False)
class Lines:
    """A block of lines that hold one value each, numbered from `first`."""

    first: int
    block: bytes
    is_json: bool

    def __iter__(self) -> Iterator[Row]:
        for number, ended in enumerate(split_lines(self.block), self.first):
            line = ended.rstrip(b"\r\n")
            try:
                value = parse_json(line) if self.is_json else line.decode()
                if self.is_json and isinstance(value, dict) and len(_KEY_ENDS(line)) > len(value):
                    value = _unless_keys_repeat(line, value)
                elif not self.is_json and "\0" in value:
                    raise UnicodeError
                if self.is_json or value.strip():
                    yield number, value
            except ValueError as error:
                if (text := line.decode(errors="replace").replace("\0", "")).strip():
                    yield number, Unreadable(text, _problem(error))


def _unless_keys_repeat(line: bytes, value: dict[str, Any]) -> Any:
    """Of a repeated key, parsers keep the last value alone. The colons of the others are then missing."""
    try:
        is_whole = msgspec.json.encode(value).count(b":") >= line.count(b":")
    except UnicodeError:
        is_whole = json.dumps(value).count(":") >= line.count(b":")
    return value if is_whole else Unreadable(line.decode(), "repeats a key. Give each value its own.")


@dataclass(repr=False)
class _ArrowRows:
    first: int
    batch: Any

    def __iter__(self) -> Iterator[Row]:
        names, rows = self.batch.schema.names, zip(*map(arrow_values, self.batch.columns), strict=True)
        return enumerate((dict(zip(names, row, strict=True)) for row in rows), self.first)


def _batched(rows: Iterator[tuple[int, Any, int]]) -> Iterator[list[Row]]:
    """Gather rows that come with their sizes. The rows before an error are not lost."""
    batch, total = [], 0
    try:
        for line, value, size in rows:
            batch.append((line, value))
            if (total := total + size) >= BLOCK_BYTES:
                yield batch
                batch, total = [], 0
    except InputError:
        yield batch
        raise
    yield batch


def _document(path: Path, blocks: Iterator[bytes]) -> Iterator[tuple[int, Any, int]]:
    """Yield the values of JSON that is laid out in any way. An array at the top stands for its items."""
    # json and msgspec need a whole document in memory, and ijson gives no line numbers.
    texts, decoder = codecs.iterdecode(blocks, "utf-8"), json.JSONDecoder(strict=False)
    text, start, line, in_array, more = "", 0, 1, False, True
    while more or start < len(text):
        gap = _BETWEEN_VALUES.match(text, start).end()  # type: ignore[union-attr]
        line, start = line + text.count("\n", start, gap), gap
        if text.startswith("]" if in_array else "[", start):
            in_array, start = not in_array, start + 1
            continue
        try:
            value, end = decoder.raw_decode(text, start)
            _within_depth(value)
        except (ValueError, RecursionError) as error:
            if not isinstance(error, json.JSONDecodeError) or (not more and start < len(text)):
                line += text.count("\n", start, getattr(error, "pos", start))
                raise InputError(f"{path}, line {line}: {_problem(error)}") from None
            end = len(text)
        if more and end > len(text) - 3:  # the value may go on, as `1.` or `1e-` does
            if len(text) - start > MOST_LINE_BYTES:
                raise InputError(f"{path}, line {line}: {TOO_LONG} If it is shorter, its JSON is broken.")
            piece = next(texts, "")
            text, start, more = text[start:] + piece, 0, bool(piece)
        elif start < end:
            yield line, value, end - start
            line, start = line + text.count("\n", start, end), end
    if in_array:
        raise InputError(f"{path}: ends inside its JSON array, so it is cut short. Write or copy it again.")


def _table(
    path: Path, lines: Iterator[str], columns: Sequence[str], required: bool
) -> Iterator[tuple[int, Any, int]]:
    top, names, rows = text_table(path, lines, columns, required=required)
    yield from ((line, Unreadable("\n".join(cells)), 0) for line, cells in top)
    for line, cells in rows:
        text = "\n".join(cells)
        if len(cells) > len(names) and "".join(cells[len(names) :]).strip():
            problem = f"has {len(cells)} cells under a header of {len(names)}. Put each cell in quotes."
            yield line, Unreadable(text, problem), len(text)
        elif _FENCE.fullmatch(text):
            yield line, Unreadable(text, "is a Markdown fence. Remove it, or put its cell in quotes."), 0
        elif text.strip() or len(names) == 1:
            yield line, dict(zip(names, cells, strict=False)), len(text) + 1


def read_columns(
    path: Path, *, columns: Sequence[str], limit: int | None = None
) -> tuple[list[int], dict[str, list[str]]]:
    """Return each record's line, and every column as text. A missing value is "", a nested one `a.b`."""
    spelling = {name.casefold(): name for name in columns}
    lines: list[int] = []
    cells: dict[str, list[str]] = {}
    for batch in read_batches(path, columns=columns, limit=limit):
        for key, texts in _text_columns([record for _, record in batch]):
            name = spelling.get(key.casefold(), key)
            if len(column := cells.setdefault(name, [])) > len(lines):
                raise InputError(f"{path}: has two columns whose names differ in case alone. Rename one.")
            column += [""] * (len(lines) - len(column)) + texts
        lines += [line for line, _ in batch]
    for column in cells.values():
        column += [""] * (len(lines) - len(column))
    return lines, cells


def _text_columns(records: list[dict[str, Any]]) -> Iterator[tuple[str, list[str]]]:
    for key in dict.fromkeys(chain.from_iterable(records)):
        values = [record.get(key) for record in records]
        if dict in (kinds := set(map(type, values))):
            inner = _text_columns([value if isinstance(value, dict) else {} for value in values])
            yield from ((f"{key}.{name}", texts) for name, texts in inner)
            values = [None if isinstance(value, dict) else value for value in values]
        if kinds - {dict, type(None)}:
            yield key, values if kinds == {str} else list(map(_text, values))  # type: ignore[misc]


def _text(value: Any) -> str:
    if isinstance(value, (dict, list)):
        return "\n".join(map(_text, value.values() if isinstance(value, dict) else value))
    if isinstance(value, float):
        return "" if value != value else str(value).removesuffix(".0")
    return "" if value is None else str(value)
