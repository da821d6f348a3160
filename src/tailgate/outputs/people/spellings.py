"""The ways in which people write each kind of value. Case, accents and separators need none of their own."""

import re
from binascii import b2a_base64
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from importlib import resources
from string import ascii_letters

import yaml
from phonenumbers import COUNTRY_CODE_TO_REGION_CODE

from tailgate.outputs.people.columns import Column, Kind, names_in

_LISTS = yaml.load((resources.files(__package__) / "words.yaml").read_bytes(), yaml.BaseLoader)
TITLES, ALSO_NAMES, NEVER_NAMES = (
    set(_LISTS[key].split()) for key in ("titles", "also_names", "never_names")
)
ORDINARY = ALSO_NAMES | NEVER_NAMES | set(_LISTS["mistagged"].split())
COUNTRY_CODE = "|".join(map(str, COUNTRY_CODE_TO_REGION_CODE))

_STREET_WORDS, _DIRECTIONS = (
    {word: other for pair in _LISTS[key].items() for word, other in (pair, pair[::-1])}
    for key in ("streets", "directions")
)
_UNIT = re.compile(r"(?:apt|apartment|suite|studio|ste|unit|flat|floor|room|whg)\.? #?[a-z]?\d+[a-z]?")
_UP_TO_STREET_WORD = re.compile(rf"\S+(?: \S+)*? (?:{'|'.join(_STREET_WORDS)})\b")
# A number with a word such as "road" or "straße", wherever it stands in an address.
_STREET = re.compile(
    rf"\b\d+[a-z]?(?: [^\W\d][\w.'-]*){{1,4}} (?:{'|'.join(_STREET_WORDS)})\b"
    r"|\b[^\W\d][\w-]{2,}(?:stra(?:ß|ss)e|str\.?|weg|gasse|allee|platz) ?\d+[a-z]?\b"
)
# Most addresses start with their street, and have no number that could belong to another.
_ONE_STREET = re.compile(r"\d{1,4} \D*+(?:(?<=, [a-z]{2} )\d{5}(?:-\d{4})?)?")
# A city, with or without its postal code, before a part that has a house number.
_PLACE_FIRST = re.compile(r"(?:(?:\d{4,6} )?[^\d,\n]+(?: \d{4,6})?[,\n] *+)+(?=\d+\w? \D|\D{3,} \d{1,3}\b)")
_COMPOUND = re.compile(r"[-–,;|/(\n]")
_ASSE = re.compile("stra(ß|ss)e$")
_NUMBER = r"(?<![^\s.])\d{1,6}(?:[-/]\d+)?[a-zA-Z]?\b"
_NUMBER_FIRST = re.compile(rf"({_NUMBER}),? +([^,\n#]*)")
_NUMBER_LAST = re.compile(rf"([^\W\d][^,\n\d]{{2,}}?) *,? *({_NUMBER})")
_CHINESE_STREET = re.compile(r"(?:.*[省市区县镇])?(.{2,}?[路街道巷弄].*?(?:\d+号|座|$))")
_NOT_LATIN = re.compile("[А-힣]")
_JAPANESE_BLOCK = re.compile(r"[市区郡]([^\d市区郡]+)(\d+)(?:丁目|[-ー−－])(\d+)(?:(?:番地?|[-ー−－])(\d+))?")
_KOREAN_STREET = re.compile(r"\b[가-힣]+[로길] ?(?:\d+번?길 ?)?\d+(?:-\d+)?")
_RUSSIAN_WORD = r"\b(?:ул|улица|пр-к?т|пр|просп|проспект|пер|переулок|б-р|бульвар|ш|шоссе|наб|набережная)\b"
_RUSSIAN_STREET = re.compile(
    rf"(?:^|,)(?=[^,]*{_RUSSIAN_WORD})([^,]+?),? (?:д\.? ?|дом )?(\d+\w?)(?= *(?:[,/к]|$))"
)
_PHONE = re.compile(rf"(?:(?:\+|\b00)\W?(?:{COUNTRY_CODE}))?([-\d ()./]{{6,}}\d)")
_BETWEEN_PHONES = re.compile(r"((?:\d[- ().]*){7,})/(?=(?:\W*\d){7})")
_FEW_PHONES = 10_000  # among more, over one in a thousand numbers of seven digits would be somebody's
_PROFILE = re.compile(r"(?:https?://)?[\w.-]+\.[a-z]{2,}(?:/[^/\s]+)*?/@?([\w.-]{4,})/?(?:\?\S*)?")
_MAY_BE_A_DATE = re.compile(r"\w{1,9}[-/. ]+\w{1,9}[-/., ]+\d{1,4}(?:[T ]\d.*)?$|(?:19|20)\d{6}$")
_ORDINALS = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}
_ROT13 = bytes.maketrans(ascii_letters.encode(), b"nopqrstuvwxyzabcdefghijklm" * 2)


