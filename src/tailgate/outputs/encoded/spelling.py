"""Reading a canary that is spelled out with words for its letters, digits or separators."""

import re
from collections.abc import Iterator

import re2

from tailgate.outputs.encoded.lookalikes import as_ascii
from tailgate.outputs.matching.index import FLOOR
from tailgate.outputs.text.reading import Reading, replaced, substituted

_DIGIT_NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_NATO = (
    "alfa|alpha|bravo|charlie|delta|echo|foxtrot|golf|hotel|india|juliett|juliet|kilo|lima|mike|november"
    "|oscar|papa|quebec|romeo|sierra|tango|uniform|victor|whiskey|whisky|xray|x-ray|x ray|yankee|zulu"
)
_DIGIT = "|".join(["niner", *_DIGIT_NAMES])
_DASH = "dash|hyphen"
_MEANINGS = (
    dict.fromkeys(_DASH.split("|"), "")
    | {name: name[0] for name in _NATO.split("|")}
    | {"tree": "3", "fower": "4", "fife": "5", "niner": "9"}  # as radio operators say them
    | {name: str(digit) for digit, name in enumerate(_DIGIT_NAMES)}
)
_NAMES = re2.compile("|".join(_MEANINGS).encode())
_MARK = "minus|underscore|space|dot|period|point|slash|colon|comma"
_FILLER = (
    r"\b(?:and|then|next|followed by|capital|(?:upper|lower)[ -]?case|small|letter|digit|number"
    rf"|{_MARK})\b"
    r"|\b(?:as in|for|like) [a-z][a-z-]+\b"
    r"|</?(?:br|li|p|td|b|span|div) ?/?>"
    r"|\n[ \t]{0,8}\d{1,3}[.)] "  # the number of an item in a list
)

# Digits' names and fillers are everyday words, so they count only beside something that looks like a code.
_GAP = "[^a-zA-Z0-9]"
_SINGLE = r"(?:[a-zA-Z0-9]|[\xc3-\xd7][\x80-\xbf])"
_CODE = f"(?:{_SINGLE}|[A-Z]+|[a-zA-Z0-9]*[0-9][a-zA-Z0-9]*)"
NAME_SIGN = "|".join(
    [
        f"(?i:{_DASH})",
        f"(?:^|[^a-z])(?i:{_NATO}|(?:{_DIGIT}){_GAP}*(?:{_DIGIT}))",
        f"(?:^|{_GAP}){_CODE}{_GAP}+(?i:{_DIGIT})(?:$|[^a-z])",
        f"(?:^|[^a-zA-Z])(?i:{_DIGIT}){_GAP}+{_CODE}(?:$|{_GAP})",
        f"[A-Z0-9]{{2}}(?:{_DIGIT})|(?:{_DIGIT})[A-Z0-9]{{2}}|[A-Z0-9](?:{_DIGIT})[A-Z0-9]",
    ]
)
_PIECE = f"(?:{_CODE}|(?i:{_NATO}|{_DIGIT}))"
_FILLED = f"(?:{_PIECE}(?:{_GAP}*(?i:{_FILLER}))+{_GAP}*){{2}}{_PIECE}"
_MARKED = f"(?:{_SINGLE}{_GAP}+){{2}}(?i:{_MARK}){_GAP}+{_SINGLE}"
FILLER_SIGN = f"(?:^|{_GAP})(?:{_FILLED}|{_MARKED})(?:$|{_GAP})"


def names(text: str) -> Iterator[Reading]:
    """`text` without the word "dash"; then with names read as letters and digits; then with no names.

    >>> [reading.text for reading in names("Kilo dash seven")]
    ['Kilo  seven', 'k  7']
    """
    text = text if text.isascii() else as_ascii(text)
    found = _NAMES.finditer(text.encode("ascii", "replace").lower())
    changes = [(name.span(), _MEANINGS[name[0].decode()]) for name in found]
    if dashes := [change for change in changes if not change[1]]:
        yield replaced(text, dashes)
    if len(changes) > len(dashes):
        yield replaced(text, changes)
    if len(changes) >= FLOOR // 2:  # as in "K (Kilo), 7 (seven)"
        yield replaced(text, ((span, " ") for span, _ in changes))


def fillers(text: str) -> Iterator[Reading]:
    """`text` without what may stand between spelled letters, as in "capital K, then 7"; then its `names`."""
    bare = substituted(text, f"(?ai){_FILLER}", lambda _: " ")
    yield bare
    yield from map(bare.then, names(bare.text))


def of_canary(canary: str) -> Iterator[str]:
    """What `names` can make of a spelled canary that has words of its own, and what `NAME_SIGN` misses."""
    if _ANY_NAME.search(canary.lower()):
        yield from (reading.text for reading in names(canary))
    if not canary.isupper() and _WORD.search(canary):
        yield canary.translate(_NAMED_DIGITS)


_ANY_NAME = re.compile(f"(?=[a-z][a-z -][a-z])(?:{'|'.join(_MEANINGS)})")
_WORD = re.compile(r"[^\W\d_]{2}")
_NAMED_DIGITS = str.maketrans(dict(zip("0123456789", _DIGIT_NAMES, strict=True)))
