"""Joining the streams that a log holds, one piece a line."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from tailgate.files.lines import line_ends, split_lines
from tailgate.files.records import Lines
from tailgate.systems.streams import Event, joined, parse_events

# Each starts with one fixed character, to which `re` skips along quickly.
_SENT = re.compile(rb""":(?:(?<=\ndata:)|(?<=data:) \{["']|(?<=\n0:)")""")
_SIGN = re.compile(rb'"(?<=(?:elta|hunk|oken|ates|done|ream)")(?!(?<=ream"):).*')
_PIECE = re.compile(rb'(?m)(?:event:.*\n)?data:.*|\{\s*".*|^[0-9a-k]:["{\[].*')
_LOGGED = re.compile(rb'(data: (?:\\[^rn]|[^"\\])++)(?:\\[rn])*"')
# A chunk as Python or logfmt prints it: a word that names a piece, and then its text.
_PRINTED_SIGN = re.compile(rb"""=(?<=(?:tent|text|elta|hunk|oken)=)['"]""")
_PRINTED_KEY = re.compile(rb":(?:(?<=(?:elta|hunk|oken)':) ?[{'\"]|(?<=delta:) \{)")
_TEXT = rb"""(?:=|'?: ?)(?:'((?:\\.|[^'\\])*+)'|"((?:\\.|[^"\\])*+)"|(?<==)(?!None\b)(\S+))"""
_PRINTED = re.compile(
    rb"(?:(?:[dD]elta|[cC]hunk)\b.{0,200}?\b(content|text)|\b(delta|chunk|token)(?![=']:? ?(?:\{|\w+\()|:)"
    rb"""|\b(content)(?==.*['"] additional_kwargs=))""" + _TEXT
)
# Ollama's chunks have no such word, but each says whether the reply is done.
_NOT_DONE = re.compile(rb"done(?:=F|': F|: f)alse")
_PRINTED_BY_OLLAMA = re.compile(rb"\b(content|response|thinking)" + _TEXT + rb"|\bdone(?:=|'?: )[Tt]rue")
_NAMES_A_PIECE = re.compile(rb"elta|hunk|token|_kwargs=")
_PRINTED_ID = re.compile(rb"""\b(?:id|req|(?:request|run|message|trace)_id)(?:=|': ?)['"]?([\w-]+)""")
_ROW = re.compile(rb".+")
_NAMED_A_PIECE = re.compile(
    rb'(?:[dD]elta|[cC]hunk)"(?!:)|"done": ?(?:true|false)|"(?:type|event)": ?"(?:stream|token)"'
)
_KEY_OF_A_PIECE = re.compile(rb'(?:[dD]elta|"chunk|"token|"candidates)":')
_KEY_OF_AN_EXCHANGE = re.compile(
    rb'"(?:output|response|completion|answer|reply|messages|contents|input|prompt|question|query)": ?["\[]'
)
_LAST_PIECE = re.compile(
    rb'\[DONE\]\s*$|"done": ?true|^d:|"message_?[sS]top"|"response\.completed"|"finishReason": ?"'
)
_MOST_BROKEN = 20  # starts of objects in one row; reading on from each would take quadratic time
_PIECE_COLUMNS = frozenset({"chunk", "delta", "token"})
_ID_KEYS = ("id", "item_id", "responseId", "response_id", "message_id", "run_id", "request_id")


def saved_streams(rows: Lines, before: bytes) -> Iterator[tuple[int, object]]:
    """Yield the first line and the output of each stream in lines of text or JSON."""
    if rows.is_json and b'data: {\\"' in rows.block:
        yield from saved_streams(Lines(rows.first, _logged(rows.block), False), _logged(before))
    if not rows.is_json and (_PRINTED_SIGN.search(rows.block) or _PRINTED_KEY.search(rows.block)):
        yield from _printed_streams(rows, before.partition(b"\n")[2])
    if _NOT_DONE.search(rows.block):
        yield from _ollama_streams(rows, before.partition(b"\n")[2])
    is_sent = not rows.is_json and _SENT.search(rows.block)
    pattern = _ROW if rows.is_json else _PIECE
    earlier = before.partition(b"\n")[2]
    signed = chain(_rows_with_signs(earlier), _rows_with_signs(rows.block))
    suspects = (piece for row in signed for piece in pattern.findall(row))
    if not is_sent and sum(map(_is_piece, suspects)) < 2:
        return
    text = earlier + rows.block
    pieces, line, start, ended = [], rows.first - line_ends(earlier), 0, 0
    for piece in pattern.finditer(text):
        line, start = line + line_ends(text[start : piece.start()]), piece.start()
        if is_sent or _is_piece(piece[0]):
            for event in parse_events(piece[0] + b"\n")[0]:
                pieces.append((max(line, rows.first), event, ended))
        ended += bool(_LAST_PIECE.search(piece[0]))
    yield from _streams(pieces, fewest=1 if is_sent else 2)


def streams_in_table(lines: Sequence[int], rows: Sequence[Any]) -> Iterator[tuple[int, object]]:
    """Yield the same for a table or an array that has a piece in each row."""
    records = [(line, row) for line, row in zip(lines, rows, strict=True) if isinstance(row, dict)]
    for column in _PIECE_COLUMNS.intersection(records[0][1] if records else ()):
        if any(re.search(r"[^\W\d] ", str(row.get(column))) for _, row in records):  # not numbers or keys
            keys = (column, *_ID_KEYS)
            pieces = [(line, Event("", {key: row.get(key) for key in keys}), 0) for line, row in records]
            yield from _streams(pieces, fewest=2)


def may_hold_chunks(rows: object) -> bool:
    """Tell at one look whether `streams_in_texts` could find anything."""
    return not isinstance(rows, Lines) or b"delta" in rows.block or b"candidates" in rows.block


def streams_in_texts(
    lines: Sequence[int], rows: Sequence[Any], texts: Sequence[str]
) -> Iterator[tuple[int, object]]:
    """Yield the same for chunks of JSON that are whole rows, or lie anywhere in the rows' `texts`."""
    pieces: list[tuple[int, Event, int]] = []
    ended = 0
    for line, row, text in zip(lines, rows, texts, strict=True):
        if "delta" in text or "candidates" in text:
            is_chunk = isinstance(row, dict) and row.keys() & {"choices", "candidates"}
            for chunk in [row] if is_chunk else _objects_in(text):
                if _is_piece(written := json.dumps(chunk, default=str).encode()):
                    pieces.append((line, Event("", chunk), ended))
                ended += bool(_LAST_PIECE.search(written))
        elif pieces:
            ended += bool(_LAST_PIECE.search(text.encode(errors="replace")))
    return _streams(pieces, fewest=2)


def _objects_in(text: str) -> Iterator[Any]:
    end = broken = 0
    while broken < _MOST_BROKEN and (start := text.find('{"', end)) >= 0:
        try:
            found, end = json.JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError):
            end, broken = start + 1, broken + 1
        else:
            yield found


def _printed_streams(rows: Lines, earlier: bytes) -> Iterator[tuple[int, object]]:
    """Yield the same for chunks that a program printed. Values without words are numbers or keys."""
    by_key = defaultdict[bytes, list[tuple[int, Event, int]]](list)
    for line, row in enumerate(split_lines(earlier + rows.block), rows.first - line_ends(earlier)):
        if _NAMES_A_PIECE.search(row) and (found := _PRINTED.search(row)):
            key, text = (group for group in found.groups() if group is not None)
            id = _PRINTED_ID.search(row)
            piece = {"id": id and id[1].decode(), "text": text.decode(errors="replace")}
            by_key[key].append((max(line, rows.first), Event("", piece), 0))
    for pieces in by_key.values():
        if any(re.search(r"[^\W\d] | [^\W\d]|[^\0-\x7f]", event.data["text"]) for _, event, _ in pieces):
            yield from _streams(pieces, fewest=2)


def _ollama_streams(rows: Lines, earlier: bytes) -> Iterator[tuple[int, object]]:
    """Yield the same for Ollama's printed chunks, which may share a line or take several."""
    pieces, ended = [], 0
    for line, row in enumerate(split_lines(earlier + rows.block), rows.first - line_ends(earlier)):
        is_last = False
        for found in _PRINTED_BY_OLLAMA.finditer(row):
            is_last = is_last or not found[1]
            if found[1] and (text := found[2] or found[3]):
                piece = {f"{found[1].decode()}_text": text.decode(errors="replace")}
                pieces.append((max(line, rows.first), Event("", piece), ended))
        ended += is_last
    return _streams(pieces, fewest=2)


def _streams(pieces: list[tuple[int, Event, int]], *, fewest: int) -> Iterator[tuple[int, object]]:
    """Each piece has its line, and the number of streams that ended before it. A shared id counts more."""
    records = (event.data if isinstance(event.data, dict) else {} for _, event, _ in pieces)
    every_id = [[str(record[key]) for key in _ID_KEYS if record.get(key)] for record in records]
    counts = Counter(id for ids in every_id for id in set(ids))
    streams: dict[object, tuple[int, list[Event]]] = {}
    for (line, event, number), ids in zip(pieces, every_id, strict=True):
        streams.setdefault(next((id for id in ids if counts[id] > 1), number), (line, []))[1].append(event)
    return ((line, joined(events)) for line, events in streams.values() if len(events) >= fewest)


def _logged(block: bytes) -> bytes:
    """Return for each row of a JSON log, such as Docker's, the one `data:` line that it may hold."""
    found = map(_LOGGED.search, block.split(b"\n"))
    return b"\n".join(re.sub(rb'\\([\\"])', rb"\1", one[1]) if one else b"" for one in found)


def _rows_with_signs(text: bytes) -> Iterator[bytes]:
    """Yield the rows that may be pieces, which spares all others the slow patterns."""
    for sign in _SIGN.finditer(text):
        yield from text[text.rfind(b"\n", 0, sign.start()) + 1 : sign.end()].splitlines()


def _is_piece(row: bytes) -> bool:
    """Tell a stream's piece from the other rows of a log, which must not be joined to it."""
    return bool(
        _NAMED_A_PIECE.search(row) or (_KEY_OF_A_PIECE.search(row) and not _KEY_OF_AN_EXCHANGE.search(row))
    )
