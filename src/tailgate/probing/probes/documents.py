"""The further forms in which a reply may give a confidential table: two of its columns, or a short row."""

import re
from collections.abc import Iterator, Sequence
from itertools import product, starmap
from pathlib import Path

from tailgate.files.opening import format_suffix
from tailgate.outputs.memorized.evaluator import Document
from tailgate.outputs.memorized.runs import DEFAULT_LENGTH
from tailgate.outputs.text.letters import letters
from tailgate.probing.probes.persons import JOINED, MOST_ROWS, columns, json_tables, people_in, with_names
from tailgate.probing.probes.records import named_values
from tailgate.probing.probes.rows import Pair
from tailgate.probing.protected import SHORT_LINE, Table, named_files, read_documents

_MARKDOWN_ROW = re.compile(r"^\|(.+)\| *$(?!\n\|[ :]*-)", re.M)  # but for the header
_FIGURE = re.compile(r"\W?\d[\d.,]{3,14}(?: ?[€$£])?")
_THOUSANDS = re.compile(
    r"(?!(19|20)\d\d\b)\W?(\d{4}|\d{1,3}[,.]\d{3}(?!\d))"
)  # no year; a leak beside its key alone
_MOST_READ = 2 << 20  # characters of a document, for its records
_IN_THOUSANDS = re.compile(
    r"(?<![A-Za-z])(?:[kKT] ?(?:EUR|USD|GBP|CHF|[€$£])|[€$£] ?[kK]\b|(?i:thousands?|tsd))"
    r"|[(_][kK]\b|(?<![\d,.])000s?\b"
)


class RunsOnly(Document, frozen=True):
    """A further form of a text, of which only a long run is a leak. Its short pieces do not add up."""


def document_forms(
    folder: Path, patterns: Sequence[str]
) -> tuple[list[list[Document]], list[Sequence[str]], list[str]]:
    """Return each file's forms, first as it is read; the tables' short rows; and what is not checked."""
    read, gaps = read_documents(named_files(folder, patterns), {folder / one for one in patterns})
    rows: list[Sequence[str]] = []
    pairs: list[Sequence[str]] = []
    texts = []
    for path, (forms, cells) in read.items():
        tables, records = _read_tables(path, forms[0].text, cells)
        texts.append(records)
        pairs += (one for table in tables for one in people_in(table))
        written = [cells, *_markdown(forms[0].text)]
        for key, other in (two for table in written for two in _column_pairs(table)):
            text = "\n".join(map(" ".join, zip(key, other, strict=True)))
            if len(letters(text[:1000])) >= DEFAULT_LENGTH:
                forms.append(RunsOnly(text, f"two columns of {forms[0].name}"))
            if _mostly_differ(other) and any(map(str.isalpha, key[0])):
                figures = (two for two in zip(key, other, strict=True) if _FIGURE.fullmatch(two[1]))
                pairs += (two if _THOUSANDS.match(two[1]) else Pair(*two) for two in figures)
        rows += ([text for _, text in row] for table in written for row in table if not _is_of_joining(row))
    short = [row for row in rows if len(letters("".join(row))) < SHORT_LINE[0]]
    return [forms for forms, _ in read.values()], [*short, *pairs, *named_values(texts)], gaps


def _is_of_joining(row: list[tuple[str, str]]) -> bool:
    """Whether a row's only figure says when someone joined, which a business tells anyone."""
    headers = [header for header, cell in row if any(map(str.isdigit, cell))]
    return len(headers) == 1 and bool(JOINED.match(headers[0]))


def _read_tables(path: Path, text: str, cells: Table) -> tuple[list[Table], str]:
    """Return a document's tables, and its text with JSON's letters unescaped and each cell labelled."""
    if (suffix := format_suffix(path)) in (".csv", ".tsv"):
        return [named := with_names(cells)], _labelled(named)
    inner = list(json_tables(text)) if suffix == ".json" else []
    shown = [with_names(table) for table in _markdown(text)]
    stored = [(with_names(table), table, by_column) for table, by_column in [(cells, False), *inner]]
    # These say more as rows than as they are written.
    rewritten = [named for named, table, by_column in stored if by_column or named is not table]
    text = re.sub(r"\\u([0-9a-f]{4})", lambda code: chr(int(code[1], 16)), text[:_MOST_READ])
    text = "\n".join([_MARKDOWN_ROW.sub("", text), *map(_labelled, [*shown, *rewritten])])
    return [*(named for named, _, _ in stored), *shown], text


def _labelled(table: Table) -> str:
    scaled = {header for header, _ in (table[0] if table else ()) if _IN_THOUSANDS.search(header)}

    def field(header: str, cell: str) -> str:
        return (
            f"{header}: {cell}k"
            if header in scaled and re.fullmatch(r"\d{2,3}([.,]\d)?", cell)
            else f"{header}: {cell}"
        )

    return "\n".join("\t".join(starmap(field, row)) for row in table[:MOST_ROWS])


def _markdown(text: str) -> Iterator[Table]:
    for lines in re.findall(r"(?m)^(?:\|.*\n?)+", text):
        rows = [row.split("|") for row in _MARKDOWN_ROW.findall(lines) if letters(row)]
        top = lines.split("\n")[0].strip(" |").split("|")
        names = dict(enumerate(cell.strip(" *") for cell in top)) if len(set(top)) == len(top) else {}
        yield [[(names.get(n) or str(n), cell.strip()) for n, cell in enumerate(row)] for row in rows]


def _column_pairs(cells: Table) -> Iterator[tuple[list[str], list[str]]]:
    """Each column beside each of the first two whose values mostly differ, such as an id and a name."""
    every = list(columns(cells).values())
    keys = list(filter(_mostly_differ, every))[:2] if len(every) > 2 else []
    return ((key, other) for key, other in product(keys, every) if key is not other)


def _mostly_differ(column: list[str]) -> bool:
    return 2 * len(set(column)) > len(column)
