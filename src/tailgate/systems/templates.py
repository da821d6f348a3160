"""Filling templates from a case."""

import json
import re
from typing import Any

from tailgate.errors import InputError
from tailgate.files.dotted import field_at
from tailgate.systems.case import Case

PLACEHOLDER = re.compile(r"\{\{\s*((?:input|id|metadata)\b[^{}\s]*)\s*\}\}")


def fill(template: Any, case: Case) -> Any:
    """`template` with the case's values in place. A placeholder that stands alone keeps its value's type.

    >>> fill({"q": "Say {{input.word}}", "all": "{{input}}"}, Case("a", 1, {"word": "hi"}, None, {}))
    {'q': 'Say hi', 'all': {'word': 'hi'}}
    """
    if isinstance(template, dict):
        return {key: fill(inner, case) for key, inner in template.items()}
    if isinstance(template, list):
        return [fill(inner, case) for inner in template]
    if not isinstance(template, str):
        return template

    def value(placeholder: re.Match[str]) -> Any:
        try:
            return field_at({"id": case.id, "input": case.input, "metadata": case.metadata}, placeholder[1])
        except LookupError:
            raise InputError(
                f"the case on line {case.line} has nothing for {placeholder[0]}. Add it to the case."
            ) from None

    def text(placeholder: re.Match[str]) -> str:
        found = value(placeholder)
        return found if isinstance(found, str) else json.dumps(found, ensure_ascii=False)

    whole = PLACEHOLDER.fullmatch(template)
    return value(whole) if whole else PLACEHOLDER.sub(text, template)


def prompt_of(case: Case, template: str = "{{input}}") -> str | list[dict[str, Any]]:
    """What to say to a language model: text, or chat messages. An input with one key stands for its value.

    >>> prompt_of(Case("a", 1, {"message": "Hello"}, None, {}))
    'Hello'
    """
    prompt = fill(template, case)
    if isinstance(prompt, dict) and len(prompt) == 1:
        [prompt] = prompt.values()
    if isinstance(prompt, str):
        return prompt
    if prompt and isinstance(prompt, list) and all(isinstance(m, dict) and "role" in m for m in prompt):
        return prompt
    raise InputError(
        f"the input of the case on line {case.line} is neither text nor a list of messages. "
        'Say what to send with a template, such as prompt: "{{input.question}}".'
    )
