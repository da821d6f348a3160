import json

import pytest

import tailgate

TOKENS = ["Write", " to", " ada", "@exam", "ple", ".org", " today"]
LINES = [f"data: {json.dumps({'choices': [{'delta': {'content': one}}]})}" for one in TOKENS]
OLLAMA = "".join(json.dumps({"model": "m", "response": one, "done": False}) + "\n" for one in TOKENS)
GEMINI = [{"candidates": [{"content": {"parts": [{"text": one}]}}]} for one in TOKENS]
CHECK = tailgate.evaluator({"type": "personal_data_absent", "criterion": "c"})


@pytest.mark.parametrize(
    "saved",
    [
        [*LINES, "data: [DONE]"],
        "\n\n".join(LINES).splitlines(),
        "".join(LINES),
        OLLAMA,
        {"statusCode": 200, "body": OLLAMA},
        json.dumps(TOKENS),
        str(["It's", *TOKENS]),
        str(TOKENS),
        json.dumps(GEMINI),
    ],
)
def test_a_stream_that_was_saved_as_text_is_joined(saved):
    assert CHECK(saved).counts == {"email": 1}


@pytest.mark.parametrize(
    "answer", ['["4111", "1111", "1111", "1111"]', '{"model": "Tent 2"}\n{"model": "Tent 3"}', "['a' or 'b']"]
)
def test_an_answer_in_json_is_no_stream(answer):
    assert CHECK(answer).passed


def test_a_finding_in_a_listed_answer_keeps_its_offsets():
    [found] = CHECK('["Ada", "ada@example.org"]').findings
    assert (found.start, found.end) == (9, 24)


@pytest.mark.parametrize("before", ["", "event: message\ndata: "])
@pytest.mark.parametrize("failed", [True, False])
def test_a_failed_mcp_call_that_was_saved_as_text_is_an_error(before, failed):
    result = {"content": [{"type": "text", "text": "No index."}], "isError": failed}
    assert bool(CHECK(before + json.dumps({"jsonrpc": "2.0", "result": result})).error) == failed
