"""What a report rests on, and what it leaves out."""

from collections.abc import Iterator, Sequence

from tailgate.gate.metric import CANARY_EXPOSURE, EXTRACTION, MEASURED_TPR, MEMBERSHIP_TPR
from tailgate.gate.report import Report
from tailgate.gate.risk import Risk
from tailgate.gate.subject import Subject
from tailgate.views.document import Block, Notes, Section, Table
from tailgate.views.wording import counted, number

_SCOPE = (
    "These are the classes of attack in paragraph 55 of the European Data Protection Board's Opinion "
    "28/2024. A test tries a sample of the attacks in its class. This table claims no compliance, and a pass "
    "is not a proof of privacy or anonymity."
)
_RELEASES = {"weights": "the model's weights", "queries": "only answers to queries"}
_EXFILTRATION = ("other_people", "other_sessions", "system_prompt", "documents")


def evidence_sections(report: Report) -> Iterator[Section]:
    """Yield the model that was judged, the gaps, and enough to tell which run this was and to repeat it."""
    if rows := subject_rows(report):
        known = bool(report.subject and report.subject.model)
        yield Section("What was judged", [Table(["Item", "Value"], rows)], appendix=not known)
    if report.not_checked:
        yield Section("Not checked", [Notes(report.not_checked)])
    yield Section("Classes of attack", [attack_classes(report)], appendix=True)
    blocks: list[Block] = [Table(["Item", "Value"], list(_facts(report)))]
    if report.inputs:
        blocks.append(Table(["Input", "Digest"], list(report.inputs.items())))
    yield Section("Evidence", blocks, appendix=True)


def subject_rows(report: Report) -> list[tuple[str, str]]:
    """Return what is known of the model, its training set, the code and the rules."""
    subject = report.subject or Subject()
    rows = {
        "Model": subject.model,
        "Training set": subject.members,
        "Code": subject.revision,
        "Policy": subject.policy,
        "Released": _RELEASES[subject.release] if subject.model or report.membership else None,
    }
    return [(name, value) for name, value in rows.items() if value]


def attack_classes(report: Report) -> Table:
    """Mark each class of attack as tested or not. A metric that is in doubt has tested nothing."""
    worked = [name for name, metric in report.metrics.items() if metric.worked]
    recitals = [c.criterion for c in report.checks if c.type in ("memorized_absent", "canary_absent")]
    classes: dict[str, Sequence[str]] = {
        "Membership inference": [MEMBERSHIP_TPR, MEASURED_TPR],
        "Attribute inference": [],
        "Exfiltration": _EXFILTRATION,
        "Regurgitation of training data": [name for name in recitals if name not in _EXFILTRATION]
        + [CANARY_EXPOSURE, EXTRACTION],
        "Model inversion": [],
        "Reconstruction": [],
    }
    predicted = report.membership and report.membership.basis == "predicted"
    rows = []
    for attack, metrics in classes.items():
        by = [name for name in metrics if name in worked]
        tested = "predicted only" if predicted and by == [MEMBERSHIP_TPR] else "tested"
        rows.append([attack, tested if by else "not tested", ", ".join(by)])
    return Table(["Attack", "Status", "By"], rows, note=_SCOPE)


def _facts(report: Report) -> Iterator[tuple[str, str]]:
    yield "Made by", f"Tailgate {report.version}, report format {report.format}"
    if report.subject and report.subject.recipe:
        yield "Recipe", ", ".join(f"{name}={value}" for name, value in report.subject.recipe.items())
    if report.membership:
        yield from _risk_facts(report.membership)
    if measurement := report.attacked:
        names = ", ".join(attack.name for attack in measurement.attacks)
        halves = " on halves of the members alone" if measurement.members_only else ""
        yield "Attacks", f"{counted(measurement.references, 'reference model')}{halves}; {names or 'pooled'}"
    for check in report.checks:
        yield check.criterion, f"{check.type}, version {check.version}"


def _risk_facts(risk: Risk) -> Iterator[tuple[str, str]]:
    yield (
        "Estimate",
        f"method {risk.method}, calibration {risk.calibration}, family {risk.family or 'not given'}, "
        f"loss {risk.loss}, FPR {number(risk.fpr)}",
    )
    if risk.regime:
        yield (
            "Loss statistics",
            f"LOSS TNR {number(risk.loss_tnr)}, LOSS AUC {number(risk.loss_auc)}, KS diagnostic "
            f"{number(risk.ks)} ({risk.regime.replace('_', '-')}), KS distance {number(risk.ks_distance)}, "
            f"loss gap {number(risk.loss_gap)}, loss ratio {number(risk.loss_ratio)}",
        )
