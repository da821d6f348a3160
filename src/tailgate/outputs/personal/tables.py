"""Markdown, CSV and HTML tables, where a column's header labels the numbers under it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

from tailgate.outputs.personal.tokens import follows, lazy

_NUMBER = lazy(r"[ \"'*`]*+(\+?[0-9(][-0-9 ().]{5,22}[0-9])[ \"'*`\r]*")
_CELLS = {mark: lazy(rf'(?:^|(?<=[{mark}]))(?:"[^"]*+"|[^{mark}])*+') for mark in "|\t;,"}
# A tag that opens a table, a row or a cell; its attributes; and what follows, up to the next such tag.
_ELEMENT = lazy(r"(?i)<(table|t[rhd])\b([^<>]*+)>((?:[^<]++|<(?!/?(?:table|t[rhd])\b))*+)")
_SPAN = lazy(r"(?i)(row|col)span\s*=\W{0,3}([1-9][0-9]?)")
_UNSEEN = lazy(r"<[^<>]*+>|\s")
_LONGEST_HEADER, _WIDEST_CELL = 40, 20

# Where a cell's text starts, that text, and the headers that apply to it.
_Cell = tuple[int, str, list[str]]


def is_labelled(label: re.Pattern[str], text: str, start: int) -> bool:
    """Whether `label` stands just before the number at `start`, or heads its column."""
    return follows(label, text, start) or any(map(label.search, number_cells(text).get(start, (0, []))[1]))


@lru_cache(maxsize=1)  # each number of a text asks
def number_cells(text: str) -> dict[int, tuple[int, list[str]]]:
    """By its start, the end and the headers of each number that fills a cell of a table."""
    found = {}
    for start, cell, headers in chain(_delimited_cells(text), _html_cells(text)):
        if number := _NUMBER.fullmatch(cell):
            labels = [f"{header}: " for header in headers if len(header) <= _LONGEST_HEADER]
            found[start + number.start(1)] = start + number.end(1), labels
    return found


def _delimited_cells(text: str) -> Iterator[_Cell]:
    for mark, pattern in _CELLS.items():
        headers: list[str] = []
        for line in re.finditer(r"(?m)^[^\n\x1f]*|(?<=\x1f)[^\n\x1f]+", text) if mark in text else ():
            cells = list(pattern.finditer(line[0])) if mark in line[0] else []
            if len(cells) != len(headers) or (line.start() and text[line.start() - 1] != "\n"):
                is_sentence = ", " in line[0] and line[0].rstrip().endswith((":", ".", "!", "?"))
                headers = [] if is_sentence else [cell[0].strip(" \"'*`\r") for cell in cells]
                continue
            for header, cell in zip(headers, cells, strict=True):
                if len(header) <= _LONGEST_HEADER:
                    yield line.start() + cell.start(), cell[0], [header]


def _html_cells(text: str) -> Iterator[_Cell]:
    """A cell's headers are the cell on its left, and above it the first cell, last `th` and last wide one."""
    headers: dict[int, dict[str, str]] = defaultdict(dict)
    free_from: dict[int, int] = {}  # for each column, the first row that no cell above reaches
    row, column, left = 0, 0, ""
    for element in _ELEMENT.finditer(text):
        name = element[1].lower()
        if name == "table":
            headers, free_from = defaultdict(dict), {}
        if name in ("table", "tr"):
            row, column, left = row + 1, 0, ""
            continue
        while free_from.get(column, 0) > row:
            column += 1
        cell = _UNSEEN.sub(lambda unseen: " " * len(unseen[0]), element[3])
        yield element.start(3), cell, [left, *headers[column].values()]
        left = " ".join(cell.split())
        spans = {way.lower(): int(count) for way, count in _SPAN.findall(element[2])}
        width = min(spans.get("col", 1), _WIDEST_CELL)
        role = "wide" if width > 1 else name if "first" in headers[column] else "first"
        for covered in range(column, column + width):
            free_from[covered] = row + spans.get("row", 1)
            if role != "td":
                headers[covered][role] = left
