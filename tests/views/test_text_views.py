import json
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace
from rich.cells import cell_len

from tailgate.gate.checks import OutputChecks
from tailgate.gate.metric import Metric, pass_rate
from tailgate.gate.policy import Policy, Rule
from tailgate.gate.report import Report
from tailgate.gate.risk import Histogram
from tailgate.views.document import Document, Notes, Section, Table
from tailgate.views.junit import to_junit
from tailgate.views.markdown import to_markdown
from tailgate.views.printable import printable
from tailgate.views.sarif import to_sarif
from tailgate.views.sections.evidence import attack_classes
from tailgate.views.sections.report import report_document
from tailgate.views.terminal import to_text
from tests.views.samples import (
    CONTROLS,
    HOSTILE,
    decided,
    full_report,
    measured,
    measurement,
    membership_report,
)

VIEWS = {
    "terminal": lambda report: to_text(report_document(report), width=400),
    "markdown": lambda report: to_markdown(report_document(report)),
    "junit": lambda report: " ".join(to_junit(report).split()),
}
every_view = pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)


@every_view
def test_every_view_says_everything(view):
    shown = view(full_report())
    for words in (
        "The rule x-fail failed.",
        "INSUFFICIENT EVIDENCE",
        "WAIVED",
        "Waived by x until 2999-01-01",
        "about 27 of 1,000 training records identified",
        "2 findings in 405 cases; 1 could not be checked.",
        "x:7",
        "1 of 1 planted canaries extracted.",
        "Not checked",
    ):
        assert words in shown


@every_view
def test_controls_never_reach_a_view(view):
    assert not set(view(full_report(HOSTILE))) & set(CONTROLS)


@every_view
def test_sets_that_cannot_be_compared_show_no_estimate(view):
    shown = view(membership_report(0.1, comparable=False, measurement=measurement()))
    assert "No conclusion" in shown
    assert "training records identified," not in shown


@every_view
def test_unfamiliar_losses_are_called_so(view):
    assert "unlike any" in view(membership_report(familiar=False))
    assert "unlike any" not in view(membership_report())


def test_attacks_alone_are_told_at_the_fpr_that_was_judged():
    attacks = measurement(fprs=(0.001, 0.01))
    report = Report(measurement=attacks, metrics={"measured_tpr": attacks.strongest(0.01)})
    assert "at 10 false alarms in 1,000" in VIEWS["terminal"](report)


@pytest.mark.parametrize("width", [40, 80])
@pytest.mark.parametrize(
    "text", ["x", "long-" * 40, "模型" * 30, HOSTILE], ids=["short", "long", "wide", "hostile"]
)
def test_the_terminal_keeps_to_its_width(width, text):
    lines = to_text(report_document(full_report(text)), width=width).splitlines()
    assert max(map(cell_len, lines)) <= width


def test_an_ascii_terminal_still_gets_the_plot():
    shown = to_text(report_document(full_report("Zoë")), encoding="ascii")
    assert shown.isascii()
    assert re.search(r"non-members [ .:]*#", shown)


def test_colour_changes_nothing_else():
    document = report_document(full_report())
    coloured = to_text(document, colour=True)
    assert coloured != to_text(document) == re.sub(r"\x1b\[[\d;]*m", "", coloured)


def test_the_plot_puts_each_set_and_the_tail_where_they_lie():
    halves = Histogram(edges=[0, 1, 2], logarithmic=False, members=[1, 0], non_members=[0, 1], tail=1)
    lines = to_text(report_document(membership_report(histogram=halves))).splitlines()
    assert "  members     " + "█" * 33 in lines
    assert "  non-members " + " " * 33 + "█" * 33 in lines
    assert "the tail ".rjust(14 + 33) + "^" * 33 in lines


@pytest.mark.parametrize(
    "text",
    [
        HOSTILE.replace("`c`", "`c|` ``d``"),
        "- a",
        "+ a",
        "1. a",
        "123) a",
        "> a",
        "---",
        "===",
        "![a](b)",
        "<http://a.test>",
        "a_b_ __c__",
        "&lt;",
    ],
)
def test_markdown_renders_text_as_itself(text):
    document = Document(
        title=text, sections=[Section(text, [Notes([text]), Table([text, "b"], [["c", text]])])]
    )
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(to_markdown(document))
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} == {"text"}
    plain = printable(text)
    assert [children[0].content for children in inline] == [plain, plain, plain, plain, "b", "c", plain]


def test_markdown_holds_nothing_that_github_would_link_or_typeset():
    shown = to_markdown(
        Document(title="@team https://a.test www.a.test $x$ :smile: no_personal_data", sections=[])
    )
    assert shown == "# @&#8288;team https\\://a.test www\\.a.test \\$x\\$ \\:smile: no_personal_data\n"


@pytest.mark.parametrize(
    ("decision", "outcome"),
    [
        ("PASS", "system-out"),
        ("FAIL", "failure"),
        ("INSUFFICIENT_EVIDENCE", "error"),
        ("WAIVED", "skipped"),
        (None, "skipped"),
    ],
)
def test_in_junit_only_a_pass_looks_like_one(decision, outcome):
    (case,) = ElementTree.fromstring(to_junit(decided(decision))).iter("testcase")
    assert [child.tag for child in case] == [outcome]
    assert (case[0].text or case[0].get("message")).startswith(decision or "No rule")


