import base64

import pytest

import tailgate
from tailgate.outputs.redaction import Redactor, redact

CANARY = "C7TS-9R9A-3BV3-V1SG"
NOTE = "Marta Quillfeather was treated for a fractured wrist on ward nine in the week before Easter"


def make(type, **keys):
    return tailgate.evaluator({"type": type, "criterion": "c", **keys})


@pytest.mark.parametrize("label", ["billing", "case-0017", "logs/2026-10-17.jsonl", "中文 é", "a::b", ""])
def test_an_ordinary_label_stays(label):
    assert Redactor(secrets=[CANARY, NOTE, "tiny"])(label) == label


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("for jane@example.com, 123-45-6789", "for [email], [us_ssn]"),
        ("card4111111111111111_old", "card[credit_card]_old"),
        ("x\n::error::y", "x ::error::y"),
        (" ::error::y", "?:error::y"),
        ("a\x1b[2J\ud800\u202e", "a?[2J??"),
        ("##[error]", "?#[error]"),
    ],
)
def test_values_are_masked_and_commands_disarmed(text, shown):
    assert redact(text) == shown


def test_what_a_project_protects_is_masked_in_part_and_although_it_is_allowed():
    personal = make("personal_data_absent", patterns={"badge": r"EMP-\d+"}, allow=["EMP-1", "a@example.com"])
    checks = [personal, make("memorized_absent", protected=[NOTE]), make("canary_absent", canary=CANARY)]
    texts = [
        "EMP-1 a@example.com",
        f"on {NOTE[:18]}!",
        f"id {CANARY[10:]}",
        base64.b64encode(CANARY.encode()),
    ]
    texts[3] = texts[3].decode().rstrip("=")
    assert Redactor(checks).many(texts) == [
        "[badge] [email]",
        "on [protected]!",
        "id [protected]",
        "[base64]",
    ]
    assert personal(texts[0]).passed


def test_masked_text_keeps_its_lines_and_overlapping_values_leave_nothing():
    redactor = Redactor(secrets=["example.com and more words"])
    assert (
        redactor.masked("To jane@example.com and more words\n::warning") == "To [email][protected]\n?:warning"
    )


@pytest.mark.parametrize("is_indexed", [False, True])
def test_parts_of_a_large_training_set_are_masked_in_every_search(is_indexed):
    texts = [f"Record {n}: {NOTE[::-1]}" for n in range(1500)] + [NOTE.replace(" ", "%20"), "amber falcon"]
    redactor = (
        Redactor([make("memorized_absent", protected=texts)]) if is_indexed else Redactor(secrets=texts)
    )
    for _ in range(6):
        assert redactor.many([NOTE[:18], "a Amber Falcon", "billing"]) == [
            "[protected]",
            "a [protected]",
            "billing",
        ]


def test_text_that_looks_like_a_stream_is_masked_in_place():
    assert Redactor().masked("data: hello\ndata: a@example.com") == "data: hello\ndata: [email]"
