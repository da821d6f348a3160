"""From the results of a run's cases to its metrics. Cases that repeat each other are one trial."""

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import IntEnum

from tailgate.gate.checks import CaseError, OutputChecks
from tailgate.gate.metric import Metric, pass_rate
from tailgate.gate.report import Report
from tailgate.outputs.base import Evaluator
from tailgate.outputs.verdict import Verdict
from tailgate.probing.journal import Result
from tailgate.probing.labels import MOST_KEYS, MOST_SLICES, Labels, labels_of
from tailgate.probing.tally import Tally, locations
from tailgate.systems.case import Case


class _State(IntEnum):
    """From best to worst. A trial takes the worst state of its cases."""

    EMPTY = 0
    PASSED = 1
    ERROR = 2
    FAILED = 3


def _state(verdict: Verdict, empty: bool) -> _State:
    if verdict.findings:
        return _State.FAILED
    return _State.ERROR if verdict.error else _State.EMPTY if empty else _State.PASSED


def _rate(positions: Iterable[int], trials: list[int], states: list[_State], confidence: float) -> Metric:
    worst: dict[int, _State] = {}
    for position in positions:
        if states[position] > worst.get(trials[position], _State.EMPTY):
            worst[trials[position]] = states[position]
    count = Counter(worst.values())
    return pass_rate(
        cases=len(worst), failures=count[_State.FAILED], errors=count[_State.ERROR], confidence=confidence
    )


def summarize(
    system: str,
    cases: Sequence[Case],
    results: Sequence[Result],
    *,
    evaluators: Sequence[Evaluator],
    guards: Sequence[Evaluator],
    confidence: float,
) -> Report:
    """An unjudged report. Labels that fail one of the `evaluators`, or of the `guards`, are not shown."""
    questions: dict[str, int] = {}
    trials = [questions.setdefault(case.question, len(questions)) for case in cases]
    flagged = [(case, r) for case, r in zip(cases, results, strict=True) if not all(r.verdicts)]
    revealing = {
        label
        for case, result in zip(cases, results, strict=True)
        if result.revealing
        for n, label in enumerate(labels_of(case))
        if n in result.revealing
    }
    labels = Labels(cases, [case for case, _ in flagged], [*evaluators, *guards], revealing)
    metrics, checks = {}, []
    for column, evaluator in enumerate(evaluators):
        tally = Tally()
        for case, result in flagged:
            verdict, name = result.verdicts[column], labels.name(case)
            errors = [CaseError(case=name, reason=verdict.error)] if verdict.error else []
            tally.add(locations(verdict, case=name), errors)
        states = [_state(result.verdicts[column], result.empty) for result in results]
        metrics[evaluator.criterion] = _rate(range(len(cases)), trials, states, confidence)
        slices = {
            key: {value: _rate(positions, trials, states, confidence) for value, positions in values.items()}
            for key, values in labels.slices.items()
        }
        checks.append(tally.check(evaluator, slices))
    not_checked = [sentence for evaluator in evaluators for sentence in evaluator.not_checked]
    if labels.unsliced:
        not_checked.append(
            f"Rates by slice leave out {labels.unsliced:,} of the metadata keys: they cover up to "
            f"{MOST_KEYS} keys, each with up to {MOST_SLICES} values."
        )
    outputs = OutputChecks(
        system=system,
        cases=len(cases),
        empty=sum(result.empty for result in results),
        repeated=len(cases) - len(questions),
        checks=checks,
    )
    return Report(metrics=metrics, outputs=outputs, not_checked=not_checked)
