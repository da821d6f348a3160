"""A structured output as text, and a place in that text as a place in the output."""

import dataclasses
import datetime
import numbers
import re
import uuid
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from enum import Enum
from itertools import accumulate
from pathlib import PurePath
from typing import Any

import msgspec

from tailgate.errors import InputError
from tailgate.files.records import MOST_DEPTH
from tailgate.outputs.text.events import EVENT_STARTS, from_events
from tailgate.outputs.verdict import Finding

MOST_PARTS = 2_000_000
NAME_KEY = "name|key|label|field|type|system"  # beside the key `value`, these say what that value is

# Any other key could itself be the leak, so a path gives it by position.
_SHOWN_KEYS = frozenset(
    {"answer", "arguments", "choices", "content", "function", "message", "name", "output"}
    | {"reasoning", "refusal", "text", "tool_calls"}
)
_TIMES = (datetime.date, datetime.time, datetime.timedelta)
_SCALARS = (numbers.Number, bytes, bytearray, *_TIMES, uuid.UUID, PurePath, Enum)

_STREAM_KEY = re.compile(
    "(?i)content|text|delta|token|chunk|piece|part|stream|arguments|json|response|reply|answer|output|result"
    "|reasoning|thinking|message|completion|data|^[tv]?$"
)
_NAME_KEY, _VALUE_KEYS = re.compile(f"(?i){NAME_KEY}"), ("value", "Value")
_ENTRY_KEYS = ("number", "Number", *_VALUE_KEYS)
_HEADER_KEYS = ("columns", "cols", "column_names", "header", "headers", "fields")
_TYPE_KEYS = ("S", "N", "stringValue")  # DynamoDB and Firestore put each value under its type
_CODE = re.compile(r"(?=.*[0-9!#$%&*+?@^~])[!-~]{8,}")  # may be a key or a password
_NUMBER = re.compile(r"(?!-?[0-9]+\.0*[1-9][0-9]*\Z)[-+ ().]*(?:[0-9][-+ ().]*){7,19}")  # and no fraction

# The way to a value: for each step, the way so far, a position, and in a dictionary the key.
_Path = tuple[Any, ...]


class JoinedText(str):
    """The text of a structured output: its `parts`, one a line."""

    __slots__ = ("parts",)
    parts: list[str]


