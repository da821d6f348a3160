"""Text as its letters and digits, after NFKC and case folding, and the way back to the original."""

import codecs
import io
import re
import sys
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, filterfalse, groupby, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tailgate.outputs.text.reading import Span

NOT_ALONE = ord("?")


class CharacterTable:
    """A function of one character, applied to whole texts. It never gives 0, and is called once for each."""

    def __init__(self, function: Callable[[str], int], dtype: str) -> None:
        self._function = function
        self._values = np.zeros(sys.maxunicode + 1, dtype)

    def __call__(self, text: str) -> NDArray[np.unsignedinteger]:
        if len(text) > _LONG:
            return np.concatenate([self(text[at : at + _LONG]) for at in range(0, len(text), _LONG)])
        codes = np.frombuffer(codecs.utf_32_le_encode(text, "surrogatepass")[0], "<u4")
        values = self._values.take(codes, mode="wrap")  # the quickest mode; no code is out of range
        if text and values.item(values.argmin()) == 0:
            for code in set(codes[values == 0].tolist()):
                self._values[code] = self._function(chr(code))
            values = self._values.take(codes)
        return values


def letters(text: str) -> str:
    """What is compared of a text.

    >>> letters("Große Straße, Nr. １９")
    'grossestrassenr19'
    """
    if text.isascii():
        return sketch(text).decode()
    if len(text) > _LONG and "\n" in text:  # most lines have no letter outside ASCII, and are far quicker
        lines = text.split("\n")
        pairs = zip(lines, sketch_all(lines), strict=True)
        return "".join(
            [sketched.decode() if sketched.isascii() else letters(line) for line, sketched in pairs]
        )
    kept = _folded(text).encode(errors="replace").translate(None, _NOT_ALPHANUMERIC)
    return _OTHER_SIGNS.sub("", kept.decode())


def sketch(text: str) -> bytes:
    """One byte for each of `letters(text)`, far faster.

    Letters outside ASCII share 64 values from 160 on.
    """
    return _as_bytes(text).translate(_SKETCHED, _NOT_ALPHANUMERIC)


def sketch_all(texts: Sequence[str]) -> list[bytes]:
    """The sketch of each text."""
    if not worth_packing(texts):
        return list(map(sketch, texts))
    return [sketched for packed in pack(texts) for sketched in packed.sketches()]


def line_lengths(text: str) -> list[int]:
    r"""How many letters and digits each line has.

    >>> line_lengths("Straße 1\n\nNo.")
    [8, 0, 2]
    """
    return list(map(len, _as_bytes(text).translate(None, _NOT_ALPHANUMERIC.replace(b"\n", b"")).split(b"\n")))


def worth_packing(texts: Sequence[str]) -> bool:
    """Few texts are quicker one by one, and a very long one would take many times its size in memory."""
    return len(texts) >= _FEW_TEXTS and max(map(len, texts)) <= _LONG


class Packed(NamedTuple):
    """The texts from `first` on, one after another, a byte a character. `ends` says where each one ends."""

    first: int
    values: NDArray[np.uint8]
    ends: NDArray[np.intp]
    is_digit: NDArray[np.bool_]

    def sketches(self) -> list[bytes]:
        """The sketch of each text. numpy tests and drops bytes faster than `translate` does."""
        small = self.values | _SMALL
        kept = ((small - ord("a") < 26) | self.is_digit | (small > 127)).nonzero()[0]
        joined = small.take(kept, mode="wrap").tobytes()
        return [joined[start:end] for start, end in pairwise([0, *kept.searchsorted(self.ends).tolist()])]


def pack(
    texts: Sequence[str], table: CharacterTable | None = None, change: Callable[[str], str] = str
) -> Iterator[Packed]:
    """Yield the texts some at a time, or each after a `change` whose `byte_alone` is in `table`."""
    for first in range(0, len(texts), _TEXTS_AT_ONCE):
        some, pieces = texts[first : first + _TEXTS_AT_ONCE], []
        read = io.BytesIO((table or _SKETCH_ALONE)("".join(filterfalse(str.isascii, some))).data).read
        for text in some:
            if text.isascii():
                pieces.append(text.encode())
            else:
                pieces.append(_as_bytes(change(text)) if NOT_ALONE in (piece := read(len(text))) else piece)
        values = np.frombuffer(b"".join(pieces), np.uint8)
        ends = np.fromiter(accumulate(map(len, pieces)), np.intp, len(pieces))
        yield Packed(first, values, ends, values - ord("0") < 10)


