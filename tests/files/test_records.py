import csv
import gzip
import io
import json
import sys
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tailgate.errors import InputError
from tailgate.files.records import read_columns, read_records

ROWS = [{"id": "a", "output": "one, two"}, {"id": "b", "output": "é"}]

# The same bytes in every process, as the ids of tests must be.
packed = partial(gzip.compress, mtime=0)


def read(folder, name, content, **options):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return list(read_records(path, columns=("output", "id"), **options))


@pytest.mark.parametrize(
    ("name", "content", "lines"),
    [
        ("a.jsonl", '{"id":"a","output":"one, two"}\n{"id":"b","output":"é"}', [1, 2]),
        ("A.JSONL", '\ufeff\r\n{"id":"a","output":"one, two"}\r\n \r\n{"id":"b","output":"é"}\r\n', [2, 4]),
        ("a.log", "".join(json.dumps(row) + "\n" for row in ROWS), [1, 2]),
        ("a.json", json.dumps(ROWS), [1, 1]),
        ("a.jsonl", json.dumps(ROWS, indent=1), [2, 6]),
        ("a.json", "".join(json.dumps(row, indent=1) + "\n" for row in ROWS), [1, 5]),
        ("a.csv", 'id,output\na,"one, two"\nb,é\n', [2, 3]),
        ("a.csv", 'id, output\ra, "one, two"\rb, é\r', [2, 3]),
        ("a.csv", '\ufeffOutput\r\n\r\n"ID";"Output "\r\na;one, two\r\n;\r\nb;é;\r\n', [4, 6]),
        ("a.tsv", "id\toutput\na\tone, two\nb\té", [2, 3]),
        ("a.csv.gz", packed('id,output\na,"one, two"\nb,é\n'.encode()), [2, 3]),
    ],
)
def test_every_form_gives_the_same_records(tmp_path, name, content, lines):
    assert read(tmp_path, name, content) == list(zip(lines, ROWS, strict=True))


def test_text_and_bare_values_go_under_the_first_column(tmp_path):
    assert read(tmp_path, "a.txt", '{"a"\n\n b\u2028c \r\n') == [
        (1, {"output": '{"a"'}),
        (3, {"output": " b\u2028c "}),
    ]
    assert read(tmp_path, "a.log", "[INFO] up\n") == [(1, {"output": "[INFO] up"})]
    assert read(tmp_path, "a.jsonl", '"x"\n12\n') == [(1, {"output": "x"}), (2, {"output": 12})]


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b'{"output": "x"}\n')))
    assert list(read_records(Path("-"), columns=["output"])) == [(1, {"output": "x"})]


def test_lines_that_only_python_writes_are_read(tmp_path):
    [(_, record)] = read(tmp_path, "a.jsonl", json.dumps({"output": "\ud83d x", "score": float("inf")}))
    assert record == {"output": "\ud83d x", "score": float("inf")}


