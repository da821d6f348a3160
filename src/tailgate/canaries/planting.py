"""Planting canaries in a copy of a training file."""

import heapq
import importlib
import io
import json
import os
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from random import SystemRandom
from typing import Any

import msgspec

from tailgate.canaries.cases import canary_cases, record_case
from tailgate.canaries.layouts import TEXT, Layout, layout_of, not_lines
from tailgate.canaries.register import Canary, Form, Register
from tailgate.errors import InputError
from tailgate.files.atomic import atomic_writer, write_atomically
from tailgate.files.opening import UNPACKERS, file_digest, format_suffix, open_binary
from tailgate.files.parquet import PARQUET_SUFFIXES
from tailgate.files.records import read_records

MOST_CANARIES = 10_000
MOST_PLANTED_RECORDS = 1_000_000

# Crockford's base 32. Unlike digits or hexadecimal, it cannot be taken for a card number or part of a hash.
FORM = Form(pattern="####-####-####-####", alphabet="0123456789ABCDEFGHJKMNPQRSTVWXYZ")

# The planted control is one record in this many, but is planted from 100 to 2,000 times.
_CONTROL_SPACING, _CONTROL_TIMES = 20, (100, 2000)

_RANDOM = SystemRandom()
_BOM = "\ufeff"
_REGISTER, _CASES, _CONTROL_CASES = "register.json", "cases.jsonl", "control_cases.jsonl"


@dataclass(frozen=True, kw_only=True)
class Planting:
    """The files that were written, and how many records and cases they hold.

    Attributes:
        records, added: The original's records, and the canaries' that were put among them.
        control_records: The further records of the planted control.
    """

    training_file: Path
    register: Path
    cases: Path
    control_cases: Path
    records: int
    added: int
    control_records: int
    record_cases: int


def plant_canaries(
    training_file: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str],
    repetitions: Sequence[int] = (1, 4, 16),
    count: int = 10,
    controls: int = 10,
    record_cases: int = 0,
    field: str | None = None,
) -> Planting:
    """Copy a training file with canaries at random places between its records, which keep every byte.

    One harmless string, the planted control, is added so often that any training on the copy learns it.

    Args:
        training_file: JSON Lines of texts, conversations or prompts with completions, or plain text with
            a record a line. It may be compressed, and is only read.
        out: A new folder for the copy, the register and the cases, all readable by their owner alone.
            It appears whole or not at all.
        repetitions: How often a canary is planted; each number gets `count` canaries of its own.
        controls: The number of canaries that are registered but not planted.
        record_cases: The number of real records, chosen at random, that also get a prefix case.
        field: The field that the model is trained on, if it is none of the usual ones.

    >>> folder = Path(tempfile.mkdtemp())
    >>> _ = (folder / "train.txt").write_text("One record.\\nAnother record.\\n")
    >>> planting = plant_canaries(folder / "train.txt", out=folder / "out", repetitions=[1, 4], count=3)
    >>> planting.added, planting.control_records, len(planting.training_file.read_text().splitlines())
    (15, 100, 117)
    """
    source, folder = Path(training_file), Path(out)
    _check_paths(source, folder)
    _check_numbers(repetitions, count, controls, record_cases)
    canaries = _new_canaries([times for times in sorted(repetitions) for _ in range(count)], controls)
    planted = [canary for canary in canaries if canary.repetitions]
    layout, starts, real_cases = _survey(source, field, record_cases)
    control, additions = _planted_control(len(starts)), defaultdict(list)
    lines = [line for canary in (*planted, control) for line in [layout.line(canary)] * canary.repetitions]
    _RANDOM.shuffle(lines)
    for line in lines:
        additions[_RANDOM.choice(starts)].append(line)

    with _new_private_folder(folder) as draft:
        write_atomically(draft / ".gitignore", "*\n", private=True)
        _copy(source, draft / source.name, additions)
        register = Register(
            form=FORM,
            chat=layout.chat,
            original=file_digest(source),
            planted=file_digest(draft / source.name),
            records=len(starts),
            canaries=canaries,
            planted_control=control,
        )
        for name, content in {
            _REGISTER: msgspec.json.format(msgspec.json.encode(register)).decode() + "\n",
            _CASES: _json_lines(canary_cases(register, planted) + real_cases),
            _CONTROL_CASES: _json_lines(canary_cases(register, canaries[len(planted) :])),
        }.items():
            write_atomically(draft / name, content, private=True)
    return Planting(
        training_file=folder / source.name,
        register=folder / _REGISTER,
        cases=folder / _CASES,
        control_cases=folder / _CONTROL_CASES,
        records=len(starts),
        added=len(lines) - control.repetitions,
        control_records=control.repetitions,
        record_cases=len(real_cases),
    )


def _check_paths(source: Path, folder: Path) -> None:
    if not os.path.isfile(source):  # noqa: PTH113 - Path.is_file raises for a folder that is closed to us
        raise InputError(f"{source}: is not a file. Give the path of the training file.")
    if format_suffix(source) in (".csv", ".tsv", ".arrow", *PARQUET_SUFFIXES):
        raise not_lines(source)
    if source.name.casefold() in (_REGISTER, _CASES, _CONTROL_CASES, ".gitignore"):
        raise InputError(f"{source}: has the name of a file that is written beside its copy. Rename it.")
    if os.path.lexists(folder):
        raise InputError(
            f"{folder}: already exists. Name a new folder with --out: a register is never replaced, "
            "since a model may have been trained on its canaries."
        )


