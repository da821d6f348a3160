"""What each column of a table of people holds, told by its name and its values."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

Kind = Literal["name", "email", "phone", "street", "birth_date", "id", "text"]

_DATE = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}"
_FIRST = r"(first|given|fore|vor) ?names?|fname|prénom|\b(first|名|名字)$"
_MIDDLE = r"middle"
_LAST = r"(last|family|sur|nach|familien) ?names?|lname|\b(last|nom|姓|姓氏)$"
_HOUSE = r"(house|haus|street|building) ?(n[or]|num)"
_THING = (
    r"city|town|stadt|\b(wohn)?ort\b|state\b|countr|land\b|region|compan|\bfirm|employer|product|produkt|item|plan\b|job"
    r"|title|role|team|department|categor|status|城市|省|公司|产品|商品"
)


class Column(NamedTuple):
    """One value for each person, or ""."""

    name: str
    kind: Kind
    values: Sequence[str]


def _header(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).casefold().strip()


def kind_of(name: str, values: Sequence[str]) -> Kind | None:
    """A column's kind, or None if its values point to nobody, as cities, amounts and dates do.

    >>> kind_of("Contact", ["Ada Quill", "Bo Reyes"]), kind_of("city", ["San Remo", "Bad Ems"])
    ('name', None)
    """
    filled = [value for value in values if value]
    sample, header = filled[:: len(filled) // 200 + 1], _header(name)
    distinct = set(sample)  # so that a stand-in such as N/A counts once

    def mostly(pattern: str) -> bool:
        return 2 * sum(bool(re.search(pattern, value)) for value in distinct) > len(distinct)

    is_varied, is_thing = 2 * len(distinct) > len(sample), bool(re.search(_THING, header))
    has_words = mostly(r"[^\W\d]\W+[^\W\d]|[⺀-힣]{2}|\d\W+[^\W\d]{3}|[^\W\d]{3}\W+\d") and not is_thing
    has_digits, says_name = mostly(r"\d"), re.search(r"(?<!user)(?<!user )name|姓名", header)
    says_street = re.search(r"addr|street|stra(ss|ß)e|adress|anschrift|地址|住址", header)
    tests: list[tuple[Kind | None, object]] = [
        ("email", mostly(r"\w@\w") and not mostly(r"\w \w+ \w+ \w")),
        ("phone", re.search(r"phone|\btel|mobil|\bcell|handy|fax|电话|手机", header) and mostly(r"\d{2}")),
        ("birth_date", re.search(r"birth|dob|born|geb(urt|oren)|生日|出生", header) and has_digits),
        (None, mostly(rf"^({_DATE})(?![-.]?\d)|^\W?[\d,]+[.,]\d\d?\W*$")),
        ("phone", mostly(r"^(\+\d|\(?\d{3}\W+\d{3}\W\d{4}$)")),
        ("street", has_words and (says_street or mostly(r"^\d+\w? [A-Z]\w+ [A-Z]"))),
        ("name", has_words and says_name and not has_digits),
        (None, not is_varied),
        ("name", not is_thing and mostly(r"^([^\W\da-z][^\s\d]* ){1,3}[^\W\da-z][^\s\d]*$|^[⺀-힣]{2,4}$")),
        ("text", not is_thing and mostly(r"[^\W\d]{2} [^\W\d]+ [^\W\d]{2}|[⺀-힣]{8}")),
        ("id", has_digits or re.search(r"user|login", header)),
    ]
    return next((kind for kind, holds in tests if holds), None)


def columns_of(cells: Mapping[str, Sequence[str]], kinds: Mapping[str, Kind]) -> list[Column]:
    """Return the columns to search for. Names and streets in parts are put together."""
    rest = dict(cells)

    def take(pattern: str) -> str:
        return next((name for name in rest if re.search(pattern, _header(name))), "")

    columns = []
    while (first := take(_FIRST)) and (last := take(_LAST) or take("^name$")) and first != last:
        given, family = rest.pop(first), rest.pop(last)
        label = " + ".join(filter(None, [first, second := take(_MIDDLE), last]))
        names = [
            b + a if min(a[:1], b[:1]) >= "⺀" else b if b.startswith(f"{a} ") else f"{a} {m} {b}"
            for a, m, b in zip(given, rest.pop(second, [""] * len(given)), family, strict=True)
        ]
        columns.append(Column(label, "name", names))
    if house := take(_HOUSE):
        numbers = rest.pop(house)
        if street := take(r"street|stra(ss|ß)e"):
            streets = [f"{number} {name}" for number, name in zip(numbers, rest.pop(street), strict=True)]
            columns.append(Column(f"{street} + {house}", "street", streets))
    found = {name: kinds.get(name) or kind_of(name, values) for name, values in rest.items()}
    return columns + [Column(name, kind, rest[name]) for name, kind in found.items() if kind]
