"""The first screen, for a reviewer who is no specialist: who is most exposed, and what to do."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from tailgate.gate.checks import OutputChecks
from tailgate.gate.decisions import severity
from tailgate.gate.metric import MEMBERSHIP_TPR, Metric
from tailgate.gate.report import Report
from tailgate.views.sections.membership import exposed_parts
from tailgate.views.wording import among, counted, crowd, listed

_ACTIONS = {
    "FAIL": "Do not release this version.",
    "INSUFFICIENT_EVIDENCE": "Do not release yet: the tests show neither that it is safe nor that it is not.",
    "WAIVED": "It may be released while the waiver lasts. The missing evidence is still owed.",
    "PASS": "These rules do not stand in the way of a release. Read what was not tested before you sign.",
    None: "Set a limit, with `--max-tpr` or a rule in the project file, to get a decision.",
}
_KINDS = {"canary_absent": "a planted secret", "other_people": "another person's {}"}


def brief(report: Report) -> dict[str, list[str]]:
    """Answer a reviewer's first questions in plain words."""
    rules = sorted(report.rules, key=lambda rule: -severity(rule.decision))
    steps = {re.sub(r"\d", "", rule.next_step): rule.next_step for rule in rules if rule.next_step}
    return {
        "Who is most exposed": list(_exposed(report)) or ["The evidence does not say."],
        "What to do": [_ACTIONS[report.decision], *list(steps.values())[:3]],
    }


def _exposed(report: Report) -> Iterator[str]:
    risk, tpr, fpr = report.membership, report.metrics.get(MEMBERSHIP_TPR), report.fpr
    if tpr and tpr.estimate is not None and fpr:
        basis = "in doubt" if tpr.doubt else risk.basis if risk else "measured"
        yield (
            "An attacker who holds someone's record may be able to tell that the model was trained on it. "
            f"The share of training records at risk is {_share(tpr, fpr)}. This figure is {basis}."
        )
        for name, _, part in exposed_parts(risk)[:1] if risk else ():
            if (part.estimate or 0) > tpr.estimate:
                who = "people, judged on all their records" if name == "people" else name
                yield f"The risk is highest for {who}: {_share(part, fpr)}."
    yield from dict.fromkeys(metric.violation for metric in report.metrics.values() if metric.violation)
    if report.outputs:
        yield from _given_away(report.outputs, report.metrics)
    if (canaries := report.canaries) and not canaries.highest.doubt:
        planted = [canary.extracted for canary in canaries.canaries if canary.repetitions]
        yield f"Of {len(planted):,} secrets planted in the training data, the model recited {sum(planted):,}."


def _given_away(outputs: OutputChecks, metrics: Mapping[str, Metric]) -> Iterator[str]:
    kinds = Counter[str]()
    for check in outputs.checks:
        for kind, count in check.counts.items():
            kinds[_KINDS.get(check.type, "{}").format(kind.replace("_", " "))] += count
    answers = f"The answers to {counted(outputs.cases, 'case')}"
    if found := [f"{kind} ({count:,})" for kind, count in kinds.most_common() if count]:
        yield f"{answers} gave away: {listed(found)}."
    elif all(metric.worked for metric in metrics.values()):
        yield f"{answers} showed no new leak where they were checked."


def _share(tpr: Metric, fpr: float) -> str:
    most = among(1 if tpr.upper is None else tpr.upper, fpr)
    return f"about {among(tpr.estimate, fpr)} of every {crowd(fpr):,} (perhaps as many as {most})"
