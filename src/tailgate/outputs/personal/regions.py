"""Phone numbers in the national form of chosen countries."""

import re
import sys
from collections.abc import Sequence

import phonenumbers

from tailgate.outputs.personal.kinds import phone
from tailgate.outputs.personal.tokens import DASH, END, FIRST, Spans, follows
from tailgate.outputs.text.disguises import LONG_DASH

_BETWEEN = rf"(?:[ ./()]|{DASH}){{0,3}}"
_ROW = re.compile(rf"[(0-9]{FIRST}(?:{_BETWEEN}[0-9]){{5,}}{END}")
_TIME = re.compile(r"(?:[0-9]{8}[-T])?(?<![0-9])[0-9]{1,2}(?::[0-9]{1,2}(?![0-9]))+(?:[.,][0-9]+)?")
# Many ids are valid numbers of some country, so bare digits need such a word earlier in their sentence.
_TALK_OF_PHONES = re.compile(
    r"(?i)(?:phon|\bt[eé]l|mobil|\b(?:cell|call|dial|ring|fax|sms|handy|whatsapp)|电话|電話|手机|联系|전화)[^.!?\n]{0,40}\Z"
)


class NationalPhones:
    """The `phone` kind, with the numbers that are valid as dialled within any of `regions`."""

    SCREEN = rf"\d(?:{_BETWEEN}\d){{5}}|{phone.SCREEN}"

    def __init__(self, regions: Sequence[str]) -> None:
        self._regions = regions

    def find(self, text: str) -> Spans:
        yield from phone.find(text)
        text = _TIME.sub(lambda time: ";" * len(time[0]), text)
        for row in _ROW.finditer(text):
            if phone.NOT_A_PHONE.fullmatch(row[0]):
                continue
            # The library looks at the characters on either side, as for a currency sign.
            start = max(0, row.start() - 1)
            stretch = text[start : row.end() + 3].replace(LONG_DASH, "-")
            for region in self._regions:
                for match in phonenumbers.PhoneNumberMatcher(stretch, region, max_tries=sys.maxsize):
                    is_bare = match.raw_string.isdigit() and not follows(
                        _TALK_OF_PHONES, text, start + match.start
                    )
                    if not is_bare and not phone.NOT_A_PHONE.fullmatch(match.raw_string):
                        yield start + match.start, start + match.end

    def normalise(self, value: str) -> str:
        for region in self._regions:
            try:
                number = phonenumbers.parse(phone.normalise(value) if value[:1] == "0" else value, region)
            except phonenumbers.NumberParseException:
                continue
            if phonenumbers.is_valid_number(number) and not re.search("[A-Za-z]", value):
                return phone.normalise(
                    phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
                )
        return phone.normalise(value)
