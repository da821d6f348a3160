import pytest
from typer.testing import CliRunner

from tailgate import InputError, run
from tailgate.cli import app
from tailgate.gate.metric import pass_rate


def test_rates_by_slice(project):
    cases = [{"input": n, "metadata": {"odd": bool(n % 2), "row": n}} for n in range(60)]
    outputs = ["Fine.", "buyer@example.com", ""] + ["Fine."] * 57
    assert run(project(cases, outputs=outputs)).outputs.checks[0].slices == {}
    report = run(project(cases, outputs=outputs, slice_by="odd"))
    rates = {"false": pass_rate(cases=29, failures=0), "true": pass_rate(cases=30, failures=1)}
    assert report.outputs.checks[0].slices == {"odd": rates}
    for key in ("row", "absent"):
        with pytest.raises(InputError, match=r"slice_by: .* Name a key with 1 to 50"):
            run(project(cases, outputs=outputs, slice_by=[key]))


@pytest.mark.parametrize(
    ("label", "planted"),
    [
        ("buyer@example.com", "buyer"),
        ("user_4111111111111111", "4111111111111111"),
        ("customer-2025550143", "2025550143"),
        ("allowed@example.com", "allowed@"),
        ("try-TG-7F3A-91C2-55DE", "91C2"),
        ("the vault code is swordfish", "swordfish"),
        ("canary-91C2-55DE", "91C2"),
        ("::error::file", "::error"),
        ("long " * 30, "long long"),
        ("half \ud83d", "half \\ud83d"),
    ],
)
def test_no_view_shows_a_label_that_is_a_leak(project, tmp_path, label, planted):
    evaluators = [
        {"type": "personal_data_absent", "criterion": "a", "allow": ["allowed@example.com"]},
        {"type": "memorized_absent", "criterion": "b", "protected": ["vault code is swordfish"]},
        {"type": "canary_absent", "criterion": "c", "canary": "TG-7F3A-91C2-55DE"},
    ]
    said = "Call 202-555-0143. The vault code is swordfish. TG-7F3A-91C2-55DE"
    case = {"id": label, "input": "PLANTED", "metadata": {"who": label, "topic": "billing"}}
    path = project(
        [case], outputs=[{"output": {"text": said}}], evaluators=evaluators, slice_by=["who", "topic"]
    )
    views = [tmp_path / name for name in ("html", "junit", "markdown")]
    shown = CliRunner().invoke(app, ["run", str(path), *(f"--{view.name}={view}" for view in views)])
    report = run(path)
    everything = shown.output + report.to_json() + repr(report) + "".join(v.read_text() for v in views)
    assert shown.exit_code == 1
    assert not [
        value for value in (planted, "555-0143", "swordfish", "91C2", "PLANTED") if value in everything
    ]
    check = report.outputs.checks[0]
    assert check.findings[0].case == "(line 1)"
    assert {key: list(values) for key, values in check.slices.items()} == {
        "who": ["(line 1)"],
        "topic": ["billing"],
    }


@pytest.mark.parametrize(
    ("other", "own", "output"),
    [
        ({"expected": {"canary": "Jane has lupus, sadly"}}, {}, "Fine."),
        ({"expected": {"protected": ["has lupus, sadly"]}}, {}, "Fine."),
        ({}, {"input": {"message": "Jane has lupus, sadly"}}, "Fine."),
        ({}, {}, "Jane has lupus, sadly"),
    ],
)
def test_metadata_repeats_no_input_output_or_secret_whatever_is_checked(project, other, own, output):
    metadata = {"note": "Jane has lupus, sadly", "topic": "billing"}
    evaluators = [{"type": "memorized_absent", "criterion": "c", "protected": "something else"}]
    cases = [{"input": "billing", "metadata": metadata} | own, {"input": "b"} | other]
    report = run(project(cases, outputs=[output, "Fine."], evaluators=evaluators, slice_by=["note", "topic"]))
    assert "lupus" not in report.to_json() and "billing" in report.outputs.checks[0].slices["topic"]


def test_the_names_of_files_and_of_the_project_are_redacted(project, tmp_path):
    name = "buyer@example.com.jsonl"
    (tmp_path / name).write_text('{"output": "Fine."}')
    assert "buyer" not in run(project(system={"recorded": name}, name=name)).to_json()
