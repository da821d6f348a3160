"""`tailgate scan`: its speed on one core and on all, and the memory of all its processes.

The argument is the size of the large file in megabytes.
"""

import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks import corpus
from benchmarks.timing import TAILGATE, print_table, run_process


def bare(output: str) -> str:
    return json.dumps({"output": output}, ensure_ascii=False)


def logged(output: str) -> str:
    return json.dumps({"id": "req-41", "latency": 0.42, "output": output}, ensure_ascii=False)


def chat(output: str) -> str:
    turns = [{"role": "user", "content": "Can you help?"}, {"role": "assistant", "content": output}]
    return json.dumps({"messages": turns}, ensure_ascii=False)


def plain(output: str) -> str:
    return output.replace("\n", " ")


def write_outputs(path: Path, outputs: list[str], megabytes: int, line: Callable[[str], str] = bare) -> None:
    """`outputs`, over and over."""
    lines = [line(output).encode() + b"\n" for output in outputs]
    with path.open("wb") as file:
        for row in range(round(megabytes * 1e6 * len(lines) / sum(map(len, lines)))):
            file.write(lines[row % len(lines)])


def peak_megabytes(command: list[object]) -> float:
    """The peak memory of a command's processes together, with shared pages counted once (Linux)."""
    process, peak = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_full_info().pss for each in family))
            process.wait(0.1)
    return peak / 1e6


def main(large: int = 400) -> None:
    english, chinese, small = corpus.outputs(10_000), corpus.chinese_outputs(10_000), large // 12
    with tempfile.TemporaryDirectory() as folder:
        path, protected = Path(folder) / "outputs.log", Path(folder) / "protected.txt"
        rng = random.Random(0)
        protected.write_text("".join(rng.randbytes(40).hex() + "\n" for _ in range(100_000)))
        rows, seconds = [], {}
        for label, outputs, megabytes, line, options in [
            ("Small", english, 1, bare, []),
            ("Large", english, large, bare, []),
            ("Large, `--jobs 1`", english, large, bare, ["--jobs", 1]),
            ("Mostly Chinese", chinese, small, bare, []),
            ("Rows with other fields", english, small, logged, []),
            ("Chats, `--assistant-only`", english, small, chat, ["--assistant-only"]),
            ("Plain text", english, small, plain, []),
            ("100,000 protected strings", english, small, bare, ["--protected", protected]),
        ]:
            write_outputs(path, outputs, megabytes, line)
            command = [TAILGATE, "scan", path, *options]
            # Watching the memory takes time from the workers, so it has a run of its own.
            usage, memory = (
                run_process(command),
                f"{peak_megabytes(command):.0f} MB" if label == "Large" else "",
            )
            assert usage.exit_code in (0, 1)
            seconds[label] = usage.seconds
            rows.append(
                [label, megabytes, f"{usage.seconds:.2f} s", f"{megabytes / usage.seconds:.0f}", memory]
            )
    print_table(["`tailgate scan`", "MB", "Time", "MB/s", "Memory of all processes"], rows)
    print(f"All cores over one: {seconds['Large, `--jobs 1`'] / seconds['Large']:.2f}x")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
