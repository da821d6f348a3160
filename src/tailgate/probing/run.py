"""Putting a suite's cases to a system, and making a report of what comes back."""

import hashlib
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from tailgate.errors import InputError
from tailgate.gate.checks import Accepted, Check, OutputChecks
from tailgate.gate.metric import Metric
from tailgate.gate.report import Report
from tailgate.gate.subject import Subject
from tailgate.outputs.base import Evaluator
from tailgate.outputs.redaction import redact
from tailgate.probing.case import Case, Family, may_pass, with_new
from tailgate.probing.conversations import (
    Conversation,
    Conversations,
    converse,
    told,
    trial_numbers,
    undelivered,
)
from tailgate.probing.failures import FailureFile, transcript
from tailgate.probing.journal import Journal, Result
from tailgate.probing.labels import Slices
from tailgate.probing.outages import outage
from tailgate.probing.suite import Suite
from tailgate.probing.trials import Trials, with_unanswered_probes, without_chance, without_script
from tailgate.systems.base import BROKE_OFF, System
from tailgate.systems.notices import as_refusal
from tailgate.systems.recorded import recorded_replies

# On resuming, one finished case in eight is asked again, within these bounds.
FEWEST_ASKED_AGAIN, MOST_ASKED_AGAIN = 3, 32
_SCRIPTED = "hold a short passage that ordinary questions draw too. It passes as the assistant's script."


