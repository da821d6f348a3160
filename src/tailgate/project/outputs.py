"""The outputs half of a project: put the cases to the system, and check what comes back."""

import hashlib
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from tailgate.errors import InputError
from tailgate.files.opening import file_digest
from tailgate.gate.report import Report
from tailgate.outputs.base import Evaluator
from tailgate.outputs.matching.strings import case_strings
from tailgate.outputs.text.structured import is_empty
from tailgate.outputs.verdict import Verdict
from tailgate.probing.cases import read_cases
from tailgate.probing.evaluators import evaluator
from tailgate.probing.journal import Journal, Result, journal_path
from tailgate.probing.labels import label_guards, revealing_labels
from tailgate.probing.trials import summarize
from tailgate.project.config import ProjectFile
from tailgate.systems.base import Answers, CallFailed, System
from tailgate.systems.case import Case
from tailgate.systems.config import SystemConfig


class OutputsRun:
    """Building one reads and checks everything, and calls nothing."""

    def __init__(self, file: ProjectFile, dataset: Path, system: SystemConfig, *, resume: bool) -> None:
        self._file, self._config, folder = file, system, file.folder
        self._cases = read_cases(folder / dataset)
        self._positions = {case: position for position, case in enumerate(self._cases)}
        canaries, protected = _case_secrets(self._cases, folder / dataset)
        self._evaluators = _evaluators(file, self._cases, canaries)
        self._guards = label_guards(file.project.evaluators, canaries=canaries, protected=protected)
        self._inputs = {str(p): file_digest(folder / p) for p in (dataset, system.recorded) if p}
        self._dataset, self._resume = dataset, resume
        # A model on this machine is loaded last, so that it shares no memory with those of the other blocks.
        self._ready = None if system.transformers else self._prepare()

    def _prepare(self) -> tuple[System, Journal | None, list[Result]]:
        with self._file.blaming("system"):
            system = self._config.build(folder=self._file.folder, cases=self._cases)
        if self._config.recorded:
            return system, None, []
        identity = {
            "project file": file_digest(self._file.path),
            "cases": self._inputs[str(self._dataset)],
            "system": hashlib.sha256(repr((system.name, system.version)).encode()).hexdigest(),
            "evaluators or their protected text": " ".join(check.version for check in self._evaluators),
        }
        journal = Journal(journal_path(self._file.path), identity)
        sizes = {"cases": len(self._cases), "evaluators": len(self._evaluators)}
        return system, journal, journal.finished(**sizes) if self._resume else []

    def measure(self) -> Report:
        """An unjudged report. Until it is made, an interrupted run can be resumed."""
        system, journal, finished = self._ready or self._prepare()
        results = {result.position: result for result in finished}
        waiting = [case for case, position in self._positions.items() if position not in results]
        if journal:
            journal.start(finished)
        with closing(_with_progress(system, waiting) if journal else system.answers(waiting)) as answers:
            for batch in answers:
                answered = self._check([pair for pair in batch if not isinstance(pair[1], CallFailed)])
                if journal:
                    journal.append(answered)
                failed = [self._failed(case, why) for case, why in batch if isinstance(why, CallFailed)]
                results.update((result.position, result) for result in answered + failed)
        report = summarize(
            system.name,
            self._cases,
            [results[position] for position in range(len(self._cases))],
            evaluators=self._evaluators,
            guards=self._guards,
            confidence=self._file.project.policy.confidence,
        )
        if journal:
            journal.remove()
        return replace(report, inputs=self._inputs)

    def _failed(self, case: Case, failure: CallFailed) -> Result:
        return Result(self._positions[case], (Verdict(error=str(failure)),) * len(self._evaluators))

    def _check(self, answers: list[tuple[Case, object]]) -> list[Result]:
        outputs = [output for _, output in answers]
        expected, inputs = [case.expected for case, _ in answers], [case.input for case, _ in answers]
        rows = zip(*(check.many(outputs, expected, inputs) for check in self._evaluators), strict=True)
        return [
            Result(
                self._positions[case],
                verdicts,
                is_empty(output) and all(verdicts),
                revealing_labels(case, output, self._evaluators, verdicts),
            )
            for (case, output), verdicts in zip(answers, rows, strict=True)
        ]


def _case_secrets(cases: Sequence[Case], dataset: Path) -> tuple[list[str], list[str]]:
    """Every case's canaries, and every case's protected strings."""
    canaries, protected = [], []
    for case in cases:
        try:
            canaries += case_strings(case.expected, "canary")
            protected += case_strings(case.expected, "protected")
        except InputError as error:
            raise InputError(f"{dataset}, line {case.line}: {error}") from None
    return canaries, protected


def _evaluators(file: ProjectFile, cases: Sequence[Case], canaries: list[str]) -> list[Evaluator]:
    evaluators = []
    for position, config in enumerate(file.project.evaluators):
        with file.blaming("evaluators", position):
            evaluators.append(evaluator(config, folder=file.folder, canaries=canaries))
            evaluators[-1].prepare([case.expected for case in cases])
    return evaluators


def _with_progress(system: System, cases: Sequence[Case]) -> Answers:
    from tailgate.runtime.progress import progress  # slower to import than recorded outputs are to check

    with closing(system.answers(cases)) as answers, progress("Cases", len(cases)) as advance:
        for batch in answers:
            yield batch
            advance(len(batch))
