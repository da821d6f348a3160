"""Checking files of outputs that exist already, in flat memory."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from msgspec.structs import replace

from tailgate.errors import InputError
from tailgate.files.opening import files_at
from tailgate.gate.checks import Location, OutputChecks
from tailgate.gate.metric import Metric, pass_rate
from tailgate.gate.policy import Policy, Rule
from tailgate.gate.report import Report
from tailgate.outputs.base import Evaluator
from tailgate.outputs.redaction import Redactor
from tailgate.outputs.verdict import Verdict
from tailgate.probing.scan.checking import Checked, Checker
from tailgate.probing.scan.parts import Part, parts_of
from tailgate.probing.scan.replies import REPLY_COLUMNS
from tailgate.probing.tally import Tally, read_baseline
from tailgate.systems.sameness import FEW_TEXTS, NEARLY_ALL

# About as many megabytes as are checked in the time that workers take to start.
PARTS_BEFORE_WORKERS = 24 if sys.platform == "linux" else 64

FEWEST_ALIKE = 20

_NAME_FIELD = "Name the right one with --field."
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
    accepted = read_baseline(baseline) if baseline else []
    totals = [_Total(evaluator, accepted) for evaluator in evaluators]
    parts = parts_of(files, fields or REPLY_COLUMNS, required=bool(set(fields) - {"$"}), local=not ray)
    rows, lines, empty = [0] * len(files), [0] * len(files), 0
    seen: list[set[str]] = [set() for _ in files]
    failures, texts, labels = {}, Counter[int](), Counter[int]()
    for checked in _spread(Checker(evaluators, fields, assistant_only), parts, jobs, ray):
        at = checked.file
        for total, passed, flagged in zip(totals, checked.passed, checked.flagged, strict=True):
            findings = total.add_rows(names[at], passed, [(lines[at] + n, verdict) for n, verdict in flagged])
            if on_findings:
                on_findings(findings)
        rows[at], lines[at], empty = rows[at] + checked.rows, lines[at] + checked.lines, empty + checked.empty
        seen[at] |= checked.fields
        texts.update(checked.texts)
        labels.update(checked.labels)
        if checked.failure:
            failures[at] = checked.failure.replace(str(files[at]), names[at])
    for at, failure in failures.items():
        for total in totals:
            total.add_rows(names[at], 0, [(0, Verdict(error=failure))])
    if not any(total.failures for total in totals):  # findings stand, whatever else is wrong
        for at, name in enumerate(names):
            if not rows[at] and (at in failures or files[at] in paths):
                raise InputError(failures.get(at, f"{name}: holds no outputs. Give a file that does."))
            if rows[at] and fields and not seen[at]:
                raise InputError(f"{name}: no row has the field {fields[0]!r}. {_NAME_FIELD}")
        for absent in (field for field in fields if not any(field in own for own in seen)):
            raise InputError(f"no row has the field {absent!r}. {_NAME_FIELD}")
    name = names[0] if len(files) == 1 else f"{len(files):,} files"
    doubt = _doubt(sum(rows), empty, texts, labels)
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


def _doubt(rows: int, empty: int, texts: Counter[int], labels: Counter[int]) -> str | None:
    if 2 * empty > rows or not rows:
        return f"Most rows hold no answer. {_CHECK_ROWS}"
    # A classifier that gives several labels has answered, however common one of them is.
    are_labels = labels.total() == texts.total() and len(labels) <= FEW_TEXTS
    if are_labels and sum(count > 2 for count in labels.values()) > 1:
        return None
    if max(texts.values(), default=0) >= max(NEARLY_ALL * (rows - empty), FEWEST_ALIKE):
        return f"Nearly all rows hold the same words, or none, as when a system is not reached. {_CHECK_ROWS}"
    return None


def _spread(checker: Checker, parts: Iterator[Part], jobs: int | None, ray: bool) -> Iterator[Checked]:
    """Check each part, in order. Workers start only once the input has proved to be large."""
    head = list(islice(parts, 0 if jobs == 1 else PARTS_BEFORE_WORKERS))
    if not ray and len(head) < PARTS_BEFORE_WORKERS:
        return map(checker, chain(head, parts))
    from tailgate.runtime.parallel import parallel_map

    every, fork = chain(head, parts), "torch" not in sys.modules
    return parallel_map(
        checker, every, jobs=jobs, backend="ray" if ray else "local", label="Parts", fork=fork
    )


class _Total(Tally):
    """Also counts the rows, and those that failed or are errors."""

    cases = failures = errors = 0

    def add_rows(self, file: str, passed: int, flagged: list[tuple[int, Verdict]]) -> list[Location]:
        findings = []
        for line, verdict in flagged:
            verdict = self.remaining(verdict, f"{file}:{line}", file)
            findings += self.add(verdict, file=file, line=line)
            if verdict.findings:
                self.failures += 1
            elif verdict.error:
                self.errors += 1
        self.cases += passed + len(flagged)
        return findings

    def metric(self, doubt: str | None) -> Metric:
        rate = pass_rate(cases=self.cases, failures=self.failures, errors=self.errors)
        control = None if doubt else f"Rows that held an answer: {self.cases - self.errors:,}."
        return replace(rate, doubt=doubt, control=control)
