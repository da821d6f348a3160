"""The SARIF 2.1.0 view of a scan: each finding's kind, file and line, for code-scanning tools."""

import json
from pathlib import Path
from urllib.parse import quote

from tailgate.gate.checks import Location
from tailgate.gate.report import Report


def to_sarif(report: Report) -> str:
    """Return the findings as SARIF. Anything unchecked or unlisted marks the run as unsuccessful."""
    checks = report.checks
    findings = [(f"{check.criterion}/{found.kind}", found) for check in checks for found in check.findings]
    kinds = {rule: f"An output holds data of the kind {found.kind}." for rule, found in findings}
    gaps = [rule.reason for rule in report.rules if rule.decision == "INSUFFICIENT_EVIDENCE"]
    gaps += [f"Could not check {error.case}: {error.reason}" for check in checks for error in check.errors]
    if unlisted := sum(sum(check.counts.values()) for check in checks) - len(findings):
        gaps.append(f"{unlisted:,} more findings are not listed. Write them all with --findings.")
    described = ("shortDescription", "fullDescription", "help")  # GitHub asks for all three
    rules = [{"id": rule, **{key: {"text": text} for key in described}} for rule, text in kinds.items()]
    notices = [{"level": "error", "message": {"text": gap}} for gap in dict.fromkeys(gaps)]
    run = {
        "tool": {"driver": {"name": "Tailgate", "version": report.version, "rules": rules}},
        "invocations": [{"executionSuccessful": not gaps, "toolExecutionNotifications": notices}],
        "results": [_result(rule, found) for rule, found in findings],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _result(rule: str, found: Location) -> dict[str, object]:
    # The offsets count within the checked text, not within the file's line, so they are not columns.
    text = f"Found {found.kind} at characters {found.start} to {found.end} of the checked text."
    place: dict[str, object] = {"logicalLocations": [{"name": found.case}]} if found.case else {}
    if found.file:
        path = Path(found.file)
        uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="replace")
        region = {"startLine": found.line or 1}
        place["physicalLocation"] = {"artifactLocation": {"uri": uri}, "region": region}
    return {"ruleId": rule, "level": "error", "message": {"text": text}, "locations": [place]}