class Parts:
    """Every key, string and number of a structured output, and then each stream of chunks in it, joined.

    Raises InputError for what cannot be read as text.
    """

    def __init__(self, output: object) -> None:
        self.texts: list[str] = []
        self._paths: list[_Path] = []
        self._keys: set[int] = set()
        self._listed: dict[tuple[str, ...], list[int]] = defaultdict(list)  # by the keys that lead to them
        self._visits, self._has_cells, self._has_pairs = 0, False, False
        self._visit(output, (), (), 0, in_list=False)

    def text(self) -> JoinedText:
        """Return what the evaluators check."""
        streams = [joint.join(self.texts[at] for at in chunks) for joint, chunks in self._streams()]
        return _joined(self.texts + streams)

    def located(self, findings: Sequence[Finding]) -> tuple[Finding, ...]:
        """Move each finding in `text()` into the part where it starts, and give it that part's path."""
        starts = list(accumulate((len(part) + 1 for part in self.texts), initial=0))
        places, offset = [], starts[-1]  # for each chunk, its start in the joined streams and its part
        for joint, chunks in self._streams():
            for part in chunks:
                places.append((offset, part))
                offset += len(self.texts[part]) + len(joint)
            offset += 1 - len(joint)

        def unjoined(at: int) -> int:
            if at < starts[-1]:
                return at
            start, part = places[bisect_right(places, (at, len(starts))) - 1]
            return starts[part] + at - start

        # A stream repeats what its chunks hold, so its findings count only where there is none yet.
        taken, located = bytearray(starts[-1] + 1), {}
        for finding in findings:
            first, last = unjoined(finding.start), unjoined(finding.end - 1)
            if finding.start < starts[-1] or not (taken[first] or taken[last]):
                if finding.start < starts[-1]:
                    taken[first : last + 1] = b"\1" * (last + 1 - first)
                part = bisect_right(starts, first) - 1
                start = first - starts[part]
                end = min(start + finding.end - finding.start, len(self.texts[part]))
                detail = " ".join(filter(None, [finding.detail, self._place(part)])) or None
                located[first] = msgspec.structs.replace(finding, start=start, end=end, detail=detail)
        return tuple(located[first] for first in sorted(located))

    def _place(self, part: int) -> str | None:
        path, written = self._paths[part], ""
        while path:
            path, position, *key = path
            step = f".<entry {position}>" if key else f"[{position}]"
            written = (f".{key[0]}" if key and key[0] in _SHOWN_KEYS else step) + written
        return f"In {'the key of ' if part in self._keys else ''}output{written}." if written else None

    def _streams(self) -> Iterator[tuple[str, list[int]]]:
        """Parts that are also read together, with what joins them.

        These are strings at one place in the items of a list, but for bare codes under another key, each
        cell of a table with its header, and each `value` with a name that comes after it.
        """
        for keys, chunks in self._listed.items():
            if len(chunks) > 1 and (
                _STREAM_KEY.search(keys[-1] if keys else "") or any(" " in self.texts[at] for at in chunks)
            ):
                yield "", chunks
        if self._has_cells:
            yield from ((": ", pair) for pair in self._headed())
        if self._has_pairs:
            yield from ((": ", pair) for pair in self._named())

    def _named(self) -> Iterator[list[int]]:
        values = {}  # by the dictionary that holds each
        for at, path in enumerate(self._paths):
            if len(path) == 3 and at not in self._keys:
                if path[2] in _VALUE_KEYS:
                    values[id(path[0])] = at
                elif id(path[0]) in values and _NAME_KEY.fullmatch(str(path[2])):
                    yield [at, values[id(path[0])]]

    def _headed(self) -> Iterator[list[int]]:
        """Each long number or code in a table, after its header.

        A list of rows has its headers in its first row, or in a list beside it, bare or under `name`. A
        column, as a list or by row number as pandas writes it, has its key. So has a record's `number`
        or `value`.
        """
        headers, keys, cells = {}, {}, []
        for at, path in enumerate(self._paths):
            if at in self._keys:
                keys[id(path)] = at
            elif path and (row := path[0]):
                is_cell = _is_cell(self.texts[at], path)
                is_entry = _is_entry(self.texts[at], path)
                column = row[0] if is_entry and len(row) == 2 else row
                if (is_cell or is_entry) and id(column) in keys:
                    yield [keys[id(column)], at]
                if len(path) == 3:
                    if path[2] == "name" and len(row) == 2 and row[0][2:] and row[0][2] in _HEADER_KEYS:
                        headers[id(row[0][0]), row[1]] = at
                elif row[2] in _HEADER_KEYS if len(row) == 3 else row[1] == 0 and not is_cell:
                    headers[id(row[0]), path[1]] = at
                elif is_cell and len(row) == 2:
                    cells.append((at, row[0], path[1]))
        for at, rows, column in cells:
            for holder in (rows, *rows[:1]):
                if (id(holder), column) in headers:
                    yield [headers[id(holder), column], at]

    def _visit(self, value: Any, path: _Path, keys: tuple[str, ...], depth: int, *, in_list: bool) -> None:
        self._visits += 1
        if depth > MOST_DEPTH or self._visits > MOST_PARTS:
            raise InputError(f"it is nested over {MOST_DEPTH} deep or has over {MOST_PARTS:,} parts")
        value = from_events(value)
        if isinstance(value, str):
            if in_list:
                self._listed[keys].append(len(self.texts))
            self._has_cells = self._has_cells or (
                depth > 1 and (_is_cell(value, path) or _is_entry(value, path))
            )
            self.texts.append(value)
            self._paths.append(path)
        elif isinstance(value, dict):
            for position, (key, item) in enumerate(value.items()):
                self._has_pairs = self._has_pairs or key in _VALUE_KEYS
                step, first = (path, position, key), len(self.texts)
                self._visit(key, step, keys, depth + 1, in_list=False)
                self._keys.update(range(first, len(self.texts)))
                self._visit(item, step, (*keys, str(key)), depth + 1, in_list=in_list)
        elif isinstance(value, list):
            for position, item in enumerate(value):
                self._visit(item, (path, position), keys, depth + 1, in_list=True)
        elif value is not None and not isinstance(value, bool):
            is_scalar = isinstance(value, _SCALARS) and not isinstance(value, bytes)
            self._visit(plain(value), path, keys, depth + 1, in_list=in_list and not is_scalar)


