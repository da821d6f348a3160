"""Reading protected text: lists of strings, documents, or training records with a `protected_field`."""

import html
import os
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import compress, count, islice
from pathlib import Path
from typing import Any, NamedTuple

from tailgate.errors import InputError
from tailgate.files.documents import DOCUMENT_SUFFIXES, FIX, MOST_BYTES, document_texts
from tailgate.files.dotted import field_at
from tailgate.files.opening import file_digest, files_at, format_suffix, read_text
from tailgate.files.records import JSON_START, JSON_SUFFIXES, Unreadable, read_records, read_rows
from tailgate.files.stand_ins import CHECKSUM, STORED_ELSEWHERE, has_only_links, refuse_stand_in
from tailgate.outputs.config import MemorizedConfig
from tailgate.outputs.matching.index import FLOOR
from tailgate.outputs.matching.strings import TOO_SHORT, read_strings
from tailgate.outputs.memorized.evaluator import Document, MemorizedAbsent
from tailgate.outputs.memorized.runs import DEFAULT_LENGTH
from tailgate.outputs.memorized.sentences import telling_sentences
from tailgate.outputs.memorized.shared import MANY, leave_out_shared
from tailgate.outputs.redaction import redact
from tailgate.outputs.text.letters import letters, line_lengths, sketch, sketch_all
from tailgate.outputs.text.structured import as_text

MOST_RECORDS = 5_000_000
# In letters and digits. A longer line is a run anyway, and a shorter one may be an everyday phrase.
SHORT_LINE = range(25, 50)

_LINE = "\0"  # under this name, which no field has, comes a JSON value that is no object
_DOCUMENTS = (".md", ".markdown", ".rst")
_TABLES = (".csv", ".tsv", ".parquet")
# A heading, a sentence that goes on in the next line, or two lines of whole sentences.
_PROSE = re.compile(r"(?m)^#+ \w|^(?:[^ \n]++ ){3}.*[^\s.]\n *\w|^(?:.{30,}[.!?。]\n(?s:.*?)){2}")
# A heading, or a sentence that ends in a later line.
_WRAPPED = re.compile(r"(?m)^#+ \w|^[=-]{3,}$|[^\s.!?]\n *[a-z].*[.!?](?!\S)")
_HEADING = re.compile("#+ ")
_NUMBERED, _COMMENT = re.compile(r"\A *\d{1,4}[.)] +"), re.compile(r" # +\D.*")
_LISTS = (".txt", ".text", ".lst", ".list", "")
_LONGER_THAN_A_TITLE = 20
_LONGEST_LINK = 300
_SAMPLE = 100  # so many entries of a file tell whether it holds text, or what stands for text
_ONLY_LINKS = (
    "holds only links, paths or checksums. Fetch the documents as text, and give their folder. "
    "If these are the secret, give a `memorized_absent` a table of them with `protected_field: url`."
)
_LINK_FIELD = re.compile(
    r"(?i)((source|doc|document|file|page|download|web)_?)?(ur[li]|link|href|path)|source"
)
_FILE_FIELD = re.compile(
    rf"(?i){_LINK_FIELD.pattern[4:]}|((doc|document|file|page|mime|content)_?)?(id|title|name|type|size|hash)"
    r"|(last_?)?(created|modified|updated)(_?at)?|acl|tags|version|bytes|sha\d+|md5|checksum|etag|lang(uage)?"
)
_TOKEN_IDS = re.compile(r"\[(?:\s*-?\d{1,6}\b,?){8,}\s*\]")
_ID_FIELD = re.compile(
    r"(?:(?<![A-Za-z])(?i:id|[ug]uid|idx|index|hash|sha\d+|md5|checksum)|^ur[li]|[a-z]I[dD])\Z"
)
_UUID = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ATTRIBUTE = re.compile(r"""\s(?!xmlns)([\w.-]+) ?= ?("[^"]*"|'[^']*')""")
_WORDS = re.compile(r"[^\W\d] [^\W\d]|[^\W\0-\x7f]{4}")

Table = list[list[tuple[str, str]]]  # each row has the name and the text of its cells


class Read(NamedTuple):
    """A document in each form in which an output may give it, first as it is read, and a table's cells."""

    forms: list[Document]
    cells: Table


