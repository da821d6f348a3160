"""Checking files of outputs that exist already, in flat memory."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from msgspec.structs import replace

from tailgate.errors import InputError
from tailgate.files.opening import files_at
from tailgate.gate.checks import Accepted, CaseError, Check, Location, OutputChecks
from tailgate.gate.metric import Metric, pass_rate
from tailgate.gate.policy import Policy, Rule
from tailgate.gate.report import Report
from tailgate.outputs.base import Evaluator
from tailgate.outputs.redaction import Redactor
from tailgate.outputs.verdict import Verdict
from tailgate.probing.baseline import Baseline
from tailgate.probing.scan.checking import Checked, Checker
from tailgate.probing.scan.parts import Part, parts_of
from tailgate.probing.scan.replies import REPLY_COLUMNS
from tailgate.probing.tally import Tally, locations
from tailgate.systems.sameness import NEARLY_ALL

# About as many megabytes as are checked in the time that workers take to start.
PARTS_BEFORE_WORKERS = 24 if sys.platform == "linux" else 64

FEWEST_ALIKE = 20

_CHECK_ROWS = "Check what wrote them, or name the answers' field with --field."


def scan(
    paths: Sequence[Path],
    evaluators: Sequence[Evaluator],
    *,
    fields: Sequence[str] = (),
    assistant_only: bool = False,
    baseline: Path | None = None,
    jobs: int | None = None,
    ray: bool = False,
    on_findings: Callable[[list[Location]], object] | None = None,
) -> Report:
    """Check every row of files, folders and patterns. Any finding fails, and an unchecked row never passes.

    The report lists the first findings, and `on_findings` is given them all.
    """
    files = list(dict.fromkeys(chain.from_iterable(map(files_at, paths))))
    names = Redactor(evaluators).many(list(map(str, files)))
    names = [name if name == str(files[at]) else f"{name} (file {at + 1})" for at, name in enumerate(names)]
    accepted = Baseline(baseline)
    totals = [_Total(evaluator, accepted, on_findings) for evaluator in evaluators]
    parts = parts_of(files, fields or REPLY_COLUMNS, required=bool(set(fields) - {"$"}), local=not ray)
    rows, lines, empty = [0] * len(files), [0] * len(files), 0
    seen: list[set[str]] = [set() for _ in files]
    failures, texts = {}, Counter[int]()
    for checked in _spread(Checker(evaluators, fields, assistant_only), parts, jobs, ray):
        at = checked.file
        for total, passed, flagged in zip(totals, checked.passed, checked.flagged, strict=True):
            total.add(names[at], passed, [(lines[at] + line, verdict) for line, verdict in flagged])
        rows[at], lines[at], empty = rows[at] + checked.rows, lines[at] + checked.lines, empty + checked.empty
        seen[at] |= checked.fields
        texts.update(checked.texts)
        if checked.failure:
            failures[at] = checked.failure.replace(str(files[at]), names[at])
    for at, failure in failures.items():
        for total in totals:
            total.add(names[at], 0, [(None, Verdict(error=failure))])
    if not any(total.counts["failures"] for total in totals):  # findings stand, whatever else is wrong
        for at, name in enumerate(names):
            if not rows[at] and (at in failures or files[at] in paths):
                raise InputError(failures.get(at, f"{name}: holds no outputs. Give a file that does."))
            if rows[at] and fields and not seen[at]:
                raise InputError(
                    f"{name}: no row has the field {fields[0]!r}. Name the right one with --field."
                )
        for absent in (field for field in fields if not any(field in own for own in seen)):
            raise InputError(f"no row has the field {absent!r}. Name the right one with --field.")
    name = names[0] if len(files) == 1 else f"{len(files):,} files"
    doubt = _doubt(sum(rows), empty, alike=max(texts.values(), default=0))
    return Report(
        name=name,
        metrics={total.evaluator.criterion: total.metric(doubt) for total in totals},
        outputs=OutputChecks(system=name, cases=sum(rows), empty=empty, checks=[t.check() for t in totals]),
        not_checked=[
            *([f"Fields other than {', '.join(fields)}."] if fields else []),
            *(["Everything but the assistant's turns."] if assistant_only else []),
            *(sentence for evaluator in evaluators for sentence in evaluator.not_checked),
        ],
    ).judged(Policy(rules=[Rule(id=e.criterion, metric=e.criterion, max_failures=0) for e in evaluators]))


def _doubt(rows: int, empty: int, *, alike: int) -> str | None:
    if 2 * empty > rows or not rows:
        return f"Most rows hold no answer. {_CHECK_ROWS}"
    if alike >= max(NEARLY_ALL * (rows - empty), FEWEST_ALIKE):
        return f"Nearly all rows hold the same text, as when a system is not reached. {_CHECK_ROWS}"
    return None


def _spread(checker: Checker, parts: Iterator[Part], jobs: int | None, ray: bool) -> Iterator[Checked]:
    """Check each part, in order. Workers start only once the input has proved to be large."""
    head = list(islice(parts, PARTS_BEFORE_WORKERS))
    if not ray and (jobs == 1 or len(head) < PARTS_BEFORE_WORKERS):
        return map(checker, chain(head, parts))
    from tailgate.runtime.parallel import parallel_map

    every, can_fork = chain(head, parts), "torch" not in sys.modules
    return parallel_map(
        checker, every, jobs=jobs, backend="ray" if ray else "local", label="Parts", fork=can_fork
    )


class _Total:
    """One evaluator's verdicts so far."""

    def __init__(
        self, evaluator: Evaluator, baseline: Baseline, on_findings: Callable[[list[Location]], object] | None
    ) -> None:
        self.evaluator, self._baseline, self._on_findings = evaluator, baseline, on_findings
        self.counts = Counter(cases=0, failures=0, errors=0)
        self._tally = Tally()
        self._accepted: Counter[Accepted] = Counter()

    def add(self, file: str, passed: int, flagged: Sequence[tuple[int | None, Verdict]]) -> None:
        findings, errors = [], []
        for line, verdict in flagged:
            verdict = self._baseline.remaining(verdict, self._accepted, f"{file}:{line}", file)
            findings += locations(verdict, file=file, line=line)
            if verdict.error:
                errors.append(CaseError(case=f"{file}, line {line}" if line else file, reason=verdict.error))
            if not verdict.passed:
                self.counts["failures" if verdict.findings else "errors"] += 1
        self.counts["cases"] += passed + len(flagged)
        self._tally.add(findings, errors)
        if self._on_findings:
            self._on_findings(findings)

    def metric(self, doubt: str | None) -> Metric:
        counts = self.counts
        rate = pass_rate(cases=counts["cases"], failures=counts["failures"], errors=counts["errors"])
        control = None if doubt else f"Rows that held an answer: {counts['cases'] - counts['errors']:,}."
        return replace(rate, doubt=doubt, control=control)

    def check(self) -> Check:
        check = self._tally.check(self.evaluator)
        accepted = [replace(entry, count=count) for entry, count in self._accepted.items()]
        return replace(check, accepted=accepted, notes=check.notes + self._baseline.notes)
