"""The patterns that a user declares, run within a time limit."""

import re
import time
from re import _parser  # type: ignore[attr-defined]
from typing import Any

import regex

from tailgate.outputs.personal.tokens import PART_BREAK, Spans

SECONDS = 1.0
SECONDS_PER_CHARACTER = 2e-6

# The `regex` library reads `{id}` as fuzzy matching, and `[:digit:]` in a set as a class. Python does not.
_ESCAPE_OR_SET = r"\\N\{.*?\}|\\.|\[(\^?\]?(?:\\.|[^\]\\])*\])"
_BRACKETS = re.compile(_ESCAPE_OR_SET + r"|(\{)(?![0-9]*,[0-9]*\}|[0-9]+\})", re.DOTALL)
# An anchor that is a whole alternative, as in `(?:^|\s)`, is no validator's, and stays.
_ANCHORS = re.compile(
    rf"(?P<anchor>(?:\^|\\A)(?![|)])|(?<![(|])(?<!\(\?[:=!])(?:\$|\\Z)|(?<=\\[(|])(?:\$|\\Z))|{_ESCAPE_OR_SET}",
    re.DOTALL,
)
_EDGE = "(?:(?<![A-Za-z0-9])|(?![A-Za-z0-9]))"
_OUTSIDE_ASCII = r"\x{80}-\x{10ffff}"
_CLASSES = {"CATEGORY_DIGIT": "0-9", "CATEGORY_WORD": "0-9A-Za-z_"}
_MOST_STEPS = 24


class DeclaredPattern:
    """A regular expression in Python's syntax. The `regex` library runs it, since `re` cannot be stopped.

    A pattern copied from a validator, such as `^EMP-[0-9]+$`, would match in no sentence. So it also runs
    with its anchors at the edges of any word, unless `(?m)` ties them to lines.

    `screen` is an RE2 pattern that matches within each of its matches.
    """

    def __init__(self, pattern: str) -> None:
        loose = _ANCHORS.sub(lambda found: _EDGE if found["anchor"] else found[0], pattern)
        forms = [pattern] if loose == pattern or re.search(r"\(\?[a-z]*m", pattern) else [pattern, loose]
        self._forms = [regex.compile(_BRACKETS.sub(_as_text, form), regex.VERSION0) for form in forms]
        self.screen = _screen(_parser.parse(pattern), any_case=bool(re.search(r"\(\?[a-z]*i", pattern)))

    def find(self, text: str) -> Spans:
        """Yield the matches in each part of `text`. Raises TimeoutError past the limit."""
        seconds = SECONDS + SECONDS_PER_CHARACTER * len(text)
        deadline = time.monotonic() + seconds
        offset = 0
        for part in text.split(PART_BREAK):
            for match in (match for form in self._forms for match in form.finditer(part, timeout=seconds)):
                if match.end() > match.start():
                    yield offset + match.start(), offset + match.end()
            if time.monotonic() > deadline:
                raise TimeoutError
            offset += len(part) + 1


def _as_text(found: re.Match[str]) -> str:
    if found[1]:
        return "[" + re.sub(r"(\\.)|\[", lambda inner: inner[1] or r"\[", found[1])
    return r"\{" if found[2] else found[0]


def _screen(items: Any, *, any_case: bool) -> str:
    """The longest row of single characters that every match holds, each widened to what can stand for it."""
    longest = max(" ".join(_steps(items)).split("*"), key=lambda row: len(row.split()))
    steps = "".join(longest.split()[:_MOST_STEPS])
    return f"(?{'i' if any_case else ''}:{steps})"


def _steps(items: Any) -> list[str]:
    """A set for each character of a parsed pattern, and `*` for anything else."""
    steps = []
    for operation, value in items:
        name = str(operation)
        if name == "SUBPATTERN":
            steps += _steps(value[-1])
        elif name.endswith("_REPEAT"):
            least, most, inner = value
            repeated = (_steps(inner) * min(least, _MOST_STEPS))[: 4 * _MOST_STEPS]
            steps += repeated if least == most and len(repeated) < _MOST_STEPS else [*repeated, "*"]
        elif name in ("LITERAL", "IN"):
            members = [_member(str(kind), one) for kind, one in (value if name == "IN" else [(name, value)])]
            steps.append(f"[{''.join(members)}{_OUTSIDE_ASCII}]" if all(members) else "*")
        elif name != "AT":
            steps.append("*")
    return steps


def _member(kind: str, value: Any) -> str:
    """Part of an RE2 set, or nothing for a quote or a line break, whose escapes the screen ignores."""
    if kind not in ("LITERAL", "RANGE"):
        return _CLASSES.get(str(value), "")
    first, last = value if kind == "RANGE" else (value, value)
    is_screened = ord('"') < first <= last < 128 or last == first == ord(" ")
    return rf"\x{{{first:x}}}-\x{{{last:x}}}" if is_screened else ""