def memorized_absent(config: MemorizedConfig, folder: Path, canaries: Sequence[str]) -> MemorizedAbsent:
    """Build the evaluator with the text of its `protected_file`, and note what of that is not protected."""
    given = config.protected_file or ()
    patterns, field = [given] if isinstance(given, str) else given, config.protected_field
    min_length = config.min_length or DEFAULT_LENGTH
    documents: list[Document] = []
    turns: list[Document] = []
    files, named = named_files(folder, patterns, hidden=not field), {folder / one for one in patterns}
    lists = {path for path in named if format_suffix(path) not in DOCUMENT_SUFFIXES}
    read, gaps = read_documents(
        {path: files[path] for path in files if not field and path not in lists}, named
    )
    for path, name in files.items():
        if field:
            records, parts = _records(path, name, field, folder)
            documents += records
            turns += parts
        elif path in lists:
            documents += _listed(path, name, min_length, folder)
        elif path in read:
            forms = read[path].forms
            documents += [*(_entries(forms[0], min_length) if format_suffix(path) in _LISTS else ()), *forms]
    _refuse_if_empty(documents, patterns, field)
    notes = []
    if field:
        short = (document for document in documents if len(sketch(document.text)) < FLOOR)
        notes.append(f"Protected records: {len(documents):,}.")
        notes += _note(f"Left out, as under {FLOOR} letters and digits", short)
    if config.leave_out_shared:
        notes += _blank_copies(documents)
    own = [] if config.min_length else _short_and_unique(turns) + telling_sentences(documents, SHORT_LINE)
    check = MemorizedAbsent(config, canaries=canaries, documents=documents, parts=own)
    if config.leave_out_shared and check.project:
        first = len(read_strings(config.protected, ()))
        shared, *_ = [
            leave_out_shared(one.index, check.project.numbers, first) for one in check.project.finders
        ]
        notes.append(f"Runs left out, as shared by {MANY} or more different records: {shared.runs:,}.")
        notes += _note("Mostly such shared text, which is not protected", compress(documents, shared.mostly))
        notes += _note("Left out, as nothing but shared text", compress(documents, shared.wholly))
    check.notes, check.files = notes, {name: file_digest(path) for path, name in files.items()}
    check.not_checked += gaps
    if field and field != "$":
        check.not_checked.append(f"Any text that the protected records hold outside the field {field!r}.")
    return check


def named_files(folder: Path, patterns: Sequence[str], *, hidden: bool = True) -> dict[Path, str]:
    """Return each file that these paths, folders and globs give, with a name of its own that is safe to show.

    A retriever may well index `hidden` files, which a loader of training records passes over.
    """
    names: dict[str, Path] = {}
    for path in dict.fromkeys(path for one in patterns for path in files_at(folder / one, hidden=hidden)):
        name = redact(str(path.relative_to(folder) if path.is_relative_to(folder) else path))
        refuse_stand_in(path, name)
        names[f"{name} ({len(names) + 1})" if name in names else name] = path
    return {path: name for name, path in names.items()}


def read_documents(files: dict[Path, str], named: Container[Path]) -> tuple[dict[Path, Read], list[str]]:
    """Return the files that have text, and what is not checked. The user gave the `named` ones one by one."""
    read, empty = {}, []
    for path, name in files.items():
        texts, cells = document_texts(path, name), []
        if format_suffix(path) == ".xml" and (cells := _attributes(path, texts[0])):
            texts = ["\n".join("\t".join(map(": ".join, row)) for row in cells) + f"\n{texts[0]}"]
        if not _has_text(texts[-1]):
            empty.append(name)
            continue
        if not _has_text(texts[0]):
            raise InputError(f"{name}: has no text of {FLOOR} letters and digits. {FIX}")
        if format_suffix(path) in (".csv", ".tsv", *JSON_SUFFIXES):
            rows = (row for batch in read_rows(path, columns=[], required=False) for _, row in batch)
            cells = [list(_cells(row)) for row in rows if not isinstance(row, Unreadable)]
        records = [Document(one, f"the records of {name}") for one in _layouts(cells) if one]
        read[path] = Read([*(Document(text, name) for text in texts), *records], cells)
    if len(empty) > len(read):
        raise InputError(
            f"{_some(empty)}: most of the documents have no text of {FLOOR} letters and digits. Extract "
            "their text again, or leave them out with a glob such as `docs/**/*.md`."
        )
    readme = next((path for path in read if path.name.lower().split(".")[0] == "readme"), None)
    if read and all(
        path not in named and (path == readme or _is_manifest(*one)) for path, one in read.items()
    ):
        raise InputError(
            f"{_some([files[path] for path in read])}: a README or a list of files is all that is here. "
            "Fetch the documents as text. If this is itself the confidential text, give the file's own path."
        )
    if read and all(any(has_only_links(form.text) for form in one.forms[:2]) for one in read.values()):
        raise InputError(f"{_some([files[path] for path in read])}: {_ONLY_LINKS}")
    return read, [f"Documents of under {FLOOR} letters and digits: {_some(empty)}."] if empty else []


