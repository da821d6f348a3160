"""A Python function as the system under test."""

import asyncio
import copy
import inspect
import logging
import os
import re
import sys
import threading
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from tailgate.errors import InputError
from tailgate.files.opening import file_digest
from tailgate.outputs.base import version_digest
from tailgate.outputs.credentials import CREDENTIAL, named
from tailgate.runtime.importing import describe_exception, import_object
from tailgate.systems.base import Replies, Reply, Request
from tailgate.systems.calling import Call, Called, CallFailed, Limits
from tailgate.systems.streams import Event, as_ended, joined, with_messages_apart
from tailgate.systems.templates import value_of

MOST_PIECES = 1_000_000

_LOOP_LOCK = threading.Lock()
_FILE_NAME = re.compile(r"""(?<![\w.-])[\w.-]{0,99}\.[A-Za-z]\w{0,15}(?=["'])""")
_FOLDER_NAME = re.compile(r"""(?<=["'])(?:\./)?(\w[\w-]{0,99}(?:/[\w-]{1,99}){0,9})(?=["'/])""")
_VARIABLE = re.compile(
    r"""(?<=["'])[A-Z][A-Z0-9_]+(?=["'])|(?:(?<=getenv\(.)|(?<=environ\[.)|(?<=environ\.get\(.))\w+"""
)
_MOST_BYTES_READ, _MOST_FILES = 1 << 20, 10_000  # of one file, and in one folder
# Files that are named in such a line change as the application runs.
_WRITES = re.compile(
    r"""(?im)^.*(?:["'][wa]b?\+?["']|write"""
    r"|(?<![a-z])(?:log|logg(?:er|ing)|out|output|history)(?:s|file|dir|path)?(?![a-z])).*"
)
_LANGGRAPH_MODES = ("messages", "updates", "values", "custom", "tasks", "checkpoints", "debug")


class Function(Called):
    """Calls `module:function`, plain or async, with each turn's input. A stream is read to its end."""

    def __init__(self, reference: str, limits: Limits, folder: Path) -> None:
        self.name = f"callable {reference}"
        self.limits = limits._replace(retries=0)
        self._function: Callable[..., Any] = import_object(reference, folder)
        try:
            self._keywords = _keywords(self._function)
        except TypeError:
            raise InputError(
                f"{reference}: must be a function that takes one argument, the case's input. "
                "It may also take `user`, `session` and `messages`."
            ) from None
        self.knows_users = "user" in self._keywords
        module = sys.modules.get(getattr(self._function, "__module__", ""))
        source = Path(getattr(module, "__file__", None) or "")
        modules = _modules(source, folder)
        code = "\n".join(path.read_text(errors="replace") for path in modules if path.is_file())
        stamps = [_stamp(path) for path in sorted(modules | _named_in(code, folder)) if path.is_file()]
        self.version = " ".join([*stamps, *_environment(code)])
        self.credentials = named((name, os.environ.get(name, "")) for name in _VARIABLE.findall(code))

    def sent(self, request: Request) -> tuple[Any, dict[str, Any]]:
        turn = request.turns[-1]
        names = [name for name, needed in self._keywords.items() if needed or name != "user" or turn.user]
        return turn.input, {name: value_of(name, request) for name in names}

    def replies(self, waiting: deque[Request]) -> Replies:
        hook, threading.excepthook = threading.excepthook, lambda raised: _warn(raised.exc_value)
        try:
            yield from super().replies(waiting)
        finally:
            threading.excepthook = hook

    def reply(self, call: Call) -> Reply:
        input, keywords = copy.deepcopy(self.sent(call.request))
        output = self._function(input, **keywords)
        if isinstance(output, Awaitable | AsyncIterator):
            with _LOOP_LOCK:
                loop = _loop()
            output = asyncio.run_coroutine_threadsafe(self._awaited(output, call), loop).result()
        if not isinstance(output, Iterator):
            return as_ended(Reply(with_messages_apart(output)), output)
        for piece in _with_return_value(output):
            self._keep(piece, call)
        return as_ended(Reply(self.assembled(call.pieces) if call.pieces else ""), call.pieces)

    def assembled(self, pieces: list[Any]) -> object:
        if all(isinstance(piece, bytes) for piece in pieces):
            return b"".join(pieces).decode(errors="replace")
        return joined([Event(_mode(piece), piece) for piece in pieces])

    def _keep(self, piece: Any, call: Call) -> None:
        if call.is_late:
            raise self.timed_out()
        if len(call.pieces) == MOST_PIECES:
            raise CallFailed(f"The call streamed more than {MOST_PIECES:,} pieces.")
        piece = _dumped(piece)
        # Among texts alone, nothing tells the reply from its labels.
        is_record = isinstance(piece, list) and any(isinstance(part, dict | list) for part in piece)
        if not (is_record or isinstance(piece, str | bytes | dict | None)):
            raise CallFailed("The call streamed something other than text or dictionaries. Yield those.")
        call.pieces.append(piece)

    async def _awaited(self, output: Any, call: Call) -> object:
        try:
            async with asyncio.timeout(self.limits.timeout) as deadline:
                output = await output if isinstance(output, Awaitable) else output
                if not isinstance(output, AsyncIterator):
                    return output
                async for piece in output:
                    self._keep(piece, call)
                return iter(())
        except CallFailed:
            raise
        except BaseException as error:  # SystemExit would end the loop under the other calls
            if deadline.expired():
                raise self.timed_out() from None
            raise CallFailed(f"The call raised {describe_exception(error)}.") from None


