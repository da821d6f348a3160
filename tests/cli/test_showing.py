import datetime
import json
import os
import subprocess
import sys
import tempfile

import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

import tailgate
from tailgate.cli import app
from tailgate.errors import InputError
from tailgate.gate.checks import Accepted, Check, OutputChecks
from tailgate.gate.metric import pass_rate
from tailgate.gate.policy import Policy, Rule
from tailgate.gate.report import Report
from tailgate.views.tracking import log_to_mlflow
from tests.views.samples import HOSTILE, decided, full_report, measured


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def show(report, *options):
    report.save("saved.json")
    return CliRunner().invoke(app, ["report", "saved.json", *options])


def show_in_a_process(report, *, before="", env=None, stdout=subprocess.PIPE):
    report.save("saved.json")
    command = [
        sys.executable,
        "-c",
        f"{before}\nfrom tailgate.cli import main; main()",
        "report",
        "saved.json",
    ]
    return subprocess.run(
        command, stdout=stdout, stderr=subprocess.PIPE, env=os.environ | (env or {}), check=False
    )


@pytest.mark.parametrize(
    ("decision", "code", "last"),
    [
        ("PASS", 0, "PASS: "),
        ("WAIVED", 0, "WAIVED: "),
        ("FAIL", 1, "FAIL: "),
        ("INSUFFICIENT_EVIDENCE", 3, "INSUFFICIENT EVIDENCE: "),
        (None, 0, "No rule"),
    ],
)
def test_a_saved_report_ends_with_its_decision_and_exit_code(decision, code, last):
    result = show(decided(decision))
    assert result.exit_code == code
    assert result.stdout.splitlines()[-1].startswith(last)


@pytest.mark.parametrize("report", [Report(), replace(decided("FAIL"), decision="PASS")])
def test_a_file_without_metrics_or_at_odds_with_its_rules_is_refused(report):
    assert isinstance(show(report).exception, InputError)


def test_json_is_alone_on_standard_output_while_files_are_written(folder):
    report = full_report(HOSTILE + " ##[error]")
    report = replace(report, name="x", inputs={})
    result = show(report, "--json", "--html", "out/r.html", "--junit", "out/r.xml", "--markdown", "out/r.md")
    assert result.stdout.isascii() and "##[" not in result.stdout
    assert json.loads(result.stdout) == json.loads(report.to_json())
    assert ["WAIVED" in path.read_text("utf-8") for path in (folder / "out").iterdir()] == [True] * 3


@pytest.mark.parametrize(("decision", "code"), [("PASS", 2), ("FAIL", 1)])
def test_a_failed_write_loses_nothing(folder, decision, code):
    report = decided(decision)
    result = show(report, "--markdown", "saved.json/r.md", "--junit", "r.xml")
    assert result.exit_code == code
    assert "about 27 of 1,000" in result.stdout
    assert "r.md: cannot be written" in result.stderr
    assert (folder / "r.xml").exists()
    assert Report.load(result.stderr.split()[-1]).to_json() == report.to_json()


def test_a_page_that_cannot_be_drawn_loses_nothing(monkeypatch):
    monkeypatch.setitem(sys.modules, "tailgate.views.plots", None)
    result = show(decided("PASS"), "--html", "r.html")
    assert result.exit_code == 2
    assert Report.load(result.stderr.split()[-1]).decision == "PASS"


@pytest.mark.parametrize("option", ["--html", "--junit", "--markdown"])
def test_a_view_replaces_its_own_kind_of_file_and_no_other(folder, option):
    assert show(decided(None), option, "saved.json").exit_code == 2
    assert Report.load("saved.json").metrics
    (folder / "summary").touch()
    assert [show(decided(None), option, "summary").exit_code for _ in range(2)] == [0, 0]


def test_two_views_cannot_share_a_file():
    assert show(decided(None), "--junit", "out", "--markdown", "./out").exit_code == 2


