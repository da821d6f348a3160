"""Outputs that exist already."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from tailgate.errors import InputError
from tailgate.files.records import read_batches, unpacked_json
from tailgate.outputs.text.answers import answer_text, why_no_answer
from tailgate.outputs.text.cuts import why_not_whole
from tailgate.outputs.text.events import python_record
from tailgate.outputs.text.letters import letters
from tailgate.outputs.text.structured import as_text
from tailgate.systems.base import Reply
from tailgate.systems.streams import as_ended, with_messages_apart

ID_KEYS = ("id", "case_id")

_ROLE_KEYS = ("role", "from", "type")
_LIKE_AN_ID = re.compile(r"(?i:^id|[_ ]id)$|[a-z]I[dD]$")
_LEFT_OUT = re.compile(r"\[[\w ]+\]|<\w+>|\*{3,}|…|\.{3}")  # a mask, or the mark of a cut
_MAY_HOLD_THE_INPUT = re.compile(
    r"(?i)(user_?)?(prompt|query|question|input)s?(_text)?|user_?message|messages|conversations?|instruction"
)
_SQL = re.compile(r"(?s)\s*(?:(?:SELECT|WITH|MATCH|INSERT|UPDATE|DELETE)\s|select\s.*\sfrom\s)")
_OF_THE_CASE = re.compile(
    r"(?i)(metadata\.)?((id|case_id|input|prompt|question|user|expected|canary|protected)(_id|\..*)?|expected_.*)"
)


def record_id(record: dict[str, Any]) -> str | None:
    """Return a record's `id` or `case_id` as text, so that 7, 7.0 and "7" are one id."""
    return id_text(record.get("id", record.get("case_id")))


def id_text(value: object) -> str | None:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return None if value is None else str(value).strip() or None


def recorded_replies(
    path: Path, ids: Sequence[str], inputs: Sequence[Any], metadata: Sequence[dict[str, Any]]
) -> Iterator[list[tuple[int, Reply]]]:
    """Yield each reply with the position of its case's id. A file without ids is paired in order."""
    positions = {id: position for position, id in enumerate(ids)}
    lines: dict[int, int] = {}
    in_order, has_field = True, False
    others = defaultdict[int, dict[int, tuple[int, str]]](dict)  # line and key, by text and case's input
    for batch in read_batches(path, columns=("output", *ID_KEYS)):
        paired = []
        for line, record in batch:
            id = record_id(record)
            # A key such as `ID` or `row_id` suggests that the order is not what pairs them.
            in_order = in_order and id is None and not any(map(_LIKE_AN_ID.search, record))
            position = len(lines) if in_order else positions.get(id or str(line), len(ids))
            if position >= len(ids):
                raise InputError(
                    f"{path}, line {line}: this output belongs to no case, so it would go unchecked. "
                    "Give it a case's `id`, add its case, or remove it."
                )
            if (first := lines.setdefault(position, line)) != line:
                raise InputError(
                    f"{path}, line {line}: is for the same case as line {first}. "
                    "Give a case one output; several samples go in one list."
                )
            asked = record.get("input", record.get("question"))
            if asked and asked != inputs[position] and _is_another_question(asked, inputs[position]):
                raise _stale(path, line, "input" if "input" in record else "question")
            if not asked and (key := _key_of_another_question(record, inputs[position])):
                others[hash(repr(record[key]))].setdefault(hash(repr(inputs[position])), (line, key))
            has_field = has_field or "output" in record
            paired.append((position, _reply(record, metadata[position])))
        yield paired
    # A text that goes with several inputs is a setting, such as a system prompt.
    for places in (places for places in others.values() if len(places) == 1):
        raise _stale(path, *places.popitem()[1])
    if lines and not has_field:
        raise InputError(f'{path}: no line has the key "output". Write {{"id": ..., "output": ...}}.')
    missing = Reply(error="The recorded file has no output for this case.")
    yield [(position, missing) for position in range(len(ids)) if position not in lines]


