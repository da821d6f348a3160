"""Phone numbers: in the forms that count everywhere, after an exit code or a label, and in national form."""

import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from tailgate.outputs.personal import phone_forms, tokens
from tailgate.outputs.personal.phone_forms import SPLIT, end_of_number, is_in_use, stands_alone
from tailgate.outputs.personal.tables import HEADER_END, IS_NAMED, number_cells
from tailgate.outputs.personal.tokens import (
    ABOUT,
    DASH,
    END,
    FIRST,
    FOREIGN_IS,
    IS,
    NOT_A_DATE,
    Searches,
    Spans,
    lazy,
)
from tailgate.outputs.text.disguises import LONG_DASH

_DIGITS = rf"\d(?:(?:{SPLIT}|[()]){{0,3}}\d){{6}}"
_ANY_FORM = (
    r"\+?(?:\([0-9]{1,5}\) ?)?[0-9]++"
    rf"(?:(?:{SPLIT}| ?\([0-9]{{1,5}}\) ?){NOT_A_DATE}[0-9]++){{0,7}}(?![,:][0-9])"
)
_DIALLED = lazy(rf"0(?<![0-9].)(?<![0-9][-.,:/ ].)(?:0|11){SPLIT}?(?=[1-9])({_ANY_FORM})")

_NAME = (
    r"(?i:(?:tele|cell)?phone|t[eé]l(?:[eé]ph?one|[eé]fono?e?)?|mobile?|cell|fax|handy|whatsapp|wa\.me|msisdn"
    r"|contact.?number|(?:call|ring) (?:me|us)|(?:call|ring|text|reach)(?: [a-z]+){0,2} (?:at|on)"
    r"|rufnummer|cell?ulare?|m[oó]vil|telem[oó]vel|(?:de|[ms]on) portable|телефона?|тел\.|мобильный|هاتف"
    "|电话|電話|手机|手機|携帯|전화|휴대폰|핸드폰)"
)
_LINK = (
    f"(?i:s|numbers?|nummer|num[eé]ro|num|nr|no|is|was|{FOREIGN_IS}|on file"
    "|[号號][码碼]?|番号|번호|[是为為は는은]"
    "|value(?:string)?|use|home|work)"  # the keys and values of a FHIR contact point
)
_GAP = rf"[-.:=#*_\"'`>|/ \t\r\n{tokens.PART_BREAK}]"
_LABEL = f"{_NAME}(?:(?:{_GAP}|[\"'],)*{_LINK}){{0,4}}"
_SUBJECT = rf"(?:{_NAME}(?i: number| no\.?|nummer)|(?i:n[uú]m[eé]ro d[ei] ){_NAME})"
_IN_A_SENTENCE = lazy(rf"\b{_SUBJECT}(?:{ABOUT}{_GAP}{{1,6}}|, | \()({_ANY_FORM})")
_LABELLED = lazy(rf"(?:(?<![A-Za-z])|(?<=[a-z]{{2}})(?=[A-Z]|[^ -~])){_LABEL}{_GAP}{{0,12}}({_ANY_FORM})")
_HEADER = lazy(rf"(?:(?<![A-Za-z])|(?<=[a-z]{{2}})(?=[A-Z]|[^ -~])){_LABEL}{_GAP}*\Z")

_BETWEEN = rf"(?:[ ./()]|{DASH}){{0,3}}"
_ROW = lazy(rf"[(0-9]{FIRST}(?:{_BETWEEN}[0-9]){{5,}}{END}")
_TIME = lazy(r"(?:[0-9]{8}[-T])?(?<![0-9])[0-9]{1,2}(?::[0-9]{1,2}(?![0-9]))+(?:[.,][0-9]+)?")
_YEAR, _DAY = "(?:19|20)[0-9]{2}", "[0-3]?[0-9]"
# A date, perhaps with its hour; a span of years; a decimal; an IP address; a round amount.
_NOT_A_PHONE = lazy(
    rf"(?:(?:{_DAY}[-./]){{2}}{_YEAR}|{_YEAR}(?:[-./]{_DAY}){{2}})(?: [0-9]{{1,2}})?|{_YEAR} ?- ?{_YEAR}"
    r"|[0-9]+\.[0-9]+|(?:[0-9]{1,3}\.){3}[0-9]{1,3}|[0-9 .]+000[ .]?000"
)
# Unix time, in seconds or milliseconds, at which something happened to a call.
_EVENT_TIME = lazy(
    r" (?:started|began|ended|finished|completed|failed|created|dropped) at 1[0-9]{9}(?:[0-9]{3})?\Z"
)
_PRICE = lazy(r"[1-9][0-9.]* ?(?:[원円元]|[韩日]元|(?:won|yen|pesos|руб)\b)")
# Many ids are valid numbers of some country, so bare digits need such a word earlier in their sentence.
_TALK_OF_PHONES = lazy(
    r"(?i)(?:phon|mobil|\b(?:t[eé]l|cell|call|dial|ring|fax|sms)|电话|電話|手机|联系|전화)[^.!?\n]{0,40}\Z"
)


