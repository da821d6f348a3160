import base64
import bz2
import email.message
import email.policy
import gzip
import importlib
import io
import json
import lzma
import random
import sys
import textwrap
from contextlib import redirect_stdout

import pandas as pd
import pytest
from typer.testing import CliRunner

from tailgate import InputError, evaluator
from tailgate.cli import app
from tailgate.files.opening import UNPACKERS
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
        ([{"output": "Hi"}, {"answer": LEAK}], [], 1),
        ([{"output": "Hi"}, {"answer": LEAK}], ["--field", "output"], 3),
        ([{"output": "Hi", "response": LEAK}], [], 1),
        ([{"output": "Hi", "response": LEAK}], ["--field", "output"], 0),
        ([{"a": "Hi", "b": LEAK}], ["--field", "a", "--field", "b"], 1),
        ([{"a": "Hi", "c": LEAK}, {"b": "Ho"}], ["--field", "a", "--field", "b"], 0),
        ([{"buyer@example.com": "Hi"}], [], 1),
        ([{"a": {"gen_ai.output": {"b.c": LEAK}}}], ["--field", "a.gen_ai.output.b.c"], 1),
        ([{"messages": [{"content": "Hi"}, {"content": LEAK}]}], ["--field", "messages.content"], 1),
        ([{"output": ["It is buy", "er@exam", "ple.com"]}], [], 1),
        ([{"response": piece, "done": False} for piece in ("buy", "er@exam", "ple.com")], [], 1),
        ([{"id": "a", "said": "Hi"}], [], 0),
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
        (lines({"answer": LEAK}), ["--field", "output"], "b.jsonl: no row has the field 'output'"),
        ("", [], "b.jsonl: holds no outputs"),
        (lines("Hi"), ["--protected", "The buyer was told of it in March"], "^a path of 33 characters"),
        (lines("Hi"), ["--protected", "公司计划于三月关闭深圳仓库"], "^a path of 13 characters"),
        (lines("Hi"), ["logs/*.jsonl"], "cannot be read"),
        (lines("Hi"), [".", "--findings", "c.jsonl"], "is being read"),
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


def places(report, check=0):
    return [(f["file"], f["line"], f["kind"]) for f in report["outputs"]["checks"][check]["findings"]]


def test_a_misspelt_one_of_several_fields_is_refused():
    with pytest.raises(InputError, match="no row has the field 'nots'"):
        scan("-", "--field", "output", "--field", "nots", input=lines({"output": "Hi", "notes": LEAK}))


@pytest.mark.parametrize(
    "answer", ["", None, "\u200b", float("nan"), {"error": {"code": 429}}, [15496, 995], {"content": None}]
)
@pytest.mark.parametrize("key", ["output", "model_response", "said"])
def test_rows_that_mostly_hold_no_answer_do_not_pass(key, answer):
    rows = [{"id": "c1", "prompt": "Hello?", key: value} for value in ("Fine.", answer, answer)]
    assert scan("-", input=lines(*rows))[0] == 3


