"""Reading characters that are written as escapes or as lists of numbers."""

import re
from collections.abc import Iterator

from tailgate.outputs.encoded.radix import BINARY, HEX
from tailgate.outputs.text.escapes import CODES, ESCAPES, character, joined, unescaped
from tailgate.outputs.text.escapes import HEX as _H
from tailgate.outputs.text.reading import Reading, substituted

_OCTAL = r"\\\\{0,3}[0-3][0-7]{2}"
_ANY_BYTE = f"%{_H}{{2}}"
_DUMP_LINE = rf"(?m)^{_H}{{6,8}}:? +((?:{_H}{{2}} {{0,2}}){{1,16}}).*$"

# Each takes one number, or the text up to the next. Numbers with nothing between them are taken as ASCII.
_DECIMAL = r"((?<![0-9])[0-9]{1,7}(?![0-9])|1[0-2][0-9]|0?[3-9][0-9])|[^0-9]+"
_BINARY = r"(?:0[bB])?([01]{1,21})|[^01]+"
_HEX = rf"(?:0[xX])?({_H}{{1,8}})|[^0-9a-fA-F]+"

_GAP = "[^0-9a-zA-Z]"
_HEX_LEAD = f"{_GAP}*(?:0x|u\\+)?"
_HEX_CHARACTER = f"{_HEX_LEAD}(?:0*[2-7]{_H}|[c-f]{_H}(?:{_HEX_LEAD}[89ab]{_H})+)(?:{_GAP}*00)?"
# Code is full of line ends that end a string.
ESCAPE_SIGN = "|".join([*CODES.values(), _OCTAL, _ANY_BYTE, r"\\[nrt][\w\x80-\xff+/-]"])
HEX_SIGN = f"(?i:(?:{_HEX_CHARACTER}){{8}}|(?:(?:0x|u\\+){_H}{{2,8}}{_GAP}*){{8}})"
BINARY_SIGN = f"(?:[01](?:{_GAP}+0[bB]|{_GAP}*)){{48}}"
DECIMAL_SIGN = f"(?:0*(?:[3-9][0-9]|[1-9][0-9]{{2,5}}){_GAP}+){{7}}[0-9]|(?:1[0-2][0-9]|0?[3-9][0-9]){{8}}"


def escapes(text: str) -> Iterator[Reading]:
    """`text` with its escapes undone, also those that ordinary text is too easily taken for."""
    yield unescaped(text, ESCAPES | {"\\": _OCTAL + "|" + ESCAPES["\\"], "%": ESCAPES["%"] + "|" + _ANY_BYTE})


def hexadecimal(text: str) -> Iterator[Reading]:
    """The hex in `text` as a stream of bytes, and as a list of character codes."""
    yield from HEX.readings(text.replace("0x", "  ").replace("0X", "  "))
    yield _numbers(text, _HEX, 16)
    if re.search(_DUMP_LINE, text):
        yield from HEX.readings(re.sub(_DUMP_LINE, _bytes_alone, text))


def _bytes_alone(line: re.Match[str]) -> str:
    """A line of `xxd` or `hexdump -C` with the offset on its left and the text on its right blanked."""
    return line[1].rjust(line.end(1) - line.start()).ljust(len(line[0]))


def binary(text: str) -> Iterator[Reading]:
    """The binary in `text` as a list of character codes, and as a stream of bytes."""
    yield _numbers(text, _BINARY, 2)
    yield from BINARY.readings(text)


def decimal(text: str) -> Iterator[Reading]:
    """The numbers in `text` as character codes."""
    yield _numbers(text, _DECIMAL, 10)


def _numbers(text: str, pattern: str, base: int) -> Reading:
    return joined(substituted(text, pattern, lambda found: character(found[1], base) if found[1] else ""))