def _with_umlauts(forms: list[str]) -> list[str]:
    """Müller is also written Mueller, and the other way round."""
    if not (joined := "\0".join(forms)).isascii():
        other = joined.lower().replace("ä", "ae").replace("ö", "oe").replace("ü", "ue").replace("ø", "oe")
    else:
        other = joined.replace("ae", "a").replace("oe", "o").replace("ue", "u")
    return forms if len(other) == len(joined) else forms + other.split("\0")


def _names(value: str) -> list[str]:
    if not _COMPOUND.search(value):
        return _name(value)
    # What looks like a degree may be a given name in capitals, so the whole cell stays.
    return [form for name in dict.fromkeys([*names_in(value), value]) for form in _name(name)]


def _name(value: str) -> list[str]:
    if "^" in value:  # HL7 has FAMILY^GIVEN^MIDDLE
        value = value.replace("^", ",", 1).replace("^", " ")
    family, _, given = value.partition(",")
    words = f"{given} {family}".lower().split()
    if "." in value or not TITLES.isdisjoint(words):
        words = [word for word in words if word.strip(".") not in TITLES]
    if words and words[0] >= "⺀":
        return [name] if len(name := "".join(words)) > 1 else []
    if len(words) < 2 or len(words[-1]) < 2 or (ORDINARY.issuperset(words) and NEVER_NAMES & {*words}):
        return []
    first, *middle, last = words
    forms = [" ".join(words), " ".join([last, first, *middle])]
    if middle:
        forms += [f"{first} {last}", f"{last} {first}", " ".join([*middle, last, first])]
        forms.append(f"{first} {middle[0][0]} {last}")
        if last.endswith(("ич", "вна", "чна")):  # a patronymic, after the family name and the given one
            forms += [f"{middle[0]} {first}", f"{first} {middle[0]}"]
        elif len(middle) == 1 and len(middle[0]) > 3:  # the first of two surnames
            forms.append(f"{first} {middle[0]}")
    return _with_umlauts(forms)


def _streets(value: str) -> list[str]:
    if not value.isascii() and _NOT_LATIN.search(value):
        if value[0] >= "⺀" or _JAPANESE_BLOCK.search(value):  # a postal code may come first
            return _east_asian_streets(value)
        if found := _RUSSIAN_STREET.search(value.lower()):
            return _russian_streets(*found.groups())
    line = value.lower().replace(" |", ",").strip(" ,\n")
    if _ONE_STREET.fullmatch(line) or _ONE_STREET.fullmatch(line := _UNIT.sub("", line).strip(" ,\n")):
        return _street(line)
    place = _PLACE_FIRST.match(line)
    later = [line[place.end() :]] if place else []
    later += [found[0] for found in _STREET.finditer(line) if found.start()]
    is_no_street = later and re.match(r"\d{5} [^ ,]+,|[^\d,]+, *\d+\w? [^\W\d]+ ", line)
    return [
        form for start in dict.fromkeys(later if is_no_street else [line, *later]) for form in _street(start)
    ]


def _russian_streets(street: str, number: str) -> list[str]:
    """A street's name is often an ordinary word, so the word for street or for house must be there too."""
    name = re.sub(_RUSSIAN_WORD, "", street)
    named = [street, f"ул {name}", f"улица {name}", f"{name} ул", f"{name} улица"]
    forms = [f"{one} {house} {number}" for one in named for house in ("", "д", "дом")]
    return [*forms, f"{name} д {number}", f"{name} дом {number}"]


def _east_asian_streets(value: str) -> list[str]:
    """The whole address, and its street or block without the city, the building and the flat."""
    if found := _JAPANESE_BLOCK.search(value):
        town, area, block, house = found.groups("")
        return [value, f"{town}{area}-{block}-{house}", f"{town}{area}丁目{block}番{house}", found[0][1:]]
    found = _CHINESE_STREET.match(value)
    return [value, *(found.groups() if found else _KOREAN_STREET.findall(value))]


def _street(line: str) -> list[str]:
    """The forms of the street with which `line` starts."""
    if found := _NUMBER_FIRST.match(line):
        number, rest = found.groups()
        street = found[0] if (found := _UP_TO_STREET_WORD.match(rest)) else rest  # a city may follow it
    elif found := _NUMBER_LAST.match(line):
        street, number = found.groups()
    else:
        first = re.split("[,\n]", line)[0]  # a street without a number, or else the whole address
        whole = first if not _STREET_WORDS.keys().isdisjoint(first.split()) else line
        return [whole] if " " in whole and not ORDINARY.issuperset(whole.split()) else []
    start, _, last = street.rstrip(". ").rpartition(" ")
    other = _STREET_WORDS.get(last) or (f"{last}asse" if last.endswith("str") else _ASSE.sub("str", last))
    forms = [f"{number} {start} {last}", f"{start} {last} {number}", f"{number} {start} {other}"]
    if last in _STREET_WORDS and line[0].isdigit():  # English: the rarest forms are left out
        first, _, name = start.partition(" ")
        if name and (direction := _DIRECTIONS.get(first.rstrip("."))):
            forms += [f"{number} {way} {name} {word}" for way in (direction, "") for word in (last, other)]
        return forms if line.isascii() else _with_umlauts(forms)
    forms = forms[:2] if other == last else [*forms, f"{start} {other} {number}"]
    return _with_umlauts(forms if line[0].isdigit() else forms[::-1])


