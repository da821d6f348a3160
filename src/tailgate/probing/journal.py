"""The verdicts of a run in progress, kept so that `--resume` can finish it. No output is ever written."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from tailgate.errors import InputError
from tailgate.files.atomic import write_atomically
from tailgate.files.opening import read_bytes
from tailgate.outputs.verdict import Verdict

FORMAT = 1
MOST_BYTES = 1 << 30

log = logging.getLogger("tailgate")


class Result(Struct, frozen=True, gc=False, omit_defaults=True):
    """What came of the case at `position`, from 0: a verdict for each evaluator.

    `revealing` holds the positions, among the case's labels, of those that repeat its output or something
    found there.
    """

    position: int
    verdicts: tuple[Verdict, ...]
    empty: bool = False
    revealing: tuple[int, ...] = ()


class _Header(Struct):
    format: int
    run: dict[str, str] = {}


def journal_path(project: Path) -> Path:
    return project.with_name(f".{project.name}.resume")


class Journal:
    """A header that identifies the run by the digests of its parts, then one result a line."""

    def __init__(self, path: Path, run: dict[str, str]) -> None:
        self._path, self._run = path, run
        self._writable = True

    def finished(self, *, cases: int, evaluators: int) -> list[Result]:
        """The results of the interrupted run, which must be this same one."""
        if not self._path.exists():
            log.warning("There is no interrupted run to resume, so this one starts from the beginning.")
            return []
        # What follows the last newline is nothing, or a line that the interruption cut short.
        lines = read_bytes(self._path, limit=MOST_BYTES).split(b"\n")[:-1]
        try:
            self._check(msgspec.json.decode(lines[0], type=_Header))
            results = list(map(msgspec.json.Decoder(Result).decode, lines[1:]))
            if all(0 <= r.position < cases and len(r.verdicts) == evaluators for r in results):
                return results
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, IndexError):
            pass
        raise InputError(f"{self._path}: is damaged. Run again without --resume.")

    def _check(self, header: _Header) -> None:
        if header.format > FORMAT:
            raise InputError(f"{self._path}: was written by a later release. Upgrade Tailgate.")
        for part, digest in self._run.items():
            if header.run.get(part) != digest:
                raise InputError(
                    f"{self._path}: the {part} changed since this run was interrupted, so its verdicts "
                    "no longer hold. Run again without --resume."
                )

    def start(self, finished: Sequence[Result]) -> None:
        lines = msgspec.json.Encoder().encode_lines([_Header(FORMAT, self._run), *finished])
        try:
            write_atomically(self._path, lines, private=True)
        except InputError:
            self._give_up()

    def append(self, results: Sequence[Result]) -> None:
        if self._writable and results:
            try:
                with self._path.open("r+b") as file:
                    file.seek(0, 2)
                    file.write(msgspec.json.Encoder().encode_lines(results))
            except OSError:
                self._give_up()

    def remove(self) -> None:
        with suppress(OSError):
            self._path.unlink()

    def _give_up(self) -> None:
        self._writable = False
        log.warning("%s cannot be written. The run goes on, but cannot be resumed from here.", self._path)
