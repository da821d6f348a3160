"""United States Social Security numbers."""

import re

from tailgate.outputs.personal.tables import is_labelled
from tailgate.outputs.personal.tokens import END, GAP, LAST, Spans, label, lazy, neighbours, numbers

# No number is issued with the area 000, 666 or 900 and up, the group 00 or the serial 0000.
_NUMBER = lazy(
    rf"[0-8](?<![0-9].)(?<![0-9][-.].)[0-9]{{2}}(?<!000|666)({GAP}|\.)?(?!00)[0-9]{{2}}({GAP}|\.)?"
    rf"(?!0000)[0-9]{{4}}{END}{LAST}"
)
_LETTER = lazy("[A-Za-z]")
_LABEL = label(
    r"SSN|S\.S\.N|SS(?=#|.?(?i:num|no\b))",
    "soc(?:ial)?.?sec(?:urity|(?![a-z]))|social(?= is | was |:| number)|(?<![a-z])ssn(?=_)",
)
# A person's tax number is their SSN. A business's has nine digits too, and is often public.
_TAX = r"tax(?:.?payer)?.?(?:id(?:entifi\w+)?|num(?:ber)?|no)"
_TAX_LABEL = label("TIN", rf"(?<!syn){_TAX}(?-i:(?![a-z]))")
_BUSINESS = label(
    "F?EIN|VAT", r"(?:\bour|company|business|employer|organi[sz]ation)(?:.s)?.?(?:federal.)?(?:tax|tin)"
)


def _find(text: str) -> Spans:
    for stretch in numbers(text):
        for match in _NUMBER.finditer(text, *stretch):
            if _is_grouped(match) or _is_named(text, match.start()):
                yield match.span()


def _is_named(text: str, start: int) -> bool:
    return is_labelled(_LABEL, text, start) or (
        is_labelled(_TAX_LABEL, text, start) and not is_labelled(_BUSINESS, text, start)
    )


def _is_grouped(match: re.Match[str]) -> bool:
    text, (start, end), (first, second) = match.string, match.span(), match.groups()
    if not first or not second or _LETTER.match(text, max(0, start - 1), start):
        return False
    if first == second == " ":
        return sum(map(len, neighbours(text, start, end, " "))) < 2
    return first == second or "." not in (first, second)


_SPLIT = rf"(?:{GAP}|\.)"
_INITIALS = r"S[Ss][Nn]|(?:TIN|Tin)[^A-Z]|(?:^|[^A-Za-z]|\\[nrtbf])(?:s[Ss][Nn]|tin[^a-z]|SS[^A-Z])"
_NAMED = rf"{_INITIALS}|(?i:s\.s\.n|\bss.?n[uo]|soc(?:ial|.?sec)|(?:^|[^n]|[^y]n){_TAX})"
_GROUPED_OR_NAMED = rf"(?:^|\D)\d{{3}}{_SPLIT}\d\d{_SPLIT}\d{{4}}(?:\D|$)|{_NAMED}"
SEARCHES = {(_GROUPED_OR_NAMED, rf"\d{{3}}{_SPLIT}?\d\d{_SPLIT}?\d{{4}}(?:\D|$)"): _find}
