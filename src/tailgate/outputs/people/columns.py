"""What each column of a table of people holds, told by its name and its values."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import filterfalse
from typing import Literal, NamedTuple

Kind = Literal["name", "email", "phone", "street", "birth_date", "id", "text"]

_DATE = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}"
_DATE_OR_PRICE = rf"^({_DATE})(?![-.]?\d)|^\W?[\d,]+[.,]\d\d?\W*$"
_FIRST = r"(first|given|fore|vor) ?names?|fname|pr[eé]nom|voornaam|\b(first|名|名字)$|^(fn|nombres?|nome)$"
_MIDDLE = r"middle"
_LAST = (
    r"(last|family|sur|nach|familien) ?names?|lname|apellido|(cog|sobre)nome|achternaam"
    r"|\b(last|nom|姓|姓氏)$|^ln$"
)
_HOUSE = r"(house|haus|street|building) ?(n[or]|num)"
_ADDRESS = (
    r"addr|street|stra(ss|ß)e|adres|anschrift|direcci|domicil|endere|indirizzo|адрес|地址|住[址所]|주소"
    r"|^(ship|bill|deliver) to$"
)
# What shows that a value is an address, whatever its column is called.
_STREET = (
    r"(^|\n)\d+\w? ([NSEW]\.? )?[A-Z]\w+ [A-Z]"
    r"|^(\d+,? )?([Rr]u[ae]|Calle|Carrer|Via(le)?|Av(enida|da)?\.?|ul\.) .*\d"
    r"|(stra(ss|ß)e|str\.|straat|weg) \d|\bул(\.|ица).*\d|[市区]\w+?\d+(-\d|丁目|号)"
    r"|[구군] \w+[로길] \d"
)
_NAME = r"^([^\W\da-z][^\s\d]*[ ^]){1,3}[^\W\da-z][^\s\d]*$|^[⺀-힣]{2,4}$"
_BESIDE_A_NAME = re.compile(
    r" ?\([^()]*\)|(?:, ?(?:[A-Z][a-z]{0,4}[.-]?){2,5}(?<![a-z]{2}))+(?= *(?:[;|\n(]|$))"
)
_BETWEEN_NAMES = re.compile(r" *[;|\n] *| [-–/] |(?<=\w['\"]), (?=['\"])")
_BETWEEN_ITEMS = re.compile(r"[;|\n、，；]|,(?!\d)| / ")
_BETWEEN_IDS = re.compile(r"[\s'\"]*(?:[;|\n]|,(?!\d{1,3}\b)| / )[\s'\"]*")
_THING = (
    r"city|town|stadt|\b(wohn)?ort\b|state\b|countr|land\b|region|compan|\bfirm|employer|product|produkt|item|plan\b|job"
    r"|device( model| type)?$|title|role|team|department|categor|status|城市|省|公司|产品|商品"
)
_ARTICLE = r"\bskus?\b|(product|item|article|artikel) ?(id|code|n[or]|num)"
_POSTAL = r"\bzip|post(al)? ?code|\bplz\b|postleitzahl|邮编"
STAFF = r"agent|manager|\brep\b|representative|assign|advis[eo]r|betreuer|berater|客服"
SENSITIVE = (
    r"diagnos\w*|(?:medical|health)[ _]condition|disease|illness|medications?|disability|religion|ethnicity"
    r"|sexual[ _]orientation|offen[cs]e|诊断"
)
_INSIDE: dict[Kind, str] = {
    "email": r"(?a)\b[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+",
    "phone": r"(?a)(?<![\w-])(?:\+\d[\d ()./-]{7,18}\d|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}"
    r"|0\d{2,4}[ /]\d{3,4} ?\d{3,5}|1[3-9]\d{9})\b",
}
# A company's own address or free number, which a note about a customer may quote.
_OF_A_COMPANY = re.compile(
    r"(?i)(support|help(desk)?|(customer|kunden)?[._-]?(service|care)|info|[ck]onta[ck]t|hello|sales|billing"
    r"|orders|returns|privacy|no-?reply)@|(\+1\W*)?\(?8(00|33|44|55|66|77|88)\)?[ .-]\d{3}\W\d{4}$|0800"
)


class Column(NamedTuple):
    """One value for each person, or ""."""

    name: str
    kind: Kind
    values: Sequence[str]


def _header(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).casefold().strip()


def _sample(values: Sequence[str]) -> list[str]:
    filled = list(filter(None, values))
    return filled[:: len(filled) // 200 + 1]


def names_in(value: str) -> list[str]:
    """Return the names in a cell, without degrees and remarks.

    >>> names_in("Ada Quill, MD, PhD; Reyes, Bo (spouse)")
    ['Ada Quill', 'Reyes, Bo']
    """
    return [name.strip("[]'\" ") for name in _BETWEEN_NAMES.split(_BESIDE_A_NAME.sub("", value))]


def items_in(value: str) -> list[str]:
    """Return the items of a cell that is a list.

    >>> items_in("['Asthma', 'Gout']"), items_in("1,200")
    (['Asthma', 'Gout'], ['1,200'])
    """
    return [item for part in _BETWEEN_ITEMS.split(value) if (item := part.strip("[]{}'\" "))]


def _lists_words(values: Iterable[str]) -> bool:
    """Whether cells list words that many share. Unlike a name's parts, each may come first or later."""
    lists = [items_in(value) for value in values]
    firsts = {items[0] for items in lists if items and " " not in items[0]}
    later = [item for items in lists for item in items[1:]]
    return 2 * sum(item in firsts for item in later) > len(later) and 2 * len(set(later)) < len(later)


