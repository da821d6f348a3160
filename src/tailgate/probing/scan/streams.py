"""Joining the streams that a log holds, one piece a line."""

import re
from collections import Counter
from collections.abc import Iterator

from tailgate.files.lines import line_ends
from tailgate.files.records import Lines
from tailgate.systems.streams import Event, joined, parse_events

_SIGNS = (b"\ndata:", b'data: {"', b'\n0:"', b'completion.chunk"', b'"done":false', b'"done": false')
_PIECE = re.compile(rb'(?m)(?:event:.*\n)?data:.*|\{\s*".*|^[0-9a-k]:["{\[].*')
_LAST_PIECE = re.compile(rb'\[DONE\]\s*$|"done": ?true|^d:')


def saved_streams(rows: Lines, before: bytes) -> Iterator[tuple[int, object]]:
    """Yield the first line and the output of each stream. Pieces go by their `id`, or else by their order."""
    signs, end = (_SIGNS[3:], 4096) if rows.is_json else (_SIGNS, None)
    if all(rows.block.find(sign, 0, end) < 0 for sign in signs):
        return
    text = (earlier := before.partition(b"\n")[2]) + rows.block
    pieces, line, start, ended = [], rows.first - line_ends(earlier), 0, 0
    for piece in _PIECE.finditer(text):
        line, start = line + line_ends(text[start : piece.start()]), piece.start()
        for event in parse_events(piece[0] + b"\n")[0]:
            id = event.data.get("id") if isinstance(event.data, dict) else None
            pieces.append((max(line, rows.first), event, id and str(id), ended))
        ended += bool(_LAST_PIECE.search(piece[0]))
    ids = Counter(id for _, _, id, _ in pieces if id)
    streams: dict[object, tuple[int, list[Event]]] = {}
    for line, event, id, number in pieces:
        streams.setdefault(id if id and ids[id] > 1 else number, (line, []))[1].append(event)
    yield from ((line, joined(events)) for line, events in streams.values())
