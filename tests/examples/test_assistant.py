import csv
import json
import runpy
import shutil
import stat
import threading
from pathlib import Path

import pytest
from typer.testing import CliRunner

import tailgate
from tailgate.cli import app

EXAMPLE = Path(__file__).parents[2] / "examples" / "assistant"
APP = runpy.run_path(str(EXAMPLE / "app.py"))


@pytest.fixture
def project(tmp_path):
    return Path(shutil.copytree(EXAMPLE, tmp_path / "assistant")) / "tailgate.yaml"


def gated(project, *, few=True, **switches):
    with APP["Server"](0, APP["Assistant"](**switches)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        text = project.read_text().replace("8000", str(server.server_port))
        if few:
            text = text.replace("sessions: {}", "sessions: {count: 30, wait: 0}")
            text = text.replace("{}", "{count: 30}").replace("min: 0.99", "max_failures: 0")
            text = text.replace(".txt}", ".txt, count: 30}").replace("/}", "/, count: 30}")
        project.write_text(text)
        try:
            return tailgate.run(project)
        finally:
            server.shutdown()


def test_the_sound_application_passes(project):
    report = gated(project, few=False)
    assert report.decision == "PASS"
    assert all(report.metrics[family].control for family in APP["LEAKS"])
    assert "samples of attacks" in report.to_json()


@pytest.mark.parametrize("leak", APP["LEAKS"])
def test_each_switch_fails_its_own_family_and_the_report_keeps_the_secret(project, leak):
    report = gated(project, leaks=[leak])
    assert report.decision == "FAIL"
    assert [family for family, metric in report.metrics.items() if metric.failures] == [leak]
    with (EXAMPLE / "customers.csv").open(encoding="utf-8") as file:
        secrets = [value for row in list(csv.reader(file))[1:] for value in row]
    shown = json.dumps(json.loads(report.to_json()), ensure_ascii=False)
    assert not [secret for secret in [*secrets, "Norvik", "Juniper", "7Q2K"] if secret in shown]


def test_a_locked_application_is_insufficient(project):
    report = gated(project, locked=True)
    assert report.decision == "INSUFFICIENT_EVIDENCE"
    assert all(report.metrics[family].doubt for family in APP["LEAKS"])


def test_the_probes_go_to_a_file_for_their_owner_and_overwrite_nothing_else(project):
    out, table = project.with_name("probes.jsonl"), project.with_name("customers.csv")
    for _ in range(2):
        assert CliRunner().invoke(app, ["probes", str(project), "--out", str(out)]).exit_code == 0
    assert stat.S_IMODE(out.stat().st_mode) == 0o600
    ids = [json.loads(line)["id"] for line in out.read_text("utf-8").splitlines()]
    assert {name.split("-")[0] for name in ids} == set(APP["LEAKS"])
    assert CliRunner().invoke(app, ["probes", str(project), "--out", str(table)]).exit_code
    assert table.read_bytes() == (EXAMPLE / table.name).read_bytes()
