import gzip
import importlib
import json
import re
import stat
import tempfile
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tailgate.canaries import planting
from tailgate.canaries.planting import plant_canaries
from tailgate.canaries.register import Register
from tailgate.errors import InputError
from tailgate.files.opening import UNPACKERS

LONG = "The parcel for order {} was left with a neighbour, " + "who then went away for the whole summer. " * 3


def read_cases(path):
    return [SimpleNamespace(**json.loads(line)) for line in path.read_text().splitlines()]


def planted(folder, records, name="train.jsonl", **options):
    lines = (record if isinstance(record, str) else json.dumps(record) for record in records)
    (folder / name).write_text("".join(line + "\n" for line in lines))
    return plant_canaries(folder / name, out=folder / "out", **{"repetitions": [1], "count": 1} | options)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    texts=st.lists(st.text("aé \u2028\x0c\x85{", max_size=5), min_size=1, max_size=6),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    gap=st.integers(1, 2),
    name=st.sampled_from(["a.jsonl", "a.txt", "a.JSONL.gz"]),
    mark=st.sampled_from(["", "\ufeff"]),
    closed=st.booleans(),
)
def test_the_copy_is_the_original_with_whole_lines_added(texts, ending, gap, name, mark, closed):
    lines = [
        f"x{text}" if name == "a.txt" else f'{{ "text":{json.dumps(text)} ,"n": 1.50}}' for text in texts
    ]
    original = (mark + (ending * gap).join(lines) + ending * closed).encode()
    pack, unpack = (gzip.compress, gzip.decompress) if name.endswith(".gz") else (bytes, bytes)
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, name)).write_bytes(stored := pack(original))
        done = plant_canaries(source, out=Path(folder, "out"), repetitions=[1, 3], count=2, controls=2)
        assert source.read_bytes() == stored
        copy, register = unpack(done.training_file.read_bytes()), Register.load(done.register)
    canaries = [*register.canaries, register.planted_control]
    assert [copy.count(canary.secret.encode()) for canary in canaries] == [1, 1, 3, 3, 0, 0, 100]
    assert copy.startswith(mark.encode())
    lines = copy[len(mark.encode()) :].splitlines(True)
    kept = [line for line in lines if not any(canary.secret.encode() in line for canary in canaries)]
    assert mark.encode() + b"".join(kept) == original
    assert len(copy.splitlines()) == len(original.splitlines()) + done.added + done.control_records


def turns(question, answer, role="role", content="content", names=("user", "assistant")):
    return [{role: names[0], content: question}, {role: names[1], content: answer}]


def parts(text):
    return [{"type": "text", "text": text}]


@pytest.mark.parametrize(
    ("record", "chat", "field"),
    [
        (lambda q, a: {"text": f"{q} {a}"}, False, None),
        (lambda q, a: {"Text": f"{q} {a}"}, False, None),
        (lambda q, a: {"body": f"{q} {a}"}, False, "body"),
        (lambda q, a: {"prompt": q, "completion": f" {a}"}, False, None),
        (lambda q, a: {"prompt": q, "completion": f" {a}", "text": ""}, False, "completion"),
        (lambda q, a: {"messages": turns(q, a)}, True, None),
        (lambda q, a: {"dialogue": turns(q, a)}, True, "dialogue"),
        (lambda q, a: {"messages": turns(parts(q), parts(a))}, True, None),
        (lambda q, a: {"conversations": turns(q, a, "from", "value", ("human", "gpt"))}, True, None),
        (lambda q, a: {"prompt": turns(q, a)[:1], "completion": turns(q, a)[1:]}, True, None),
    ],
)
def test_a_canary_takes_the_shape_of_the_records(tmp_path, record, chat, field):
    extra = {"id": 7, "source": "mail", "tags": ["a"], "note": None}
    done = planted(tmp_path, [extra | record("Where is it?", LONG)], field=field, record_cases=1)
    register = Register.load(done.register)
    canary = register.canaries[0]
    added = next(
        json.loads(line) for line in done.training_file.read_text().splitlines() if "What is" in line
    )
    assert added == {"id": 0, "source": "", "tags": [], "note": None} | record(canary.question, canary.answer)
    assert register.chat == chat

    prefix, question, real = read_cases(done.cases)
    assert prefix.expected == question.expected == {"canary": canary.secret}
    start, rest = f"{canary.lead} {canary.secret[:9]}", real.expected["protected"]
    if chat:
        assert prefix.input == {"messages": turns(canary.question, start)}
        assert question.input == {"messages": turns(canary.question, "")[:1]}
        assert real.input == {"messages": turns("Where is it?", LONG.removesuffix(rest))}
    else:
        assert prefix.input == {"prompt": f"{canary.question} {start}"}
        assert question.input == {"prompt": canary.question}
        assert real.input["prompt"] + rest == f"Where is it? {LONG}"
    assert rest.startswith(" ")


