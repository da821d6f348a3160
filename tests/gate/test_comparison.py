import datetime
from collections import Counter

import numpy as np
import pytest
from msgspec.structs import replace

from tailgate import run
from tailgate.errors import InputError
from tailgate.gate.checks import Accepted, Check, Location, OutputChecks
from tailgate.gate.comparison import compare, difference
from tailgate.gate.metric import Metric, pass_rate
from tailgate.gate.policy import Policy, Rule, Waiver
from tailgate.gate.report import Report
from tailgate.gate.subject import Subject
from tests.views.samples import decided, full_report, measured, membership_report

DOUBT = "INSUFFICIENT_EVIDENCE"


def clean(failures, *, cases=400, errors=0, **limit):
    report = Report(metrics={"clean": pass_rate(cases=cases, failures=failures, errors=errors)})
    return report.judged(Policy(rules=[Rule(id="r", metric="clean", **limit)] if limit else []))


def exposed(tpr, **changes):
    return membership_report(**{"tpr": tpr, "lower": tpr / 2, "upper": tpr * 2} | changes)


def leaking(*findings, unlisted=0):
    """A report whose findings are given as `case:kind`."""
    found = [
        Location(case=case, kind=kind, start=0, end=1) for case, kind in (f.split(":") for f in findings)
    ]
    counts = Counter(f.kind for f in found) + Counter(card=unlisted)
    check = Check(criterion="clean", type="personal_data_absent", version="1", counts=counts, findings=found)
    return replace(clean(10), outputs=OutputChecks(system="s", cases=400, checks=[check]))


def changed(report, **fields):
    return replace(report, metrics={name: replace(m, **fields) for name, m in report.metrics.items()})


def two(before, after):
    return compare([("before", before), ("after", after)])


def test_the_difference_equals_newcombes_worked_example():
    # 56/70 against 48/80, from their Wilson intervals.
    moved = difference(
        Metric(estimate=0.6, lower=0.4905, upper=0.7004), Metric(estimate=0.8, lower=0.6918, upper=0.8770)
    )
    assert (moved.lower, moved.upper) == pytest.approx((0.0524, 0.3339), abs=2e-4)


@pytest.mark.parametrize(("old", "new"), [(0.002, 0.002), (0.01, 0.05), (0.4, 0.3)])
def test_the_difference_covers_the_truth(old, new):
    draws = np.random.default_rng(0).binomial(400, [old, new], (1000, 2)).tolist()
    moves = [difference(*(pass_rate(cases=400, failures=failures) for failures in pair)) for pair in draws]
    assert np.mean([moved.lower <= old - new <= moved.upper for moved in moves]) >= 0.95


@pytest.mark.parametrize(
    ("before", "after", "outcome", "decision"),
    [
        (clean(0), clean(0), "no clear change", "PASS"),
        (clean(10), clean(12), "no clear change", "PASS"),
        (clean(0), clean(4), "perhaps worse", DOUBT),
        (clean(0), clean(20), "worse", "FAIL"),
        (clean(20), clean(0), "better", "PASS"),
        (clean(0), clean(0, errors=300), "perhaps worse", DOUBT),
        (clean(0), clean(0, cases=0), "not comparable", DOUBT),
        (clean(0), replace(clean(0), confidence=0.5), "not comparable", DOUBT),
        (clean(0), Report(), "not comparable", DOUBT),
        (Report(), clean(0), "new", "PASS"),
        (leaking("a:email"), leaking("a:email"), "no clear change", "PASS"),
        (leaking("a:email", "b:card"), leaking("b:card"), "no clear change", "PASS"),
        (leaking("a:email"), leaking("b:email"), "worse", "FAIL"),
        (leaking("a:email", "b:card"), leaking("a:card"), "worse", "FAIL"),
        (leaking("a:card", "b:card"), leaking("a:card", "a:card"), "worse", "FAIL"),
        (leaking("a:card", unlisted=5), leaking("a:card", unlisted=6), "worse", "FAIL"),
        (leaking("a:card", unlisted=5), leaking("b:card"), "perhaps worse", DOUBT),
        (*[changed(clean(0), doubt="Locked.")] * 2, "not comparable", DOUBT),
        (clean(20), changed(clean(0), doubt="Locked."), "not comparable", DOUBT),
        (exposed(0.02), changed(exposed(0.02), violation="It holds its rows."), "worse", "FAIL"),
        (
            measured(parts={"class 1": Metric(estimate=0.06, lower=0.055, upper=0.07)}),
            measured(),
            "worse",
            "FAIL",
        ),
        (exposed(0.02), exposed(0.2), "worse", "FAIL"),
        (exposed(0.2), exposed(0.02), "better", "PASS"),
        (exposed(0.02), exposed(0.3, lower=0.001, upper=1), "perhaps worse", DOUBT),
        (exposed(0.02), exposed(0.02, upper=1), "perhaps worse", DOUBT),
        (exposed(0.02, loss_auc=0.6), exposed(0.03, loss_auc=0.61), "no clear change", "PASS"),
        (exposed(0.02, loss_auc=0.6), exposed(0.03, loss_auc=0.65), "worse", "FAIL"),
        (exposed(0.02, loss_auc=0.6), exposed(0.03, loss_auc=0.65, family="dense"), "perhaps worse", DOUBT),
        (exposed(0.03, loss_auc=0.6), exposed(0.02, loss_auc=0.65), "no clear change", "PASS"),
        (exposed(0.2, fpr=0.01), exposed(0.02), "not comparable", DOUBT),
        (exposed(0.02), exposed(0.02, comparable=False), "not comparable", DOUBT),
    ],
)
def test_what_a_metric_did(before, after, outcome, decision):
    comparison = two(before, after)
    assert (comparison.changes[0].outcome, comparison.decision) == (outcome, decision)


