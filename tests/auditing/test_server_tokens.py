import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tailgate.auditing.server_tokens import token_losses_from_server
from tailgate.errors import InputError


class Completions(BaseHTTPRequestHandler):
    """Each word is a token, whose loss is its length. The model's name says how the server behaves."""

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.calls.append((self.path, self.headers["Authorization"], asked))
        prompt = asked["prompt"]
        losses = list(map(len, prompt.split())) if isinstance(prompt, str) else prompt
        echoed = [None, *(-loss for loss in losses[1:])] if asked["model"] == "echoes" else []
        choice = {"text": "x", "logprobs": {"token_logprobs": [*echoed, -0.5]}}
        body = json.dumps({"choices": [choice], "usage": {"prompt_tokens": len(losses)}}).encode()
        self.send_response(400 if asked["model"] == "refuses" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Completions) as running:
        running.calls, running.url = [], f"http://127.0.0.1:{running.server_port}/v1/"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def test_each_text_gets_the_losses_of_its_own_tokens_in_order(server, monkeypatch):
    monkeypatch.setenv("SERVER_KEY", "made-up")
    texts = [*(f"a {'b' * size} {{{{id}}}}" for size in range(1, 30)), [7, 8, 9]]
    found = token_losses_from_server(texts, base_url=server.url, model="echoes", api_key_env="SERVER_KEY")
    assert [own.tolist() for own in found] == [*([size, 6] for size in range(1, 30)), [8, 9]]
    path, key, asked = server.calls[-1]
    assert (path, key, asked["echo"], asked["logprobs"]) == ("/v1/completions", "Bearer made-up", True, 1)


@pytest.mark.parametrize(
    ("texts", "model", "message"),
    [
        (["private words"], "ignores echo", "does not return the log-probabilities"),
        (["private words"], "refuses", "index 0 was not scored.*400"),
        ("private words", "echoes", "a list of texts"),
        ([""], "echoes", "none of them empty"),
    ],
)
def test_what_cannot_be_scored_is_refused_without_its_text(server, texts, model, message):
    with pytest.raises(InputError, match=message) as caught:
        token_losses_from_server(texts, base_url=server.url, model=model)
    assert "private" not in str(caught.value)