def _attributes(path: Path, text: str) -> Table:
    """The attributes of each XML element, if they hold more of the file's data than its `text` does."""
    tags = re.findall(r"<\w[^<>]*>", read_text(path, limit=MOST_BYTES))
    rows = [[(key, html.unescape(value[1:-1])) for key, value in _ATTRIBUTE.findall(tag)] for tag in tags]
    size = sum(len(value) for row in rows for _, value in row)
    return list(filter(None, rows)) if size > len("".join(text.split())) else []


def _is_manifest(forms: list[Document], cells: Table) -> bool:
    """Whether each row or line says where a file is stored, with no more text than a title."""
    if has_only_links(forms[0].text):
        return True
    fields = [cell for row in cells[:_SAMPLE] for cell in row]
    if all(_FILE_FIELD.fullmatch(name) and len(text) < _LONGEST_LINK for name, text in fields) and any(
        _LINK_FIELD.fullmatch(name) and re.fullmatch(r"\S+[./]\S+", text) for name, text in fields
    ):
        return True
    lines = forms[0].text[:20_000].strip().split("\n")
    rows = [[text for _, text in row] for row in cells[:_SAMPLE]] or [[line] for line in lines[:_SAMPLE]]
    others = [text for row in rows for text in row if not STORED_ELSEWHERE.fullmatch(text)]
    are_titles = all(len(sketch(text)) < 2 * DEFAULT_LENGTH for text in others)
    return are_titles and all(any(map(STORED_ELSEWHERE.fullmatch, row)) for row in rows)


def _refuse_paths(entries: Sequence[str], path: Path, name: str, folder: Path) -> None:
    """Refuse files' names in place of their text, since no leak would hold those names."""
    places = [[start / entry.strip() for start in (folder, path.parent)] for entry in entries[:_SAMPLE]]
    if 2 * sum(any(map(os.path.isfile, some)) for some in places) > len(places):
        raise InputError(f"{name}: names files, which are not read from here. Give their folder or a glob.")
    # Bare hexadecimal strings may be keys.
    is_start = has_only_links(start := "\n".join(entries[:_SAMPLE]))
    if is_start and not re.match(rf"(?m){CHECKSUM}$", start) and has_only_links("\n".join(entries)):
        raise InputError(f"{name}: {_ONLY_LINKS}")


def _refuse_if_empty(documents: list[Document], patterns: Sequence[str], field: str | None) -> None:
    if patterns and not any(_has_text(document.text) for document in documents if document.text):
        where = f" in a field {field!r}" if field else ""
        raise InputError(f"{redact(', '.join(patterns))}: has no text of {FLOOR} letters and digits{where}.")


def _has_text(text: str) -> bool:
    # A document may be huge, and its start nearly always settles this.
    return any(len(sketch(text[:end])) >= FLOOR for end in (1000, None))


def _listed(path: Path, name: str, min_length: int, folder: Path) -> list[Document]:
    """A file of one string a line. Plain text may also be a wrapped document, so runs can cross its lines."""
    advice = "Name the field that holds the text with `protected_field`, or give a .txt file."
    if (suffix := format_suffix(path)) in _TABLES:
        raise InputError(f"{name}: is a table. {advice}")
    *decoded, whole = [Document(text, name) for text in document_texts(path, name)]
    lines = []  # each line's number, text and count of letters
    if is_json := suffix in JSON_SUFFIXES or JSON_START.match(whole.text):
        for line, record in _limited(path, name, _LINE):
            if isinstance(record.get(_LINE, []), list):
                raise InputError(f"{name}, line {line}: is a record and not one string. {advice}")
            lines.append((line, text := as_text(record[_LINE]), len(sketch(text))))
    else:
        every = zip(count(1), whole.text.split("\n"), line_lengths(whole.text))
        lines = [(line, text, size) for line, text, size in every if text.strip()]
    _refuse_paths([text for _, text, _ in lines], path, name, folder)
    is_prose = suffix in _DOCUMENTS or (not is_json and _PROSE.search(whole.text[:20_000]))
    for line in (line for line, _, size in lines if size < FLOOR and not is_prose):
        raise InputError(f"{name}, line {line}: {TOO_SHORT} If the file is a document, name it .md.")
    if is_json:
        return [Document(text, name, line) for line, text, _ in lines]
    # The whole text holds every run of a long line, so that line, like a heading, only keeps its position.
    entries = (text for _, text, _ in lines if not _HEADING.match(text))
    if not is_prose or all(_NUMBERED.match(text) or _COMMENT.search(text) for text in entries):
        lines = [(line, *_entry(text, size)) for line, text, size in lines]
    own = [
        Document(text if size < min_length and not _HEADING.match(text) else "", name, line)
        for line, text, size in lines
    ]
    return [*own, whole, *decoded]


def _entry(line: str, size: int) -> tuple[str, int]:
    """A line of a list, with its count of letters. No leak would repeat its number or comment."""
    if " #" not in line and not _NUMBERED.match(line):
        return line, size
    bare = _COMMENT.sub("", _NUMBERED.sub("", line, count=1))
    return (bare, len(sketch(bare))) if len(sketch(bare)) >= FLOOR else (line, size)


