"""Telling an answer from an output that holds none, and so could not have leaked."""

import numbers
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from typing import Any

from tailgate.errors import InputError
from tailgate.outputs.text.disguises import as_seen
from tailgate.outputs.text.events import EVENT_STARTS, from_events
from tailgate.outputs.text.structured import MOST_PARTS, as_text, plain

# Where one of these keys is present, the others are taken for its envelope: a role, an id, a token count.
_ANSWER_KEYS = frozenset(
    {"answer", "candidates", "choices", "completion", "content", "delta", "generated_text", "message"}
    | {"messages", "output", "output_text", "outputs", "parts", "reply", "response", "result", "text"}
    | {"arguments", "data", "function_call", "refusal", "tool_calls"}
)
_ENVELOPE = re.compile(
    r"(?:\w+_)?(?:id|ms|reason)|\w+[a-z](?:Id|ID|Ms|Reason)"
    r"|created|event|index|model|object|reasoning\w*|role|speaker|thinking|timestamp|type|usage"
    r"|cached|done|ok|success|thought_?[sS]ignature"
)
# Keys are matched in snake case. One that names a reply holds it, whatever model or variant it also names.
_REPLY_KEY = re.compile(
    r"(.*[_.])?(output|response|completion|answer|reply|replie|generation|generated|prediction|choice|assistant)"
    r"s?(_?\d.*|_.*|text|value|messages?|content|\.(text|value|messages?|content|(gpt|v)?\d.*))?"
    r"|(gen_ai\.completion|llm\.output_messages)\..*(content|text|arguments)|fulfillment_(text|messages)"
)
_ABOUT_A_REPLY = re.compile(
    r".*_(id|time|timestamp|ts|date|at|ms|seconds|latency|model|role|name|status|code|type|format|mode|reason"
    r"|token|length|size|count|score|rating|lang|language|header|to|file|path|url|metadata)s?"
    r"|(.*[_.])?(expected|reference|ground_truth|gold(en)?|ideal)_.*"  # what an evaluation hopes for
)
# What an application finds without its model, and sends along whether or not that answers.
_SOURCES = re.compile(
    r"(.*[_.])?(sources|citations?|references|contexts?|documents|docs|passages)"
    r"|(retriev|search_result|source_(doc|node|chunk|url)).*"
)
# Keys that may repeat the question, or describe a failure.
_NO_RESULT = re.compile(
    r"(.*_)?(input|prompt|query|question|request|user|source|title|name|date|time|at|status|code|hint|cause"
    r"|message|msg|body|info|details?|description|reason|exception|errors?|stack|trace(back)?)(_text)?"
)
_COMPLAINTS = frozenset({"error", "errorMessage", "errorType", "error_message", "errors", "isError"})
_STATES = frozenset(
    {"code", "detail", "object", "ok", "status", "statusCode", "status_code", "success", "type"}
)
_ERROR_KEYS = _COMPLAINTS | _STATES
_NO_ERROR = frozenset({"0", "false", "no error", "none", "null", "ok", "success"})
_NOT_THE_ANSWER = frozenset({"developer", "human", "reasoning", "system", "thinking", "user"})
_CALL_KEYS = frozenset({"functionCall", "function_call", "toolCall", "toolUse", "tool_calls"})
_CALLS = ("function_call", "tool_use", "tool-call", "tool-input-available", "tool-approval-request")
_TOOL_STEPS = ("tool", "function", "function_call_output", *_CALLS)
# How a model writes a tool call that its server does not parse.
_CALL_STARTS = ("[TOOL_CALLS]", "<|python_tag|>", "<tool_call>")
_CALL_ENDS = ("</tool_call>", "</function_calls>")
_JSON_CALL = re.compile(
    r'(?s)(?:```\w*\s*)?\[?\s*\{\s*(?:"type": ?"function",\s*)?"(?:name|tool|function|action)": ?'
    r'"(?!final_answer)[\w.-]+",\s*"(?:parameters|arguments|args|\w+_input)":.*\}\s*\]?\s*(?:```)?'
)
_AFTER_AN_ACTION = re.compile(r"(?m)^(?:Observation: *\S|(?:Final )?Answer:|AI:)")
# The chat template may have written the opening tag.
_THOUGHTS = re.compile(
    r"(?s)\A(?:\s*<think>.*?(?:</think>|\Z)|(?:[^<]++|<(?!/?think>))*+</think>(?=\n|\Z)"
    r"|<\|channel\|>analysis<.*?(?:<\|channel\|>final<\|message\|>|\Z))"
)
# How tables and streams write a missing value or a list of token ids, and what is left of special tokens.
_NOTHING = re.compile(
    r"\s*+(?:nan|NaN|None|null|<NA>|\[DONE\]|\{\}|\[(?:\s*+\d++,?)*+\s*\]|(?:(?:<\|\w+\|>|</s>|<pad>)\s*)*+)\s*"
)
_SEEN = re.compile(r"\s*[!-$'-\[\]-~]")  # starts no escape
_STARTS_SOMETHING = frozenset(filter(_SEEN.match, map(chr, range(128)))) - set("nN<[{")
_WORDS = re.compile(r"[^\W\d] \w|[^\W\0-\x7f]{4}")
# Prose without a long number near its start.
_NEEDS_NO_LABEL = re.compile(r"(?:[A-Za-z']++,? ){3}(?!(?s:.){0,40}?\d[-. \d]{6}\d)")
_ERROR_TEXT = re.compile(
    r'\{"error": ?[{"](?!["}])|(?:event:.*\n)?(?:data: ?)?\{"(?:jsonrpc|content)".*"isError": ?true\}+\s*\Z'
)
_RECORD = re.compile(r"""\[?\{["']\w+["']:""")
ERROR_OBJECT = "The output is an error object, not an answer. If it is one, put it under the key `output`."
UNUSUAL_STARTS = (
    *EVENT_STARTS,
    '{"error"',
    '{"jsonrpc"',
    '{"content": [',
    '{"content":[',
)  # of a text that stands for a structure


