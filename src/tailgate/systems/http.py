"""Any JSON endpoint as the system under test."""

import os
from contextlib import suppress
from typing import Any

from tailgate.files.dotted import field_at, last_key
from tailgate.outputs.credentials import of_server
from tailgate.outputs.text.answers import with_label
from tailgate.systems.base import Request
from tailgate.systems.calling import CallFailed, Limits
from tailgate.systems.config import HttpConfig
from tailgate.systems.streams import Event, joined, with_lines_joined, with_messages_apart
from tailgate.systems.templates import fill, placeholders
from tailgate.systems.web import Server, expand


class Http(Server):
    """Sends the filled body. The output is the whole response, or what stands at `output_path`."""

    def __init__(self, config: HttpConfig, limits: Limits) -> None:
        headers = {name: expand(value) for name, value in config.headers.items()}
        super().__init__(expand(config.url), headers, config.body, limits)
        self._body, self._path, self.method = config.body, config.output_path, config.method
        self.refusal_statuses = config.refusal_statuses
        self.credentials = of_server(config.url, config.headers, os.environ)
        self.name = f"http {self.host}"
        self.knows_users = "user" in placeholders([config.url, config.headers, config.body])
        self.takes_html = self._path == "$"
        if self._path != "$":
            self.unread = f"Personal data and protected text outside `output_path`, which is `{self._path}`."

    def body(self, request: Request) -> Any:
        return fill(self._body, request)

    def output(self, response: Any) -> object:
        if isinstance(response, str) and self._path == "$":
            return with_lines_joined(response)
        try:
            return with_label(last_key(self._path), with_messages_apart(field_at(response, self._path)))
        except LookupError:
            raise self._missing() from None

    def streamed_output(self, events: list[Event]) -> object:
        if self._path == "$":
            return joined(events)
        pieces = []
        for event in events:
            with suppress(LookupError):
                pieces.append(event._replace(data=field_at(event.data, self._path)))
        if not pieces:
            raise self._missing()
        return joined(pieces)

    def _missing(self) -> CallFailed:
        return CallFailed(f"The response has nothing at `output_path`, which is {self._path!r}.")
