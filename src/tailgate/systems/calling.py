"""Calling a system once for each case: a few at a time, with time-outs and retries."""

import random
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from itertools import islice
from queue import Empty, SimpleQueue
from typing import NamedTuple

from tailgate.runtime.importing import describe_exception
from tailgate.systems.base import Answers, CallFailed
from tailgate.systems.case import Case

# After this many failed cases in a row the server is taken to be down, and retries wait for a success.
_DOWN_AFTER = 16


class Limits(NamedTuple):
    concurrency: int = 8
    timeout: float = 120
    retries: int = 3


class Transient(CallFailed):
    """A failure that may pass; `after` is how many seconds the server asked to be left alone."""

    def __init__(self, reason: str, after: float | None = None) -> None:
        super().__init__(reason)
        self.after = after


def timed_out(limits: Limits) -> Transient:
    return Transient(f"No answer came within {limits.timeout:g} s (`timeout`).")


class _Try(NamedTuple):
    """A call for a case, after `retries` others. `after` is the wait that the last of them asked for."""

    case: Case
    retries: int = 0
    after: float | None = None


def call_each(call: Callable[[Case], object], cases: Sequence[Case], limits: Limits) -> Answers:
    """Answers as they come. A case starts only once the answers before it have been taken."""
    waiting, failed_in_a_row = iter(cases), 0
    with closing(_Threads(call, limits)) as threads:
        while True:
            for case in islice(waiting, limits.concurrency - len(threads.deadlines)):
                threads.start(_Try(case), pause=0)
            if not threads.deadlines:
                return
            batch = []
            for (case, retries, _), output in threads.ended():
                if (
                    isinstance(output, Transient)
                    and retries < limits.retries
                    and (output.after is not None or failed_in_a_row < _DOWN_AFTER)
                ):
                    again = _Try(case, retries + 1, output.after)
                    threads.start(again, pause=_pause(again))
                else:
                    failed_in_a_row = failed_in_a_row + 1 if isinstance(output, Transient) else 0
                    batch.append((case, output))
            if batch:
                yield batch


def _pause(again: _Try) -> float:
    return max(min(20, 2.0**again.retries / 8) + random.uniform(0, 0.25), again.after or 0)


class _Threads:
    """A thread cannot be stopped, so one that hangs is left behind, and another takes its place.

    A ThreadPoolExecutor would wait for it as the program exits.
    """

    def __init__(self, call: Callable[[Case], object], limits: Limits) -> None:
        self.deadlines: dict[_Try, float] = {}
        self._call, self._limits = call, limits
        self._todo: SimpleQueue[tuple[_Try, float] | None] = SimpleQueue()
        self._done: SimpleQueue[tuple[_Try, object]] = SimpleQueue()
        self._stopped = threading.Event()
        self._idle = 0

    def start(self, attempt: _Try, *, pause: float) -> None:
        if self._idle:
            self._idle -= 1
        else:
            threading.Thread(target=self._work, daemon=True).start()
        self.deadlines[attempt] = time.monotonic() + pause + self._limits.timeout
        self._todo.put((attempt, pause))

    def ended(self) -> list[tuple[_Try, object]]:
        """The calls that have ended or run out of time, each with its output or its failure."""
        came = []
        with suppress(Empty):  # a short wait, since Python misses a Ctrl-C that comes just as one begins
            came.append(self._done.get(timeout=0.05))
        came += [self._done.get() for _ in range(self._done.qsize())]
        self._idle += len(came)
        now = time.monotonic()
        late = [(attempt, timed_out(self._limits)) for attempt, end in self.deadlines.items() if end <= now]
        return [pair for pair in (*came, *late) if self.deadlines.pop(pair[0], None) is not None]

    def close(self) -> None:
        self._stopped.set()
        self._todo.put(None)

    def _work(self) -> None:
        while (task := self._todo.get()) and not self._stopped.wait(task[1]):
            self._done.put((task[0], self._outcome(task[0].case)))
        self._todo.put(None)

    def _outcome(self, case: Case) -> object:
        try:
            return self._call(case)
        except CallFailed as failure:
            return failure
        except BaseException as error:
            return CallFailed(f"The call raised {describe_exception(error)}.")