def _with_return_value(pieces: Any) -> Iterator[Any]:
    if (returned := (yield from pieces)) is not None:
        yield {"type": "returned", "value": returned}


def _dumped(piece: Any) -> Any:
    """Return a copy of a piece, which its stream may reuse, with lists for tuples such as `(chunk, node)`."""
    if isinstance(piece, dict):
        return {key: _dumped(inner) for key, inner in piece.items()}
    if isinstance(piece, tuple | list):
        return list(map(_dumped, piece))
    return piece.model_dump() if hasattr(piece, "model_dump") else piece


def _mode(piece: Any) -> str:
    labels = piece if isinstance(piece, list) else ()
    return next((label for label in labels if label in _LANGGRAPH_MODES), "")


def _keywords(function: Any) -> dict[str, bool]:
    """Return the keywords that the function takes beside the input, and whether it needs each."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # a built-in function without a signature
        return {}
    later = list(signature.parameters.values())[1:]
    keywords = {p.name: p.default is p.empty for p in later if p.name in ("user", "session", "messages")}
    signature.bind(None, **keywords)
    return keywords


def _modules(own: Path, folder: Path) -> set[Path]:
    """Return the function's file and the project's loaded modules."""
    top = str(folder.resolve() / "_")[:-1]
    files = (getattr(module, "__dict__", {}).get("__file__") or "" for module in list(sys.modules.values()))
    return {own, *(Path(f) for f in files if f.startswith(top) and "site-packages" not in f)}


def _environment(code: str) -> list[str]:
    """Return a short, slow digest of the variables that the code names, if any is set.

    Credentials are left out, so that a run can go on with a renewed one.
    """
    names = (name for name in _VARIABLE.findall(code) if name in os.environ and not CREDENTIAL.search(name))
    values = {name: os.environ[name] for name in names}
    return [version_digest({}, values)] if values else []


def _named_in(code: str, folder: Path) -> set[Path]:
    """Return the files that the code names, also by their folder, and does not write."""
    writes = "\n".join(_WRITES.findall(code))
    written = {*_FILE_NAME.findall(writes), *_FOLDER_NAME.findall(writes)}
    names, folders = ({*name.findall(code)} - written for name in (_FILE_NAME, _FOLDER_NAME))
    named = (path for depth in range(3) for path in folder.glob("*/" * depth + "*.*") if path.name in names)
    inside = (path for name in folders for path in islice((folder / name).rglob("*"), _MOST_FILES))
    return {*named, *(p for p in inside if p.suffix != ".pyc" and p.name not in written)}


def _stamp(path: Path) -> str:
    """Return what changes with a file. A large one, such as a model, is not read."""
    if (stat := path.stat()).st_size <= _MOST_BYTES_READ and os.access(path, os.R_OK):
        return file_digest(path)
    return f"{stat.st_size}:{stat.st_mtime_ns}"


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """Return the one loop for every async call, since the user's clients stay bound to their first."""
    loop = asyncio.new_event_loop()
    loop.set_exception_handler(lambda _, context: _warn(context.get("exception")))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _warn(error: BaseException | None) -> None:
    """Stand in for Python's own handlers, which print the exception's text."""
    if error:
        logging.getLogger("tailgate").warning("A background task raised %s.", describe_exception(error))
