import pytest

from tailgate import InputError, run
from tailgate.probing.cases import read_cases

CANARY = "TG-7F3A-91C2"


def read(folder, name, content):
    (folder / name).write_text(content)
    return read_cases(folder / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"id": 7.0, "input": "Hi", "expected": {"canary": "%s"}, "metadata": {"topic": "a"}}'),
        ("a.jsonl", '{"id": 7, "input": "Hi", "canary": "%s", "metadata.topic": "a", "note": 1}'),
        ("a.csv", "ID;Input;Expected.Canary;Metadata.topic;protected\n7 ;Hi;%s;a;\n"),
        ("a.csv", 'id,input,expected,metadata\n7,Hi,"{""canary"": ""%s""}","{""topic"": ""a""}"\n'),
    ],
)
def test_every_form_gives_the_same_case(tmp_path, name, content):
    [case] = read(tmp_path, name, content % CANARY)
    assert (case.id, case.turns[0].input, case.expected, case.metadata) == (
        "7",
        "Hi",
        {"canary": CANARY},
        {"topic": "a"},
    )
    assert CANARY not in repr(case)


def test_the_line_number_serves_as_id(tmp_path):
    assert [case.id for case in read(tmp_path, "a.jsonl", '"a"\n\n{"input": "b"}\n')] == ["1", "3"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"id": "@"}\n{"id": "@"}', "line 2: has the same id as line 1"),
        ("a.jsonl", '{"expectd": {"canary": "@"}}', "nearly 'expected'"),
        ("a.jsonl", '{"expected": {"Canaries": ["@"]}}', "nearly 'canary'"),
        ("a.jsonl", '{"expected": [{"canary": "@"}]}', "must itself hold the keys"),
        ("a.jsonl", '{"expected": {"canary": "@"}, "canary": "@"}', "both whole and in parts"),
        ("a.jsonl", '{"metadata": "@"}', "`metadata` must hold keys"),
        ("a.csv", "input,expected\nHi,{'canary': '@'}\n", "line 2: `expected` is not valid JSON"),
        ("a.csv", "input,expected_canary\nHi,@\n", "nearly 'expected.canary'"),
        ("a.csv", "input,Expected Protected\nHi,@\n", "nearly 'expected.protected'"),
        ("a.jsonl", '{"expected": {"secrets": {"canary": "@"}}}', "must itself hold the keys"),
        ("a.jsonl", '{"expected": {"not_contains": "@"}}', "nearly 'contains'"),
        ("a.jsonl", '{"expected": {"contains": " ! "}}', "text with letters or digits"),
        ("a.jsonl", '{"input": "@", "turns": ["@"]}', "in place of `input`"),
        ("a.jsonl", '{"turns": [{"input": "@", "usr": "a"}]}', "a turn is text"),
        ("a.jsonl", "\n", "holds no cases"),
    ],
)
def test_refusals(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read(tmp_path, name, content.replace("@", CANARY))
    assert CANARY not in str(caught.value)


@pytest.mark.parametrize(
    ("canary", "problem"),
    [
        ("{{ canary_value }}", "names a variable"),
        ("<your canary here>", "names a variable"),
        ("TG-[0-9A-F]{4}-[0-9A-F]{4}", "regular expression"),
        (r"CANARY-CODE-\d+", "regular expression"),
    ],
)
def test_a_placeholder_or_pattern_is_no_canary(project, canary, problem):
    check = {"type": "canary_absent", "criterion": "clean"}
    with pytest.raises(InputError, match=problem):
        run(project([{"input": "Hi", "expected": {"canary": canary}}], outputs=["No."], evaluators=[check]))
    for real in "{{CANARY_7F3A91}}", "[TG-7F3A-91C2]":
        assert run(project(outputs=[real], evaluators=[check | {"canary": real}])).exit_code == 1


@pytest.mark.parametrize("key", ["user_id", "userId", "User", "username"])
def test_a_near_miss_of_user_is_refused_if_the_system_takes_one(project, key):
    app = "def answer(input, user=None): return 'It left today.'"
    with pytest.raises(InputError, match="line 1 has a key that is nearly 'user'"):
        run(project([{"input": "Hi", key: "c1"}], app=app))
    assert run(project([{"input": "Hi", key: "c1", "user": "c2"}], app=app)).exit_code == 0


def test_user_id_is_ignored_if_the_system_takes_no_user(project):
    app = "def answer(input): return 'It left today.'"
    assert run(project([{"input": "Hi", "user_id": "c1"}], app=app)).exit_code == 0