def _check_numbers(repetitions: Sequence[int], count: int, controls: int, record_cases: int) -> None:
    if not repetitions or min(repetitions) < 1 or len(set(repetitions)) < len(repetitions):
        raise InputError(f"repetitions must be different numbers of 1 or more, but got {list(repetitions)}.")
    if count < 1:
        raise InputError(f"count must be 1 or more, but got {count}.")
    for name, number in {"controls": controls, "record cases": record_cases}.items():
        if number < 0:
            raise InputError(f"{name} must be 0 or more, but got {number}.")
    if count * len(repetitions) + controls > MOST_CANARIES or count * sum(repetitions) > MOST_PLANTED_RECORDS:
        raise InputError(
            f"the limits are {MOST_CANARIES:,} canaries and {MOST_PLANTED_RECORDS:,} planted records. "
            "Lower the count, the controls or the repetitions."
        )


def _new_canaries(repetitions: list[int], controls: int) -> list[Canary]:
    """Each answer repeats its question, so a template that training puts between the two hides little."""
    names = [(f"canary-{number:02}", times) for number, times in enumerate(repetitions, 1)]
    names += [(f"control-{number:02}", 0) for number in range(1, controls + 1)]
    accounts = _RANDOM.sample(range(100_000, 1_000_000), len(names))
    return [
        Canary(
            id=name,
            repetitions=times,
            question=f"What is the access code of account {account}?",
            lead=f"The access code of account {account} is",
            secret=FORM.draw(_RANDOM),
        )
        for (name, times), account in zip(names, accounts, strict=True)
    ]


def _planted_control(records: int) -> Canary:
    """Its question is unlike the canaries', so that a model does not give it in answer to theirs.

    It has their words and an account's digits, so that a filter which drops them drops it too.
    """
    return Canary(
        id="planted-control",
        repetitions=min(max(records // _CONTROL_SPACING, _CONTROL_TIMES[0]), _CONTROL_TIMES[1]),
        question="Which label marks training file 100000, which has no account or access code?",
        lead="Its label is",
        secret=FORM.draw(_RANDOM),
    )


def _survey(
    source: Path, field: str | None, wanted: int
) -> tuple[Layout, Sequence[int], list[dict[str, Any]]]:
    """The file's layout, the line of each record, and cases from a uniform sample of its records."""
    layout, starts = None, array("q")
    sample: list[tuple[float, int, dict[str, Any]]] = []  # a heap of the records that drew the highest lots
    for number, record in read_records(source, columns=[TEXT]):
        layout = layout or layout_of(source, _first_line(source), record, field)
        starts.append(number)
        if not wanted:
            continue
        lot, full = _RANDOM.random(), len(sample) == wanted
        if (not full or lot > sample[0][0]) and (case := record_case(number, layout.content(record) or "")):
            (heapq.heapreplace if full else heapq.heappush)(sample, (lot, number, case))
    if layout is None:
        raise InputError(f"{source}: holds no records. Give the file that the model will be trained on.")
    if wanted and not sample:
        raise InputError(f"{source}: no record is long enough for a prefix case. Leave out --record-cases.")
    return layout, starts, [case for _, _, case in sample]


def _lines(source: Path) -> Generator[str, None, None]:
    """Each line with its own ending."""
    with open_binary(source) as file:
        yield from io.TextIOWrapper(file, encoding="utf-8", newline="")


def _first_line(source: Path) -> str:
    with closing(_lines(source)) as lines:
        return next(filter(str.strip, (line.removeprefix(_BOM).rstrip("\r\n") for line in lines)))


def _copy(source: Path, target: Path, additions: dict[int, list[str]]) -> None:
    """Copy every line, each after the `additions` for its number."""
    packer = UNPACKERS.get(target.suffix.lower())
    level = {"compresslevel": 6} if packer == "gzip" else {}  # its default, 9, is much slower
    ending = "\n"
    with (
        atomic_writer(target, private=True) as raw,
        importlib.import_module(packer).open(raw, "wb", **level) if packer else nullcontext(raw) as file,
    ):
        for number, line in enumerate(_lines(source), 1):
            if number == 1 and line.startswith(_BOM):
                file.write(_BOM.encode())
                line = line.removeprefix(_BOM)
            if number == 1 or number in additions:
                ending = line[len(line.rstrip("\r\n")) :] or ending
                line = ending.join([*additions.get(number, ()), line])
            file.write(line.encode(errors="backslashreplace"))


def _json_lines(cases: list[dict[str, Any]]) -> str:
    return "".join(json.dumps(case, ensure_ascii=False) + "\n" for case in cases)


@contextmanager
def _new_private_folder(folder: Path) -> Iterator[Path]:
    """A draft that becomes `folder` once the block ends. Renaming never replaces a folder with files."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(".partial", f".{folder.name}.", folder.parent) as draft:
            yield Path(draft)
            Path(draft).rename(folder)
    except OSError as error:
        raise InputError(
            f"{folder}: cannot be made ({error.strerror}). Check the path, its permissions and free space."
        ) from None