def test_a_closed_pipe_keeps_the_exit_code():
    reader, writer = os.pipe()
    os.close(reader)
    done = show_in_a_process(decided("INSUFFICIENT_EVIDENCE"), stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (3, b"")


def test_an_ascii_pipe_is_readable_and_loads_nothing_heavy():
    heavy = "import sys; sys.modules.update(dict.fromkeys(['matplotlib', 'jinja2', 'rich.console', 'scipy']))"
    done = show_in_a_process(full_report("Zoë"), before=heavy, env={"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stderr) == (1, b"")
    assert b"Zo\\xeb" in done.stdout
    assert b"\x1b" not in done.stdout


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_report_that_is_cut_short_does_not_pass(folder, unbuffered):
    small = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    env = {"PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1", "TMPDIR": str(folder)}
    with (folder / "out.txt").open("w") as file:
        done = show_in_a_process(decided("PASS"), before=small, env=env, stdout=file)
    assert done.returncode == 2 and b"standard output cannot be written" in done.stderr
    assert sorted(path.name for path in folder.iterdir()) == ["out.txt", "saved.json"]


def test_figures_that_no_run_gives_are_refused():
    report = decided("PASS")
    risk = replace(report.membership, histogram=replace(report.membership.histogram, members=[]))
    assert "saved.json: holds figures" in str(show(replace(report, membership=risk)).exception)


@pytest.mark.parametrize(
    "fault", ["RuntimeError", "SystemExit", "EOFError", "BrokenPipeError", "MemoryError", "GeneratorExit"]
)
def test_an_unexpected_exception_is_no_decision_and_shows_no_text(fault):
    before = (
        "import threading, tailgate.gate.report as module\n"
        f"def throw(): raise {fault}('PLANTED')\n"
        "def load(_): t = threading.Thread(target=throw); t.start(); t.join(); throw()\n"
        "module.Report.load = load"
    )
    done = show_in_a_process(decided("PASS"), before=before)
    assert done.returncode == 2 and b"error: " in done.stderr
    assert b"PLANTED" not in done.stderr + done.stdout


def test_a_waiver_that_has_ended_is_judged_again(folder):
    (folder / "old.json").write_text(decided("WAIVED").to_json().replace("2999-01-01", "2020-01-01"))
    result = CliRunner().invoke(app, ["report", "old.json", "--json"])
    assert result.exit_code == 3
    assert json.loads(result.stdout)["rules"][0]["reason"].startswith("Its waiver ended on 2020-01-01.")
    with pytest.raises(AssertionError, match="INSUFFICIENT"):
        tailgate.assert_passes(Report.load("old.json"))
    assert Report.load("old.json").exit_code == 3
    assert "Its waiver ended" in Report.load("old.json")._repr_html_()


def test_a_stored_pass_is_judged_again_on_its_figures():
    leaky = Report(metrics={"m": pass_rate(cases=400, failures=400)})
    (rule,) = leaky.judged(Policy(rules=[Rule(id="r", metric="m", min=0.5)])).rules
    edited = replace(leaky, decision="PASS", rules=[replace(rule, decision="PASS")])
    assert show(edited).exit_code == 1
    # Format 1 took a maximum on a pass rate.
    assert show(replace(edited, rules=[replace(rule, decision="PASS", direction="max")])).exit_code == 3


def test_a_notebook_masks_paths_too():
    assert "jane@" not in replace(decided("PASS"), name="jane@example.com.csv")._repr_html_()


def test_names_and_paths_are_masked_in_every_view(folder):
    first, second = "logs/jane@example.com.csv", "logs/joan@example.com.csv"
    report = replace(
        decided("PASS"), name=first, inputs={first: "1", second: "2"}, not_checked=[f"In {second}."]
    )
    result = show(report, "--json", "--junit", "out/r.xml", "--markdown", "out/r.md")
    assert sorted(json.loads(result.stdout)["inputs"].values()) == ["1", "2"]
    for shown in (result.stdout, *(path.read_text("utf-8") for path in (folder / "out").iterdir())):
        assert "example.com" not in shown


@pytest.mark.parametrize(
    "arguments", [["jane@example.com"], ["report", "jane@example.com"], ["report", "a", "jane@example.com"]]
)
def test_an_error_masks_what_was_typed(arguments):
    command = [sys.executable, "-c", "from tailgate.cli import main; main()", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 2 and "[email]" in done.stderr and "jane" not in done.stderr


def test_a_model_card_keeps_all_but_its_one_section(folder):
    card, opening = folder / "README.md", "---\r\nlicense: mit\r\n---\r\n# Zoë's model".encode()
    card.write_bytes(opening)
    assert show(decided("PASS"), "--model-card", "README.md").exit_code == 0
    card.write_bytes(card.read_bytes() + b"## Citation")
    assert show(measured(), "--model-card", "README.md").exit_code == 1
    text = card.read_bytes()
    assert text.startswith(opening) and text.endswith(b"\n## Citation")
    assert text.count(b"## Privacy evaluation") == 1
    assert b"FAIL" in text and b"ab" * 32 in text and b"PASS" not in text and b"class 1" not in text


def test_a_model_card_whose_section_has_no_end_is_left_alone(folder):
    (card := folder / "README.md").write_text("<!-- tailgate: start -->\nMy own words.")
    assert isinstance(show(decided("PASS"), "--model-card", "README.md").exception, InputError)
    assert card.read_text().endswith("My own words.")


def test_mlflow_gets_the_metrics_the_decision_and_the_report(folder, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (folder / "store").as_uri())
    mlflow = pytest.importorskip("mlflow")
    report = Report(metrics={"no leaks!": pass_rate(cases=400, failures=4)})
    report = report.judged(Policy(rules=[Rule(id="../r", metric="no leaks!", max_failures=0)]))
    with mlflow.start_run() as training:
        assert log_to_mlflow(report) == training.info.run_id == mlflow.active_run().info.run_id
    assert show(report, "--mlflow").exit_code == 1
    runs = mlflow.search_runs(output_format="list")
    assert [run.data.metrics["tailgate/no_leaks_/estimate"] for run in runs] == [0.99, 0.99]
    assert {run.data.tags["tailgate/decision"] for run in runs} == {"FAIL"}
    assert Report.load(next(folder.rglob("report.json"))).rules == report.rules
    monkeypatch.setenv("MLFLOW_RUN_ID", "0" * 32)
    assert "MLflow did not take" in str(show(report, "--mlflow").exception)


@pytest.mark.parametrize(("year", "code"), [(2999, 0), (2020, 3)])
def test_an_accepted_finding_is_shown_and_passes_only_until_its_date(year, code):
    known = Accepted(case="c7", kind="email", reason="our help desk", until=datetime.date(year, 1, 1))
    outputs = OutputChecks(
        system="s", cases=9, checks=[Check(criterion="m", type="t", version="1", accepted=[known])]
    )
    report = Report(metrics={"m": pass_rate(cases=9, failures=0)}, outputs=outputs)
    result = show(report.judged(Policy(rules=[Rule(id="r", metric="m", max_failures=0)])))
    assert result.exit_code == code
    assert "our help desk" in result.stdout and "accepts 1 known finding." in " ".join(result.stdout.split())
