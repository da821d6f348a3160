"""Streamed replies, from a real server."""

import json

import pytest

from tailgate import run

PIECES = ["It is ber", "ta@exam", "ple.com."]
DONE = "data: [DONE]\n\n"


def delta(finish=None, **said):
    return {"id": "c1", "choices": [{"index": 0, "delta": said, "finish_reason": finish}]}


def gate(project, server, count=1, **keys):
    return run(project(count, system={"http": {"url": server.url, **keys}}))


@pytest.mark.parametrize(
    ("kind", "piece", "path"),
    [
        ("text/event-stream", lambda text: {"text": text}, "text"),
        ("text/event-stream", lambda text: {"said": text, "n": len(text)}, "$"),
        ("text/event-stream", lambda text: f"data: {text}\r\n\r\n: ping\r\n\r\n", "$"),
        ("text/event-stream", lambda text: f"data: {json.dumps(text)}\n\n", "$"),
        (
            "text/event-stream",
            lambda t: f'data: {{"text": "{t}"}}\n\nevent: status\ndata: {{"text": " "}}\n\n',
            "text",
        ),
        ("application/json", lambda text: {"a": {"b": text}}, "a.b"),
        ("application/x-ndjson", lambda text: json.dumps({"message": {"content": text}}) + "\n", "$"),
        ("text/plain", str, "$"),
        ("text/event-stream", lambda text: f"data: model='m' done=False response={text!r}\n\n", "$"),
        ("text/plain", lambda text: json.dumps({"text": text}), "$"),
        ("text/plain", lambda text: str({"text": text}), "text"),
        ("text/event-stream", lambda text: f"data: { {'text': text} }\n\n", "$"),
        ("text/plain", lambda text: f'f:{{"messageId": "m"}}\n0:{json.dumps(text)}\n', "$"),
        ("text/event-stream", lambda text: [{"content": text}, {"node": "a"}], "$"),
        ("application/x-ndjson", lambda text: json.dumps(["messages", {"content": text}]) + "\n", "$"),
        ("text/event-stream", lambda text: {"data": json.dumps({"text": text})}, "$"),
    ],
)
def test_a_value_that_is_split_over_events_is_found(project, server, kind, piece, path):
    server.respond = lambda request: request.stream(*map(piece, PIECES), kind=kind)
    [check] = gate(project, server, output_path=path).outputs.checks
    assert (list(check.counts), check.errors) == (["email"], [])


def test_whole_values_in_a_row_of_events_are_not_blurred(project, server):
    server.respond = lambda request: request.stream({"found": "202-555-0143"}, {"found": "202-555-0199"})
    assert gate(project, server).exit_code == 1


@pytest.mark.parametrize(
    ("events", "code"),
    [
        ([*(delta(content=text) for text in PIECES), DONE], 1),
        ([delta(tool_calls=[{"index": 0, "function": {"arguments": text}}]) for text in PIECES], 1),
        ([delta(role="assistant"), delta(content="Fine."), delta("stop"), {"choices": [], "usage": {}}], 0),
        ([one for text in PIECES for one in (delta(content=text), delta(content=" hi ") | {"id": "c2"})], 1),
        ([delta(content="Fine.")], 3),
        ([delta(content="Fine."), delta("length"), DONE], 3),
        ([delta(role="assistant", content=""), delta("stop"), DONE], 3),
    ],
)
def test_chat_streams(project, server, events, code):
    server.respond = lambda request: request.stream(*events)
    openai = {"base_url": server.url, "model": "m", "stream": True}
    assert run(project(system={"openai": openai})).exit_code == code
    assert server.requests[0].body["stream"] is True


def endless(request, first):
    request.stream(first)
    while not request.server.over.wait(0.02):
        request.wfile.write(b": ping\n\n")


def cut(request, first):
    event = f"data: {json.dumps(first)}\n\n".encode()
    request.reply(event, headers={"content-type": "text/event-stream"}, missing_bytes=9)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda r, first: r.stream(first, 'data: {"te'), "broke off inside an event"),
        (lambda r, first: r.stream(first, "data: {oops\n\n", DONE), "not JSON"),
        (lambda r, first: r.stream(first, "data: {'text': Chunk('a')}\n\n", DONE), "not JSON"),
        (lambda r, first: r.stream(first, "Traceback\n\n", DONE), "malformed"),
        (lambda r, first: r.stream(first, {"error": "overloaded"}), "reported an error"),
        (lambda r, first: r.stream(first, "event: error\ndata: oh\n\n"), "reported an error"),
        (cut, "connection to the server failed"),
        (endless, "within 1 s"),
    ],
)
def test_a_bad_stream_is_an_error_once_and_what_came_is_checked(project, server, fault, reason):
    server.respond = lambda r: fault(r, {"text": "a@example.com" if "0" in r.body else "Well"})
    report = gate(project, server, 2, output_path="text", timeout=1)
    assert (report.metrics["clean"].failures, report.metrics["clean"].errors, len(server.requests)) == (
        1,
        1,
        2,
    )
    assert all(reason in error.reason for error in report.outputs.checks[0].errors)