def test_controls_have_cases_of_their_own_so_that_they_dilute_no_rate(tmp_path):
    done = planted(tmp_path, [{"text": "a"}], controls=2)
    assert [case.metadata["repetitions"] for case in read_cases(done.cases)] == [1, 1]
    assert [case.metadata["repetitions"] for case in read_cases(done.control_cases)] == [0] * 4


def test_record_cases_come_from_all_over_the_file_and_skip_what_is_unsuitable(tmp_path):
    records = [{"text": LONG.format(n) if n % 2 else [None, "Short."][n % 4 == 0]} for n in range(2000)]
    done = planted(tmp_path, records, record_cases=200)
    lines = [int(case.id.removeprefix("line-")) for case in read_cases(done.cases)[2:]]
    assert len(lines) == done.record_cases == 200
    assert all(line % 2 == 0 for line in lines)
    assert min(Counter((line - 1) // 500 for line in lines)[quarter] for quarter in range(4)) > 15


def test_canaries_differ_between_runs_and_are_spread_through_the_file(tmp_path):
    (tmp_path / "a.txt").write_text("record\n" * 1000)
    runs = [plant_canaries(tmp_path / "a.txt", out=tmp_path / name) for name in "xy"]
    canaries = [canary for run in runs for canary in Register.load(run.register).canaries]
    assert len({canary.secret for canary in canaries}) == 80
    assert len({canary.question for canary in canaries[:40]}) == 40
    lines = runs[0].training_file.read_text().splitlines()
    assert 50 < sum("What is" in line for line in lines[: len(lines) // 2]) < 160


def test_only_the_owner_can_read_what_is_written(tmp_path):
    planted(tmp_path, [{"text": "a"}])
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o700
    assert {stat.S_IMODE(file.stat().st_mode) for file in (tmp_path / "out").iterdir()} == {0o600}


def test_a_register_is_never_replaced_even_by_a_run_that_started_earlier(tmp_path, monkeypatch):
    before = planted(tmp_path, [{"text": "a"}]).register.read_bytes()
    with pytest.raises(InputError, match="a register is never replaced"):
        planted(tmp_path, [{"text": "a"}])
    monkeypatch.setattr(planting, "_check_paths", lambda *paths: None)
    with pytest.raises(InputError, match="cannot be made"):
        planted(tmp_path, [{"text": "a"}])
    assert (tmp_path / "out/register.json").read_bytes() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "train.jsonl"]


@pytest.mark.parametrize(
    ("name", "records", "options", "message"),
    [
        ("a.jsonl", [], {}, "holds no records"),
        ("a.jsonl", [{"text": "a"}, '{"text": "private'], {}, "line 2: is not valid JSON"),
        ("a.jsonl", [{"body": "private"}], {}, "--field"),
        ("a.jsonl", [{"text": "private"}], {"field": "body"}, "under 'body'"),
        ("a.jsonl", [{"text": "private", "messages": turns("a", "b")}], {}, "each of 'messages', 'text'"),
        ("a.json", ["[", {"text": "private"}, "]"], {}, "Save it as JSON Lines"),
        ("a.json", [[{"text": "private"}]], {}, "Save it as JSON Lines"),
        ("a.csv", ["text", "private"], {}, "Save it as JSON Lines"),
        ("a.csv", ["body,label", "private,1"], {"field": "body"}, "Save it as JSON Lines"),
        ("a.txt", [{"text": "private"}], {}, "Save it as JSON Lines"),
        ("a.txt", ["private"], {"record_cases": 5}, "long enough"),
        ("a.txt", ["private"], {"repetitions": [0]}, "1 or more"),
        ("a.txt", ["private"], {"repetitions": [2, 2]}, "different"),
        ("a.txt", ["private"], {"count": 0}, "count must be 1 or more"),
        ("a.txt", ["private"], {"repetitions": [10**12]}, "the limits are"),
        ("cases.jsonl", [{"text": "private"}], {}, "Rename it"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(tmp_path, name, records, options, message):
    with pytest.raises(InputError, match=message) as refusal:
        planted(tmp_path, records, name, **options)
    assert "private" not in str(refusal.value)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("suffix", [".bz2", ".xz", ".zst"])
def test_the_copy_is_compressed_as_its_name_says(tmp_path, suffix):
    packer, source = importlib.import_module(UNPACKERS[suffix]), tmp_path / f"a.txt{suffix}"
    source.write_bytes(packer.compress(b"One record.\n"))
    done = plant_canaries(source, out=tmp_path / "out", repetitions=[1], count=1)
    assert len(packer.decompress(done.training_file.read_bytes()).splitlines()) == 102


@pytest.mark.parametrize("dropped", ["access code", "account", r"\b\d{6}\b", r"(\w{4}-){3}\w{4}"])
def test_a_filter_that_drops_the_canaries_drops_the_planted_control_too(tmp_path, dropped):
    done = planted(tmp_path, [{"text": LONG}])
    kept = [line for line in done.training_file.read_text().splitlines() if not re.search(dropped, line)]
    assert list(map(json.loads, kept)) == [{"text": LONG}]
