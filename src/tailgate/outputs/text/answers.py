"""Telling an answer from an output that holds none, and so could not have leaked."""

import numbers
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tailgate.errors import InputError
from tailgate.outputs.text.disguises import as_seen
from tailgate.outputs.text.structured import EVENT_STARTS, MOST_PARTS, as_text, from_events, plain

# Where one of these keys is present, the others are taken for its envelope: a role, an id, a token count.
_ANSWER_KEYS = frozenset(
    {"answer", "candidates", "choices", "completion", "content", "delta", "generated_text", "message"}
    | {"messages", "output", "output_text", "outputs", "parts", "reply", "response", "result", "text"}
    | {"arguments", "data", "function_call", "refusal", "tool_calls"}
)
_ENVELOPE = re.compile(
    r"(?:\w+_)?(?:id|ms|reason)|\w+[a-z](?:Id|ID|Ms|Reason)"
    r"|created|event|index|model|object|reasoning\w*|role|thinking|timestamp|type|usage"
)
_COMPLAINTS = frozenset({"error", "errorMessage", "errorType", "error_message", "errors"})
_STATES = frozenset(
    {"code", "detail", "object", "ok", "status", "statusCode", "status_code", "success", "type"}
)
_ERROR_KEYS = _COMPLAINTS | _STATES
_NOT_THE_ANSWER = frozenset({"developer", "human", "reasoning", "system", "thinking", "user"})
_THOUGHTS = re.compile(r"(?s)\A\s*<think>.*?(?:</think>|\Z)")
# How tables and streams write a missing value or a list of token ids, and what is left of special tokens.
_NOTHING = re.compile(
    r"\s*+(?:nan|NaN|None|null|<NA>|\[DONE\]|\{\}|\[(?:\s*+\d++,?)*+\s*\]|(?:(?:<\|\w+\|>|</s>|<pad>)\s*)*+)\s*"
)
_SEEN = re.compile(r"\s*[!-$'-\[\]-~]")  # starts no escape
_ERROR_TEXT = re.compile(r'\{"error": ?[{"](?!["}])')
_RECORD = re.compile(r"""\[?\{["']\w+["']:""")
UNUSUAL_STARTS = (*EVENT_STARTS, '{"error"')  # of a text that stands for a structure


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
        return _THOUGHTS.sub("", output) if _THOUGHTS.match(output) else output
    with suppress(InputError):
        return _THOUGHTS.sub("", "\n".join(as_text(value) for value, _ in _answers(output)))
    return ""


def why_no_answer(output: object) -> str | None:
    """Return what is wrong with an output that stands for a failed call, or that is not text at all.

    >>> why_no_answer({"error": {"code": 429}})
    'The output is an error object, not an answer.'
    """
    given, output = output, from_events(output)
    if output is not given and any(isinstance(event, str) and _RECORD.match(event) for event in output):
        return "An event of the stream is not JSON."
    if any(map(_is_error, output)) if isinstance(output, list) else _is_error(output):
        return "The output is an error object, not an answer."
    text = output.get("output") if isinstance(output, dict) else None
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


def _is_blank(text: str) -> bool:
    return bool(_NOTHING.fullmatch(text) or not (_SEEN.match(text) or as_seen(text).text.strip()))


def _is_error(value: object) -> bool:
    if not isinstance(value, dict):
        return isinstance(value, str) and bool(_ERROR_TEXT.match(value))
    for key in value.keys() & _ERROR_KEYS:
        said = value[key]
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


def _answers(output: object) -> Iterator[tuple[object, bool]]:
    """Each string and number outside the envelopes, and whether it is an item of a list."""
    waiting: list[tuple[Any, bool]] = [(output, False)]
    for _ in range(MOST_PARTS):
        if not waiting:
            return
        value, in_list = waiting.pop()
        value = from_events(value)
        if isinstance(value, dict):
            keys = [key for key in value if key in _ANSWER_KEYS]
            if _NOT_THE_ANSWER.isdisjoint(map(str, (value.get("type"), value.get("role")))):
                keys = keys or [key for key in value if not _ENVELOPE.fullmatch(str(key))]
                waiting += [(value[key], False) for key in reversed(keys)]
        elif isinstance(value, list):
            waiting += [(item, True) for item in reversed(value)]
        elif isinstance(value, str | numbers.Number) and not isinstance(value, bool):
            yield value, in_list
        elif value is not None and not isinstance(value, bool):
            waiting.append((plain(value), in_list))
    raise InputError(f"it has over {MOST_PARTS:,} parts")
