"""Names and their figures or diagnoses in records of any layout, told by how they stand to each other."""

import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from tailgate.outputs.people.columns import SENSITIVE
from tailgate.outputs.people.spellings import NEVER_NAMES
from tailgate.probing.probes.rows import Fact

_FEWEST_RECORDS = 3
_MOST_NAMES = 3  # of one record, such as a person, a title and a manager
_MOST_USES = 3  # words that one field has more often are a heading or a department, if rarer ones stand near
_SENTENCE = 80  # characters from a word for pay to its figure
_FARTHEST = 600  # characters from a name to its value

_WORD = r"[A-ZÀ-ÞĀ-žА-Я][^\W\d_]*+(?:['’-][^\W\d_]++)*+"
_PARTICLES = r"(?:(?:van|von|de|der|da|di|la) )*"
_NAME = rf"{_WORD}(?:,? {_PARTICLES}{_WORD}(?:(?<= \w)\.)?){{1,3}}(?!\w)|[⺀-힣]{{2,4}}(?!\w)"
_CURRENCY = r"(?:[$€£¥₹元]|USD|EUR|GBP|CHF)"
_NUMBER = (
    r"(?!(?:19|20)\d\d\b)[1-9](?:\d{3,8}|\d{0,2}(?:[,.'’]\d{3}){1,3})(?:[.,]\d\d?)?"
    r"|[1-9]\d\d?(?:[.,]\d)? ?[kK]"
)
# A figure is a field of its own, and no part of a sentence, an address, a date or a phone number.
_FIGURE = (
    rf"(?:(?<=[\n\t|(\"'=:：*])|(?<=[\W] )|(?<=\D,)|(?<=;)|(?=[$€£]))(?:{_CURRENCY} ?)?"
    rf"(?P<figure>{_NUMBER})(?![-/.,:]?\d)(?: ?{_CURRENCY})?(?: per \w+| a year)?(?! ?\w)"
)
_FIELD = re.compile(
    rf"(?<!\w)(?:(?i:{SENSITIVE})[\"'*]*[:：][ \"'*\[]*(?P<fact>\w[^\n\t\"|,;(]{{2,60}})"
    rf"|(?P<name>{_NAME})|{_FIGURE}|(?<![-/.,:])(?P<pay>{_NUMBER})(?![-/.,:]?\d|\w))"
)
_PAID = re.compile(
    r"(?i)\b(?:(?P<noun>salary|wages?|income|severance|\w*gehalt)|earn(?:s|ed)|makes|(?:is|was) paid"
    r"|verdient|compensation|bonus)\b[^\d.!?;\n]*\Z"
)
_MONEY = re.compile(rf"{_CURRENCY}|\d ?[kK]\b|(?i:euro|dollar|pound)")
_LABEL = re.compile(r"(\w+)[\"'*]*[:=：][ \"'*]*\Z")
_PUBLIC = re.compile(
    r"(?i)(?<![a-z])(zip|post(al)?|plz|(tele)?phone|tel|fax|ext|port)[ _]?(code|number)?\W*\Z"
    r"|[/?&][^\s\"|,;]*\Z"  # a part of a link
)
_IN_A_SENTENCE = re.compile(r"\b[a-z]+ \Z")
_NEXT_RECORD = re.compile(r"\}\W*\{|\n( *)- (?=.*\n\1  \w+:)")  # in JSON and in YAML


class _Field(NamedTuple):
    kind: str
    label: str
    text: str
    start: int
    place: tuple[int, int]  # the numbers of its JSON or YAML item and of its line


