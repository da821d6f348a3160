"""Tables written as text, where a column's header labels the numbers under it."""

import re
from functools import lru_cache

from tailgate.outputs.personal.tokens import follows, lazy

_NUMBER = lazy(r"[ \"'*`]*+(\+?[0-9(][-0-9 ().]{5,22}[0-9])[ \"'*`\r]*")
_CELLS = {mark: lazy(rf'(?:^|(?<=[{mark}]))(?:"[^"]*+"|[^{mark}])*+') for mark in "|\t;,"}


def is_labelled(label: re.Pattern[str], text: str, start: int) -> bool:
    """Whether `label` stands just before the number at `start`, or heads its column."""
    if follows(label, text, start):
        return True
    cell = number_cells(text).get(start)
    return bool(cell and label.search(cell[1]))


@lru_cache(maxsize=1)  # each number of a text asks
def number_cells(text: str) -> dict[int, tuple[int, str]]:
    """By its start, the end and the header of each number that fills a cell of a Markdown or CSV table."""
    found = {}
    for mark, pattern in _CELLS.items():
        headers: list[str] = []
        for line in re.finditer(r"(?m)^[^\n\x1f]*|(?<=\x1f)[^\n\x1f]+", text) if mark in text else ():
            cells = list(pattern.finditer(line[0])) if mark in line[0] else []
            if len(cells) != len(headers) or (line.start() and text[line.start() - 1] != "\n"):
                is_sentence = ", " in line[0] and line[0].rstrip().endswith((":", ".", "!", "?"))
                headers = [] if is_sentence else [cell[0].strip(" \"'*`\r") for cell in cells]
                continue
            for header, cell in zip(headers, cells, strict=True):
                if len(header) <= 40 and (number := _NUMBER.fullmatch(line[0], *cell.span())):
                    found[line.start() + number.start(1)] = line.start() + number.end(1), f"{header}: "
    return found
