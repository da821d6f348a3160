"""The decision, and the rules behind it."""

from tailgate.gate.decisions import RuleResult
from tailgate.gate.metric import CANARY_EXPOSURE, EXTRACTION, MEASURED_TPR, MEMBERSHIP_TPR
from tailgate.gate.report import Report
from tailgate.views.document import Paragraph, Ruling, Section
from tailgate.views.wording import counted, interval_name, listed, number

_OUTCOMES = {
    "FAIL": "The {} failed.",
    "INSUFFICIENT_EVIDENCE": "The evidence cannot settle the {}.",
    "WAIVED": "A waiver lets the {} through without enough evidence.",
    "PASS": "The {} passed.",
}
_RISKS = {
    MEMBERSHIP_TPR: "The share of training records that the strongest attack identifies",
    MEASURED_TPR: "The share of training records identified by the attacks that were run",
    EXTRACTION: "The chance that sampling gives the continuation of a training record",
    CANARY_EXPOSURE: "The highest exposure of a planted canary, in bits,",
}


def summary(report: Report) -> str:
    """Why the report reached its decision."""
    if not report.rules:
        return "No rule was set, so this report only informs."
    sentences = []
    for decision, wording in _OUTCOMES.items():
        if ids := [rule.id for rule in report.rules if rule.decision == decision]:
            sentences.append(wording.format(f"{'rules' if len(ids) > 1 else 'rule'} {listed(ids)}"))
    if report.decision == "PASS" and len(report.rules) > 1:
        sentences = [f"All {len(report.rules):,} rules passed."]
    if accepted := sum(known.count for check in report.checks for known in check.accepted):
        sentences.append(f"The baseline file accepts {counted(accepted, 'known finding')}.")
    return " ".join(sentences)


def rules_section(report: Report) -> Section:
    """Each rule with its reason."""
    primer = (
        f"An estimate is uncertain, so it is judged by its {interval_name(report.confidence)}: the range in "
        "which the true value very likely lies. A rule passes when the whole interval is on the allowed "
        "side, and fails when none of it is. Anything between is insufficient evidence, not a pass. In each "
        "gauge the dot is the estimate or count, the bar its interval, and the hatched side is not allowed."
    )
    rulings = [Ruling(r, asks(r), report.metrics.get(r.metric), _proof(r, report)) for r in report.rules]
    return Section("Rules", [*rulings, Paragraph(primer, "primer")])


def asks(rule: RuleResult) -> str:
    """What a rule demands."""
    if rule.threshold is None:
        allowed = f"At most {counted(rule.max_failures, 'case')}" if rule.max_failures else "No case"
        return f"{allowed} may fail {rule.metric}."
    subject = _RISKS.get(rule.metric, f"The share of cases that pass {rule.metric}")
    limit = f"{'least' if rule.direction == 'min' else 'most'} {rule.threshold:.15g}"
    return f"{subject} must be at {limit}{' on average' if rule.scope == 'overall' else ''}."


def _proof(rule: RuleResult, report: Report) -> str:
    """Say what shows that a rule's test reached its subject, and the smallest leak that it would find."""
    metric = report.metrics.get(rule.metric)
    if metric is None or not metric.worked:
        return ""
    checked, smallest = (metric.cases or 0) - (metric.errors or 0), metric.smallest_leak
    control = metric.control or (f"It read {counted(checked, 'output')}." if checked else "None is recorded.")
    if smallest is None and checked:  # the rate at which some case fails, with the report's confidence
        smallest = 1 - (1 - report.confidence) ** (1 / checked)
    if smallest is None:
        return f"Control: {control}"
    if rule.metric == CANARY_EXPOSURE:
        leak = f"an exposure of {number(smallest)} bits"
    else:
        leak = f"one that reaches {number(100 * smallest)}% of {'cases' if checked else 'training records'}"
    return f"Control: {control} Smallest leak that this test would find: {leak}."
