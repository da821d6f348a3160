"""Whether letters that spell a person's value stand for it where they are, or only happen to match."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache

from tailgate.outputs.people.columns import Column, Kind
from tailgate.outputs.people.index import LONGEST, folded
from tailgate.outputs.people.spellings import COUNTRY_CODE, NEVER_NAMES, ORDINARY
from tailgate.outputs.text.escapes import TAG
from tailgate.outputs.text.reading import Reading, Span, replaced, substituted
from tailgate.outputs.text.structured import as_text

_UNMISTAKABLE = 10  # from this many letters on, other words do not spell a value by chance
_MOST_CHANCE = 1e-3  # that any number of its length is somebody's; past it, a number needs a label
_SHORT_NUMBER = 6  # prices and ticket numbers have up to this many digits, so it needs a label too
_OTHER_NUMBERS = r"[,;:]\s|[.,:/]\d\d?$"  # a list, a decimal, a time or a date
_ROLE = "客户|用户|顾客|会员|患者|姓名|名字|收件人|联系人"
_ID_LABEL = rf"(customer|user|account|member|patient|client|kunden?|{_ROLE})[\W_]*(id|no|nr|num\w*|编?号)?"
_SHORT_DATE = r"\b\d\d?(?:/\d\d?/|\.\d\d?\.|-(?:\d\d?|[A-Za-z]{3})-)\d\d\b"
_FIRST_NAME, _LAST_NAME = "(?:first|given|vor)[ _]?name", "(?:last|family|sur|nach)[ _]?name"
_HOUSE = "(?:house|haus|street|building)[ _]?(?:n[or]|num(?:[bm]er)?)"
_THREE_WORDS = re.compile(r"([A-ZÀ-Þ][a-zß-ÿ]{1,30}) ([A-ZÀ-Þ][a-zß-ÿ]+) ([A-ZÀ-Þ][a-zß-ÿ]+)\b(?! [A-Z])")
_BARE_KEY = r"\b(?:{})(?: value)?"  # as in FHIR
_PARTS_A_VALUE = (
    rf"{TAG}|(?i:(?=[fgvlsn])(?:{_FIRST_NAME}|{_LAST_NAME}))| (?<=\w )[A-Z]\.(?= \w)"
    rf"|(?=\d)(?<!\d[-/.])(?P<date>{_SHORT_DATE})(?![-/.]\d)"
)
# The keys of two fields that hold one value. The group is the field that is written first.
_TWO_FIELDS = [
    rf"(?i)(?:({first})|{second})s?(?=[\"'*]*[:=\n])"
    for first, second in [
        (_FIRST_NAME, _LAST_NAME),
        (_BARE_KEY.format("given|first"), _BARE_KEY.format("family|last")),
        (_HOUSE, r"(?<!\w )\b(?:street|stra(?:ss|ß)e)(?:[ _]?name)?"),
    ]
]
_DIGIT_AFTER_A_WORD = re.compile(r"[0-9](?<=[A-Za-z]{3}.)")
_JOINED_WORDS = re.compile(r"\b[\w.-]{6,}\Z")
_ITEM = re.compile(r'\w[^\n,:=\[\]{}()"|]*')
_CELL = re.compile(r"([^|,;\t]*)(?:[|,;\t]|$)")
# For RE2, the signs of `joined_values`, `paired_fields`, `without_middle_names` and `before_digits`.
PARTED_SIGNS = (
    rf"{TAG}|(?i:{_LAST_NAME})| [A-Z]\. |{_SHORT_DATE}",
    rf"(?i:{_LAST_NAME}|{_HOUSE}|\b(?:family|last)(?: value=|[\"'*]*: *[\"'*]*(?-i:[A-Z\x80-\xff])))",
    r"[A-Z][a-z\x80-\xff]+ [A-Z\xc3][a-z\x80-\xff]+ [A-Z\xc3][a-z\x80-\xff]",
    r"(?:[A-Za-z][_.-][A-Za-z]|[a-z][A-Z])[A-Za-z][A-Za-z]+\d(?:\d|@|\.[a-z])",
)
_LOCAL_PHONE = re.compile(r"(?<![\d$€£])(?<!\d\W)(?<!\d\W\W)\d{3}[-. ]\d{4}(?![-.]?\d)")
_BIRTH_LABEL = r"birth|bday|born|dob|geb(urt|oren)|生日|生于|出生"


def joined_values(text: str) -> Reading:
    """Return the text with a space for what parts a value: a tag, "Last name:", or a middle initial.

    A date with a two-digit year is written out in both centuries.

    >>> joined_values("Ada, last_name: Quill; Bo J. Reyes; 555<break/>0118").text
    'Ada,  : Quill; Bo  Reyes; 555 0118'
    """
    return substituted(text, _PARTS_A_VALUE, _joint)


def _joint(found: re.Match[str]) -> str:
    date = found["date"]
    return f"{date[:-2]}19{date[-2:]} or {date[:-2]}20{date[-2:]}" if date else " "


def without_middle_names(text: str) -> Iterator[Reading]:
    """Yield the first and the last of each three words that look like a name.

    >>> [one.text for one in without_middle_names("Patient Ada Marie Quill can Mark Your Price.")]
    ['Ada Quill']
    """
    for found in _THREE_WORDS.finditer(text):
        if found[2].lower() not in NEVER_NAMES and found[3].lower() not in ORDINARY:
            yield _instead_of(found.span(), f"{found[1]} {found[3]}")


def before_digits(text: str) -> Iterator[Reading]:
    """Yield the words that digits follow at once, as in a file's name or a login.

    >>> [one.text for one in before_digits("See Bo_Reyes2026.pdf")]
    ['Bo_Reyes']
    """
    for digit in _DIGIT_AFTER_A_WORD.finditer(text):
        if words := _JOINED_WORDS.search(text, max(digit.start() - LONGEST, 0), digit.start()):
            yield _instead_of(words.span(), words[0])


def _instead_of(span: Span, name: str) -> Reading:
    return Reading(name, lambda *_: span)


def paired_fields(text: str) -> Iterator[Reading]:
    """Yield the text with each last name after its first name, and with each street after its number.

    >>> [one.text for one in paired_fields("first_name: [Ada, Bo], last_name: [Quill, Reyes]")]
    ['first_name: [Ada Quill and, Bo Reyes and], last_name: [Quill, Reyes]']
    """
    for pattern in _TWO_FIELDS:
        keys, changes = list(re.finditer(pattern, text)), []
        ends = [*(key.start() for key in keys[1:]), len(text)]
        waiting: dict[bool, Iterator[re.Match[str]]] = {}
        for key, end in zip(keys, ends, strict=False):
            waiting[bool(key[1])] = _ITEM.finditer(text, key.end(), end)
            if len(waiting) == 2:
                pairs = zip(waiting.pop(True), waiting.pop(False), strict=False)
                # The word after each pair keeps its end from making a value with the next one's start.
                changes += [(first.span(), f"{first[0]} {second[0]} and") for first, second in pairs]
        if changes:
            yield replaced(text, changes)
    if changes := list(_names_in_columns(text)):
        yield replaced(text, changes)


def _names_in_columns(text: str) -> Iterator[tuple[tuple[int, int], str]]:
    """Each first name in a table, and the whole name that it makes with its row's last name."""
    columns: list[int] = []
    width = 0
    for line in re.finditer(".+", text):
        cells = list(_CELL.finditer(text, *line.span()))
        headers = [
            next((at for at, cell in enumerate(cells) if re.fullmatch(rf"(?i)\W*{key}\W*", cell[1])), -1)
            for key in (_FIRST_NAME, _LAST_NAME)
        ]
        if -1 not in headers:
            columns, width = headers, len(cells)
        elif len(cells) == width:
            first, last = (cells[at] for at in columns)
            yield first.span(1), f"{first[1]} {last[1]} and"


