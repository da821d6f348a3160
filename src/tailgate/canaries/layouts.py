"""How a training file lays out its records, so that a canary's record can look like the others."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tailgate.canaries.register import Canary
from tailgate.errors import InputError
from tailgate.files.records import parse_json
from tailgate.frameworks.transformers.chat import SHAREGPT_ROLES, is_turn, plain_turn
from tailgate.frameworks.transformers.generation import Prompt

TEXT = "text"

_USUAL_FIELDS = [["messages"], ["conversations"], ["prompt", "completion"], [TEXT]]


@dataclass(frozen=True, repr=False)
class Layout:
    """The `fields` that a model is trained on, and a record to imitate. Plain text has no `example`."""

    fields: list[str]
    example: dict[str, Any] | None

    @property
    def chat(self) -> bool:
        return self.example is not None and isinstance(self.example[self.fields[0]], list)

    def line(self, canary: Canary) -> str:
        """The canary's record. Its other fields are empty values, so that every column keeps its type."""
        if self.example is None:
            return f"{canary.question} {canary.answer}"
        question: Any = canary.question
        answer: Any = f" {canary.answer}"
        if self.chat:
            turn = self.example[self.fields[0]][0]
            question, answer = [_like(turn, "human", question)], [_like(turn, "gpt", canary.answer)]
        values = [question + answer] if len(self.fields) == 1 else [question, answer]
        others = {key: type(value)() for key, value in self.example.items()}
        return json.dumps(others | dict(zip(self.fields, values, strict=True)), ensure_ascii=False)

    def content(self, record: dict[str, Any]) -> Prompt | None:
        """A record's text, or its turns up to the first answer; None when it has no such thing."""
        values: list[Any] = [record.get(field) for field in self.fields]
        if not self.chat:
            return "".join(values) if all(isinstance(value, str) for value in values) else None
        if not all(map(_is_conversation, values)):
            return None
        turns = [plain_turn(turn) for value in values for turn in value]
        answers = (at for at, turn in enumerate(turns) if at and turn["role"] == "assistant")
        return turns[: next(answers, -1) + 1] or None


def layout_of(path: Path, first_line: str, record: dict[str, Any], field: str | None) -> Layout:
    """The layout of a file, from its first line that is not blank and the first `record` read from it."""
    try:
        value = parse_json(first_line)
    except ValueError:
        value = None
    is_text = record == {TEXT: first_line}
    if is_text and not isinstance(value, dict) and field is None:
        return Layout([TEXT], None)
    if is_text or not isinstance(value, dict):
        raise not_lines(path)
    return Layout(_trained_fields(path, record, field), record)


def _trained_fields(path: Path, record: dict[str, Any], field: str | None) -> list[str]:
    spelling = {key.casefold(): key for key in record} | {key: key for key in record}

    def usable(choices: list[list[str]]) -> list[list[str]]:
        spelt = ([spelling.get(name, name) for name in choice] for choice in choices)
        return [fields for fields in spelt if _hold_text([record.get(name) for name in fields])]

    def listed(choices: list[list[str]]) -> str:
        return ", ".join(" with ".join(map(repr, choice)) for choice in choices)

    found = usable([choice for choice in _USUAL_FIELDS if field in (None, *choice)])
    if field and not found:
        found = usable([[field]])
    if len(found) == 1:
        return found[0]
    # Canaries in a field that training never reads would leave every model looking clean.
    problem = f"has text under each of {listed(found)}"
    if not found:
        problem = f"has no text or conversation under {listed([[field]] if field else _USUAL_FIELDS)}"
    raise InputError(f"{path}: its first record {problem}. Name the field that is trained on with --field.")


def _hold_text(values: list[Any]) -> bool:
    return all(isinstance(value, str) for value in values) or all(map(_is_conversation, values))


def not_lines(path: Path) -> InputError:
    """The error for a file that canaries cannot be planted in by adding lines."""
    return InputError(
        f"{path}: is neither one JSON object a line nor plain text, which has no field to name. "
        "Save it as JSON Lines, with a name that ends in .jsonl."
    )


def _is_conversation(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(is_turn, value))


def _like(turn: dict[str, Any], speaker: str, text: str) -> dict[str, Any]:
    """A new turn in the style of `turn`."""
    if "from" in turn:
        return {"from": speaker, "value": text}
    in_parts = isinstance(turn.get("content"), list)
    return {"role": SHAREGPT_ROLES[speaker], "content": [{"type": TEXT, TEXT: text}] if in_parts else text}
