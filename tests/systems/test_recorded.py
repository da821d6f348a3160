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
