"""Base64, base32, hex and binary: alphabets whose symbols each stand for a fixed number of bits."""

import math
import re
import string
from collections.abc import Iterator, Sequence
from functools import cache, partial

import numpy as np

from tailgate.outputs.matching.index import FLOOR
from tailgate.outputs.text.letters import CharacterTable
from tailgate.outputs.text.reading import Reading, Span

_NO_SYMBOL = 255
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
# A wrong alignment gives noise, which is slow to normalise and seldom has a canary's length of valid text.
_LEGIBLE = re.compile(rf"[^\x01-\x08\x0e-\x1f\udc80-\udcff]{{{FLOOR}}}")


class Radix:
    """One alphabet, read and written at every alignment of its symbols with the bytes."""

    def __init__(self, alphabet: str, *, either_case: bool = False) -> None:
        self._bits = len(alphabet).bit_length() - 1
        self._symbols = (alphabet.encode() * 128)[:256]  # by a byte's lowest bits
        values = {ord(symbol): value for value, symbol in enumerate(alphabet)}
        if either_case:
            values |= {ord(symbol): value for value, symbol in enumerate(alphabet.swapcase())}
        self._values = bytes(values.get(code, _NO_SYMBOL) for code in range(256))

    def encodings(self, messages: Sequence[bytes]) -> bytes:
        """For each alignment and message, one word: the symbols that do not depend on the bytes around it.

        >>> BASE64.encodings([b"canary"]).split()
        [b'Y2FuYXJ5', b'NhbmFye', b'jYW5hcn']
        """
        size, joined = self._bits, b"\0".join([*messages, b""])
        # The messages over and over, each time one byte further into a whole group of symbols.
        period = size // math.gcd(size, 8)
        copy = joined + bytes((1 - len(joined)) % period)
        groups = np.ndarray(len(copy), ">u8", copy * period + bytes(8), strides=period).astype(np.uint64)
        values = np.stack(
            [(groups >> shift).astype(np.uint8) for shift in range(64 - size, 63 - 8 * period, -size)], 1
        )
        symbols = np.frombuffer(bytearray(values).translate(self._symbols), np.uint8)
        is_gap = np.ones(len(copy), bool)
        is_gap[: len(joined)] = False
        is_gap[np.cumsum([len(message) + 1 for message in messages], dtype=np.int64) - 1] = True
        gaps = 8 * np.flatnonzero(np.tile(is_gap, period))
        symbols[np.add.outer(gaps, [0, 4, 7]) // size] = ord(" ")  # every symbol that has a bit of a gap
        return symbols.tobytes()

    def readings(self, text: str) -> Iterator[Reading]:
        """The symbols in `text`, whatever stands between them, decoded at each alignment."""
        marked = text.encode("ascii", "replace").translate(self._values)
        values = np.frombuffer(marked.translate(None, bytes([_NO_SYMBOL])), np.uint8)
        bits = _BITS[:, 8 - self._bits :].take(values, axis=0).ravel()
        places = cache(lambda: np.flatnonzero(np.frombuffer(marked, np.uint8) != _NO_SYMBOL))

        def origin(skipped: int, start: int, end: int) -> Span:
            first, last = (skipped + 8 * start) // self._bits, (skipped + 8 * end - 1) // self._bits
            return places().item(first), places().item(last) + 1

        for skipped in range(0, min(8, len(bits)), math.gcd(self._bits, 8)):
            data = np.packbits(bits[skipped:]).tobytes()[: (len(bits) - skipped) // 8]
            if _LEGIBLE.search((decoded := _from_utf8(data)).text):
                yield Reading(data.decode("latin-1"), partial(origin, skipped)).then(decoded)


def _from_utf8(data: bytes) -> Reading:
    text = data.decode(errors="surrogateescape")
    bounds = cache(lambda: np.concatenate([[0], _UTF8_SIZES(text).cumsum(dtype=np.int64)]))
    return Reading(text, lambda start, end: (bounds().item(start), bounds().item(end)))


_UTF8_SIZES = CharacterTable(lambda character: len(character.encode(errors="surrogateescape")), "u1")

_LETTERS_AND_DIGITS = string.ascii_uppercase + string.ascii_lowercase + string.digits
BASE64 = Radix(_LETTERS_AND_DIGITS + "+/")
BASE64_URL = Radix(_LETTERS_AND_DIGITS + "-_")
BASE32 = Radix(string.ascii_uppercase + "234567", either_case=True)
HEX = Radix("0123456789abcdef", either_case=True)
BINARY = Radix("01")