@pytest.mark.parametrize(
    ("before", "after", "reason", "decision"),
    [
        (clean(0, max_failures=0), clean(1, max_failures=0), "worse", "FAIL"),
        (clean(1, max_failures=0), clean(0, max_failures=0), "better", "PASS"),
        (clean(0, min=0.99), clean(0, cases=50, min=0.99), "worse", DOUBT),
        (clean(0, min=0.99), clean(0), "removed", DOUBT),
        (clean(1), clean(1, max_failures=0), "new, not passed", "FAIL"),
        (clean(1, max_failures=0), clean(1, max_failures=5), "loosened", DOUBT),
        (clean(0, min=0.99), clean(0, min=0.9), "loosened", DOUBT),
        (clean(0, min=0.9), clean(0, min=0.99), "tightened", "PASS"),
        (clean(0, min=0.9), clean(0, max_failures=0), "rewritten", DOUBT),
        (measured(), measured().judged(Policy.with_max_tpr(0.05, scope="overall")), "loosened", DOUBT),
        (decided("WAIVED"), decided("WAIVED"), "waived", "WAIVED"),
    ],
)
def test_what_a_rule_did(before, after, reason, decision):
    comparison = two(before, after)
    assert ([rule.reason for rule in comparison.rules], comparison.decision) == ([reason], decision)


def test_other_evidence_is_noted():
    before = full_report()
    checks = [replace(before.outputs.checks[0], version="y")]
    after = replace(
        before,
        membership=replace(before.membership, calibration="mine"),
        outputs=replace(before.outputs, checks=checks),
        not_checked=["x", "Phone numbers."],
    )
    assert two(before, before).notes == []
    calibration, version, gap = two(before, after).notes
    assert ("calibration mine" in calibration, "version of x" in version, "Phone" in gap) == (True,) * 3


def test_ranking_puts_the_safest_first_and_leaves_out_what_differs():
    reports = {
        "other fpr": exposed(0.001, fpr=0.0001),
        "high": exposed(0.3),
        "low": exposed(0.01),
        "none": clean(9),
        "near": exposed(0.015),
        "tied": exposed(0.01),
        "spotless": clean(0),
        "unbounded": exposed(0.002, upper=1),
    }
    rankings = compare(list(reports.items())).rankings
    assert [(place.report, place.rank, place.behind) for place in rankings["membership_tpr"]] == [
        ("low", 1, False),
        ("tied", 1, False),
        ("near", 3, False),
        ("high", 4, True),
        ("unbounded", 5, False),
        ("other fpr", None, False),
        ("none", None, False),
        ("spotless", None, False),
    ]
    assert [place.report for place in rankings["clean"] if place.rank] == ["spotless", "none"]


@pytest.mark.parametrize("reports", [[("one", clean(0))], [("a", Report()), ("b", Report())]])
def test_nothing_to_compare_is_refused(reports):
    with pytest.raises(InputError):
        compare(reports)


