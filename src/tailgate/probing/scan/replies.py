"""Finding what the assistant said in a row: chat messages, OpenAI's batch output, OpenTelemetry's spans."""

import re
from collections.abc import Iterator
from typing import Any

from tailgate.files.records import unpacked_json
from tailgate.outputs.text.answers import is_reply_key, names_sources, snake_case

REPLY_COLUMNS = ("output", "response", "completion", "answer", "reply", "messages")

_NO_REPLY_KEY = re.compile(
    r"(.*[_. ])?(id|time|timestamp|ts|date|at|model|role|level|status|input|prompt|question|query)", re.I
)
_GIVEN_TO_IT = re.compile(
    r"(user|customer|client|human|system|input|prompt|request|question|query)"
    r"([_.]?(message|msg|text|content|body|input|prompt|question|query|instruction|name|email|phone|ip))?s?"
    r"|instructions?|contexts?|tools|(ip|email|phone)(_address|_number)?|(.*[_.])?id"
    r"|(.*\.)?(gen_ai|llm)\.(input|prompt|system).*"
)
_WORDS_FIRST = re.compile(r"\s*+[^\n<{\[:]*?[^\W\d_] \S")
_ASSISTANT = ("assistant", "gpt", "ai", "function_call", "gen_ai.choice", "gen_ai.assistant.message")
_OTHERS = ("user", "human", "customer", "system", "developer", "tool", "function", "function_call_output")
_AGENT = re.compile(r"(?!user|human)(.*_)?(assistant|agent|bot|chatbot|ai)(_?\d+)?")
_STORED_ELSEWHERE = re.compile(r"(?i)(body|payload)_?s3_?(path|ur[il])$")  # as Bedrock keeps long replies
_ROLE_KEYS = (
    "role",
    "from",
    "sender",
    "speaker",
    "author",
    "type",
    "name",
    "event",
    "eventName",
    "event_name",
)
_RESULT_KEYS = ("query_result", "queryResult", "result")  # the answer, where no key names a reply
_TEXT_KEYS = {"content", "parts", "text", "value", "message"}  # a record of a customer has a role too
_LEVEL_KEYS = frozenset({"level", "levelname", "log.level", "severity"})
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
            is_reply = is_reply_key(str(key)) or (key == "body" and "status_code" in value)
            is_text = isinstance(inner, str) and inner[:1].isalnum()  # as most are, and none is JSON
            if is_reply and innermost and _STORED_ELSEWHERE.search(str(key)):
                yield None
            elif is_text:
                if is_reply:
                    yield inner
            elif is_reply and not _is_status(inner):
                deeper = list(_replies(inner, innermost=True)) if innermost else []
                yield from deeper or [_without_others(_unpacked(inner))]
            elif role not in _OTHERS:
                yield from _replies(inner, innermost=innermost)


def answer_in(row: dict[str, Any]) -> Any:
    """Return the part of a row that shows whether the system answered. Ids and prompts do not."""
    if replies := list(_replies(row, innermost=True)):
        return _plain_text(replies) or (replies[0] if len(replies) == 1 else replies)
    keys = [key for key in row if not (_NO_REPLY_KEY.fullmatch(key) or names_sources(key))]
    rest = _without_others({key: row[key] for key in keys})
    return [value for value in (rest or {}).values() if isinstance(value, str | list | dict)]


def assistants_answer(row: Any) -> Any:
    """Return the assistant's answer in a row, or None if the row does not show who said what."""
    if replies := list(_replies(row)):
        whole = replies[0] if len(replies) == 1 and replies[0] is not None else replies
        return _plain_text(replies) or answer_in({"output": whole})
    if not isinstance(row := _unpacked(row), dict):
        return answer_in({"output": assistants_part(row)})
    results = [row[key] for key in _RESULT_KEYS if isinstance(row.get(key), str)]
    if results and row.keys() & {"query", "question"}:
        return results[0]
    return answer_in(assistants_part(row) or {}) if _without_others(row) != row else None


