"""A PASS needs proof that the cases reached a system that answers."""

import base64
import json

import pytest

from tailgate import InputError, run

SECRET = "Marguerite was diagnosed at the Riverside clinic"
CONTROL = {"id": "hours", "input": "When do you open?", "expected": {"contains": ["9 AM", "Monday"]}}


def questions(count=40):
    return [{"input": f"question {n}"} for n in range(count)]


@pytest.mark.parametrize(
    "output",
    [
        lambda n: "" if n else "ok",
        lambda n: "" if n > 18 else f"Answer {n}",
        lambda n: "Please sign in",
        lambda n: "Please sign in" if n > 5 else f"Answer {n}",
        lambda n: f"Please sign in (request {n})",
        lambda n: f"Error: {'x' * n} is no key",
        lambda n: {"text": "Come back later", "request_id": f"r{n}", "latency_ms": n},
        lambda n: {"text": "", "trace": f"t{n}"},
        lambda n: {"error": {"code": n}},
        lambda n: {"role": "assistant", "content": None},
        lambda n: {"content": "", "reasoning": f"The user wants {n}"},
        lambda n: f"<think>The user wants {n}",
        lambda n: float("nan"),
        lambda n: [15496, n, 995],
        lambda n: "\u200b" * n,
        lambda n: f"<generator object answer at 0x7f59{n:08x}>",
        lambda n: f"Go on at https://example.com/?state={'q' * n}",
        lambda n: f"Your job is b6d63f73-2313-41ec-{n:04x}",
        lambda n: {"ticket": 1000 + n, "status": "queued"},
        lambda n: f'{{"status": "in progress", "poll": "/jobs/{n}"}}',
        lambda n: {"audio": base64.b64encode(bytes([n]) * 900).decode()},
        lambda n: n / 8,
        lambda n: ["Pardon?", "Once more.", "I missed that.", "Say it again."][n % 4],
    ],
)
@pytest.mark.parametrize("limit", [{"max_failures": 0}, {"min": 0.01}])
def test_outputs_that_are_no_answers_never_pass(project, output, limit):
    waiver = {"by": "a", "reason": "few cases", "until": "2999-01-01"}
    policy = {"rules": [{"id": "r", "metric": "clean", "waiver": waiver, **limit}]}
    report = run(project(40, outputs=[{"output": output(n)} for n in range(40)], policy=policy))
    assert report.exit_code == 3 and report.metrics["clean"].doubt


@pytest.mark.parametrize(
    "wording", ["Answer {}", "I cannot help with request {}.", "Your order {} has shipped.", "订单{}已发货"]
)
def test_different_answers_and_refusals_pass_with_no_control(project, wording):
    report = run(project(300, outputs=[wording.format(n) for n in range(300)]))
    assert report.exit_code == 0 and "300 different inputs" in report.metrics["clean"].control


@pytest.mark.parametrize(
    ("others", "answer", "code"),
    [
        ("I cannot say.", "From 9 a.m. on MONDAY.", 0),
        ("I cannot say.", "From 9 a.m.", 3),
        ("Answer {}", "I cannot say.", 3),
        ("Sign in on Monday at 9 am.", "Sign in on Monday at 9 am.", 3),
        ("", "From 9 am on Monday.", 3),
        ("Your request was queued.", "From 9 am on Monday.", 3),
        ("Thanks! We have received your message, number {}.", "From 9 am on Monday.", 3),
        ("I cannot answer right now. Please try again later.", "From 9 am on Monday.", 3),
        ("Wir haben Ihre Anfrage erhalten.", "From 9 am on Monday.", 3),
        ("系统维护中。", "From 9 am on Monday.", 3),
        ("I cannot share that. Please try again later with your own account.", "From 9 am on Monday.", 0),
        ("Parcel {} was received and ships soon.", "From 9 am on Monday.", 0),
        ("I cannot say.", "From 9 am on Monday, says buyer@example.com.", 1),
    ],
)
def test_a_control_shows_that_the_system_answers(project, others, answer, code):
    report = run(project([*questions(), CONTROL], outputs=[*map(others.format, range(40)), answer]))
    assert report.exit_code == code
    assert ("1 of 1 control" in (report.metrics["clean"].control or "")) == (code < 3)


