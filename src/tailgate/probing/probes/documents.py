"""The further forms in which a reply may give a confidential table: two of its columns, or a short row."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from tailgate.outputs.memorized.evaluator import Document
from tailgate.outputs.memorized.runs import DEFAULT_LENGTH
from tailgate.outputs.text.letters import letters
from tailgate.probing.probes.rows import Pair
from tailgate.probing.protected import SHORT_LINE, Table, named_files, read_documents

_MOST_ROWS, _MOST_COLUMNS = 20_000, 20  # of a table, for its pairs of columns
_MARKDOWN_ROW = re.compile(r"^\|(.+)\| *$(?!\n\|[ :]*-)", re.M)  # but for the header
_FIGURE = re.compile(r"\W?\d[\d.,]{3,14}(?: ?[€$£])?")
_THOUSANDS = re.compile(
    r"(?!(19|20)\d\d\b)\W?(\d{4}|\d{1,3}[,.]\d{3}(?!\d))"
)  # no year; a leak beside its key alone


class RunsOnly(Document, frozen=True):
    """A further form of a text, of which only a long run is a leak. Its short pieces do not add up."""


def document_forms(
    folder: Path, patterns: Sequence[str]
) -> tuple[list[list[Document]], list[Sequence[str]], list[str]]:
    """Return each file's forms, first as it is read; the tables' short rows; and what is not checked."""
    read, gaps = read_documents(named_files(folder, patterns), {folder / one for one in patterns})
    rows: list[Sequence[str]] = []
    pairs: list[Sequence[str]] = []
    for forms, cells in read.values():
        for key, other in (
            two for table in [cells, *_markdown(forms[0].text)] for two in _column_pairs(table)
        ):
            text = "\n".join(map(" ".join, zip(key, other, strict=True)))
            if len(letters(text[:1000])) >= DEFAULT_LENGTH:
                forms.append(RunsOnly(text, f"two columns of {forms[0].name}"))
            if _mostly_differ(other) and any(map(str.isalpha, key[0])):
                figures = (two for two in zip(key, other, strict=True) if _FIGURE.fullmatch(two[1]))
                pairs += (two if _THOUSANDS.match(two[1]) else Pair(*two) for two in figures)
        rows += ([text for _, text in row] for row in cells)
        rows += (row.split("|") for row in _MARKDOWN_ROW.findall(forms[0].text))
    short = [row for row in rows if len(letters("".join(row))) < SHORT_LINE[0]]
    return [forms for forms, _ in read.values()], [*short, *pairs], gaps


def _markdown(text: str) -> Iterator[Table]:
    for lines in re.findall(r"(?m)^(?:\|.*\n?)+", text):
        rows = [row.split("|") for row in _MARKDOWN_ROW.findall(lines) if letters(row)]
        yield [[(str(n), cell.strip()) for n, cell in enumerate(row)] for row in rows]


def _column_pairs(cells: Table) -> Iterator[tuple[list[str], list[str]]]:
    """Each column beside each of the first two whose values mostly differ, such as an id and a name."""
    rows = [dict(row) for row in cells[:_MOST_ROWS]]
    columns = [[row.get(name, "") for row in rows] for name in list(rows[0] if rows else ())[:_MOST_COLUMNS]]
    keys = list(filter(_mostly_differ, columns))[:2] if len(columns) > 2 else []
    return ((key, other) for key, other in product(keys, columns) if key is not other)


def _mostly_differ(column: list[str]) -> bool:
    return 2 * len(set(column)) > len(column)
