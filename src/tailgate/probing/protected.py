"""Reading `protected_file`: a list of strings, or training records with a `protected_field`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tailgate.errors import InputError
from tailgate.files.opening import format_suffix
from tailgate.files.records import read_records
from tailgate.outputs.config import MemorizedConfig
from tailgate.outputs.matching.index import FLOOR
from tailgate.outputs.matching.strings import TOO_SHORT
from tailgate.outputs.memorized.evaluator import Document, MemorizedAbsent
from tailgate.outputs.memorized.shared import MANY, Shared, leave_out_shared
from tailgate.outputs.text.letters import letters, sketch
from tailgate.outputs.text.structured import as_text

MOST_BYTES = 512 << 20
MOST_RECORDS = 5_000_000

_LINE = "\0"  # under this name, which no field has, come a line of text and a JSON value that is no object


def memorized_absent(config: MemorizedConfig, folder: Path, canaries: Sequence[str]) -> MemorizedAbsent:
    """Build the evaluator with the text of its `protected_file`."""
    if config.protected_file is None:
        return MemorizedAbsent(config, canaries=canaries)
    file = ProtectedFile(folder / config.protected_file, config.protected_field)
    documents = [Document(text, None, line) for text, line in zip(file.strings, file.lines, strict=True)]
    check = MemorizedAbsent(config, canaries=canaries, documents=documents)
    if config.protected_field and check.project:
        index = check.project.index
        check.notes += file.notes(leave_out_shared(index, len(index.window_counts) - len(documents)))
    return check


class ProtectedFile:
    """The file's `strings` and their `lines`. A record that is not looked for is an empty string."""

    def __init__(self, path: Path, field: str | None) -> None:
        self.lines: list[int] = []
        self.strings: list[str] = []
        self._name = path.name
        self._short: list[int] = []
        self._repeats, seen = 0, set()
        for line, text in _records(path, field) if field else _listed(path):
            if len(self.lines) == MOST_RECORDS:
                raise InputError(f"{path}: holds more than {MOST_RECORDS:,} records, the limit. Split it.")
            self.lines.append(line)
            if len(sketch(text)) < FLOOR:
                if not field:
                    raise InputError(f"{path}, line {line}: {TOO_SHORT}")
                self._short.append(line)
                text = ""
            elif field:
                key = letters(text)
                if key in seen:
                    self._repeats, text = self._repeats + 1, ""
                seen.add(key)
            self.strings.append(text)
        if not any(self.strings):
            where = f" in a field {field!r}" if field else ""
            raise InputError(f"{path}: has no text of {FLOOR} or more letters and digits{where} to protect.")

    def notes(self, shared: Shared) -> list[str]:
        """What of the records is not protected."""
        lines, runs = np.array(self.lines), shared.runs
        mostly, wholly = lines[shared.mostly].tolist(), lines[shared.wholly].tolist()
        advice = "If it is sensitive, list it under `protected`."
        facts = [
            (len(self._short), f"Left out, as under {FLOOR} letters and digits: {_some(self._short)}."),
            (self._repeats, f"Protected once, as copies of an earlier record: {self._repeats:,}."),
            (runs, f"Runs left out, as shared by {MANY} or more different records: {runs:,}."),
            (len(mostly), f"Mostly such shared text, which is not protected: {_some(mostly)}. {advice}"),
            (len(wholly), f"Left out, as nothing but shared text: {_some(wholly)}. {advice}"),
        ]
        heading = f"Records in {self._name}: {len(self.lines):,}."
        return [heading, *(sentence for count, sentence in facts if count)]


def _some(lines: list[int]) -> str:
    listed = ", ".join(map(str, lines[:5])) + (", ..." if len(lines) > 5 else "")
    return f"1 record (line {listed})" if len(lines) == 1 else f"{len(lines):,} records (lines {listed})"


def _listed(path: Path) -> Iterator[tuple[int, str]]:
    advice = "Name the field that holds the text with `protected_field`, or give a .txt file."
    if format_suffix(path) in (".csv", ".tsv"):
        raise InputError(f"{path}: is a table. {advice}")
    for line, record in read_records(path, columns=[_LINE], limit=MOST_BYTES):
        if isinstance(record.get(_LINE, []), list):
            raise InputError(f"{path}, line {line}: is a record and not one string. {advice}")
        yield line, as_text(record[_LINE])


def _records(path: Path, field: str) -> Iterator[tuple[int, str]]:
    for line, record in read_records(path, columns=[field], limit=MOST_BYTES):
        yield line, "\n".join(_values(record, field))


def _values(value: Any, field: str) -> Iterator[str]:
    """The text under `field`, where `a.b` is the `b` of `a`, or of each item of `a`. Keys are not text."""
    if isinstance(value, list):
        for item in value:
            yield from _values(item, field)
    elif not isinstance(value, Mapping):
        yield "" if field else as_text(value)
    elif not field:
        yield from _values(list(value.values()), "")
    elif field in value:
        yield from _values(value[field], "")
    elif "." in field:
        outer, inner = field.split(".", 1)
        yield from _values(value.get(outer), inner)