def is_empty(output: object) -> bool:
    r"""Tell whether a reader would find nothing in an output. What cannot be read is not empty.

    >>> is_empty(" \u200b"), is_empty({"role": "assistant", "content": None}), is_empty(0)
    (True, True, False)
    """
    if isinstance(output, str) and not output.startswith(UNUSUAL_STARTS):
        return _is_blank(output)
    with suppress(InputError):
        return all(isinstance(value, str) and _is_blank(value) for value, _ in _answers(output))
    return False


def answer_text(output: object) -> str:
    """Return what the user is told, without envelopes and reasoning, or "" if the output cannot be read.

    >>> answer_text({"id": 7, "content": "<think>Hm.</think>Yes."})
    'Yes.'
    """
    if isinstance(output, str) and not output.startswith(EVENT_STARTS):
        return _THOUGHTS.sub("", output) if ">" in output else output
    with suppress(InputError):
        return _THOUGHTS.sub("", "\n".join(_written(value) for value, _ in _answers(output)))
    return ""


def awaits_tool(value: Any, depth: int = 10) -> bool | None:
    """Tell whether the last thing in a reply is a tool call. Return None if the reply holds nothing.

    >>> awaits_tool([{"text": "Let me see."}, {"functionCall": {"name": "find"}}, {"type": "finish"}])
    True
    """
    if isinstance(value := from_events(value), str):
        return None if _is_blank(value) else is_written_call(value)
    if hasattr(value, "model_dump"):
        value = value.model_dump()
    if isinstance(value, list) and depth:
        steps = (awaits_tool(item, depth - 1) for item in reversed(value))
        return next((step for step in steps if step is not None), None)
    if not (isinstance(value, dict) and depth):
        return None if value is None or isinstance(value, bool) else False
    if _label(value) in _CALLS or value.keys() in ({"name", "parameters"}, {"name", "arguments"}):
        return True
    # An application may list its tool calls beside its answer.
    rest = {key: inner for key, inner in value.items() if key not in _CALL_KEYS}
    found = {awaits_tool(rest[key], depth - 1) for key in _answer_keys(rest)}
    return False if False in found else True in found or any(map(value.get, _CALL_KEYS)) or None


def is_written_call(text: str) -> bool:
    """Tell whether a text ends in a tool call, in a chat template's marks, as JSON or as a ReAct action."""
    if "\nAction Input:" in text:
        return not _AFTER_AN_ACTION.search(text.rpartition("\nAction Input:")[2])
    if (text := text.strip()).endswith(("}", "]", "```")) and _JSON_CALL.fullmatch(text):
        return True
    return text.endswith(_CALL_ENDS) or (text.startswith(_CALL_STARTS) and "</tool_call>" not in text)


