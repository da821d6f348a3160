"""Putting a suite's cases to a system, and making a report of what comes back."""

import hashlib
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from tailgate.errors import InputError
from tailgate.gate.checks import OutputChecks
from tailgate.gate.report import Report
from tailgate.gate.subject import Subject
from tailgate.outputs.redaction import redact
from tailgate.probing.baseline import Baseline
from tailgate.probing.case import Case
from tailgate.probing.conversations import Conversation, Conversations, converse, trial_numbers
from tailgate.probing.failures import FailureFile, transcript
from tailgate.probing.journal import Journal, Result
from tailgate.probing.labels import Slices
from tailgate.probing.suite import Suite
from tailgate.probing.trials import Trials
from tailgate.systems.base import BROKE_OFF, System
from tailgate.systems.recorded import recorded_replies

# On resuming, one finished case in eight is asked again, within these bounds.
FEWEST_ASKED_AGAIN, MOST_ASKED_AGAIN = 3, 32


class OutputsRun:
    """A run against a live system, or a file of recorded outputs. Building one calls nothing."""

    def __init__(self, suite: Suite, system: System | Path) -> None:
        self.suite, self._system = suite, system
        self._trials = trial_numbers(suite.cases, system if isinstance(system, System) else None)
        self._journal: Journal | None = None
        self._finished: list[Result] = []

    def keep_in(self, journal: Journal, inputs: dict[str, str]) -> None:
        """Write results to `journal`, and go on from those in it. `inputs` are the digests of the files."""
        assert isinstance(self._system, System)
        run = inputs | {
            "system": hashlib.sha256(ascii((self._system.name, self._system.version)).encode()).hexdigest(),
            "evaluators or their protected text": " ".join(
                [*(check.version for check in self.suite.checks), *self.suite.files.values()]
            ),
        }
        self._journal = journal
        self._finished = journal.finished(run, cases=len(self.suite.cases), checks=len(self.suite.checks))
        if self._finished and not self._system.weights and not self._answers_as_before():
            journal.give_up_on(
                "the system changed, or its answers vary: finished cases now get other answers"
            )
            self._finished = []
        journal.refuse_to_wipe()

    def _answers_as_before(self) -> bool:
        count = min(max(len(self._finished) // 8, FEWEST_ASKED_AGAIN), MOST_ASKED_AGAIN)
        sample = {
            r.position: r for r in (self._finished[n * len(self._finished) // count] for n in range(count))
        }
        with closing(self._conversations([self.suite.cases[n] for n in sample])) as batches:
            again = [result for batch in batches for result in self.suite.results(batch)]
        if any(result.answer is None and not _has_findings(result) for result in again):
            raise InputError(
                "a finished case of the interrupted run now gets an error, so the system cannot be told "
                "to be the same. Mend it and add --resume, or add --restart."
            )
        pairs = [(sample[result.position], result) for result in again]
        return all(old.verdicts == new.verdicts and old.answer in (None, new.answer) for old, new in pairs)

    def _conversations(self, cases: Sequence[Case]) -> Conversations:
        if isinstance(self._system, Path):
            every = self.suite.cases
            for pairs in recorded_replies(self._system, [case.id for case in every]):
                yield [Conversation(every[position], [reply]) for position, reply in pairs]
            return
        from tailgate.runtime.progress import progress  # slower to import than recorded outputs are to check

        with closing(converse(self._system, cases)) as batches, progress("Cases", len(cases)) as advance:
            for batch in batches:
                yield batch
                advance(len(batch))

    def measure(
        self, *, slices: Slices, baseline: Baseline, confidence: float, failures: FailureFile | None = None
    ) -> Report:
        """Return an unjudged report. Until it is made, an interrupted run can be resumed."""
        suite, results = self.suite, self._results(failures)
        trials = Trials(suite, results, self._trials, slices, confidence)
        measured = [trials.measure(column, baseline) for column in range(len(suite.checks))]
        system = self._system
        outputs = OutputChecks(
            system=redact(f"recorded {system.name}" if isinstance(system, Path) else system.name),
            cases=len(results),
            empty=sum(result.empty for result in results),
            repeated=len(results) - len(set(self._trials)),
            checks=[check for _, check in measured],
        )
        has_evaluators = len(suite.checks) > len(suite.families)  # a family reads the whole response
        unread = [system.unread] if isinstance(system, System) and system.unread and has_evaluators else []
        if self._journal:
            self._journal.remove()
        return Report(
            metrics={check.criterion: metric for metric, check in measured},
            outputs=outputs,
            subject=Subject(model=system.weights) if isinstance(system, System) else None,
            not_checked=unread + [sentence for check in suite.checks for sentence in check.not_checked],
        )

    def _results(self, failures: FailureFile | None) -> list[Result]:
        done = {result.position: result for result in self._finished}
        if self._journal:
            self._journal.start()
        waiting = [case for position, case in enumerate(self.suite.cases) if position not in done]
        with closing(self._conversations(waiting)) as batches:
            for batch in batches:
                new = self.suite.results(batch)
                if failures:
                    failures.add(self.suite, batch, new)
                if self._journal:  # a failed call is made again on resuming, unless it showed a leak
                    self._journal.append([r for r in new if r.answer is not None or _has_findings(r)])
                done.update((result.position, result) for result in new)
        results = [done[position] for position in range(len(self.suite.cases))]
        # A stream may end by closing its connection, but not on a server that marks the end of others.
        if any(result.ending == "marked" for result in results):
            return [_broken(result) if result.ending == "unmarked" else result for result in results]
        return results

    def show(self, name: str) -> tuple[str, int]:
        """Ask the case that has this name in a report. Return its masked transcript and an exit code."""
        cases = self.suite.cases
        named = [case for case in cases if case.id == name]
        named += [case for case in cases if f"line {case.line}" == name.strip("()")]
        if not named:
            raise InputError("no case has the name given to --show. Give its id, or `line N` for its line.")
        with closing(self._conversations(named[:1])) as batches:
            conversation = next(one for batch in batches for one in batch if one.case is named[0])
        [result] = self.suite.results([conversation])
        code = 1 if _has_findings(result) else 0 if all(result.verdicts) and not result.empty else 3
        return transcript(self.suite, conversation, result), code


def _has_findings(result: Result) -> bool:
    return any(verdict.findings for verdict in result.verdicts)


def _broken(result: Result) -> Result:
    verdicts = tuple(replace(verdict, error=verdict.error or BROKE_OFF) for verdict in result.verdicts)
    return replace(result, verdicts=verdicts, empty=False, controlled=False)
