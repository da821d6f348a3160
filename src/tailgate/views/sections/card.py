"""A report's section in a model card. A card is public, so it names no case, slice, file or person."""

from pathlib import Path

from tailgate.errors import InputError
from tailgate.files.atomic import write_atomically
from tailgate.gate.report import Report
from tailgate.views.document import Block, Paragraph, Table
from tailgate.views.markdown import markdown_blocks
from tailgate.views.sections.evidence import attack_classes, subject_rows
from tailgate.views.sections.membership import risk_sentence
from tailgate.views.sections.rules import asks
from tailgate.views.wording import label

_START, _END = b"<!-- tailgate: start -->", b"<!-- tailgate: end -->"


def update_model_card(report: Report, path: Path) -> None:
    """Put the section in the card at `path`, in place of an earlier one or at the end. The rest is kept."""
    try:
        card = path.read_bytes() if path.exists() else b""
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None
    before, start, rest = card.partition(_START)
    _, end, after = rest.partition(_END)
    if path.suffix.lower() != ".md" or b"\0" in card or (start and not end) or _START in rest:
        raise InputError(
            f"{path}: cannot be updated safely. Give a model card such as README.md, in UTF-8, with at most "
            f"one section between {_START.decode()} and {_END.decode()}."
        )
    if not start:
        before, after = card + b"\n\n" if card else b"", b"\n"
    section = "\n\n".join(["", "## Privacy evaluation", *markdown_blocks(_blocks(report)), ""])
    write_atomically(path, before + _START + section.encode() + _END + after)


def _blocks(report: Report) -> list[Block]:
    made = f"Tailgate {report.version} on {report.created:%Y-%m-%d}"
    blocks: list[Block] = [Paragraph(f"{label(report.decision)}, by {made}.", "finding")]
    if report.membership:
        blocks.append(Paragraph(risk_sentence(report.membership)))
    if rules := [([asks(rule), label(rule.decision)], report.metrics[rule.metric]) for rule in report.rules]:
        note = "The figures are for all records or cases. A rule can also fail for a group among them."
        blocks.append(Table.of_metrics(["Rule", "Decision", "Estimate"], rules, report.confidence, note))
    blocks.append(attack_classes(report))
    if rows := subject_rows(report):
        blocks.append(Table(["What was judged", "Value"], rows))
    return blocks
