"""Spreading work over this machine's cores, or over a Ray cluster."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import BrokenExecutor, Future
from functools import lru_cache, partial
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
) -> Iterator[Result]:
    """Yield `function(item)` for each item. Items are drawn only as workers come free.

    Args:
        jobs: How many run at once; by default, as many as there are cores. Locally, 1 uses this process.
        backend: `ray` uses the cluster that this process has joined, or else the one at `RAY_ADDRESS`.
            A task whose worker dies there is run again.
        gpus: The GPUs that Ray sets aside for each task.
        ordered: False yields each result as soon as it is ready.
        label: Shows a progress bar with this text, if standard error is a terminal.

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
    with progress(label, total) as advance:
        try:
            task, workers = (
                _on_ray(function, jobs, gpus) if backend == "ray" else _here(function, jobs, total)
            )
            run = joblib.Parallel(
                **workers, return_as="generator" if ordered else "generator_unordered", batch_size=1
            )
            for result in run(map(joblib.delayed(task), items)):
                advance(1)
                yield result
        except (BrokenExecutor, PicklingError) as error:
            raise InputError(
                "a worker process died, or its task could not be sent to it. If memory ran out, use fewer "
                "jobs; with one local job, everything runs in this process."
            ) from error


# A function may hold much data, so it travels to each worker once, rather than with every item.
_Plan = tuple[Callable[[Any], Any], dict[str, Any]]
_held: list[Callable[[Any], Any]] = []


def _here(function: Callable[[Any], Any], jobs: int | None, total: int | None) -> _Plan:
    jobs = jobs or joblib.cpu_count()
    if total is not None:
        jobs = min(jobs, max(1, total))
    if jobs == 1:
        return function, {"n_jobs": 1, "backend": "sequential"}
    try:
        pickled = cloudpickle.dumps(function)
    except TypeError as error:
        raise PicklingError from error
    # Without `max_nbytes`, joblib passes large arrays through temporary files. With the same `initargs`, it
    # reuses an earlier call's workers, which may have imported modules that have been edited since.
    options = {"initializer": _hold, "initargs": (pickled, os.urandom(8)), "max_nbytes": None}
    return _call_held, {"n_jobs": jobs, "backend": "loky", **options}


def _hold(pickled: bytes, _call: bytes) -> None:
    threading.Thread(target=_exit_with, args=(os.getppid(),), daemon=True).start()
    _held[:] = [cloudpickle.loads(pickled)]


def _exit_with(parent: int) -> None:
    """A worker that outlived a killed parent would hold its pipes open, and a CI step would hang on them."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def _call_held(item: Any) -> Any:
    return _held[0](item)


def _on_ray(function: Callable[[Any], Any], jobs: int | None, gpus: float) -> _Plan:
    cluster = _RayTasks(gpus)
    # joblib runs a single job in this process, whatever the back end.
    workers = {"n_jobs": max(2, jobs or cluster.cores), "backend": cluster}
    return partial(_call_stored, cluster.ray.put(function)), workers


@lru_cache(maxsize=1)
def _fetched(stored: Any) -> Any:
    return import_extra("ray", extra="ray").get(stored)


def _call_stored(stored: Any, item: Any) -> Any:
    return _fetched(stored)(item)


class _RayTasks(joblib.ParallelBackendBase):  # type: ignore[misc]
    """A joblib back end that makes each job a Ray task.

    The one that comes with Ray holds all results until the last, and deals jobs to its workers in turn
    whether or not they are busy.
    """

    supports_retrieve_callback = True

    def __init__(self, gpus: float) -> None:
        super().__init__(nesting_level=0)
        self.ray = ray = import_extra("ray", extra="ray")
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
                raise InputError(
                    "found no Ray cluster at RAY_ADDRESS. Start it, or fix the address."
                ) from None
        resources = ray.cluster_resources()
        if gpus > resources.get("GPU", 0):
            raise InputError(
                f"each task asks for {gpus:g} GPUs, but the Ray cluster has {resources.get('GPU', 0):g}. "
                "Start a node that has them."
            )
        self.cores = int(resources.get("CPU", 0))
        # A worker that has used a GPU is replaced, which frees the GPU's memory.
        self.task = ray.remote(num_gpus=gpus, max_calls=1 if gpus else 0)(lambda job: job())
        self.running: set[Any] = set()

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def submit(self, func: Callable[[], Any], callback: Callable[[Future[Any]], None]) -> Future[Any]:
        task = self.task.remote(func)
        self.running.add(task)
        future: Future[Any] = task.future()
        future.add_done_callback(lambda _: self.running.discard(task))
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future[Any]) -> Any:
        try:
            return future.result()
        except self.ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except self.ray.exceptions.RayError as error:
            raise BrokenExecutor from error

    def abort_everything(self, ensure_ready: bool = True) -> None:
        for task in self.running.copy():
            self.ray.cancel(task)