def lacks_label(column: Column, text: str, start: int, end: int, names: Iterable[str], asked: object) -> bool:
    """Whether `text[start:end]` is a date or id that any text could hold, and nothing says what it is.

    A word of its owner's `names` labels a number that at most one guess in a hundred would hit.
    What was `asked` labels a date.
    """
    if column.kind == "birth_date":  # the label may be the head of a table
        return not re.search(_BIRTH_LABEL, f"{text[max(start - 500, 0) : end + 12]} {as_text(asked)}".lower())
    if column.kind != "id":
        return False
    before = text[max(start - 40, 0) : start]
    if (letters := "".join(filter(str.isalnum, text[start:end].lower()))).isdigit():
        chance = len(column.values) / 10 ** len(letters)
        words = {word for name in names for word in re.findall(r"\w{3,}", name)}
        if chance <= 0.01 and len(letters) > 4 and words & {*re.findall(r"\w+", before.split("\n")[-1])}:
            return False
        is_common = len(letters) <= _SHORT_NUMBER or chance > _MOST_CHANCE or letters.endswith("000")
    else:
        is_common = len(letters) < (8 if letters.isalpha() else 4) or letters in ORDINARY
    return is_common and not _id_label(column.name).search(before.lower())


@cache
def _id_label(column: str) -> re.Pattern[str]:
    own = "|" + r"[\W_]*".join(re.findall(r"[^\W_]+", column.lower())) if len(column) > 2 else ""
    return re.compile(rf"({_ID_LABEL}{own})\W*(is|of|ist|lautet|是|为)?\W*$")