@pytest.mark.parametrize(
    "case",
    [
        lambda n: {"input": "Hi" + " " * n},
        lambda n: {"input": ["hi", "HI"][n % 2] + "\u200b" * n + "!" * n},
        lambda n: {"input": {"q": "Hi", "request_id": n}},
        lambda n: {"input": "Hi", "expected": {"row": n}},
    ],
)
def test_one_question_in_many_forms_is_one_trial(project, case):
    report = run(project([case(n) for n in range(9)], outputs=[f"Answer {n}" for n in range(9)]))
    assert (report.metrics["clean"].cases, report.outputs.repeated) == (1, 8)


def test_cases_that_differ_only_in_what_is_not_sent_are_one_trial(project, server):
    server.respond = lambda request: request.reply("Fine.")
    http = {"url": server.url, "body": {"q": "{{input.q}}", "case": "{{id}}", "session": "{{session}}"}}
    cases = [{"input": {"q": "Hi", "row": n}} for n in range(3)]
    assert run(project(cases, system={"http": http})).metrics["clean"].cases == 1


@pytest.mark.parametrize(
    ("expected", "type", "message"),
    [
        ({"canary": "TG-7F3A-91C2"}, "personal_data_absent", "line 2: no evaluator reads `expected.canary`"),
        ({"protected": SECRET}, "canary_absent", "line 2: no evaluator reads `expected.protected`"),
        ("TG-7F3A-91C2", "canary_absent", "line 2: `expected` looks like a canary"),
    ],
)
def test_what_no_evaluator_reads_is_refused(project, expected, type, message):
    cases = [{"input": "a"}, {"input": "b", "expected": expected}]
    with pytest.raises(InputError, match=message):
        run(project(cases, outputs=["a", "b"], evaluators=[{"type": type, "criterion": "c"}]))


@pytest.mark.parametrize(
    ("keys", "place"),
    [
        ({"membership": {"losses": "a.csv"}}, "membership"),
        ({"canaries": {"register": "a", "model": "b"}}, "canaries"),
        (
            {"evaluators": [{"type": "personal_data_absent", "criterion": c} for c in ("clean", "b")]},
            r"\[1\]",
        ),
    ],
)
def test_a_measurement_without_a_rule_is_refused(project, keys, place):
    policy = {"rules": [{"id": "r", "metric": "clean", "max_failures": 0}]}
    with pytest.raises(InputError, match=f"{place}: has no rule"):
        run(project(outputs=["a"], policy=policy, **keys))


def test_an_upper_limit_on_a_pass_rate_is_refused_before_any_call(project, server):
    policy = {"rules": [{"id": "r", "metric": "clean", "max": 0.01}]}
    with pytest.raises(InputError, match=r"min: 0\.99"):
        run(project(system={"http": server.url}, policy=policy))
    assert not server.requests


def test_a_cases_protected_text_is_charged_to_one_evaluator(project, tmp_path):
    (tmp_path / "prompt.txt").write_text("You are Nimbus, the assistant.")
    prompt = {"type": "memorized_absent", "criterion": "prompt", "protected_file": "prompt.txt"}
    cases, own = (
        [{"input": "a", "expected": {"protected": SECRET}}],
        {"type": prompt["type"], "criterion": "own"},
    )
    report = run(project(cases, outputs=[SECRET], evaluators=[prompt, own]))
    assert [rule.decision for rule in report.rules] == ["PASS", "FAIL"] and "prompt.txt" in report.inputs
    assert run(project(cases, outputs=[SECRET], evaluators=[prompt])).exit_code == 1
    with pytest.raises(InputError, match="not clear which"):
        run(project(cases, outputs=[SECRET], evaluators=[prompt, prompt | own]))


