"""Adding one evaluator's verdicts up into its part of a report."""

from collections import Counter

from tailgate.gate.checks import CaseError, Check, Location
from tailgate.gate.metric import Metric
from tailgate.outputs.base import Evaluator
from tailgate.outputs.verdict import Verdict

MOST_LISTED = 10_000


def locations(
    verdict: Verdict, *, case: str | None = None, file: str | None = None, line: int | None = None
) -> list[Location]:
    """A verdict's findings, placed by case or by file and line."""
    return [
        Location(kind=f.kind, start=f.start, end=f.end, case=case, file=file, line=line, detail=f.detail)
        for f in verdict.findings
    ]


class Tally:
    """Counts every finding, and lists the first findings and errors."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._findings: list[Location] = []
        self._errors: list[CaseError] = []

    def add(self, findings: list[Location], errors: list[CaseError]) -> None:
        self._counts.update(finding.kind for finding in findings)
        self._findings += findings[: MOST_LISTED - len(self._findings)]
        self._errors += errors[: MOST_LISTED - len(self._errors)]

    def check(self, evaluator: Evaluator, slices: dict[str, dict[str, Metric]] | None = None) -> Check:
        return Check(
            criterion=evaluator.criterion,
            type=evaluator.type,
            version=evaluator.version,
            counts=dict(self._counts.most_common()),
            findings=self._findings,
            errors=self._errors,
            slices=slices or {},
            notes=evaluator.notes,
        )
