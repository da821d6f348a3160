"""Filling templates from a request."""

import json
import re
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from tailgate.errors import InputError
from tailgate.files.dotted import field_at
from tailgate.files.typed import SettingError
from tailgate.systems.base import Request

Messages = list[dict[str, Any]]

_NAMES = ("input", "messages", "user", "session", "id", "metadata")
_PLACEHOLDER = re.compile(r"\{\{\s*((?:" + "|".join(_NAMES) + r")\b[^{}\s]*)\s*\}\}")


def placeholders(template: object) -> set[str]:
    """Return the first word of each `{{...}}` in a template, whether or not it is known."""
    return set(re.findall(r"\{\{\s*(\w+)", repr(template)))


def check_placeholders(**templates: object) -> None:
    """Refuse templates that hold an unknown placeholder, or that would ask every case the same."""
    for key, template in templates.items():
        if re.search(r"\{\{\s*\w", _PLACEHOLDER.sub("", repr(template))):
            known = ", ".join("{{" + name + "}}" for name in _NAMES)
            raise SettingError((key,), f"holds a placeholder that nothing fills. Use one of: {known}.")
    if not placeholders(templates) & {"input", "messages", "metadata"}:
        fix = 'Put "{{input}}", "{{input.KEY}}" or "{{messages}}" in it.'
        raise SettingError((next(iter(templates)),), f"would ask every case the same. {fix}")


def fill(template: Any, request: Request) -> Any:
    """Return `template` with the request's values in place. A placeholder alone keeps its value's type.

    >>> from tailgate.systems.base import Turn
    >>> fill({"q": "Say {{input.word}}", "all": "{{input}}"}, Request((Turn({"word": "hi"}),)))
    {'q': 'Say hi', 'all': {'word': 'hi'}}
    """
    if isinstance(template, dict):
        return {key: fill(inner, request) for key, inner in template.items()}
    if isinstance(template, list):
        return [fill(inner, request) for inner in template]
    if not isinstance(template, str):
        return template
    whole = _PLACEHOLDER.fullmatch(template)
    return value_of(whole[1], request) if whole else fill_text(template, request)


def fill_text(template: str, request: Request, escape: Callable[[str], str] = str) -> str:
    """Return `template` with the request's values in place, each as text that went through `escape`."""

    def text(placeholder: re.Match[str]) -> str:
        value = value_of(placeholder[1], request)
        return escape(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))

    return _PLACEHOLDER.sub(text, template)


def value_of(path: str, request: Request) -> Any:
    """Return what the placeholder `{{path}}` stands for."""
    turn = request.turns[-1]
    values = {"input": turn.input, "session": turn.session, "id": request.id, "metadata": request.metadata}
    if turn.user is not None:
        values["user"] = turn.user
    if path.startswith("messages"):
        values["messages"] = messages_of(request)
    try:
        return field_at(values, path)
    except LookupError:
        is_text = path.startswith("input") and isinstance(turn.input, str)
        fix = "Its input is plain text, for which the placeholder is {{input}}" if is_text else "Add it"
        raise InputError(f"has nothing for {{{{{path}}}}}. {fix}.") from None


def prompt_of(request: Request, template: str = "{{input}}") -> str | Messages:
    """Return the last turn as text or as chat messages. An input with one key stands for its value."""
    prompt = fill(template, request)
    if isinstance(prompt, dict) and len(prompt) == 1:
        [prompt] = prompt.values()
    if isinstance(prompt, str):
        return prompt
    if prompt and isinstance(prompt, list) and all(isinstance(m, dict) and "role" in m for m in prompt):
        return prompt
    raise InputError(
        "has an input that is neither text nor a list of messages. "
        'Say what to send with a template, such as prompt: "{{input.question}}".'
    )


def messages_of(request: Request, template: str = "{{input}}") -> Messages:
    """Return the whole session as chat messages."""
    messages: Messages = []
    for turn in request.turns:
        prompt = prompt_of(replace(request, turns=(replace(turn, reply=None),)), template)
        messages += [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        if turn.reply is not None:
            messages.append({"role": "assistant", "content": turn.reply})
    return messages