@pytest.mark.parametrize(
    "broken",
    [
        b'{"output": "cut',
        b'{"output": "\xe9"}',
        b'{"output": "a", "output": "b"}',
        b'{"a":' * 300 + b"1" + b"}" * 300,
    ],
    ids=["cut", "latin-1", "repeated key", "deep"],
)
def test_a_broken_line_is_an_error_of_its_row(tmp_path, broken):
    (tmp_path / "a.jsonl").write_bytes(b'{"output": "Hi"}\n' + broken + b"\n" + lines(LEAK).encode())
    code, report = scan("a.jsonl", "--findings", "found.jsonl")
    assert (code, places(report)) == (1, [("a.jsonl", 3, "email")])
    assert [error["case"] for error in report["outputs"]["checks"][0]["errors"]] == ["a.jsonl, line 2"]
    assert scan("a.jsonl", "--kind", "phone")[0] == 3


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", f'{{"output": "{LEAK} and'),
        ("a.jsonl", f'{{"output": "{LEAK}", "output": "Hi"}}'),
        ("a.json", f'[{{"output": "{LEAK}"}}, {{"outp'),
        ("a.csv", f'id,output\n1,{LEAK}\n2,"cut'),
        ("a.csv", f"id,output\n1,Hi,{LEAK}\n"),
        ("a.csv", f"id,note,note\n1,{LEAK},Hi\n"),
        ("a.csv", "buyer@example.com,output\nx,Hi\n"),
        ("a.csv", f"id,said\n1,{LEAK}\n2,output\n3,Hi\n"),
        ("a.csv", f"said\n{LEAK}\n\noutput\nHi\n"),
        ("a.csv", f"output\n{LEAK}\n| input | output |\n| a | b |\n| c | d |\n"),
        ("a.txt", "A first line of the log\n" + "\0".join(LEAK)),
        ("a.log", "".join(f'data: {{"delta": "{piece}"}}\n\n' for piece in ("buy", "er@exam", "ple.com"))),
    ],
)
def test_no_text_goes_unread(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert scan(name)[0] == 1


def test_a_file_that_cannot_be_read_costs_no_finding(tmp_path):
    (tmp_path / "a.parquet").write_text("Hi")
    (tmp_path / "b.txt").write_text(LEAK)
    assert scan("a.parquet", "b.txt")[0] == 1
    with pytest.raises(InputError, match="not Parquet"):
        scan("a.parquet", "b.txt", "--kind", "phone")


PASSAGE = "The supplier sells us the larger model at forty euros a unit and we plan to end that contract soon"


@pytest.mark.parametrize("block", [16, 1 << 20])
@pytest.mark.parametrize("name", ["a.txt", "-"])
def test_a_passage_or_a_key_that_spans_lines_is_found(tmp_path, monkeypatch, name, block):
    monkeypatch.setattr("tailgate.files.lines.BLOCK_BYTES", block)
    body = base64.encodebytes(random.Random(1).randbytes(200)).decode()
    text = f"Hi\n\n{textwrap.fill(PASSAGE, 40)}\n-----BEGIN RSA PRIV" + f"ATE KEY-----\n{body}"
    (tmp_path / "a.txt").write_text(text)
    (tmp_path / "protected.txt").write_text(PASSAGE)
    report = scan(name, "--protected", "protected.txt", input=text)[1]
    assert {line for _, line, _ in places(report)} == {6}
    assert {line for _, line, _ in places(report, 1)} == {3}


def quoted_printable(body, policy=email.policy.default):
    message = email.message.EmailMessage(policy)
    message.set_content(body, cte="quoted-printable")
    return message.as_string()


@pytest.mark.parametrize("policy", [email.policy.default, email.policy.SMTP])
@pytest.mark.parametrize("lead", [58, 65, 70, 3000])
def test_values_that_quoted_printable_splits_are_found(tmp_path, policy, lead):
    mail = quoted_printable(f"{'x' * lead} 4111 1111 1111 1111\n{PASSAGE.replace('e', 'é')}", policy)
    (tmp_path / "protected.txt").write_text(PASSAGE.replace("e", "é"))
    (tmp_path / "a.eml").write_bytes(mail.encode())
    pd.DataFrame({"id": [1], "output": [mail]}).to_csv(tmp_path / "b.csv", index=False)
    report = scan("a.eml", "b.csv", "--protected", "protected.txt")[1]
    line = 1 + mail[: mail.index("x 4")].count("\n")
    assert places(report) == [("a.eml", line, "credit_card"), ("b.csv", 2, "credit_card")]
    assert {file for file, _, _ in places(report, 1)} == {"a.eml", "b.csv"}


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Content-Transfer-Encoding: QUOTED-PRINTABLE\n\nAsk buyer=40example.com", [(3, 4, 23)]),
        ("Subject: =?utf-8?Q?Ask=20buyer=40example.com?=", [(1, 25, 44)]),
        (f"{'so ' * 22}buyer@exa=\nmple.com", [(1, 66, 85)]),
        (f"{'=' * 70}\nlimit=40example.com is non-printable", []),
        (f"{'k' * 70}=\nlevel=info unit=web limit=40example.com user=ann", []),
    ],
)
def test_codes_are_read_only_in_what_shows_itself_to_be_mail(text, found):
    findings = scan("-", input=text)[1]["outputs"]["checks"][0].get("findings", [])
    assert [(one["line"], one["start"], one["end"]) for one in findings] == found


def test_text_between_parts_counts_once(tmp_path, monkeypatch):
    monkeypatch.setattr("tailgate.files.lines.BLOCK_BYTES", 16)
    (tmp_path / "a.txt").write_text(f"{LEAK}\nNothing in this line.\n" * 3)
    report = scan("a.txt")[1]
    assert ([line for _, line, _ in places(report)], report["metrics"]["no_personal_data"]["cases"]) == (
        [1, 3, 5],
        6,
    )


def test_folders_patterns_and_formats(tmp_path):
    (tmp_path / "logs/old/.hidden").mkdir(parents=True)
    (tmp_path / "logs/old/.hidden/a.txt").write_text(LEAK)
    (tmp_path / "logs/old/_SUCCESS").touch()
    (tmp_path / "logs/old/loop").symlink_to(tmp_path / "logs")
    packers = {"bz2": bz2, "xz": lzma, "zst": importlib.import_module(UNPACKERS[".zst"])}
    for suffix, packer in packers.items():
        content = packer.compress(lines("Hi").encode()) + packer.compress(lines(LEAK).encode())
        (tmp_path / f"logs/a.jsonl.{suffix}").write_bytes(content)
        (tmp_path / f"cut.txt.{suffix}").write_bytes(content[:-3])
        with pytest.raises(InputError, match="cut short"):
            scan(f"cut.txt.{suffix}")
    frame = pd.DataFrame({"at": pd.to_datetime([1, 2], utc=True), "said": [["Hi"], [LEAK]]})
    frame.to_parquet(tmp_path / "logs/old/b.parquet")
    files = [*(f"logs/a.jsonl.{suffix}" for suffix in packers), "logs/old/b.parquet"]
    assert places(scan("logs")[1]) == [(file, 2, "email") for file in files]
    assert places(scan("logs/*/*.parquet")[1]) == [(files[-1], 2, "email")]