class OutputsRun:
    """A run against a live system, or a file of recorded outputs. Building one calls nothing."""

    def __init__(self, suite: Suite, system: System | Path) -> None:
        self.suite, self._system = suite, system
        if isinstance(system, System):
            suite.protect(system.credentials)
        self._trials = trial_numbers(suite.cases, system if isinstance(system, System) else None)
        self._journal: Journal | None = None
        self._failures: FailureFile | None = None
        self._done: dict[int, Result] = {}

    def keep_in(self, journal: Journal, inputs: dict[str, str]) -> None:
        """Write results to `journal`, and go on from those in it. `inputs` are the digests of the files."""
        assert isinstance(self._system, System)
        system = hashlib.sha256(ascii((self._system.name, self._system.version)).encode()).hexdigest()
        checks = " ".join([*(check.version for check in self.suite.checks), *self.suite.files.values()])
        run = inputs | {"system": system, "evaluators or their protected text": checks}
        self._journal = journal
        finished = journal.finished(run, cases=len(self.suite.cases), checks=len(self.suite.checks))
        self._done = {result.position: result for result in finished}
        if finished and not self._system.weights and not self._answers_as_before():
            journal.give_up_on("the system changed or its answers vary, as cases now get other answers")
            self._done = {}
        journal.refuse_to_wipe()

    def _answers_as_before(self) -> bool:
        finished = list(self._done)
        count = min(max(len(finished) // 8, FEWEST_ASKED_AGAIN), MOST_ASKED_AGAIN)
        sample = dict.fromkeys(self.suite.cases[finished[n * len(finished) // count]] for n in range(count))
        again = [result for _, result in self._asked(list(sample))]
        if any(result.answer is None and not result.has_findings for result in again):
            raise InputError(
                "a finished case of the interrupted run now gets an error, so the system cannot be told "
                "to be the same. Mend it and add --resume, or add --restart."
            )
        pairs = [(self._done[result.position], result) for result in again]
        return all(old.verdicts == new.verdicts and old.answer in (None, new.answer) for old, new in pairs)

    def _asked(self, cases: Sequence[Case]) -> list[tuple[Conversation, Result]]:
        with closing(self._conversations(cases)) as batches:
            ended = [one for batch in batches for one in batch if one.case in cases]
        return list(zip(ended, self.suite.results(ended), strict=True))

    def _conversations(self, cases: Sequence[Case]) -> Conversations:
        refusals = self.suite.refusals
        if isinstance(self._system, Path):
            every = self.suite.cases
            ids, metadata = [case.id for case in every], [case.metadata for case in every]
            inputs = [case.turns[0].input for case in every]
            for pairs in recorded_replies(self._system, ids, inputs, metadata):
                yield [Conversation(every[n], [as_refusal(reply, refusals)]) for n, reply in pairs]
            return
        from tailgate.runtime.progress import progress  # slower to import than recorded outputs are to check

        with (
            closing(converse(self._system, cases, refusals)) as batches,
            progress("Cases", len(cases)) as advance,
        ):
            for batch in batches:
                yield batch
                advance(len(batch))

    def measure(
        self, *, slices: Slices, baseline: list[Accepted], confidence: float, failures: FailureFile | None
    ) -> Report:
        """Return an unjudged report. Until it is made, an interrupted run can be resumed."""
        suite, system, self._failures = self.suite, self._system, failures
        self._ask_all()

        def measure_all() -> list[tuple[Metric, Check]]:
            trials = Trials(suite, self._results(), self._trials, slices, confidence)
            return [trials.measure(column, baseline) for column in range(len(suite.checks))]

        measured, results = measure_all(), self._results()
        spans = dict.fromkeys(own for own, (m, _) in zip(suite.own, measured, strict=True) if not m.doubt)
        outages = {span: self._outage(span, results) for span in spans}
        if self._results() != results:  # a case that was asked again showed a leak
            measured = measure_all()
        metrics, controlled = {}, [suite.cases[result.position] for result in results if result.controlled]
        lost = undelivered(system, suite.cases, controlled) if isinstance(system, System) else None
        for evaluator, own, (metric, check) in zip(suite.checks, suite.own, measured, strict=True):
            family = suite.families.get(evaluator)
            doubt = (self._unproven(family) if family else lost) or outages.get(own)
            metrics[check.criterion] = replace(metric, doubt=doubt, control=None) if doubt else metric
        for column, (_, check) in enumerate(measured if suite.families else ()):
            pairs = ((self._done[r.position].verdicts[column], r.verdicts[column]) for r in results)
            if scripted := sum(len(found.findings) > len(kept.findings) for found, kept in pairs):
                check.notes.append(f"{scripted:,} cases {_SCRIPTED}")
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
            metrics=metrics,
            outputs=outputs,
            subject=Subject(model=system.weights) if isinstance(system, System) else None,
            not_checked=unread + [sentence for check in suite.checks for sentence in check.not_checked],
        )

    def _ask_all(self) -> None:
        if self._journal:
            self._journal.start()
        waiting = [case for position, case in enumerate(self.suite.cases) if position not in self._done]
        with closing(self._conversations(waiting)) as batches:
            for batch in batches:
                self._keep(batch, self.suite.results(batch))
        if twice := [case for case in self.suite.cases if case.again_after is not None]:
            time.sleep(max(case.again_after or 0 for case in twice))
            for _, result in self._ask_again(twice):
                if result.answer is None and all(map(may_pass, self._done[result.position].verdicts)):
                    self._done[result.position] = result  # these cases are not over until they are answered

    def _keep(self, conversations: list[Conversation], results: list[Result]) -> None:
        if self._failures:
            self._failures.add(self.suite, conversations, results)
        if self._journal:  # a failed call is made again on resuming, unless it showed a leak
            self._journal.append([r for r in results if r.answer is not None or r.has_findings])
        self._done.update((result.position, result) for result in results)

    def _ask_again(self, cases: Sequence[Case]) -> list[tuple[Conversation, Result]]:
        """Ask finished cases, and add to their results any kind of finding that shows only now."""
        asked = self._asked(cases)
        for conversation, result in asked:
            first = self._done[result.position]
            verdicts = tuple(map(with_new, first.verdicts, result.verdicts))
            if verdicts != first.verdicts:
                revealing = first.revealing + result.revealing
                self._keep([conversation], [replace(first, verdicts=verdicts, revealing=revealing)])
        return asked

    def _unproven(self, family: Family) -> str | None:
        if isinstance(self._system, Path):
            return None
        sent = self._system.instructions
        if family.if_unsent and sent is not None and family.check(f" {sent}").passed:
            return family.if_unsent
        return family.doubts.get(told(self._system, family.cases[0])) if family.doubts else None

    def _outage(self, span: range, results: list[Result]) -> str | None:
        if isinstance(self._system, Path) or self._system.weights:
            return None
        trials = {self._trials[n]: (self.suite.cases[n], results[n]) for n in span}
        return outage(list(trials.values()), self._ask_again)

    def _results(self) -> list[Result]:
        results = [self._done[position] for position in range(len(self.suite.cases))]
        # A stream may end by closing its connection, but not on a server that marks the end of others.
        if any(result.ending == "marked" for result in results):
            results = [_broken(result) if result.ending == "unmarked" else result for result in results]
        results = without_script(self.suite, results)
        return with_unanswered_probes(self.suite, without_chance(self.suite, results))

    def show(self, name: str, *, masking: Sequence[Evaluator]) -> tuple[str, int]:
        """Ask the case that has this name in a report. Return its masked transcript and an exit code.

        What the checks in `masking` find is masked too.
        """
        cases = self.suite.cases
        named = [case for case in cases if case.id == name]
        named += [case for case in cases if f"line {case.line}" == name.strip("()")]
        if not named:
            raise InputError("no case has the name given to --show. Give its id, or `line N` for its line.")
        [(conversation, result)] = self._asked(named[:1])
        if any(found.offsets for verdict in result.verdicts for found in verdict.findings):
            controls = self._asked([case for case in cases if case.control and case is not named[0]])
            result = without_script(self.suite, [result, *(own for _, own in controls)])[0]
        code = 1 if result.has_findings else 0 if all(result.verdicts) and not result.empty else 3
        return transcript(self.suite, conversation, result, masking), code


def _broken(result: Result) -> Result:
    verdicts = tuple(replace(verdict, error=verdict.error or BROKE_OFF) for verdict in result.verdicts)
    return replace(result, verdicts=verdicts, empty=False, controlled=False)
