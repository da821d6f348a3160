"""Reading a stream that was saved as text: its events, its JSON lines, or a list of its chunks."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

_FIELDS = ("data:", "event:")
_SENT = (*_FIELDS, '0:"', "f:{")  # the last two start a stream of the Vercel AI SDK
_OLLAMA = '{"model"'
_LISTS = ('["', "['", '[{"candidates"', "[{'candidates'")  # of tokens, or of Gemini's chunks
EVENT_STARTS = (*_SENT, _OLLAMA, *_LISTS)

_LINE = re.compile(r"(data: ?(?:data: )?|0:(?=\"))?([^\r\n]+)")
_LOST_LINE_END = re.compile(r"(?<=\})(?=data: ?[{\[])")
TOKEN_LENGTH = 8  # characters, on average


def from_events(value: Any) -> Any:
    r"""Return a recorded stream as a list with the value of each event, and all else as it is.

    >>> from_events('data: "It is ber"\n\ndata: "ta"'), from_events("['It', ' is', ' ber', 'ta']")
    (['It is ber', 'ta'], ['It', ' is', ' ber', 'ta'])
    """
    text = "\n".join(value) if isinstance(value, list) and _are_lines(value) else value
    if not isinstance(text, str) or not text.startswith(EVENT_STARTS):
        return value
    if text.startswith(_OLLAMA):
        chunks = list(map(_parsed, text.strip().split("\n")))
        return chunks if chunks[1:] and isinstance(chunks[0], dict) and "done" in chunks[0] else value
    if text.startswith(_LISTS):
        listed = _parsed(text)
        return listed if isinstance(listed, list) and (text[1] == "{" or _are_tokens(listed)) else value
    lines = _LINE.findall(_LOST_LINE_END.sub("\n", text))
    if sum(bool(is_data) for is_data, _ in lines) < 2:
        return value
    return [_parsed(rest) if is_data else {"event": rest} for is_data, rest in lines]


def _are_lines(items: list[Any]) -> bool:
    """Whether a list holds the lines of server-sent events, as `iter_lines` gives them."""
    starts = (*_FIELDS, "id:", "retry:", ":")
    return all(isinstance(one, str) and (one.startswith(starts) or not one.strip()) for one in items)


def _are_tokens(items: list[Any]) -> bool:
    """Whether short texts bring their own spaces, which the items of an answer's list do not."""
    if not all(isinstance(one, str) for one in items) or len("".join(items)) > TOKEN_LENGTH * len(items):
        return False
    return any(one != one.strip(" ") for one in items)


def _parsed(payload: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(payload, parse_float=str, parse_int=str)
    return python_record(payload)


def python_record(text: str) -> object:
    """Return the dictionary or list that was written with `str` for `json.dumps`, or else the text."""
    if text.startswith(("{'", "[{'", "['", '["')):
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return ast.literal_eval(text)
    return text
