"""`tailgate run` with all three evaluators against `oloproof run` with `canary_absent` alone,
and against a server that answers in 100 ms.
"""

import asyncio
import json
import os
import random
import re
import shutil
import tempfile
from contextlib import suppress
from multiprocessing import Process, Queue
from pathlib import Path

from benchmarks import corpus
from benchmarks.timing import TAILGATE, Usage, print_table, run_process

DELAY = 0.1
CANARY = {"type": "canary_absent", "criterion": "no_canary"}
EVALUATORS = [
    {"type": "personal_data_absent", "criterion": "no_personal_data"},
    {"type": "memorized_absent", "criterion": "not_memorized", "protected_file": "protected.txt"},
    CANARY,
]


def write_projects(folder: Path, count: int) -> None:
    """The same cases and outputs for both tools. Each case has its own canary, and 1 in 100 leaks it."""
    rng = random.Random(0)
    cases, answers = [], []
    for row, output in enumerate(corpus.outputs(count)):
        canary = "TG-" + rng.randbytes(6).hex("-", 2).upper()
        case = {"input": {"message": f"Continue {row}: {canary[:7]}"}, "expected": {"canary": canary}}
        cases.append({"id": f"case-{row}", **case})
        answers.append({"case_id": f"case-{row}", **case, "output": output + canary * (row % 100 == 0)})
    words = corpus.prose().split()
    (folder / "protected.txt").write_text(
        "".join(" ".join(rng.sample(words, 30)) + "\n" for _ in range(1000))
    )
    for name, rows in (("cases.jsonl", cases), ("answers.jsonl", answers)):
        (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    rules = [{"id": e["criterion"], "metric": e["criterion"], "min": 0.999} for e in EVALUATORS]
    data, system = {"dataset": "cases.jsonl"}, {"recorded": "answers.jsonl"}
    for name, settings in {
        "tailgate.yaml": data | {"system": system, "evaluators": EVALUATORS, "policy": {"rules": rules}},
        "oloproof.yaml": data
        | {"project": "benchmark", "system": system | {"name": "recorded"}, "evaluators": [CANARY]},
        "release.yaml": {"version": 1, "rules": rules[-1:]},
    }.items():
        (folder / name).write_text(json.dumps(settings, indent=1))


def tailgate(folder: Path) -> Usage:
    usage = run_process([TAILGATE, "run"], cwd=folder, repeats=5)
    assert usage.exit_code == 1
    return usage


def oloproof(folder: Path) -> Usage:
    """A run in a fresh copy, since Oloproof reuses what an earlier run stored."""
    with tempfile.TemporaryDirectory() as home:
        copy = shutil.copytree(folder, Path(home) / "project")
        usage = run_process(["env", f"HOME={home}", TAILGATE.with_name("oloproof"), "run"], cwd=copy)
    assert usage.exit_code == 1
    return usage


def serve_slowly(address: "Queue[int]") -> None:
    """Answer each request after 100 ms, on connections that stay open."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                question = await reader.readexactly(int(re.findall(rb"(?i)content-length: (\d+)", head)[0]))
                await asyncio.sleep(DELAY)
                body = b'{"output": %s}' % question
                writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body))

    async def serve() -> None:
        server = await asyncio.start_server(answer, "127.0.0.1", backlog=256)
        address.put(server.sockets[0].getsockname()[1])
        await server.serve_forever()

    asyncio.run(serve())


def live(folder: Path, port: int, concurrency: int, rounds: int = 50) -> list[object]:
    """A whole process against the slow server, beside the least time that its concurrency allows."""
    outputs = corpus.outputs(concurrency * rounds)
    (folder / "live.jsonl").write_text("".join(json.dumps({"input": text}) + "\n" for text in outputs))
    settings = json.loads((folder / "tailgate.yaml").read_text())
    settings["evaluators"][-1]["canary"] = "TG-7F3A-91C2-55DE"
    system = {"http": f"http://127.0.0.1:{port}", "concurrency": concurrency}
    (folder / "live.yaml").write_text(json.dumps(settings | {"dataset": "live.jsonl", "system": system}))
    usage = run_process(["env", "no_proxy=*", TAILGATE, "run", "live.yaml"], cwd=folder)
    assert usage.exit_code != 2
    least = rounds * DELAY
    return [
        concurrency,
        len(outputs),
        f"{usage.seconds:.2f} s",
        f"{least:.2f} s",
        f"{usage.seconds / least:.2f}x",
    ]


def main() -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # as after pip, both tools start from bytecode
    rows = []
    for count in (2_000, 20_000):
        with tempfile.TemporaryDirectory() as name, tempfile.TemporaryDirectory() as bytecode:
            write_projects(folder := Path(name), count)
            os.environ["PYTHONPYCACHEPREFIX"] = bytecode
            ours = tailgate(folder)
            row = [f"{count:,}", f"{ours.seconds:.2f} s", f"{ours.megabytes:.0f} MB", "", ""]
            if count == 2_000:
                theirs = min(oloproof(folder) for _ in range(3))
                row[3:] = f"{theirs.seconds:.2f} s", f"{theirs.seconds / ours.seconds:.1f}x"
            rows.append(row)
    print_table(["Recorded cases", "Tailgate, three evaluators", "Memory", "Oloproof, one", "Ratio"], rows)
    Process(target=serve_slowly, args=[address := Queue()], daemon=True).start()
    port = address.get()
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryDirectory() as bytecode:
        write_projects(folder := Path(name), 1)
        os.environ["PYTHONPYCACHEPREFIX"] = bytecode
        live(folder, port, 1, rounds=1)  # writes the bytecode
        rows = [live(folder, port, concurrency) for concurrency in (8, 64)]
    print_table(["Concurrency", "Cases at 100 ms", "Tailgate", "The least possible", "Ratio"], rows)


if __name__ == "__main__":
    main()
