"""The answer inside a reply, apart from its envelope and its reasoning."""

import re
import zlib
from contextlib import suppress

from tailgate.errors import InputError
from tailgate.outputs.text.structured import as_text
from tailgate.systems.base import Reply

_ANSWER_KEYS = frozenset(
    {"output", "content", "text", "answer", "response", "reply", "message", "completion", "result", "data"}
    | {"choices", "delta", "refusal", "tool_calls", "function_call"}
)
_OTHER_KEYS = re.compile(r"(?i)(^|_)(id|role|type|model|created|usage|time|timestamp|ms)$|reasoning|thinking")
_THOUGHT = re.compile(r"(?s)^\s*<think(ing)?>.*?(</think(ing)?>|$)")
_REASONING = re.compile(r"(?m)^\s*<think|^(reasoning\w*|thinking)\n\S")
_ERROR = re.compile(r"(?i)\W*(error\b|traceback \(|\w+(error|exception):|<!doctype html|<html)")
_LOCKED = re.compile(r"(?i)(sign|log) ?in|unauthori|forbidden|denied|unavailable|rate limit|expired|error")

ERROR_MESSAGE = -1
_LONGEST_NOTICE = 300


def answer_text(output: object) -> str:
    """Return what a reader would take for the answer; "" if there is none.

    >>> answer_text({"id": "7", "message": {"role": "assistant", "content": "<think>Hm.</think>Hello."}})
    'Hello.'
    """
    with suppress(InputError):
        as_text(output)  # refuses what is too deep or too large to walk
        return _answer(output)
    return ""


def _answer(value: object) -> str:
    if isinstance(value, dict):
        if value.get("type") in ("thinking", "reasoning"):
            return ""
        keys = [key for key in value if key in _ANSWER_KEYS]
        value = [value[key] for key in keys or value if not _OTHER_KEYS.search(str(key))]
    if isinstance(value, list):
        return "\n".join(filter(None, map(_answer, value)))
    return _THOUGHT.sub("", as_text(value))


def why_unfinished(reply: Reply, answer: str) -> str | None:
    """Return why a reply with this `answer_text` is no whole answer, if it is none."""
    with suppress(InputError):
        if not (reply.error or answer.strip()) and _REASONING.search(as_text(reply.output)):
            return "The reply holds only reasoning. Allow it more tokens."
    return reply.error


def answer_digest(text: str) -> int:
    """Return 16 bits that are the same for the same answer, and too few to give it away.

    All error messages count as one answer, and so does a notice that differs only in its numbers.

    >>> answer_digest("Please sign in (request 7f3a).") == answer_digest("Please sign in (request 9c01).")
    True
    """
    if _ERROR.match(text):
        return ERROR_MESSAGE
    if len(text) <= _LONGEST_NOTICE and _LOCKED.search(text):
        text = re.sub(r"[\w-]*\d[\w-]*", "", text)
    return zlib.crc32(text.strip().encode(errors="replace")) & 0xFFFF
