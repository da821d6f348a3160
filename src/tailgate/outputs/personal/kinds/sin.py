"""Canadian social insurance numbers."""

import re

from tailgate.outputs.personal.tokens import (
    DASH,
    END,
    NO_DIGIT_AFTER,
    NO_DIGIT_BEFORE,
    Spans,
    follows,
    is_listed,
    label,
    neighbours,
    numbers,
    passes_luhn,
    without_separators,
)

_GAP = rf"(?: |{DASH}){{1,3}}"
_NINE = rf"(?:(?:[ .]|{DASH})?[0-9]){{8}}"
SCREEN = rf"{NO_DIGIT_BEFORE}(?:\d{{3}}{_GAP}\d{{3}}{_GAP}\d{{3}}|\d{_NINE}){NO_DIGIT_AFTER}"

_GROUPED = re.compile(
    rf"[0-9](?<![A-Za-z0-9].)(?<![0-9][-.].)[0-9]{{2}}(?=({_GAP}[0-9]{{3}}{_GAP}[0-9]{{3}}){END}(?![-.][0-9]))"
)
_ANY_GROUPING = re.compile(rf"[0-9](?<![0-9].)(?<![0-9][-.].){_NINE}{END}(?![-.][0-9])")
_LABEL = label(r"SIN|NAS|S\.I\.N|N\.A\.S", "social.insurance|assurance.sociale")


def find(text: str) -> Spans:
    for stretch in numbers(text):
        yield from _sins(text, *stretch)


def _sins(text: str, first: int, last: int) -> Spans:
    for match in _GROUPED.finditer(text, first, last):
        start, end = match.start(), match.end(1)
        if passes_luhn(without_separators(text[start:end])) and (
            _is_whole(text, start, end) or follows(_LABEL, text, start)
        ):
            yield start, end
    for match in _ANY_GROUPING.finditer(text, first, last):
        if passes_luhn(without_separators(match[0])) and follows(_LABEL, text, match.start()):
            yield match.span()


def _is_whole(text: str, start: int, end: int) -> bool:
    """False for a stretch of a row of five or more three-digit groups, unless it is a list of SINs."""
    earlier, later = neighbours(text, start, end, " ")
    if earlier and text[start:end] == "000 000 000":  # the end of a round amount
        return False
    return sum(len(number) == 3 for number in earlier + later) < 2 or is_listed(earlier, later, [3, 3, 3])