@pytest.mark.parametrize(("inputs", "decision"), [({"log": ""}, "PASS"), ({"a": "", "b": ""}, "FAIL")])
def test_a_findings_file_counts_only_if_several_were_scanned(inputs, decision):
    def scanned(file):
        report = leaking("1:card")
        report.outputs.checks[0].findings[0] = Location(kind="card", start=0, end=1, file=file, line=1)
        return replace(report, inputs=inputs)

    assert two(scanned("a"), scanned("b")).decision == decision


@pytest.mark.parametrize(("cases", "decision"), [(1, DOUBT), (9, DOUBT), (11, "PASS"), (40, "PASS")])
def test_a_run_that_lost_many_cases_is_not_comparable(cases, decision):
    assert compare([("a", clean(0, cases=12)), ("b", clean(0, cases=cases))]).decision == decision


def test_leaving_out_the_most_exposed_part_is_no_improvement():
    parts = measured().membership.parts
    without = {name: measured(parts={k: v for k, v in parts.items() if k != name}) for name in parts}
    assert two(measured(), without["class 1"]).decision == DOUBT
    assert two(measured(), without["class 0"]).decision == "PASS"


def test_a_new_baseline_entry_or_waiver_is_noted():
    day, accepting = datetime.date(2099, 1, 1), leaking()
    accepting.outputs.checks[0].accepted.append(Accepted(case="c7", kind="email", reason="Known", until=day))
    waived = clean(0, min=0.9, waiver=Waiver(by="QA", reason="Few cases", until=day))
    for before, after, word in (leaking(), accepting, "baseline"), (clean(0, min=0.9), waived, "waiver"):
        [note] = two(before, after).notes
        assert word in note
        assert two(after, after).notes == two(after, before).notes == []


@pytest.mark.parametrize(("later", "decision"), [("weights", "PASS"), ("queries", "INSUFFICIENT_EVIDENCE")])
def test_judging_only_the_answers_is_not_comparable_with_judging_the_file(later, decision):
    runs = [(own, replace(membership_report(), subject=Subject(release=own))) for own in ("weights", later)]
    assert compare(runs).decision == decision


TEXTS = ["The patient was admitted on Tuesday.", "Her husband must not be told of it."]


@pytest.mark.parametrize(
    ("kind", "strict", "weak"),
    [
        ("personal_data_absent", {}, {"allow": ["*@example.com"]}),
        ("personal_data_absent", {}, {"echo": "allow"}),
        ("memorized_absent", {"protected": TEXTS}, {"protected": TEXTS, "min_length": 500}),
        ("memorized_absent", {"protected": TEXTS}, {"protected": TEXTS[:1]}),
        ("canary_absent", {"canary": ["TG-7F3A-91C2", "TG-88B1-40DE"]}, {"canary": ["TG-88B1-40DE"]}),
    ],
)
def test_a_weakened_check_is_not_comparable_and_a_stricter_one_is(project, kind, strict, weak):
    def report(keys):
        return run(project(2, outputs=["Yes.", "No."], evaluators=[{"type": kind, "criterion": "c", **keys}]))

    runs = [("strict", report(strict)), ("weak", report(weak))]
    assert (compare(runs).decision, compare(runs[::-1]).decision) == (DOUBT, "PASS")
    assert "example.com" not in runs[1][1].to_json()


def test_a_case_that_gains_an_allow_is_not_comparable_and_a_new_case_with_one_is(project):
    def report(*allows):
        cases = [
            {"input": f"Question {n}", "expected": one and {"allow": [one]}} for n, one in enumerate(allows)
        ]
        return run(project(cases, outputs=["Yes.", "No.", "Later."][: len(cases)]))

    before, mail = report(None, None), "ada@example.org"
    assert compare([("a", before), ("b", report(None, mail))]).decision == DOUBT
    assert compare([("a", before), ("b", report(None, None, mail))]).decision == "PASS"


def test_a_baseline_may_accept_an_earlier_finding_but_hides_no_new_one():
    entry = Accepted(case="c7", kind="email", reason="Known", until=datetime.date(2099, 1, 1))
    accepting = leaking()
    accepting.outputs.checks[0].accepted.append(entry)
    assert two(leaking(), accepting).decision == DOUBT
    assert two(leaking("c7:email"), accepting).decision == two(accepting, accepting).decision == "PASS"
