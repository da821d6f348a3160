"""Spreading work over this machine's cores, or over a Ray cluster."""

import multiprocessing
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import lru_cache
from itertools import islice
from pickle import PicklingError
from typing import Any, Literal, TypeVar, get_args

import cloudpickle
import joblib

from tailgate.errors import InputError, import_extra, unknown
from tailgate.runtime.progress import progress

Backend = Literal["local", "ray"]
Item = TypeVar("Item")
Result = TypeVar("Result")


def parallel_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    jobs: int | None = None,
    backend: Backend = "local",
    gpus: float = 0,
    ordered: bool = True,
    label: str | None = None,
    fork: bool = False,
) -> Iterator[Result]:
    """Yield `function(item)` for each item. Items are drawn only as workers come free.

    Args:
        jobs: How many run at once; by default, as many as there are cores. Locally, 1 uses this process.
        backend: `ray` uses the cluster that this process has joined, or else the one at `RAY_ADDRESS`.
            A task whose worker dies there is run again.
        gpus: The GPUs that Ray sets aside for each task.
        ordered: False yields each result as soon as it is ready.
        label: Shows a progress bar with this text, if standard error is a terminal.
        fork: On Linux, copies this process for each worker, which saves half a second and shares memory.
            Only for a function that uses no thread pool and no GPU. Results come in order.

    >>> list(parallel_map(abs, [-1, -2], jobs=1))
    [1, 2]
    """
    if backend not in get_args(Backend):
        raise unknown("backend", backend, get_args(Backend))
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be 1 or more, but it is {jobs}.")
    if gpus < 0 or (gpus and backend != "ray"):
        raise InputError('gpus must be 0 or more, and only Ray hands them out: set backend="ray".')
    total = len(items) if isinstance(items, Sized) else None
    workers = min(jobs or joblib.cpu_count(), sys.maxsize if total is None else total)
    if backend == "ray":
        results = _on_ray(function, iter(items), jobs, gpus, ordered)
    elif workers <= 1:
        results = map(function, items)
    elif fork and sys.platform == "linux":
        results = _in_forks(function, iter(items), workers)
    else:
        results = _in_new_processes(function, items, workers, ordered)
    with progress(label, total) as advance:
        try:
            for result in results:
                advance(1)
                yield result
        except (BrokenExecutor, PicklingError) as error:
            raise InputError(
                "a worker process died, or its task could not be sent to it. If memory ran out, use fewer "
                "jobs; with one local job, everything runs in this process."
            ) from error


# A function may hold much data, so it travels to each worker once, rather than with every item.
_held: list[Callable[[Any], Any]] = []


def _hold(function: Callable[[Any], Any] | bytes, _call: bytes = b"") -> None:
    threading.Thread(target=_exit_with, args=(os.getppid(),), daemon=True).start()
    _held[:] = [cloudpickle.loads(function) if isinstance(function, bytes) else function]


def _exit_with(parent: int) -> None:
    """A worker that outlived a killed parent would hold its pipes open, and a CI step would hang on them."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def _call_held(item: Any) -> Any:
    return _held[0](item)


def _in_new_processes(
    function: Callable[[Any], Any], items: Iterable[Any], jobs: int, ordered: bool
) -> Iterator[Any]:
    try:
        pickled = cloudpickle.dumps(function)
    except TypeError as error:
        raise PicklingError from error
    yield from joblib.Parallel(
        jobs,
        backend="loky",
        return_as="generator" if ordered else "generator_unordered",
        batch_size=1,
        max_nbytes=None,  # or large arrays would pass through temporary files
        initializer=_hold,
        initargs=(pickled, os.urandom(8)),  # or an earlier call's workers, with stale modules, are reused
    )(map(joblib.delayed(_call_held), items))


def _in_forks(function: Callable[[Any], Any], items: Iterator[Any], jobs: int) -> Iterator[Any]:
    # joblib's forking back end holds all results until the last.
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), _hold, (function,)) as pool:
        futures = (pool.submit(_call_held, item) for item in items)
        pending = deque(islice(futures, 3 * jobs))
        while pending:
            yield pending.popleft().result()
            pending.extend(islice(futures, 1))


def _on_ray(
    function: Callable[[Any], Any], items: Iterator[Any], jobs: int | None, gpus: float, ordered: bool
) -> Iterator[Any]:
    ray = _joined_ray(gpus)
    jobs = jobs or max(1, int(ray.cluster_resources().get("CPU", 0)))
    # A worker that has used a GPU is replaced, which frees the GPU's memory.
    task, stored = ray.remote(num_gpus=gpus, max_calls=1 if gpus else 0)(_call_stored), [ray.put(function)]
    running: list[Any] = []
    unread: list[Any] = []
    try:
        while True:
            room = min(jobs - len(running), 4 * jobs - len(unread))
            started = [task.remote(stored, item) for item in islice(items, room)]
            if not (unread := unread + started):
                return
            running = ray.wait(running + started)[1]
            while unread and (done := [t for t in (unread[:1] if ordered else unread) if t not in running]):
                unread.remove(done[0])
                yield ray.get(done[0])
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error
    except ray.exceptions.RayError as error:
        raise BrokenExecutor from error
    finally:
        for unfinished in running:
            ray.cancel(unfinished)


@lru_cache(maxsize=1)
def _fetched(stored: Any) -> Any:
    return import_extra("ray", extra="ray").get(stored)


def _call_stored(stored: list[Any], item: Any) -> Any:
    """The reference comes in a list, or Ray would fetch and unpickle the function for every task."""
    return _fetched(stored[0])(item)


def _joined_ray(gpus: float) -> Any:
    ray = import_extra("ray", extra="ray")
    if not ray.is_initialized():
        # Left to itself, Ray would join any cluster that it finds, or start one and open its ports.
        if not (address := os.environ.get("RAY_ADDRESS")):
            raise InputError(
                "no Ray cluster was named. Set RAY_ADDRESS to its address, or to `auto` for one that is "
                "running on this machine; in Python, calling ray.init() first will also do."
            )
        try:
            ray.init(address=address, log_to_driver=False)
        except (ConnectionError, ValueError):
            raise InputError("found no Ray cluster at RAY_ADDRESS. Start it, or fix the address.") from None
    if gpus > (present := ray.cluster_resources().get("GPU", 0)):
        raise InputError(
            f"each task asks for {gpus:g} GPUs, but the Ray cluster has {present:g}. Start a node with them."
        )
    return ray