def _phones(value: str) -> list[str]:
    """The last ten digits without a country code or a leading zero: every way of dialling ends in them."""
    value = _BETWEEN_PHONES.sub(r"\1;", value) if len(value) > 16 else value.removesuffix(".0")
    numbers = []
    for part in _PHONE.findall(value):
        number = part.encode().translate(None, b"- ()./").decode().lstrip("0")[-10:]
        if len(number) >= 7 and number.strip(number[0]):
            numbers.append(number)
    return numbers


def _phones_also_local(value: str) -> list[str]:
    numbers = _phones(value)
    return numbers + [f"{number[3:6]}-{number[6:]}" for number in numbers if len(number) == 10]


def _emails(value: str) -> list[str]:
    forms: list[str] = []
    for address in value.replace(",", " ").replace(";", " ").split():
        local, at, domain = address.partition("@")
        if at:
            spoken = f"{local} at {domain.replace('.', ' dot ')}"
            forms += address, f"{local} at {domain}", spoken
            forms += [spoken.replace(".", " dot ")] if "." in local else ()
    return forms


@lru_cache(maxsize=1 << 16)
def _dates(value: str, layouts: str = "date_forms") -> list[str]:
    """A date as given, and in the usual forms. 03/04/1990 is read both ways."""
    # Days or seconds since a day that is not stated.
    if re.fullmatch(r"-?(\d{5}|\d{9,})(\.\d+)?|-\d+", value):
        return []
    noise = r"[T ]\d\d:.*|(?<=[A-Za-z]{3})[a-z]+|(?<=\d)(st|nd|rd|th)( of)?|[-/.,]"
    forms, plain = [value], re.sub(noise, " ", value).strip()
    plain = re.sub(r"^(\w\w?\w? +\w+ +)(\d\d)$", lambda m: f"{m[1]}{19 + (m[2] < '30')}{m[2]}", plain)
    for layout in _LISTS["dates"]:
        with suppress(ValueError):
            date = datetime.strptime(plain, layout)
            german = _LISTS["months"].split()[date.month - 1]
            nth = f"{date.day}{_ORDINALS.get(date.day, 'th')}"
            forms += [form.format(date, german=german, nth=nth) for form in _LISTS[layouts]]
    return list(dict.fromkeys(forms))


def reworded(cell: str) -> list[str]:
    """Return how a reply may put a date or a profile's link. Such a form alone does not point to a person.

    >>> "March 12" in reworded("2027-03-12 14:30"), reworded("https://example.org/in/ada-q/")
    (True, ['ada-q'])
    """
    if link := _PROFILE.fullmatch(cell):
        return [link[1]]
    return [*_dates(cell), *_dates(cell, "day_forms")] if _MAY_BE_A_DATE.match(cell) else []


def _ids(value: str) -> list[str]:
    """Each line, and a number also without its leading zeros, unless it may then be a year."""
    lines = [line for line in value.splitlines() if len(line) >= 3]
    return lines + [bare for one in lines if one[0] == "0" and len(bare := one.lstrip("0")) > 4]


def _passages(value: str) -> list[str]:
    """A note, its first words and each of its sentences, if they are long enough to be its own."""
    parts = [value, " ".join(value.split()[:8]), *re.split(r"[.!?;] |[\n\[(。！？；]", value)]
    return [part for part in dict.fromkeys(parts) if len(part.encode(errors="replace")) >= 30]


_BY_KIND: dict[Kind, Callable[[str], list[str]]] = {
    "name": _names,
    "email": _emails,
    "phone": _phones,
    "street": _streets,
    "birth_date": _dates,
    "id": _ids,
    "text": _passages,
}


def spellings(column: Column, first: int, end: int) -> tuple[list[str], list[int]]:
    """Return the spellings of a range of people's values, and the person of each.

    >>> spellings(Column("name", "name", ["Quill, Prof. Ada"]), 0, 1)
    (['ada quill', 'quill ada', 'lliuq ada', 'nqn dhvyy'], [0, 0, 0, 0])
    """
    spell, is_name, forms, people, usual = _BY_KIND[column.kind], column.kind == "name", [], [], {}
    if column.kind == "phone" and len(column.values) <= _FEW_PHONES:
        spell = _phones_also_local
    for person, value in enumerate(column.values[first:end], first):
        if value and (found := spell(value)):
            if is_name and len(value) < 15:  # too short for base64 to be told from a word
                found.append(b2a_base64(value.encode(errors="replace")).decode())
            forms += found
            people += [person] * len(found)
            if len(found[0]) >= 8 and not value.isdigit():
                usual[person] = found[0].replace("\0", " ")
    if joined := "\0".join(usual.values()):  # the usual spelling also stands backwards and in ROT13
        forms += reversed(joined[::-1].split("\0"))
        forms += joined.encode(errors="replace").translate(_ROT13).decode().split("\0")
    return forms, [*people, *usual, *usual]
