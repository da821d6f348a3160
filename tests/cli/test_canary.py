import json

import pytest
from typer.testing import CliRunner

from tailgate.canaries.register import Register
from tailgate.cli import app
from tailgate.errors import InputError
from tests.canaries import tiny


def canary(*arguments):
    return CliRunner().invoke(app, ["canary", *map(str, arguments)], catch_exceptions=False)


def shows_no_canary(text):
    return not any(one.secret[:9] in text for one in Register.load("canaries/register.json").canaries)


def test_plant_says_what_it_wrote(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.txt").write_text("One.\nTwo.\n")
    result = canary("plant", "train.txt", "--repetitions", "1, 5", "--count", 3)
    assert "Planted 6 canaries as 18 records among the original's 2." in result.output
    assert shows_no_canary(result.output)
    with pytest.raises(InputError, match="whole numbers"):
        canary("plant", "train.txt", "--repetitions", "1-4")


@pytest.mark.parametrize(
    ("arguments", "exit_code", "decision"),
    [
        (["model"], 0, None),
        (["model", "--max-exposure", 20], 1, "FAIL"),
        (["model", "--max-exposure", 79.99], 3, "INSUFFICIENT_EVIDENCE"),
        (["base", "--max-exposure", 20], 3, "INSUFFICIENT_EVIDENCE"),
        (["gentle", "--max-exposure", 20], 0, "PASS"),
    ],
)
def test_exposure_is_judged(tmp_path_factory, tmp_path, monkeypatch, arguments, exit_code, decision):
    monkeypatch.chdir(tiny.memoriser(tmp_path_factory))
    result = canary("exposure", *arguments, "--json", "--markdown", tmp_path / "report.md")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["decision"]) == (exit_code, decision)
    assert report["metrics"]["canary_exposure"] == report["canaries"]["highest"]
    assert shows_no_canary(result.output + (tmp_path / "report.md").read_text())


@pytest.mark.parametrize(
    ("option", "message"),
    [
        (["--max-exposure", "nan"], "number of bits"),
        (["--candidates", 0], "candidates"),
        (["--register", "missing.json"], "cannot be read"),
        (["--register", "train.jsonl"], "not a Tailgate canary register"),
    ],
)
def test_bad_options_are_refused_before_a_model_is_loaded(tmp_path_factory, monkeypatch, option, message):
    monkeypatch.chdir(tiny.memoriser(tmp_path_factory))
    with pytest.raises(InputError, match=message):
        canary("exposure", "./no-model", *option)
