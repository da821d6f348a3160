"""The notebook view: a result's part of the HTML report."""

from typing import cast

from msgspec.structs import replace

from tailgate.gate.measurement import AttackResult, Measurement
from tailgate.gate.report import Report
from tailgate.gate.risk import Risk
from tailgate.views.document import Curves, Document, Section
from tailgate.views.html import to_html_fragment
from tailgate.views.sections.membership import attack_table, best_curves, roc_figure
from tailgate.views.sections.presentable import presentable
from tailgate.views.sections.report import report_document


def notebook_html(result: object) -> str:
    """A report without its place to sign, or the sections on a risk or on attacks."""
    if isinstance(result, Report):
        return to_html_fragment(replace(report_document(presentable(result)), signed=False))
    if isinstance(result, Risk):
        sections = [own for own in report_document(Report.of(result)).sections if not own.appendix]
    else:
        attacks = result.attacks if isinstance(result, Measurement) else [cast("AttackResult", result)]
        fpr = next((point.fpr for attack in attacks for point in attack.points), None)
        curves = Curves(best_curves(attacks, fpr), fpr)
        sections = [Section("Measured attacks", [attack_table(attacks, fpr, None), roc_figure(curves)])]
    return to_html_fragment(Document(title="", sections=sections))