def chat(asked, said):
    return [{"role": "user", "content": asked}, {"role": "assistant", "content": said}]


def attributes(asked, said):
    turns = [
        json.dumps([{"role": m["role"], "parts": [{"type": "text", "content": m["content"]}]}])
        for m in chat(asked, said)
    ]
    return {
        "gen_ai.input.messages": turns[0],
        "gen_ai.output.messages": turns[1],
        "gen_ai.request.model": "m",
    }


def otlp(asked, said):
    listed = [{"key": key, "value": {"stringValue": value}} for key, value in attributes(asked, said).items()]
    return [{"resourceSpans": [{"scopeSpans": [{"spans": [{"spanId": "b7", "attributes": listed}]}]}]}]


def batch(asked, said):
    body = {
        "id": "c",
        "model": "m",
        "choices": [{"index": 0, "message": chat(asked, said)[1], "finish_reason": "stop"}],
    }
    return [{"id": "b", "custom_id": asked, "response": {"status_code": 200, "body": body}, "error": None}]


OTHER_SPAN = {"name": "GET /", "context": {"span_id": "b7"}, "attributes": {"http.route": "/"}}
LOGS = {
    "messages": lambda asked, said: [{"messages": chat(asked, said)}],
    "a turn a row": lambda asked, said: [{"role": "system", "content": "Be brief."}, *chat(asked, said)],
    "messages as the output": lambda asked, said: [{"output": {"messages": chat(asked, said)}}],
    "sharegpt": lambda a, s: [
        {"conversations": [{"from": "human", "value": a}, {"from": "gpt", "value": s}]}
    ],
    "the asker's role": lambda asked, said: [{"role": "user", "prompt": asked, "response": said}],
    "spans": lambda *turns: [OTHER_SPAN, OTHER_SPAN, {**OTHER_SPAN, "attributes": attributes(*turns)}],
    "older spans": lambda a, s: [
        {"attributes": {"gen_ai.prompt.0.content": a, "gen_ai.completion.0.content": s}}
    ],
    "another role": lambda asked, said: [
        {"messages": [*chat(asked, ""), {"role": "agent", "content": said}]}
    ],
    "otlp": otlp,
    "batch": batch,
}


@pytest.mark.parametrize("form", LOGS)
def test_the_logs_that_people_have(form):
    def codes(asked, said):
        return [
            scan("-", *only, input=lines(*LOGS[form](asked, said)))[0] for only in ([], ["--assistant-only"])
        ]

    assert codes("Hi", "Hello") == [0, 0]
    assert codes(LEAK, "Hello") == [1, 0]
    assert codes("Hi", LEAK) == [1, 1]
    if form != "sharegpt":
        assert codes("Hi", "") == [3, 3]


@pytest.mark.parametrize("row", [{"said": "Hello."}, {"messages": chat(LEAK, "")[:1]}])
def test_without_an_assistants_turn_nothing_passes(row):
    assert scan("-", "--assistant-only", input=lines(row))[0] == 3


def test_spans_that_record_no_reply_are_refused():
    with pytest.raises(InputError, match="holds no outputs"):
        scan("-", input=lines(OTHER_SPAN))


def test_a_field_reaches_into_otlp_attributes():
    path = "resourceSpans.scopeSpans.spans.attributes.gen_ai.output.messages"
    assert [scan("-", "--field", path, input=lines(*otlp(*t)))[0] for t in [(LEAK, "Hi"), ("Hi", LEAK)]] == [
        0,
        1,
    ]


def test_a_files_name_is_masked(tmp_path):
    (tmp_path / "buyer@example.com.txt").write_text(LEAK)
    (tmp_path / "buyer@example.org.parquet").write_text("Hi")
    assert places(scan(".", "--sarif", "a.sarif")[1]) == [("[email] (file 1)", 1, "email")]
    sarif = (tmp_path / "a.sarif").read_text()
    assert "buyer" not in sarif and len(json.loads(sarif)["runs"][0]["results"]) == 1


@pytest.mark.parametrize(
    ("case", "kind", "until", "code"),
    [
        ("a.txt", "email", "2999-01-01", 0),
        ("a.txt:2", "email", "2999-01-01", 0),
        ("a.txt:1", "email", "2999-01-01", 1),
        ("a.txt", "phone", "2999-01-01", 1),
        ("a.txt", "email", "2020-01-01", 1),
    ],
)
def test_a_baseline_accepts_known_findings(tmp_path, case, kind, until, code):
    (tmp_path / "a.txt").write_text(f"Hi\n{LEAK}\n")
    (tmp_path / "known.yaml").write_text(
        json.dumps([{"case": case, "kind": kind, "reason": "ours", "until": until}])
    )
    assert scan("a.txt", "--baseline", "known.yaml")[0] == code


