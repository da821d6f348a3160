"""Payment card numbers."""

import re

from tailgate.outputs.personal import tokens
from tailgate.outputs.personal.tables import is_labelled
from tailgate.outputs.personal.tokens import DASH, END, FIRST, NOT_A_DATE, Spans, follows, lazy

_GAP = rf"(?: ?{DASH} ?|  ?|[./\t])"

# The lengths of a card's groups, in the order they are tried: sixteen digits and a code beside them are
# far more common than seventeen or eighteen.
_SHAPES = [
    list(map(int, shape.split("-")))
    for shapes in (
        "4-4-4-4-3 4-4-4-4 4-4-4-4-2 4-4-4-4-1 4-4-4-3 4-4-4-2 4-4-4-1 4-4-4-5 4-4-4-6 4-4-4-7",
        "4-6-5 4-6-4 4-5-6 4-4-5 4-3-3-3 6-13 8-8",
    )
    for shape in shapes.split()
]
_BARE = lazy(rf"[0-9]{FIRST}[0-9]{{11,18}}{END}")
_GROUPED = lazy(rf"[0-9]{FIRST}[0-9]{{3,7}}+(?=((?:{_GAP}{NOT_A_DATE}[0-9]{{1,13}}{END}){{1,4}}))")
_GROUP = lazy("([0-9]+)")
_ISSUER = lazy("[3-6]|2[2-7]")
# The prefixes that issuers use at each length. Nothing else tells a bare number from an order number:
# customers type their cards into fields for orders too.
_MAESTRO = "5[06-9]|6[0237]|690032|0604"  # with UnionPay and many national schemes
_DINERS = "30[0-5]|3095|3[689]"
_FUEL = "70[04678]|69004[67]"
_AIRLINES = "1(?!000)"  # UATP: a 1, then the airline's accounting code
_LONG = f"{_MAESTRO}|{_DINERS}|{_FUEL}|220[0-5]|35|64[4-9]|65|81"
_MASTERCARD = "5[1-5]|22[2-9]|2[3-6]|27[01]|2720"
_JCB_IN_THE_US = "308[89]|309|310[0-2]|311[2-9]|3120|315[89]|333[7-9]|334"
_NATIONAL = "1946|2869|61|82|8600|9112|94|9682|9704|9792|9860"
_ISSUED = {
    13: lazy(f"4|{_MAESTRO}"),
    14: lazy(f"{_DINERS}|{_MAESTRO}"),
    15: lazy(f"3[47]|2131|8699|{_AIRLINES}|{_DINERS}|{_MAESTRO}"),
    16: lazy(f"4|{_MASTERCARD}|{_JCB_IN_THE_US}|{_NATIONAL}|{_LONG}"),
    17: lazy(_LONG),
    18: lazy(f"4|1946|{_LONG}"),
    19: lazy(f"4|1946|9704|{_LONG}"),
}
_LABEL = tokens.label(
    "CC|CCN|PAN",
    r"(?<![a-z])cards?|(?:credit|debit)card|visa|master ?card|amex|maestro|karte|carte|tarjeta|卡",
)
_EXPIRY = "(?:0[1-9]|1[0-2])[0-9]{2}"
_TIMESTAMP = lazy("1[5-8][0-9]{11}(?:[0-9]{3}){0,2}")
# A decimal point, or a hyphen that joins on another run with a digit in it, other than an expiry or a code.
_JOINED_BEFORE = lazy(r"(?:(?<![^-+=(\[,\s0-9])\.| 0,|[0-9][A-Za-z]{0,8}-|[A-Za-z]_-)\Z")
_JOINED_AFTER = lazy(
    rf"\.(?!0+(?![0-9]))[0-9]|-(?!(?:[0-9]{{1,3}}|{_EXPIRY})(?![-A-Za-z0-9]))[A-Za-z]{{0,8}}[0-9]"
)
_MOST_FIELDS = 5


def _bare(text: str) -> Spans:
    for stretch in tokens.numbers(text):
        for match in _BARE.finditer(text, *stretch):
            if tokens.passes_luhn(match[0]) and _is_issued(match) and _is_token(text, *match.span()):
                yield match.span()


def _grouped(text: str) -> Spans:
    for position, last in tokens.numbers(text):
        while match := _GROUPED.search(text, position, last):
            if end := _grouped_end(text, match.start(), match.end(1)):
                yield match.start(), end
            position = end or match.end()


def _is_issued(match: re.Match[str]) -> bool:
    digits, text, start = match[0], match.string, match.start()
    if len(digits) in _ISSUED and _ISSUED[len(digits)].match(digits):
        return True
    is_possible = (
        not _TIMESTAMP.fullmatch(digits) if len(digits) > 12 else digits.startswith(("5", "6", "06"))
    )
    return is_possible and is_labelled(_LABEL, text, start)  # only Maestro has twelve digits


def _is_token(text: str, start: int, end: int) -> bool:
    is_joined = text[start - 1] in ".,-" and follows(_JOINED_BEFORE, text, start, 12)
    return not is_joined and not _JOINED_AFTER.match(text, end)


def _grouped_end(text: str, start: int, limit: int) -> int | None:
    pieces = _GROUP.split(text[start:limit])[1:]
    groups, gaps = pieces[::2], pieces[1::2]
    lengths = [len(group) for group in groups]
    for shape in _SHAPES:
        count = len(shape)
        if lengths[:count] == shape and tokens.passes_luhn(digits := "".join(groups[:count])):
            end = start + len(digits) + len("".join(gaps[: count - 1]))
            if _is_token(text, start, end) and _is_card(text, start, end, shape, set(gaps[: count - 1])):
                return end
    return None


def _is_card(text: str, start: int, end: int, shape: list[int], gaps: set[str]) -> bool:
    """Tell a card, perhaps with a few fields beside it, from a stretch of a row of numbers."""
    has_issuer = bool(_ISSUER.match(text, start))
    if (len(gaps) > 1 or len(shape) < 3) and (gaps & {".", "/"} or not has_issuer):
        return False
    if gaps & {"/", "\t"} and not has_issuer:  # a path, or a table of numbers
        return False
    earlier, later = tokens.neighbours(text, start, end, min(gaps))
    alike = [number for number in earlier + later if len(number) == shape[0]]
    if not alike:
        return len(earlier + later) <= _MOST_FIELDS
    has_expiry = bool(later and re.fullmatch(_EXPIRY, later[0]))
    few_fields = len(alike) <= 1 + has_expiry and len(earlier + later) <= _MOST_FIELDS
    return has_issuer and (few_fields or tokens.is_listed(earlier, later, shape))


SEARCHES = {r"\d{12}": _bare, rf"\d{{4}}{_GAP}\d(?:{_GAP}?\d){{7}}": _grouped}
