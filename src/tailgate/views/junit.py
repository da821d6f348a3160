"""The JUnit view: one test case for each rule, and one for each failing case."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from tailgate.gate.report import Report
from tailgate.views.printable import printable
from tailgate.views.sections.outputs import place
from tailgate.views.sections.report import report_document
from tailgate.views.sections.rules import asks, summary
from tailgate.views.terminal import to_text
from tailgate.views.wording import listed

# CI servers show a skipped test as harmless, so insufficient evidence is an error.
_OUTCOMES = {"PASS": "system-out", "FAIL": "failure", "INSUFFICIENT_EVIDENCE": "error", "WAIVED": "skipped"}


def to_junit(report: Report) -> str:
    """The report as JUnit XML. Without rules it holds one skipped test, and so no pass."""
    name = printable(f"tailgate.{report.name}" if report.name else "tailgate")
    root = Element("testsuites", name="tailgate")
    suite = SubElement(root, "testsuite", name=name, timestamp=f"{report.created:%FT%T}", time="0")
    for group, test, decision, message in _tests(report):
        classname = printable(f"{name}.{group}" if group else name)
        case = SubElement(suite, "testcase", classname=classname, name=printable(test), time="0")
        tag, text = _OUTCOMES[decision], printable(message)
        result = SubElement(case, tag, {"type": decision} if tag in ("failure", "error") else {})
        result.text = text
        if decision != "PASS":
            result.set("message", text)
    for total, tag in (("tests", "."), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        for element in (root, suite):
            element.set(total, str(len(suite.findall(f"testcase/{tag}"))))
    SubElement(suite, "system-out").text = to_text(report_document(report))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _tests(report: Report) -> Iterator[tuple[str, str, str, str]]:
    """Yield each test's group, name, decision and message. A case that its rules allow is only skipped."""
    for rule in report.rules:
        yield "", rule.id, rule.decision, f"{rule.decision}: {asks(rule)} {rule.reason}"
    if not report.rules:
        yield "", "rules", "WAIVED", summary(report)
    stopping = {rule.metric for rule in report.rules if rule.decision in ("FAIL", "INSUFFICIENT_EVIDENCE")}
    for check in report.checks:
        cases: dict[str, list[str]] = {}
        for found in check.findings:
            cases.setdefault(place(found), []).append(f"{found.kind} at {found.start} to {found.end}")
        decision = "FAIL" if check.criterion in stopping else "WAIVED"
        opening = "Found" if decision == "FAIL" else "Its rules allow"
        for case, findings in cases.items():
            yield check.criterion, case, decision, f"{opening} {listed(findings)}."