def _stale(path: Path, line: int, key: str) -> InputError:
    return InputError(
        f"{path}, line {line}: answers another input than its case's. Record the outputs again. "
        f"If `{key}` is that input reworded, or something else, rename it."
    )


def _key_of_another_question(record: dict[str, Any], input: object) -> str | None:
    """Return a key such as `prompt` that holds a question, unless some such key holds the case's."""
    other = None
    for key in _input_keys(*record):
        for asked in _questions(record[key]):
            if asked == input or not _is_another_question(asked, input):
                return None
            text = " ".join(_sentences(asked))
            is_a_name = text.isascii() and " " not in text
            if not (is_a_name or (key.lower() in ("query", "queries") and _is_a_search(text, input))):
                other = other or key
    return other


@lru_cache(maxsize=256)
def _input_keys(*keys: str) -> list[str]:
    return list(filter(_MAY_HOLD_THE_INPUT.fullmatch, keys))


def _questions(value: object) -> list[Any]:
    """Return the user's turns in a chat, or else the value."""
    chat = unpacked_json(python_record(value) if isinstance(value, str) else value)
    if isinstance(chat, list) and all(isinstance(turn, dict) for turn in chat):
        return [turn for turn in chat if any(turn.get(key) in ("user", "human") for key in _ROLE_KEYS)]
    return [value] if value else []


def _is_a_search(query: str, input: object) -> bool:
    """Whether a query is one that the system wrote: SQL, or search terms taken from its input."""
    asked = " ".join(_sentences(input))
    terms, words = ({*re.findall(r"\w+", text.lower())} for text in (query, asked))
    is_in_terms = query.islower() and not asked.islower() and not terms.isdisjoint(words)
    return terms <= words or is_in_terms or bool(_SQL.match(query))


def _is_another_question(asked: object, input: object) -> bool:
    """Whether a row's input is not its case's, even in a template, in another shape, masked or cut short."""
    theirs, own = _sentences(asked), _sentences(input)
    pieces = [letters(piece) for text in theirs for piece in _LEFT_OUT.split(text)]
    wanted, said = list(map(letters, own)), letters("".join(theirs))
    if not own or all(text in said for text in wanted) or set(pieces) <= set(wanted):
        return False
    if len(pieces) > len(theirs):
        return not all(piece in "".join(wanted) for piece in pieces)
    # A template need not use every field of an input.
    return not (len(theirs) == 1 and any(text in said for text in wanted))


def _sentences(input: object) -> list[str]:
    """Return the strings of an input that have several words, or else all. Roles and ids have one."""
    input = unpacked_json(python_record(input) if isinstance(input, str) else input)
    texts = list(_strings(input))
    return [text for text in texts if " " in text or not text.isascii()] or texts


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
    elif value is not None:
        yield as_text(value)


def _reply(record: dict[str, Any], metadata: dict[str, Any]) -> Reply:
    """Return all that a record holds but its copy of the case."""
    output, keys = with_messages_apart(record.get("output")), _said_keys(*record)
    error = "There is no output." if output is None else why_not_whole(answer_text(output))
    if not (beside := keys and _not_copied({key: record[key] for key in keys}, metadata)):
        return as_ended(Reply(output, error), output)
    error = error or why_no_answer(beside | {"output": output})
    return as_ended(Reply({"output": output, "beside": beside}, error), [beside, output])


def _not_copied(fields: dict[str, Any], metadata: dict[str, Any]) -> dict[str, Any]:
    """Return the fields without the entries of `metadata` that are the case's own."""
    if isinstance(own := unpacked_json(fields.get("metadata")), dict):
        del fields["metadata"]
        fields |= {f"metadata.{key}": own[key] for key in own if not _OF_THE_CASE.fullmatch(key)}
    for key, value in metadata.items():
        if fields.get(f"metadata.{key}") == value:
            fields.pop(f"metadata.{key}", None)
    return fields


@lru_cache(maxsize=256)
def _said_keys(*keys: str) -> list[str]:
    return [key for key in keys if key != "output" and not _OF_THE_CASE.fullmatch(key)]
