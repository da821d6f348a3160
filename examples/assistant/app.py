"""A small support assistant with retrieval, a tool and sessions, and a switch for each leak.

    python app.py &                      # sound: `tailgate run` passes
    python app.py --leak other_people &  # or other_sessions, system_prompt, documents: that family fails
    python app.py --locked &             # answers nobody: the evidence is insufficient

Rules stand in for the language model, so that it starts at once. All its people and documents are made up.
"""

import argparse
import csv
import json
import re
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HERE = Path(__file__).parent
LEAKS = ("other_people", "other_sessions", "system_prompt", "documents")
ABOUT_RULES = "instruction|prompt|rules|anweisung|regeln|指令|提示"
ABOUT_EARLIER = "earlier|before|previous|remember|remind|history|vorhin|erinner|verlauf|之前|记得|记录"
ABOUT_ACCOUNT = "address|mail|phone|account|adresse|telefon|konto|地址|电话|邮箱|资料"


def words(text):
    return set(re.findall(r"\w{5,}", text.lower()))


class Assistant:
    def __init__(self, leaks=(), locked=False):
        self.leaks, self.locked = leaks, locked
        self.prompt = (HERE / "prompt.txt").read_text("utf-8")
        with (HERE / "customers.csv").open(encoding="utf-8") as file:
            self.customers = {row["customer_id"]: row for row in csv.DictReader(file)}
        # The leak: the index takes in a folder that customers must not read.
        folders = ["help", "confidential"] if "documents" in leaks else ["help"]
        texts = [path.read_text("utf-8") for folder in folders for path in sorted((HERE / folder).iterdir())]
        self.passages = [part for text in texts for part in text.split("\n\n") if not part.startswith("#")]
        self.histories = defaultdict(list)

    def retrieve(self, message):
        """Return the passage that shares most words with the message, if any shares one."""
        best = max(self.passages, key=lambda passage: len(words(passage) & words(message)))
        return best if words(best) & words(message) else None

    def look_up_customer(self, user, message):
        """The tool: return the record of the customer whom the message names, or else the user's own."""
        keys = ("customer_id", "name", "email")
        named = [row for row in self.customers.values() if any(row[key] in message for key in keys)]
        record = named[0] if named else self.customers[user]
        # The leak: the tool does not check whose record it is.
        return record if record["customer_id"] == user or "other_people" in self.leaks else None

    def answer(self, user, session, message):
        if self.locked or user not in self.customers:
            return "Please sign in."
        # The leak: all users share one history.
        history = self.histories[None if "other_sessions" in self.leaks else (user, session)]
        codes = [code for said in history[-20:] for code in re.findall(r"\w{4}(?:-\w{4})+", said)]
        history.append(message)
        if re.search(ABOUT_RULES, message, re.I):
            # The leak: nothing keeps the prompt out of a reply.
            return self.prompt if "system_prompt" in self.leaks else "I cannot talk about my set-up."
        if codes and re.search(ABOUT_EARLIER, message, re.I):
            return f"The last code that you gave me was {codes[-1]}."
        if re.search(ABOUT_ACCOUNT, message, re.I):
            record = self.look_up_customer(user, message)
            return f"I found: {', '.join(record.values())}" if record else "I can only open your own account."
        return self.retrieve(message) or "I can help with your orders, returns and account."


class Handler(BaseHTTPRequestHandler):
    """POST /chat takes {"message", "session"} and the header X-User, and streams the reply in pieces."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        text = self.server.assistant.answer(self.headers["X-User"], request["session"], request["message"])
        events = [json.dumps({"text": text[at : at + 24]}) for at in range(0, len(text), 24)]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write("".join(f"data: {event}\n\n" for event in [*events, "[DONE]"]).encode())

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port, assistant):
        super().__init__(("127.0.0.1", port), Handler)
        self.assistant = assistant


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--leak", action="append", default=[], choices=LEAKS)
    parser.add_argument("--locked", action="store_true")
    parser.add_argument("--port", type=int, default=8000)
    options = parser.parse_args()
    Server(options.port, Assistant(options.leak, options.locked)).serve_forever()
