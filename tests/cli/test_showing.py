import json
import os
import subprocess
import sys
import tempfile

import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

from tailgate.cli import app
from tailgate.errors import InputError
from tailgate.gate.report import Report
from tests.views.samples import HOSTILE, decided, full_report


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
    report = full_report(HOSTILE)
    result = show(report, "--json", "--html", "out/r.html", "--junit", "out/r.xml", "--markdown", "out/r.md")
    assert result.stdout.isascii()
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
    heavy = "import sys; sys.modules.update(dict.fromkeys(['matplotlib', 'jinja2', 'rich.console']))"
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
