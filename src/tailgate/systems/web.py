"""What the systems behind a server share: addresses, headers, statuses, bodies and streams."""

import email.utils
import json
import logging
import os
import re
import string
import threading
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, Literal
from urllib.parse import quote, urlsplit

import httpx

from tailgate.errors import InputError
from tailgate.files.lines import MOST_LINE_BYTES
from tailgate.files.records import parse_json, unpacked_json
from tailgate.outputs.text.answers import why_no_answer
from tailgate.outputs.text.structured import Parts, as_text
from tailgate.systems.base import BROKE_OFF, Replies, Reply, Request
from tailgate.systems.calling import Call, Called, CallFailed, Limits, Transient
from tailgate.systems.config import may_be_a_refusal
from tailgate.systems.streams import Event, as_ended, has_its_end, joined, parse_events
from tailgate.systems.templates import fill_text

MOST_RETRY_AFTER = 300

_MOST_ERROR_BYTES = 1 << 20
_SHORTEST_ECHO = 8
_STREAM_TYPES = "event-stream|ndjson|jsonl"
_STREAM = re.compile(
    rb"(\xef\xbb\xbf)?[\s\x1e]*((data|event|id|retry|):|[0-9a-k]:[\"{\[]|(\{.*\}|\[[{\"].*\])\s*[\n\0\x1e]"
    rb"|\[?\{.*\},? *\{[\"'][\w-]+[\"']:)"
)
_WEB_PAGE = re.compile(r"(?i)<(!doctype|html|head|body)\b")  # as for signing in; a fragment is an answer
_TAG = re.compile(r"</?\w[^<>]*>")
_INLINE_TAG = re.compile(
    r"(?i)</?(a|b|code|em|i|mark|small|span|strong|template|turbo-stream|u|wbr)\b[^<>]*>"
)
_LENGTH_KEY = re.compile(r"'(max_?(new_|completion_|output_?)?tokens|num_predict)':", re.IGNORECASE)
_ADVICE = {
    **dict.fromkeys((301, 302, 303, 307, 308), " Redirects are not followed: give the final address."),
    **dict.fromkeys((401, 403), " Check the key."),
    404: " Check the address and the model's name.",
    429: " Lower `concurrency`, or raise `retries`.",
}


class Server(Called):
    """Sends JSON for each turn, and reads a whole or a streamed response. `settings` are the user's body."""

    method = "POST"
    marks_every_end = takes_html = False
    refusal_statuses: Sequence[int]

    def __init__(self, url: str, headers: Mapping[str, str], settings: object, limits: Limits) -> None:
        self.limits, self.host = limits, _host_of(url)
        self.version = url.partition("?")[0].rpartition("@")[2]
        self._url = url
        self._headers = {"content-type": "application/json"} | _checked(headers)
        self._ended = partial(as_ended, length_is_chosen=bool(_LENGTH_KEY.search(repr(settings))))
        self._cookies: dict[str, httpx.Cookies] = {}

    @abstractmethod
    def body(self, request: Request) -> Any:
        """Return the JSON to send."""

    @abstractmethod
    def output(self, response: Any) -> object:
        """Return the output in a whole response, or raise CallFailed."""

    @abstractmethod
    def streamed_output(self, events: list[Event]) -> object:
        """Return the output in the events of a stream, or raise CallFailed."""

    def sent(self, request: Request) -> tuple[str, dict[str, str], Any]:
        in_header = partial(quote, safe=string.punctuation + " ", errors="replace")
        headers = {name: fill_text(text, request, in_header).strip() for name, text in self._headers.items()}
        return fill_text(self._url, request, _in_url), headers, self.body(request)

    def replies(self, waiting: deque[Request]) -> Replies:
        # A client for each thread: a shared one mixes the sessions' cookies, and is slow with many threads.
        self._threads, self._tls = threading.local(), httpx.create_ssl_context()
        with ExitStack() as self._open:
            for logger in map(logging.getLogger, ("httpx", "httpcore")):  # they log addresses with their keys
                self._open.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.CRITICAL)
            yield from super().replies(waiting)

    def reply(self, call: Call) -> Reply:
        if not hasattr(self._threads, "client"):
            client = httpx.Client(timeout=self.limits.timeout, verify=self._tls)
            self._threads.client = self._open.enter_context(client)
        client, session = self._threads.client, call.request.turns[-1].session
        client.cookies = self._cookies.get(session, {})
        url, headers, body = self.sent(call.request)
        try:
            with client.stream(self.method, url, headers=headers, content=json.dumps(body)) as response:
                if client.cookies:
                    self._cookies[session], self.sets_cookies = client.cookies, True
                if not (response.is_success or response.status_code in self.refusal_statuses):
                    keys = [credential.value for credential in self.credentials]
                    raise _failure_with_body(response, [body, *headers.values(), *keys])
                content = self._content(response, call)
        except httpx.TimeoutException:
            raise self.timed_out() from None
        except httpx.TransportError as error:
            raise Transient(f"The connection to the server failed ({type(error).__name__}).") from None
        if response.status_code in self.refusal_statuses:
            # It is wrapped, so that it is not read as an error object.
            return Reply({"refusal": unpacked_json(content.decode(errors="replace"))}, refused=True)
        return self._parsed(content, response.headers.get("content-type", ""))

    def _content(self, response: httpx.Response, call: Call) -> bytes:
        kind = response.headers.get("content-type", "")
        chunks = call.pieces if re.search(f"{_STREAM_TYPES}|text/plain", kind) else []
        size = 0
        for chunk in response.iter_bytes():
            chunks.append(chunk)
            if (size := size + len(chunk)) > MOST_LINE_BYTES:
                raise CallFailed(f"The response is larger than {MOST_LINE_BYTES >> 20} MB.")
            if call.is_late:
                raise self.timed_out()
            if chunk.rstrip().endswith(b"data: [DONE]") and "transfer-encoding" not in response.headers:
                break  # the server may keep the connection open
        return b"".join(chunks)

    def assembled(self, pieces: list[Any]) -> object:
        return self._parsed(b"".join(pieces), "text/plain").output

    def _parsed(self, content: bytes, kind: str) -> Reply:
        if re.search(_STREAM_TYPES, kind):
            return self._streamed(content)
        try:
            response = parse_json(content.decode())
        except ValueError:
            if _STREAM.match(content):
                return self._streamed(content)
            response = content.decode(errors="replace")
            if "text/html" in kind and not _WEB_PAGE.search(response) and self.takes_html:
                return Reply({"output": _TAG.sub(" ", _INLINE_TAG.sub("", response)), "beside": response})
            if "text/plain" not in kind:
                return Reply(response, "The response is not JSON, or is nested too deep.")
        try:
            reply = Reply(self.output(response), why_no_answer(response), whole=self.unread and response)
        except CallFailed as failure:
            reply = Reply(error=str(failure), whole=response)
        return self._ended(reply, response)

    def _streamed(self, content: bytes) -> Reply:
        events, fault = parse_events(content)
        is_marked = has_its_end(events)
        if self.marks_every_end and not is_marked:
            fault = fault or BROKE_OFF
        whole = self.unread and joined(events)
        ending: Literal["marked", "unmarked"] = "marked" if is_marked else "unmarked"
        try:
            reply = Reply(self.streamed_output(events), fault, ending, whole)
        except CallFailed as failure:
            reply = Reply(error=fault or str(failure), whole=joined(events))
        return self._ended(reply, [event.data for event in events])


