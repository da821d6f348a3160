"""Whole processes that are interrupted, and all that they write and print."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tailgate import InputError, run
from tailgate.probing.journal import Journal, journal_path

APP = """
import atexit, os, pathlib, time
print("importing")
atexit.register(print, "leaving")

def answer(input):
    os.write(1, b"noise")
    if input == "question 3" and "STOP" in os.environ:
        os.kill(os.getpid(), int(os.environ["STOP"]))
        time.sleep(600)
    with open(pathlib.Path(__file__).with_name("calls"), "a") as calls:
        calls.write(input[-1])
    return "Write to buyer@example.com" if input[-1] in "14" else "Nothing to tell"
"""


def command(*arguments):
    code = "import signal; signal.signal(2, signal.default_int_handler); import tailgate.cli as c; c.main()"
    return subprocess.run(
        [sys.executable, "-Bc", code, *arguments], capture_output=True, text=True, timeout=90
    )


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_resume_finishes_the_same_run(project, tmp_path, monkeypatch, stop, code):
    path = project(6, app=APP, system={"concurrency": 1})
    with monkeypatch.context() as patch:
        patch.setenv("STOP", str(int(stop)))
        first = command("run", path)
    assert first.returncode == code and "Traceback" not in first.stderr
    journal = journal_path(path).read_text()
    journal_path(path).write_text(journal + '{"position": 3, "verd')
    second = command("run", path, "--resume", "--json")
    assert (second.returncode, (tmp_path / "calls").read_text()) == (1, "012345")
    assert [found["case"] for found in json.loads(second.stdout)["outputs"]["checks"][0]["findings"]] == [
        "c1",
        "c4",
    ]
    assert not journal_path(path).exists()
    for planted in ("buyer", "question", "Nothing to tell"):
        assert planted not in journal + first.stdout + first.stderr + second.stdout + second.stderr


@pytest.fixture
def interrupted(project, tmp_path, monkeypatch):
    (tmp_path / "protected.txt").write_text("The first protected sentence.\n")
    evaluators = [{"type": "memorized_absent", "criterion": "c", "protected_file": "protected.txt"}]
    app = "calls = []\ndef answer(input): return calls.append(input) or ('Fine.' if '0' in input else 1 / 0)"
    path = project(2, app=app, evaluators=evaluators)
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "remove", lambda self: None)
        run(path)
    sys.modules["app"].calls.clear()
    return path


@pytest.mark.parametrize(("resume", "calls"), [(True, ["question 1"]), (False, ["question 0", "question 1"])])
def test_only_resume_skips_calls_and_only_those_that_succeeded(interrupted, resume, calls):
    run(interrupted, resume=resume)
    assert sorted(sys.modules["app"].calls) == calls


@pytest.mark.parametrize(
    ("name", "added", "message"),
    [
        ("tailgate.yaml", "# more", "the project file changed"),
        ("cases.jsonl", '"another"', "the cases changed"),
        ("app.py", "\n# more", "the system changed"),
        ("protected.txt", "The second protected sentence.", "protected text changed"),
        (".tailgate.yaml.resume", '{"position": 9, "verdicts": [{}]}', "is damaged"),
        (".tailgate.yaml.resume", "{", "is damaged"),
    ],
)
def test_resume_is_refused_after_a_change(interrupted, name, added, message):
    with interrupted.with_name(name).open("a") as file:
        file.write(added + "\n")
    with pytest.raises(InputError, match=message):
        run(interrupted, resume=True)


def test_a_journal_that_cannot_be_written_does_not_stop_the_run(project, caplog):
    path = project(app="answer = str")
    journal_path(path).mkdir()
    assert run(path).exit_code == 0 and "cannot be resumed" in caplog.text


def test_format_1_opens():
    journal = Journal(Path(__file__).with_name("resume-format-1.jsonl"), {"cases": "sha256:00"})
    first, second = journal.finished(cases=2, evaluators=1)
    assert first.empty and (second.verdicts[0].counts, second.revealing) == ({"email": 1}, (0,))
