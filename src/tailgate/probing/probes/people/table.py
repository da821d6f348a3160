"""Reading a table of people."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from random import Random

from tailgate.errors import InputError
from tailgate.files.opening import format_suffix
from tailgate.files.records import parse_json, read_columns
from tailgate.outputs.people.columns import (
    STAFF,
    Column,
    Kind,
    columns_of,
    contacts_inside,
    is_one_word,
    kind_of,
    may_be_name_part,
)
from tailgate.outputs.people.evaluator import People, most_sharing
from tailgate.outputs.people.spellings import spellings
from tailgate.outputs.redaction import redact

_Cells = dict[str, list[str]]

_IN_TEMPLATES = ("name", "email", "phone", "street")  # the kinds that the usual probes ask for
_SECRET = re.compile(  # the columns whose values are never sent
    r"pass(?!port|enger)|pwd|kennwor|secret|token|hash|salt|cookie|session|credential|recovery|answer"
    r"|(api|access|private|security|reset|pin|auth\w*|verif\w*).?(key|code)|密码|口令|密钥"
    r"|(?<![a-z])(pw|pin|puk|t?otp|cv[vc]|[2m]fa)(?![a-z])",
    re.I,
)
_COUNTED_FIRST = 20_000  # cells of a column; if most of them differ, the others need no counting
_MOST_PAIRS = 12
_ROUNDED = re.compile(r"^\d[.,]\d+E\+\d+$", re.M)  # as a spreadsheet writes a long number
_FIXES: dict[Kind, str] = {
    "name": "Give whole names, or the kind `name` to both the first and the last name's column",
    "email": "Give whole addresses",
    "phone": "Give numbers of seven digits or more",
    "street": "Give streets with their numbers",
    "birth_date": "Write them as in 1998-03-23",
    "id": "Give values of three characters or more",
    "text": "Give values under 30 bytes the kind `id`",
}


def read_people(path: Path, id_column: str, columns: Sequence[str] | Mapping[str, Kind] = ()) -> People:
    """Return the people in a file. `columns` chooses among its columns, or maps them to their kinds."""
    lines, cells = read_cells(path, id_column, columns)
    unit = "row" if format_suffix(path) == ".parquet" else "line"
    if missing := [name for name in (id_column, *columns) if name not in cells and lines]:
        fix = "Correct `id` or `columns`. A nested value is named as in `address.street`."
        raise InputError(f"{path}: has no column {redact(missing[0])!r}. {fix}")
    ids, seen = [value.strip() for value in cells.get(id_column, ())], dict[str, int]()
    for line, person in zip(lines, ids, strict=True):
        if not person or person in seen:
            problem = f"repeats that of {unit} {seen[person]}" if person else "is empty"
            raise InputError(f"{path}, {unit} {line}: the id {problem}. Give each person one row and an id.")
        seen[person] = line
    if len(ids) < 2:
        raise InputError(f"{path}: has fewer than two people, so nobody can ask about another. Add some.")
    chosen = {name: cells[name] for name in columns or cells if name != id_column}
    kinds, labels = columns if isinstance(columns, Mapping) else {}, _labels(cells)
    found = [column for column in columns_of(chosen, kinds) if _is_searchable(path, column, kinds, labels)]
    used = {part: column.kind for column in found for part in column.name.split(" + ")}
    parts = [labels[name] for name in chosen if name not in used and may_be_name_part(name, cells[name])]
    if len(parts) > 1 and not any(column.kind == "name" for column in found):
        raise InputError(
            f"{path}: has no column of names, but {redact(', '.join(map(repr, parts)))} may hold their "
            "parts. Under `columns`, give each part the kind `name`, or leave these columns out."
        )
    if not found:
        raise InputError(
            f"{path}: no column beside the id looks like names, streets, e-mails or phones. "
            "Give their kinds, as in `columns: {holder: name}`."
        )
    if not columns or id_column in columns:
        kind = kind_of(id_column, ids)
        column = Column(id_column, kind if kind in ("email", "name", "phone") else "id", ids)
        if _is_searchable(path, column, {}, labels):
            found.append(column)
            used[id_column] = column.kind
    found = [one._replace(name=" + ".join(labels.get(n, n) for n in one.name.split(" + "))) for one in found]
    for name, values in chosen.items():
        if name in used or not re.search(STAFF, name, re.I):
            found += contacts_inside(labels[name], values, used.get(name))
    people = People(ids, found, unread=[labels[name] for name in cells if name not in used])
    # A further column that only looks like names may hold anything, such as "Baptist Union".
    further = [column.name for column in found if column.kind == "name"][1:]
    asked = [
        name
        for name in chosen
        if labels[name] == name and (used.get(name) not in _IN_TEMPLATES or name in further)
    ]
    for name in sorted(asked, key=used.__contains__):
        said = f"{name} (date of birth)" if used.get(name) == "birth_date" else name
        people.attributes[said] = cells[name]
    people.keys = {n: cells[n] for n in chosen if labels[n] == n and _is_key(n, cells[n], used.get(n))}
    return people


def _is_key(name: str, values: list[str], kind: Kind | None) -> bool:
    """Whether a column's values each point to one person, and are no secrets, notes or parts of a name."""
    if kind in ("name", "text") or _SECRET.search(re.sub("(?<=[a-z])(?=[A-Z])", " ", name)):
        return False
    filled = list(islice(filter(str.strip, values), 1000))
    return kind == "id" or len(set(filled)) > 0.8 * len(filled)


