"""Reading a YAML file strictly, with the line of every key, and without ever quoting it in an error."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from tailgate.errors import InputError
from tailgate.files.opening import read_text
from tailgate.files.typed import KeyPath

MOST_BYTES = 4 << 20
MOST_DEPTH = 50
MOST_VALUES = 200_000

_WORDS = {"null": None, "~": None, "true": True, "false": False}
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,99}")
_FRACTION = re.compile(r"-?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")


class Document(NamedTuple):
    """A file's values, and the line of each by its keys and positions."""

    data: Any
    lines: dict[KeyPath, int]

    def line_of(self, path: KeyPath) -> int:
        """The line of the innermost part of `path` that the file has."""
        return next((self.lines[path[:n]] for n in range(len(path), 0, -1) if path[:n] in self.lines), 1)


def read_yaml(path: Path) -> Document:
    """The one document in a file.

    Unquoted values are read much as JSON would read them: `1e-3` is a number, while `012345678`, `1_000`,
    `12:30` and `no` are text.
    """
    text = read_text(path, limit=MOST_BYTES)
    # The loaders compose by recursion in C, and keep neither lines nor duplicate keys; events do.
    events = yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    try:
        return _Builder(path, events).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        start = error.context_mark.line + 1 if error.context_mark else line
        since = f" in what starts on line {start}" if start != line else ""
        fix = "Indent with spaces, and put text that holds punctuation in single quotes."
        if "\xa0" in text:
            fix += " Replace the file's no-break spaces with plain ones."
        raise InputError(f"{path}, line {line}: is not valid YAML: {error.problem}{since}. {fix}") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: holds a control character, which YAML forbids. Remove it.") from None


class _Builder:
    def __init__(self, path: Path, events: Iterator[Any]) -> None:
        self._path, self._events = path, events
        self._lines: dict[KeyPath, int] = {}
        self._anchors: dict[str, tuple[Any, float, int]] = {}
        self._size = 0.0  # values so far, with aliases expanded and long texts counted by the hundred
        self._deepest = 0

    def document(self) -> Document:
        found: list[Any] = []
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent) and not _is_blank(first := next(self._events)):
                if found:
                    raise self._refusal(event, "starts a second document. Remove the `---`.")
                found.append(self._value(first, ()))
        return Document(found[0] if found else {}, self._lines)

    def _refusal(self, event: Any, problem: str) -> InputError:
        return InputError(f"{self._path}, line {event.start_mark.line + 1}: {problem}")

    def _grow(self, event: Any, size: float, depth: int) -> None:
        self._size += size
        self._deepest = max(self._deepest, depth)
        if depth > MOST_DEPTH:
            raise self._refusal(event, f"is nested more than {MOST_DEPTH} deep. Flatten it.")
        if self._size > MOST_VALUES:
            raise self._refusal(
                event, f"with its aliases, the file passes {MOST_VALUES:,} values. Move long lists to files."
            )

    def _value(self, event: Any, path: KeyPath) -> Any:
        self._lines.setdefault(path, event.start_mark.line + 1)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._refusal(
                    event, "this alias has no anchor above it. Quote text that starts with *."
                )
            value, size, height = self._anchors[event.anchor]
            self._grow(event, size, len(path) + height)
            return value
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise self._refusal(event, "YAML tags are not read. Quote text that starts with !.")
        before, deepest, self._deepest = self._size, self._deepest, 0
        self._grow(event, 1 + len(getattr(event, "value", "")) / 100, len(path))
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, (*path, n)) for n, item in enumerate(self._until_end())]
        else:
            value = self._mapping(path)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - before, self._deepest - len(path)
        self._deepest = max(self._deepest, deepest)
        return value

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, path: KeyPath) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key in self._until_end():
            if not isinstance(key, yaml.ScalarEvent):
                raise self._refusal(key, 'a key must be text. Put a template in quotes, as in "{{input}}".')
            if key.value in mapping:
                first = self._lines[*path, key.value]
                raise self._refusal(key, f"repeats the key of line {first}. Keep one of the two.")
            self._lines[*path, key.value] = key.start_mark.line + 1 if key.start_mark else 1
            mapping[key.value] = self._value(next(self._events), (*path, key.value))
        merged = mapping.pop("<<", [])
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict):
                raise InputError(f"{self._path}, line {self._lines[*path, '<<']}: `<<` merges keys alone.")
            mapping = other | mapping
        return mapping

    def _scalar(self, event: Any) -> Any:
        text: str = event.value
        if _is_blank(event):
            raise self._refusal(
                event, "a value is missing. Remove its key, or quote text that starts with #."
            )
        if "\b" in text or "\0" in text:
            raise self._refusal(
                event, r"in double quotes, \b is a backspace and \0 a null. Use single quotes."
            )
        if event.style or event.tag:
            return text
        if text.lower() in _WORDS:
            return _WORDS[text.lower()]
        if _WHOLE.fullmatch(text):
            return int(text)
        is_number = _FRACTION.fullmatch(text) and not text.isdigit() and math.isfinite(float(text))
        return float(text) if is_number else text


def _is_blank(event: Any) -> bool:
    return isinstance(event, yaml.ScalarEvent) and not event.value and not event.style
