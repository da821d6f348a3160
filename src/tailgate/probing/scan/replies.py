"""Finding what the assistant said in a row: chat messages, OpenAI's batch output, OpenTelemetry's spans."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from tailgate.files.records import unpacked_json

REPLY_COLUMNS = ("output", "response", "completion", "answer", "reply", "messages")

# Keys are matched in snake case. One that names a reply holds it, whatever model or variant it also names.
_REPLY_KEY = re.compile(
    r"(.*[_.])?(output|response|completion|answer|reply|replie|generation|generated|prediction|choice|assistant)"
    r"s?(_?\d.*|_.*|text|value|messages?|content|\.(text|value|messages?|content|(gpt|v)?\d.*))?"
    r"|(gen_ai\.completion|llm\.output_messages)\..*(content|text|arguments)"
)
_ABOUT_A_REPLY = re.compile(
    r".*_(id|time|timestamp|ts|date|at|ms|seconds|latency|model|role|name|status|code|type|format|mode|reason"
    r"|token|length|size|count|score|rating|lang|language|header|to)s?"
)
_NO_REPLY_KEY = re.compile(
    r"(.*[_. ])?(id|time|timestamp|ts|date|at|model|role|level|status|input|prompt|question|query)", re.I
)
_MAYBE_A_REPLY = re.compile(
    r"((bot|ai|agent|llm|model|final)_)?(result|text|message|msg|content|body)|bot|ai"
)
_GIVEN_TO_IT = re.compile(
    r"(user|customer|human|system|context|meta|tools|document|source|ip\b|email|phone).*"
)
_ASSISTANT = ("assistant", "gpt", "ai", "function_call", "gen_ai.choice", "gen_ai.assistant.message")
_OTHERS = ("user", "human", "system", "developer", "tool", "function", "function_call_output")
_SPAN_KEYS = frozenset({"resourceSpans", "resourceLogs", "spanId", "span_id", "context"})


def _replies(value: Any, *, innermost: bool = False) -> Iterator[Any]:
    """Yield the assistant's messages, and the values under keys such as `output`, without others' turns.

    With `innermost`, a reply that wraps further replies, as an API's response does, gives way to them.
    """
    value = _unpacked(value)
    if isinstance(value, list):
        for item in value:
            yield from _replies(item, innermost=innermost)
    elif isinstance(value, dict) and (role := _role(value)) in _ASSISTANT:
        yield value
    elif isinstance(value, dict):
        entries = [(value["key"], value["value"])] if value.keys() == {"key", "value"} else value.items()
        for key, inner in entries:
            is_reply = _is_reply_key(str(key)) or (key == "body" and "status_code" in value)
            if is_reply and not _is_status(inner):
                deeper = list(_replies(inner, innermost=True)) if innermost else []
                yield from deeper or [_without_others(_unpacked(inner))]
            elif role not in _OTHERS:
                yield from _replies(inner, innermost=innermost)


def answer_in(row: dict[str, Any]) -> Any:
    """Return the part of a row that shows whether the system answered. Ids and prompts do not."""
    if replies := list(_replies(row, innermost=True)):
        return replies[0] if len(replies) == 1 else replies
    rest = _without_others({key: value for key, value in row.items() if not _NO_REPLY_KEY.fullmatch(key)})
    return [value for value in (rest or {}).values() if isinstance(value, str | list | dict)]


def assistant_turns(row: Any) -> Any:
    """Return all that the assistant said in a row, or None if the row does not show who said what."""
    if replies := [*_replies(row), *_beside_history(_unpacked(row))]:
        return replies[0] if len(replies) == 1 and replies[0] is not None else replies
    if _without_others(row := _unpacked(row)) != row:
        return ""
    return None if isinstance(row, dict) else row


def _beside_history(row: Any) -> list[Any]:
    """Return the fields that may hold the reply, in a row with earlier turns and no key that names one.

    After a history that ends with another speaker, the reply is still to come, under any key.
    """
    if not isinstance(row, dict) or _role(row):
        return []
    values = {_snake_case(key): _unpacked(value) for key, value in row.items()}
    rest = {key: value for key, value in values.items() if _without_others(value) == value}
    if len(rest) == len(values) or any(_is_reply_key(key) and not _is_status(rest[key]) for key in rest):
        return []
    lasts = [value[-1] for value in values.values() if isinstance(value, list) and value]
    if any(isinstance(last, dict) and _role(last) in _OTHERS for last in lasts):
        others = _NO_REPLY_KEY, _ABOUT_A_REPLY, _GIVEN_TO_IT
        keys = [key for key in rest if not any(pattern.fullmatch(key) for pattern in others)]
    else:
        keys = list(filter(_MAYBE_A_REPLY.fullmatch, rest))
    return [rest[key] for key in keys if isinstance(rest[key], str | list | dict)]


def is_from_others(row: dict[str, Any]) -> bool:
    """Whether a row is one turn of another speaker, or a span with no reply, as most in a trace are."""
    is_span = not _SPAN_KEYS.isdisjoint(row) and ("attributes" in row or len(row) == 1)
    return (is_span or row.get("role") in _OTHERS) and not list(_replies(row))


def _is_status(value: Any) -> bool:
    """Whether a value only describes a reply, as `{"status": 200, "id": "r1"}` does."""
    items = value.items() if isinstance(value, dict) else ()
    return bool(items) and all(isinstance(v, int | float) or _NO_REPLY_KEY.fullmatch(k) for k, v in items)


@lru_cache(maxsize=1024)
def _snake_case(key: str) -> str:
    return re.sub(r"[- ]+|(?<=[a-z])(?=[A-Z])", "_", key).lower()


@lru_cache(maxsize=1024)
def _is_reply_key(key: str) -> bool:
    key = _snake_case(key)
    return bool(_REPLY_KEY.fullmatch(key)) and not _ABOUT_A_REPLY.fullmatch(key)


def _role(message: dict[str, Any]) -> str | None:
    """A turn whose role is not known to be another's may be the assistant's."""
    role = message.get("role")
    has_text = message.keys() & {"content", "parts", "text"}
    if has_text and isinstance(role, str) and role.lower() not in _OTHERS:
        return "assistant"
    names = (message.get(key) for key in ("role", "from", "type", "name", "eventName", "event_name"))
    return next((n.lower() for n in names if isinstance(n, str) and n.lower() in _ASSISTANT + _OTHERS), None)


def _unpacked(value: Any) -> Any:
    """Return what a span's attribute or a table's cell holds as JSON text."""
    if isinstance(value, dict) and len(value) == 1:
        value = value.get("stringValue", value)
    return unpacked_json(value)


def _without_others(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_without_others, value))
    if not isinstance(value, dict):
        return value
    if value.get("role", value.get("from")) in _OTHERS:
        return None
    return {key: _without_others(inner) for key, inner in value.items()}