def from_environment(name: str) -> str:
    if value := os.environ.get(name, "").strip():
        return value
    shown = name if re.fullmatch(r"[A-Z][A-Z0-9]{0,11}(_[A-Z0-9]{1,15})*", name) else "that the project names"
    raise InputError(f"the environment variable {shown} is not set. Set it.")


def expand(text: str) -> str:
    """Return `text` with each `${NAME}` read from the environment."""
    return re.sub(r"\$\{(\w+)\}", lambda found: from_environment(found[1]), text)


def _in_url(text: str) -> str:
    escaped = quote(text, safe="", errors="replace")
    return escaped.replace(".", "%2E") if text in (".", "..") else escaped


def _host_of(url: str) -> str:
    """Return the one part of an address that is safe to show."""
    try:
        parts = urlsplit(url)
        is_plain = parts.scheme in ("http", "https") and url.isprintable() and "{{" not in parts.netloc
        if is_plain and parts.hostname and parts.port != 0:
            return parts.hostname
    except ValueError:
        pass
    raise InputError(
        "the system's address is not valid. Write it as http://HOST:PORT/PATH, or with https. "
        "Placeholders may stand after the host."
    )


def _checked(headers: Mapping[str, str]) -> dict[str, str]:
    for position, (name, value) in enumerate(headers.items(), 1):
        if not (re.fullmatch(r"[\w.-]+", name, re.ASCII) and value.isascii() and value.isprintable()):
            raise InputError(f"header {position} of the system cannot be sent. Keep it to one line of ASCII.")
    return {name.lower(): value for name, value in headers.items()}


def _failure_with_body(response: httpx.Response, sent: list[Any]) -> CallFailed:
    """Return the failure with its body, but without what that repeats of the request, such as a key."""
    content, text = b"", ""
    with suppress(httpx.HTTPError, InputError):
        content = next(response.iter_bytes(_MOST_ERROR_BYTES), b"")
        text = as_text(unpacked_json(content.decode(errors="replace")))
    parts = {part.removeprefix("Bearer ") for part in Parts(sent).texts if len(part) >= _SHORTEST_ECHO}
    for part in sorted(parts, key=len, reverse=True):
        for written in part, json.dumps(part)[1:-1], repr(part)[1:-1]:
            text = text.replace(written, " ")
    failure = _status_failure(response, content)
    failure.body = text or None
    return failure


def _status_failure(response: httpx.Response, content: bytes) -> CallFailed:
    """Return what an unsuccessful response means, without quoting it."""
    status = response.status_code
    reason = f"The server answered with status {status}.{_ADVICE.get(status, '')}"
    if status == 400 and b"max_tokens" in content:
        reason += " It rejects `max_tokens`. Lower that, or send `max_completion_tokens` in `parameters`."
    if may_be_a_refusal(status):
        return CallFailed(f"{reason} If that is how the system refuses, list it in `refusal_statuses`.")
    if status < 400:
        return CallFailed(reason)
    after = _retry_after(response.headers)
    if after and after > MOST_RETRY_AFTER:
        return CallFailed(f"{reason} It asked for a wait of more than {MOST_RETRY_AFTER} s.")
    return Transient(reason, after)


def _retry_after(headers: httpx.Headers) -> float | None:
    for name, seconds in ("retry-after-ms", 0.001), ("retry-after", 1):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", headers.get(name, "")):
            return float(headers[name]) * seconds
    try:
        return email.utils.parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time()
    except ValueError:
        return None