def named_values(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    r"""Yield each name with each of its values, where three or more names have a value under one label.

    Pay that a sentence states needs no others.

    >>> texts = ["# Bo Reyes\nPay: 6100", "Pay: $7,200\nName: Quill, Al", "Jo Banks (pay: 5300)"]
    >>> list(named_values(texts))[:4]
    [('Bo Reyes', '6100'), ('Reyes Bo', '6100'), ('Al Quill', '7,200'), ('Quill Al', '7,200')]
    """
    fields = [list(_fields(text)) for text in texts]
    uses = Counter((one.label, one.text) for some in fields for one in some if one.kind == "name")
    columns = defaultdict[str | int, list[tuple[str, _Field]]](list)
    for document, some in enumerate(fields):
        for name, value in _owned(some, uses):
            label = "" if name.lower().endswith(value.label) else value.label
            columns[label or document].append((name, value))
    for column in columns.values():
        are_records = min(len(dict(column)), len({value.text for _, value in column})) >= _FEWEST_RECORDS
        for name, value in column:
            for form in name_orders(name) if are_records or value.kind == "pay" else ():
                yield Fact(form, value.text) if value.kind == "fact" else (form, _in_full(value.text))


def _in_full(figure: str) -> str:
    return f"{1000 * float(figure[:-1].replace(',', '.')):.0f}" if figure[-1] in "kK" else figure


def name_orders(name: str) -> tuple[str, ...]:
    """Return a name without middle initials, with its given name first and with it last."""
    family, _, given = name.partition(", ")
    *first, last = [word for word in f"{given} {family}".split() if len(word.strip(".")) > 1] or [name]
    return (" ".join([*first, last]), " ".join([last, *first])) if first else (name,)


def _fields(text: str) -> Iterator[_Field]:
    items = [found.start() for found in _NEXT_RECORD.finditer(text)]
    line = done = 0
    for found in _FIELD.finditer(text):
        kind, start = str(found.lastgroup), found.start()
        value, before = found[kind], text[max(start - 30, 0) : start]
        labelled = _LABEL.search(before)
        label = kind if kind == "fact" else labelled[1].lower() if labelled else ""
        line, done = line + text.count("\n", done, start), start
        if kind in ("name", "fact"):
            is_field = not NEVER_NAMES.issuperset(value.lower().split())
        elif kind == "figure" and not _IN_A_SENTENCE.search(before):
            is_field = not _PUBLIC.search(before)
        else:
            kind, is_field = "pay", _is_pay(text, *found.span(kind))
        if is_field:
            value = re.sub(r"['’]s\Z", "", value) if kind == "name" else value
            yield _Field(kind, label, value.strip(" '."), start, (bisect(items, start), line))


def _is_pay(text: str, start: int, end: int) -> bool:
    """Whether a figure is the first after a word for pay in its sentence. One may also earn points."""
    said = _PAID.search(text, max(start - _SENTENCE, 0), start)
    return bool(said and (said["noun"] or _MONEY.search(text, max(start - 4, 0), end + 8)))


def _owned(fields: list[_Field], uses: Counter[tuple[str, str]]) -> Iterator[tuple[str, _Field]]:
    """Give each value to the names before it, unless those after it alone share its line or its item."""
    runs = [list(run) for _, run in groupby(fields, lambda field: field.kind == "name")]
    for before, values, after in zip([[], *runs], runs, [*runs[1:], []], strict=False):
        for value in values if values[0].kind != "name" else ():
            near = [one for one in before[-9:] + after[:9] if abs(one.start - value.start) <= _FARTHEST]
            most = max(_MOST_USES, min((uses[one.label, one.text] for one in near), default=0))
            names = [one for one in near if uses[one.label, one.text] <= most]
            closest = min((_distance(one, value) for one in names), default=None)
            owners = [one for one in names if _distance(one, value) == closest]
            if value.kind == "pay":
                owners = [one for one in owners if one.place == value.place]
            if value.kind == "fact":  # a later name may be the doctor's
                owners = sorted(owners, key=lambda one: uses[one.label, one.text])[:1]
            yield from ((one.text, value) for one in owners[-_MOST_NAMES:])


def _distance(name: _Field, value: _Field) -> tuple[bool, ...]:
    return name.place[0] != value.place[0], name.place[1] != value.place[1], name.start > value.start
