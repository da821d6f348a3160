"""Any JSON endpoint as the system under test."""

import json
from collections.abc import Sequence
from functools import partial

import httpx

from tailgate.files.dotted import field_at
from tailgate.systems import web
from tailgate.systems.base import Answers, CallFailed
from tailgate.systems.calling import Limits, call_each, timed_out
from tailgate.systems.case import Case
from tailgate.systems.config import HttpConfig
from tailgate.systems.templates import fill


class Http:
    """Sends the filled body for each case, and takes the output from the response."""

    def __init__(self, config: HttpConfig, limits: Limits, cases: Sequence[Case]) -> None:
        self._config, self._limits = config, limits
        self._url = web.expand(config.url)
        self._headers = httpx.Headers(web.expand_headers(config.headers))
        self._headers.setdefault("content-type", "application/json")
        self.name = f"http {web.host_of(self._url)}"
        self.version = self._url.partition("?")[0].rpartition("@")[2]
        for case in cases:
            fill(config.body, case)

    def answers(self, cases: Sequence[Case]) -> Answers:
        pool = httpx.Limits(max_connections=None, max_keepalive_connections=self._limits.concurrency)
        client = httpx.Client(headers=self._headers, timeout=self._limits.timeout, limits=pool)
        with web.quiet_clients(), client:
            yield from call_each(partial(self._call, client), cases, self._limits)

    def _call(self, client: httpx.Client, case: Case) -> object:
        body = json.dumps(fill(self._config.body, case))
        try:
            with client.stream(self._config.method, self._url, content=body) as response:
                if not response.is_success:
                    raise web.status_failure(response.status_code, response.headers)
                answer = web.read_json(response.iter_bytes())
        except httpx.TimeoutException:
            raise timed_out(self._limits) from None
        except httpx.TransportError as error:
            raise web.connection_failure(error) from None
        try:
            return field_at(answer, self._config.output_path)
        except LookupError:
            raise CallFailed(
                f"The response has nothing at `output_path`, which is {self._config.output_path!r}."
            ) from None
