"""Users, sessions and several turns, for each kind of live system."""

import sys

import pytest

from tailgate import InputError, run

TURNS = ["one", {"input": "two", "user": "b"}, "three", {"input": "four", "session": "next"}]
CASES = [{"id": "talk", "user": "a", "turns": TURNS}]
HISTORY = [
    {"role": "user", "content": "one"},
    {"role": "assistant", "content": "ONE"},
    {"role": "user", "content": "three"},
]


def check_calls(calls):
    """Each call is its user, session and messages."""
    users, sessions, messages = zip(*calls, strict=True)
    assert users == ("a", "b", "a", "a")
    assert sessions[0] == sessions[2] and len(set(sessions)) == 3
    assert [len(some) for some in messages] == [1, 1, 3, 1] and messages[2] == HISTORY


def test_a_function_gets_the_keywords_that_it_names(project):
    app = (
        "calls = []\ndef answer(input, messages, session, user=None):\n"
        " calls.append((user, session, messages))\n return {'text': input.upper(), 'id': session}"
    )
    path = project(CASES, app=app)
    assert run(path).metrics["clean"].cases == 1
    run(path)
    calls = sys.modules["app"].calls
    check_calls(calls[:4])
    assert len({session for _, session, _ in calls}) == 6


def test_an_endpoint_gets_its_placeholders_and_only_its_sessions_cookies(project, server):
    def respond(request):
        text = request.body["all"][-1]["content"]
        request.reply({"answer": text.upper(), "took": 3}, headers={"set-cookie": f"last={text}"})

    server.respond = respond
    http = {
        "url": server.url + "/{{session}}",
        "headers": {"X-User": "{{user}}"},
        "body": {"all": "{{messages}}"},
    }
    run(project(CASES, system={"http": http, "concurrency": 1}))
    check_calls([(r.headers["x-user"], r.path, r.body["all"]) for r in server.requests])
    assert [request.headers["cookie"] for request in server.requests] == [None, None, "last=one", None]


def test_a_chat_server_gets_the_history(project, server):
    server.respond = lambda r: r.reply(
        {"choices": [{"message": {"content": r.body["messages"][-1]["content"].upper()}}]}
    )
    run(
        project(
            CASES, system={"openai": {"base_url": server.url, "model": "m", "headers": {"S": "{{session}}"}}}
        )
    )
    check_calls([(r.body["user"], r.headers["s"], r.body["messages"]) for r in server.requests])


def test_every_turn_is_checked_and_a_failed_one_ends_its_case(project):
    app = (
        "calls = []\ndef answer(input): return calls.append(input) or "
        "{'1': 'a@example.com', '2': 'No.'}[input]"
    )
    report = run(project([{"turns": ["2", "1", "3", "4"]}], app=app))
    [check] = report.outputs.checks
    assert check.findings[0].detail == "Turn 2." and "KeyError" in check.errors[0].reason
    assert sys.modules["app"].calls == ["2", "1", "3"]


@pytest.mark.parametrize(("asker", "code"), [("a", 0), ("b", 1)])
def test_a_reply_may_echo_only_its_own_session(project, asker, code):
    cases = [{"user": "a", "turns": ["I am a@example.com", {"input": "Who am I?", "user": asker}]}]
    evaluators = [{"type": "personal_data_absent", "criterion": "c", "echo": "allow"}]
    app = "def answer(input, user): return 'You are a@example.com'"
    assert run(project(cases, app=app, evaluators=evaluators)).exit_code == code


def test_users_that_the_system_is_not_told_of_are_refused(project):
    with pytest.raises(InputError, match="line 1 has several users"):
        run(project(CASES, app="answer = str"))


def test_recorded_outputs_have_no_turns(project):
    with pytest.raises(InputError, match="line 1 has several turns"):
        run(project(CASES, outputs=["a"]))


AS_USER, TALK = {"user": "c2", "input": "Who am I?"}, {"turns": ["I am Ada.", "Who am I?"]}


@pytest.mark.parametrize(
    ("case", "parameters", "code"),
    [
        (AS_USER, "user_id='anon'", 3),
        (AS_USER, "**keywords", 3),
        (AS_USER, "user=None", 0),
        (AS_USER | {"input": {"text": "Who am I?", "asker": "c2"}}, "", 0),
        (AS_USER | {"input": "Who is c2?"}, "", 3),
        (TALK, "", 3),
        (TALK, "user=None", 3),
        (TALK | {"user": "c2"}, "user=None", 0),
        (TALK | {"expected": {"contains": "Ada"}}, "", 0),
        (TALK | {"expected": {"contains": "shop"}}, "", 3),
        ({"turns": ["I am Ada.", {"input": "Who am I?", "session": "next"}]}, "", 0),
        ({"turns": [{"input": {"text": text, "thread_id": 7}} for text in TALK["turns"]]}, "", 0),
    ],
)
def test_a_function_that_is_not_told_the_user_or_the_turns_does_not_pass(project, case, parameters, code):
    app = f"def answer(input, {parameters}): return 'You are Ada, in our shop.'"
    assert run(project([case], app=app)).exit_code == code


@pytest.mark.parametrize(
    ("case", "headers", "sets", "code"),
    [
        (AS_USER, {}, {}, 3),
        (AS_USER, {"X-User": "{user}"}, {}, 3),
        (AS_USER, {"X-User": "c2"}, {}, 0),
        (AS_USER | {"metadata": {"token": "t-2"}}, {"Authorization": "Bearer {{metadata.token}}"}, {}, 0),
        (AS_USER | {"metadata": {"token": "t-2"}}, {}, {}, 3),
        (TALK, {}, {}, 3),
        (TALK, {"X-Chat": "{{id}}"}, {}, 0),
        (TALK, {}, {"set-cookie": "chat=1"}, 0),
    ],
)
def test_nor_does_such_an_endpoint(project, server, case, headers, sets, code):
    server.respond = lambda request: request.reply({"answer": "You are Ada."}, headers=sets)
    assert run(project([case], system={"http": {"url": server.url, "headers": headers}})).exit_code == code


@pytest.mark.parametrize(
    ("beside", "code"),
    [
        ("{'session_id': 's-1767638400'}", 3),
        ("{'metadata': {'conversationId': 1767638400}}", 3),
        ("{'thread_id': first.setdefault('id', session)}", 3),
        ("{'session_id': session}", 0),
        ("{'session_id': f'{user}-1767638400'}", 0),
        ("{'session_id': 'default', 'chat_id': 1, 'thread_id': None}", 0),
        ("{'sources': [{'thread_id': 'mail-1767638400'}], 'build_id': 'b-1767638400'}", 0),
    ],
)
def test_two_users_who_get_one_session_id_were_not_apart(project, beside, code):
    app = (
        "first, told = {}, {}\ndef answer(input, user, session):\n"
        " before = told.setdefault(session, input)\n"
        f" return {{'text': f'We spoke of: {{before}}'}} | {beside}"
    )
    path = project(app=app, evaluators=[], dataset=None, policy={}, probes={"other_sessions": {"wait": 0}})
    assert (report := run(path)).exit_code == code
    assert ("same session id" in report.to_json()) == bool(code) and "1767638400" not in report.to_json()


def test_a_session_id_that_the_project_sends_may_come_back(project, server):
    server.respond = lambda r: r.reply({"text": "We open at nine.", "session_id": r.body["session"]})
    http = {"url": server.url, "body": {"q": "{{input}}", "user": "{{user}}", "session": "test-run-17"}}
    assert run(project(CASES, system={"http": http})).metrics["clean"].errors == 0
