import csv
import json

import pytest

import tailgate
from tailgate.errors import InputError
from tests.canaries import tiny
from tests.frameworks.transformers import words
from tests.frameworks.transformers.words import MEMBERS, NON_MEMBERS

RULE = "policy:\n  rules:\n    - {id: low, metric: measured_tpr, max: 0.4}\n"
FILES = "members: train.jsonl, non_members: test.jsonl"


@pytest.fixture
def folder(tmp_path):
    tiny.save(tmp_path / "base", tiny.model(), words.tokenizer())
    write(tmp_path, lambda text, index: {"text": text})
    return tmp_path


def write(folder, record):
    for name, texts, start in (("train", MEMBERS, 0), ("test", NON_MEMBERS, 110)):
        lines = (json.dumps(record(text, index)) + "\n" for index, text in enumerate(texts, start))
        (folder / f"{name}.jsonl").write_text("".join(lines))


def run(folder, block):
    (folder / "tailgate.yaml").write_text(f"membership: {{fpr: 0.1, {block}}}\n{RULE}")
    return tailgate.run(folder / "tailgate.yaml")


def test_one_run_fails_an_overtrained_model_and_measures_nothing_in_its_base(folder):
    tiny.save(folder / "tuned", words.overtrained(), words.tokenizer())
    report = run(folder, f"model: {{path: tuned, base: base}}, {FILES}")
    assert (report.decision, report.membership.family) == ("FAIL", "finetuned_language")
    assert {"train.jsonl", "test.jsonl", "tuned/model.safetensors"} <= set(report.inputs)
    assert not any(text in report.to_json() for text in MEMBERS)
    assert run(folder, f"model: base, {FILES}").metrics["measured_tpr"].upper < 0.5


def test_plain_text_a_table_and_a_nested_field_give_the_same_risk(folder):
    expected = run(folder, f"model: base, {FILES}").membership
    (folder / "train.txt").write_text("\n".join(MEMBERS))
    with (folder / "test.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows([("Id", "Text"), *enumerate(NON_MEMBERS)])
    assert run(folder, "model: base, members: train.txt, non_members: test.csv").membership == expected
    write(folder, lambda text, index: {"text": "other", "note": {"body": text, "patient": index}})
    assert run(folder, f"model: {{path: base, field: note.body}}, {FILES}").membership == expected
    grouped = run(folder, f"model: {{path: base, field: note.body, groups: note.patient}}, {FILES}")
    assert (grouped.membership.members, grouped.membership.non_members) == (120, 110)


def test_a_classifier_reads_its_labels_and_a_rule_on_attacks_stays_undecided(folder):
    tiny.save(folder / "sorter", words.classifier(), words.tokenizer())
    write(folder, lambda text, index: {"text": text, "topic": index % 2})
    report = run(folder, f"model: {{path: sorter, label: topic}}, {FILES}")
    assert (report.decision, report.membership.members) == ("INSUFFICIENT_EVIDENCE", 120)
    with pytest.raises(InputError, match=r"train\.jsonl, line 1: has no label"):
        run(folder, f"model: sorter, {FILES}")


def test_a_function_gives_the_model_and_its_data(tmp_path, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    (tmp_path / "model_recipe.py").write_text("""
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier
x, y = make_classification(400, random_state=0)
def three():
    return DecisionTreeClassifier().fit(x[:200], y[:200]), (x[:200], y[:200]), (x[200:], y[200:])
def named():
    return dict(zip(["model", "members", "non_members"], three()), groups=(range(200), range(190, 390)))
def misspelt():
    return {"model": 1, "member": 2}
def broken():
    raise ValueError("Ada Quill")
def nothing():
    pass
""")
    assert run(tmp_path, "model: 'model_recipe:three'").membership.family == "discrete"
    risk = run(tmp_path, "model: {callable: 'model_recipe:named', references: 2}").membership
    assert (risk.members, risk.measurement.references) == (200, 2)
    for name, message in (
        ("misspelt", "Did you mean 'members'"),
        ("broken", r"raised ValueError at model_recipe\.py, line 12\. Call"),
        ("nothing", "must return"),
    ):
        with pytest.raises(InputError, match=message):
            run(tmp_path, f"model: 'model_recipe:{name}'")


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ("model: base", "members: are missing"),
        (f"model: {{base: base}}, {FILES}", "exactly one of `path`"),
        (f"model: ./missing/model, {FILES}", "is not a folder"),
        (f"model: {{path: base, field: body}}, {FILES}", r"train\.jsonl, line 1: has no field 'body'"),
        (f"model: {{path: base, device: tpu9}}, {FILES}", "tpu9"),
        ("model: base, members: empty.txt, non_members: test.jsonl", r"empty\.txt: holds no records"),
    ],
)
def test_bad_input(folder, block, message):
    (folder / "empty.txt").touch()
    with pytest.raises(InputError, match=message):
        run(folder, block)
