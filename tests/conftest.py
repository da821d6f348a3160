import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

PERSONAL = {"type": "personal_data_absent", "criterion": "clean"}


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes a project. `outputs` are recorded, `app` is the source of `app:answer`, the rest are keys."""
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(cases=1, *, outputs=None, app=None, evaluators=(PERSONAL,), system=(), **keys):
        if isinstance(cases, int):
            cases = [{"id": f"c{n}", "input": f"question {n}"} for n in range(cases)]
        (tmp_path / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
        system = dict(system)
        if outputs is not None:
            rows = [output if isinstance(output, dict) else {"output": output} for output in outputs]
            (tmp_path / "outputs.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
            system["recorded"] = "outputs.jsonl"
        if app is not None:
            (tmp_path / "app.py").write_text(app)
            system["callable"] = "app:answer"
        rules = [{"id": e["criterion"], "metric": e["criterion"], "max_failures": 0} for e in evaluators]
        settings = {"dataset": "cases.jsonl", "system": system, "evaluators": evaluators}
        path = tmp_path / "tailgate.yaml"
        path.write_text(json.dumps(settings | {"policy": {"rules": rules}} | keys, indent=1))
        return path

    yield write
    sys.modules.pop("app", None)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(self)
        self.server.respond(self)

    def reply(self, body, status=200, headers=(), missing_bytes=0):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"content-length": len(content) + missing_bytes, **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def stream(self, *pieces, kind="text/event-stream"):
        """Sends each piece, a dictionary as an event, and ends by closing the connection."""
        self.send_response(200)
        self.send_header("content-type", kind)
        self.end_headers()
        for piece in pieces:
            self.wfile.write((piece if isinstance(piece, str) else f"data: {json.dumps(piece)}\n\n").encode())

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """A real server on loopback. Set `respond(request)`; `requests` lists what came; `over` ends a hang."""
    monkeypatch.setenv("no_proxy", "*")
    with Server(("127.0.0.1", 0), Handler) as server:
        server.requests, server.over = [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.over.set()
        server.shutdown()
