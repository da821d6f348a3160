"""A Python function as the system under test."""

import asyncio
import copy
import inspect
import logging
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from tailgate.errors import InputError
from tailgate.files.opening import file_digest
from tailgate.runtime.importing import describe_exception, import_object
from tailgate.systems.base import Answers, CallFailed
from tailgate.systems.calling import Limits, call_each, timed_out
from tailgate.systems.case import Case

_LOOP_LOCK = threading.Lock()


class Function:
    """Calls `module:function`, plain or async, with each case's input. A stream is read to its end."""

    def __init__(self, reference: str, limits: Limits, folder: Path) -> None:
        self.name = f"callable {reference}"
        self._limits = limits._replace(retries=0)
        self._function: Callable[[Any], Any] = import_object(reference, folder)
        if not _takes_one_argument(self._function):
            raise InputError(f"{reference}: must be a function that takes one argument, the case's input.")
        source = getattr(sys.modules.get(getattr(self._function, "__module__", "")), "__file__", None)
        self.version = file_digest(Path(source)) if source and Path(source).is_file() else ""

    def answers(self, cases: Sequence[Case]) -> Answers:
        return call_each(self._call, cases, self._limits)

    def _call(self, case: Case) -> object:
        output = self._function(copy.deepcopy(case.input))
        if isinstance(output, Awaitable | AsyncIterator):
            with _LOOP_LOCK:
                loop = _loop()
            output = asyncio.run_coroutine_threadsafe(self._awaited(output), loop).result()
        return _joined(list(output)) if isinstance(output, Iterator) else output

    async def _awaited(self, output: Any) -> object:
        try:
            async with asyncio.timeout(self._limits.timeout) as deadline:
                output = await output if isinstance(output, Awaitable) else output
                return (
                    _joined([piece async for piece in output])
                    if isinstance(output, AsyncIterator)
                    else output
                )
        except BaseException as error:  # SystemExit would end the loop under the other calls
            if deadline.expired():
                raise timed_out(self._limits) from None
            raise CallFailed(f"The call raised {describe_exception(error)}.") from None


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One loop for every async call, since the user's clients stay bound to the first that they meet."""
    loop = asyncio.new_event_loop()
    loop.set_exception_handler(_warn_without_text)
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _warn_without_text(_: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """The loop's own handler would log the text of what a task that nobody awaited raised."""
    if error := context.get("exception"):
        logging.getLogger("tailgate").warning("A background task raised %s.", describe_exception(error))


def _joined(pieces: list[Any]) -> object:
    if all(isinstance(piece, str) for piece in pieces):
        return "".join(pieces)
    raise CallFailed("The call streamed something other than text. Return the whole output.")


def _takes_one_argument(function: Any) -> bool:
    try:
        inspect.signature(function).bind(None)
    except TypeError:
        return False
    except ValueError:  # a built-in function without a signature
        pass
    return True