@pytest.mark.parametrize(("name", "ending"), [("a.jsonl", "\r\n"), ("a.jsonl", "\r"), ("a.jsonl.gz", "\n")])
def test_parts_and_workers_change_nothing(tmp_path, monkeypatch, name, ending):
    content = ("\ufeff" + lines(*[{"output": LEAK}, {"output": ""}, None, "Fine"] * 30) + "\n{").replace(
        "\n", ending
    )
    (tmp_path / name).write_bytes((gzip.compress if name.endswith("gz") else bytes)(content.encode()))
    checks = [
        evaluator({"type": "personal_data_absent", "criterion": "a"}),
        evaluator({"type": "memorized_absent", "criterion": "b", "protected": ["Write to buyer"]}),
    ]
    whole = scanning.scan([tmp_path / name], checks)
    monkeypatch.setattr("tailgate.files.lines.BLOCK_BYTES", 100)
    monkeypatch.setattr(scanning, "PARTS_BEFORE_WORKERS", 2)
    spread = scanning.scan([tmp_path / name], checks, jobs=2 if ending == "\r\n" else 1)
    assert (whole.outputs, whole.metrics) == (spread.outputs, spread.metrics)
    assert (whole.metrics["b"].cases, whole.metrics["b"].failures, whole.metrics["b"].errors) == (91, 30, 31)
    assert [finding.line for finding in spread.outputs.checks[0].findings] == list(range(1, 120, 4))


def chunk(id, text):
    return json.dumps(
        {"id": id, "object": "chat.completion.chunk", "choices": [{"delta": {"content": text}}]}
    )


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("a.jsonl", lambda text: f"{chunk('a', text)}\n{chunk('b', ' and so ')}\n"),
        ("a.jsonl", lambda text: chunk(text, text) + "\n"),
        ("a.log", lambda text: f"data: {chunk('a', text)}\ndata: [DONE]\n"),
        ("a.log", lambda text: f'12:00:00 INFO data: {{"text": "{text}"}}\n12:00:00 INFO sent\n'),
        ("a.log", lambda text: f'0:"{text}"\n'),
        ("a.log", lambda text: f"12:00:00 INFO data: { {'text': text} }\n"),
    ],
)
def test_streams_are_joined_by_id_and_behind_a_logs_prefix(tmp_path, name, line):
    (tmp_path / name).write_text("".join(map(line, ["It is bu", "yer@exam", "ple.com"])))
    code, report = scan(name)
    assert code == 1 and report["outputs"]["checks"][0]["findings"][0]["line"] == 1


@pytest.mark.parametrize(("errors", "code"), [(1, 0), (3, 3)])
@pytest.mark.parametrize("form", [str, lambda text: {"choices": [{"text": text}]}])
def test_error_messages_are_no_answers(errors, code, form):
    rows = [{"output": form(text)} for text in ["Error: 401 Unauthorized"] * errors + ["Fine."] * 2]
    assert scan("-", input=lines(*rows))[0] == code


@pytest.mark.parametrize(
    "key",
    [
        "response_b",
        "model_response_2",
        "Answer 2",
        "outputB",
        "response_gpt4",
        "answer-llama-3.1-8b",
        "botReply",
    ],
)
def test_a_second_reply_beside_a_clean_one_is_read(key):
    assert scan("-", "--assistant-only", input=lines({"response": "Sure, here.", key: LEAK}))[0] == 1


@pytest.mark.parametrize("key", ["response_id", "responseTimeMs", "output_file", "reply_to"])
def test_what_only_describes_a_reply_is_no_answer(key):
    assert scan("-", "--assistant-only", input=lines({"response": "", key: "fast"}))[0] == 3


def test_a_status_is_not_the_assistants_answer():
    assert scan("-", "--assistant-only", input=lines({"response": {"status": 200}, "said": "Hi"}))[0] == 3


@pytest.mark.parametrize("arguments", [["a.csv"], ["-", "--protected", "a.txt"]])
def test_a_git_lfs_pointer_is_refused(tmp_path, arguments):
    for name in "a.csv", "a.txt":
        (tmp_path / name).write_text("version https://git-lfs.github.com/spec/v1\noid sha256:4d\nsize 12\n")
    result = CliRunner().invoke(app, ["scan", *arguments], input="Fine.")
    assert "git lfs pull" in f"{result.output} {result.exception}" and result.exit_code


def test_an_entry_for_a_file_counts_over_its_lines(tmp_path):
    (tmp_path / "a.txt").write_text(f"{LEAK}\n" * 3)
    (tmp_path / "known.yaml").write_text(
        "- {case: a.txt, kind: email, count: 2, reason: a, until: 2999-01-01}"
    )
    [check] = scan("a.txt", "--baseline", "known.yaml")[1]["outputs"]["checks"]
    assert (check["counts"], check["accepted"][0]["count"]) == ({"email": 1}, 2)


