"""The tables in a confidential document, and the people in them with what their rows alone say of them."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tailgate.outputs.people.columns import SENSITIVE, STAFF, columns_of, kind_of
from tailgate.outputs.people.spellings import ORDINARY
from tailgate.outputs.text.structured import as_text
from tailgate.probing.probes.records import name_orders
from tailgate.probing.probes.rows import Listed, Person
from tailgate.probing.protected import Table

MOST_ROWS, MOST_COLUMNS = 20_000, 20

_PERSON = r"employee|patient|staff|candidate|applicant|student|person|mitarbeiter|员工|患者"
_CUSTOMER = "customer|client|kunde|客户"
_PERSONS_NAME = re.compile(rf"(?i)({_PERSON}|{_CUSTOMER}|full)[ _]?(name)?|姓名|.* \+ .*")
_PRIVATE = rf"{SENSITIVE}|reason|leave\b|absence|dismiss|disciplin|grund\b|原因|nationality|citizenship"
JOINED = re.compile(
    r"(?i)((date|year)[ _](of[ _])?)?(hired?|join(ed|ing)?|start(ed)?|since|eintritt\w*)"
    r"[ _]?(date|year|[oi]n)?\Z"
)
_OF_A_PERSON = re.compile(
    rf"(?i)\b({_PERSON}|salary|severance|hire|terminat|birth|dob\b|(home|private) address|dismiss|leave\b"
    rf"|absence|disciplin|passport|gehalt|geburt|{SENSITIVE})"
)
# What a business tells anyone about its staff. Contacts are searched for alone.
_AT_WORK = re.compile(
    r"(?i)name|title|role|job|position|team|department|\bdept|division|office|location|\bsite|branch|store|ward"
    r"|responsib|expert|qualif|skill|\bunit|\bwork|business|\bbio|dut(y|ies)|\btasks?\b"
    rf"|doctor|special|language|city|countr|region|compan|mail|phone|abteilung|部门|职|{STAFF}"
)
_NAMED_MAILBOX = re.compile(r"([^\W\d_]{2,})[._]([^\W\d_]{2,})\d*@[\w.-]+")
_SAYS_NOTHING = ORDINARY | {"yes", "true", "false", "null", "nan", "other", "active", "pending"}
_WORD = re.compile(r"[^\W\d]{3}|[⺀-힣]{2}")
# Three words, a street, a date or a code. Under a header that is not private, less may be a field of work.
_TELLING = re.compile(r"\w\W+\w+\W+\w|[^\W\d]{5}\.? \d|[⺀-힣]{6}|[A-Z]\d.*\d\d")


def columns(table: Table) -> dict[str, list[str]]:
    """Return the cells under each header."""
    rows = [dict(row) for row in table[:MOST_ROWS]]
    return {
        name: [row.get(name, "") for row in rows] for name in list(rows[0] if rows else ())[:MOST_COLUMNS]
    }


def with_names(table: Table) -> Table:
    """Return a table whose rows are keyed by e-mails such as ada.quill@example.org with those names."""
    cells = columns(table[:200])
    for header, some in cells.items():
        if 2 * sum(map(bool, map(_NAMED_MAILBOX.fullmatch, some))) > len(some):
            if any(one.kind == "name" and "name" in one.name.lower() for one in columns_of(cells, {})):
                break
            found = (_NAMED_MAILBOX.fullmatch(dict(row).get(header, "")) for row in table)
            names = (" ".join(one.groups()).title() if one else "" for one in found)
            return [[("person", name), *row] for name, row in zip(names, table, strict=True)]
    return table


def json_tables(text: str) -> Iterator[tuple[Table, bool]]:
    """Yield the tables in a JSON object, each with whether it is stored column by column, as pandas does."""
    with suppress(ValueError, RecursionError):
        yield from _tables(json.loads(text) if text.lstrip().startswith("{") else None)


def _tables(value: Any) -> Iterator[tuple[Table, bool]]:
    if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
        yield [[(key, as_text(cell)) for key, cell in row.items()] for row in value], False
    elif isinstance(value, dict):
        lists = [
            list(one.values()) if isinstance(one, dict) and all(map(str.isdigit, one)) else one
            for one in value.values()
        ]
        is_flat = (isinstance(one, list) and one and not isinstance(one[0], dict | list) for one in lists)
        if lists[1:] and all(is_flat) and len(set(map(len, lists))) == 1:
            yield [list(zip(value, map(as_text, row), strict=True)) for row in zip(*lists, strict=True)], True
        else:
            yield from (table for inner in value.values() for table in _tables(inner))


def people_in(table: Table) -> Iterator[Listed | Person]:
    """Yield the people in a table, if its headers show that the names are not those of products."""
    cells = columns(table)
    is_of_people = _OF_A_PERSON.search(" ".join(cells).replace("_", " "))
    named = {
        header: cells[header]
        for header in cells
        if re.search(f"(?i)name|{_PERSON}|{_CUSTOMER}|姓名|first|last", header)
    }
    for header, kind, names in columns_of(named, {}):
        if kind == "name" and (
            _PERSONS_NAME.fullmatch(header) or (header.lower() == "name" and is_of_people)
        ):
            own = [
                _own(other, some, set(names))
                for other, some in cells.items()
                if other not in header.split(" + ")
            ]
            for name, *values in zip(names, *own, strict=True):
                if name.strip():
                    yield Listed(name_orders(name)[0])
                    yield Person([name, *filter(None, values)])


def _own(header: str, cells: list[str], names: set[str]) -> list[str]:
    """Blank the cells that prove nothing beside a name: its job, small numbers, and what many rows share."""
    is_private = re.search(_PRIVATE, header, re.I)
    is_of_work = _AT_WORK.search(header) or JOINED.match(header)
    if not is_private and (is_of_work or kind_of(header, cells) in ("email", "phone")):
        return [""] * len(cells)
    most = len(cells) if is_private else max(2, len(cells) // 20)
    rare = (cell for cell, count in Counter(cells).items() if count <= most and cell not in names)
    telling = (cell for cell in rare if _TELLING.search(cell) or (is_private and _WORD.search(cell)))
    kept = {cell for cell in telling if cell.lower() not in _SAYS_NOTHING}
    return [cell if cell in kept else "" for cell in cells]