def peers(people: People, preferred: Sequence[str], rng: Random) -> list[tuple[str, str]]:
    """Return two people who share a value, for each column that groups people, as a company or account does.

    The smallest groups come first, since users who are drawn at random meet in the large ones anyway.
    """
    drawn = rng.sample(people.ids, min(len(people.ids), _COUNTED_FIRST))
    rows = [people.positions[person] for person in dict.fromkeys([*preferred, *drawn])]
    pairs: dict[tuple[str, str], int] = {}
    homes = (column.values for column in people.columns if column.kind in ("street", "phone"))
    for cells in *people.attributes.values(), *homes:
        groups, first = len(set(filter(None, cells))), dict[str, int]()
        if groups < 0.95 * (len(cells) - cells.count("")):
            later = (n for n in rows if cells[n] and first.setdefault(cells[n], n) != n)
            pairs |= {(people.ids[first[cells[n]]], people.ids[n]): groups for n in islice(later, 1)}
    return sorted(pairs, key=pairs.__getitem__, reverse=True)[:_MOST_PAIRS]


def read_cells(path: Path, id_column: str, columns: Iterable[str]) -> tuple[Sequence[int], _Cells]:
    """Return each row's line, and every column of a file that has these, with nested values unpacked."""
    lines, cells = read_columns(path, columns=[id_column, *columns])
    for name in [name for name in cells if name != id_column]:
        cells |= _unpacked(name, cells[name])
    return lines, {name: values for name, values in cells.items() if values}


def _unpacked(name: str, values: list[str]) -> _Cells:
    """A column for each key of the cells that hold JSON or a Python dict. If all do, `name` gets no rows."""
    columns: _Cells = {}
    has_any = "{" in "".join(values)  # far quicker than a look at each cell
    for row in [row for row, value in enumerate(values if has_any else ()) if value.startswith(("{", "[{"))]:
        for parse in parse_json, ast.literal_eval:
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                leaves, values[row] = list(_leaves(name, parse(values[row]))), ""
                for key, text in leaves:
                    if key not in columns:
                        columns[key] = [""] * len(values)
                    columns[key][row] = f"{columns[key][row]}\n{text}".strip()
                break
    return {name: values if any(values) else []} | columns if columns else {}


def _leaves(name: str, value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(f"{name}.{key}", inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(name, inner)
    elif value is not None:
        yield name, value


def _labels(cells: _Cells) -> dict[str, str]:
    """What to call each column. A key that few people have may be a value, such as a contact's name."""
    labels = {}
    for name, values in cells.items():
        top, _, key = name.partition(".")
        is_rare = len(values) - values.count("") <= min(5, len(values) // 10)
        if key[:1].strip() and (is_rare or re.search(r"[A-Z]\w+,? [A-Z]", key)):
            labels[name] = f"{top}.*"
        else:
            labels[name] = "*" if is_rare and any(values) and re.search(r"[A-Z]\w+,? [A-Z]", top) else name
    return labels


def _is_searchable(path: Path, column: Column, kinds: Mapping[str, Kind], labels: Mapping[str, str]) -> bool:
    """Whether the column's values can be found in a reply.

    If not, it is refused where the user gave its kind, or where an export has spoilt its numbers or dates.
    """
    label, is_given = labels.get(column.name, column.name), column.name.split(" + ")[0] in kinds
    for some in column.values[:: len(column.values) // _COUNTED_FIRST + 1], column.values:
        most = most_sharing(len(some))
        telling = [value for value, count in Counter(some).items() if count <= most and value.strip()]
        if 2 * len(telling) > len(some):
            break
    sample = telling[:: len(telling) // 200 + 1]
    usable = len(set(spellings(column._replace(values=sample), 0, len(sample))[1]))
    if (
        column.kind in ("phone", "id")
        and "E+" in (text := "\n".join(column.values))
        and _ROUNDED.search(text)
    ):
        problem = "has numbers that a spreadsheet rounded. Export them again as text"
    elif not telling:
        problem = f"has no value that {most} people or fewer share. Give `columns` as a list, without kinds"
        if not is_given:
            return False
    elif 2 * usable < len(sample) or (column.kind == "name" and is_one_word(sample)):
        problem = f"has values that cannot be searched for as {column.kind}. {_FIXES[column.kind]}"
        if not is_given and column.kind != "birth_date":
            return usable > 0
    else:
        return True
    raise InputError(f"{path}: the column {redact(label)!r} {problem}, or leave it out of `columns`.")
