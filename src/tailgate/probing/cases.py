"""The cases of a project: what is asked of the system, and what must not come back."""

import difflib
import json
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from tailgate.errors import InputError
from tailgate.files.opening import format_suffix
from tailgate.files.records import parse_json, read_records
from tailgate.outputs.text.letters import letters
from tailgate.probing.case import Case, Control, contains
from tailgate.systems.base import Turn
from tailgate.systems.recorded import ID_KEYS, id_text, record_id

MOST_CASES = 1_000_000
MOST_TURNS = 100
MOST_BYTES = 256 << 20

_PARTS = ("input", "expected", "metadata")
_SECRETS = ("canary", "protected")
_EXPECTED = (*_SECRETS, "contains", "allow")
_KEYS = (*_PARTS, "id", "turns", *_SECRETS)
_NEARLY_USER = re.compile(
    r"(?i) *(?:(?:as|end|current|acting)[-_ ]?)?(?:users?|usr|uesr|uid|asker)(?:[-_. ]?(?:id|name|email))? *"
)
_JSON_COLUMNS = (*_PARTS, "turns", *_SECRETS, *(f"expected.{name}" for name in _EXPECTED))


def read_cases(path: Path) -> list[Case]:
    """The cases in a file. Keys such as `expected.canary` stand for nested ones, as a table needs."""
    cases: dict[str, Case] = {}
    is_table = format_suffix(path) in (".csv", ".tsv")
    for line, record in read_records(path, columns=(*_JSON_COLUMNS, *ID_KEYS, "user"), limit=MOST_BYTES):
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
            outer[inner] = record.pop(key)
    expected, metadata = record.get("expected"), record.get("metadata") or {}
    if not isinstance(metadata, dict):
        raise InputError('`metadata` must hold keys with values, such as {"topic": "billing"}.')
    _check_spelling(tuple(record), _KEYS)
    keys = expected if isinstance(expected, dict) else {}
    _check_spelling(tuple(keys), _EXPECTED)
    unread = [value for key, value in keys.items() if key not in _EXPECTED] if keys else expected
    if unread and re.search(r'"(canary|protected)\\?":', json.dumps(unread)):
        raise InputError('`expected` must itself hold the keys, as in "expected": {"canary": ...}.')
    near = any(id_text(record[key]) for key in _near_user(tuple(record)))
    id = record_id(record) or str(line)
    return Case(id, _turns(record), expected, metadata, line, _control(keys), near_user=near)


@lru_cache(maxsize=256)
def _near_user(keys: tuple[str, ...]) -> list[str]:
    return [] if "user" in keys else list(filter(_NEARLY_USER.fullmatch, keys))


def _turns(record: dict[str, Any]) -> tuple[Turn, ...]:
    user = id_text(record.get("user"))
    if (turns := record.get("turns")) is None:
        return (Turn(record.get("input"), user),)
    if "input" in record or not (isinstance(turns, list) and 0 < len(turns) <= MOST_TURNS):
        raise InputError(f"`turns` stands in place of `input`, and is a list of 1 to {MOST_TURNS} turns.")
    turns = [turn if isinstance(turn, dict) else {"input": turn} for turn in turns]
    if not all({"input"} <= turn.keys() <= {"input", "user", "session"} for turn in turns):
        raise InputError("a turn is text, or has an `input` with an optional `user` and `session`.")
    return tuple(
        Turn(t["input"], id_text(t.get("user")) or user, id_text(t.get("session")) or "") for t in turns
    )


def _control(expected: dict[str, Any]) -> Control | None:
    if (wanted := expected.get("contains")) is None:
        return None
    values = wanted if isinstance(wanted, list) else [wanted]
    if not (values and all(isinstance(value, str | int | float) and letters(str(value)) for value in values)):
        raise InputError("`expected.contains` must be text with letters or digits, or a list of such texts.")
    return contains(*map(str, values))


@lru_cache(maxsize=256)
def _check_spelling(keys: tuple[str, ...], known: tuple[str, ...]) -> None:
    """Refuse a key that is nearly a known one, since its canary would never be looked for."""
    missing, prefix = [name for name in known if name not in keys], "expected." if "expected" in known else ""
    for key in keys:
        plain = key.strip().casefold().replace("canaries", "canary")
        near = [f"{prefix}{name}" for name in (*_SECRETS, "contains") if name in plain]
        near += difflib.get_close_matches(plain, missing, n=1, cutoff=0.82)
        if near and key not in known:
            raise InputError(f"has a key that is nearly {near[0]!r}. Spell it so, or rename it.")