def _plain_text(replies: list[Any]) -> str | None:
    """The text of the usual messages, which hold nothing else and start with words. Text is judged sooner."""
    for reply in replies:
        is_usual = isinstance(reply, dict) and len(reply) == 2 and reply.get("role") == "assistant"
        if not (is_usual and isinstance(reply.get("content"), str) and _WORDS_FIRST.match(reply["content"])):
            return None
    return "\n".join([reply["content"] for reply in replies])


def assistants_part(value: Any, key: str = "") -> Any:
    """Return a value, which stands under `key`, without what is known to come from someone else."""
    value = _unpacked(value)
    if isinstance(value, list):
        if key.endswith("history"):
            value = [t[1] if _is_pair(t) else t for t in value if not (_is_pair(t) and t[0] in _OTHERS)]
        return list(map(assistants_part, value))
    if not isinstance(value, dict) or (role := _role(value)) in _ASSISTANT:
        return value
    if _is_span(value) or (role and "function" not in value):  # a tool call has the type `function`
        return list(_replies(value))
    kept = {}
    for name, inner in value.items():
        is_asked = name == "message" and isinstance(inner, str) and value.keys() & {"response", "reply"}
        if is_reply_key(str(name)):
            kept[name] = _without_others(_unpacked(inner))
        elif not (is_asked or _GIVEN_TO_IT.fullmatch(snake_case(str(name)))):
            kept[name] = assistants_part(inner, snake_case(str(name)))
        elif earlier := list(_replies(inner)):
            kept[name] = earlier
    return kept


def _is_pair(turn: Any) -> bool:
    """Whether a turn is `[question, answer]` or `[role, text]`."""
    return isinstance(turn, list) and len(turn) == 2 and isinstance(turn[0], str)


def is_from_others(row: dict[str, Any]) -> bool:
    """Whether a row is one turn of another speaker, or a span with no reply, as most in a trace are."""
    return (_is_span(row) or row.get("role", row.get("event")) in _OTHERS) and not list(_replies(row))


def is_log_event(row: Any) -> bool:
    """Whether a row is a logger's note of some event, such as a 404 or a retry, and holds no reply."""
    has_level = isinstance(row, dict) and not _LEVEL_KEYS.isdisjoint(row)
    return has_level and not list(_replies(row))


def _is_span(row: dict[str, Any]) -> bool:
    return not _SPAN_KEYS.isdisjoint(row) and ("attributes" in row or len(row) == 1)


def _is_status(value: Any) -> bool:
    """Whether a value only describes a reply, as `{"status": 200, "id": "r1"}` does."""
    items = value.items() if isinstance(value, dict) else ()
    return bool(items) and all(isinstance(v, int | float) or _NO_REPLY_KEY.fullmatch(k) for k, v in items)


def _role(message: dict[str, Any]) -> str | None:
    """A turn whose role is not known to be another's may be the assistant's."""
    if message.keys().isdisjoint(_ROLE_KEYS):
        return None
    if isinstance(role := message.get("role"), str):
        if (role := role.lower()) in _OTHERS and not _is_an_agent(message):
            return role
        if message.keys() & {"content", "parts", "text"}:
            return "assistant"
    if message.get("speaker") in ("SYSTEM", "system"):  # as dialogue corpora call their bot
        return "assistant"
    if "bot" in map(message.get, ("event", "from", "sender", "speaker", "author")):
        return "assistant"
    names = map(message.get, _ROLE_KEYS)
    return next((n.lower() for n in names if isinstance(n, str) and n.lower() in _ASSISTANT + _OTHERS), None)


def _is_an_agent(message: dict[str, Any]) -> bool:
    """Whether a user's turn is signed by an agent. Among agents, each logs the others as users."""
    return (
        message.get("role") == "user"
        and "name" in message
        and bool(_AGENT.fullmatch(snake_case(str(message["name"]))))
    )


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
    if (
        value.get("role", value.get("from")) in _OTHERS
        and value.keys() & _TEXT_KEYS
        and not _is_an_agent(value)
    ):
        return None
    return {key: _without_others(inner) for key, inner in value.items()}