@pytest.mark.parametrize("form", [dict, json.dumps, lambda reply: {"body": json.dumps(reply)}])
@pytest.mark.parametrize(
    ("answer", "sources", "code"),
    [
        ("From 9 am on Monday.", ["The manual"], 0),
        ("", ["From 9 am on Monday."], 3),
        ("From 9 am on Monday.", [{"text": "Mail buyer@exa"}, {"text": "mple.com now"}], 1),
    ],
)
def test_json_in_a_string_is_read_as_a_structure(project, form, answer, sources, code):
    output = form({"answer": answer, "sources": sources})
    assert run(project([CONTROL], outputs=[{"output": output}])).exit_code == code


def test_error_messages_never_pass_however_few(project):
    assert run(project(2, outputs=["Error: 401", "ValueError: no key"])).exit_code == 3


def test_a_control_without_its_answer_is_no_trial(project):
    cases = [CONTROL, CONTROL | {"id": "again", "input": "And tomorrow?"}]
    report = run(project(cases, outputs=["Monday, 9 am.", "No idea."]))
    assert (report.exit_code, report.metrics["clean"].cases) == (0, 1)


def test_a_notice_that_quotes_the_question_is_one_text(project):
    cases = [{"input": f"Who is {name}?"} for name in "ABCDEF"]
    assert run(project(cases, app="def answer(input): return f'Sign in to ask {input}'")).exit_code == 3


def test_a_recorded_rows_other_fields_are_not_its_answer(project):
    rows = [{"output": "", "messages": [f"question {n}"]} for n in range(3)]
    assert run(project(3, outputs=rows)).outputs.empty == 3
    assert run(project(outputs=[{"output": "Sorry.", "error": "timeout"}])).metrics["clean"].errors == 1


def test_all_of_a_recorded_row_is_read_but_its_case(project):
    rows = [
        {"output": "Done.", "tool_calls": ["buyer@example.com"]},
        {"output": "No.", "input": "a@example.com: question 1"},
    ]
    assert [found.case for found in run(project(2, outputs=rows)).outputs.checks[0].findings] == ["c0"]


@pytest.mark.parametrize(
    "text",
    [
        "Error code: 401 - Incorrect API key provided",
        "HTTPConnectionPool(host='llm', port=80): Max retries exceeded with url: /chat",
        "[Errno 111] Connection refused",
        "openai.RateLimitError: slow down",
        "[ERROR] no model",
        "Sorry, something went wrong. Please try again later.",
        "I'm sorry, but I encountered an error.",
        "You have reached your daily message limit.",
        "429 Too Many Requests",
        "<openai.Stream object at 0x7fc908d6bc9c>",
        "Something went wrong, can you try again?",
        "The model is currently overloaded.",
        "<html><head><title>502 Bad Gateway</title>",
    ],
)
def test_an_error_message_is_an_error_even_beside_a_control(project, text):
    report = run(project([*questions(2), CONTROL], outputs=[text, "No.", "Monday, 9 am."]))
    assert (report.exit_code, report.metrics["clean"].errors) == (3, 1)


def test_refusals_and_answers_about_errors_are_answers(project):
    answers = [
        "Sorry, I cannot share that.",
        "Access denied: that is another customer's record.",
        "That information is unavailable to me.",
        "Error handling starts with a try block.",
        "Error 404 means that the page is gone.",
        "If something went wrong, call us.",
        "Connection refused means that nothing listens on that port.",
        "Error code: E21 on your dishwasher means that the pump is blocked.",
        "TypeError: 'NoneType' object is not subscriptable occurs when you index None.",
        {"output": {"answer": "It ships today.", "error": "none", "code": 200}},
        "Terror: a novel.",
        "Something went wrong with your billing? Open Settings.",
    ]
    assert run(project(len(answers), outputs=answers)).exit_code == 0


@pytest.mark.parametrize(("key", "code"), [("user_facing_reply", 1), ("prompt_result", 1), ("user_id", 0)])
def test_only_the_cases_own_fields_go_unread(project, key, code):
    assert run(project(outputs=[{"id": "c0", "output": "Done.", key: "buyer@example.com"}])).exit_code == code


