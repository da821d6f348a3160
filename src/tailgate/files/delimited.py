"""CSV, TSV and the like, as programs and spreadsheets save them: finding the separator and the header."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from tailgate.errors import InputError
from tailgate.files.lines import MOST_LINE_BYTES

Row = tuple[int, list[str]]
IsName = Callable[[str], bool]

_SAMPLE_LINES = 60
# A missing value counts, or one in the first row would be passed over as a title.
_VALUE = re.compile(
    r"\s*([-+−]?(\d+([.,]\d*)?|[.,]\d+|inf(inity)?|nan)(e[-+]?\d+)?|<?na>?|#?n/a|none|null|#\S+!)\s*", re.I
)
_DECIMAL_COMMA = re.compile(r"\s*[-+]?(\d+(,\d+)?(e[-+]?\d+)?|inf|nan)\s*", re.I)
_NO_SEPARATOR = "\x1f"


def text_table(
    path: Path, lines: Iterator[str], columns: Sequence[str], *, required: bool = True
) -> tuple[list[Row], list[str], Iterator[Row]]:
    """Return the rows down to the header, the column names, and the rows below.

    The header is the row that names most of `columns`, in any letter case. Where none does and none is
    `required`, it is the first row that is as wide and as full as the table's usual one.
    """
    spelling = {name.casefold(): name for name in columns}

    def spelt(cell: str) -> str:
        return spelling.get(cell.strip(' "').casefold(), cell.strip())

    top = _sample(lines)
    separator, heads = _sniff(top, lambda cell: spelt(cell) in columns, numbers=False)
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in heads]
    named = [len(set(columns).intersection(map(spelt, cells))) for cells in heads]
    # One name proves little, since a cell may read "output": rows above must be narrower, or set apart.
    fits = [
        (count, filled[at] > 1, -at)
        for at, count in enumerate(named)
        if count > 1 or (count and (at == 0 or not filled[at - 1] or filled[at] > max(filled[:at])))
    ]
    if not fits and (required or not any(filled)):
        raise InputError(
            f"{path}: has no header row with a column {columns[0]!r}. Add or rename one, "
            "and put an empty row between it and any title."
        )
    at = -max(fits)[2] if fits else _first_full_row(heads, filled)
    names: dict[str, None] = {}
    for position, name in enumerate(map(spelt, heads[at]), 1):
        if name in names and name in columns and required:
            raise InputError(f"{path}, line {at + 1}: has two columns {name!r}. Rename one.")
        names[f"{name} {position}" if name in names else name] = None
    rows = _rows(path, chain(top[at + 1 :], lines), separator, first=at + 2)
    return list(enumerate(heads[: at + 1], 1)), list(names), rows


def _first_full_row(rows: list[list[str]], filled: list[int]) -> int:
    """A header may be fuller than the rows below it, whose replies may all be empty."""
    shapes = list(zip(map(len, rows), filled, strict=True))
    [(usual, _)] = Counter(shape for shape in shapes if shape[1]).most_common(1)
    return next(
        at
        for at, (width, count) in enumerate(shapes[: shapes.index(usual) + 1])
        if (width, count) == usual or (width >= usual[0] and count >= usual[1] and filled[at + 1])
    )


def number_table(path: Path, raw: Iterator[str], is_name: IsName) -> tuple[list[str], Iterator[Row]]:
    """Return the column names and the rows. Without a header, the names are 1, 2 and so on.

    Titles above the header are passed over; `is_name` tells the cells that only a header would hold.
    """
    lines = (line.strip(" \r\n") + "\n" for line in raw)
    sample = _sample(lines)
    separator, _ = _sniff(sample, is_name, numbers=True)
    rows = _rows(path, chain(sample, lines), separator)
    top = list(islice(rows, len(sample)))
    if not any(_has_value(cells) for _, cells in top):
        problem = "has no number in its first rows" if len(top) > 1 else "is empty"
        raise InputError(f"{path}: {problem}. Give one plain number, such as 0.25, for each record.")
    start, has_header = _first_values([cells for _, cells in top], is_name)
    body = top[start:]
    if has_header:
        names = _aligned(top[start - 1][1], [cells for _, cells in body], separator)
    elif len(body) == 1:  # all the values on one line
        return ["1"], chain(((body[0][0], [cell]) for cell in body[0][1] if cell), rows)
    else:
        names = [str(column + 1) for column in range(len(body[0][1]))]
    return names, chain(body, rows)


def _sample(lines: Iterator[str]) -> list[str]:
    """Take enough lines to tell a table's layout by, and fewer if they are very long."""
    taken: list[str] = []
    for line in islice(lines, _SAMPLE_LINES):
        taken.append(line)
        if len(taken) > 1 and sum(map(len, taken)) > 1 << 20:
            break
    return taken


