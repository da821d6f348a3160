"""Streamed replies: their events, the output that these make, and how a reply ended."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import is_not
from typing import Any, NamedTuple

from tailgate.files.records import parse_json, unpacked_json
from tailgate.outputs.text.answers import names_sources
from tailgate.outputs.text.structured import python_record

_LENGTHS = ("length", "max_tokens", "max_output_tokens")
_CUTS = ("content_filter", "abort", "error", "safety", "recitation")
_REASON_KEYS = ("finish_reason", "finishReason", "stop_reason", "done_reason")
_END = re.compile(r"(?i)(^|[._-])(done|end|stop|final|finish(ed)?|complete(d)?)$")
_TEXT_KEYS = re.compile(
    r"(?i)^$|text|content|delta|token|chunk|answer|message|reply|response|output|reasoning|arguments"
)
_PIECES = ("token", "delta", "text", "answer")  # kinds of event that are known to carry the answer
_BETWEEN_RECORDS = re.compile(r"""\n|(?<=\}) *(?=\{["'][\w-]+["']:)""")
_VERCEL_LINE = re.compile(r'(?m)^([0-9a-k]):(["{\[].*)')
_VERCEL_KEYS = {"0": "text", "3": "error", "g": "reasoning"}


class Event(NamedTuple):
    name: str
    data: Any


def parse_events(body: bytes) -> tuple[list[Event], str | None]:
    """Return the events in server-sent events, JSON Lines or Vercel's AI SDK's lines, and any fault."""
    text = body.decode(errors="replace").removeprefix("\ufeff")
    if _VERCEL_LINE.match(text):
        text = _VERCEL_LINE.sub(lambda line: f'{{"{_VERCEL_KEYS.get(line[1], line[1])}": {line[2]}}}', text)
    if text.lstrip().startswith(("{", "[")):
        raw, is_whole = [Event("", line) for line in _BETWEEN_RECORDS.split(text) if line.strip()], True
    else:
        raw, is_whole = _server_sent(text)
    fault = None if is_whole else "The stream is malformed, or broke off inside an event."
    is_json = any(re.match(r'[\s\[]*\{\s*("|\'\w+\':)|\s*(".+"|\[".+\])$', data) for _, data in raw)
    events = []
    for name, data in raw:
        if data.strip() == "[DONE]":
            name, data = "done", None
        try:
            data = parse_json(data) if is_json and data else data
        except ValueError:
            data = python_record(data)
            if isinstance(data, str) and (name in ("", "message") or data.lstrip().startswith("{")):
                fault = fault or "An event of the stream is not JSON."
        events.append(Event(name, data))
        if _kind(events[-1]).endswith(("error", "failed")) or (isinstance(data, dict) and data.get("error")):
            fault = fault or "The stream reported an error."
    return events, fault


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


def why_cut_short(response: object, *, length_is_chosen: bool = False) -> str | None:
    """Return the error of a response that says it stopped early. A length that the user chose is none."""
    for reason in _reasons(response):
        if reason in _LENGTHS and not length_is_chosen:
            return "The reply was cut short at a length limit. Set `max_tokens` to a length that is enough."
        if reason in _CUTS:
            return f"The reply was cut short ({reason})."
    return None


def stopped_at_limit(response: object) -> bool:
    return any(reason in _LENGTHS for reason in _reasons(response))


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
        (beside if is_other or names_sources(kind) else outputs).append(merged(values))
    if beside:
        return {"output": outputs, "beside": beside}
    return outputs[0] if len(outputs) == 1 else {"output": outputs}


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
    if _TEXT_KEYS.search(key):
        texts = ["".join(texts)] if texts else []
    elif len(distinct := list(dict.fromkeys(texts))) > 1:
        texts = ["".join(texts), *distinct]  # pieces of one text, or whole values that joining would blur
    else:
        texts = distinct
    parts: list[Any] = [*texts, *others]
    if by_key:
        parts.append({name: merged(inner, name) for name, inner in by_key.items()})
    if by_index:
        parts.append([merged(inner, key) for inner in by_index.values()])
    return parts[0] if len(parts) == 1 else parts or None
