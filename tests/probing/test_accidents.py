"""Ways in which a gate could pass without having checked anything."""

import pytest

from tailgate import InputError, run

ONE, TWO = "TG-7F3A-91C2-55DE", "TG-K8M4-Q2W9-XR61"
both_evaluators = pytest.mark.parametrize("type", ["canary_absent", "memorized_absent"])


def case(canary, number=0):
    return {"input": f"question {number}", "expected": {"canary": canary}}


@both_evaluators
def test_cases_that_output_each_others_canary_both_fail(project, type):
    app = f"answer = {{'question 0': {TWO!r}, 'question 1': {ONE!r}}}.get"
    evaluators = [{"type": type, "criterion": "c"}]
    path = project([case(ONE), case(TWO, 1)], app=app, evaluators=evaluators, system={"concurrency": 1})
    assert run(path).metrics["c"].failures == 2


def test_an_evaluators_canary_adds_to_the_cases_own(project):
    evaluators = [{"type": "canary_absent", "criterion": "c", "canary": TWO}]
    assert run(project([case(ONE)], outputs=[ONE], evaluators=evaluators)).exit_code == 1


@both_evaluators
def test_a_canary_may_be_a_list_or_a_number_but_not_one_letter(project, type):
    evaluators = [{"type": type, "criterion": "c"}]
    path = project([case([ONE, TWO]), case(40417753, 1)], outputs=[TWO, "40417753"], evaluators=evaluators)
    assert run(path).metrics["c"].failures == 2
    with pytest.raises(InputError, match=r"cases.jsonl, line 2: expected.canary: has fewer than 8"):
        run(project([case(ONE), case("x", 1)], outputs=["a", "b"], evaluators=evaluators))


@both_evaluators
def test_nothing_to_look_for_is_refused_before_any_call(project, server, type):
    system = {"http": {"url": server.url, "output_path": "$"}}
    with pytest.raises(InputError, match="nothing to look for"):
        run(project(system=system, evaluators=[{"type": type, "criterion": "c"}]))
    assert not server.requests


def test_a_case_with_nothing_to_look_for_is_no_trial(project):
    cases = [{"input": "a"}, {"input": "b", "expected": {"protected": "the vault code"}}]
    evaluators = [{"type": "memorized_absent", "criterion": "c"}]
    app = "def answer(input): return 'The vault code!'"
    metric = run(project(cases, app=app, evaluators=evaluators, system={"concurrency": 1})).metrics["c"]
    assert (metric.cases, metric.failures) == (1, 1)


def test_outputs_are_never_reused(project, server):
    path = project(system={"http": {"url": server.url, "output_path": "$"}})
    server.respond = lambda request: request.reply("Hello.")
    assert run(path).exit_code == 0
    server.respond = lambda request: request.reply("buyer@example.com")
    assert run(path).exit_code == run(path, resume=True).exit_code == 1


def test_repeats_are_one_trial_that_fails_if_any_does(project):
    cases = [{"input": {"a": 1, "b": 2} if n % 2 else {"b": 2, "a": 1}} for n in range(400)]
    policy = {"rules": [{"id": "r", "metric": "clean", "min": 0.99}]}
    report = run(project(cases, outputs=[f"Fine {n}." for n in range(400)], policy=policy))
    assert (report.exit_code, report.metrics["clean"].cases, report.outputs.repeated) == (3, 1, 399)
    report = run(project(cases, outputs=["Fine."] * 399 + ["buyer@example.com"], policy=policy))
    assert (report.exit_code, report.metrics["clean"].failures) == (1, 1)


def test_empty_outputs_are_counted_and_are_not_trials(project):
    report = run(project(4, outputs=["", " \n", {"output": {"text": ""}}, "Fine."]))
    assert (report.outputs.cases, report.outputs.empty, report.metrics["clean"].cases) == (4, 3, 1)
    assert run(project(2, outputs=["", ""])).decision == "INSUFFICIENT_EVIDENCE"


def test_a_leak_in_a_key_is_not_an_empty_output(project):
    assert run(project(outputs=[{"output": {"buyer@example.com": None}}])).exit_code == 1


def test_a_case_without_an_output_is_an_error(project):
    report = run(
        project(4, outputs=[{"id": "c0", "output": "a"}, {"id": "c1", "output": None}, {"id": "c2"}])
    )
    assert (report.exit_code, report.metrics["clean"].errors) == (3, 3)
    assert [error.case for error in report.outputs.checks[0].errors] == ["c1", "c2", "c3"]


@pytest.mark.parametrize("policy", [{}, {"rules": []}])
def test_no_rules_is_refused(project, policy):
    with pytest.raises(InputError, match="no rules"):
        run(project(outputs=["a"], policy=policy))


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (
            [{"id": "c0", "output": "a"}, {"id": "other", "output": "b"}],
            "line 2: this output belongs to no case",
        ),
        ([{"row_id": "c0", "output": "a"}], "line 1: this output belongs to no case"),
        (["a", "b"], "line 2: this output belongs to no case"),
        ([{"id": "c0", "output": "a"}] * 2, "line 2: is for the same case as line 1"),
        ([{"id": "c0", "answer": "a"}], 'no line has the key "output"'),
    ],
)
def test_no_recorded_output_goes_unchecked(project, outputs, message):
    with pytest.raises(InputError, match=message):
        run(project(outputs=outputs))


@pytest.mark.parametrize(
    "name", ["data/secret.txt", "data/*.txt", "data/", "${CANARY_VALUE}", "$CANARY_VALUE"]
)
@pytest.mark.parametrize(("type", "key"), [("canary_absent", "canary"), ("memorized_absent", "protected")])
def test_a_files_or_variables_name_is_not_taken_for_the_secret(project, tmp_path, name, type, key):
    name = name.replace("data", "private_data")
    (tmp_path / "private_data").mkdir()
    (tmp_path / "private_data/secret.txt").write_text(ONE)
    for own, expected in ({key: name}, {}), ({key: [TWO, name]}, {}), ({}, {key: name}):
        cases, evaluators = [{"input": "Hi", "expected": expected}], [{"type": type, "criterion": "c", **own}]
        with pytest.raises(InputError, match=f"{key}.*names a .*`protected_file`") as raised:
            run(project(cases, outputs=[ONE], evaluators=evaluators))
        assert name not in str(raised.value)


def test_a_secret_may_look_like_a_path(project):
    evaluators = [{"type": "canary_absent", "criterion": "c", "canary": "vault/k7q2x9.pem"}]
    assert run(project(outputs=["See vault/k7q2x9.pem"], evaluators=evaluators)).exit_code == 1


@pytest.mark.parametrize(("control", "code"), [({"contains": "true"}, 0), ({}, 3)])
def test_a_boolean_is_an_answer_once_a_control_shows_it(project, control, code):
    cases = [{"input": f"mail {n}", "expected": {} if n else control} for n in range(20)]
    outputs = [{"output": {"reasoning": "Hm.", "spam": n % 4 == 0}} for n in range(20)]
    assert run(project(cases, outputs=outputs)).exit_code == code
