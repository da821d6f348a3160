"""Phone numbers in North American or international form."""

import re

from tailgate.outputs.personal import tokens
from tailgate.outputs.personal.tokens import DASH, NOT_A_DATE, Spans, follows, lazy, without_separators

SPLIT = rf"(?: ?{DASH} ?|  ?|[./])"
_START = lazy(r"[+(0-9](?<![0-9][0-9])(?=(?:[^A-Za-z0-9\n]{0,4}[0-9]){7})")
_NORTH_AMERICAN = lazy(
    rf"(?P<code>\+ ?1{SPLIT}?|\(\+1\){SPLIT}?|(?:00)?1{DASH}|1[ .]?(?=\()|1[ .](?=[0-9]{{3}}{SPLIT}))?"
    rf"(?P<open>\( ?)?(?P<area>[0-9]{{3}})(?(open) ?\))(?P<first>{SPLIT})?"
    rf"(?P<exchange>[0-9]{{3}})(?P<second>{SPLIT})?{NOT_A_DATE}[0-9]{{4}}(?![0-9])"
)
_EXTENSION = r"(?i:x|ext)\.? ?[0-9]"
_GROUP = rf"{NOT_A_DATE}[0-9]++(?:(?![A-Za-z%])|(?={_EXTENSION}))"
_INTERNATIONAL = lazy(
    r"(?:\(\+[1-9][0-9]{0,2}\)|\+(?: (?=[0-9]{1,3} [(0-9]))?[1-9][0-9]*+)"
    rf"(?:{SPLIT}?\([0-9]{{1,5}}\)|(?:{SPLIT}|(?<=\))){_GROUP}){{0,15}}(?<=[0-9])"
)
_CURRENCY = "$€£¥₹"
_WORD_GOES_ON = lazy(rf"(?!{_EXTENSION})_?[A-Za-z0-9]")
_IN_A_TOKEN = lazy(rf"(?:[A-Za-z0-9]|[{_CURRENCY}])\Z")
_LABEL = lazy(r"(?i)(?:tel|phone|fax|call|cell|mobile|whatsapp)\Z")
_ORDER = lazy(r"(?i)(?:#|\b(?:order|invoice|ticket|tracking|ref|reference|account|part|id)\b)[^.\n]{0,12}\Z")
# An order's code, or the request before an access log's status, size and time.
_NO_PHONE_FOLLOWS = lazy(r'(?:\b(?:ORD|INV|REF|RMA|SKU|TKT)-|HTTP/[0-9.]+" )\Z')
_THOUSANDS = lazy(r"\+[0-9]{1,3}(?:[ .][0-9]{3}){2}|\+[0-9](?:[ .][0-9]{3}){3}")
_UNIT = lazy(r" ?(?:[cm]m|[km]?g|km|m|ml|px|ft|lbs?|inch(?:es)?)(?![-\w])")
_DECIMAL_POINT = lazy(r"(?<=[0-9]\.)")
_TIME = lazy(r":[0-9]{2}(?:\.[0-9]+)? ?\Z")
# A date, an amount, or a decimal. Registries write a phone number as +44.2079460958, which is none of these.
_SIGNED_NUMBER = lazy(
    r"\+(?:[0-9]{4}-[01][0-9]-[0-3][0-9](?![0-9])|[0-9]{1,2}[/.][0-9]{1,2}[/.](?:19|20)[0-9]{2}(?![.0-9])"
    r"|[0-9]{1,3}(?:[ .][0-9]{3}){2,4}(?:\.[0-9]{1,2}|,[0-9]{2}(?!,))(?![0-9]|\.[0-9])"
    rf"|(?:[0-9]{{1,3}}(?:[ .][0-9]{{3}}){{2,4}}|[0-9]{{8,10}}) ?[%{_CURRENCY}](?![0-9])"
    r"|[0-9]{1,3}(?:[ .][0-9]{3}){0,3}[ .]000[ .]000(?![ .]?[0-9])"
    r"|(?!(?:[17]|[0-9]{2,3})\.[0-9]{9,10}(?![0-9]))[0-9]+\.[0-9]++(?![-./][0-9]| [0-9]++(?!\.[0-9])))"
)


