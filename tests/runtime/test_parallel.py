import itertools
import os
import signal
import subprocess
import sys
import threading

import pytest

from tailgate import InputError
from tailgate.runtime.parallel import parallel_map


@pytest.mark.filterwarnings("ignore:.* tasks (which|have)")
@pytest.mark.parametrize(("jobs", "fork"), [(1, False), (2, False), (2, True)])
def test_results_are_lazy_and_in_order(jobs, fork):
    results = parallel_map(lambda number: (number, os.getpid()), itertools.count(), jobs=jobs, fork=fork)
    numbers, processes = zip(*itertools.islice(results, 20), strict=True)
    results.close()
    assert numbers == tuple(range(20))
    assert (os.getpid() in processes) == (jobs == 1)


def test_an_error_in_the_items_arrives_as_it_was_raised():
    def items():
        yield from range(10)
        raise InputError("line 11 is bad")

    with pytest.raises(InputError, match=r"^line 11 is bad$"):
        list(parallel_map(abs, items(), jobs=2))


def test_a_function_travels_to_each_worker_once_and_never_goes_stale():
    calls = []

    def count(_):
        calls.append(None)
        return len(calls)

    assert max(parallel_map(count, range(10), jobs=2)) >= 5
    assert max(parallel_map(count, range(2), jobs=2)) <= 2


def test_a_function_that_cannot_travel_is_a_clear_error():
    lock = threading.Lock()
    with pytest.raises(InputError, match="could not be sent"):
        list(parallel_map(lambda _: lock.locked(), range(2), jobs=2))


@pytest.mark.parametrize("fork", [False, True])
def test_a_dead_worker_is_a_clear_error(fork):
    with pytest.raises(InputError, match="a worker process died"):
        list(parallel_map(lambda _: os.kill(os.getpid(), signal.SIGKILL), range(2), jobs=2, fork=fork))


def test_progress_goes_to_a_terminal_on_standard_error_only(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert list(parallel_map(abs, [-1], label="Counting")) == [1]
    printed = capsys.readouterr()
    assert (printed.out, "Counting" in printed.err) == ("", True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"jobs": 0}, "jobs must be 1 or more"),
        ({"gpus": 1}, "only Ray hands them out"),
        ({"backend": "Ray"}, "Did you mean 'ray'"),
        ({"backend": "ray"}, "no Ray cluster was named"),
    ],
)
def test_bad_options_are_named(options, message, monkeypatch):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    with pytest.raises(InputError, match=message):
        list(parallel_map(abs, [1], **options))


@pytest.mark.parametrize("fork", [False, True])
def test_workers_end_when_their_parent_is_killed(fork):
    script = f"""
import os, time
from tailgate.runtime.parallel import parallel_map
for _ in parallel_map(time.sleep, [1, 60, 60], jobs=2, fork={fork}):
    os.kill(os.getpid(), 9)
"""
    # `run` returns only once every process has closed the pipes.
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=40, check=False)
    assert done.returncode == -9