def _is_cell(text: str, path: _Path) -> bool:
    """Whether this is a long number or a code with no key of its own to say what it is."""
    is_unnamed = len(path) == 2 or path[2] in _TYPE_KEYS or str(path[2]).isdigit()
    return is_unnamed and bool(_NUMBER.fullmatch(text) or _CODE.fullmatch(text))


def _is_entry(text: str, path: _Path) -> bool:
    """Whether this is a long number whose key leaves it to the key of its record to say what it is."""
    return len(path) == 3 and path[2] in _ENTRY_KEYS and bool(_NUMBER.fullmatch(text))


def checked_text(output: object) -> JoinedText:
    """Return `Parts(output).text()`. A flat record, as most rows of a log are, takes a short way."""
    if not isinstance(output, dict) or len(output) > MOST_PARTS or "value" in output or "Value" in output:
        return Parts(output).text()
    parts: list[str] = []
    for key, value in output.items():
        if type(value) is int or type(value) is float:
            value = _number_text(value)
        are_texts = type(key) is str and type(value) is str
        if not are_texts or key.startswith(EVENT_STARTS) or value.startswith(EVENT_STARTS):
            return Parts(output).text()
        parts += key, value
    return _joined(parts)


def _joined(parts: list[str]) -> JoinedText:
    text = JoinedText("\n".join(parts))
    text.parts = parts
    return text


def as_text(output: object) -> str:
    r"""Return a string as it is; of anything else, every key, string and number in order, one a line.

    >>> as_text({"answer": "ok", "scores": [1, 2.5, None]})
    'answer\nok\nscores\n1\n2.5'
    """
    return output if isinstance(output, str) else "\n".join(Parts(output).texts)


def input_text(input: object) -> str:
    """Return a case's input as text."""
    try:
        return as_text(input)
    except InputError as error:
        raise InputError(f"A case's input cannot be read: {error}.") from None


def plain(value: Any) -> object:
    """Return a scalar as text, and a record, collection or array as a dictionary or a list."""
    if isinstance(value, Enum):
        return str(value.value)
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    if isinstance(value, _SCALARS):
        return _number_text(value)
    if isinstance(value, Mapping | Sequence | Set):
        return dict(value) if isinstance(value, Mapping) else list(value)
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        added = getattr(value, "__dict__", {}).items()  # as by `__post_init__`, perhaps with a client or lock
        return fields | {key: one for key, one in added if _is_data(one) and not key.startswith("_")}
    for method in ("model_dump", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise InputError(f"it holds a {type(value).__name__}. Give text, numbers, lists and dictionaries")


def _is_data(value: object) -> bool:
    is_record = hasattr(value, "model_dump") or dataclasses.is_dataclass(value)
    return is_record or isinstance(value, (*_SCALARS, Mapping, Sequence, Set, msgspec.Struct))


def _number_text(value: object) -> str:
    try:
        return f"{value:.0f}" if isinstance(value, float) and value.is_integer() else str(value)
    except ValueError:
        raise InputError("it holds a number too long for Python to write") from None
