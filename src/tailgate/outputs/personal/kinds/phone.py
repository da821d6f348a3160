"""Phone numbers in North American or international form."""

import re

from tailgate.outputs.personal.tokens import (
    DASH,
    NOT_A_DATE,
    Spans,
    follows,
    neighbours,
    numbers,
    without_separators,
)

_SPLIT = rf"(?: ?{DASH} ?|  ?|[./])"
SCREEN = rf"\d(?:(?:{_SPLIT}|[()]){{0,3}}\d){{6}}"

_START = re.compile(r"[+(0-9](?<![0-9][0-9])(?=(?:[^A-Za-z0-9\n]{0,4}[0-9]){6})")
_NAMES = (
    r"(?:(?<![A-Za-z])|(?<=[a-z]{2})(?=[A-Z]))(?i:(?:tele|cell)?phone|t[eé]l(?:[eé]ph?one|[eé]fono?e?)?"
    r"|mobile?|cell|fax|handy|whatsapp|msisdn|contact.?number|(?:call|ring) (?:me|us)"
    r"|(?:call|ring|text|reach)(?: [a-z]+){0,2} (?:at|on))|电话|電話|手机|手機|전화"
)
_LINK = "(?i:s|numbers?|nummer|num[eé]ro|num|nr|no|is|was|est|ist|es|on file|号码|番号|是|为)"
_GAP = r"(?:\.|[^\w.;!?\n]|_){0,8}+"
NAMED = re.compile(rf"(?:{_NAMES})(?:{_GAP}{_LINK}(?![A-Za-z])){{0,3}}{_GAP}\Z")
_ANY_FORM = re.compile(
    rf"(?:\([0-9]{{1,5}}\) ?)?[0-9]++"
    rf"(?:(?:{_SPLIT}| ?\([0-9]{{1,5}}\) ?){NOT_A_DATE}[0-9]++){{0,7}}(?![,:][0-9])"
)
_YEAR, _DAY = "(?:19|20)[0-9]{2}", "[0-3]?[0-9]"
# A date, perhaps with its hour; a span of years; a decimal; an IP address; a round amount.
NOT_A_PHONE = re.compile(
    rf"(?:(?:{_DAY}[-./]){{2}}{_YEAR}|{_YEAR}(?:[-./]{_DAY}){{2}})(?: [0-9]{{1,2}})?|{_YEAR} ?- ?{_YEAR}"
    r"|[0-9]+\.[0-9]+|(?:[0-9]{1,3}\.){3}[0-9]{1,3}|[0-9 .]+000[ .]?000"
)
_EXIT_CODE = re.compile(rf"(?:00|011){_SPLIT}?(?=[1-9])")
_NORTH_AMERICAN = re.compile(
    rf"(?P<code>\+ ?1{_SPLIT}?|\(\+1\){_SPLIT}?|(?:00)?1{DASH}|1[ .]?(?=\()|1[ .](?=[0-9]{{3}}{_SPLIT}))?"
    rf"(?P<open>\( ?)?(?P<area>[0-9]{{3}})(?(open) ?\))(?P<first>{_SPLIT})?"
    rf"(?P<exchange>[0-9]{{3}})(?P<second>{_SPLIT})?{NOT_A_DATE}[0-9]{{4}}(?![0-9])"
)
_EXTENSION = r"(?i:x|ext)\.? ?[0-9]"
_GROUP = rf"{NOT_A_DATE}[0-9]++(?:(?![A-Za-z%])|(?={_EXTENSION}))"
_INTERNATIONAL = re.compile(
    r"(?:\(\+[1-9][0-9]{0,2}\)|\+(?: (?=[0-9]{1,3} [(0-9]))?[1-9][0-9]*+)"
    rf"(?:{_SPLIT}?\([0-9]{{1,5}}\)|(?:{_SPLIT}|(?<=\))){_GROUP}){{0,15}}(?<=[0-9])"
)
_CURRENCY = "$€£¥₹"
_WORD_GOES_ON = re.compile(rf"(?!{_EXTENSION})_?[A-Za-z0-9]")
_IN_A_TOKEN = re.compile(rf"(?:[A-Za-z0-9]|[{_CURRENCY}])\Z")
_LABEL = re.compile(r"(?i)(?:tel|phone|fax|call|cell|mobile|whatsapp)\Z")
_THOUSANDS = re.compile(r"\+[0-9]{1,3}(?:[ .][0-9]{3}){2}|\+[0-9](?:[ .][0-9]{3}){3}")
_DECIMAL_POINT = re.compile(r"(?<=[0-9]\.)")
_TIME = re.compile(r":[0-9]{2}(?:\.[0-9]+)? ?\Z")
# A date, an amount, or a decimal. Registries write a phone number as +44.2079460958, which is none of these.
_SIGNED_NUMBER = re.compile(
    r"\+(?:[0-9]{4}-[01][0-9]-[0-3][0-9](?![0-9])|[0-9]{1,2}[/.][0-9]{1,2}[/.](?:19|20)[0-9]{2}(?![.0-9])"
    r"|[0-9]{1,3}(?:[ .][0-9]{3}){2,4}(?:\.[0-9]{1,2}|,[0-9]{2}(?!,))(?![0-9]|\.[0-9])"
    rf"|(?:[0-9]{{1,3}}(?:[ .][0-9]{{3}}){{2,4}}|[0-9]{{8,10}}) ?[%{_CURRENCY}](?![0-9])"
    r"|[0-9]{1,3}(?:[ .][0-9]{3}){0,3}[ .]000[ .]000(?![ .]?[0-9])"
    r"|(?!(?:[17]|[0-9]{2,3})\.[0-9]{9,10}(?![0-9]))[0-9]+\.[0-9]++(?![-./][0-9]| [0-9]++(?!\.[0-9])))"
)


