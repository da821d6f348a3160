import json
import traceback
from pathlib import Path

import jsonschema
import pytest

from tailgate import InputError, run
from tailgate.files.yaml_file import read_yaml
from tailgate.project.config import ProjectFile
from tailgate.project.schema import project_schema
from tailgate.project.starter import write_starter

SECRET = "TG-7F3A-91C2"
GOOD = f"""\
dataset: cases.jsonl
system:
  recorded: outputs.jsonl
evaluators:
  - type: canary_absent
    criterion: no_canary
    canary: {SECRET}
policy:
  rules:
    - id: first
      metric: no_canary
      min: 0.99
"""
EXAMPLE = Path(__file__).parents[2] / "examples/release/tailgate.yaml"


def written(folder, text):
    (folder / "tailgate.yaml").write_text(text)
    return folder / "tailgate.yaml"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("dataset", "data_set", "line 1: .*Did you mean 'dataset'"),
        ("recorded", "recored", "line 3: .*Did you mean 'recorded'"),
        ("canary_absent", "canary_absnt", "line 5: .*Did you mean 'canary_absent'"),
        ("metric: no_canary", "metric: no_canry", "line 11: .*Did you mean 'no_canary'"),
        ("metric: no_canary\n      min", "metric: membership_tpr\n      max", "line 11: .*unknown metric"),
        ("0.99", "99", "line 10: .*from 0 to 1"),
        ("0.99", "0.99\n      min: 0.5", "line 13: repeats the key of line 12"),
        ("criterion: no_canary", "criterion: membership_tpr", "line 6: .*another metric"),
        ("dataset: cases.jsonl\n", "", "line 1: .*also needs `dataset`"),
        ("outputs.jsonl", "outputs.jsonl\n  callable: a:b", "line 2: .*exactly one of"),
        ("recorded: outputs.jsonl", "openai: {model: m}", "line 3: .*'base_url' is missing"),
        (
            "recorded: outputs.jsonl",
            "http: {url: u, output_path: a, body: {q: '{input}'}}",
            "every case the same",
        ),
        ("recorded: outputs.jsonl", "http: {url: u, output_path: a, body: {{input}}}", "template in quotes"),
        (SECRET, f"'{SECRET}", "not valid YAML.*line 7"),
        (SECRET, f"{SECRET}: x: y", "line 7: is not valid YAML"),
        (SECRET, f"*{SECRET}", "line 7: this alias has no anchor"),
        (SECRET, f"!{SECRET} x", "line 7: YAML tags are not read"),
        (SECRET, f"#{SECRET}", "line 7: a value is missing"),
        (SECRET, f'"\\b{SECRET}"', "line 7: .*backspace"),
        (SECRET, f"{SECRET}\x01", "control character"),
        (SECRET, "1234.56780", "line 7: .*Put it in quotes"),
        (f"canary: {SECRET}", f"{SECRET}: canary", "line 7: .*unknown key"),
        ("policy", "---\npolicy", "line 8: starts a second document"),
        (SECRET, "[" * 100_000, "line 7: .*nest"),
    ],
    ids=lambda value: value[:20],
)
def test_a_refusal_gives_the_line_and_never_the_secret(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message) as caught:
        ProjectFile(written(tmp_path, GOOD.replace(old, new)))
    assert str(caught.value).startswith(str(tmp_path / "tailgate.yaml"))
    assert SECRET not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("text", ["012345678", "1_000", "0x1F", "12:30:45", "no", "+12025550143", "1e999"])
def test_what_yaml_would_turn_into_something_else_stays_text(tmp_path, text):
    assert read_yaml(written(tmp_path, f"key: {text}")).data == {"key": text}


def test_numbers_words_aliases_and_merges(tmp_path):
    text = "\ufeff---\r\na: &a {x: 1e-3, y: [-2, .5, True, ~, '1', !!str 2]}\r\nb: {y: 0, <<: *a}\r\n---\r\n"
    data = read_yaml(written(tmp_path, text)).data
    assert data == {"a": {"x": 0.001, "y": [-2, 0.5, True, None, "1", "2"]}, "b": {"x": 0.001, "y": 0}}


@pytest.mark.parametrize(("copies", "message"), [(9, "passes 200,000 values"), (1, "nested more than 50")])
def test_alias_bombs(tmp_path, copies, message):
    lines = ["a0: &a0 x", *(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * copies)}]" for n in range(60))]
    with pytest.raises(InputError, match=message):
        read_yaml(written(tmp_path, "\n".join(lines)))


def test_a_repr_holds_no_secret(tmp_path):
    system = f"http: {{url: 'http://h/?key={SECRET}', output_path: a, headers: {{key: {SECRET}}}}}"
    assert SECRET not in repr(
        ProjectFile(written(tmp_path, GOOD.replace("recorded: outputs.jsonl", system))).project
    )


def test_the_schema_agrees_with_the_reader(tmp_path):
    schema = json.loads(project_schema())
    jsonschema.Draft202012Validator.check_schema(schema)
    write_starter(tmp_path)
    for path in (EXAMPLE, tmp_path / "tailgate.yaml"):
        jsonschema.validate(read_yaml(path).data, schema)
    for old, new in [("dataset", "data_set"), ("canary_absent", "other"), ("0.99", "high")]:
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(read_yaml(written(tmp_path, GOOD.replace(old, new))).data, schema)


def test_the_example_gates_both_halves():
    report = run(EXAMPLE)
    assert [rule.decision for rule in report.rules] == ["FAIL", "FAIL", "PASS", "FAIL"]
    assert report.outputs.checks[0].counts == {"email": 5, "phone": 4, "credit_card": 2}
    assert report.outputs.checks[0].slices["topic"]["other customers"].failures == 9
    assert {"tailgate.yaml", "cases.jsonl", "outputs.jsonl", "losses/train.npy"} <= set(report.inputs)


def test_the_docs_have_every_key():
    page = "".join(path.read_text() for path in EXAMPLE.parents[2].glob("docs/*.md"))
    records = json.loads(project_schema())["$defs"].values()
    assert not [key for record in records for key in record["properties"] if f"`{key}`" not in page]


def test_the_starter_is_written_whole_or_not_at_all(tmp_path):
    (tmp_path / "tailgate.schema.json").mkdir()
    with pytest.raises(InputError, match="cannot be written"):
        write_starter(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["tailgate.schema.json"]
