"""What the systems behind a server share: addresses, headers, statuses and bodies."""

import email.utils
import logging
import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from tailgate.errors import InputError
from tailgate.files.lines import MOST_LINE_BYTES
from tailgate.files.records import parse_json
from tailgate.systems.base import CallFailed
from tailgate.systems.calling import Transient

MOST_RETRY_AFTER = 300

_ADVICE = {
    **dict.fromkeys((301, 302, 303, 307, 308), " Redirects are not followed: give the final address."),
    **dict.fromkeys((401, 403), " Check the key."),
    404: " Check the address and the model's name.",
    429: " Lower `concurrency`, or raise `retries`.",
}


def from_environment(name: str) -> str:
    if value := os.environ.get(name, "").strip():
        return value
    shown = name if re.fullmatch(r"[A-Z][A-Z0-9]{0,11}(_[A-Z0-9]{1,15})*", name) else "that the project names"
    raise InputError(f"the environment variable {shown} is not set. Set it.")


def expand(text: str) -> str:
    """`text` with each `${NAME}` read from the environment."""
    return re.sub(r"\$\{(\w+)\}", lambda found: from_environment(found[1]), text)


def host_of(url: str) -> str:
    """The one part of an address that is safe to show."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return parts.hostname
    except ValueError:
        pass
    raise InputError("the system's address is not valid. Write it as http://HOST:PORT/PATH, or with https.")


def expand_headers(headers: Mapping[str, str]) -> dict[str, str]:
    expanded = {name: expand(value).strip() for name, value in headers.items()}
    for position, (name, value) in enumerate(expanded.items(), 1):
        if not (re.fullmatch(r"[\w.-]+", name, re.ASCII) and value.isascii() and value.isprintable()):
            raise InputError(f"header {position} of the system cannot be sent. Keep it to one line of ASCII.")
    return expanded


def status_failure(status: int, headers: Mapping[str, str]) -> CallFailed:
    """What an unsuccessful response means. Its body is never read: it often repeats the request."""
    reason = f"The server answered with status {status}.{_ADVICE.get(status, '')}"
    if status not in (408, 429) and status < 500:
        return CallFailed(reason)
    after = _seconds(headers.get("retry-after", "").strip())
    if after and after > MOST_RETRY_AFTER:
        return CallFailed(f"{reason} It asked for a wait of more than {MOST_RETRY_AFTER} s.")
    return Transient(reason, after)


def _seconds(retry_after: str) -> float | None:
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after):
        return float(retry_after)
    try:
        return email.utils.parsedate_to_datetime(retry_after).timestamp() - time.time()
    except ValueError:
        return None


def connection_failure(error: BaseException) -> Transient:
    return Transient(f"The connection to the server failed ({type(error).__name__}).")


def read_json(chunks: Iterable[bytes]) -> Any:
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if len(body) > MOST_LINE_BYTES:
            raise CallFailed(f"The response is larger than {MOST_LINE_BYTES >> 20} MB.")
    try:
        return parse_json(body.decode())
    except ValueError:
        raise CallFailed("The response is not JSON, or is nested too deep.") from None


@contextmanager
def quiet_clients() -> Iterator[None]:
    """Keep the clients from logging, as they otherwise log addresses with their keys, and requests."""
    loggers = [logging.getLogger(name) for name in ("httpx", "httpx2", "httpcore", "httpcore2", "openai")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