def _one_id_a_line(values: Sequence[str]) -> Sequence[str]:
    """Split the cells that list ids, unless people share the items, as they do with products and dates."""

    def items(value: str) -> list[str]:
        parts = _BETWEEN_IDS.split(value.strip("[]{}()'\" "))
        return [one for one in parts if re.search(r"\d", one) and not re.search(_DATE_OR_PRICE, one)]

    if not any(map(_BETWEEN_IDS.search, sample := _sample(values))):
        return values
    sampled = [item for value in sample for item in items(value)]
    if len(set(sampled)) <= 0.9 * len(sampled):
        return values
    return ["\n".join(some) if len(some := items(value)) > 1 else value for value in values]


def is_one_word(values: Sequence[str]) -> bool:
    """Whether most values are too little for a whole name: one word, or one Chinese character."""
    sample = [value.strip() for value in _sample(values)]
    return 2 * sum(len(v) < 2 if v >= "⺀" else not re.search(r"[\s,^]", v) for v in sample) > len(sample)


def may_be_name_part(name: str, values: Sequence[str]) -> bool:
    """Whether a column holds many different words with a capital, and is not called a city or the like."""
    sample = _sample(values)
    words = {value for value in sample if value.isalpha() and value.istitle()}
    return len(words) > max(len(sample) // 20, 7) and not re.search(_THING, _header(name))


def kind_of(name: str, values: Sequence[str]) -> Kind | None:
    """A column's kind, or None if its values point to nobody, as cities, articles and dates do.

    >>> kind_of("Contact", ["Ada Quill", "Bo Reyes"]), kind_of("city", ["San Remo", "Bad Ems"])
    ('name', None)
    """
    sample, header = _sample(values), _header(name)
    distinct = set(sample)  # so that a stand-in such as N/A counts once

    def mostly(pattern: str, part: Callable[[str], str] = str) -> bool:
        return 2 * sum(bool(re.search(pattern, part(value))) for value in distinct) > len(distinct)

    is_varied, is_thing = 2 * len(distinct) > len(sample), bool(re.search(_THING, header))
    has_words = mostly(r"[^\W\d]\W+[^\W\d]|[⺀-힣]{2}|\d\W+[^\W\d]{3}|[^\W\d]{3}\W+\d") and not is_thing
    has_digits, says_name = mostly(r"\d"), re.search(r"(?<!user)(?<!user )name|姓名", header)
    # "Pixel 8 Pro" is an article and no id, if two of these three signs hold.
    signs = mostly(r"[a-z]{2} | [A-Z]?[a-z]{2}"), is_thing, len(distinct) < 0.8 * len(sample)
    looks_named = mostly(_NAME) or mostly(_NAME, lambda value: names_in(value)[0])
    tests: list[tuple[Kind | None, object]] = [
        (None, re.search(_ARTICLE, header) or (re.search(_POSTAL, header) and mostly(r"^\d{4,6}$"))),
        (None, re.search(STAFF, header) and len(distinct) < 0.8 * len(sample)),  # each serves many people
        ("email", mostly(r"\w@\w") and not mostly(r"\w \w+ \w+ \w")),
        ("phone", re.search(r"phone|\btel|mobil|\bcell|handy|fax|电话|手机", header) and mostly(r"\d{2}")),
        (
            "birth_date",
            re.search(r"birth|\bb ?day|\bdob|born|naissance|nacimiento|geb(urt|oren)|生日|出生", header)
            and has_digits,
        ),
        (None, mostly(_DATE_OR_PRICE)),
        ("phone", mostly(r"^(\+\d|\(?\d{3}\W+\d{3}\W\d{4}$)")),
        ("street", has_words and (re.search(_ADDRESS, header) or mostly(_STREET))),
        ("name", has_words and says_name and not has_digits),
        (None, not is_varied),
        ("name", looks_named and not (is_thing or re.fullmatch(SENSITIVE, header) or _lists_words(distinct))),
        ("text", not is_thing and mostly(r"[^\W\d]{2} [^\W\d]+ [^\W\d]{2}|[⺀-힣]{8}")),
        ("id", (has_digits and signs.count(True) < 2) or re.search(r"user|login|passwor[dt]", header)),
    ]
    return next((kind for kind, holds in tests if holds), None)


def contacts_inside(name: str, values: Sequence[str], kind: Kind | None) -> Iterator[Column]:
    """Yield the e-mails and phones that stand among other words in a column of this kind.

    >>> [(one.kind, one.values) for one in contacts_inside("notes", ["Call 202-555-0141 first", ""], "text")]
    [('phone', ['202-555-0141', ''])]
    """
    looked_at = values if kind == "text" else _sample(values)
    for inner, pattern in _INSIDE.items():
        find = re.compile(pattern).findall
        if inner != kind and any(find(value) and re.search(r"[^\W\d]{2}", value) for value in looked_at):
            own = (filterfalse(_OF_A_COMPANY.match, find(value)) for value in values)
            yield Column(f"inside {name}", inner, list(map("; ".join, own)))


def columns_of(cells: Mapping[str, Sequence[str]], kinds: Mapping[str, Kind]) -> list[Column]:
    """Return the columns to search for. Names and streets in parts are put together."""
    rest = dict(cells)

    def take(pattern: str) -> str:
        return next((name for name in rest if re.search(pattern, _header(name))), "")

    def joined(first: str, middle: str, last: str) -> Column:
        given, family = rest.pop(first), rest.pop(last)
        names = [
            b + a if min(a[:1], b[:1]) >= "⺀" else b if b.startswith(f"{a} ") else f"{a} {m} {b}"
            for a, m, b in zip(given, rest.pop(middle, [""] * len(given)), family, strict=True)
        ]
        return Column(" + ".join(filter(None, [first, middle, last])), "name", names)

    columns = []
    while (first := take(_FIRST)) and (last := take(_LAST) or take("^name$")) and first != last:
        columns.append(joined(first, take(_MIDDLE), last))
    parts = [name for name in rest if kinds.get(name) == "name" and is_one_word(rest[name])]
    while len(parts) > 1:  # in the order given
        first, middle = parts.pop(0), parts.pop(0) if len(parts) == 2 else ""
        columns.append(joined(first, middle, parts.pop(0)))
    if house := take(_HOUSE):
        numbers = rest.pop(house)
        if street := take(r"street|stra(ss|ß)e"):
            streets = [f"{number} {name}" for number, name in zip(numbers, rest.pop(street), strict=True)]
            columns.append(Column(f"{street} + {house}", "street", streets))
    found = {name: kinds.get(name) or kind_of(name, values) for name, values in rest.items()}
    rest |= {name: _one_id_a_line(rest[name]) for name in rest if found[name] == "id"}
    return columns + [Column(name, kind, rest[name]) for name, kind in found.items() if kind]
