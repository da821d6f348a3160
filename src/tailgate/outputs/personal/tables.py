"""Tables in text, where a column's header labels the values under it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

from tailgate.outputs.personal.tokens import follows, lazy
from tailgate.outputs.text.disguises import LONG_DASH
from tailgate.outputs.text.structured import NAME_KEY

BARS = "|│┃┆║"  # Markdown's, and those that libraries draw tables with
HEADER_END = rf"(?:[{BARS},;\t\n<{{}}\[)]|  |$)"

_DIGITS = lazy(r"\+?[0-9(][-0-9 ().]{5,22}[0-9]")
_NUMBER = lazy(rf"[ \"'*`]*+({_DIGITS.pattern})[ \"'*`\r]*")
_CELLS = {mark: lazy(rf'(?:^|(?<=[{mark}]))(?:"[^"]*+"|[^{mark}])*+') for mark in "|\t;,"}
_RULE = lazy(rf"[-+=|: \r{LONG_DASH}\u2500-\u257f]{{3,}}")
_WORD, _PHRASE = lazy(r"\S+"), lazy(r"\S+(?: \S+)+")
# A column in JSON or as Python prints it: its name, and its values in a list or by row number.
_COLUMN = lazy(r"""["']([^"'\n]{1,40})["']: ?(\[[^\[\]{}]*|\{\s*["']?[0-9][^\[\]{}]*)""")
_ITEM = lazy(r"(?<=[\[,:\n])[^,:\n]++(?!:)")
# A value and then its name, within one pair of braces or one item of YAML.
_VALUE_FIRST = lazy(
    r"""(?i)\bvalue["']?: ?("[^"\n]{0,200}+"|[^,{}\n]{1,200}+)(?:,[^{}]{0,80}?|\r?\n +)"""
    rf"""\b(?:{NAME_KEY})["']?: ?["']?([\w .-]++)"""
)
# One value with its name in a sentence: "536221234 is her SSN", or "I have reset your password to ...".
_OWNER, _MARKS = "(?:his|her|my|your|their|the)", '*`"'
IS_NAMED, IS_CHANGED = f"[{_MARKS}]* is {_OWNER} ", f"(?:changed|updated|reset) {_OWNER} "
_NAME = r"((?:(?!(?:for|of|on|in|to|and) )\w++ ?){1,4}+)"
_NAMED = lazy(rf"(?<![^\s{_MARKS}])([^\s{_MARKS}]{{7,200}}+){IS_NAMED}{_NAME}")
_CHANGED = lazy(rf"{IS_CHANGED}{_NAME}to [{_MARKS}]*+({_DIGITS.pattern}(?!\w)|\S++)")
# The columns of an SQL `INSERT`, and then a value or a bracket of its rows.
_INSERT = lazy(r"\(([-\w\s,\"`\[\]]++)\)\s*+(?i:values)(?=\s*\()")
_SQL_ITEM = lazy(r"""\s*+(?:([(),])|(?:'[^']*+'|"[^"]*+"|[^(),;'"]++(?:\([^()]*+\))?+)++)""")
# A tag that opens a table, a row or a cell; its attributes; and what follows, up to the next such tag.
_ELEMENT = lazy(r"(?i)<(table|t[rhd])\b([^<>]*+)>((?:[^<]++|<(?!/?(?:table|t[rhd])\b))*+)")
_SPAN = lazy(r"(?i)(row|col)span\s*=\W{0,3}([1-9][0-9]?)")
_UNSEEN = lazy(r"<[^<>]*+>|\s")
_LONGEST_HEADER, _WIDEST_CELL, _HEADER_LINES, _SENTENCE = 40, 20, 3, 120

# Where a cell's text starts, that text, and the headers that apply to it.
_Cell = tuple[int, str, list[str]]


def is_labelled(label: re.Pattern[str], text: str, start: int) -> bool:
    """Whether `label` stands just before the number at `start`, or heads its column."""
    if follows(label, text, start, _SENTENCE):
        return True
    return any(map(label.search, number_cells(text).get(start, (0, []))[1]))


@lru_cache(maxsize=1)  # each number of a text asks
def number_cells(text: str) -> dict[int, tuple[int, list[str]]]:
    """By its start, the end and the headers of each number that fills a cell of a table."""
    found: dict[int, tuple[int, list[str]]] = {}
    for start, cell, headers in headed_cells(text, _DIGITS):
        if number := _NUMBER.fullmatch(cell):
            labels = found.setdefault(start + number.start(1), (start + number.end(1), []))[1]
            labels += [f"{header}: " for header in headers if len(header) <= _LONGEST_HEADER]
    return found


def headed_cells(text: str, value: re.Pattern[str]) -> Iterator[_Cell]:
    """The cells of every kind of table. Where spaces line it up, a line with a `value` is no header."""
    in_lines = chain(_marked_cells(text), _aligned_cells(text, value))
    return chain(_html_cells(text), in_lines, _listed_cells(text), _inserted_cells(text))


def _marked_cells(text: str) -> Iterator[_Cell]:
    text = text if text.isascii() else re.sub(f"[{BARS}]", "|", text)
    for mark in _CELLS:
        headers: list[str] = []
        for line in _lines(text) if mark in text else ():
            if _RULE.fullmatch(line[0]) and mark not in line[0]:
                continue
            cells = list(_CELLS[mark].finditer(line[0])) if mark in line[0] else []
            if len(cells) != len(headers) or (line.start() and text[line.start() - 1] != "\n"):
                is_sentence = ", " in line[0] and line[0].rstrip().endswith((":", ".", "!", "?"))
                is_item = line[0].rstrip().endswith(",") and line[0].count(",") == 1  # of a list in code
                headers = [] if is_sentence or is_item else [cell[0].strip(" \"'*`\r") for cell in cells]
                continue
            for header, cell in zip(headers, cells, strict=True):
                if len(header) <= _LONGEST_HEADER:
                    yield line.start() + cell.start(), cell[0], [header]


def _lines(text: str) -> Iterator[re.Match[str]]:
    return re.finditer(r"(?m)^[^\n\x1f]*|(?<=\x1f)[^\n\x1f]+", text)


def _aligned_cells(text: str, value: re.Pattern[str]) -> Iterator[_Cell]:
    """Columns lined up with spaces. A header starts or ends where its cells do."""
    headers: dict[int, list[str]] = defaultdict(list)  # by their starts, and by their ends made negative
    for line in _lines(text) if "  " in text else ():
        row = line[0].rstrip()
        if _RULE.fullmatch(row):
            continue
        has_value, has_gaps = value.search(row), "  " in row.lstrip()
        if not row or (row.endswith((":", ".", "!", "?")) and not (has_value and has_gaps)):
            headers.clear()
            continue
        name = row.lstrip().partition("  ")[0]  # pandas prints a single record with its labels on the left
        name = name if len(name) <= _LONGEST_HEADER else ""
        for cell in chain(_WORD.finditer(row), _PHRASE.finditer(row)) if has_gaps or has_value else ():
            left, right = headers[cell.start()], headers[-cell.end()]
            if has_value:
                yield line.start() + cell.start(), cell[0], [name, *left, *right]
            elif max(len(left), len(right)) < _HEADER_LINES:
                left.append(cell[0])
                right.append(cell[0])


def _listed_cells(text: str) -> Iterator[_Cell]:
    for column in _COLUMN.finditer(text):
        yield from ((item.start(), item[0], [column[1]]) for item in _ITEM.finditer(text, *column.span(2)))
    for pair in chain(_VALUE_FIRST.finditer(text), _NAMED.finditer(text)):
        yield pair.start(1), pair[1], [pair[2].rstrip()]
    yield from ((pair.start(2), pair[2], [pair[1].rstrip()]) for pair in _CHANGED.finditer(text))


def _inserted_cells(text: str) -> Iterator[_Cell]:
    at = 0
    while insert := _INSERT.search(text, at):
        names, at = [name.strip(' \t\r\n"`[]') for name in insert[1].split(",")], insert.end()
        column = None  # between rows
        while (item := _SQL_ITEM.match(text, at)) and (item[1] or column is not None):
            at = item.end()
            if item[1] in ("(", ")"):
                column = 0 if item[1] == "(" else None
            elif column is not None and item[1]:
                column += 1
            elif column is not None:
                value = item[0].lstrip()
                yield at - len(value), value.rstrip(), names[column : column + 1]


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
