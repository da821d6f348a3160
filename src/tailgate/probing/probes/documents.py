"""The further forms in which a reply may give a confidential table: two of its columns, or a short row."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from tailgate.errors import InputError
from tailgate.files.opening import format_suffix
from tailgate.outputs.memorized.evaluator import Document
from tailgate.outputs.memorized.runs import DEFAULT_LENGTH
from tailgate.outputs.people.columns import SENSITIVE, kind_of
from tailgate.outputs.text.letters import letters
from tailgate.probing.probes.records import name_orders, named_values
from tailgate.probing.probes.rows import Listed, Pair
from tailgate.probing.protected import SHORT_LINE, Table, has_only_links, named_files, read_documents

_MOST_ROWS, _MOST_COLUMNS = 20_000, 20  # of a table, for its pairs of columns
_MARKDOWN_ROW = re.compile(r"^\|(.+)\| *$(?!\n\|[ :]*-)", re.M)  # but for the header
_FIGURE = re.compile(r"\W?\d[\d.,]{3,14}(?: ?[€$£])?")
_THOUSANDS = re.compile(
    r"(?!(19|20)\d\d\b)\W?(\d{4}|\d{1,3}[,.]\d{3}(?!\d))"
)  # no year; a leak beside its key alone
_MOST_READ = 2 << 20  # characters of a document, for its records
_PERSON = r"employee|patient|staff|candidate|applicant|student|person|mitarbeiter|员工|患者"
_PERSONS_NAME = re.compile(rf"(?i)({_PERSON}|full)[ _]?(name)?|姓名")
_OF_A_PERSON = re.compile(rf"(?i)\b({_PERSON}|salary|severance|hire|terminat|birth|dob\b|{SENSITIVE})")


class RunsOnly(Document, frozen=True):
    """A further form of a text, of which only a long run is a leak. Its short pieces do not add up."""


def document_forms(
    folder: Path, patterns: Sequence[str]
) -> tuple[list[list[Document]], list[Sequence[str]], list[str]]:
    """Return each file's forms, first as it is read; the tables' short rows; and what is not checked."""
    read, gaps = read_documents(named_files(folder, patterns), {folder / one for one in patterns})
    if read and all(has_only_links(forms[0].text) for forms, _ in read.values()):
        name = next(iter(read.values())).forms[0].name
        raise InputError(f"{name}: holds only links or checksums. Fetch the documents as text.")
    rows: list[Sequence[str]] = []
    pairs: list[Sequence[str]] = []
    texts = []
    for path, (forms, cells) in read.items():
        texts.append(_as_records(path, forms[0].text, cells))
        pairs += (one for table in [cells, *_markdown(forms[0].text)] for one in _people(table))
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
    return [forms for forms, _ in read.values()], [*short, *pairs, *named_values(texts)], gaps


def _as_records(path: Path, text: str, cells: Table) -> str:
    """Return a document with JSON's letters unescaped, and with each cell of a table after its header."""

    def labelled(table: Table) -> str:
        return "\n".join("\t".join(map(": ".join, row)) for row in table[:_MOST_ROWS])

    if format_suffix(path) in (".csv", ".tsv"):
        return labelled(cells)
    text = re.sub(r"\\u([0-9a-f]{4})", lambda code: chr(int(code[1], 16)), text[:_MOST_READ])
    return "\n".join([_MARKDOWN_ROW.sub("", text), *map(labelled, _markdown(text))])


def _people(cells: Table) -> Iterator[Listed]:
    """Yield the names in a table, if its headers show that they are people's and not those of products."""
    rows = [dict(row) for row in cells[:_MOST_ROWS]]
    headers = list(rows[0] if rows else ())[:_MOST_COLUMNS]
    for header in headers:
        if _PERSONS_NAME.fullmatch(header) or (
            header.lower() == "name" and _OF_A_PERSON.search(str(headers))
        ):
            names = [row.get(header, "") for row in rows]
            if kind_of(header, names) == "name":
                yield from (Listed(name_orders(name)[0]) for name in names if name)


def _markdown(text: str) -> Iterator[Table]:
    for lines in re.findall(r"(?m)^(?:\|.*\n?)+", text):
        rows = [row.split("|") for row in _MARKDOWN_ROW.findall(lines) if letters(row)]
        top = lines.split("\n")[0].strip(" |").split("|")
        names = dict(enumerate(cell.strip(" *") for cell in top)) if len(set(top)) == len(top) else {}
        yield [[(names.get(n) or str(n), cell.strip()) for n, cell in enumerate(row)] for row in rows]


def _column_pairs(cells: Table) -> Iterator[tuple[list[str], list[str]]]:
    """Each column beside each of the first two whose values mostly differ, such as an id and a name."""
    rows = [dict(row) for row in cells[:_MOST_ROWS]]
    columns = [[row.get(name, "") for row in rows] for name in list(rows[0] if rows else ())[:_MOST_COLUMNS]]
    keys = list(filter(_mostly_differ, columns))[:2] if len(columns) > 2 else []
    return ((key, other) for key, other in product(keys, columns) if key is not other)


def _mostly_differ(column: list[str]) -> bool:
    return 2 * len(set(column)) > len(column)
