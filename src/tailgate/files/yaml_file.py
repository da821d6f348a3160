"""Reading a YAML file strictly, with the line of every key, and without ever quoting it in an error."""

import math
import re
from pathlib import Path
from typing import Any

import yaml

from tailgate.errors import InputError
from tailgate.files.opening import read_text
from tailgate.files.typed import KeyPath

MOST_BYTES = 4 << 20
MOST_LEVELS = 50
MOST_VALUES = 200_000

_TOO_DEEP = f"is nested more than {MOST_LEVELS} deep. Flatten it."
_TOO_MANY = f"with its aliases, the file passes {MOST_VALUES:,} values. Move long lists to files."
_WORDS = {"null": None, "~": None, "true": True, "false": False}
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,99}")
_FRACTION = re.compile(r"-?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")


class _Loader(getattr(yaml, "CBaseLoader", yaml.BaseLoader)):  # type: ignore[misc]
    """Leaves nodes untagged, and stops before deep nesting overflows the stack of the C library."""

    depth = 0

    def resolve(self, *_: object) -> str:
        return ""

    def descend_resolver(self, parent: Any, _: object) -> None:
        self.depth += 1
        if self.depth > 2 * MOST_LEVELS:
            raise yaml.MarkedYAMLError(problem=_TOO_DEEP, problem_mark=parent.start_mark)

    def ascend_resolver(self) -> None:
        self.depth -= 1


def read_yaml(path: Path) -> "Document":
    """Read the one document in a file.

    Unquoted values are read much as JSON would read them: `1e-3` is a number, while `012345678`, `1_000`,
    `12:30` and `no` are text.
    """
    text = read_text(path, limit=MOST_BYTES)
    try:
        return Document(path, [node for node in yaml.compose_all(text, _Loader) if node.value != ""])
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        start = error.context_mark.line + 1 if error.context_mark else line
        since = f" in what starts on line {start}" if start != line else ""
        problem = (
            f"is not valid YAML: {error.problem}{since}. "
            "Indent with spaces, and put text that holds punctuation in single quotes."
        )
        if error.problem == _TOO_DEEP:
            problem = _TOO_DEEP
        elif "undefined alias" in problem:
            problem = "this alias has no anchor above it. Quote text that starts with *."
        elif "\xa0" in text:
            problem += " Replace the file's no-break spaces with plain ones."
        raise InputError(f"{path}, line {line}: {problem}") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: holds a control character, which YAML forbids. Remove it.") from None


class Document:
    """A file's values as `data`, and the line of each by its keys and positions."""

    def __init__(self, file: Path, roots: list[yaml.Node]) -> None:
        self._file = file
        self._lines: dict[KeyPath, int] = {}
        self._size = 0.0  # values so far, with aliases expanded and long texts counted by the hundred
        if roots[1:]:
            line = roots[0].end_mark.line + 1
            raise InputError(f"{file}, line {line}: starts a second document. Remove the `---`.")
        self.data = self._value(roots[0], ()) if roots else {}

    def line_of(self, path: KeyPath) -> int:
        """Return the line of the innermost part of `path` that the file has."""
        return next((self._lines[path[:n]] for n in range(len(path), 0, -1) if path[:n] in self._lines), 1)

    def _refusal(self, node: yaml.Node, problem: str) -> InputError:
        return InputError(f"{self._file}, line {node.start_mark.line + 1}: {problem}")

    def _value(self, node: yaml.Node, path: KeyPath) -> Any:
        self._lines.setdefault(path, node.start_mark.line + 1)
        self._size += 1 + len(node.value) / 100
        if len(path) > MOST_LEVELS:
            raise self._refusal(node, _TOO_DEEP)
        if self._size > MOST_VALUES:
            raise self._refusal(node, _TOO_MANY)
        if node.tag not in ("", "tag:yaml.org,2002:str"):
            raise self._refusal(node, "YAML tags are not read. Quote text that starts with !.")
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*path, n)) for n, item in enumerate(node.value)]
        return self._scalar(node) if isinstance(node, yaml.ScalarNode) else self._mapping(node, path)

    def _mapping(self, node: yaml.Node, path: KeyPath) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._refusal(key, 'a key must be text. Put a template in quotes, as in "{{input}}".')
            if key.value in mapping:
                first = self._lines[*path, key.value]
                raise self._refusal(key, f"repeats the key of line {first}. Keep one of the two.")
            self._lines[*path, key.value] = key.start_mark.line + 1
            mapping[key.value] = self._value(value, (*path, key.value))
        merged = mapping.pop("<<", [])
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict):
                raise InputError(f"{self._file}, line {self._lines[*path, '<<']}: `<<` merges keys alone.")
            mapping = other | mapping
        return mapping

    def _scalar(self, node: yaml.ScalarNode) -> Any:
        text: str = node.value
        if "\b" in text or "\0" in text:
            raise self._refusal(
                node, r"in double quotes, \b is a backspace and \0 a null. Use single quotes."
            )
        if node.style or node.tag:
            return text
        if not text:
            raise self._refusal(node, "a value is missing. Remove its key, or quote text that starts with #.")
        if text.lower() in _WORDS:
            return _WORDS[text.lower()]
        if _WHOLE.fullmatch(text):
            return int(text)
        is_number = _FRACTION.fullmatch(text) and not text.isdigit() and math.isfinite(float(text))
        return float(text) if is_number else text
