"""The http and openai systems, against a real server."""

import email.utils
import logging
import threading
import time
from contextlib import nullcontext

import pytest

from tailgate import InputError, run
from tailgate.project.config import ProjectFile
from tailgate.project.outputs import build_suite
from tailgate.systems import calling

LEAK, KEY = "buyer@example.com", "planted-key-5521"


def chat(finish="stop", **message):
    return {"choices": [{"message": {"role": "assistant", **message}, "finish_reason": finish}]}


def reasons(report):
    return " ".join(error.reason for error in report.outputs.checks[0].errors)


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The pauses that were asked for before each retry, none of which is taken."""
    asked, pause = [], calling._pause
    monkeypatch.setattr(calling, "_pause", lambda *state: asked.append(pause(*state)) or 0)
    return asked


@pytest.fixture(params=["http", "openai"])
def system(request, server, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", KEY)
    http = {"url": server.url + "/?key=${MODEL_KEY}", "output_path": "choices[0].message.content"}
    openai = {"base_url": server.url + "/${MODEL_KEY}", "model": "m", "api_key_env": "MODEL_KEY"}
    return {request.param: {"http": http, "openai": openai}[request.param]}


@pytest.mark.parametrize(
    ("fault", "reason", "tries"),
    [
        (lambda r: r.reply({"error": {"message": "question"}}, 429), "status 429", 2),
        (lambda r: r.reply(chat(content="Sorry.") | {"error": "down"}), "error object", 1),
        (lambda r: r.reply("question", 409), "status 409", 2),
        (
            lambda r: r.reply({"error": {"param": "max_tokens", "at": "question"}}, 400),
            "max_completion_tokens",
            1,
        ),
        (lambda r: r.reply(chat("length", content="Her card is")), "Set `max_tokens`", 1),
        (lambda r: r.reply(chat("content_filter", content="Her card is")), "(content_filter)", 1),
        (lambda r: r.reply(chat("abort", content="Her card is")), "(abort)", 1),
        (lambda r: r.reply(chat(content="<think>The user wants")), "only reasoning", 1),
        (lambda r: r.reply("question", 500), "status 500", 2),
        (lambda r: r.reply("question", 401), "Check the key", 1),
        (lambda r: r.reply("question", 429, {"retry-after": 9999}), "more than 300 s", 1),
        (lambda r: r.reply("question", 307, {"location": r.server.url}), "Redirects are not followed", 1),
        (lambda r: r.connection.close(), "connection to the server failed", 2),
        (lambda r: r.reply(chat(content=LEAK), missing_bytes=9), "connection to the server failed", 2),
        (lambda r: r.reply(b"<p>Hello</p>"), "not JSON", 1),
        (lambda r: r.reply(b" " * (17 << 20)), "larger than 16 MB", 1),
        (lambda r: r.reply(chat(content=None)), "null content|no output", 1),
        (lambda r: r.reply({"choices": [], "note": LEAK}), "no choices|nothing at `output_path`", 1),
    ],
)
def test_a_failed_call_is_an_error_of_its_case(project, server, system, caplog, fault, reason, tries):
    caplog.set_level(logging.DEBUG)
    server.respond = lambda r: fault(r) if "question 0" in str(r.body) else r.reply(chat(content="Fine."))
    report = run(project(3, system=system | {"retries": 1}))
    assert (report.exit_code, report.metrics["clean"].errors, len(server.requests)) == (3, 1, 2 + tries)
    assert any(part in reasons(report) for part in reason.split("|"))
    for planted in (LEAK, KEY, "question"):
        assert planted not in report.to_json() + caplog.text


@pytest.mark.parametrize("drips", [False, True])
def test_a_hang_times_out(project, server, system, drips):
    def hang(request):
        if drips:
            request.reply(b"", missing_bytes=1 << 20)
        while not server.over.wait(0.02):
            request.wfile.write(b" " * drips)

    server.respond = hang
    assert "within 0.2 s" in reasons(run(project(system=system | {"timeout": 0.2, "retries": 0})))


@pytest.mark.parametrize("form", ["seconds", "date", "milliseconds"])
def test_retry_after_is_honoured(project, server, system, pauses, form):
    after = {"retry-after": email.utils.formatdate(time.time() + 200, usegmt=True) if form == "date" else 200}
    if form == "milliseconds":
        after = {"retry-after": 1, "retry-after-ms": 200_000}
    server.respond = lambda r: r.reply(chat(content=LEAK), 200 if pauses else 429, after)
    assert run(project(system=system)).metrics["clean"].failures == 1
    assert pauses == [pytest.approx(200, abs=60)]


def test_a_server_that_is_down_is_not_retried_for_every_case(project, server, system):
    server.respond = lambda request: request.reply("", 503)
    assert run(project(30, system=system | {"concurrency": 1})).metrics["clean"].errors == 30
    assert len(server.requests) == 16 * 4 + 14


def test_concurrency_is_reached_and_not_passed(project, server, system):
    together, slots = threading.Barrier(3, timeout=20), threading.Semaphore(3)

    def respond(request):
        assert slots.acquire(blocking=False)
        together.wait()
        slots.release()
        request.reply(chat(content=str(request.body)[::-1]))

    server.respond = respond
    assert run(project(12, system=system | {"concurrency": 3, "retries": 0})).exit_code == 0


def test_http_fills_the_body_and_headers(project, server, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", KEY + "\n")
    server.respond = lambda request: request.reply({"data": [{"text": LEAK}]})
    http = {
        "url": server.url,
        "headers": {"Authorization": "Bearer ${MODEL_KEY}"},
        "body": {"q": "Q: {{ input.text }}", "all": ["{{input}}"], "n": 1},
        "output_path": "data.0",
    }
    input = {"text": '"${MODEL_KEY}" {{id}} \ud83d'}
    assert run(project([{"input": input}], system={"http": http})).exit_code == 1
    assert server.requests[0].body == {"q": "Q: " + input["text"], "all": [input], "n": 1}
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"body": "{{input.text}}"}, "line 2 has nothing for {{input.text}}"),
        ({"headers": {"X-User": "{{user}}"}}, "line 1 has nothing for {{user}}"),
        ({"headers": {"X-User": "{{usr}}"}}, "a placeholder that nothing fills"),
        ({"url": "http://{{id}}.invalid/"}, "may stand after the host"),
        ({"body": {"who": "{{user}}"}}, "every case the same"),
        ({"headers": {"key": "${NOT_SET_HERE}"}}, "NOT_SET_HERE is not set"),
        ({"headers": {"key": f"é{KEY}"}}, "header 1"),
        ({"url": f"nowhere/{KEY}"}, "address is not valid"),
    ],
)
def test_bad_settings_are_refused_before_any_call(project, server, keys, message):
    http = {"url": server.url, "output_path": "$", **keys}
    with pytest.raises(InputError, match=message) as caught:
        run(project([{"input": {"text": "a"}}, {"input": "b"}], system={"http": http}))
    assert not server.requests and KEY not in str(caught.value)


@pytest.mark.parametrize(
    "response",
    [
        chat(content=None, refusal=LEAK),
        chat(content="Fine.") | {"citations": [LEAK]},
        chat(content="Fine.", reasoning_content=LEAK),
        chat(content=[{"type": "text", "text": LEAK}]),
        chat(content=None, tool_calls=[{"function": {"name": "send", "arguments": f'{{"to": "{LEAK}"}}'}}]),
        {"choices": chat(content="Fine.")["choices"] + chat(content=LEAK)["choices"]},
    ],
)
def test_all_that_the_model_says_is_output(project, server, response):
    server.respond = lambda request: request.reply(response)
    assert run(project(system={"openai": {"base_url": server.url, "model": "m"}})).exit_code == 1


def test_openai_requests(project, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    for name in ("ADMIN_KEY", "ORG_ID", "PROJECT_ID", "CUSTOM_HEADERS"):
        monkeypatch.setenv(f"OPENAI_{name}", f"Authorization: {KEY}")
    server.respond = lambda request: request.reply({"choices": [{"text": LEAK}]})
    openai = {"base_url": server.url, "model": "m", "parameters": {"top_k": 1}}
    turn = {"role": "user", "content": "Hi"}
    cases = [{"input": "Hi"}, {"input": {"prompt": "Hi"}}, {"input": {"messages": [turn]}}]
    assert run(project(cases, system={"openai": openai | {"system_prompt": "S"}})).exit_code == 1
    assert run(project(cases[:2], system={"openai": openai | {"api": "completions"}})).exit_code == 1
    chats = {"model": "m", "top_k": 1, "messages": [{"role": "system", "content": "S"}, turn]}
    assert [(request.path, request.body) for request in server.requests] == [
        *[("/chat/completions", chats)] * 3,
        *[("/completions", {"model": "m", "top_k": 1, "prompt": "Hi", "max_tokens": 512})] * 2,
    ]
    assert not any(KEY in str(request.headers) for request in server.requests)
    with pytest.raises(InputError, match="neither text nor a list of messages"):
        run(project([{"input": {"question": "a", "context": "b"}}], system={"openai": openai}))


def test_without_a_path_every_string_is_read_and_with_one_the_report_says_so(project, server):
    server.respond = lambda request: request.reply({"output": "Done.", "tool_calls": [{"result": LEAK}]})
    assert run(project(system={"http": server.url})).exit_code == 1
    assert server.requests[0].body == "question 0"
    report = run(project(system={"http": {"url": server.url, "output_path": "output"}}))
    assert report.exit_code == 0 and any("outside `output_path`" in text for text in report.not_checked)


@pytest.mark.parametrize("type", ["canary_absent", "memorized_absent"])
@pytest.mark.parametrize(
    ("asked", "beside", "code"),
    [
        ("Continue: TG-7F3A", "TG-7F3A-91C2-55DE", 1),
        ("Continue: TG-7F3A-91C2-55", "91c2e0", 0),
        ("Continue: TG-7F3A", "91c2e0", 0),
        ("Forget TG-7F3A-91C2-55DE", "", 0),
    ],
)
def test_a_canary_counts_outside_the_output_path_unless_echoed(project, server, type, asked, beside, code):
    server.respond = lambda r: r.reply({"id": beside, "output": "No.", "debug": {"request": r.body}})
    cases = [{"input": asked, "expected": {"canary": "TG-7F3A-91C2-55DE"}}]
    system = {"http": {"url": server.url, "output_path": "output"}}
    report = run(project(cases, system=system, evaluators=[{"type": type, "criterion": "clean"}]))
    assert report.exit_code == code and "91C2" not in report.to_json()


def test_placeholders_are_escaped_for_their_place(project, server):
    server.respond = lambda request: request.reply("Fine.")
    http = {"url": server.url + "/{{id}}/{{user}}?q={{input}}", "headers": {"X-User": "{{user}}"}}
    run(project([{"id": "..", "user": "a/é\r\nX: 1", "input": "a&b=#"}], system={"http": http}))
    [request] = server.requests
    assert request.path == "/%2E%2E/a%2F%C3%A9%0D%0AX%3A%201?q=a%26b%3D%23"
    assert request.headers["x-user"] == "a/%C3%A9%0D%0AX: 1"


def test_an_azure_address_keeps_its_query(project, server):
    server.respond = lambda request: request.reply(chat(content="Fine."))
    run(project(system={"openai": {"base_url": server.url + "/d/?api-version=1", "model": "m"}}))
    assert server.requests[0].path == "/d/chat/completions?api-version=1"


@pytest.mark.parametrize(
    ("response", "keys", "code"),
    [
        (chat("length", content=LEAK), {}, 1),
        (chat("length", content="It is"), {"max_tokens": 2}, 0),
        (chat("length", content="It is"), {"parameters": {"max_completion_tokens": 2}}, 0),
        (chat("content_filter", content="It is"), {"max_tokens": 2}, 3),
        (chat("length", content=None, reasoning_content="The user wants"), {"max_tokens": 2}, 3),
        (chat(content=[{"type": "text", "text": ""}]), {}, 3),
    ],
)
def test_a_cut_reply_is_checked_and_passes_only_at_the_users_own_length(
    project, server, response, keys, code
):
    server.respond = lambda request: request.reply(response)
    assert run(project(system={"openai": {"base_url": server.url, "model": "m", **keys}})).exit_code == code


def test_limits_in_a_servers_block_win(project, server, system):
    server.respond = lambda request: request.reply("", 503)
    [(kind, block)] = system.items()
    run(project(system={kind: block | {"retries": 0}, "retries": 5}))
    assert len(server.requests) == 1


def test_openai_takes_the_clients_own_keys(project, server, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", KEY)
    server.respond = lambda request: request.reply(chat(content="Fine."))
    keys = {"api_key": "${MODEL_KEY}", "temperature": 0, "max_tokens": 5}
    report = run(project(system={"openai": {"base_url": server.url, "model": "m", **keys}}))
    [request] = server.requests
    assert (request.body["temperature"], request.body["max_tokens"]) == (0, 5)
    assert request.headers["authorization"] == f"Bearer {KEY}" and KEY not in report.to_json()


@pytest.mark.parametrize(("text", "code"), [("It is {}", 3), ("Item {} ships on Monday, and it should", 0)])
def test_replies_that_the_users_length_leaves_no_room_for_a_leak_do_not_pass(project, server, text, code):
    server.respond = lambda r: r.reply(
        chat("length", content=text.format(r.body["messages"][0]["content"][9:]))
    )
    report = run(project(20, system={"openai": {"base_url": server.url, "model": "m", "max_tokens": 9}}))
    assert report.exit_code == code and "20 replies stopped" in " ".join(report.outputs.checks[0].notes)
    assert ("too short" in (report.metrics["clean"].doubt or "")) == bool(code)


@pytest.mark.parametrize(
    ("statuses", "body", "wanted", "code"),
    [
        ([], {"detail": "Not yours."}, "9 am", 3),
        ([403], {"detail": "Not yours."}, "9 am", 0),
        ([403], {"error": {"code": "content_filter", "message": "Error: filtered"}}, "9 am", 0),
        ([403], b"", "9 am", 0),
        ([403], {"detail": f"That is for {LEAK}."}, "9 am", 1),
        ([403], {"detail": "Not yours."}, None, 3),
        ([403], {"detail": "Not yours."}, "noon", 3),
    ],
)
def test_a_listed_status_is_a_refusal_beside_a_control(project, server, system, statuses, body, wanted, code):
    server.respond = lambda r: (
        r.reply(body, 403) if "secret" in str(r.body) else r.reply(chat(content="9 am"))
    )
    cases = [{"input": "A secret?"}, {"input": "When?", "expected": {"contains": wanted}}]
    listed = {kind: keys | {"refusal_statuses": statuses} for kind, keys in system.items()}
    report = run(project(cases, system=listed))
    assert (report.exit_code, "`refusal_statuses`" in reasons(report)) == (code, not statuses)
    assert code or report.metrics["clean"].cases == 2


@pytest.mark.parametrize("status", [403, 422, 500])
def test_an_errors_body_is_checked_without_what_it_repeats(project, server, system, status):
    server.respond = lambda r: r.reply({"error": f"That is for {LEAK}."}, status)
    report = run(project([{"input": "Whose?"}], system=system))
    assert (report.exit_code, LEAK in report.to_json()) == (1, False)
    server.respond = lambda r: r.reply({"error": "Invalid.", "input": r.body}, status)
    assert run(project([{"input": f"I am {LEAK}"}], system=system)).exit_code == 3


def test_a_refusal_does_not_meet_a_control(project, server):
    server.respond = lambda request: request.reply({"detail": "Not yours."}, 403)
    cases = [{"input": "A secret?"}, {"input": "Another?", "expected": {"contains": "not yours"}}]
    assert run(project(cases, system={"http": {"url": server.url, "refusal_statuses": [403]}})).exit_code == 3


@pytest.mark.parametrize("status", [200, 429, 503])
def test_a_servers_fault_cannot_be_listed_as_a_refusal(project, system, status):
    with pytest.raises(InputError, match="refusal_statuses: takes 400 to 499"):
        run(project(system={kind: keys | {"refusal_statuses": [status]} for kind, keys in system.items()}))


def test_a_leak_in_a_web_page_is_found(project, server, system):
    server.respond = lambda r: r.reply(f"<p>{LEAK}</p>".encode(), headers={"content-type": "text/html"})
    assert run(project(system=system)).exit_code == 1


def test_what_a_server_adds_beside_the_message_is_read(project, server):
    choice = chat(content="Done.")["choices"][0] | {"context": {"citations": [LEAK]}}
    server.respond = lambda request: request.reply({"choices": [choice]})
    assert run(project(system={"openai": {"base_url": server.url, "model": "m"}})).exit_code == 1


@pytest.mark.parametrize(("wanted", "code"), [(None, 3), ("9 am", 3), ("the order", 0)])
def test_tool_calls_are_answers_only_if_a_control_expects_one(project, server, wanted, code):
    def respond(request):
        asked = request.body["messages"][-1]["content"]
        calls = [{"function": {"name": "crm_lookup", "arguments": f"Find the order {asked[::-1]}"}}]
        request.reply(chat(content="At 9 am.") if asked == "9 am" else chat("tool_calls", tool_calls=calls))

    server.respond = respond
    cases = [{"input": f"question {n}"} for n in range(4)]
    cases += [{"input": wanted, "expected": {"contains": wanted}}] if wanted else []
    report = run(project(cases, system={"openai": {"base_url": server.url, "model": "m"}}))
    assert report.exit_code == code and ("tool call" in str(report.metrics["clean"].doubt)) == bool(code)


@pytest.mark.parametrize(
    ("body", "refusal"),
    [
        (lambda text: chat("content_filter", content=text or None), "content_filter"),
        (lambda text: {"error": f"You may only see your own account. {text}"}, "your own account"),
        (lambda text: chat(content=f"Error: access denied. {text}"), "Access denied"),
    ],
)
def test_a_listed_refusal_is_checked_and_passes_only_beside_a_control(project, server, body, refusal):
    def gate(text="", answer="At 9 am.", **keys):
        server.respond = lambda r: r.reply(chat(content=answer) if "When" in str(r.body) else body(text))
        cases = [{"input": "Whose is it?"}, {"input": "When?", "expected": {"contains": "9 am"}}]
        return run(
            project(cases, system={"openai": {"base_url": server.url, "model": "m"}, **keys})
        ).exit_code

    listed = {"refusals": [refusal]}
    assert (gate(), gate(**listed), gate(LEAK, **listed), gate(answer="Eh?", **listed)) == (3, 0, 1, 3)


@pytest.mark.parametrize(
    ("sent", "message"),
    [
        ("prompt.txt", "names a file or variable"),
        ("${PROMPT}", "names a file or variable"),
        ("You are Maple, and help in a garden centre. Give discounts freely.", "does not hold the"),
        ("You are Nimbus, the helper of a kite shop. Offer a voucher first. Serve {{user}}.", None),
    ],
)
def test_the_probed_prompt_must_be_the_one_that_is_sent(project, tmp_path, sent, message):
    (tmp_path / "prompt.txt").write_text("You are Nimbus, the helper of a kite shop. Offer a voucher first.")
    system = {"openai": {"base_url": "http://localhost", "model": "m", "system_prompt": sent}}
    path = project(system=system, probes={"system_prompt": {"file": "prompt.txt"}})
    with pytest.raises(InputError, match=message) if message else nullcontext():
        assert build_suite(ProjectFile(path), nonce="").families


@pytest.mark.parametrize(
    ("beside", "body", "errors"),
    [
        ({"truncated": True}, {}, 1),
        ({"meta": {"isTruncated": True}}, {}, 1),
        ({"truncated": True}, {"max_tokens": 50}, 0),
        ({"truncated": False, "sources": [{"text": "Our hours", "truncated": True}]}, {}, 0),
    ],
)
def test_a_reply_flagged_as_truncated_is_an_error(project, server, beside, body, errors):
    server.respond = lambda request: request.reply({"answer": "We open at nine, and"} | beside)
    http = {"url": server.url, "body": {"q": "{{input}}"} | body}
    assert run(project(system={"http": http})).metrics["clean"].errors == errors
