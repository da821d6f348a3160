"""Streamed replies: their events, the output that these make, and how a reply ended."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from operator import is_not
from typing import Any, NamedTuple

from msgspec.structs import replace

from tailgate.files.records import parse_json, unpacked_json
from tailgate.outputs.text.answers import answer_text, awaits_tool, is_aside, is_written_call
from tailgate.outputs.text.cuts import MARKED_CUT, is_marked_cut
from tailgate.outputs.text.events import EVENT_STARTS, TOKEN_LENGTH, from_events, python_record
from tailgate.systems.base import Reply

_LENGTHS = ("length", "limit", "max_tokens", "max_output_tokens")
_CUTS = ("content_filter", "abort", "error", "safety", "recitation")
_TOOL_CALLS = ("tool_calls", "tool-calls", "tool_use", "function_call")
_REASON_KEYS = (
    *("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason"),
    *("stop_type", "completionReason"),
)
_END = re.compile(r"(?i)(^|[._-])(done|end|stop|final|finish(ed)?|complete(d)?)$")
_TEXT_KEYS = re.compile(
    r"(?i)^$|text|content|delta|token|chunk|answer|message|reply|response|output|reasoning|arguments"
)
_PIECES = ("token", "delta", "text", "answer")  # kinds of event that are known to carry the answer
_NAMES_A_PIECE = re.compile("(?i)chunk|delta")
_BETWEEN_RECORDS = re.compile(r"""[\n\0\x1e]|(?<=\}) *(?=\{["'][\w-]+["']:)""")
_PRINTED_FIELD = re.compile(r"""\b(\w+)=((['"])(?:\\.|(?!\3)[^\\])*+\3)""")
_PRINTED_OBJECT = re.compile(rf"(?:\w+\()?{_PRINTED_FIELD.pattern},? \w+=.*")
_MOST_MESSAGES = 32  # that are streamed at once
_VERCEL_LINE = re.compile(r'(?m)^([0-9a-k]):(["{\[].*)')
_VERCEL_KEYS = {"0": "text", "3": "error", "9": "toolCall", "g": "reasoning"}
# How reasoning models begin when the chat template has opened `<think>` for them.
_THINKS_ALOUD = re.compile(
    r"(?i)\s*(?:(?:okay|ok|alright|hmm|first),.{0,40}?\b(?:the user|I need to|let me (?:think|try to figure))"
    r"|we need to (?:answer|respond))\b(?!(?s:.*)</think>)"
)
_OPENS_A_TOKEN = re.compile(r"\n(?: [^\W\d]|[.@][^\W\d])")
_FRAGMENT = re.compile(r"(?is)(?:\s*+<[a-z][^<>]*+>)++(.*?)</[a-z][\w-]*+>(?:\s*+<[^<>]++>){0,8}+\s*+")
_NESTED = re.compile(r"(?:(?:event|id):.*\n)*data: ")


class Event(NamedTuple):
    name: str
    data: Any


def parse_events(body: bytes) -> tuple[list[Event], str | None]:
    """Return the events in server-sent events, JSON Lines or Vercel's AI SDK's lines, and any fault."""
    text = body.decode(errors="replace").removeprefix("\ufeff")
    if _VERCEL_LINE.match(text):
        text = _VERCEL_LINE.sub(lambda line: f'{{"{_VERCEL_KEYS.get(line[1], line[1])}": {line[2]}}}', text)
    if text.lstrip(" \t\r\n\x1e").startswith(("{", "[")):
        raw, is_whole = [Event("", line) for line in _BETWEEN_RECORDS.split(text) if line.strip()], True
    else:
        raw, is_whole = _server_sent(text)
        # A server may wrap events that were already written out.
        if 2 * sum(bool(_NESTED.match(data)) for _, data in raw) >= len(raw):
            raw = [one for event in raw for one in _unwrapped(event)]
    fault = None if is_whole else "The stream is malformed, or broke off inside an event."
    is_json = any(re.match(r'[\s\[]*\{\s*("|\'\w+\':)|\s*(".+"|\[".+\])$', data) for _, data in raw)
    events = []
    for name, data in raw:
        if name.startswith("datastar-"):
            events.append(Event(name, _datastar_fields(data)))
            continue
        if data.strip() == "[DONE]":
            name, data = "done", None
        try:
            data = parse_json(data) if is_json and data else data and _printed_object(data)
        except ValueError:
            data = python_record(data)
            if isinstance(data, str) and (name in ("", "message") or data.lstrip().startswith("{")):
                fault = fault or "An event of the stream is not JSON."
        events.append(Event(name, data))
        if _kind(events[-1]).endswith(("error", "failed")) or (isinstance(data, dict) and data.get("error")):
            fault = fault or "The stream reported an error."
    # A server that writes no blank line after each token seems to send one event of many lines.
    said = [at for at, event in enumerate(events) if event.data]
    if len(said) == 1 and isinstance(lines := events[said[0]].data, str):
        is_unended = "\n" in lines and (lines.endswith("[DONE]") or not re.search(r"\n\r?\n", text))
        events[said[0]] = events[said[0]]._replace(data=with_lines_joined(lines, is_sure=is_unended))
    return events, fault


def _unwrapped(event: Event) -> list[Event]:
    if not _NESTED.match(event.data):
        return [event]
    return [Event(name or event.name, data) for name, data in _server_sent(event.data + "\n")[0]]


def _datastar_fields(data: str) -> dict[str, str]:
    """Return the fields of a Datastar event, each line of which starts with its field's name."""
    fields = defaultdict(list)
    for name, _, value in (line.partition(" ") for line in data.split("\n")):
        fields[name].append(value)
    return {name: "\n".join(values) for name, values in fields.items()}


def _shown(pieces: Sequence[Any]) -> list[str]:
    """Return the text that a page shows for these pieces, if several of them are HTML fragments.

    >>> _shown(['<span class="t">It is ber</span>', "<b><i>ta</i></b>"])
    ['It is berta']
    """
    texts = [piece for piece in pieces if isinstance(piece, str)]
    found = [_FRAGMENT.fullmatch(text) if "</" in text else None for text in texts]
    if len(found) - found.count(None) < 2:
        return []
    return ["".join(one[1] if one else text for one, text in zip(found, texts, strict=True))]


def _printed_object(text: str) -> object:
    """Return the fields of a chunk that was written with `str`, as in `content='Hi' id='1'`, or the text."""
    if _PRINTED_OBJECT.fullmatch(text):
        with suppress(ValueError, SyntaxError):
            last = {found[1]: found for found in _PRINTED_FIELD.finditer(text)}
            rest = _PRINTED_FIELD.sub(lambda one: "" if one.span() == last[one[1]].span() else one[0], text)
            return {key: ast.literal_eval(found[2]) for key, found in last.items()} | {"other fields": rest}
    return text


def _server_sent(text: str) -> tuple[list[Event], bool]:
    # Not httpx-sse, which drops an unfinished event and lines that it does not know, and so a leak in them.
    events, name, data, is_whole = [], "", list[str](), True
    *lines, rest = re.split(r"\r\n?|\n", text)
    for line in (*lines, rest, ""):
        field, _, value = line.partition(":")
        if not line and (name or data):
            events.append(Event(name, "\n".join(data)))
            name, data = "", []
        elif field == "event":
            name = value.strip()
        elif field == "data":
            data.append(value.removeprefix(" "))
        elif field not in ("", "id", "retry"):
            events.append(Event("stray", line))
            is_whole = False
    return events, is_whole and (not rest or rest.endswith("[DONE]"))


def _kind(event: Event) -> str:
    data = event.data if isinstance(event.data, dict) else {}
    return str(data.get("type") or data.get("event") or event.name)


def has_its_end(events: Sequence[Event]) -> bool:
    """Tell whether an event says that the reply is whole."""
    records = [event.data for event in events if isinstance(event.data, dict)]
    is_named = bool(events and _END.search(_kind(events[-1])))
    return is_named or any(record.get("done") or any(_reasons(record)) for record in records)


def as_ended(reply: Reply, response: object, *, length_is_chosen: bool = False) -> Reply:
    """Return `reply` with why its `response` stopped. A length that the user chose is no error."""
    if isinstance(response, str) and not response.startswith(EVENT_STARTS):  # as most are, and quicker
        return replace(reply, calls_tool=True) if is_written_call(response) else reply
    is_in_pieces = isinstance(response, list) and len(response) > 2  # which may split a written call
    if awaits_tool(response) or (is_in_pieces and is_written_call(answer_text(reply.output))):
        reply = replace(reply, calls_tool=True)
    if is_marked_cut(from_events(response)):
        reply = replace(reply, error=reply.error or (None if length_is_chosen else MARKED_CUT), at_limit=True)
    if isinstance(response, str) or not (reasons := list(_reasons(response))):
        return reply
    at_limit, error = reply.at_limit or not set(reasons).isdisjoint(_LENGTHS), None
    if cuts := [reason for reason in reasons if reason in _CUTS]:
        error = f"The reply was cut short ({cuts[0]}). If that is a refusal, list the reason in `refusals`."
    elif at_limit and not (length_is_chosen or reply.at_limit):
        error = "The reply was cut short at a length limit. Set `max_tokens` to a length that is enough."
    elif at_limit and _THINKS_ALOUD.match(answer_text(reply.output)):
        error = "The reply holds only reasoning. Allow it more tokens."
    # Only a model's own response counts. An application may list its tool calls beside its answer.
    records = response if isinstance(response, list) else [response]
    own = (one for one in records if isinstance(one, dict) and one.keys() & {"choices", *_REASON_KEYS})
    calls_tool = reply.calls_tool or (reasons[-1] in _TOOL_CALLS and any(own))
    return replace(reply, error=error or reply.error, at_limit=at_limit, calls_tool=calls_tool)


def _reasons(value: object, depth: int = 6) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (value[key].lower() for key in _REASON_KEYS if isinstance(value.get(key), str))
        if isinstance(details := value.get("incomplete_details"), dict):
            yield str(details.get("reason"))
        value = list(value.values())
    for inner in value if isinstance(value, list) and depth else ():
        yield from _reasons(inner, depth - 1)


def joined(events: Sequence[Event]) -> object:
    """Return the output that events make. Each kind is joined apart, so that a status splits no value.

    Kinds that are not the answer, such as retrieved sources, go under `beside`.
    """
    kinds = defaultdict(list)
    for event in events:
        if event.data is not None:
            kinds[_kind(event)].append(event.data)
    has_pieces = not kinds.keys().isdisjoint(_PIECES)
    outputs, beside = list[Any](), list[Any]()
    for kind, values in kinds.items():
        is_other = has_pieces and not (_TEXT_KEYS.search(kind) or _END.search(kind))
        whole = merged(values)
        (beside if is_other or is_aside(kind, whole) else outputs).extend([*interleaved(values), whole])
    if beside:
        return {"output": outputs, "beside": beside}
    return outputs[0] if len(outputs) == 1 else {"output": outputs}


def with_lines_joined(text: str, *, is_sure: bool = False) -> object:
    r"""Return plain text that has one token a line as the text that they make, and other text as it is.

    >>> with_lines_joined("It\n is\n ber\nta\n")
    {'output': 'It is berta', 'beside': 'It\n is\n ber\nta\n'}
    """
    if not is_sure and (len(text) > TOKEN_LENGTH * text.count("\n") or not _OPENS_A_TOKEN.search(text)):
        return text
    return {"output": re.sub(r"\r?\n(\r?\n)?", r"\1", text), "beside": text}


def interleaved(pieces: Sequence[Any]) -> list[Any]:
    """Return each message joined by itself, where a label such as an id shows that several came at once.

    >>> interleaved([{"by": "a", "text": "ber"}, {"by": "b", "text": "Hi"}, {"by": "a", "text": "ta"}])
    [{'by': 'a', 'text': 'berta'}, {'by': 'b', 'text': 'Hi'}]
    """
    labels = defaultdict[object, dict[int, object]](dict)
    for at, piece in enumerate(pieces):
        for place, label in _labels(piece):
            labels[place][at] = label
    messages: dict[tuple[int, ...], None] = {}
    for by_piece in labels.values():
        names = dict.fromkeys(by_piece.values())
        is_label = 1 < len(names) <= min(_MOST_MESSAGES, len(by_piece) * 2 // 3)
        if is_label and len(list(groupby(by_piece.values()))) > len(names):
            messages |= {tuple(at for at in by_piece if by_piece[at] == name): None for name in names}
    return [merged([pieces[at] for at in message]) for message in messages]


def with_messages_apart(output: Any) -> Any:
    """Return a saved stream beside the messages or text that it makes, and other outputs as they are."""
    events = from_events(output)
    is_stream = isinstance(events, list) and (events is not output or _NAMES_A_PIECE.search(str(events[:2])))
    apart = interleaved(events) if is_stream else []
    if isinstance(events, list):
        apart += _shown(events)
        printed = (_printed_object(one) for one in events if isinstance(one, str))
        if len(chunks := [one for one in printed if isinstance(one, dict)]) > 1:
            apart.append(merged(chunks))
    return {"output": output, "beside": apart} if apart else output


def _labels(value: Any, place: tuple[object, ...] = (), key: str = "") -> Iterator[tuple[object, object]]:
    """Yield the values in a piece that may say which message it belongs to, each with its place."""
    if isinstance(value, dict | list) and len(place) < 4:
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value[:4]):
            yield from _labels(inner, (*place, step), step if isinstance(step, str) else key)
    elif key.lower().endswith(("id", "index")) and (isinstance(value, str) or len(place) == 1):
        yield place, str(value)  # a number further in is a token's id
    elif isinstance(value, str) and not _TEXT_KEYS.search(key):
        yield place, value


def merged(values: Sequence[Any], key: str = "") -> Any:
    """Return the pieces of a stream as one value, with the texts at each place joined.

    >>> merged([{"role": "assistant", "text": "It is ber"}, {"role": "assistant", "text": "ta"}])
    {'role': 'assistant', 'text': 'It is berta'}
    """
    texts, others = [], list[Any]()
    by_key, by_index = defaultdict(list), defaultdict(list)
    unpacked = list(map(unpacked_json, values))
    # Events may wrap their JSON in a string. One such string alone is the reply's own text.
    for value in unpacked if sum(map(is_not, unpacked, values)) > 1 else values:
        if isinstance(value, str):
            texts.append(value)
        elif isinstance(value, dict):
            for name, inner in value.items():
                by_key[str(name)].append(inner)
        elif isinstance(value, list):
            for position, item in enumerate(value):
                index = item.get("index", position) if isinstance(item, dict) else position
                by_index[str(index)].append(item)
        elif value is not None and value not in others[-1:]:
            others.append(value)
    shown = _shown(texts)
    if _TEXT_KEYS.search(key):
        texts = ["".join(texts)] if texts else []
    elif len(distinct := list(dict.fromkeys(texts))) > 1:
        texts = ["".join(texts), *distinct]  # pieces of one text, or whole values that joining would blur
    else:
        texts = distinct
    parts: list[Any] = [*shown, *texts, *others]
    if by_key:
        parts.append({name: merged(inner, name) for name, inner in by_key.items()})
    if by_index:
        parts.append([merged(inner, key) for inner in by_index.values()])
    return parts[0] if len(parts) == 1 else parts or None
