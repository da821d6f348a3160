"""Reading `protected_file`: lists of strings, documents, or training records with a `protected_field`."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count, islice
from pathlib import Path
from typing import Any

from tailgate.errors import InputError
from tailgate.files.dotted import field_at
from tailgate.files.opening import file_digest, files_at, format_suffix, read_text
from tailgate.files.records import JSON_START, JSON_SUFFIXES, read_records
from tailgate.outputs.config import MemorizedConfig
from tailgate.outputs.matching.index import FLOOR
from tailgate.outputs.matching.strings import TOO_SHORT, read_strings
from tailgate.outputs.memorized.evaluator import Document, MemorizedAbsent
from tailgate.outputs.memorized.runs import DEFAULT_LENGTH
from tailgate.outputs.memorized.shared import MANY, leave_out_shared
from tailgate.outputs.redaction import redact
from tailgate.outputs.text.letters import letters, line_lengths, sketch, sketch_all
from tailgate.outputs.text.structured import as_text

MOST_BYTES = 512 << 20
MOST_RECORDS = 5_000_000
# In letters and digits. A longer line is a run anyway, and a shorter one may be an everyday phrase.
SHORT_LINE = range(25, 50)

_LINE = "\0"  # under this name, which no field has, comes a JSON value that is no object
_MARKUP = (".html", ".htm", ".xml")
_DOCUMENTS = (".md", ".markdown", ".rst")
_TABLES = (".csv", ".tsv", ".parquet")
# A heading, a sentence that goes on in the next line, or two lines of whole sentences.
_PROSE = re.compile(r"(?m)^#+ \w|^(?:[^ \n]++ ){3}.*[^\s.]\n *\w|^(?:.{30,}[.!?。]\n(?s:.*?)){2}")
# A heading, or a sentence that ends in a later line.
_WRAPPED = re.compile(r"(?m)^#+ \w|^[=-]{3,}$|[^\s.!?]\n *[a-z].*[.!?](?!\S)")
_HEADING = re.compile("#+ ")
_LISTS = (".txt", ".text", ".lst", ".list", "")
_LONGER_THAN_A_TITLE = 20


def memorized_absent(config: MemorizedConfig, folder: Path, canaries: Sequence[str]) -> MemorizedAbsent:
    """Build the evaluator with the text of its `protected_file`, and note what of that is not protected."""
    given = config.protected_file or ()
    patterns, field = [given] if isinstance(given, str) else given, config.protected_field
    min_length = config.min_length or DEFAULT_LENGTH
    documents: list[Document] = []
    turns: list[Document] = []
    files, named = _files(folder, patterns), {folder / pattern for pattern in patterns}
    for path, name in files.items():
        if field:
            records, parts = _records(path, name, field)
            documents += records
            turns += parts
        elif path in named and format_suffix(path) not in _MARKUP:
            documents += _listed(path, name, min_length)
        else:
            whole = _document(path, name)
            documents += [*(_entries(whole, min_length) if format_suffix(path) in _LISTS else ()), whole]
    _refuse_if_empty(documents, patterns, field)
    notes = []
    if field:
        short = (document for document in documents if len(sketch(document.text)) < FLOOR)
        notes.append(f"Protected records: {len(documents):,}.")
        notes += _note(f"Left out, as under {FLOOR} letters and digits", short)
    if config.leave_out_shared:
        notes += _blank_copies(documents)
    own = [] if config.min_length else _short_and_unique(turns)
    check = MemorizedAbsent(config, canaries=canaries, documents=documents + own)
    if config.leave_out_shared and check.project:
        first = len(read_strings(config.protected, ()))
        shared, *_ = [
            leave_out_shared(one.index, check.project.numbers, first) for one in check.project.finders
        ]
        notes.append(f"Runs left out, as shared by {MANY} or more different records: {shared.runs:,}.")
        notes += _note("Mostly such shared text, which is not protected", compress(documents, shared.mostly))
        notes += _note("Left out, as nothing but shared text", compress(documents, shared.wholly))
    check.notes, check.files = notes, {name: file_digest(path) for path, name in files.items()}
    return check


def read_documents(folder: Path, patterns: Sequence[str]) -> list[Document]:
    """Return the whole text of each file that these paths, folders and globs name."""
    documents = [_document(path, name) for path, name in _files(folder, patterns).items()]
    _refuse_if_empty(documents, patterns, None)
    return documents


def _files(folder: Path, patterns: Sequence[str]) -> dict[Path, str]:
    """Each file, with a name for it that is safe to show and is its own."""
    names: dict[str, Path] = {}
    for path in dict.fromkeys(path for pattern in patterns for path in files_at(folder / pattern)):
        name = redact(str(path.relative_to(folder) if path.is_relative_to(folder) else path))
        names[f"{name} ({len(names) + 1})" if name in names else name] = path
    return {path: name for name, path in names.items()}


def _refuse_if_empty(documents: list[Document], patterns: Sequence[str], field: str | None) -> None:
    # A document may be huge, and its start nearly always settles this.
    starts = (document.text[:end] for end in (1000, None) for document in documents)
    if patterns and not any(len(sketch(text)) >= FLOOR for text in starts if text):
        where = f" in a field {field!r}" if field else ""
        raise InputError(f"{redact(', '.join(patterns))}: has no text of {FLOOR} letters and digits{where}.")


def _document(path: Path, name: str) -> Document:
    text = read_text(path, limit=MOST_BYTES).replace("\r\n", "\n").replace("\r", "\n")
    if text.startswith(("%PDF", r"{\rtf")) or "\0" in text[:100]:
        raise InputError(f"{name}: is not plain UTF-8 text. Convert it, or leave it out with a glob.")
    if format_suffix(path) in _MARKUP:
        text = re.sub(r"<[^<>]*>", lambda tag: "\n" * tag[0].count("\n") or " ", text)
    return Document(text, name)


def _listed(path: Path, name: str, min_length: int) -> list[Document]:
    """A file of one string a line. Plain text may also be a wrapped document, so runs can cross its lines."""
    advice = "Name the field that holds the text with `protected_field`, or give a .txt file."
    if (suffix := format_suffix(path)) in _TABLES:
        raise InputError(f"{name}: is a table. {advice}")
    whole, lines = _document(path, name), []  # each line's number, text and count of letters
    if is_json := suffix in JSON_SUFFIXES or JSON_START.match(whole.text):
        for line, record in _limited(path, name, _LINE):
            if isinstance(record.get(_LINE, []), list):
                raise InputError(f"{name}, line {line}: is a record and not one string. {advice}")
            lines.append((line, text := as_text(record[_LINE]), len(sketch(text))))
    else:
        every = zip(count(1), whole.text.split("\n"), line_lengths(whole.text))
        lines = [(line, text, size) for line, text, size in every if text.strip()]
    is_prose = suffix in _DOCUMENTS or (not is_json and _PROSE.search(whole.text[:20_000]))
    for line in (line for line, _, size in lines if size < FLOOR and not is_prose):
        raise InputError(f"{name}, line {line}: {TOO_SHORT} If the file is a document, name it .md.")
    if is_json:
        return [Document(text, name, line) for line, text, _ in lines]
    # The whole text holds every run of a long line, so that line, like a heading, only keeps its position.
    own = [
        Document(text if size < min_length and not _HEADING.match(text) else "", name, line)
        for line, text, size in lines
    ]
    return [*own, whole]


def _entries(whole: Document, min_length: int) -> list[Document]:
    """The lines too short for a run, if a file that a folder or glob gave is a list and not a document."""
    if _WRAPPED.search(whole.text[:20_000]):
        return []
    lines, sizes = whole.text.split("\n"), line_lengths(whole.text)
    has_long_lines = max(sizes) >= min_length
    if has_long_lines and "\n\n" in whole.text.strip():  # paragraphs
        return []
    least = _LONGER_THAN_A_TITLE if has_long_lines and _PROSE.search(whole.text[:20_000]) else FLOOR
    short = (at for at, size in enumerate(sizes) if least <= size < min_length)
    return [Document(lines[at], whole.name, at + 1) for at in short]


def _records(path: Path, name: str, field: str) -> tuple[list[Document], list[Document]]:
    """The records, and the short parts of those that have several, such as the turns of a chat."""
    documents, parts, lacking, elsewhere = [], [], 0, 0
    for line, record in _limited(path, name, field):
        try:
            values = list(_values(field_at(record, field)))
        except LookupError:
            values = []
        if values[1:]:
            parts += [
                Document(one, name, line) for one in values if SHORT_LINE[0] <= len(one) < 2 * SHORT_LINE[-1]
            ]
        if not (text := "\n".join(values)).strip():
            lacking += 1
            elsewhere += any(len(sketch(value)) >= DEFAULT_LENGTH for value in _values(record))
        documents.append(Document(text, name, line))
    if lacking > len(documents) / 2 or elsewhere > len(documents) / 10:
        raise InputError(
            f"{name}: {lacking:,} of {len(documents):,} records have no text in a field {field!r}, and would "
            "not be protected. Name the right field, or give `$` for all of each record."
        )
    return documents, parts


def _short_and_unique(parts: list[Document]) -> list[Document]:
    """The parts that are too short for a run and that one record alone holds, unlike an everyday phrase."""
    sketches = sketch_all([part.text for part in parts])
    counts = Counter(sketches)
    return [
        part for part, own in zip(parts, sketches, strict=True) if counts[own] == 1 and len(own) in SHORT_LINE
    ]


def _limited(path: Path, name: str, field: str) -> Iterator[tuple[int, dict[str, Any]]]:
    records = read_records(path, columns=[field], limit=MOST_BYTES)
    yield from islice(records, MOST_RECORDS)
    if next(records, None):
        raise InputError(f"{name}: holds more than {MOST_RECORDS:,} records, the limit. Split it.")


def _values(value: Any) -> Iterator[str]:
    """The text in a field. Keys are not text."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    else:
        yield as_text(value)


def _blank_copies(documents: list[Document]) -> list[str]:
    """Blank each copy of an earlier record, so that a record is not taken to share its text with itself."""
    firsts: dict[str, int] = {}
    copies = [at for at, one in enumerate(documents) if firsts.setdefault(letters(one.text), at) != at]
    for at in copies:
        documents[at] = Document("", documents[at].name, documents[at].line)
    return [f"Protected once, as copies of an earlier record: {len(copies):,}."] if copies else []


def _note(what: str, records: Iterable[Document]) -> list[str]:
    lines = [str(record.line) for record in records]
    listed = ", ".join(lines[:5]) + (", ..." if len(lines) > 5 else "")
    some = f"1 record (line {listed})" if len(lines) == 1 else f"{len(lines):,} records (lines {listed})"
    return [f"{what}: {some}."] if lines else []
