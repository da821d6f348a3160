import csv
import json
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from tailgate import InputError
from tailgate.attacks import attack_file, lira, save_scores
from tailgate.cli import app
from tests.membership.attacks.simulation import MATRICES, shifted, signals_of


@pytest.fixture
def path(tmp_path):
    return tmp_path / "scores.npz"


def attack(*arguments):
    return CliRunner().invoke(app, ["attack", *map(str, arguments)], catch_exceptions=False)


def listed(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("shift", "references", "decision", "code"),
    [
        (0.3, 64, "PASS", 0),
        (3, 64, "FAIL", 1),
        (3, 2, "FAIL", 1),
        (0.3, 8, "PASS", 0),
        (0.3, 1, "INSUFFICIENT_EVIDENCE", 3),
    ],
)
def test_a_few_references_decide_a_rule_and_one_cannot_pass_it(path, shift, references, decision, code):
    save_scores(path, **shifted(shift))
    done = attack(path, "--fpr", 0.01, "--max-tpr", 0.1, "--references", references, "--json")
    report = json.loads(done.stdout)
    assert (report["decision"], done.exit_code) == (decision, code)
    assert report["metrics"].keys() == {"membership_tpr", "measured_tpr"}
    assert report["measurement"]["references"] == references


def test_references_unlike_the_target_do_not_pass(path):
    arrays = shifted(3)
    save_scores(path, **arrays | {name: arrays[name][:, ::-1] for name in ("references", "membership")})
    done = attack(path, "--fpr", 0.01, "--max-tpr", 0.9)
    assert done.exit_code == 3
    assert "unlike the target" in " ".join(done.stdout.split())


def test_without_a_rule_it_informs_at_the_lowest_fpr_that_the_records_resolve(path):
    save_scores(path, **shifted(models=4, records=600))
    done = attack(path, "--json")
    report = json.loads(done.stdout)
    assert (report["decision"], done.exit_code) == (None, 0)
    assert [point["fpr"] for point in report["measurement"]["attacks"][0]["points"]] == [0.01, 0.1]
    assert "below 0.01" in report["not_checked"][0]
    with pytest.raises(InputError, match="needs 1,000 records on each side"):
        attack(path, "--max-tpr", 0.5)


@pytest.mark.parametrize("target", [0, 31])
def test_a_stacked_file_leaves_out_the_targets_partner(target):
    report = attack_file(MATRICES / "mammography-forest-full.npz", target=target)
    assert (report.measurement.references, report.measurement.conclusive) == (64, True)


def test_a_file_of_format_1_still_opens():
    report = attack_file(Path(__file__).with_name("scores-format-1.npz"))
    assert (report.measurement.references, report.metrics["measured_tpr"].estimate) == (2, 1)


def test_more_references_than_there_are_is_an_error_with_both_numbers(path):
    save_scores(path, **shifted(models=8))
    command = [Path(sys.executable).with_name("tailgate"), "attack", path, "--references", "254"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(f"error: {path}: 254 reference models were asked for, but there are 8.")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 99}, "Upgrade Tailgate"),
        ({"format": "one"}, "Upgrade Tailgate"),
        ({"is_member": None}, "no array named is_member"),
        ({"membership": None}, "no array named membership"),
        ({"refrences": [1]}, "Did you mean 'references'"),
        ({"loss": "mse"}, "unknown loss 'mse'"),
        ({"is_member": np.ones(200)}, "both members and non-members"),
        ({"is_member": np.arange(200)}, "is_member: must be true or 1"),
        ({"is_member": [0, 1]}, "has 2 values, but the target has 200"),
        ({"references": 3.0}, "must both have the shape"),
        ({"references": np.full((4, 200), "a")}, "references: must be numbers"),
        ({"references": np.zeros((5001, 1))}, "the limit is 5,000 rows"),
        ({"ids": np.full(200, 2**31, "u4").view("U1")}, "ids: holds damaged text"),
        ({"ids": ["a"]}, r"ids: must have the shape \(200\)"),
        ({"traces": np.ones((200, 5))}, r"traces: must have the shape \(epochs, 200\)"),
        ({"ids": np.array([object()] * 200)}, "pickled objects are never loaded"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(path, change, message):
    arrays = shifted(models=4, records=200) | change
    np.savez(path, **{name: array for name, array in arrays.items() if array is not None})
    with pytest.raises(InputError, match=f"scores.npz: .*{message}"):
        attack_file(path)


def test_ids_go_only_to_a_private_file_that_was_asked_for(path, tmp_path):
    arrays = shifted(models=8)
    exposed = np.flatnonzero(arrays["is_member"])[17]
    arrays["references"][:, exposed] = 12 * arrays["membership"][:, exposed] - 9
    arrays["target"][exposed] = 3
    assert lira(**signals_of(arrays)).argmax() == exposed
    save_scores(path, **arrays, ids=np.array([f"patient-{n}" for n in range(2000)], dtype=object))
    page, listing = tmp_path / "report.html", tmp_path / "at-risk.csv"
    listing.touch(0o644)
    done = attack(path, "--at-risk", listing, "--top", 5, "--html", page)
    rows = listed(listing)
    assert (len(rows), rows[0]["id"]) == (5, f"patient-{exposed}")
    assert all(arrays["is_member"][int(row["record"])] for row in rows)
    assert "patient" not in done.output + page.read_text()
    assert {stat.S_IMODE(file.stat().st_mode) for file in (path, listing)} == {0o600}
    with pytest.raises(InputError, match="is the scores file itself"):
        attack_file(path, at_risk=path)


def test_ids_stay_text_in_a_spreadsheet(path, tmp_path):
    ids = {"=1+1": "'=1+1", "\t@a": "' @a", "a;-2": "a;'-2", "a\n+1": "a +1", 'é"x-1': 'é"x-1'}
    arrays = shifted(models=2, records=40)
    save_scores(path, **arrays, ids=list(ids) * 8)
    attack_file(path, at_risk=tmp_path / "list.csv")
    assert {row["id"] for row in listed(tmp_path / "list.csv")} == set(ids.values())


def test_traces_alone_rank_the_members_but_pass_nothing(path, tmp_path):
    arrays = shifted(0, records=200)
    traces = np.linspace(1, 0, 5)[:, None] * np.arange(200)
    np.savez(path, target=arrays["target"], is_member=arrays["is_member"], traces=traces)
    assert attack(path, "--fpr", 0.1, "--max-tpr", 0.9, "--at-risk", tmp_path / "list.csv").exit_code == 3
    rows = listed(tmp_path / "list.csv")
    assert [int(row["record"]) for row in rows] == np.flatnonzero(arrays["is_member"])[::-1].tolist()
    assert float(rows[0]["lt_iqr"]) == int(rows[0]["record"]) / 2
