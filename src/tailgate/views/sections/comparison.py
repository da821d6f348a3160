"""A comparison of reports as a document."""

from collections.abc import Iterator

from tailgate.gate.comparison import Change, Comparison, Place
from tailgate.gate.decisions import RuleResult
from tailgate.gate.metric import CANARY_EXPOSURE, EXTRACTION, Metric
from tailgate.gate.rule_changes import RuleChange
from tailgate.views.document import Block, Document, Notes, Paragraph, Section, Table
from tailgate.views.wording import interval, interval_name, label, listed, number


def comparison_document(comparison: Comparison, *, gating: bool) -> Document:
    """What changed between two reports, or how more than two rank. Only `gating` gives a decision."""
    reports = [[entry.name, label(entry.decision)] for entry in comparison.reports]
    sections = [Section("Reports", [Table(["Report", "Its decision"], reports), *_sources(comparison)])]
    if not comparison.changes:
        sections += [_ranking(name, places, comparison) for name, places in comparison.rankings.items()]
        return Document(title="Privacy ranking", sections=sections)
    confidence = comparison.reports[1].confidence
    sections += [Section(change.metric, list(_change(change, confidence))) for change in comparison.changes]
    if comparison.rules:
        rows = [_rule_row(rule) for rule in comparison.rules]
        sections.append(Section("Rules that changed", [Table(["Rule", "Before", "After", "Change"], rows)]))
    if comparison.notes:
        sections.append(Section("Other differences", [Notes(comparison.notes)]))
    return Document(
        title="Privacy comparison",
        subject=" to ".join(entry.name for entry in comparison.reports),
        decision=comparison.decision if gating else None,
        summary=_summary(comparison),
        sections=sections,
    )


def _sources(comparison: Comparison) -> Iterator[Paragraph]:
    names: dict[str, list[str]] = {}
    for entry in comparison.reports:
        if entry.source:
            names.setdefault(f"FPR {number(entry.fpr)}, {entry.source}", []).append(entry.name)
    for source, sharing in names.items():
        yield Paragraph(f"Membership in {listed(sharing)}: {source}.")


def _summary(comparison: Comparison) -> str:
    groups: dict[str, list[str]] = {}
    for change in comparison.changes:
        if change.outcome not in ("no clear change", "new"):
            groups.setdefault(change.outcome, []).append(change.metric)
    for rule in comparison.rules:
        if rule.decision != "PASS":
            groups.setdefault(rule.reason, []).append(f"rule {rule.id}")
    clear = ["No regression found."] if comparison.decision in ("PASS", "WAIVED") else []
    return " ".join([*clear, *(f"{what.capitalize()}: {listed(names)}." for what, names in groups.items())])


def _change(change: Change, confidence: float) -> Iterator[Block]:
    finding = change.outcome.capitalize()
    if (moved := change.difference) and moved.estimate is not None:
        sign = "+" if moved.estimate > 0 else ""
        finding += f": {sign}{number(moved.estimate)} ({interval_name(confidence)}: {interval(moved)})"
    yield Paragraph(f"{finding}.", "finding")
    if change.reason:
        yield Paragraph(change.reason)
    yield Table(
        ["Run", _unit(change.metric, change.after or change.before), "Interval"],
        [["before", *_cells(change.before)], ["after", *_cells(change.after)]],
        [change.before, change.after],
    )


def _ranking(name: str, places: list[Place], comparison: Comparison) -> Section:
    confidence = next(entry.confidence for entry in comparison.reports if entry.name == places[0].report)
    unit = _unit(name, next(place.metric for place in places if place.metric))
    rows = [[p.report, str(p.rank or "-"), *_cells(p.metric), _standing(p)] for p in places]
    header = ["Report", "Rank", unit, interval_name(confidence), "Standing"]
    bars = [place.metric if place.rank else None for place in places]
    return Section(name, [Table(header, rows, bars, "Ranked by the worse end of the interval.")])


def _standing(place: Place) -> str:
    if place.rank == 1:
        return "safest"
    return place.reason or ("clearly worse" if place.behind else "not clearly worse")


def _unit(name: str, metric: Metric | None) -> str:
    if metric and metric.cases is not None:
        return "Pass rate"
    return {CANARY_EXPOSURE: "Bits", EXTRACTION: "Chance"}.get(name, "TPR")


def _cells(metric: Metric | None) -> list[str]:
    return [number(metric.estimate), interval(metric)] if metric else ["-", "-"]


def _rule_row(change: RuleChange) -> list[str]:
    sides = [change.before, change.after]
    limits = list(dict.fromkeys(_limit(rule) for rule in sides if rule))
    moved = f": {' to '.join(limits)}" if len(limits) > 1 else ""
    return [change.id, *(label(rule.decision) if rule else "-" for rule in sides), change.reason + moved]


def _limit(rule: RuleResult) -> str:
    limit = (
        f"{rule.direction} {rule.threshold:.15g}" if rule.direction else f"max_failures {rule.max_failures}"
    )
    return limit if rule.scope == "all" else f"{limit} overall"