def _sniff(lines: list[str], is_name: IsName, *, numbers: bool) -> tuple[str, list[list[str]]]:
    """Return the separator, and the first rows, of which one may be the header."""
    # csv.Sniffer takes decimal commas and prose for separators, and cannot pass over a title.
    csv.field_size_limit(max(csv.field_size_limit(), MOST_LINE_BYTES))
    heads: list[str] = []
    content = r"\d" if numbers else r"\S"
    for line, below in zip(lines, [*lines[1:], ""], strict=False):
        heads.append(line)
        # What follows an open quote, or the name of a lone column, is data. It may hold a table of its own.
        if (heads[1:] and line.count('"') % 2) or (is_name(line.strip()) and below.strip()):
            break

    def split(lines: list[str], separator: str) -> list[list[str]]:
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))

    def fit(separator: str) -> tuple[int, int]:
        """Rank first the separator that sets a column's name apart, then one that splits most rows alike."""
        rows = [row for row in split(lines, separator) if re.search(content, "".join(row))]
        widths = Counter(len(row) for row in rows if len(row) > 1 and (not numbers or _has_value(row)))
        alike = max(widths.values(), default=0)
        is_named = any(len(row) > 1 and any(map(is_name, row)) for row in split(heads, separator))
        if alike and is_named and separator != " ":
            return 2, alike
        if numbers:  # the order decides, in which commas come late since they may be decimal
            return int(2 * widths.total() > len(rows)), 0
        return (1, alike) if 2 * alike > len(rows) and not any(is_name(h.strip()) for h in heads) else (0, 0)

    separator = max([_NO_SEPARATOR, *"\t;|, "] if numbers else ",\t;|", key=fit)
    if numbers and separator == "," and _commas_are_decimal([line for line in lines if line.strip()]):
        separator = _NO_SEPARATOR
    return separator, [split([line], separator)[0] for line in heads]


def _rows(path: Path, lines: Iterator[str], separator: str, first: int = 1) -> Iterator[Row]:
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), first
    try:
        for cells in reader:
            # A lone `""` is a missing value, while a row of bare separators is an empty row.
            if any(cells) or len(cells) == 1:
                yield line, cells
            line = first + reader.line_num
    except csv.Error:
        raise InputError(
            f"{path}, line {line}: a quoted cell does not end where it should, or is longer than "
            f"{MOST_LINE_BYTES >> 20} MB. Double each quote that is inside a cell."
        ) from None


def _has_value(cells: list[str]) -> bool:
    return any(map(_VALUE.fullmatch, cells))


def _commas_are_decimal(lines: list[str]) -> bool:
    """Whether lines such as `0,25` hold one number: no header names two columns, and no first cell counts."""
    numbers = [line for line in lines if _DECIMAL_COMMA.fullmatch(line)]
    if 2 * len(numbers) <= len(lines):
        return False
    above = lines[: lines.index(numbers[0])]
    counts = [line.partition(",")[0] for line in numbers]
    counting = any(counts == [str(n) for n in range(start, start + len(counts))] for start in (0, 1))
    return not (counting or (above and "," in above[-1]))


def _first_values(rows: list[list[str]], is_name: IsName) -> tuple[int, bool]:
    """Return the position of the first row of values, and whether the row above it is a header."""
    width = Counter(len(cells) for cells in rows if _has_value(cells)).most_common(1)[0][0]
    first = next(at for at, cells in enumerate(rows) if len(cells) >= width and _has_value(cells))
    named = [at for at, cells in enumerate(rows) if any(map(is_name, cells)) and not _has_value(cells)]
    if named:  # titles may hold a name or a number, so the header is the last one before some values
        return max((at for at in named if at < first), default=named[0]) + 1, True
    if _numbers_the_columns(rows[first], rows[first + 1 :]):
        return first + 1, True
    if first == 0 or len(above := rows[first - 1]) < width - 1:
        return first, False
    # A record that lacks its number is no header. Its cells recur below, and must never be shown as names.
    recurs = any(cell and cell == own for row in rows[first:] for cell, own in zip(above, row, strict=False))
    return (first - 1, False) if recurs else (first, True)


def _numbers_the_columns(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a row is the 0, 1, 2 that pandas writes over unnamed columns. Its floats never lack a point."""
    if not below or any(cell != str(at) for at, cell in enumerate(filter(_VALUE.fullmatch, cells))):
        return False
    column = cells.index("0")
    return not cells[0] or all(re.search(r"\d[.,e]|inf", "".join(row[column : column + 1])) for row in below)


def _aligned(header: list[str], body: list[list[str]], separator: str) -> list[str]:
    """Return the header with a name over each cell."""
    widths = set(map(len, body))
    if header[0] == "#" and widths == {len(header) - 1}:  # NumPy writes its header as a comment
        return header[1:]
    # R writes no name over its row labels. A decimal comma adds a cell too, but leaves no decimal point.
    has_labels = widths == {len(header) + 1} and any(cells[-1] for cells in body)
    has_points = any("." in cell for cells in body for cell in cells)
    return ["", *header] if has_labels and (has_points or separator != ",") else header