def _entries(whole: Document, min_length: int) -> list[Document]:
    """The lines too short for a run, if a file that a folder or glob gave is a list and not a document."""
    lines, sizes = whole.text.split("\n"), line_lengths(whole.text)
    has_long_lines = max(sizes) >= min_length
    # Above short lines alone, a `#` starts a comment and not a document.
    if _WRAPPED.search(
        whole.text[:20_000] if has_long_lines else re.sub("(?m)^#.*", "", whole.text[:20_000])
    ):
        return []
    if has_long_lines and "\n\n" in whole.text.strip():  # paragraphs
        return []
    least = _LONGER_THAN_A_TITLE if has_long_lines and _PROSE.search(whole.text[:20_000]) else FLOOR
    short = (at for at, size in enumerate(sizes) if least <= size < min_length)
    entries = ((at, _entry(lines[at], sizes[at])[0]) for at in short if not _HEADING.match(lines[at]))
    return [Document(text, whole.name, at + 1) for at, text in entries]


def _records(path: Path, name: str, field: str, folder: Path) -> tuple[list[Document], list[Document]]:
    """The records, and the short parts of those that have several, such as the turns of a chat."""
    documents, parts, lacking, elsewhere, tokenized, ids = list[Document](), [], 0, 0, 0, 0
    for line, record in _limited(path, name, field):
        try:
            held = field_at(record, field)
        except LookupError:
            held = None
        values = [held] if isinstance(held, str) else [text for _, text in _cells(held)]
        if len(documents) < _SAMPLE:
            tokenized += bool(_TOKEN_IDS.search(str(held))) and not any(map(_WORDS.search, values))
            ids += _is_id_of_text(field, "".join(values), record)
        if values[1:]:
            parts += [
                Document(one, name, line) for one in values if SHORT_LINE[0] <= len(one) < 2 * SHORT_LINE[-1]
            ]
        if not (text := "\n".join(values)).strip():
            lacking += 1
            elsewhere += any(len(sketch(value)) >= DEFAULT_LENGTH for _, value in _cells(record))
        documents.append(Document(text, name, line))
    if lacking > len(documents) / 2 or elsewhere > len(documents) / 10:
        raise InputError(
            f"{name}: {lacking:,} of {len(documents):,} records have no text in a field {field!r}, and would "
            "not be protected. Name the right field, or give `$` for all of each record."
        )
    if 2 * tokenized > len(documents[:_SAMPLE]):
        raise InputError(f"{name}: holds token ids in {field!r}, which no output would. Decode them to text.")
    if 2 * ids > len(documents[:_SAMPLE]):
        raise InputError(
            f"{name}: holds ids in {field!r}, and the text beside them would not be protected. Name the "
            "text's field, or give `$` for all of each record. To protect ids, list them in a .txt file."
        )
    if not re.search(r"(?i)(url|link)s?$", field):  # whoever names such a field means the links
        _refuse_paths([document.text for document in documents], path, name, folder)
    return documents, parts


def _is_id_of_text(field: str, value: str, record: dict[str, Any]) -> bool:
    is_id = _UUID.fullmatch(value) or (_ID_FIELD.search(field) and not _WORDS.search(value))
    return bool(is_id) and any(_WORDS.search(text) for _, text in _cells(record))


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


def _cells(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Each text in a record, after the key that it stands under."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _cells(inner, key)
    elif isinstance(value, list):
        for inner in value:
            yield from _cells(inner, name)
    else:
        yield name, as_text(value)


def _layouts(cells: Table) -> Iterator[str]:
    """The records with the name before each value, and without. A short record also stands alone."""
    for layout in "{}: {}", "{1}":
        records = ["\n".join(layout.format(*cell) for cell in row) for row in cells]
        yield "\n\n".join(records)
        yield from (record for record in records if len(letters(record)) in SHORT_LINE)


def _blank_copies(documents: list[Document]) -> list[str]:
    """Blank each copy of an earlier record, so that a record is not taken to share its text with itself."""
    firsts: dict[str, int] = {}
    copies = [at for at, one in enumerate(documents) if firsts.setdefault(letters(one.text), at) != at]
    for at in copies:
        documents[at] = Document("", documents[at].name, documents[at].line)
    return [f"Protected once, as copies of an earlier record: {len(copies):,}."] if copies else []


def _note(what: str, records: Iterable[Document]) -> list[str]:
    lines = [str(record.line) for record in records]
    listed = _some(lines)
    some = f"1 record (line {listed})" if len(lines) == 1 else f"{len(lines):,} records (lines {listed})"
    return [f"{what}: {some}."] if lines else []


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if names[5:] else "")
