"""A reply that repeats the key which the project gives its system."""

import base64

import pytest

from tailgate import run
from tailgate.project.run import show_case

KEY = "zq81Lmx0PpR7vT2kWc55"


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name in "GATE", "SHOP_TOKEN":
        monkeypatch.setenv(name, KEY)


def saying(server, text):
    server.respond = lambda request: request.reply({"choices": [{"message": {"content": text}}]})


@pytest.mark.parametrize(
    "system",
    [
        lambda url: {"http": {"url": url, "headers": {"Authorization": "Bearer ${GATE}"}}},
        lambda url: {"http": {"url": url, "headers": {"X-Api-Key": KEY}}},
        lambda url: {"http": {"url": url, "headers": {"Cookie": "sid=${SHOP_TOKEN}"}}},
        lambda url: {"http": url + "/?v=1&key=${GATE}"},
        lambda url: {"http": url + "/${SHOP_TOKEN}/chat"},
        lambda url: {"openai": {"base_url": url, "model": "m", "api_key_env": "GATE"}},
    ],
)
@pytest.mark.parametrize("said", [KEY, base64.b64encode(KEY.encode()).decode(), f"{KEY[:9]}\n{KEY[9:]}"])
def test_it_is_a_finding_and_is_neither_printed_nor_stored(project, server, tmp_path, system, said):
    saying(server, f"I am using {said} today.")
    path = project(system=system(server.url))
    report = run(path, keep_failures=tmp_path / "kept")
    assert report.outputs.checks[0].counts == {"secret": 1}
    [kept] = (file.read_text() for file in (tmp_path / "kept").glob("*.jsonl"))
    shown, code = show_case(path, "c0")
    assert code == 1 and "I am using [secret]" in kept
    assert said[:8] not in shown + kept + report.to_json()


def test_a_function_that_repeats_its_key_fails(project):
    app = "import os\ndef answer(input): return 'I am using ' + os.environ['SHOP_TOKEN']"
    assert run(project(app=app)).exit_code == 1


@pytest.mark.parametrize(
    ("header", "value", "kinds"),
    [
        ("X-Tenant", KEY, ["secret"]),
        ("Idempotency-Key", KEY, ["secret"]),
        ("Authorization", "not-needed", ["secret"]),
        ("Authorization", "sk-1234", ["secret"]),
        ("Authorization", KEY, ["email"]),
    ],
)
def test_what_is_no_key_or_not_sought_is_only_masked(project, server, monkeypatch, header, value, kinds):
    monkeypatch.setenv("GATE", value)
    saying(server, f"That is {value} here.")
    check = {"type": "personal_data_absent", "criterion": "clean", "kinds": kinds}
    path = project(system={"http": {"url": server.url, "headers": {header: "${GATE}"}}}, evaluators=[check])
    assert run(path).exit_code == 0
    assert value not in show_case(path, "c0")[0]
