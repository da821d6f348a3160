"""Calling a system a few times at once, with time-outs and retries."""

import random
import threading
import time
from abc import abstractmethod
from collections import deque
from contextlib import closing, suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from msgspec import Struct

from tailgate.runtime.importing import describe_exception
from tailgate.systems.base import Replies, Reply, Request, System

# After this many failed calls in a row the server is taken to be down, and retries wait for a success.
_DOWN_AFTER = 16


class Limits(NamedTuple):
    concurrency: int = 8
    timeout: float = 120
    retries: int = 3


class CallFailed(Exception):
    """Why a call failed, in words that are safe to report."""


class Transient(CallFailed):
    """A failure that may pass; `after` is how many seconds the server asked to be left alone."""

    def __init__(self, reason: str, after: float | None = None) -> None:
        super().__init__(reason)
        self.after = after


class Call(Struct, eq=False):
    """One try at a request. `pieces` is what has come so far, which outlives a failure."""

    request: Request
    retries: int = 0
    pieces: list[Any] = []
    deadline: float = 0

    @property
    def is_late(self) -> bool:
        return time.monotonic() >= self.deadline


class Called(System):
    """A system that is called once for each turn."""

    limits: Limits

    @abstractmethod
    def reply(self, call: Call) -> Reply:
        """Return the reply to the last of the call's turns, or raise CallFailed."""

    @abstractmethod
    def assembled(self, pieces: list[Any]) -> object:
        """Return the output that the pieces of a stream make."""

    def timed_out(self) -> Transient:
        return Transient(f"No whole answer came within {self.limits.timeout:g} s (`timeout`).")

    def replies(self, waiting: deque[Request]) -> Replies:
        # Not tenacity, which retries inside the call's thread: a try that hangs is given up from outside it.
        failed_in_a_row = 0
        with closing(_Threads(self)) as threads:
            while waiting or threads.calls:
                while waiting and len(threads.calls) < self.limits.concurrency:
                    threads.start(Call(waiting.popleft()), pause=0)
                batch = []
                for call, outcome in threads.ended():
                    if isinstance(outcome, Transient) and self._may_retry(call, outcome, failed_in_a_row):
                        again = Call(call.request, call.retries + 1)
                        threads.start(again, pause=_pause(again.retries, outcome.after))
                        continue
                    failed_in_a_row = failed_in_a_row + 1 if isinstance(outcome, Transient) else 0
                    if isinstance(outcome, CallFailed):
                        part = self.assembled(call.pieces.copy()) if call.pieces else None
                        outcome = Reply(part, str(outcome))
                    batch.append((call.request, outcome))
                if batch:
                    yield batch

    def _may_retry(self, call: Call, failure: Transient, failed_in_a_row: int) -> bool:
        """A stream that has begun is never asked for again, since a second reply could hide its leak."""
        is_up = failure.after is not None or failed_in_a_row < _DOWN_AFTER
        return is_up and call.retries < self.limits.retries and not call.pieces


def _pause(retries: int, asked: float | None) -> float:
    return max(min(20, 2.0**retries / 8) + random.uniform(0, 0.25), asked or 0)


class _Threads:
    """A thread cannot be stopped, so one that hangs is left behind, and another takes its place.

    A ThreadPoolExecutor would wait for it as the program exits.
    """

    def __init__(self, system: Called) -> None:
        self.calls: set[Call] = set()
        self._system = system
        self._todo: SimpleQueue[tuple[Call, float] | None] = SimpleQueue()
        self._done: SimpleQueue[tuple[Call, Reply | CallFailed]] = SimpleQueue()
        self._stopped = threading.Event()
        self._idle = 0

    def start(self, call: Call, *, pause: float) -> None:
        if self._idle:
            self._idle -= 1
        else:
            threading.Thread(target=self._work, daemon=True).start()
        call.deadline = time.monotonic() + pause + self._system.limits.timeout
        self.calls.add(call)
        self._todo.put((call, pause))

    def ended(self) -> list[tuple[Call, Reply | CallFailed]]:
        """Return the calls that have ended or run out of time, each with its reply or its failure."""
        came = []
        with suppress(Empty):  # a short wait, since Python misses a Ctrl-C that comes just as one begins
            came.append(self._done.get(timeout=0.05))
        came += [self._done.get() for _ in range(self._done.qsize())]
        self._idle += len(came)
        ended = {call: self._system.timed_out() for call in self.calls if call.is_late} | {
            call: outcome for call, outcome in came if call in self.calls
        }
        self.calls -= ended.keys()
        return list(ended.items())

    def close(self) -> None:
        self._stopped.set()
        self._todo.put(None)

    def _work(self) -> None:
        while (task := self._todo.get()) and not self._stopped.wait(task[1]):
            self._done.put((task[0], self._outcome(task[0])))
        self._todo.put(None)

    def _outcome(self, call: Call) -> Reply | CallFailed:
        try:
            return self._system.reply(call)
        except CallFailed as failure:
            return failure
        except BaseException as error:
            return CallFailed(f"The call raised {describe_exception(error)}.")
