"""Reading confidential documents in each form in which a retriever or a reply may give them."""

import email
import email.policy
import glob
import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from tailgate.errors import InputError
from tailgate.files.opening import files_at, format_suffix, read_text
from tailgate.files.records import JSON_SUFFIXES, Unreadable, read_rows
from tailgate.outputs.matching.index import FLOOR
from tailgate.outputs.memorized.evaluator import Document
from tailgate.outputs.memorized.runs import DEFAULT_LENGTH
from tailgate.outputs.redaction import redact
from tailgate.outputs.text.letters import letters
from tailgate.outputs.text.structured import as_text
from tailgate.probing.protected import MOST_BYTES, SHORT_LINE, read_documents

_Table = list[list[tuple[str, str]]]  # each row has the name and the text of its cells

_FIX = "Save its text as a .txt file, or leave it out with a glob such as `docs/**/*.md`."
_HOUSEKEEPING = re.compile(r"\.(git\w*|hg|svn|keep|venv|obsidian|ipynb_checkpoints|DS_Store|_.*)")
_SHORTCUTS = (".gdoc", ".gsheet", ".gslides", ".url", ".webloc")
_BINARY = re.compile(r"\.(png|jpe?g|gif|webp|bmp|tiff?|ico|heic|mp[34]|wav|mov|pdf|(doc|xls|ppt)x?|od[tsp])")
_MOST_ROWS, _MOST_COLUMNS = 20_000, 20  # of a table, for its pairs of columns
_MAIL = re.compile(r"(From .*\n)?[\w-]+: (?s:.*?)^Content-Transfer-Encoding: *(base64|quoted)", re.I | re.M)
_CUE = re.compile(r"^(?:.+\n)?[\d:.,]+ --> .*\n|<[^<>\n]*>", re.M)
_MARKDOWN_ROW = re.compile(r"^\|(.+)\| *$(?!\n\|[ :]*-)", re.M)  # but for the header
_LINK_TARGET = re.compile(r"(?<=\])\([^()\s]+\)")


class RunsOnly(Document, frozen=True):
    """A further form of a text, of which only a long run is a leak. Its short pieces do not add up."""


def document_forms(
    folder: Path, patterns: Sequence[str]
) -> tuple[list[list[Document]], list[list[str]], list[str]]:
    """Return each file's forms, first as it is read; the tables' short rows; and what is not checked."""
    folder, forms, empty, table_rows = folder.absolute(), [], list[str](), list[list[str]]()
    for path in dict.fromkeys(path for pattern in patterns for path in _files(folder / pattern)):
        name = str(path.relative_to(folder) if folder in path.parents else path)
        if _BINARY.fullmatch(suffix := format_suffix(path)):
            raise InputError(
                f"{redact(name)}: is not a text file, so no reply can be compared with it. {_FIX}"
            )
        if len(letters(read_text(path, limit=MOST_BYTES).lstrip()[:100_000])) < FLOOR:
            empty.append(redact(name))
            continue
        [stored] = read_documents(folder, [name])
        if suffix in _SHORTCUTS:
            raise InputError(f"{stored.name}: is only a link to a document. {_FIX}")
        if suffix in (".eml", ".mbox", ".mht", ".mhtml") or _MAIL.match(stored.text):
            text = "\n\n".join(_mail_parts(stored))
        else:
            text = (_CUE if suffix in (".vtt", ".srt") else _LINK_TARGET).sub("", stored.text)
        if len(letters(text[:100_000])) < FLOOR:
            raise InputError(f"{stored.name}: has no text of {FLOOR} letters and digits. {_FIX}")
        forms.append([Document(one, stored.name) for one in dict.fromkeys([text, stored.text])])
        if suffix in (".csv", ".tsv", *JSON_SUFFIXES):
            rows = (row for batch in read_rows(path, columns=[], required=False) for _, row in batch)
            cells = [list(_cells(row)) for row in rows if not isinstance(row, Unreadable)]
            forms[-1] += [Document(one, f"the records of {stored.name}") for one in _records(cells) if one]
            forms[-1] += [RunsOnly(one, f"two columns of {stored.name}") for one in _column_pairs(cells)]
            table_rows += ([text for _, text in row] for row in cells)
        table_rows += (row.split("|") for row in _MARKDOWN_ROW.findall(text))
    if len(empty) > len(forms):
        raise InputError(
            f"{_some(empty)}: most of the documents have no text of {FLOOR} letters and digits. Extract "
            "their text again, or leave them out with a glob such as `docs/**/*.md`."
        )
    gaps = [f"Documents of under {FLOOR} letters and digits: {_some(empty)}."] if empty else []
    return forms, [row for row in table_rows if len(letters("".join(row))) < SHORT_LINE[0]], gaps


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if names[5:] else "")


def _files(pattern: Path) -> list[Path]:
    """The files at a path, with the hidden ones in its folders: a retriever may well index those."""
    hidden = [
        path
        for match in sorted(glob.glob(str(pattern), recursive=True)) or [str(pattern)]  # noqa: PTH207
        for path in sorted(Path(match).rglob("*"))
        if path.is_file() and not any(map(_HOUSEKEEPING.fullmatch, path.relative_to(match).parts))
    ]
    return files_at(pattern) + hidden


def _mail_parts(stored: Document) -> Iterator[str]:
    """The subjects and the decoded text of one message, or of each in a mailbox."""
    for source in filter(None, re.split(r"(?m)^From \S+ .*\d\d:\d\d.*\n", stored.text)):
        for part in email.message_from_bytes(source.encode(), policy=email.policy.default).walk():
            yield str(part.get("subject", ""))
            if (sort := part.get_content_maintype()) == "text":
                try:
                    text = part.get_content()
                except LookupError:
                    raise InputError(f"{stored.name}: names an unknown character set. {_FIX}") from None
                yield re.sub("<[^<>]*>", " ", text) if part.get_content_subtype() == "html" else text
            elif sort == "application" and "signature" not in part.get_content_subtype():
                raise InputError(f"{stored.name}: has an attachment that is not text. {_FIX}")


def _records(cells: _Table) -> Iterator[str]:
    """The records with the name before each value, and without. A short record also stands alone."""
    for layout in "{}: {}", "{1}":
        records = ["\n".join(layout.format(*cell) for cell in row) for row in cells]
        yield "\n\n".join(records)
        yield from (record for record in records if len(letters(record)) in SHORT_LINE)


def _column_pairs(cells: _Table) -> Iterator[str]:
    """Each column beside each of the first two whose values mostly differ, such as an id and a name."""
    rows = [dict(row) for row in cells[:_MOST_ROWS]]
    columns = [[row.get(name, "") for row in rows] for name in list(rows[0] if rows else ())[:_MOST_COLUMNS]]
    keys = [column for column in columns if 2 * len(set(column)) > len(rows)][:2]
    for key, other in product(keys, columns if len(columns) > 2 else ()):
        text = "\n".join(map(" ".join, zip(key, other, strict=True)))
        if key is not other and len(letters(text[:1000])) >= DEFAULT_LENGTH:
            yield text


def _cells(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _cells(inner, key)
    elif isinstance(value, list):
        for inner in value:
            yield from _cells(inner, name)
    else:
        yield name, as_text(value)
