"""Checking files of outputs that exist already, in flat memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from tailgate.errors import InputError
from tailgate.files.dotted import field_at
from tailgate.files.opening import reading
from tailgate.files.records import Record, read_batches
from tailgate.gate.checks import CaseError, Location, OutputChecks
from tailgate.gate.metric import pass_rate
from tailgate.gate.policy import Policy, Rule
from tailgate.gate.report import Report
from tailgate.outputs.base import Evaluator
from tailgate.outputs.text.answers import is_empty
from tailgate.probing.tally import Tally, locations

# About as many megabytes as are checked in the time that workers take to start.
BATCHES_BEFORE_WORKERS = 64

_Batch = tuple[str, Iterable[Record]]


class _Found(NamedTuple):
    """What one evaluator found in one batch."""

    failures: int
    findings: list[Location]
    errors: list[CaseError]


class _Scanned(NamedTuple):
    file: str
    rows: int
    with_field: int
    empty: int
    found: list[_Found]


def scan(
    paths: Sequence[Path],
    evaluators: Sequence[Evaluator],
    *,
    field: str = "output",
    jobs: int | None = None,
    ray: bool = False,
    on_findings: Callable[[list[Location]], object] | None = None,
) -> Report:
    """Check `field` in every row. Any finding fails, and a row that cannot be checked never passes.

    The report lists the first findings, and `on_findings` is given them all.
    """
    for path in paths:
        if str(path) != "-":
            with reading(path):
                path.stat()
    batches = ((str(p), batch) for p in dict.fromkeys(paths) for batch in read_batches(p, columns=[field]))
    tallies = [Tally() for _ in evaluators]
    rows = empty = 0
    with_field: Counter[str] = Counter()
    failures, errors = [0] * len(evaluators), [0] * len(evaluators)
    for scanned in _spread(partial(_scan_batch, evaluators, field), batches, jobs, ray):
        rows, empty = rows + scanned.rows, empty + scanned.empty
        with_field[scanned.file] += scanned.with_field
        for column, found in enumerate(scanned.found):
            failures[column] += found.failures
            errors[column] += len(found.errors)
            tallies[column].add(found.findings, found.errors)
            if on_findings:
                on_findings(found.findings)
    for path in paths:
        if not with_field[str(path)]:
            raise InputError(f"{path}: no row has the field {field!r}. Name the right one with --field.")
    name = str(paths[0]) if len(paths) == 1 else f"{len(with_field):,} files"
    checks = [tally.check(evaluator) for tally, evaluator in zip(tallies, evaluators, strict=True)]
    return Report(
        name=name,
        metrics={
            evaluator.criterion: pass_rate(cases=rows - empty, failures=failures[n], errors=errors[n])
            for n, evaluator in enumerate(evaluators)
        },
        outputs=OutputChecks(system=name, cases=rows, empty=empty, checks=checks),
        not_checked=[
            f"Fields other than {field}.",
            *(sentence for evaluator in evaluators for sentence in evaluator.not_checked),
        ],
    ).judged(Policy(rules=[Rule(id=e.criterion, metric=e.criterion, max_failures=0) for e in evaluators]))


def _spread(
    work: Callable[[_Batch], _Scanned], batches: Iterator[_Batch], jobs: int | None, ray: bool
) -> Iterator[_Scanned]:
    """`work` on each batch, in order. Workers start only once the input has proved to be large."""
    if not ray:
        yield from map(work, batches if jobs == 1 else islice(batches, BATCHES_BEFORE_WORKERS))
    if following := list(islice(batches, 1)):
        from tailgate.runtime.parallel import parallel_map

        yield from parallel_map(
            work, chain(following, batches), jobs=jobs, backend="ray" if ray else "local", label="Megabytes"
        )


def _scan_batch(evaluators: Sequence[Evaluator], field: str, batch: _Batch) -> _Scanned:
    file, records = batch
    lines, outputs, without_field = [], [], 0
    for line, record in records:
        lines.append(line)
        try:
            outputs.append(field_at(record, field))
        except LookupError:
            outputs.append(None)
            without_field += 1
    empty = {n for n, output in enumerate(outputs) if is_empty(output)}
    found = []
    for evaluator in evaluators:
        flagged = {n: verdict for n, verdict in enumerate(evaluator.many(outputs)) if not verdict.passed}
        empty -= flagged.keys()
        findings = [at for n, v in flagged.items() for at in locations(v, file=file, line=lines[n])]
        errors = [
            CaseError(case=f"{file}, line {lines[n]}", reason=verdict.error or "")
            for n, verdict in flagged.items()
            if not verdict.findings
        ]
        found.append(_Found(len(flagged) - len(errors), findings, errors))
    return _Scanned(file, len(lines), len(lines) - without_field, len(empty), found)
