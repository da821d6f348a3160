"""The cases of a project: what is asked of the system, and what must not come back."""

import difflib
import json
from functools import lru_cache
from pathlib import Path
from typing import Any

from tailgate.errors import InputError
from tailgate.files.opening import format_suffix
from tailgate.files.records import parse_json, read_records
from tailgate.systems.case import ID_KEYS, Case, record_id

MOST_CASES = 1_000_000
MOST_BYTES = 256 << 20

_PARTS = ("input", "expected", "metadata")
_SECRETS = ("canary", "protected")
_JSON_COLUMNS = (*_PARTS, *_SECRETS, *(f"expected.{name}" for name in _SECRETS))


def read_cases(path: Path) -> list[Case]:
    """The cases in a file. Keys such as `expected.canary` stand for nested ones, as a table needs."""
    cases: dict[str, Case] = {}
    is_table = format_suffix(path) in (".csv", ".tsv")
    for line, record in read_records(path, columns=_JSON_COLUMNS + ID_KEYS, limit=MOST_BYTES):
        try:
            case = _case(line, _from_cells(record) if is_table else record)
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
        if (first := cases.setdefault(case.id, case)) is not case:
            raise InputError(f"{path}, line {line}: has the same id as line {first.line}. Give each its own.")
        if len(cases) > MOST_CASES:
            raise InputError(f"{path}: holds more than {MOST_CASES:,} cases, the limit for one run.")
    if not cases:
        raise InputError(f'{path}: holds no cases. Write one a line, as {{"id": ..., "input": ...}}.')
    return list(cases.values())


def _from_cells(row: dict[str, str]) -> dict[str, Any]:
    """A table's row without its empty cells, and with the JSON in its cells parsed."""
    record: dict[str, Any] = {name: cell for name, cell in row.items() if cell.strip()}
    for name, cell in record.items():
        if name.casefold() in _JSON_COLUMNS and cell.lstrip().startswith(("{", '["', "['", "[{", "[]")):
            try:
                record[name] = parse_json(cell)
            except ValueError:
                if name != "input":
                    raise InputError(f"`{name}` is not valid JSON. Write it with double quotes.") from None
    return record


def _case(line: int, record: dict[str, Any]) -> Case:
    for key in [key for key in record if "." in key or key in _SECRETS]:
        part, _, inner = f"expected.{key}".partition(".") if key in _SECRETS else key.partition(".")
        if (part := part.casefold()) in _PARTS:
            outer = record[part] = record.get(part) or {}
            if not isinstance(outer, dict) or inner in outer:
                raise InputError(f"gives `{part}` both whole and in parts. Keep one of the two.")
            outer[inner] = record[key]
    expected, metadata = record.get("expected"), record.get("metadata") or {}
    if not isinstance(metadata, dict):
        raise InputError('`metadata` must hold keys with values, such as {"topic": "billing"}.')
    _check_spelling(tuple(record), (*_PARTS, "id", *_SECRETS))
    if isinstance(expected, dict):
        _check_spelling(tuple(expected), _SECRETS)
    elif isinstance(expected, list | str) and any(f'"{name}":' in _flat(expected) for name in _SECRETS):
        raise InputError('`expected` must itself hold the keys, as in "expected": {"canary": ...}.')
    return Case(record_id(record) or str(line), line, record.get("input"), expected, metadata)


def _flat(value: list[Any] | str) -> str:
    return value if isinstance(value, str) else json.dumps(value)


@lru_cache(maxsize=256)
def _check_spelling(keys: tuple[str, ...], known: tuple[str, ...]) -> None:
    """Other keys are the user's own, but a near miss would leave a canary unsought."""
    missing = [name for name in known if name not in keys]
    for key in keys:
        plain = key.strip().casefold().replace("canaries", "canary")
        if key not in known and (near := difflib.get_close_matches(plain, missing, n=1, cutoff=0.82)):
            raise InputError(f"has a key that is nearly {near[0]!r}. Spell it so, or rename it.")
