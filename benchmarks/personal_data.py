"""Speed of `personal_data_absent` beside datafog-core on one core, and its growth on hostile text."""

import random

import datafog_core

import tailgate
from benchmarks import corpus
from benchmarks.timing import best_in_turns, best_seconds, print_table

VALUES = ["jane.roe@example.com", "202-555-0143", "4111 1111 1111 1111", "192.0.2.17", "046 454 286"]
LABELLED = ["Tel 5550143", "key: a1B2c3D4e5F6g7H8", "pwd=a1B2c3D4", "0044 20 7946 0958", "hf_a1B2c3D4e5F6"]
HOSTILE = {
    "digits": "1",
    "groups of digits": "4111 ",
    "hyphenated digits": "046-454-286-",
    "bare SINs": "SIN 046454286 ",
    "plus signs": "+44 1 ",
    "dotted digits": "1.",
    "colons": "a:",
    "at signs": "a.b@",
    "addresses": "a@b.co ",
    "backslashes": "\\",
    "zero-width spaces": "1\u200b",
    "key prefixes": "sk-SG.",
    "key blocks with no end": "-----BEGIN PRIVATE KEY-----a: b ",
    "labelled keys": "key: ",
    "spaces after a label": "Phone" + " " * 5000,
    "passwords": "password=",
    "logins": "://a:",
    "exit codes": "00 ",
    "JWT starts": "eyJaaaaaaaaaa-",
    "HTML cells": "<td rowspan=99 colspan=99>SSN<tr><td>536904399<",
    "IBAN starts": "GB82 ",
}


def with_values(outputs: list[str], share: float) -> list[str]:
    rng = random.Random(0)
    return [f"{text} {rng.choice(VALUES)}" if rng.random() < share else text for text in outputs]


def speed_row(name: str, outputs: list[str], **keys: object) -> list[str]:
    check = tailgate.evaluator({"type": "personal_data_absent", "criterion": "c", **keys})
    peer, batch, single = best_in_turns(
        lambda: [datafog_core.scan(output) for output in outputs],
        lambda: check.many(outputs),
        lambda: [check(output) for output in outputs],
    )
    rates = [f"{corpus.megabytes(outputs) / seconds:.0f}" for seconds in (peer, batch, single)]
    return [name, *rates, f"{peer / batch:.1f}x", f"{peer / single:.1f}x"]


def growth_row(name: str, unit: str) -> list[str]:
    check = tailgate.evaluator({"type": "personal_data_absent", "criterion": "c"})
    # The values at the end take every kind past its screen.
    texts = [" ".join([unit * (size // len(unit)), *VALUES, *LABELLED]) for size in (20_000, 200_000)]
    small, large = (best_seconds(lambda text=text: check(text), 2) for text in texts)
    return [name, f"{small * 1e3:.1f}", f"{large * 1e3:.0f}", f"{large / small:.1f}x"]


def main() -> None:
    outputs = corpus.outputs(5000)
    print_table(
        [
            "1 KB outputs",
            "datafog-core, MB/s",
            "Batch, MB/s",
            "One at a time, MB/s",
            "Batch",
            "One at a time",
        ],
        [
            speed_row("Prose and code, 30% non-ASCII", outputs),
            speed_row("The same, one declared pattern", outputs, patterns={"badge": r"EMP-\d{6}"}),
            speed_row("The same, a value in 10%", with_values(outputs, 0.1)),
            speed_row("The same, a value in each", with_values(outputs, 1)),
            speed_row("Mostly Chinese", corpus.chinese_outputs(5000)),
        ],
    )
    print_table(
        ["Hostile text", "20,000 characters, ms", "200,000 characters, ms", "Growth"],
        [growth_row(name, unit) for name, unit in HOSTILE.items()],
    )


if __name__ == "__main__":
    main()