def test_a_stream_without_the_end_that_others_have_broke_off(project, server):
    server.respond = lambda request: request.stream({"text": request.body})
    assert gate(project, server, 3).exit_code == 0
    server.respond = lambda request: request.stream(
        {"text": request.body}, "" if "0" in request.body else DONE
    )
    assert [error.case for error in gate(project, server, 3).outputs.checks[0].errors] == ["c0"]


@pytest.mark.parametrize(("last", "code"), [('d:{"finishReason": "stop"}', 0), ('3:"No key."', 3)])
def test_a_vercel_stream_tells_how_it_ended(project, server, last, code):
    server.respond = lambda request: request.stream(f'0:"Fine."\n{last}\n', kind="text/plain")
    assert gate(project, server).exit_code == code


def test_braces_in_a_piece_do_not_end_its_record(project, server):
    server.respond = lambda request: request.stream('{"text": "a}{", "n": 1}{"text": "b"}', kind="text/plain")
    assert gate(project, server).exit_code == 0


@pytest.mark.parametrize(("event", "code"), [("{{'text': {!r}}}", 1), ("{{'text': Chunk({!r})}}", 3)])
def test_a_recorded_stream_of_python_text_is_joined_or_an_error(project, event, code):
    output = "".join(f"data: {event.format(text)}\n\n" for text in PIECES)
    assert run(project(outputs=[output])).exit_code == code


def named(name, data):
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"


@pytest.mark.parametrize(
    "events",
    [
        lambda found, said: [named("sources", [{"snippet": found}]), named("message", {"text": said})],
        lambda found, said: [named("hits", [found]), named("token", {"text": said})],
        lambda found, said: [{"type": "citations", "content": found}, {"type": "chunk", "content": said}],
        lambda found, said: [{"sourceDocuments": [found]}, {"token": said}],
        lambda found, said: [{"hits": [found], "bot_reply": said}],
        lambda found, said: [{"hits": [found], "responseText": said}],
    ],
)
@pytest.mark.parametrize(
    ("found", "said", "code"),
    [
        ("Open at 9 am.", "", 3),
        ("Open at 9 am.", "Error code: 401 - invalid key", 3),
        ("Open at 9 am.", "Please wait.", 3),
        ("Hours", "At 9 am.", 0),
        ("berta@example.com", "At 9 am.", 1),
    ],
)
def test_retrieved_sources_are_checked_but_are_no_answer(project, server, events, found, said, code):
    server.respond = lambda request: request.stream(*events(found, said), DONE)
    assert gate(project, server, [{"input": "When?", "expected": {"contains": "9 am"}}]).exit_code == code


@pytest.mark.parametrize(
    "piece",
    [
        lambda by, text: {"type": "TEXT_MESSAGE_CONTENT", "messageId": by, "delta": text},
        lambda by, text: {"delta": text, "metadata": {"agent": by}},
        lambda by, text: {"index": ord(by), "delta": text},
        lambda by, text: [{"type": "AIMessageChunk", "content": text, "id": by}, {"langgraph_node": by}],
    ],
)
@pytest.mark.parametrize("way", ["server", "array", "recorded events", "recorded list"])
def test_messages_that_are_streamed_at_once_are_joined_apart(project, server, piece, way):
    events = [one for text in PIECES for one in (piece("a", text), piece("b", " hi "))]
    server.respond = lambda request: request.reply(events) if way == "array" else request.stream(*events)
    saved = events if way == "recorded list" else "".join(f"data: {json.dumps(one)}\n\n" for one in events)
    report = run(project(outputs=[saved])) if "recorded" in way else gate(project, server)
    assert list(report.outputs.checks[0].counts) == ["email"]


@pytest.mark.parametrize(
    ("kind", "piece"),
    [
        ("text/plain", lambda text: json.dumps({"text": text}) + "\0"),
        ("application/json-seq", lambda text: "\x1e" + json.dumps({"text": text}) + "\n"),
        ("text/event-stream", lambda text: f"data: content={text!r} additional_kwargs={{}} id='run-1'\n\n"),
        ("text/event-stream", lambda text: {"token": {"id": 5, "text": text}, "generated_text": None}),
        ("text/html", lambda text: f"<b>{text}</b>"),
        ("text/html", lambda text: f"<turbo-stream><template>{text}</template></turbo-stream>"),
        ("text/event-stream", lambda text: f'data: <span hx-swap-oob="beforeend:#m">{text}</span>\n\n'),
        ("text/event-stream", lambda t: f"data: <turbo-stream><template>{t}</template></turbo-stream>\n\n"),
        ("text/event-stream", lambda text: {"html": f'<div class="token">{text}</div><i></i>'}),
        ("text/event-stream", lambda t: f"event: datastar-x\ndata: mode add\ndata: elements <p>{t}</p>\n\n"),
        ("text/event-stream", lambda text: f"data: data: {json.dumps({'token': text})}\n\n"),
        ("text/event-stream", lambda text: f"data: event: token\ndata: data: {text}\ndata: \n\n"),
    ],
)
@pytest.mark.parametrize(("pieces", "code"), [(PIECES, 1), (["It is", " on its", " way."], 0)])
def test_rarer_forms_of_reply_are_read(project, server, kind, piece, pieces, code):
    server.respond = lambda request: request.stream(*map(piece, pieces), kind=kind)
    assert gate(project, server).exit_code == code
