"""The forms that a canary is decoded from, and the signs that make an output worth decoding."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import re2

from tailgate.outputs.encoded import codes, spelling
from tailgate.outputs.encoded.lookalikes import as_ascii
from tailgate.outputs.encoded.radix import BASE32, BASE64, BASE64_URL
from tailgate.outputs.encoded.reading import Reading


class Form(NamedTuple):
    """`sign` is an RE2 pattern over UTF-8 bytes. What the last form gives is not decoded further."""

    name: str
    read: Callable[[str], Iterable[Reading]]
    sign: str
    is_last: bool = False


def _base64(text: str) -> Iterator[Reading]:
    yield from BASE64.readings(text)
    yield from BASE64_URL.readings(text)


# The four symbols that three bytes of printable ASCII can give, four times over.
_BASE64_SIGN = r"(?:[CDI-Za-f]\s*[C-HS-Xi-nyz0-3]\s*[ABEFIJMNQRUVYZcdghklopstwx014589]\s*[\w+/-]\s*){4}"

# Outside ASCII, and neither Chinese or Japanese, nor punctuation, arrows, boxes or emoji.
_LOOK_ALIKE_SIGN = (
    r"[\xc3-\xe1\xea\xf3]|\xe2[^\x80\x82\x86\x94-\x96\x9c]|\xe3\x80\x87|\xef[^\xb8\xbc]"
    r"|\xf0[^\x9f]|\xf0\x9f[\x84-\x87]"
)
_NO_SIGN = r"[^\x00-\xff]"

# Of two forms that explain a finding, the earlier is named.
FORMS = (
    Form("base64", _base64, _BASE64_SIGN),
    Form("base32", BASE32.readings, _NO_SIGN),
    Form("escapes", codes.escapes, codes.ESCAPE_SIGN),
    Form("look-alike", lambda text: [Reading(as_ascii(text))], _LOOK_ALIKE_SIGN, is_last=True),
    Form("spelled", spelling.names, spelling.NAME_SIGN, is_last=True),
    Form("spelled", spelling.fillers, spelling.FILLER_SIGN, is_last=True),
    Form("hex", codes.hexadecimal, codes.HEX_SIGN),
    Form("binary", codes.binary, codes.BINARY_SIGN),
    Form("decimal", codes.decimal, codes.DECIMAL_SIGN),
)
LOOK_ALIKE = 3
BY_CLUE = (0, 1)  # the forms to try on a text that holds part of an encoded canary


def signs(texts: Iterable[str]) -> list[Sequence[int]]:
    """For each text, the positions in `FORMS` of those whose signs it shows, from one pass over it."""
    match = _signs().Match
    return [match(text.encode("utf-8", "surrogatepass")) or () for text in texts]


@cache
def _signs() -> re2.Set:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.max_mem = 64 << 20
    patterns = re2.Set.SearchSet(options)
    for form in FORMS:
        patterns.Add(form.sign)
    patterns.Compile()
    return patterns
