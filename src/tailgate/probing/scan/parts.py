"""Cutting files into parts of a few megabytes at most, which workers check one at a time."""

import codecs
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tailgate.errors import InputError
from tailgate.files import lines
from tailgate.files.opening import UNPACKERS, open_binary
from tailgate.files.records import Lines, Row, read_rows
from tailgate.files.stand_ins import is_a_failed_download

OVERLAP_BYTES = 16 << 10  # of the text before a part, so that a passage across its start is seen whole

_IS_A_PAGE = "is a server's error or sign-in page, not a log. Download it again."


@dataclass(repr=False)
class Span:
    """Whole lines of a plain file, which the worker reads for itself and numbers from 1."""

    path: Path
    start: int
    end: int
    is_json: bool

    def read(self) -> tuple[Lines, bytes]:
        """Return the lines, and the text before them."""
        with open_binary(self.path) as file:
            before = file.read(self.start - file.seek(max(0, self.start - OVERLAP_BYTES)))
            block = file.read(self.end - self.start)
        if len(block) < self.end - self.start:
            raise InputError(f"{self.path}: shrank while it was read. Scan a copy of it.")
        return Lines(1, block if self.start else block.removeprefix(codecs.BOM_UTF8), self.is_json), before


@dataclass(repr=False)
class Part:
    """Rows of the file at position `file`, or the `failure` that ended its reading."""

    file: int
    rows: Iterable[Row] | Span = ()
    before: bytes = b""
    failure: str | None = None


def parts_of(paths: Sequence[Path], columns: Sequence[str], *, required: bool, local: bool) -> Iterator[Part]:
    """Yield the parts of each file in order. `local` says that the workers can open the files too."""
    for file, path in enumerate(paths):
        is_plain = local and str(path) != "-" and path.is_file() and path.suffix.lower() not in UNPACKERS
        before = b""
        try:
            if is_plain and _is_a_page(path):
                yield Part(file, failure=f"{path}: {_IS_A_PAGE}")
            for rows in read_rows(path, columns=columns, required=required):
                if is_plain and isinstance(rows, Lines) and rows.first == 1 and b"\n" in rows.block:
                    yield from (Part(file, span) for span in _spans(path, rows.is_json))
                    break
                yield Part(file, rows, before)
                before = rows.block[-OVERLAP_BYTES:] if isinstance(rows, Lines) else b""
        except InputError as error:
            yield Part(file, failure=str(error))


def _is_a_page(path: Path) -> bool:
    with open_binary(path) as file:
        return is_a_failed_download(file.read(4096))


def _spans(path: Path, is_json: bool) -> Iterator[Span]:
    start, size = 0, path.stat().st_size
    step = min(max(lines.BLOCK_BYTES, size // 64), 4 * lines.BLOCK_BYTES)  # fewer parts, less to pass around
    with open_binary(path) as file:
        while start < size:
            end = file.seek(start + step) + len(file.readline(lines.MOST_LINE_BYTES + 1))
            yield Span(path, start, min(end, size), is_json)
            start = end
