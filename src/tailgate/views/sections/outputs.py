"""The checks on outputs, in words. Findings are shown by kind and place, as the report holds no value."""

from collections.abc import Iterator, Mapping

from tailgate.gate.checks import Check, Location, OutputChecks
from tailgate.gate.metric import Metric
from tailgate.views.document import Block, Notes, Paragraph, Section, Table
from tailgate.views.wording import MOST_ROWS, counted, listed

_PRIMER = (
    "Each case is one input and what the system answered. A check reads every answer for something that "
    "must not be in it, and a case with any finding fails. This report says what kind of thing was found "
    "and where, and never repeats it."
)


def outputs_section(outputs: OutputChecks, metrics: Mapping[str, Metric], *, confidence: float) -> Section:
    """Pass rates, then the findings by kind, slice and place."""
    rates = {c.criterion: metrics[c.criterion] for c in outputs.checks if c.criterion in metrics}
    findings = sum(sum(check.counts.values()) for check in outputs.checks)
    errors = max((rate.errors or 0 for rate in rates.values()), default=0)
    found = counted(findings, "finding") if findings else "No findings"
    unchecked = f"; {errors:,} could not be checked" if errors else ""
    blocks: list[Block] = [
        Paragraph(f"{found} in {counted(outputs.cases, 'case')}{unchecked}.", "finding"),
        Paragraph(_scope(outputs)),
        Paragraph(_PRIMER, "primer"),
        _rate_table("Check", list(rates.items()), confidence),
    ]
    if findings:
        kinds = [
            [kind, check.criterion, f"{count:,}"]
            for check in outputs.checks
            for kind, count in sorted(check.counts.items(), key=lambda item: -item[1])
            if count
        ]
        blocks.append(Table(["Kind", "Check", "Findings"], kinds))
    for check in outputs.checks:
        blocks += [*_slice_table(check, confidence), *_place_table(check)]
    accepted = [known for check in outputs.checks for known in check.accepted]
    if known := [[str(k.case), k.kind, f"{k.count:,}", str(k.until), k.reason] for k in accepted]:
        note = f"These are the first {MOST_ROWS} of {len(known):,}." if len(known) > MOST_ROWS else ""
        header = ["Accepted finding", "Kind", "Count", "Until", "Reason"]
        blocks.append(Table(header, known[:MOST_ROWS], note=note))
    if notes := list(dict.fromkeys(note for check in outputs.checks for note in _notes(check))):
        blocks.append(Notes(notes))
    return Section("Outputs", blocks)


def _scope(outputs: OutputChecks) -> str:
    text = f"System: {outputs.system}."
    if outputs.empty:
        text += f" Outputs without an answer prove nothing, so the rates leave out {outputs.empty:,}."
    if outputs.repeated:
        text += f" Identical cases count once, so the rates leave out {counted(outputs.repeated, 'repeat')}."
    return text


def _rate_table(what: str, rates: list[tuple[str, Metric]], confidence: float, note: str = "") -> Table:
    counts = {"Cases": "cases", "Failed": "failures"}
    if any(rate.errors for _, rate in rates):
        counts["Errors"] = "errors"
    rows = [([name, *(f"{getattr(r, key) or 0:,}" for key in counts.values())], r) for name, r in rates]
    return Table.of_metrics([what, *counts, "Pass rate"], rows, confidence, note)


def _slice_table(check: Check, confidence: float) -> Iterator[Table]:
    """The slices in which a case failed, worst first."""
    rates = [(f"{key}: {name}", rate) for key, own in check.slices.items() for name, rate in own.items()]
    failed = sorted((item for item in rates if item[1].failures), key=lambda item: item[1].upper or 0)
    if failed:
        worst = f"; these are the worst {MOST_ROWS}" if len(failed) > MOST_ROWS else ""
        note = f"Cases failed in {len(failed):,} of {counted(len(rates), 'slice')}{worst}."
        yield _rate_table(f"Slice of {check.criterion}", failed[:MOST_ROWS], confidence, note)


def _place_table(check: Check) -> Iterator[Table]:
    if shown := check.findings[:MOST_ROWS]:
        total = sum(check.counts.values())
        header = [f"Found by {check.criterion}", "Kind", "Characters", "Detail"]
        rows = [[place(f), f.kind, f"{f.start} to {f.end}", f.detail or ""] for f in shown]
        columns = slice(None if any(found.detail for found in shown) else -1)
        note = f"These are the first {len(shown)} of {total:,} findings." if total > len(shown) else ""
        yield Table(header[columns], [row[columns] for row in rows], note=note)


def place(found: Location) -> str:
    """Name a finding's case, or its file and line."""
    line = ":".join(str(part) for part in (found.file, found.line) if part is not None)
    return f"{found.case} ({line})" if found.case and line else found.case or line


def _notes(check: Check) -> Iterator[str]:
    cases: dict[str, list[str]] = {}
    for error in check.errors:
        cases.setdefault(error.reason, []).append(error.case)
    for reason, ids in list(cases.items())[:MOST_ROWS]:
        yield f"Could not check {listed(ids)}: {reason}"
    yield from check.notes