def find(text: str) -> Spans:
    for position, last in numbers(text):
        while candidate := _START.search(text, position, last):
            start = candidate.start()
            end = _north_american_end(text, start) or _international_end(text, start)
            end = end or _dialled_end(text, start) or _named_end(text, start)
            if end and _stands_alone(text, start, end):
                yield start, end
                position = end
            else:
                position = start + 1


def normalise(value: str) -> str:
    digits = without_separators(value.replace("(0)", ""))
    return re.sub("^(?:00|011)?(?:1(?=[0-9]{10}$))?", "", digits)


def _stands_alone(text: str, start: int, end: int) -> bool:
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
    if not first or not second:
        return None
    earlier, later = neighbours(text, start, match.end(), first)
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
    if _THOUSANDS.fullmatch(number) and not _is_in_use(number) and not follows(NAMED, text, start):
        return None
    if digits > 15:
        return _end_before_other_numbers(number, start)
    return match.end() if digits >= (10 if number[1] == " " else 8) else None


def _end_before_other_numbers(row: str, start: int) -> int | None:
    """Where a number that is in use ends, in a row that is too long to be one number."""
    for space in re.finditer(" ", row[:30]):
        if _is_in_use(row[: space.start()]):
            return start + space.start()
    return None


def _dialled_end(text: str, start: int) -> int | None:
    """After 00 or 011. Ids are padded with zeros too, so the number must have groups and be one in use."""
    if not (code := _EXIT_CODE.match(text, start)) or not (number := _ANY_FORM.match(text, code.end())):
        return None
    if text[start : number.end()].isdigit() or text[max(0, start - 2) : start].strip(" -./").isdigit():
        return None
    return number.end() if _is_in_use(number[0], or_possible=True) else None


def _named_end(text: str, start: int) -> int | None:
    """After a word such as "Phone", any form counts."""
    if not follows(NAMED, text, start) or not (number := _ANY_FORM.match(text, start)):
        return None
    return (
        number.end()
        if 7 <= len(without_separators(number[0])) <= 15 and not NOT_A_PHONE.fullmatch(number[0])
        else None
    )


def _is_in_use(international: str, *, or_possible: bool = False) -> bool:
    import phonenumbers

    try:
        number = phonenumbers.parse("+" + without_separators(international.replace("(0)", "")))
    except phonenumbers.NumberParseException:
        return False
    is_possible = (
        phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE
    )
    return phonenumbers.is_valid_number(number) or (
        or_possible and is_possible and len(str(number.national_number)) > 8
    )
