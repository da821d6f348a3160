import datetime

import pytest
from scipy.stats import beta, binom, binomtest

from tailgate.errors import InputError
from tailgate.gate.decisions import judge
from tailgate.gate.intervals import clopper_pearson
from tailgate.gate.metric import Metric, pass_rate
from tailgate.gate.policy import Policy, Rule, Waiver
from tailgate.gate.report import Report

WAIVER = Waiver(by="privacy team", reason="more cases are on the way", until=datetime.date(2030, 1, 31))


def rule(metric="clean", **limit):
    return Rule(id="rule", metric=metric, **limit)


@pytest.mark.parametrize(("successes", "trials"), [(0, 1), (0, 30), (3, 30), (399, 400), (400, 400)])
@pytest.mark.parametrize("confidence", [0.8, 0.95, 0.999])
def test_interval_equals_scipys(successes, trials, confidence):
    expected = binomtest(successes, trials).proportion_ci(confidence, method="exact")
    assert clopper_pearson(successes, trials, confidence) == pytest.approx(tuple(expected), abs=1e-9)


@pytest.mark.parametrize("trials", [1, 2, 7, 400, 10**5, 10**8])
@pytest.mark.parametrize("confidence", [0.5, 0.95, 1 - 1e-12])
def test_interval_equals_the_beta_quantiles_at_every_size(trials, confidence):
    tail = (1 - confidence) / 2
    for hits in {0, 1, trials // 100, trials // 2, trials - 1, trials}:
        lower = beta.ppf(tail, hits, trials - hits + 1) if hits else 0
        upper = beta.isf(tail, hits + 1, trials - hits) if hits < trials else 1
        assert clopper_pearson(hits, trials, confidence) == pytest.approx((lower, upper), rel=1e-6, abs=0)


@pytest.mark.parametrize("rate", [0.01, 0.3, 0.97])
def test_interval_covers_the_rate(rate):
    intervals = [clopper_pearson(successes, 60) for successes in range(61)]
    assert (
        sum(binom.pmf(k, 60, rate) for k, (low, high) in enumerate(intervals) if low <= rate <= high) >= 0.95
    )


def test_the_reason_counts_the_cases_that_would_settle_it():
    short = judge(rule(min=0.99), pass_rate(cases=300, failures=0))
    assert short.decision == "INSUFFICIENT_EVIDENCE"
    assert "68 more clean cases" in short.reason
    assert judge(rule(min=0.99), pass_rate(cases=367, failures=0)).decision == "INSUFFICIENT_EVIDENCE"
    assert judge(rule(direction="min", threshold=0.99), pass_rate(cases=368, failures=0)).decision == "PASS"
    assert "No practical number" in judge(rule(min=1.0), pass_rate(cases=300, failures=0)).reason


@pytest.mark.parametrize(
    ("lower", "upper", "decision"),
    [
        (0.01, 0.05, "PASS"),
        (0.05, 0.2, "INSUFFICIENT_EVIDENCE"),
        (0.0501, 0.2, "FAIL"),
        (0.01, None, "INSUFFICIENT_EVIDENCE"),
        (0.2, None, "FAIL"),
        (None, None, "INSUFFICIENT_EVIDENCE"),
        (float("nan"), float("nan"), "INSUFFICIENT_EVIDENCE"),
    ],
)
def test_a_maximum_is_judged_on_the_bounds(lower, upper, decision):
    metric = Metric(estimate=0.02, lower=lower, upper=upper)
    assert judge(rule("membership_tpr", max=0.05), metric).decision == decision


def test_an_error_fails_for_the_lower_bound_and_passes_for_the_upper():
    metric = pass_rate(cases=400, failures=2, errors=5)
    assert metric.lower == pass_rate(cases=400, failures=7).lower
    assert metric.upper == pass_rate(cases=400, failures=2).upper


@pytest.mark.parametrize(
    ("cases", "failures", "errors", "decision"),
    [
        (10, 1, 0, "PASS"),
        (10, 0, 1, "PASS"),
        (10, 2, 0, "FAIL"),
        (10, 1, 1, "INSUFFICIENT_EVIDENCE"),
        (0, 0, 0, "INSUFFICIENT_EVIDENCE"),
        (1, 0, 1, "INSUFFICIENT_EVIDENCE"),
    ],
)
def test_max_failures(cases, failures, errors, decision):
    metric = pass_rate(cases=cases, failures=failures, errors=errors)
    assert judge(rule(max_failures=1), metric).decision == decision


def test_no_cases_pass_no_threshold():
    assert judge(rule(min=0.0), pass_rate(cases=0, failures=0)).decision == "INSUFFICIENT_EVIDENCE"


def test_a_waiver_covers_doubt_until_its_date_and_never_a_failure():
    waived, doubt = rule(min=0.99, waiver=WAIVER), pass_rate(cases=10, failures=0)
    assert judge(waived, doubt, today=WAIVER.until).decision == "WAIVED"
    assert judge(waived, doubt, today=datetime.date(2030, 2, 1)).decision == "INSUFFICIENT_EVIDENCE"
    assert judge(waived, pass_rate(cases=10, failures=9), today=WAIVER.until).decision == "FAIL"


@pytest.mark.parametrize(
    ("thresholds", "decision", "code"),
    [([], None, 0), ([0.5], "PASS", 0), ([0.5, 0.9], "INSUFFICIENT_EVIDENCE", 3), ([0.9, 0.999], "FAIL", 1)],
)
def test_the_worst_rule_decides(thresholds, decision, code):
    policy = Policy(rules=[Rule(id=str(least), metric="clean", min=least) for least in thresholds])
    report = Report(metrics={"clean": pass_rate(cases=100, failures=10)}).judged(policy)
    assert (report.decision, report.exit_code) == (decision, code)


@pytest.mark.parametrize(
    ("metric", "limit", "message"),
    [
        ("clean", {}, "exactly one"),
        ("clean", {"min": 0.9, "max": 0.99}, "exactly one"),
        ("clean", {"threshold": 0.9}, "exactly one"),
        ("clean", {"min": 99}, "share from 0 to 1"),
        ("clean", {"min": float("nan")}, "share from 0 to 1"),
        ("membership_tpr", {"min": 0.05}, "upper limit"),
        ("membership_tpr", {"max_failures": 0}, "upper limit"),
    ],
)
def test_a_rule_that_cannot_be_meant_is_refused(metric, limit, message):
    with pytest.raises(InputError, match=message):
        rule(metric, **limit)


def test_an_unknown_metric_gets_the_nearest_spelling():
    with pytest.raises(InputError, match="Did you mean 'clean'"):
        Report(metrics={"clean": pass_rate(cases=1, failures=0)}).judged(
            Policy(rules=[rule("claen", min=0.5)])
        )


LOW = {"estimate": 0.01, "lower": 0.0, "upper": 0.02}
WIDE = {"estimate": 0.04, "lower": 0.0, "upper": 0.2}
SUSPECT = {"estimate": 0.1, "lower": 0.01, "upper": 0.3}
HIGH = {"estimate": 0.25, "lower": 0.1, "upper": 0.4}


@pytest.mark.parametrize(
    ("metric", "decision", "words"),
    [
        (Metric(**LOW, violation="It stores its rows."), "FAIL", "It stores its rows."),
        (Metric(**LOW, doubt="Wrong model."), "INSUFFICIENT_EVIDENCE", "Wrong model."),
        (Metric(**WIDE, doubt="Wrong model."), "INSUFFICIENT_EVIDENCE", "Wrong model."),
        (Metric(**HIGH, doubt="Wrong model."), "FAIL", "wholly above"),
        (Metric(**LOW, parts={"class 1": Metric(**HIGH)}, doubt="?"), "FAIL", "class 1 (0.1 to 0.4)"),
        (Metric(**WIDE, parts={"people": Metric(**HIGH)}), "FAIL", "people"),
        (Metric(**LOW, parts={"class 1": Metric(**SUSPECT)}), "INSUFFICIENT_EVIDENCE", "class 1"),
        (Metric(**LOW, parts={"class 1": Metric(**WIDE)}), "PASS", "stays within"),
        (Metric(**SUSPECT), "INSUFFICIENT_EVIDENCE", "includes"),
        (Metric(estimate=None, lower=None, upper=None), "INSUFFICIENT_EVIDENCE", "no interval"),
    ],
)
@pytest.mark.parametrize("waiver", [None, WAIVER])
def test_violations_doubts_and_parts_decide_whatever_the_waiver(metric, decision, words, waiver):
    result = judge(rule("membership_tpr", max=0.05, waiver=waiver), metric, today=WAIVER.until)
    assert result.decision == decision
    assert words in result.reason


def test_overall_scope_limits_the_average_alone_and_says_so():
    (limit,) = Policy.with_max_tpr(0.05, 0.95, scope="overall").rules
    result = judge(limit, Metric(**LOW, parts={"class 1": Metric(**HIGH)}))
    assert (result.decision, result.scope) == ("PASS", "overall")
    assert "scope: overall" in result.reason
    with pytest.raises(InputError, match="only for membership_tpr"):
        rule(min=0.9, scope="overall")


def test_a_reason_ends_with_what_to_do():
    limit, advice = rule("membership_tpr", max=0.05), {"remedy": "Prune.", "next_step": "Train 8."}
    assert judge(limit, Metric(**HIGH, **advice)).reason.endswith(" Prune.")
    assert judge(limit, Metric(**WIDE, **advice)).reason.endswith(" Train 8.")


@pytest.mark.parametrize(
    ("limit", "cases", "failures", "errors", "decision"),
    [
        ({"min": 0.99}, 400, 0, 400, "INSUFFICIENT_EVIDENCE"),
        ({"max_failures": 0}, 400, 0, 399, "INSUFFICIENT_EVIDENCE"),
        ({"max_failures": 0}, 400, 0, 41, "INSUFFICIENT_EVIDENCE"),
        ({"max_failures": 0}, 400, 0, 40, "WAIVED"),
        ({"max_failures": 0}, 0, 0, 0, "INSUFFICIENT_EVIDENCE"),
        ({"min": 0.9}, 5, 2, 0, "INSUFFICIENT_EVIDENCE"),
        ({"min": 0.9}, 20, 1, 0, "WAIVED"),
    ],
)
def test_a_waiver_covers_neither_a_broken_run_nor_leaks_past_the_limit(
    limit, cases, failures, errors, decision
):
    metric = pass_rate(cases=cases, failures=failures, errors=errors)
    assert judge(rule(**limit, waiver=WAIVER), metric, today=WAIVER.until).decision == decision


@pytest.mark.parametrize(
    ("limit", "meant"), [(0.01, "min: 0.99"), (0.99, "min: 0.99"), (0, "max_failures: 0")]
)
def test_a_maximum_on_a_pass_rate_is_refused_with_the_rule_that_was_meant(limit, meant):
    with pytest.raises(InputError, match=f"write `{meant}`"):
        Policy(rules=[rule(max=limit)]).check_metrics(["clean"])


def test_a_bound_that_equals_the_minimum_passes():
    assert judge(rule(min=0.9), Metric(estimate=0.95, lower=0.9, upper=1, cases=9)).decision == "PASS"


def test_two_rules_cannot_share_an_id():
    with pytest.raises(InputError, match="2 rules have the id"):
        Policy(rules=[rule(min=0.9), rule(max_failures=0)])
