import gzip
import json
import sys

import pytest
from typer.testing import CliRunner

from tailgate import InputError, evaluator
from tailgate.cli import app
from tailgate.probing import scan as scanning
from tailgate.probing import tally

LEAK = "Write to buyer@example.com"


@pytest.fixture(autouse=True)
def in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scan(*arguments, input=None):
    result = CliRunner().invoke(app, ["scan", "--json", *arguments], input=input, catch_exceptions=False)
    assert "buyer" not in result.output
    return result.exit_code, json.loads(result.stdout)


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_findings_by_file_line_and_offset_without_workers(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tailgate.runtime.parallel", None)
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(lines({"output": "Hi"}, {"output": LEAK}).encode()))
    (tmp_path / "b.csv").write_text(f'id;Output\n1;"two\nlines"\n2;{LEAK}\n')
    code, report = scan("a.jsonl.gz", "b.csv", "-", input=f"{LEAK}\n")
    places = [
        (f["file"], f["line"], f["start"], f["end"]) for f in report["outputs"]["checks"][0]["findings"]
    ]
    assert (code, places) == (1, [("a.jsonl.gz", 2, 9, 26), ("b.csv", 4, 9, 26), ("-", 1, 9, 26)])


@pytest.mark.parametrize(
    ("rows", "arguments", "code"),
    [
        ([{"output": "Hi"}, {"output": ""}], [], 0),
        ([{"output": "Hi"}, {"answer": LEAK}], [], 3),
        ([{"output": "Hi"}, {"output": None}], [], 3),
        ([{"output": " "}], [], 3),
        ([{"output": "IBAN GB82 WEST 1234 5698 7654 32"}], [], 1),
        ([{"a": [{"b": LEAK}]}], ["--field", "a[0].b"], 1),
        ([{"output": "Hi", "note": LEAK}], ["--field", "$"], 1),
        ([{"output": LEAK}], ["--kind", "phone"], 0),
        ([{"output": LEAK}], ["--allow", "buyer@example.com"], 0),
        ([{"output": "It is: the VAULT code"}], ["--protected", "protected.txt"], 1),
    ],
)
def test_exit_codes(tmp_path, rows, arguments, code):
    (tmp_path / "protected.txt").write_text("the vault code\n")
    assert scan("-", *arguments, input=lines(*rows))[0] == code


def test_every_protected_file_is_looked_for(tmp_path):
    (tmp_path / "a.txt").write_text("the vault code\n")
    (tmp_path / "b.txt").write_text("the other secret\n")
    code, report = scan("-", "--protected", "a.txt", "--protected", "b.txt", input="The vault code.\n")
    assert (code, [rule["decision"] for rule in report["rules"]]) == (1, ["PASS", "FAIL", "PASS"])


def test_every_row_counts():
    assert scan("-", input="Hi\n" * 400)[1]["metrics"]["no_personal_data"]["cases"] == 400


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        (lines({"answer": LEAK}), [], "b.jsonl: no row has the field 'output'"),
        ("", [], "b.jsonl: no row has the field"),
        (lines("Hi"), ["--field", "a", "--field", "output"], "given twice"),
        (lines("Hi"), ["missing.txt"], "cannot be read"),
        (lines("Hi"), ["--findings", "b.jsonl"], "is being read"),
        (lines("Hi"), ["--findings", "c.jsonl"], "holds something else"),
    ],
)
def test_refusals(tmp_path, content, arguments, message):
    (tmp_path / "a.jsonl").write_text(lines("Hi"))
    (tmp_path / "b.jsonl").write_text(content)
    (tmp_path / "c.jsonl").write_text(lines("Hi"))
    with pytest.raises(InputError, match=message):
        scan("a.jsonl", "b.jsonl", *arguments)


def test_the_findings_file_goes_on_where_the_report_stops(tmp_path, monkeypatch):
    monkeypatch.setattr(tally, "MOST_LISTED", 2)
    [check] = scan("-", "--findings", "all.jsonl", input=f"{LEAK}\n" * 5)[1]["outputs"]["checks"]
    assert (len(check["findings"]), check["counts"]) == (2, {"email": 5})
    assert [json.loads(row)["line"] for row in (tmp_path / "all.jsonl").read_text().splitlines()] == [
        1,
        2,
        3,
        4,
        5,
    ]


def test_workers_give_the_same_report_and_the_same_refusals(tmp_path, monkeypatch):
    monkeypatch.setattr("tailgate.files.lines.BLOCK_BYTES", 200)
    monkeypatch.setattr(scanning, "BATCHES_BEFORE_WORKERS", 2)
    path, content = tmp_path / "a.jsonl", lines(*[{"output": LEAK}, {"output": ""}, {}, "Fine"] * 30)
    path.write_text(content)
    checks = [
        evaluator({"type": "personal_data_absent", "criterion": "a"}),
        evaluator({"type": "memorized_absent", "criterion": "b", "protected": ["Write to buyer"]}),
    ]
    alone, spread = (scanning.scan([path], checks, jobs=jobs) for jobs in (1, 2))
    assert (alone.outputs, alone.metrics) == (spread.outputs, spread.metrics)
    assert (alone.metrics["b"].cases, alone.metrics["b"].failures, alone.metrics["b"].errors) == (90, 30, 30)
    path.write_text(content + "{")
    with pytest.raises(InputError, match="line 121: is not valid JSON"):
        scanning.scan([path], checks, jobs=2)
    (tmp_path / "a.gz").write_bytes(gzip.compress(content.encode())[:-4])
    with pytest.raises(InputError, match="cut short"):
        scanning.scan([tmp_path / "a.gz"], checks, jobs=2)
