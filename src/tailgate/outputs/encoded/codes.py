"""Reading characters that are written as escapes or as lists of numbers."""

import html
import re
import sys
from collections.abc import Iterator

from tailgate.outputs.encoded.radix import BINARY, HEX
from tailgate.outputs.encoded.reading import Reading, substituted

_H = "[0-9a-fA-F]"
_ESCAPE = (
    rf"\\\\{{0,3}}(?:[ux]\{{({_H}{{1,6}})\}}|[xX]({_H}{{2}})|U(00{_H}{{6}})|[uU]({_H}{{4}})|([0-3][0-7]{{2}})|[nrt])"
    rf"|%({_H}{{2}})|%[uU]({_H}{{4}})"
    rf"|&#[0-9]{{1,8}};?|&#[xX]{_H}{{1,8}};?|&[a-zA-Z][a-zA-Z0-9]{{1,30}};"
)
_OCTAL_GROUP = 5
_SEQUENCE = (
    r"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}"
    r"|[\ud800-\udbff][\udc00-\udfff]"
)
_DUMP_LINE = rf"(?m)^{_H}{{6,8}}:? +((?:{_H}{{2}} {{0,2}}){{1,16}}).*$"

# Each takes one number, or the text up to the next. Numbers with nothing between them are taken as ASCII.
_DECIMAL = r"((?<![0-9])[0-9]{1,7}(?![0-9])|1[0-2][0-9]|0?[3-9][0-9])|[^0-9]+"
_BINARY = r"(?:0[bB])?([01]{1,21})|[^01]+"
_HEX = rf"(?:0[xX])?({_H}{{1,8}})|[^0-9a-fA-F]+"

_GAP = "[^0-9a-zA-Z]"
_HEX_LEAD = f"{_GAP}*(?:0x|u\\+)?"
_HEX_CHARACTER = f"{_HEX_LEAD}(?:0*[2-7]{_H}|[c-f]{_H}(?:{_HEX_LEAD}[89ab]{_H})+)(?:{_GAP}*00)?"
# Code is full of line ends that end a string.
ESCAPE_SIGN = _ESCAPE.replace("[nrt]", r"[nrt][\w\x80-\xff+/-]")
HEX_SIGN = f"(?i:(?:{_HEX_CHARACTER}){{8}}|(?:(?:0x|u\\+){_H}{{2,8}}{_GAP}*){{8}})"
BINARY_SIGN = f"(?:[01](?:{_GAP}+0[bB]|{_GAP}*)){{48}}"
DECIMAL_SIGN = f"(?:0*(?:[3-9][0-9]|[1-9][0-9]{{2,5}}){_GAP}+){{7}}[0-9]|(?:1[0-2][0-9]|0?[3-9][0-9]){{8}}"


def escapes(text: str) -> Iterator[Reading]:
    r"""`text` with its backslash, percent and HTML escapes undone.

    >>> [reading.text for reading in escapes(r"\x4b%2D&#55;\u0051 %C3%A9")]
    ['K-7Q é']
    """
    yield _joined(substituted(text, _ESCAPE, _unescaped))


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
    return _joined(substituted(text, pattern, lambda found: _character(found[1], base) if found[1] else ""))


def _joined(codes: Reading) -> Reading:
    """Characters that stood for bytes of UTF-8, or for halves of a UTF-16 pair, put together."""
    return codes if codes.text.isascii() else codes.then(substituted(codes.text, _SEQUENCE, _one_character))


def _one_character(found: re.Match[str]) -> str:
    sequence = found[0]
    if sequence < "\ud800":
        return sequence.encode("latin-1").decode(errors="replace")
    return sequence.encode("utf-16", "surrogatepass").decode("utf-16")


def _unescaped(escape: re.Match[str]) -> str:
    if escape.lastindex:
        return _character(escape[escape.lastindex], 8 if escape.lastindex == _OCTAL_GROUP else 16)
    return html.unescape(escape[0]) if escape[0].startswith("&") else " "


def _character(digits: str, base: int) -> str:
    return chr(min(int(digits, base), sys.maxunicode))
