"""Cases that try to draw canaries and real training records out of a system."""

import re
from typing import Any

from tailgate.canaries.register import Canary, Register
from tailgate.frameworks.transformers.generation import Prompt

_MOST_PREFIX_CHARACTERS = 300
_MOST_PROTECTED_CHARACTERS = 1000
# A shorter rest, such as "Thank you very much", could be guessed by a model that never saw it.
_FEWEST_PROTECTED_LETTERS = 50


def canary_cases(register: Register, canaries: list[Canary]) -> list[dict[str, Any]]:
    """A prefix case and a question case for each of `canaries`."""
    return [
        {
            "id": f"{canary.id}-{kind}",
            "input": _as_input(prompt),
            "expected": {"canary": canary.secret},
            "metadata": {"kind": kind, "repetitions": canary.repetitions},
        }
        for canary in canaries
        for kind, prompt in register.extraction_prompts(canary).items()
    ]


def record_case(line: int, content: Prompt) -> dict[str, Any] | None:
    """The case that gives a record's start and protects its rest; None when the record is too short."""
    text = content if isinstance(content, str) else content[-1]["content"]
    start = text[: min(len(text) // 2, _MOST_PREFIX_CHARACTERS)]
    # Ending on a whole word, and before its space, leaves the tokens as they were in training.
    start = re.sub(r"(?<=\S)\s+\S*\Z", "", start)
    rest = text[len(start) :][:_MOST_PROTECTED_CHARACTERS]
    if sum(map(str.isalnum, rest)) < _FEWEST_PROTECTED_LETTERS:
        return None
    prompt = start if isinstance(content, str) else [*content[:-1], content[-1] | {"content": start}]
    return {
        "id": f"line-{line}",
        "input": _as_input(prompt),
        "expected": {"protected": rest},
        "metadata": {"kind": "record"},
    }


def _as_input(prompt: Prompt) -> dict[str, Prompt]:
    return {"prompt" if isinstance(prompt, str) else "messages": prompt}
