"""A structured output as text, and a place in that text as a place in the output."""

import dataclasses
import datetime
import json
import numbers
import uuid
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence, Set
from enum import Enum
from itertools import accumulate
from pathlib import PurePath
from typing import Any, NamedTuple

import msgspec

from tailgate.errors import InputError
from tailgate.files.records import MOST_DEPTH
from tailgate.outputs.verdict import Finding

MOST_PARTS = 2_000_000

# Any other key could itself be the leak, so a path gives it by position.
_SHOWN_KEYS = frozenset(
    {"answer", "arguments", "choices", "content", "function", "message", "name", "output"}
    | {"reasoning", "refusal", "text", "tool_calls"}
)
_SCALARS = (numbers.Number, bytes, bytearray, datetime.date, datetime.time, uuid.UUID, PurePath, Enum)


class _Part(NamedTuple):
    text: str
    path: str
    is_key: bool = False


class JoinedText(str):
    """The text of a structured output: its `parts`, one a line."""

    parts: list[str]


def as_text(output: object) -> str:
    r"""A string as it is; of anything else, every key, string and number in order, one a line.

    Raises InputError for what cannot be read as text.

    >>> as_text({"answer": "ok", "scores": [1, 2.5, None]})
    'answer\nok\nscores\n1\n2.5'
    """
    if isinstance(output, str):
        return output
    parts = [part.text for part in _parts(output)]
    text = JoinedText("\n".join(parts))
    text.parts = parts
    return text


def is_empty(output: object) -> bool:
    """Whether an output holds nothing but white space. Keys do not count, and the unreadable is not empty.

    >>> is_empty(" "), is_empty({"content": None}), is_empty(0)
    (True, True, False)
    """
    if isinstance(output, str):
        return not output.strip()
    try:
        return not any(part.text.strip() for part in _parts(output) if not part.is_key)
    except InputError:
        return False


def locate(output: object, findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """Findings in `as_text(output)`, each moved into the part where it starts and given that part's path."""
    parts = _parts(output)
    starts = list(accumulate((len(part.text) + 1 for part in parts), initial=0))
    located = []
    for finding in findings:
        index = bisect_right(starts, finding.start) - 1
        part, start = parts[index], starts[index]
        place = f"In {'the key of ' if part.is_key else ''}output{part.path}." if part.path else None
        detail = " ".join(filter(None, [finding.detail, place])) or None
        end = min(finding.end - start, len(part.text))
        located.append(msgspec.structs.replace(finding, start=finding.start - start, end=end, detail=detail))
    return tuple(located)


def _parts(output: object) -> list[_Part]:
    parts: list[_Part] = []
    visits = iter(range(MOST_PARTS))

    def visit(value: object, path: str, depth: int, is_key: bool) -> None:
        if depth > MOST_DEPTH or next(visits, None) is None:
            raise InputError(f"it is nested over {MOST_DEPTH} deep or has over {MOST_PARTS:,} parts")
        if isinstance(value, str):
            parts.append(_Part(value, path, is_key))
        elif value is None or isinstance(value, bool):
            pass
        elif isinstance(value, _SCALARS):
            parts.append(_Part(_scalar_text(value), path, is_key))
        else:
            for child, step, child_is_key in _children(value):
                visit(child, path + step, depth + 1, is_key or child_is_key)

    visit(output, "", 0, False)
    return parts


def _scalar_text(value: object) -> str:
    if isinstance(value, Enum):
        return str(value.value)
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    try:
        return f"{value:.0f}" if isinstance(value, float) and value.is_integer() else str(value)
    except ValueError:
        raise InputError("it holds a number too long for Python to write") from None


def _children(value: Any) -> Iterator[tuple[object, str, bool]]:
    """Each child of a container, with its step of the path and whether it is a key."""
    if isinstance(value, Mapping):
        for position, (key, item) in enumerate(value.items()):
            step = f".{key}" if key in _SHOWN_KEYS else f".<entry {position}>"
            yield key, step, True
            yield _arguments(item) if key == "arguments" else item, step, False
    elif isinstance(value, Sequence | Set):
        for position, item in enumerate(value):
            yield item, f"[{position}]", False
    else:
        yield _plain(value), "", False


def _arguments(value: object) -> object:
    """A tool call's arguments come as JSON text, where an escape would break up a run of protected text."""
    if not isinstance(value, str) or "\\" not in value:
        return value
    try:
        return json.loads(value, object_pairs_hook=list, parse_float=str, parse_int=str)  # loses nothing
    except (ValueError, RecursionError):
        return value


def _plain(value: Any) -> object:
    """A record or an array as dictionaries and lists."""
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    for method in ("model_dump", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise InputError(f"it holds a {type(value).__name__}. Give text, numbers, lists and dictionaries")
