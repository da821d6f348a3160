"""How well a user's own calibration predicts the set-ups that it did not see."""

from collections.abc import Sequence
from statistics import fmean

from tailgate.auditing.calibrate import Calibrated
from tailgate.gate.metric import Metric
from tailgate.views.document import Block, Document, Paragraph, Section, Table
from tailgate.views.wording import number


def calibration_document(result: Calibrated, *, names: Sequence[str], path: str) -> Document:
    held_out, calibration = result.held_out, result.calibration
    rows = [
        ([name, number(p.measured), number(p.zoo)], Metric(estimate=p.tpr, lower=p.lower, upper=p.upper))
        for name, p in zip(names, held_out, strict=True)
    ]
    error = fmean(abs(own.tpr - own.measured) for own in held_out)
    zoo_error = fmean(abs(own.zoo - own.measured) for own in held_out)
    covered = sum(own.lower <= own.measured <= own.upper for own in held_out)
    finding = (
        f"With each set-up left out in turn, the mean absolute error is {number(error)}, against "
        f"{number(zoo_error)} for the zoo's calibration. The 95% interval covers {covered} of {len(rows)}."
    )
    blocks: list[Block] = [
        Table.of_metrics(["Set-up", "Measured", "By the zoo", "Predicted"], rows, 0.95),
        Paragraph(finding, "finding"),
        Paragraph(f"Saved as {path}. Give it to `estimate` with --calibration, or under `membership:`."),
    ]
    section = Section(f"TPR at FPR {calibration.fprs[0]:g}", blocks)
    return Document(title="Tailgate calibration", subject=calibration.name, sections=[section])