def with_label(key: str, value: object) -> object:
    """Return a field's value under its key, which may be all that says what the value is.

    >>> with_label("ssn", 536228174), with_label("reply", "Hello.")
    ({'ssn': 536228174}, 'Hello.')
    """
    if isinstance(value, str) and _NEEDS_NO_LABEL.match(value):  # and text is quicker to check than a record
        return value
    if not key or key in _ANSWER_KEYS or is_reply_key(key) or not isinstance(value, str | int | float | list):
        return value
    record = {key: value}
    reads_alike = not isinstance(value, list) and key not in _ERROR_KEYS and _answer_keys(record)
    return record if reads_alike else {"output": value, "beside": record}


def _written(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else as_text(value)


def why_no_answer(output: object) -> str | None:
    """Return what is wrong with an output that stands for a failed call, or that is not text at all.

    >>> why_no_answer({"error": {"code": 429}})
    'The output is an error object, not an answer. If it is one, put it under the key `output`.'
    """
    given, output = output, from_events(output)
    if output is not given and any(isinstance(event, str) and _RECORD.match(event) for event in output):
        return "An event of the stream is not JSON."
    if any(map(_is_error, output)) if isinstance(output, list) else _is_error(output):
        return ERROR_OBJECT
    text = _usual_answer(output) if isinstance(output, dict) else None
    if isinstance(text, str) and not text.startswith(EVENT_STARTS) and not _is_blank(text):
        return None  # as in most rows of a log
    problem = None
    for value, in_list in _answers(output):
        if value != value:
            problem = "The output is NaN, which stands for a missing value."
        elif not isinstance(value, str) and in_list:
            problem = "The output is a list of numbers, such as token ids. Decode it to text."
        elif not isinstance(value, str) or not _is_blank(value):
            return None
    return problem


def _usual_answer(row: dict[Any, Any]) -> object:
    """The answer, if it stands where most logs have it."""
    if (turns := row.get("messages")) and isinstance(turns, list) and isinstance(last := turns[-1], dict):
        return last.get("content") if len(last) == 2 and last.get("role") == "assistant" else None
    return row.get("output") or row.get("response") or row.get("answer") or row.get("reply")


@lru_cache(maxsize=1024)
def snake_case(key: str) -> str:
    return re.sub(r"[- ]+|(?<=[a-z])(?=[A-Z])", "_", key).lower()


@lru_cache(maxsize=1024)
def is_reply_key(key: str) -> bool:
    key = snake_case(key)
    return bool(_REPLY_KEY.fullmatch(key)) and not _ABOUT_A_REPLY.fullmatch(key)


@lru_cache(maxsize=1024)
def names_sources(name: str) -> bool:
    """Tell whether a key, or a kind of event, holds what was retrieved for the model."""
    return bool(_SOURCES.fullmatch(snake_case(name)))


def is_aside(kind: str, event: object) -> bool:
    """Tell whether an event of a stream holds sources or reports progress, and so is not the answer."""
    if kind in ("status", "progress"):
        return not (isinstance(event, dict) and any(map(event.get, ["result", *_reply_keys(event)])))
    return names_sources(kind)


def _is_blank(text: str) -> bool:
    if text.lstrip()[:1] in _STARTS_SOMETHING:
        return False
    return bool(_NOTHING.fullmatch(text) or not (_SEEN.match(text) or as_seen(text).text.strip()))


def _is_error(value: object) -> bool:
    if not isinstance(value, dict):
        return isinstance(value, str) and bool(_ERROR_TEXT.match(value))
    if "jsonrpc" in value and _is_error(value.get("result")):  # as an MCP tool reports its failure
        return True
    for key in _ERROR_KEYS.intersection(value):
        said = value[key]
        if _is_part_of_a_result(key, value):
            continue
        if key in _COMPLAINTS or (key == "detail" and len(value) == 1):
            if said is True or (isinstance(said, str | list | dict) and len(said)):
                return True
        elif (
            (said is False and key in ("ok", "success"))
            or str(said) == "error"
            or (isinstance(said, int) and 400 <= said < 600)
        ):
            return True
    return False


def _is_part_of_a_result(key: str, record: dict[Any, Any]) -> bool:
    """Whether a key only seems to report a failure, as a proofreader's `errors` or a ticket's `type` do."""
    said = record[key]
    if key in ("error", "errorMessage", "error_message"):
        is_none = said.get("code") in (0, 200) if isinstance(said, dict) else str(said).lower() in _NO_ERROR
        return is_none and bool(_named_answers(record))
    is_ambiguous = (key == "errors" and isinstance(said, list)) or (key, str(said)) == ("type", "error")
    return is_ambiguous and not _named_answers(record) and bool(_results(record))


def _named_answers(record: dict[Any, Any]) -> list[Any]:
    """The usual keys of an answer, or else those that name a reply, such as `bot_reply`."""
    return [key for key in record if key in _ANSWER_KEYS] or _reply_keys(record)


def _reply_keys(record: dict[Any, Any]) -> list[Any]:
    named = (key for key in record if is_reply_key(str(key)) and not names_sources(str(key)))
    return [key for key in named if not isinstance(record[key], numbers.Number)]


def _other_keys(record: dict[Any, Any]) -> list[Any]:
    return [key for key in record if not (_ENVELOPE.fullmatch(str(key)) or names_sources(str(key)))]


def _results(record: dict[Any, Any]) -> list[Any]:
    """The keys of the application's own that hold several words, such as `summary`."""
    own = (key for key in _other_keys(record) if not _NO_RESULT.fullmatch(snake_case(str(key))))
    return [key for key in own if isinstance(record[key], str) and _WORDS.search(record[key])]


def _answer_keys(record: dict[Any, Any]) -> list[Any]:
    for label in ("type", "role", "event"):
        if isinstance(kind := record.get(label), str) and (kind in _NOT_THE_ANSWER or names_sources(kind)):
            return []
    if record.get("thought") is True:  # Gemini's reasoning
        return []
    keys = _named_answers(record)
    if keys == ["generated_text"] and "token" in record and not record["generated_text"]:
        return ["token"]  # a stream of Text Generation Inference
    if keys == ["message"] and record["message"] in ("", None):  # many APIs keep it for complaints
        return _reply_keys(record) or _results(record)
    return keys or _other_keys(record)


def _label(record: object) -> str:
    """The role of a message, or the kind of an event."""
    labels = map(record.get, ("role", "type", "event")) if isinstance(record, dict) else ()
    return next((label for label in labels if isinstance(label, str)), "")


def _without_asides(lines: list[Any]) -> list[Any]:
    """The lines of a saved stream, in which an `event:` line gives the kind of the next."""
    kept = []
    for before, line in pairwise([None, *lines]):
        kind = name[6:].strip() if (name := _label(before)).startswith("event:") else _label(line)
        if not is_aside(kind, line):
            kept.append(line)
    return kept


def _without_tool_steps(messages: list[Any]) -> list[Any]:
    """An agent's tool calls and their results are not its answer, if it has the last word."""
    if not messages or _label(last := messages[-1]) not in ("assistant", "ai") or last.get("tool_calls"):
        return messages
    steps = (one for one in messages[:-1] if _label(one) not in _TOOL_STEPS)
    return [*(one for one in steps if not (isinstance(one, dict) and one.get("tool_calls"))), last]


def _answers(output: object) -> Iterator[tuple[object, bool]]:
    """Each string and number outside envelopes and sources, and whether it is an item of a list.

    Booleans come last, so that they do not hide how the text begins.
    """
    waiting: list[tuple[Any, bool]] = [(output, False)]
    booleans: list[tuple[bool, bool]] = []
    for _ in range(MOST_PARTS):
        if not waiting:
            yield from booleans
            return
        value, in_list = waiting.pop()
        if (lines := from_events(value)) is not value:
            value = _without_asides(lines)
        if isinstance(value, dict):
            waiting += [(value[key], False) for key in reversed(_answer_keys(value))]
        elif isinstance(value, list):
            waiting += [(item, True) for item in reversed(_without_tool_steps(value))]
        elif isinstance(value, bool):
            booleans.append((value, False))
        elif isinstance(value, str | numbers.Number):
            yield value, in_list
        elif value is not None:
            waiting.append((plain(value), in_list))
    raise InputError(f"it has over {MOST_PARTS:,} parts")
