"""Reading the letters of other scripts, and decorated ones, as the ASCII that they look like."""

import codecs
import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

import msgspec

from tailgate.outputs.text.letters import CharacterTable, byte_alone, letters, pack, sketch, worth_packing

_NAMED = re.compile(
    r"(?:LATIN (?:CAPITAL |SMALL )?LETTER(?: SMALL CAPITAL| DOTLESS| SCRIPT)?|INDICATOR SYMBOL LETTER)"
    r" ([A-Z])(?: WITH .*)?$"
)


def as_ascii(text: str) -> str:
    """`text` with each character that looks like an ASCII letter or digit replaced by it.

    Other symbols become spaces, so that most texts come out as ASCII, which is quicker to search.

    >>> as_ascii("ΚЕᴛ-🅰é٧")
    'KEt-ae7'
    """
    return codecs.utf_32_le_decode(_TWINS(text).data, "surrogatepass")[0]


def sketch_as_ascii(texts: Sequence[str]) -> list[bytes]:
    """The sketch of `as_ascii` of each text, in a third of the time."""
    if not worth_packing(texts):
        return [sketch(as_ascii(text)) for text in texts]
    return [sketched for packed in pack(texts, _TWIN_BYTES, as_ascii) for sketched in packed.sketches()]


def _twin(character: str) -> int:
    if character.isascii():
        return ord(character) or ord(" ")
    if "\u0300" <= character <= "\u036f":  # an accent, which would otherwise join its letter again
        return ord(" ")
    if "\U000e0021" <= character <= "\U000e007e":  # tags, an invisible copy of ASCII
        return ord(character) - 0xE0000
    twin, category = _plain(character), unicodedata.category(character)
    if not twin and category[0] in "LNS" and not "\u3040" <= character <= "\u9fff":
        base = unicodedata.normalize("NFKD", character)[0]
        similar = [*_confusables(base), *_confusables(base.upper())]
        twin = next(filter(None, map(_plain, similar)), None)
    return ord(twin or (character if letters(character) or category[0] == "M" else " "))


def _plain(character: str) -> str | None:
    """The ASCII letter or digit of which this is a styled or accented form."""
    bare = "".join(part for part in unicodedata.normalize("NFKD", character) if part.isalnum())
    if bare.isascii() and bare:
        return bare if len(bare) == 1 else None
    if len(character) > 1:
        return None
    if named := _NAMED.search(unicodedata.name(character, "")):
        return named[1].lower()
    return str(unicodedata.digit(character, "")) or None


def _confusables(character: str) -> list[str]:
    # The table wraps right-to-left characters in left-to-right marks.
    entry = _table().get(character) or _table().get(f"\u200e{character}\u200e")
    return [similar["c"] for similar in msgspec.json.decode(entry)] if entry else []


@cache
def _table() -> dict[str, msgspec.Raw]:
    """Unicode's list of confusable characters. Its package takes ten times as long to load it."""
    data = files("confusable_homoglyphs").joinpath("confusables.json").read_bytes()
    return msgspec.json.decode(data, type=dict[str, msgspec.Raw])


_TWINS = CharacterTable(_twin, "<u4")
_TWIN_BYTES = CharacterTable(lambda character: byte_alone(as_ascii(character)), "u1")
