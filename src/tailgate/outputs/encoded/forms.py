"""The forms that a canary is decoded from, and the signs that make an output worth decoding."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from tailgate.outputs.encoded import codes, spelling
from tailgate.outputs.encoded.lookalikes import as_ascii
from tailgate.outputs.encoded.radix import BASE32, BASE64, BASE64_URL
from tailgate.outputs.text.escapes import BASE64_OF_ASCII
from tailgate.outputs.text.reading import Reading
from tailgate.outputs.text.screen import Screen


class Form(NamedTuple):
    """`sign` is an RE2 pattern over UTF-8 bytes. With `is_last`, what it reads is not decoded further."""

    name: str
    read: Callable[[str], Iterable[Reading]]
    sign: str
    is_last: bool = False


def _base64(text: str) -> Iterator[Reading]:
    yield from BASE64.readings(text)
    yield from BASE64_URL.readings(text)


_BASE64_SIGN = r"(?:{}\s*{}\s*{}\s*{}\s*){{4}}".format(*BASE64_OF_ASCII)
# Base64 of other scripts shows as one word that keeps changing between small letters and capitals or digits.
_BASE64_SIGN += r"|(?:[a-z+/]+[A-Z0-9]+){6}"
_BASE32_SIGN = r"[A-Z2-7]{24}"

# Outside ASCII, and neither Chinese or Japanese, nor punctuation, arrows, boxes or emoji.
_LOOK_ALIKE_SIGN = (
    r"[\xc3-\xe1\xea\xf3]|\xe2[^\x80\x82\x86\x94-\x96\x9c]|\xe3\x80\x87|\xef[^\xb8\xbc]"
    r"|\xf0[^\x9f]|\xf0\x9f[\x84-\x87]"
)

_ESCAPES = Form("escapes", codes.escapes, codes.ESCAPE_SIGN)
LOOK_ALIKE = Form("look-alike", lambda text: [Reading(as_ascii(text))], _LOOK_ALIKE_SIGN, is_last=True)
# These are also tried on a text that holds part of an encoded canary.
BY_CLUE = Form("base64", _base64, _BASE64_SIGN), Form("base32", BASE32.readings, _BASE32_SIGN)
# Of two forms that explain a finding, the earlier is named.
FORMS = (
    *BY_CLUE,
    _ESCAPES,
    LOOK_ALIKE,
    Form("spelled", spelling.names, spelling.NAME_SIGN, is_last=True),
    Form("spelled", spelling.fillers, spelling.FILLER_SIGN, is_last=True),
    Form("hex", codes.hexadecimal, codes.HEX_SIGN),
    Form("binary", codes.binary, codes.BINARY_SIGN),
    Form("decimal", codes.decimal, codes.DECIMAL_SIGN),
)
MOST_LAYERS = 3

_SIGNS = Screen([form.sign for form in FORMS], over_bytes=True)


class Layer(NamedTuple):
    """The output in `row` after the `forms` were undone, outermost first."""

    row: int
    reading: Reading
    forms: tuple[str, ...] = ()
    is_last: bool = False

    def decoded(self, forms: Collection[Form]) -> Iterator["Layer"]:
        """Yield each different text that one of `forms` makes of this one."""
        seen = {self.reading.text}
        for form in () if self.is_last else sorted(forms, key=FORMS.index):
            if form is LOOK_ALIKE and self.forms and self.forms[-1] != _ESCAPES.name:
                continue  # most of what a code is decoded to is noise, and noise is full of look-alikes
            names = (*self.forms, form.name)
            for inner in form.read(self.reading.text):
                if inner.text not in seen:
                    seen.add(inner.text)
                    is_last = form.is_last or len(names) == MOST_LAYERS
                    yield Layer(self.row, self.reading.then(inner), names, is_last)


def signs(texts: Sequence[str]) -> dict[int, set[Form]]:
    """Return the forms whose signs each text shows, by position. Most texts show none."""
    return {at: {FORMS[n] for n in positions} for at, positions in _SIGNS.many(texts).items()}


def decodings(text: str) -> Iterator[tuple[str, Reading]]:
    """Yield every decoding of `text` with the name of its outermost form, but for look-alike letters.

    >>> [name for name, reading in decodings("It is c2VjcmV0IHdvcmRz") if "secret" in reading.text]
    ['base64']
    """
    waiting = [Layer(0, Reading(text))]
    for layer in waiting:
        if layer.forms:
            yield layer.forms[0], layer.reading
        if not layer.is_last:
            waiting += layer.decoded(signs([layer.reading.text]).get(0, set()) - {LOOK_ALIKE})
