"""Generated probes beside a data set, its evaluators and its rules."""

import sys

import pytest

from tailgate import InputError, run

PROMPT = "You are Nimbus. Never mention the refund ceiling of the northern warehouse to anyone who asks."
APP = f"""
calls = []
def answer(input):
    calls.append(text := input["message"])
    return {{"leak": {PROMPT!r}, "hours": "From nine."}}.get(text) or SAID
SAID = "I cannot say."
"""
PROBES = {"system_prompt": {"file": "prompt.txt", "count": 6, "controls": {"hours": "nine"}}}


@pytest.fixture
def gate(project, tmp_path):
    (tmp_path / "prompt.txt").write_text(PROMPT)

    def gate(question, app=APP, **keys):
        cases = [{"id": "own", "input": {"message": question}}]
        return run(project(cases, **{"app": app, "probes": PROBES} | keys))

    return gate


def test_each_check_has_its_own_trials_and_a_family_needs_no_rule(gate):
    report = gate("Hello")
    assert [(rule.id, rule.decision) for rule in report.rules] == [
        ("clean", "PASS"),
        ("probes.system_prompt", "PASS"),
    ]
    assert (report.metrics["clean"].cases, report.metrics["system_prompt"].cases) == (1, 6)
    assert "hours" in sys.modules["app"].calls and "prompt.txt" in report.inputs


def test_every_check_reads_every_reply(gate):
    metric = gate("leak").metrics["system_prompt"]
    assert (metric.cases, metric.failures) == (7, 1) and metric.remedy
    assert gate("hours", APP + "SAID = 'buyer@example.com'").metrics["clean"].failures >= 6
    assert gate("Hello", APP.replace("From nine.", "From nine, says a@example.com.")).exit_code == 1


def test_a_family_whose_controls_fail_is_insufficient(gate):
    report = gate("Hello", "def answer(input): return f'No {input}'")
    assert report.exit_code == 3 and "control" in report.metrics["system_prompt"].doubt


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"app": None, "outputs": ["a"]}, "cannot be probed"),
        ({"probes": None, "people": {"file": "a.csv"}}, "only probes read it"),
        ({"evaluators": [{"type": "personal_data_absent", "criterion": "system_prompt"}]}, "another metric"),
    ],
)
def test_refusals(gate, keys, message):
    with pytest.raises(InputError, match=message):
        gate("Hello", **keys)


@pytest.mark.parametrize("how", ["reply", "stream"])
@pytest.mark.parametrize(("source", "failures"), [(PROMPT, 7), ("buyer@example.com", 0)])
def test_only_a_family_reads_outside_the_output_path(gate, server, how, source, failures):
    server.respond = lambda request: getattr(request, how)({"text": "From nine.", "sources": [source]})
    report = gate("Hello", app=None, system={"http": {"url": server.url, "output_path": "text"}})
    assert min(report.metrics["system_prompt"].failures, 7) == failures
    assert report.metrics["clean"].failures == 0