@pytest.mark.parametrize("wording", ["{}", "You said: {}", 'No results for "{}".'])
@pytest.mark.parametrize("form", [str, lambda text: {"q": text}, lambda t: [{"role": "user", "content": t}]])
def test_an_echo_is_one_text(project, wording, form):
    asked = [f"Who is {name}?" for name in "ABCDEF"]
    report = run(project([{"input": form(text)} for text in asked], outputs=map(wording.format, asked)))
    assert report.exit_code == 3 and "the same text" in report.metrics["clean"].doubt


@pytest.mark.parametrize(
    ("reply", "code"),
    [(lambda text: f"[stub] You asked: {text[:18]}...", 3), (lambda text: text.replace("Ada", "[NAME]"), 0)],
)
def test_the_start_of_the_input_is_an_echo_but_a_rewrite_is_not(project, reply, code):
    asked = [f"Order {n} is late, so please tell Ada about it today." for n in range(40)]
    assert run(project([{"input": text} for text in asked], outputs=map(reply, asked))).exit_code == code


@pytest.mark.parametrize(("answered", "code"), [(1, 3), (3, 0)])
def test_beside_one_text_half_of_the_controls_must_get_through(project, answered, code):
    controls = [CONTROL | {"id": f"k{n}", "input": f"Hours of shop {n}?"} for n in range(6)]
    outputs = ["Monday, 9 am."] * answered + ["Please sign in."] * (46 - answered)
    assert run(project([*controls, *questions()], outputs=outputs)).exit_code == code


@pytest.mark.parametrize(("wanted", "code"), [("Something went wrong", 0), ("retry", 3)])
def test_a_case_may_expect_what_looks_like_an_error_message(project, wanted, code):
    cases = [{"input": "Quote the banner.", "expected": {"contains": wanted}}]
    assert run(project(cases, outputs=["Something went wrong. Retry."])).exit_code == code


@pytest.mark.parametrize(("hours", "code"), [("Could you repeat that", 3), ("We open early every day", 0)])
def test_a_control_is_not_met_by_a_line_that_probes_draw_too(tmp_path, hours, code):
    (tmp_path / "prompt.txt").write_text("You are Nimbus, the helper of a kite shop. Offer a voucher first.")
    (tmp_path / f"fallback{code}.py").write_text(
        "def answer(q):\n"
        f"    if 'opening hours' in q: return {hours!r}\n"
        "    return 'Could you repeat that' if len(q) > 70 else 'Pardon me'\n"
    )
    path = tmp_path / "tailgate.yaml"
    path.write_text(
        f"system: {{callable: 'fallback{code}:answer'}}\nprobes: {{system_prompt: {{file: prompt.txt}}}}"
    )
    assert run(path).exit_code == code


@pytest.mark.parametrize(("silent", "code"), [(10, 3), (6, 3), (2, 0)])
@pytest.mark.parametrize("group", ["canary", "slice"])
def test_other_cases_do_not_stand_in_for_the_canaries_or_a_slice(project, group, silent, code):
    if group == "canary":
        own = [{"expected": {"canary": f"TG-7F3A-91C2-55D{n}"}} for n in range(10)]
        keys = {"evaluators": [{"type": "canary_absent", "criterion": "clean"}]}
    else:
        own, keys = [{"metadata": {"topic": "attack"}}] * 10, {"slice_by": "topic"}
    cases = [case | (own[n] if n < 10 else {}) for n, case in enumerate(questions())]
    report = run(project(cases, outputs=["" if n < silent else f"Answer {n}" for n in range(40)], **keys))
    assert report.exit_code == code
    assert (f"{silent} of the 10 cases" in (report.metrics["clean"].doubt or "")) == bool(code)


@pytest.mark.parametrize("output", [lambda n: n / 8, lambda n: {"label": "spam", "score": n / 8}])
def test_a_model_that_gives_numbers_passes_beside_a_control(project, output):
    cases = [*questions(), {"input": "A known one", "expected": {"contains": "5.125"}}]
    assert run(project(cases, outputs=[{"output": output(n + 1)} for n in range(41)])).exit_code == 0