def sketch_words(words: bytes) -> list[bytes]:
    """The sketch of each ASCII word, where spaces part them."""
    return words.translate(_SKETCHED, _NOT_ALPHANUMERIC.replace(b" ", b"")).split()


def byte_alone(character: str) -> int:
    """A character's byte in a sketch, or `NOT_ALONE` if it is several letters or joins another."""
    found = letters(character)
    return (
        NOT_ALONE
        if len(found) > 1 or _joins(character)
        else _byte(character if character.isascii() else found or " ")
    )


def origins(text: str) -> Callable[[int, int], Span]:
    """Return a function from a stretch of `letters(text)` to the stretch of `text` that it comes from."""
    starts, ends = letter_places(text)
    return lambda start, end: (starts.item(start), ends.item(end - 1) + 1)


def letter_places(text: str) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the first and the last character of `text` that each of its `letters` comes from."""
    values = text.encode() if text.isascii() else _SKETCH_ALONE(text).tobytes()
    if text.isascii() or NOT_ALONE not in values:
        starts = np.frombuffer(values.translate(_IS_LETTER), bool).nonzero()[0]
        return starts, starts
    counts, ends = _COUNT_PLUS_ONE(text) - np.intp(1), np.arange(len(text))
    for marks in re.finditer(b"\2+", _JOINS(text).tobytes()):
        start, end = max(marks.start() - 1, 0), marks.end()
        counts[start:end] = 0
        counts[start], ends[start] = len(letters(text[start:end])), end - 1
    starts = np.repeat(np.arange(len(text)), counts)
    return starts, ends[starts]


def _as_bytes(text: str) -> bytes:
    if text.isascii():
        return text.encode()
    values = _SKETCH_ALONE(text).tobytes()
    if NOT_ALONE not in values:
        return values
    if 16 * values.count(NOT_ALONE) > len(values):
        return _SKETCH_FOLDED(_folded(text)).tobytes()
    pieces, done = [], 0
    # NFKC is slow, so for a few such characters only they and the ones they join go through it.
    for run in re.finditer(rb"\?\?*", values):  # `re` skips along only to a fixed first character
        start = max(run.start() - 1, 0)
        pieces += [values[done:start], bytes(map(_byte, _folded(text[start : run.end()])))]
        done = run.end()
    return b"".join([*pieces, values[done:]])


def _folded(text: str) -> str:
    if len(text) > _MANY_MARKS and b"\2" * _MANY_MARKS in _JOINS(text).tobytes():
        # Python orders combining marks in quadratic time, so tall stacks of them are put in order first.
        text = _ordered(text)
    return unicodedata.normalize("NFKC", text).casefold()


def _ordered(text: str) -> str:
    decomposed = "".join([unicodedata.normalize("NFKD", character) for character in text])
    runs = groupby(decomposed, lambda character: unicodedata.combining(character) > 0)
    return "".join(["".join(sorted(run, key=unicodedata.combining)) for _, run in runs])


def _joins(character: str) -> bool:
    """Whether NFKC can merge this character with the one before it, or move it."""
    first = unicodedata.normalize("NFKD", character)[0]
    if unicodedata.category(first).startswith("M"):
        return not "\ufe00" <= first <= "\ufe0f"  # variation selectors, common after emoji, stay put
    return "\u1160" <= first <= "\u11ff" or first == "\U00016d67"  # Hangul and Kirat Rai vowels and finals


def _byte(character: str) -> int:
    """ASCII stays, but for the two values that tables keep for themselves. Other signs become spaces."""
    if character.isascii():
        return ord(" " if character in "\0?" else character)
    return (128 + ord(character) % 127) | _SMALL if character.isalnum() else ord(" ")


_LONG = 1 << 17  # characters; arrays for more than this fall out of the processor's cache
_FEW_TEXTS, _TEXTS_AT_ONCE, _MANY_MARKS = 8, 128, 100
_SMALL = 32  # the bit that makes a letter small; digits and the values outside ASCII have it too
_OTHER_SIGNS = re.compile(r"[^\x00-\x7f\w]")
_NOT_ALPHANUMERIC = bytes(code for code in range(128) if not chr(code).isalnum())
_SKETCHED = bytes(range(256)).lower()
_IS_LETTER = bytes(code not in _NOT_ALPHANUMERIC for code in range(256))
_SKETCH_ALONE = CharacterTable(byte_alone, "u1")
_SKETCH_FOLDED = CharacterTable(_byte, "u1")
_JOINS = CharacterTable(lambda character: 1 + _joins(character), "u1")
_COUNT_PLUS_ONE = CharacterTable(lambda character: 1 + len(letters(character)), "u1")
