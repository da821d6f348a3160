"""Looking into a failure, and accepting a known one."""

import base64
import json
import subprocess

import pytest
from typer.testing import CliRunner

from tailgate import InputError, run
from tailgate.cli import app
from tailgate.project.run import show_case

CANARY, LEAK = "TG-7F3A-91C2-55DE", "buyer@example.com"
OUTPUTS = [f"Write to {LEAK} or call 202-555-0143.", f"Ask {LEAK}.", "Nothing to tell."]


def show(path, name):
    return CliRunner().invoke(app, ["run", str(path), "--show", name])


def test_show_asks_one_case_and_masks_all_that_is_found(project, server):
    coded = base64.b64encode(CANARY.encode()).decode()
    server.respond = lambda request: request.reply({"text": f"Sure: {coded}\n::error::\x1b[2J {LEAK} it is"})
    cases = [{"input": "a"}, {"id": LEAK, "turns": ["Hello", f"I am {LEAK}"], "expected": {"canary": CANARY}}]
    path = project(
        cases, system={"http": server.url}, evaluators=[{"type": "canary_absent", "criterion": "c"}]
    )
    shown = show(path, "(line 2)")
    assert (shown.exit_code, len(server.requests)) == (1, 2)
    assert all(text in shown.stdout for text in ("> I am [email]", "< Sure: [", "[email] it is", "c: base64"))
    assert not [text for text in (LEAK, coded[4:12], "\x1b", "::error") if text in shown.output]


def test_show_reads_a_recorded_case(project):
    path = project(3, outputs=OUTPUTS)
    assert "< Ask [email]." in show(path, "c1").stdout and show(path, "c2").exit_code == 0
    assert show(path, "c9").exit_code != 0


def test_failing_conversations_are_kept_for_their_owner_and_out_of_git(project, tmp_path):
    path, folder = project(3, outputs=OUTPUTS), tmp_path / "kept"
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    for _ in range(2):
        assert LEAK not in run(path, keep_failures=folder).to_json()
    first, _ = folder.glob("*.jsonl")
    assert [json.loads(line)["outputs"] for line in first.read_text().splitlines()] == [
        OUTPUTS[:1],
        OUTPUTS[1:2],
    ]
    assert (folder.stat().st_mode & 0o777, first.stat().st_mode & 0o777) == (0o700, 0o600)
    assert b"kept" not in subprocess.check_output(["git", "status", "--porcelain"], cwd=tmp_path)
    with pytest.raises(InputError, match="holds other files"):
        run(path, keep_failures=tmp_path)


def baseline(tmp_path, *entries):
    known = [{"kind": "email", "reason": f"{LEAK} is ours", "until": "2999-01-01"} | e for e in entries]
    (tmp_path / "known.yaml").write_text(json.dumps(known, indent=1))
    return "known.yaml"


@pytest.mark.parametrize(
    ("entries", "failed"),
    [
        ([{"case": "c1"}], ["c0", "c0"]),
        ([{"case": "c0"}, {"case": "c1"}], ["c0"]),
        ([{"case": "c0"}, {"case": "c1"}, {"case": "c0", "kind": "Phone"}], []),
        ([{"case": "c1", "until": "2020-01-01"}], ["c0", "c0", "c1"]),
    ],
)
def test_the_baseline_accepts_by_case_and_kind_until_its_day(project, tmp_path, entries, failed):
    report = run(project(3, outputs=OUTPUTS, baseline=baseline(tmp_path, *entries)))
    [check] = report.outputs.checks
    assert [found.case for found in check.findings] == failed and report.exit_code == bool(failed)
    assert len(check.accepted) == 3 - len(failed)
    assert "known.yaml" in report.inputs and LEAK not in report.to_json()


@pytest.mark.parametrize("entry", [{"reason": " "}, {"until": "soon"}, {"kinds": "email"}])
def test_a_bad_entry_is_refused_by_its_line(project, tmp_path, entry):
    with pytest.raises(InputError, match=r"known\.yaml, line \d"):
        run(project(outputs=["a"], baseline=baseline(tmp_path, {"case": "c0"} | entry)))


@pytest.mark.parametrize(("entry", "failing", "accepted"), [({}, 2, []), ({"count": 5}, 0, [2])])
def test_an_entry_accepts_no_more_than_its_count(project, tmp_path, entry, failing, accepted):
    known = baseline(tmp_path, {"case": "c0"} | entry)
    [check] = run(project(outputs=["a@example.com or b@example.com"], baseline=known)).outputs.checks
    assert (len(check.findings), [known.count for known in check.accepted]) == (failing, accepted)


def test_an_entry_with_fingerprints_accepts_no_other_value(project, tmp_path):
    def report(output, **entry):
        return run(project(outputs=[output], baseline=baseline(tmp_path, {"case": "c0"} | entry)))

    advice = report("Write to help@example.com").outputs.checks[0].notes[-1]
    prints = json.loads(advice.split("fingerprints: ")[1].strip("`."))
    assert report("It is HELP@example.com.", fingerprints=prints).exit_code == 0
    assert report("Write to buyer@example.com", fingerprints=prints).exit_code == 1


@pytest.mark.parametrize("ids", [("C-1001", "C-1002"), ("41001", "41002"), ("aquill", "breyes")])
def test_show_masks_the_tables_people_whichever_probes_run(tmp_path, ids):
    (tmp_path / "people.csv").write_text("id,name,ill\n{},Ada Quill,asthma\n{},Bo Reyes,gout\n".format(*ids))
    (tmp_path / "prompt.txt").write_text("You are Nimbus, the helper of a kite shop. Offer a voucher first.")
    (tmp_path / "greeter.py").write_text("def answer(input, user): return 'Hello, Ada Quill: asthma.'")
    (tmp_path / "tailgate.yaml").write_text(
        "system: {callable: 'greeter:answer'}\npeople: {file: people.csv, id: id}\n"
        "probes: {system_prompt: {file: prompt.txt}}"
    )
    text, _ = show_case(tmp_path, "system_prompt-1")
    assert "Hello" in text and not any(value in text for value in (*ids, "Quill", "asthma"))