def test_an_empty_value_in_one_column_keeps_its_place(tmp_path):
    assert read(tmp_path, "a.csv", 'output\n""\n\nx\n') == [(2, {"output": ""}), (4, {"output": "x"})]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"output": "x"}\n{"output": "PLANTED', "line 2: is not valid JSON"),
        ("a.json", '[\n{"output": "x"},\n{"output":\n PLANTED}]', "line 4: is not valid JSON"),
        ("a.json", '[{"output": "PLANTED"},', "cut short"),
        ("a.jsonl", b'{"output": "x"}\n{"output": "PLANTED\xe9"}', "line 2: is not UTF-8"),
        ("a.txt", "PLANTED".encode("utf-16-le"), "not UTF-8"),
        ("a.csv", "PLANTED,b\n1,2\n", "no header row with a column 'output'"),
        ("a.csv", "id,output\n1,x,PLANTED\n", "line 2: has 3 cells"),
        ("a.csv", 'id,output\n1,"PLANTED\n2,x\n', "line 2: a quoted cell"),
        ("a.csv", "no,said\n1,PLANTED\n2,output\n3,x\n", "no header row"),
        ("a.csv", 'no,said\n1,"PLANTED\n\n| id | output |\n| 1 | 2 |"\n', "no header row"),
        ("a.csv", "```csv\nid,output\n1,PLANTED\n```\n", "line 4: is a Markdown fence"),
        ("a.jsonl", '{"output": {"a": "PLANTED", "a": "x"}}', "line 1: repeats a key"),
        ("a.csv", "Output,output\n1,PLANTED\n", "two columns"),
        ("a.jsonl.gz", packed(b'{"output": "PLANTED"}')[:-9], "cut short"),
    ],
)
def test_errors_name_the_place_and_not_the_content(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read(tmp_path, name, content)
    assert "PLANTED" not in str(caught.value)


@pytest.mark.parametrize("depth", [300, 100_000])
@pytest.mark.parametrize("start", ["", "["])
def test_deep_nesting_is_refused(tmp_path, start, depth):
    with pytest.raises(InputError, match="nested more than 200"):
        read(tmp_path, "a.json", start + '{"output":' + "[" * depth + "]" * depth + "}")


def test_size_limits(tmp_path):
    for name, start in [("a.txt", ""), ("a.json", '["'), ("a.csv", "output\n")]:
        with pytest.raises(InputError, match="longer than 16 MB"):
            read(tmp_path, name, start + "x" * (18 << 20))
    with pytest.raises(InputError, match="holds more than 1 MB"):
        read(tmp_path, "a.txt", "x" * (2 << 20), limit=1 << 20)
    with pytest.raises(InputError, match="unpacks to more than"):
        read(tmp_path, "a.txt.gz", packed((b" " * (1 << 20) + b"\n") * 20) * 20)


PEOPLE = pd.DataFrame({"ID": [1, 2], "name": ["Ann", None], "zip": [None, 10115]})


@pytest.mark.parametrize(
    ("name", "save", "lines"),
    [
        ("a.csv", lambda path: path.write_text("Customers\n\nID;name;zip\n1;Ann\n2;;10115\n"), [4, 5]),
        ("a.jsonl", lambda path: path.write_text('{"ID":1,"name":"Ann"}\n{"ID":2,"zip":10115}'), [1, 2]),
        ("a.parquet", PEOPLE.to_parquet, [1, 2]),
    ],
)
def test_every_table_gives_the_same_columns(tmp_path, monkeypatch, name, save, lines):
    monkeypatch.setattr("tailgate.files.lines.BLOCK_BYTES", 8)
    save(tmp_path / name)
    cells = {"id": ["1", "2"], "name": ["Ann", ""], "zip": ["", "10115"]}
    assert read_columns(tmp_path / name, columns=["id"]) == (lines, cells)


def test_parquet_rows_are_numbered_across_batches(tmp_path):
    pd.DataFrame({"id": range(1, 5001)}).to_parquet(tmp_path / "a.parquet")
    lines, cells = read_columns(tmp_path / "a.parquet", columns=["id"])
    assert lines == list(map(int, cells["id"])) == list(range(1, 5001))


def test_nested_values_become_columns(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"home": {"street": "Elm"}, "phones": ["1", 2]}\n{"home": "none"}')
    cells = {"home.street": ["Elm", ""], "home": ["", "none"], "phones": ["1\n2", ""]}
    assert read_columns(tmp_path / "a.jsonl", columns=["id"])[1] == cells


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    texts=st.lists(st.text(st.sampled_from('ab ,;"\r\n\\é語]['), max_size=20).map("x{}".format), min_size=1),
    numbers=st.lists(st.floats(allow_nan=False), max_size=9),
    size=st.integers(8, 40),
)
def test_chunk_ends_change_nothing(tmp_path_factory, texts, numbers, size):
    folder, table = tmp_path_factory.mktemp("chunks"), io.StringIO()
    csv.writer(table).writerows([["output"], *([text] for text in texts)])
    rows = [{"output": text} for text in texts]
    lines = "\r\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tailgate.files.lines.BLOCK_BYTES", size)
        assert read(folder, "a.jsonl", lines) == list(enumerate(rows, 1))
        assert [row for _, row in read(folder, "a.csv", table.getvalue())] == rows
        array = json.dumps(texts + numbers, indent=0, ensure_ascii=False)
        assert read(folder, "a.json", array) == [(n, {"output": v}) for n, v in enumerate(texts + numbers, 2)]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("id,output", '2,"A table:\n| id | Output | notes |\n| 1 | 2 | 3 |"'),
        ("output", '"A table:\n| id | Output | notes |"'),
        ("id,output", "2,input | output | notes"),
        ("output", "id | output | notes"),
    ],
)
def test_a_table_inside_a_cell_is_not_the_header(tmp_path, header, row):
    path = tmp_path / "outputs.csv"
    path.write_text(f"{header}\n{header.replace('output', 'first').replace('id', '1')}\n{row}\n")
    outputs = [record["output"] for _, record in read_records(path, columns=["output", "id"])]
    assert len(outputs) == 2 and outputs[0] == "first"