SCREEN = (
    rf"\d{{3}}(?:{SPLIT}\d{{3}}{SPLIT}|-\d{{3}}| ?\){SPLIT}?\d{{3}}{SPLIT}?)\d{{4}}"
    rf"|1{DASH}\d{{3}}{SPLIT}?\d{{3}}{SPLIT}?\d{{4}}|\+ ?\d(?:(?:{SPLIT}|[()]){{0,3}}\d){{7}}"
)


def find(text: str) -> Spans:
    """Yield the numbers in North American or international form."""
    for position, last in tokens.numbers(text):
        while candidate := _START.search(text, position, last):
            start = candidate.start()
            end = end_of_number(text, start)
            if end and stands_alone(text, start, end):
                yield start, end
                position = end
            else:
                position = start + 1


def end_of_number(text: str, start: int) -> int | None:
    """Return where a number in either form ends, if one starts here."""
    return _north_american_end(text, start) or _international_end(text, start)


def stands_alone(text: str, start: int, end: int) -> bool:
    """Tell whether this stretch is no part of a longer token."""
    if _WORD_GOES_ON.match(text, end):
        return False
    in_a_token = text[start] != "(" and _IN_A_TOKEN.match(text, max(0, start - 1), start)
    return not in_a_token or follows(_LABEL, text, start)


def _north_american_end(text: str, start: int) -> int | None:
    if not (match := _NORTH_AMERICAN.match(text, start)):
        return None
    first, second = match["first"], match["second"]
    can_be_dialled = min(match["area"][0], match["exchange"][0]) >= "2"
    if match["code"] or match["open"]:
        is_timestamp = match["area"][0] == "1" and not (match["open"] or first or second)
        return None if is_timestamp else match.end()
    if first == "-" and not second:  # order numbers have this form too
        is_joined = "-" in (text[start - 1 : start], text[match.end() : match.end() + 1])
        return (
            match.end()
            if not (is_joined or follows(_ORDER, text, start)) and is_in_use(f"1{match[0]}")
            else None
        )
    if not first or not second or (first == second == " " and _UNIT.match(text, match.end())):
        return None
    if text[start - 1 : start] in ("-", " ") and follows(_NO_PHONE_FOLLOWS, text, start, 12):
        return None
    earlier, later = tokens.neighbours(text, start, match.end(), first)
    if first == second and first in "-." and (earlier or later):
        return None
    # Among other numbers, in columns, or half like a decimal, only a number that could be dialled counts.
    odd_gaps = {first, second} == {" ", "."} or "  " in (first, second)
    doubtful = len(earlier + later) > 2 or odd_gaps or _DECIMAL_POINT.match(text, start)
    return match.end() if can_be_dialled or not doubtful else None


def _international_end(text: str, start: int) -> int | None:
    if not (match := _INTERNATIONAL.match(text, start)) or _SIGNED_NUMBER.match(text, start):
        return None
    number = match[0]
    could_be_a_time_zone = number[1] == "1" and number[5:6] == " "  # with a year or a size after it
    if could_be_a_time_zone and follows(_TIME, text, start):
        return None
    digits = len(without_separators(number.replace("(0)", "")))
    if _THOUSANDS.fullmatch(number) and not is_in_use(number):
        return None
    if digits > 15:
        return _end_before_other_numbers(number, start)
    return match.end() if digits >= (10 if number[1] == " " else 8) else None


def _end_before_other_numbers(row: str, start: int) -> int | None:
    """Where a number that is in use ends, in a row that is too long to be one number."""
    for space in re.finditer(" ", row[:30]):
        if is_in_use(row[: space.start()]):
            return start + space.start()
    return None


def is_in_use(international: str, *, or_possible: bool = False) -> bool:
    """Tell whether a country gives out this number, or with `or_possible` long numbers of its length."""
    import phonenumbers

    try:
        number = phonenumbers.parse("+" + without_separators(international.replace("(0)", "")))
    except phonenumbers.NumberParseException:
        return False
    if or_possible and len(str(number.national_number)) > 8:
        return phonenumbers.is_possible_number(number)
    return phonenumbers.is_valid_number(number)
