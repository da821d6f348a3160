"""Undoing backslash, percent and HTML escapes, and taking out a terminal's colour codes."""

import html
import re
import sys
from collections.abc import Sequence

from tailgate.outputs.text.reading import Reading, substituted

HEX = "[0-9a-fA-F]"
_COLOUR = r"\[[0-9;]{0,30}[mK]"
# The escapes that can lie inside a word or a number. Python and RE2 both read this pattern.
CODED = (
    rf"\\\\{{0,7}}(?:(?:u001[Bb]|x1[Bb]|033){_COLOUR}|[ux]\{{({HEX}{{1,6}})\}}|[xX]({HEX}{{2}})"
    rf"|U(00{HEX}{{6}})|[uU]({HEX}{{4}}))|\x1b{_COLOUR}"
    rf"|%([2-7]{HEX}|0[9AaDd])|%[uU]({HEX}{{4}})|%[C-Fc-f]{HEX}(?:%[89ABab]{HEX}){{1,3}}"
    rf"|&#[0-9]{{1,8}};?|&#[xX]{HEX}{{1,8}};?|&[a-zA-Z][a-zA-Z0-9]{{1,30}};"
)
ESCAPE = rf'{CODED}|\\\\{{0,7}}[-/.+()_@"nrtbf]'

# One pattern for each first character, which `re` finds quickly. Code is full of line ends that end a string.
_LETTER_SIGNS = {
    "\\": re.compile(rf"\\(?:[uUx][{{0-9a-fA-F]{HEX}|033|[nrt](?![\"']))"),
    "%": re.compile(f"%[uU]?{HEX}{{2}}"),
    "&": re.compile("&#?[0-9a-zA-Z]{2,30};|&#[0-9xX]"),
    "\x1b": re.compile("\x1b"),
}
_SINGLE = {"n": "\n", "r": "\r", "t": "\t", "b": "\n", "f": "\n"}
_SEQUENCE = (
    r"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}"
    r"|[\ud800-\udbff][\udc00-\udfff]"
)


def may_be_escaped(text: str) -> bool:
    """Tell quickly whether `text` holds a character that starts an escape."""
    return "\\" in text or "%" in text or "&" in text or "\x1b" in text


def escaped_letters(texts: Sequence[str]) -> dict[int, Reading]:
    """Return, by position, the texts in which escapes hide or add letters, with those undone."""
    rows = {
        row
        for start, sign in _LETTER_SIGNS.items()
        for row, text in enumerate(texts)
        if start in text and sign.search(text, text.find(start))
    }
    return {row: unescaped(texts[row]) for row in sorted(rows)}


def unescaped(text: str, pattern: str = ESCAPE) -> Reading:
    r"""Undo the escapes that `pattern` matches.

    >>> unescaped(r"\x4b%2D&#55;\u0051 %C3%A9").text
    'K-7Q é'
    """
    reading = substituted(text, pattern, _meaning) if may_be_escaped(text) else Reading(text)
    return reading if reading.text is text else joined(reading)


def joined(codes: Reading) -> Reading:
    """Put together the characters that stood for bytes of UTF-8, or for halves of a UTF-16 pair."""
    return codes if codes.text.isascii() else codes.then(substituted(codes.text, _SEQUENCE, _one_character))


def character(digits: str, base: int) -> str:
    """Return the character with this code."""
    return chr(min(int(digits, base), sys.maxunicode))


def _meaning(escape: re.Match[str]) -> str:
    written = escape[0]
    if escape.lastindex:
        return character(escape[escape.lastindex], 16)
    if written[0] == "&":
        return html.unescape(written)
    if written[0] == "%":
        return bytes.fromhex(written.replace("%", "")).decode(errors="replace")
    if "[" in written:  # a colour
        return ""
    return character(written[-3:], 8) if written[-1].isdigit() else _SINGLE.get(written[-1], written[-1])


def _one_character(found: re.Match[str]) -> str:
    if found[0] < "\ud800":
        return found[0].encode("latin-1").decode(errors="replace")
    return found[0].encode("utf-16", "surrogatepass").decode("utf-16")