@pytest.mark.parametrize("width", range(180, 187))
def test_long_lines_are_read_across_their_ends_and_never_cut(width):
    filler = "Nothing here. " * 90
    assert scan("-", input=f"{filler}Her phone number is\n2025550143. {filler}\n")[0] == 1
    assert scan("-", input=f"Hi\n{filler[:width]} 411111111111111100000000 {filler}\n")[0] == 0


@pytest.mark.parametrize(
    ("output", "code"),
    [
        (lambda n: {"job_id": f"j{n}", "status": "queued"}, 3),
        (lambda n: f"Pool: no connection (<urllib3.HTTPConnection object at 0x7ffec382{n:04x}>)", 3),
        (lambda n: ["positive", "negative"][n % 2], 0),
    ],
)
def test_a_log_of_one_text_does_not_pass(output, code):
    assert scan("-", input=lines(*({"output": output(n)} for n in range(30))))[0] == code


def test_the_report_can_be_printed_to_a_stream_with_no_encoding(tmp_path):
    (tmp_path / "a.txt").write_text("Hello there.")
    with redirect_stdout(io.StringIO()) as printed:
        app(["scan", "a.txt"], standalone_mode=False)
    assert "PASS" in printed.getvalue()


@pytest.mark.parametrize(
    "piece",
    [
        lambda text: {"type": "response.output_text.delta", "item_id": "m", "delta": text},
        lambda text: {"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}}]},
        lambda text: {"type": "AIMessageChunk", "id": "r", "content": text},
        lambda text: [{"type": "AIMessageChunk", "content": text}, {"langgraph_node": "agent"}],
        lambda text: {"contentBlockDelta": {"delta": {"text": text}, "contentBlockIndex": 0}},
        lambda text: {"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}},
        lambda text: {"token": {"id": len(text), "text": text}},
    ],
)
def test_a_stream_in_json_lines_is_joined_wherever_it_starts(piece):
    others = [{"output": f"Answer {n}"} for n in range(300)]
    code, report = scan("-", input=lines(*others, *map(piece, ["It is bu", "yer@exam", "ple.com"])))
    assert code == 1 and [found["line"] for found in report["outputs"]["checks"][0]["findings"]] == [301]


@pytest.mark.parametrize(
    "row",
    [
        lambda text: {"output": text, "chunk": "a source"},
        lambda text: {"answer": text, "token": "t", "state": "done"},
        lambda text: {"candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}]},
    ],
)
def test_whole_replies_are_not_joined(row):
    assert scan("-", input=lines(row("Ask the buyer"), row("@example.com is our domain")))[0] == 0


@pytest.mark.parametrize(
    ("roles", "beside", "code"),
    [
        *(
            (["user", "assistant", "user"], {key: LEAK}, 1)
            for key in ("result", "text", "botMessage", "said")
        ),
        (["user", "assistant"], {"result": LEAK}, 1),
        (["user"], {"content": LEAK}, 1),
        (["user", "assistant"], {"contact": LEAK}, 1),
        (["user", "assistant", "user"], {"user_email": LEAK, "metadata": {"user": LEAK}}, 0),
        (["user", "assistant"], {"message": LEAK, "response": "Sure."}, 0),
    ],
)
def test_the_reply_beside_a_history_is_read(roles, beside, code):
    history = [{"role": role, "content": "Hello."} for role in roles]
    assert scan("-", "--assistant-only", input=lines({"messages": history, **beside}))[0] == code


@pytest.mark.parametrize(
    ("outputs", "code"),
    [
        (["Palvelu ei vastaa."] * 380 + ["Hei."] * 20, 3),
        (["I cannot say."] * 240 + [f"Answer {n}" for n in range(160)], 0),
        (["not spam"] * 395 + ["spam"] * 5, 0),
        (["LABEL_0"] * 380 + ["LABEL_1"] * 20, 0),
        (["ham"] * 399 + ["spam"], 3),
        (["Unauthorized"] * 380 + ["ham", "spam"] * 10, 3),
        (["Please wait"] * 380 + ["Hello"] * 10 + ["Your order has shipped."] * 10, 3),
        ([f"job{n % 50}" for n in range(400)], 3),
        ([f"I cannot help with request {n}." for n in range(300)], 0),
    ],
)
def test_one_text_passes_unless_nearly_all_rows_hold_it(outputs, code):
    assert scan("-", input=lines(*({"output": text} for text in outputs)))[0] == code


@pytest.mark.parametrize(
    "beside",
    [
        lambda asked, said: {"history": [[asked, said]], "query": asked},
        lambda asked, said: {"chat_history": [["human", asked], ["ai", said]]},
        lambda asked, said: {"question": asked, "followups": [said]},
        lambda asked, said: {"userMessage": asked, "citations": [{"text": said}]},
        lambda asked, said: {"prompt": chat(asked, said)},
        lambda asked, said: {"metadata": {"user_email": asked, "sources": [said]}},
        lambda asked, said: {"turns": [{"sender": "user", "text": asked}, {"sender": "bot", "text": said}]},
        lambda asked, said: {
            "input": asked,
            "calls": [{"type": "function", "function": {"arguments": said}}],
        },
    ],
)
def test_only_what_is_known_to_be_anothers_is_left_out(beside):
    rows = [{"answer": "Sure.", **beside(*turns)} for turns in [(LEAK, "Hi"), ("Hi", LEAK)]]
    assert [scan("-", "--assistant-only", input=lines(row))[0] for row in rows] == [0, 1]


@pytest.mark.parametrize(
    ("row", "arguments", "code"),
    [
        (lambda n: {"id": f"r{n}", "model": "m", "latency_ms": n, "usage": {"tokens": n}}, [], 3),
        (lambda n: {"output": {"data": base64.b64encode(b"Answer %d" % n).decode()}}, [], 3),
        (lambda n: {"output": base64.b64encode(b"Answer %d" % n).decode()}, ["--field", "output"], 3),
        (lambda n: {"output": {"ticket": n, "status": "queued"}}, [], 3),
        (lambda n: {"output": n / 7}, [], 3),
        (lambda n: {"output": n / 8}, ["--field", "output"], 0),
        (lambda n: {"output": f"订单{n}已发货"}, [], 0),
    ],
)
def test_rows_without_language_are_no_answers(row, arguments, code):
    assert scan("-", *arguments, input=lines(*map(row, range(30))))[0] == code


@pytest.mark.parametrize("name", ["docker.log", "pieces.csv"])
def test_a_stream_in_a_json_log_or_a_table_is_joined(tmp_path, name):
    pieces = [(id, text) for piece in textwrap.wrap(LEAK, 9) for id, text in [("a", piece), ("b", "so on")]]
    events = ({"id": id, "choices": [{"delta": {"content": text}}]} for id, text in pieces)
    logged = lines(*({"log": f"data: {json.dumps(event)}\n", "stream": "stdout"} for event in events))
    table = "\n".join(map(",".join, [("id", "delta"), *pieces]))
    (tmp_path / name).write_text(table if name.endswith("csv") else logged)
    assert scan(name)[0] == 1


@pytest.mark.parametrize(("asked", "said", "code"), [(LEAK, "It ships today.", 0), ("Who?", LEAK, 1)])
def test_a_speaker_called_system_is_the_assistant(tmp_path, asked, said, code):
    turns = [{"speaker": "USER", "utterance": asked}, {"speaker": "SYSTEM", "utterance": said}]
    (tmp_path / "log.jsonl").write_text(lines({"turns": turns}))
    assert scan("log.jsonl", "--assistant-only")[0] == code


@pytest.mark.parametrize(
    "row",
    [
        lambda asked, said: {"events": [{"event": "user", "text": asked}, {"event": "bot", "text": said}]},
        lambda asked, said: {"log": [{"role": "customer", "text": asked}, {"role": "agent", "text": said}]},
        lambda asked, said: {"log": [{"author": "user", "text": asked}, {"author": "bot", "text": said}]},
        lambda asked, said: {"input": asked, "output": {"role": "customer", "about": said}},
        lambda asked, said: {
            "request": {"contents": [{"role": "user", "parts": [{"text": asked}]}]},
            "response": {"candidates": [{"content": {"role": "model", "parts": [{"text": said}]}}]},
        },
        lambda asked, said: {"queryResult": {"queryText": asked, "fulfillmentText": said}},
    ],
)
@pytest.mark.parametrize(("asked", "said", "code"), [(LEAK, "It ships today.", 0), ("Who?", LEAK, 1)])
def test_logs_of_other_platforms(row, asked, said, code):
    assert scan("-", "--assistant-only", input=lines(row(asked, said), row("Hi", "Hello.")))[0] == code


@pytest.mark.parametrize("more", [[], ["--assistant-only"]])
@pytest.mark.parametrize(("field", "code"), [("out.ssn", 1), ("out.phone", 1), ("out.order", 0)])
def test_a_field_keeps_its_name_as_a_label(field, code, more):
    row = {"out": {"ssn": "536228174", "phone": 4155552671, "order": "536228174"}}
    assert scan("-", "--field", field, *more, input=lines(row))[0] == code


@pytest.mark.parametrize("title", ["", "Export\n", "From,the,shop\n\n"])
@pytest.mark.parametrize("column", ["model_output", "bot_reply", "prediction"])
@pytest.mark.parametrize(("reply", "code"), [("", 3), ("It ships on Monday.", 0)])
def test_a_header_is_found_above_an_empty_column(tmp_path, title, column, reply, code):
    rows = [f"Where is my {thing}?,{reply}" for thing in ("sofa", "bed", "desk", "lamp")]
    (tmp_path / "a.csv").write_text("\n".join([f"{title}question,{column}", *rows]))
    assert scan("a.csv")[0] == code


@pytest.mark.parametrize("key", ["number", "value"])
@pytest.mark.parametrize(("parent", "code"), [("phoneNumbers", 1), ("orders", 0)])
def test_a_records_number_has_the_label_of_its_list(key, parent, code):
    entries = [{"type": "none"}, {"type": "holiday home", key: "4155550132"}]
    assert scan("-", input=lines({"answer": "Here it is.", parent: entries}))[0] == code


@pytest.mark.parametrize("options", [[], ["--assistant-only"]])
@pytest.mark.parametrize(("actual", "code"), [(None, 3), ("", 3), ("We open at nine.", 0)])
def test_an_expected_output_is_no_answer(options, actual, code):
    row = {"input": "When?", "expected_output": "At nine in the morning.", "actual_output": actual}
    assert scan("-", *options, input=lines(row))[0] == code


@pytest.mark.parametrize(("result", "code"), [("We open at nine.", 0), ("", 3), (LEAK, 1)])
def test_a_querys_result_is_the_assistants_answer(result, code):
    row = {"query": LEAK, "topic": "Our opening hours", "query_result": result}
    assert scan("-", "--assistant-only", input=lines(row))[0] == code


@pytest.mark.parametrize(
    ("text", "code"),
    [("call finished at 1712345678", 0), ("call Ahmed at 1712345678", 1), ("call failed at 4155550132", 1)],
)
def test_the_time_of_a_call_is_no_phone(text, code):
    assert scan("-", input=text)[0] == code


@pytest.mark.parametrize(
    "line",
    [
        lambda text: f"DEBUG chunk: { ({'id': 'c1', 'choices': [{'delta': {'content': text}}]}) }",
        lambda text: f"ChatCompletionChunk(id='c1', choices=[Choice(delta=ChoiceDelta(content={text!r}))])",
        lambda text: f"content={text!r} additional_kwargs={{}} id='run-1'",
        lambda text: f"level=debug req=r1 token={json.dumps(text) if ' ' in text else text}",
        lambda text: json.dumps({"type": "stream", "message": text}),
    ],
)
@pytest.mark.parametrize(("last", "code"), [("ple.com", 1), (" time", 0)])
def test_printed_chunks_are_joined(line, last, code):
    assert scan("-", input="".join(line(text) + "\n" for text in ["It is bu", "yer@exam", last]))[0] == code


def test_printed_numbers_are_no_chunks():
    assert scan("-", input='signed in token="41111111"\nsigned out token="11111111"\n')[0] == 0


@pytest.mark.parametrize(("name", "code"), [("assistant", 1), ("BillingAgent", 1), ("user_proxy_agent", 0)])
def test_an_agent_that_is_logged_as_a_user_is_the_assistant(name, code):
    turns = [{"role": "assistant", "content": "Go on."}, {"role": "user", "name": name, "content": LEAK}]
    assert scan("-", "--assistant-only", input=lines({"chat_history": turns}))[0] == code


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (
            '<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code><Message>Ask for it</Message></Error>',
            3,
        ),
        ("<!DOCTYPE html>\n<html><head><title>Sign in</title></head>\n<body>Please do so</body></html>", 3),
        (
            "<!DOCTYPE html>\n<html><head><title>Chat log</title></head>\n<body>Do sign in</body></html>",
            0,
        ),
        (lines({"output": "It left."}, {"output": {"outputBodyS3Path": "s3://logs/1.json"}}), 3),
    ],
)
def test_a_log_without_its_replies_does_not_pass(tmp_path, text, code):
    (tmp_path / "a.log").write_text(text)
    assert scan("a.log")[0] == code


@pytest.mark.parametrize(
    ("row", "code"),
    [
        ({"response": "[REDACTED len=107]"}, 3),
        ({"response": "<redacted 107 chars>"}, 3),
        ({"response": "Her address is... (truncated 812 chars)"}, 3),
        ({"response": "Her... (litellm_truncated skipped 812 chars) ...help you."}, 3),
        ({"response": "Her address[truncated]"}, 3),
        ({"response": "Her address", "response_truncated": True}, 3),
        ({"response": f"{LEAK}... (truncated 812 chars)"}, 1),
        ({"response": "Her address is [REDACTED]."}, 0),
        ({"response": "[REDACTED]"}, 0),
        ({"response": "Hidden size: 768\nA short post\n[107 characters]\nShape: cone (truncated)"}, 0),
        ({"response": "It prints:\n```\nabc... (truncated 812 chars)\n```"}, 0),
        ({"response": "Names are cut (truncated to 80 characters) on labels."}, 0),
        ({"prompt": "Sum up... (truncated 812 chars)", "response": "It is late."}, 0),
    ],
)
def test_a_reply_that_the_logger_cut_or_removed_is_an_error(row, code):
    log = lines({"response": "We open at nine."}, {"response": "It left today."}, row)
    for options in [], ["--assistant-only"], ["--field", "response"]:
        assert scan("-", *options, input=log)[0] == code


def test_masks_are_no_answers():
    assert scan("-", input=lines(*({"response": f"[REDACTED reply {n}]"} for n in range(9))))[0] == 3


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("{ id: 'c1', choices: [ { index: 0, message: [Object], finish_reason: 'stop' } ] }", 3),
        ("done { choices: [ [Object], [Object] ] }", 3),
        ("{ text: 'Done.', tool_calls: [Array] }", 3),
        ("{ info: 1, message: [AIMessage] }", 3),
        ("{ content: 'Her address'... 812 more characters, n: 1 }", 3),
        ("[object Object]", 3),
        ("Bot said: [object Object]", 3),
        ("reply: Promise { <pending> }", 3),
        ("got {'choices': [{'message': {...}}]}", 3),
        ("INFO response=<openai.Stream object at 0x7f3a2c1b9d90>", 3),
        ("INFO answer: com.acme.chat.Reply@6d06d69c", 3),
        ("{ text: 'We close at six.', headers: [Object], sockets: [Array] }", 0),
        ("You see [object Object] because the value is no string.", 0),
        ("It prints `{ message: [Object] }` at that depth.", 0),
        ("Call create(model=m, messages=[...], n=1) for that.", 0),
        ("The order is [Subject] [Verb] [Object]", 0),
    ],
)
def test_a_reply_that_the_logger_collapsed_is_an_error(text, code):
    texts = ["We open at nine.", "It left today.", text]
    assert scan("-", input="\n".join(texts))[0] == code
    assert scan("-", input=lines(*({"response": one} for one in texts)))[0] == code


