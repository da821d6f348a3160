"""Email addresses, in any script."""

import unicodedata
from collections.abc import Callable
from functools import cache
from typing import Any

from tailgate.outputs.personal.tokens import Spans, follows, lazy
from tailgate.outputs.text.disguises import LONG_DASH

# Text in these scripts runs straight into an address, so they are part of one only where nothing else is.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_ANY = r"\p{L}\p{M}"
_SPACED = rf"[{_ANY}--[{_UNSPACED}]]"
_COMMON = "com|org|net|edu|gov|info|example|test"
_FILE_ENDINGS = (
    "avif|bmp|css|gif|gz|heic|html?|ico|jpe?g|js|json|mp4|pdf|png|service|svg|tgz|tiff?|txt|webp|whl|ya?ml"
)
_URL_LOGIN = lazy(r"://[^\s/@:]*:[^\s/@]*\Z")  # what follows is a password and a host


@cache
def _matchers() -> tuple[Callable[..., Any], ...]:
    import regex

    def local(letters: str, dashes: str) -> str:
        inner = rf"[{letters}0-9_%+\-{dashes}]"
        return rf"[{letters}0-9](?:{inner}|[.'’&](?={inner})){{0,255}}"

    def domain(letters: str) -> str:
        labels = rf"(?:[{letters}0-9][{letters}0-9_\-{LONG_DASH}]{{0,62}}+\.){{1,12}}"
        ending = rf"(?i:xn--[a-z0-9\-]+|{_COMMON})(?!{_SPACED})|{_SPACED}{{2,63}}+(?![0-9])"
        return rf"{labels}(?:{ending}|[{_UNSPACED}\p{{M}}{LONG_DASH}]{{2,12}})"

    # Japanese writes long vowels with what reads as a long dash.
    spaced_local, any_local = local(_SPACED, ""), local(_ANY, LONG_DASH)
    not_a_domain = (
        rf"(?!.*\.(?:{_COMMON})\b)(?:"
        r"v?[0-9]+\.(?:[0-9]+|x)\b"  # a version
        rf"|.*\.(?:{_FILE_ENDINGS})$"
        r"|(?<!\w{3}@)(?:self|np|jnp|torch)\.\w{3,}$)"  # a matrix product
    )
    return (
        regex.compile(rf'(?rV1){spaced_local}|{any_local}|(?<!\S)"[^"@\n]{{1,64}}"').match,
        regex.compile(rf"(?V1){domain(_SPACED)}|{domain(_ANY)}").match,
        regex.compile(not_a_domain, regex.IGNORECASE).match,
    )


def _find(text: str) -> Spans:
    local_before, domain_after, is_something_else = _matchers()
    at = 0
    while (at := text.find("@", at + 1)) >= 0:
        domain = domain_after(text, at + 1)
        if not domain or is_something_else(text, at + 1, domain.end()):
            continue
        local = local_before(text, 0, at)
        if not local or (local[0] == "git" and text.startswith((":", "/"), domain.end())):
            continue
        if not (text[local.start() - 1] in ":{<$*!#" and follows(_URL_LOGIN, text, local.start())):
            yield local.start(), domain.end()


def normalise(value: str) -> str:
    return unicodedata.normalize("NFKC", value).casefold()


SEARCHES = {r"[^\s(]@[^\s@.]\S*\.[^\x00-@]": _find}