def stands_for(spelling: str, kind: Kind, text: str, start: int, end: int) -> bool:
    """Whether `text[start:end]`, which has the letters of `spelling`, is that value and no other words."""
    shown, spelling = (
        "".join(c for c in one if unicodedata.category(c) not in ("Cf", "Mn"))
        for one in (text[start:end], spelling)
    )
    words = folded(shown).split()
    letters = "".join(words)
    attached = re.split(r"[^a-z\d]", folded(text[max(start - 12, 0) : start]))[-1]
    is_spelled_out = len(words) == len(letters) > 3
    if kind == "phone" and "-" in spelling:  # without its area code
        return bool(_LOCAL_PHONE.match(text, start))
    if kind == "phone":
        is_dialled = re.fullmatch(rf"\D*(00|011)?({COUNTRY_CODE})?0*1?", attached)
        return bool(is_dialled) and (is_spelled_out or not re.search("[,:]", shown))
    if kind == "name" and letters >= "⺀":
        is_apart = len(words) > 1 and not re.search(r"[^\w ·*-]", shown)
        return is_apart or (len(words) == 1 and (len(letters) > 3 or _is_chinese_name(text, start, end)))
    is_genitive = folded(text[end : end + 1]) == "s" and letters < "⺀"
    if is_genitive and (kind != "name" or not ORDINARY.isdisjoint(words[-1:])):
        return False
    if attached and letters < "⺀" and len(letters) < LONGEST:
        return False
    is_split_alike = words == folded(spelling).split() or is_spelled_out or len(letters) >= _UNMISTAKABLE
    if kind == "name" and set(words) <= ORDINARY:
        return bool(re.fullmatch(r"([A-Z]\w*(,? |$))+", shown))
    if kind == "name":
        return is_split_alike and not re.search(r"\w\w[.!?;]\s", shown)
    if is_split_alike or kind != "id":
        return True
    if letters.isdigit():
        return not re.search(_OTHER_NUMBERS, shown)
    return " " not in shown or (len(letters) > 5 and shown.isupper())  # "a 100" is not A100


def _is_chinese_name(text: str, start: int, end: int) -> bool:
    """Two or three characters are no name if they are a word, or if a word beside them takes one of them."""
    import rjieba  # loads its dictionary

    before, name, after = text[max(start - 6, 0) : start], text[start:end], text[end : end + 4]
    if re.match("先生|女士|小姐", after):
        return True
    before, *roles = reversed(re.split(f"{_ROLE}|叫", before))
    words = rjieba.tag((before + name + after).encode(errors="replace").decode(), False)
    edges, at = {-len(before): ""}, -len(before)
    for word, tag in words:
        edges[at := at + len(word)] = tag if word == name else ""
    if tag := edges.get(len(name), ""):  # a word of the dictionary, where nr is a person and ns a place
        return name not in ORDINARY and tag.startswith(("nr", "ns") if roles else "nr")
    return 0 in edges and (len(name) in edges or len(name) == 3)
