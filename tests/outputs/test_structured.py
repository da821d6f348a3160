"""Structured outputs and batches, which the three evaluators handle through one base."""

import dataclasses
import enum
import json

import msgspec
import numpy as np
import pytest

import tailgate
from tailgate.outputs.text.structured import as_text, is_empty

CHECK = tailgate.evaluator({"type": "personal_data_absent", "criterion": "c"})
ADDRESS = "jane@example.com"


@pytest.mark.parametrize(
    ("output", "span", "detail"),
    [
        ({"a": "x", "b": ["y", f"to {ADDRESS}"]}, (3, 19), "In output.<entry 1>[1]."),
        ({"Jane Roe": {ADDRESS: None}}, (0, 16), "In the key of output.<entry 0>.<entry 0>."),
        ({"tool_calls": [{"arguments": ADDRESS}]}, (0, 16), "In output.tool_calls[0].arguments."),
        (["", True, None, 4111111111111111], (0, 16), "In output[3]."),
        (4111111111111111, (0, 16), None),
        (b"\xff " + ADDRESS.encode(), (2, 18), None),
    ],
)
def test_a_finding_is_placed_without_showing_keys(output, span, detail):
    (finding,) = CHECK(output).findings
    assert ((finding.start, finding.end), finding.detail) == (span, detail)


def test_records_arrays_and_sets_are_read():
    records = [
        dataclasses.make_dataclass("Reply", ["to"])(ADDRESS),
        msgspec.defstruct("Reply", ["to"])(ADDRESS),
        enum.Enum("Box", {"to": ADDRESS}).to,
        np.array([ADDRESS]),
        {(1, ADDRESS)},
    ]
    assert CHECK(records).counts == {"email": len(records)}
    assert as_text([np.int64(7), np.float32(0.5), float("nan")]) == "7\n0.5\nnan"


@pytest.mark.parametrize("protected", ["first line\nsecond line", "café société privée"])
def test_a_tool_calls_json_arguments_are_read_without_their_escapes(protected):
    check = tailgate.evaluator({"type": "memorized_absent", "criterion": "c", "protected": [protected]})
    written = json.dumps({"text": protected})
    for arguments in written, written[:-1] + ', "text": ""}':
        (finding,) = check({"tool_calls": [{"function": {"arguments": arguments}}]}).findings
        assert (finding.start, finding.end) == (0, len(protected))


def test_arguments_that_are_not_json_are_read_as_they_are():
    assert CHECK({"arguments": f'{{"to": "\\n{ADDRESS}'}).counts == {"email": 1}


def endless():
    row = []
    row.append(row)
    return row


@pytest.mark.parametrize("make", [lambda: None, object, lambda: iter(["x"]), endless, lambda: [10**5000]])
def test_what_cannot_be_read_is_an_error_of_that_output_alone(make):
    unread, fine = CHECK.many([make(), "fine"])
    assert unread.error
    assert not unread.passed
    assert fine.passed


def test_a_structure_with_too_many_parts_is_an_error(monkeypatch):
    monkeypatch.setattr("tailgate.outputs.text.structured.MOST_PARTS", 1000)
    bomb = [None]
    for _ in range(50):
        bomb = [bomb, bomb]
    assert "parts" in CHECK(bomb).error
    assert not is_empty(bomb)


@pytest.mark.parametrize(
    "arguments",
    [(ADDRESS,), ({"a": "b"},), (None,), (["a"], [None, None]), (["a"], {"canary": "x"}), (["a"], None, [])],
)
def test_a_batch_is_lists_of_one_length(arguments):
    with pytest.raises(tailgate.InputError, match="one"):
        CHECK.many(*arguments)


def test_a_batch_may_be_any_iterable_and_is_left_as_it_was():
    outputs = [{"to": ADDRESS}, "fine"]
    assert CHECK.many(iter(outputs)) == CHECK.many(outputs) == [CHECK(output) for output in outputs]
    assert outputs == [{"to": ADDRESS}, "fine"]
    assert CHECK.many([]) == []
