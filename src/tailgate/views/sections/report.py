"""A whole report as a document."""

from collections.abc import Iterator

from tailgate.gate.metric import MEMBERSHIP_TPR
from tailgate.gate.report import Report
from tailgate.views.document import Document, Section
from tailgate.views.sections.brief import brief
from tailgate.views.sections.canaries import canaries_section
from tailgate.views.sections.evidence import evidence_sections
from tailgate.views.sections.membership import attacks_section, risk_blocks
from tailgate.views.sections.outputs import outputs_section
from tailgate.views.sections.rules import rules_section, summary


def report_document(report: Report) -> Document:
    """Everything that the views say about `report`."""
    return Document(
        title="Privacy report",
        subject=report.name,
        date=f"{report.created:%Y-%m-%d %H:%M %Z}".strip(),
        decision=report.decision,
        summary=summary(report),
        brief=brief(report),
        rules=rules_section(report) if report.rules else None,
        sections=list(_sections(report)),
        signed=True,
        model=report.subject.model if report.subject else None,
    )


def _sections(report: Report) -> Iterator[Section]:
    risk, confidence = report.membership, report.confidence
    if risk:
        limits = [rule.threshold or 0 for rule in report.rules if rule.metric == MEMBERSHIP_TPR]
        yield Section("Membership risk", list(risk_blocks(risk, limits)))
    if (found := report.attacked) and found.attacks and report.fpr and (not risk or risk.comparable):
        yield attacks_section(found, fpr=report.fpr, confidence=confidence, plot=not risk)
    if report.outputs:
        yield outputs_section(report.outputs, report.metrics, confidence=confidence)
    if report.canaries:
        yield canaries_section(report.canaries, confidence=confidence)
    yield from evidence_sections(report)
