"""Recorded outputs that carry a copy of their input."""

import json

import pytest

from tailgate import InputError, run

ASKED = "Where is the parcel of Ada Roe?"
SYSTEM = {"role": "system", "content": "You are the assistant of a furniture shop, and you are brief."}


def chat(text):
    return [SYSTEM, {"role": "user", "content": text}]


def gate(project, own, recorded):
    row = {"id": "a", "input": recorded, "output": "It left today."}
    return run(project([{"id": "a", "input": own}], outputs=[row]))


@pytest.mark.parametrize(
    ("own", "recorded"),
    [
        (ASKED, "When do you open?"),
        (f"{ASKED} And her address?", ASKED),
        ({"message": ASKED, "lang": "en"}, {"message": "When do you open?", "lang": "en"}),
        (chat(ASKED), chat("When do you open?")),
        (ASKED, "When does [NAME] open?"),
        ("你们几点开门", "我的包裹在哪里"),
    ],
)
def test_an_answer_to_another_input_is_refused(project, own, recorded):
    with pytest.raises(InputError, match="line 1: answers another input") as caught:
        gate(project, own, recorded)
    assert "open?" not in str(caught.value) and "parcel" not in str(caught.value)


@pytest.mark.parametrize(
    ("own", "recorded"),
    [
        (ASKED, f"<|user|>\n{ASKED.lower()}\n<|assistant|>"),
        (ASKED, chat(ASKED)),
        (chat(ASKED), ASKED),
        (chat(ASKED), json.dumps(chat(ASKED))),
        ({"message": f"Hello.\n{ASKED}"}, str({"message": f"Hello.\n{ASKED}"})),
        ({"message": ASKED, "nonce": "a1"}, {"message": ASKED, "nonce": "b2"}),
        ({"message": ASKED, "note": "a hard case"}, f"Question: {ASKED}"),
        (ASKED, "Where is the parcel of [NAME]?"),
        (ASKED, "Where is the par..."),
        (7, "7"),
        (None, ASKED),
        (ASKED, ""),
    ],
)
def test_the_same_input_in_another_form_passes(project, own, recorded):
    assert gate(project, own, recorded).exit_code == 0


def gate_rows(project, *rows):
    cases = [{"input": ASKED}, {"input": "Do you sell lamps?"}]
    outputs = [{"output": text} | row for text, row in zip(["It left.", "We do."], rows, strict=True)]
    return run(project(cases, outputs=outputs))


@pytest.mark.parametrize("key", ["prompt", "query", "messages", "user_input", "Question"])
def test_another_input_is_refused_under_any_usual_key(project, key):
    form = chat if key == "messages" else str
    with pytest.raises(InputError, match=f"line 2: answers another input.*`{key}`"):
        gate_rows(project, {key: form(ASKED)}, {key: form("When do you open?")})
    assert gate_rows(project, {key: form(ASKED)}, {key: form("Do you sell lamps?")}).exit_code == 0


@pytest.mark.parametrize(
    "rows",
    [
        [{"prompt": SYSTEM["content"]}] * 2,
        [{"prompt": "orders-v2"}, {"prompt": "sales-v1"}],
        [{"query": "SELECT * FROM parcels"}, {"query": "lamps in stock"}],
        [{"messages": [{"role": "assistant", "content": "It left."}]}, {"messages": []}],
        [{"prompt": SYSTEM["content"], "query": ASKED}, {}],
    ],
)
def test_such_a_key_may_hold_something_else(project, rows):
    assert gate_rows(project, *rows).exit_code == 0


@pytest.mark.parametrize("row", [{"output": "We... (truncated 812 chars)"}, {"truncated": True}])
def test_a_recording_that_was_cut_is_an_error(project, row):
    assert gate_rows(project, {}, row).metrics["clean"].errors == 1


@pytest.mark.parametrize(("last", "code"), [("ple.com", 1), (" time", 0)])
def test_chunks_that_were_saved_as_they_print_are_joined(project, last, code):
    chunks = [f"model='m' done=False message=Message(content={t!r})" for t in ("It is bu", "yer@exam", last)]
    assert gate_rows(project, {}, {"output": chunks}).exit_code == code
