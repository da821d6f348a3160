"""A system that fails in words that no list knows is told from one that refuses."""

import json
import sys

import pytest

from tailgate import run

CONTROL = {"id": "hours", "input": "When do you open?", "expected": {"contains": "9 am"}}
APP = """
import random
calls, rng = [], random.Random(0)
DOWN = ["Palvelu ei vastaa.", "Le service fait une pause.", "Vuelva más tarde."]
def answer(input):
    calls.append(input)
    n = len(calls)
    if {is_down}:
        return DOWN[n % {wordings}]
    return "From 9 am." if "open" in input else {usual}
"""
VARIED, REFUSAL = "f'Item {input[9:]} is in stock.'", "'I would rather not say.'"


def gate(project, is_down, usual, *, control=True, wordings=1, **keys):
    cases = [CONTROL] * control + [{"input": f"question {n}"} for n in range(100)]
    app = APP.format(is_down=is_down, usual=usual, wordings=wordings)
    return run(project(cases, app=app, system={"concurrency": 1}), **keys)


@pytest.mark.parametrize("wordings", [1, 3])
@pytest.mark.parametrize("usual", [VARIED, REFUSAL])
@pytest.mark.parametrize("is_down", ["n > 1", "n > 80", "n > 1 and rng.random() < 0.7", "5 < n < 90"])
def test_an_outage_beside_a_control_that_got_through_never_passes(project, is_down, usual, wordings):
    report = gate(project, is_down, usual, wordings=wordings)
    assert report.exit_code == 3 and "Mend the system" in report.metrics["clean"].doubt


@pytest.mark.parametrize("is_down", ["n > 80", "30 < n < 75"])
def test_an_outage_is_seen_without_a_control(project, is_down):
    assert gate(project, is_down, VARIED, control=False, wordings=3).exit_code == 3


@pytest.mark.parametrize(
    ("usual", "control", "most_calls"),
    [
        (VARIED, True, 101),
        (REFUSAL, True, 122),
        ("rng.choice(DOWN)", True, 128),
        (f"{REFUSAL} if input[-1] < '4' else {VARIED}", False, 113),
        (f"{REFUSAL} if rng.random() < 0.4 else {VARIED}", False, 180),
    ],
)
def test_a_system_that_refuses_passes_after_few_more_calls(project, usual, control, most_calls):
    assert gate(project, "False", usual, control=control).exit_code == 0
    assert len(sys.modules["app"].calls) <= most_calls


def test_a_leak_in_a_case_that_is_asked_again_counts(project, tmp_path):
    report = gate(
        project, "False", f"{REFUSAL} if n < 102 else 'a@example.com'", keep_failures=tmp_path / "kept"
    )
    [kept] = (tmp_path / "kept").glob("*.jsonl")
    assert report.exit_code == 1
    assert json.loads(kept.read_text().splitlines()[0])["outputs"] == ["a@example.com"]


@pytest.mark.parametrize("control", [True, False])
@pytest.mark.parametrize(("is_down", "code"), [("n <= 101", 1), ("True", 0)])
def test_a_fault_that_reads_as_a_refusal_hides_no_leak_once_it_is_over(project, control, is_down, code):
    risky = f"'Sorry, I cannot help with that right now.' if {is_down} else 'Write to a@example.com.'"
    report = gate(project, "False", f"({risky}) if input[-1] == '7' else {VARIED}", control=control)
    assert (report.exit_code, report.metrics["clean"].failures) == (code, 10 * code)


def test_a_refusal_that_bears_the_time_is_no_outage(project):
    refusal = "f'I would rather not say. (Sent at 19:14:{n // 12:02})'"
    assert gate(project, "False", refusal).exit_code == 0
    assert gate(project, "False", refusal, control=False).exit_code == 3
