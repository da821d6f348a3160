"""Streaming the lines of a UTF-8 file, within limits of size."""

import codecs
import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from tailgate.errors import InputError
from tailgate.files.opening import NOT_UTF8, UNPACKERS, check_size, open_binary, refuse_pointer

MOST_LINE_BYTES = 16 << 20
BLOCK_BYTES = 1 << 20
TOO_LONG = f"is longer than {MOST_LINE_BYTES >> 20} MB, the limit for one record. Split it."

_MOST_PACKING = 400  # gzip reaches 1,030 to 1 on one byte repeated, 500 on one short row, 10 on real text


def text_blocks(path: Path, *, limit: int | None = None) -> Iterator[bytes]:
    """Yield a file about a megabyte at a time. A block ends with a line, unless that line is too long."""
    size = 0
    with open_binary(path) as file:
        packed = path.stat().st_size if path.suffix.lower() in UNPACKERS else 0
        for block in _whole_lines(file):
            is_first, size = not size, size + len(block)
            if is_first and b"\0" in block[:16]:  # UTF-16 decodes as UTF-8, and then nothing is found
                raise InputError(f"{path}: {NOT_UTF8}")
            refuse_pointer(path, block)
            check_size(path, size, limit)
            if packed and size > max(4 * MOST_LINE_BYTES, _MOST_PACKING * packed):
                raise InputError(
                    f"{path}: unpacks to more than {_MOST_PACKING} times its size. "
                    "If that is right, unpack it yourself."
                )
            yield block.removeprefix(codecs.BOM_UTF8) if is_first else block


def _whole_lines(file: BinaryIO) -> Iterator[bytes]:
    # `readline` knows no lone CR, and a text file, which does, is ten times as slow.
    rest = b""
    while more := file.read(BLOCK_BYTES):
        rest += more
        end = max(rest.rfind(b"\n"), rest.rfind(b"\r", 0, -1)) + 1
        if len(rest) - end > MOST_LINE_BYTES + 1:
            end = len(rest)
        if end > BLOCK_BYTES // 2:
            yield rest[:end]
            rest = rest[end:]
    if rest:
        yield rest


def numbered(path: Path, blocks: Iterable[bytes]) -> Iterator[tuple[int, bytes, list[bytes]]]:
    """Yield each block with the number of its first line, and its lines."""
    first = 1
    for block in blocks:
        lines = split_lines(block)
        for at, line in enumerate(lines if len(block) > MOST_LINE_BYTES else ()):
            if len(line.rstrip(b"\r\n")) > MOST_LINE_BYTES:
                yield first, b"".join(lines[:at]), lines[:at]
                raise InputError(f"{path}, line {first + at}: {TOO_LONG}")
        yield first, block, lines
        first += len(lines)


def split_lines(block: bytes) -> list[bytes]:
    """Return the lines of a block, with their ends."""
    return block.splitlines(keepends=True) if b"\r" in block else io.BytesIO(block).readlines()  # quicker


def line_ends(block: bytes) -> int:
    """Count the line ends in a block: LF, CR, or the two together."""
    return len(split_lines(block)) - (block[-1:] not in b"\r\n")


def text_lines(path: Path, *, limit: int | None = None) -> Iterator[str]:
    """Yield each line of a file with its line end. `limit` bounds the unpacked bytes."""
    for first, _, lines in numbered(path, text_blocks(path, limit=limit)):
        try:
            yield from map(bytes.decode, lines)
        except UnicodeDecodeError as error:
            raise InputError(f"{path}, line {first + lines.index(error.object)}: {NOT_UTF8}") from None
