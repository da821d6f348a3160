"""Timing, peak memory and the table that every benchmark prints."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

TAILGATE = Path(sys.executable).with_name("tailgate")


class Usage(NamedTuple):
    seconds: float
    megabytes: float
    exit_code: int


def best_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The shortest wall-clock time of `repeats` calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def best_in_turns(*works: Callable[[], object], rounds: int = 20) -> list[float]:
    """The shortest time of each work. They take turns, so that a slow spell of the machine meets them all."""
    times = [[best_seconds(work, 2) for work in works] for _ in range(rounds)]
    return list(map(min, zip(*times, strict=True)))


def run_process(command: Sequence[object], *, repeats: int = 1, cwd: os.PathLike[str] | None = None) -> Usage:
    """The fastest of `repeats` runs of a whole process, with the peak memory of its largest process."""

    def once() -> Usage:
        # A forked child starts out as large as its parent, so GNU time is the one to start the command.
        timed = ["time", "--quiet", "--format", "\n%M", *map(str, command)]
        start = time.perf_counter()
        done = subprocess.run(timed, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
        return Usage(time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024, done.returncode)

    return min(once() for _ in range(repeats))


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print a Markdown table."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print()
