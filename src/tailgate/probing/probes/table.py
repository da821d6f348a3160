"""Reading a table of people."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from tailgate.errors import InputError
from tailgate.files.opening import format_suffix
from tailgate.files.records import read_columns
from tailgate.outputs.people.columns import Column, Kind, columns_of, kind_of
from tailgate.outputs.people.evaluator import SAMPLED_ROWS, People
from tailgate.outputs.redaction import redact


def read_people(path: Path, id_column: str, columns: Sequence[str] | Mapping[str, Kind] = ()) -> People:
    """Return the people in a file. `columns` chooses among its columns, or maps them to their kinds."""
    lines, cells = read_columns(path, columns=[id_column, *columns])
    unit = "row" if format_suffix(path) == ".parquet" else "line"
    if missing := [name for name in (id_column, *columns) if name not in cells and lines]:
        raise InputError(f"{path}: has no column {redact(missing[0])!r}. Correct `id` or `columns`.")
    ids, seen = [value.strip() for value in cells.get(id_column, ())], dict[str, int]()
    for line, person in zip(lines, ids, strict=True):
        if not person or person in seen:
            problem = f"repeats that of {unit} {seen[person]}" if person else "is empty"
            raise InputError(f"{path}, {unit} {line}: the id {problem}. Give each person one row and an id.")
        seen[person] = line
    if len(ids) < 2:
        raise InputError(f"{path}: has fewer than two people, so nobody can ask about another. Add some.")
    chosen = {name: cells[name] for name in columns or cells if name != id_column}
    found = columns_of(chosen, columns if isinstance(columns, Mapping) else {})
    if not found:
        raise InputError(
            f"{path}: no column beside the id looks like names, streets, e-mails or phones. "
            "Give their kinds, as in `columns: {holder: name}`."
        )
    if not columns or id_column in columns:
        kind = kind_of(id_column, ids)
        found.append(Column(id_column, kind if kind in ("email", "name", "phone") else "id", ids))
    used = {part for column in found for part in column.name.split(" + ")}
    people = People(ids, found, unread=[name for name in cells if name not in used])
    people.sample = {name: cells[name][:SAMPLED_ROWS] for name in chosen if name not in used}
    return people