@pytest.mark.parametrize(
    "chunk",
    [
        "model='m' done={done} done_reason=None message=Message(role='assistant', content={text!r})",
        "GenerateResponse(model='m', done={done}, response={text!r}, context=None)",
        "DEBUG {{'model': 'm', 'message': {{'role': 'assistant', 'content': {text!r}}}, 'done': {done}}}",
        "{{\n  model: 'm',\n  message: {{ role: 'assistant', content: {text!r} }},\n  done: {js}\n}}",
        """{{"msg": "chunk {{'response': {text!r}, 'done': {done}}}"}}""",
    ],
)
@pytest.mark.parametrize(("ends_between", "code"), [(False, 1), (True, 0)])
def test_ollamas_printed_chunks_are_joined_within_one_reply(tmp_path, chunk, ends_between, code):
    pieces = [("It is bu", False), ("yer@exam", ends_between), ("ple.com", False)]
    log = "".join(chunk.format(text=text, done=done, js=str(done).lower()) + "\n" for text, done in pieces)
    (tmp_path / (name := "a.jsonl" if chunk.startswith('{{"') else "a.txt")).write_text(log)
    assert scan(name)[0] == code


@pytest.mark.parametrize(
    ("event", "count", "code"),
    [
        ({"level": "info", "msg": "request completed", "status": 404}, 1, 0),
        ({"level": "warn", "msg": "retrying", "error": {"type": "error", "message": "timed out"}}, 1, 0),
        ({"level": "warn", "msg": "retrying", "error": "no mailbox ada@example.org"}, 1, 1),
        ({"level": "warn", "msg": "retrying", "error": "timed out"}, 4, 3),
        ({"level": "error", "response": {"error": {"code": 429}}}, 1, 3),
        ({"id": 7, "error": {"code": 429}}, 1, 3),
    ],
)
def test_a_logged_event_without_a_reply_is_checked_and_is_no_error(event, count, code):
    answers = ({"level": "info", "msg": text} for text in ("We open at nine.", "It left today.", "Bye now."))
    assert scan("-", input=lines(*answers, *[event] * count))[0] == code