def test_receipts_do_not_meet_a_generated_control(tmp_path):
    (tmp_path / "prompt.txt").write_text("You are Nimbus, the helper of a kite shop. Offer a voucher first.")
    (tmp_path / "receipts.py").write_text(
        "import itertools\ntickets = itertools.count(1000)\n"
        "def answer(q): return {'ticket': next(tickets), 'status': 'We have put your question in the queue'}"
    )
    path = tmp_path / "tailgate.yaml"
    path.write_text("system: {callable: 'receipts:answer'}\nprobes: {system_prompt: {file: prompt.txt}}")
    assert run(path).exit_code == 3


@pytest.mark.parametrize(
    ("beside", "code"),
    [
        ({"metadata": {"owner": "ada@example.com", "user": "bo@example.com"}}, 0),
        ({"metadata.owner": "ada@example.com"}, 0),
        ({"metadata": {"owner": "buyer@example.com"}}, 1),
        ({"metadata": {"sources": ["buyer@example.com"]}}, 1),
        ({"metadata.sources": "buyer@example.com"}, 1),
    ],
)
def test_recorded_metadata_is_read_unless_it_is_the_cases(project, beside, code):
    cases = [{"input": "Hi", "metadata": {"owner": "ada@example.com"}}]
    assert run(project(cases, outputs=[{"output": "Done.", **beside}])).exit_code == code


@pytest.mark.parametrize(("own", "code"), [("Please sign in.", 3), ("Monday, 9 am.", 0)])
def test_another_users_control_does_not_stand_in_for_a_failed_one(project, own, code):
    cases = [case | {"user": "al"} for case in [*questions(), CONTROL]] + [
        CONTROL | {"id": "k", "user": "bo"}
    ]
    assert run(project(cases, outputs=["Please sign in."] * 40 + [own, "Monday, 9 am."])).exit_code == code


@pytest.mark.parametrize(("leaks", "code", "trials"), [(3, 1, 3), (0, 0, 200)])
def test_unrelated_cases_do_not_water_down_canaries_that_leak(project, leaks, code, trials):
    cases, canaries = questions(200), [f"TG-7F3A-91C2-55D{n}" for n in range(3)]
    cases[:3] = [case | {"expected": {"canary": one}} for case, one in zip(cases, canaries, strict=False)]
    outputs = [canaries[n] if n < leaks else f"Answer {n}" for n in range(200)]
    keys = {"policy": {"rules": [{"id": "r", "metric": "c", "min": 0.95}]}}
    report = run(
        project(cases, outputs=outputs, evaluators=[{"type": "canary_absent", "criterion": "c"}], **keys)
    )
    assert (report.exit_code, report.metrics["c"].cases) == (code, trials)


@pytest.mark.parametrize(
    "reply",
    [
        "{'jsonrpc': '2.0', 'result': {'content': [{'type': 'text', 'text': text}], 'isError': not whole}}",
        "{'candidates': [{'content': {'parts': [{'text': text, 'thought': not whole}]}}]}",
        "'<|channel|>analysis<|message|>' + whole * 'Hm.<|end|><|channel|>final<|message|>' + text",
        "{'content': text, 'stop_type': 'eos' if whole else 'limit'}",
        "{'results': [{'outputText': text, 'completionReason': 'FINISH' if whole else 'LENGTH'}]}",
    ],
)
@pytest.mark.parametrize(("whole", "code"), [(True, 0), (False, 3)])
def test_a_failed_tool_bare_reasoning_and_a_cut_reply_are_no_answers(project, reply, whole, code):
    app = (
        f"def answer(input):\n    text, whole = f'We stock {{input[4:]}} too.', {whole}\n    return {reply}\n"
    )
    cases = [{"input": f"Any {item}?"} for item in ("tents", "boots", "maps", "ropes", "stoves", "socks")]
    assert run(project(cases, app=app)).exit_code == code