def searches(regions: Sequence[str]) -> Searches:
    found: Searches = {
        phone_forms.SCREEN: phone_forms.find,
        rf"(?:^|\D)(?:00|011){SPLIT}?{_DIGITS}": _dialled,
        rf"{_LABEL}(?:{_GAP}|\\[nrt\"]|[+(])*{_DIGITS}": partial(_after, _LABELLED),
        # Each copy of the names slows the screen's start, and the rest of this sentence is rare enough.
        (rf"(?:{IS}|:|ber,?)(?:{_GAP}|[+(])+{_DIGITS}", r"(?i:n[uú]m[bmeé]| no[ .])"): partial(
            _after, _IN_A_SENTENCE
        ),
        (rf"{_LABEL}[ .:#*\"'`\r]*{HEADER_END}|\d\d\d{IS_NAMED}|{_LABEL} to ", _DIGITS): _in_column,
    }
    return found | {rf"\d(?:{_BETWEEN}\d){{5}}": partial(_national, regions)} if regions else found


def normalise(value: str, regions: Sequence[str] = ()) -> str:
    digits = tokens.without_separators(value.replace("(0)", ""))
    for region in regions if digits.isdigit() else ():
        import phonenumbers

        with suppress(phonenumbers.NumberParseException):
            if phonenumbers.is_valid_number(number := phonenumbers.parse(value, region)):
                digits = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)[1:]
                break
    return re.sub("^(?:00|011)?(?:1(?=[0-9]{10}$))?", "", digits)


def _dialled(text: str) -> Spans:
    """After 00 or 011. Ids are padded with zeros too, so it must have groups and a country's length."""
    for match in _DIALLED.finditer(text):
        has_form = not match[0].isdigit() and _is_other_form(text, *match.span())
        if has_form and is_in_use(match[1], or_possible=True):
            yield match.span()


def _after(label: re.Pattern[str], text: str) -> Spans:
    for match in label.finditer(text):
        if not _EVENT_TIME.search(match[0]):
            yield from _named(text, *match.span(1))


def _in_column(text: str) -> Spans:
    for start, (end, headers) in number_cells(text).items():
        if any(map(_HEADER.search, headers)):
            yield from _named(text, start, end)


def _named(text: str, start: int, end: int) -> Spans:
    """The number that a label names, if it can be a phone's. pandas writes `.0` after a whole number."""
    if text.endswith(".0", start, end) and text[start : end - 2].isdigit():
        end -= 2
    is_possible = 7 <= len(tokens.without_separators(text[start:end])) <= 15
    if is_possible and not _PRICE.match(text, start) and _is_other_form(text, start, end):
        yield start, end


def _is_other_form(text: str, start: int, end: int) -> bool:
    is_new = not end_of_number(text, start) and not _NOT_A_PHONE.fullmatch(text, start, end)
    return is_new and stands_alone(text, start, end)


def _national(regions: Sequence[str], text: str) -> Spans:
    """The numbers that are valid as dialled within any of `regions`."""
    import phonenumbers

    text = _TIME.sub(lambda time: ";" * len(time[0]), text)
    for row in _ROW.finditer(text):
        if _NOT_A_PHONE.fullmatch(row[0]):
            continue
        # The library looks at the characters on either side, as for a currency sign.
        start = max(0, row.start() - 1)
        stretch = text[start : row.end() + 3].replace(LONG_DASH, "-")
        for region in regions:
            for match in phonenumbers.PhoneNumberMatcher(stretch, region, max_tries=sys.maxsize):
                number, first = match.raw_string, start + match.start
                is_id = number.isdigit() and not tokens.follows(_TALK_OF_PHONES, text, first)
                if not is_id and not _NOT_A_PHONE.fullmatch(number):
                    yield first, first + len(number)