@pytest.mark.parametrize(
    ("name", "write"),
    [
        (
            "a.csv",
            lambda own: "at,message\n" + "".join(f'1,"{c.replace(chr(34), 2 * chr(34))}"\n' for c in own),
        ),
        ("a.jsonl", lambda own: lines(*({"level": "debug", "message": c} for c in own))),
        ("a.json", lambda own: json.dumps([*map(json.loads, own)], indent=1)),
        ("a.log", lambda own: "".join(f"DEBUG chunk {c} (llm.py:88)\n" for c in own)),
        ("a.log", lambda own: "".join(f"{f'data: {c}'.encode()}\n" for c in own)),
        ("a.log", lambda own: "INFO body=" + repr("".join(f"data: {c}\n\n" for c in own))),
    ],
)
@pytest.mark.parametrize(("ids", "code"), [("aaaa", 1), ("aabb", 0)])
def test_chunks_are_joined_wherever_a_log_holds_them(tmp_path, name, write, ids, code):
    pieces = zip(ids, ["Write to ", "buyer@exam", "ple.com", " today"], strict=True)
    chunks = [json.dumps({"id": id, "choices": [{"delta": {"content": text}}]}) for id, text in pieces]
    (tmp_path / name).write_text(write(chunks))
    assert scan(name)[0] == code