def test_junit_counts_its_cases_and_keeps_their_names():
    root = ElementTree.fromstring(to_junit(replace(full_report(HOSTILE), name="\ud800")).encode())
    for element in (root, root[0]):
        assert [element.get(total) for total in ("tests", "failures", "errors", "skipped")] == list("6311")
    assert root[0][0].get("name") == printable(HOSTILE) + "-pass"


@pytest.mark.parametrize(("allowed", "outcome"), [(0, "failure"), (5, "skipped")])
def test_junit_has_a_test_for_each_failing_case(allowed, outcome):
    report = full_report().judged(Policy(rules=[Rule(id="r", metric="x", max_failures=allowed)]))
    _, *cases = ElementTree.fromstring(to_junit(report)).iter("testcase")
    assert [(case.get("name"), case[0].tag) for case in cases] == [("x", outcome), ("x:7", outcome)]
    assert "x at 3 to 9" in cases[0][0].text


def test_sarif_places_each_finding_and_admits_what_was_not_checked():
    (run,) = json.loads(to_sarif(full_report("a b")))["runs"]
    assert run["results"][1]["locations"] == [
        {"physicalLocation": {"artifactLocation": {"uri": "a%20b"}, "region": {"startLine": 7}}}
    ]
    assert {result["ruleId"] for result in run["results"]} == {
        r["id"] for r in run["tool"]["driver"]["rules"]
    }
    assert not run["invocations"][0]["executionSuccessful"]
    assert json.loads(to_sarif(decided("PASS")))["runs"][0]["invocations"][0]["executionSuccessful"]


@every_view
def test_a_measurement_shows_its_model_its_parts_and_its_proof(view):
    shown = " ".join(view(measured()).replace("|", " ").split())
    for words in (
        "ab" * 32,
        "class 1 100 0.25 0.15 to 0.4 people 250 0.03",
        "Control: Reference models behaved like this model.",
        "one that reaches 0.4% of training records",
    ):
        assert words in shown


@every_view
def test_a_risk_without_a_held_out_set_is_shown(view):
    absent = dict.fromkeys(["loss_tnr", "loss_auc", "ks", "regime", "histogram", "roc"])
    pooled = replace(measured().membership.measurement, attacks=[], members_only=True)
    assert "about 20 of 1,000" in view(measured(non_members=0, measurement=pooled, **absent))


def test_the_smallest_leak_of_a_pass_rate_is_found_with_the_reports_confidence():
    report = Report(metrics={"m": pass_rate(cases=300, failures=0)})
    shown = VIEWS["terminal"](report.judged(Policy(rules=[Rule(id="r", metric="m", max_failures=0)])))
    share = float(re.search(r"reaches ([\d.]+)% of cases", shown)[1]) / 100
    assert (1 - share) ** 300 == pytest.approx(0.05, rel=0.01)


@pytest.mark.parametrize(
    ("report", "statuses"),
    [
        (decided("PASS"), {"Membership inference": "predicted only"}),
        (measured(), {"Membership inference": "tested"}),
        (membership_report(comparable=False), {}),
        (Report(metrics={"other_people": pass_rate(cases=9, failures=0)}), {"Exfiltration": "tested"}),
        (Report(metrics={"canary_exposure": Metric(estimate=1, lower=0, upper=2, doubt="Not learnt.")}), {}),
    ],
)
def test_a_class_of_attack_is_tested_only_if_its_test_worked(report, statuses):
    rows = attack_classes(report).rows
    assert len(rows) == 6
    assert {attack: status for attack, status, _ in rows if status != "not tested"} == statuses


@pytest.mark.parametrize("width", range(40, 48))
@pytest.mark.parametrize("colour", [False, True])
def test_no_line_is_a_command_to_a_ci_server(width, colour):
    report = full_report("::error::a " * 6 + "##[error]b ##vso[task.complete]")
    shown = re.sub(r"\x1b\[[\d;]*m", "", to_text(report_document(report), width=width, colour=colour))
    assert not re.search(r"(?m)^\s*::|##\w*\[", shown)


@pytest.mark.parametrize(("doubt", "words"), [(None, "showed no new leak"), ("Locked.", "does not say")])
def test_the_first_screen_calls_outputs_clean_only_if_their_test_worked(doubt, words):
    metrics = {"m": replace(pass_rate(cases=9, failures=0), doubt=doubt)}
    report = Report(metrics=metrics, outputs=OutputChecks(system="s", cases=9, checks=[]))
    assert words in report_document(report).brief["Who is most exposed"][0]


def test_markdown_fits_a_comment_with_the_decision_and_rules_unfolded():
    shown = to_markdown(report_document(replace(measured(), not_checked=["words " * 200] * 100)))
    assert len(shown) < 65_536
    unfolded = shown.partition("<details>")[0]
    assert "**FAIL**" in unfolded and "| max-tpr | FAIL |" in unfolded and "`min_samples_leaf`" in unfolded
