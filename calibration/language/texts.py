"""The texts that set-ups are fine-tuned on, each as (prompt, completion) pairs in one fixed order.

The folder holds the unpacked Debian packages `fortunes` and `dict-foldoc`, and `chatterbot-corpus` from PyPI.
"""

import gzip
import itertools
import random
import re
from collections.abc import Iterator
from pathlib import Path

import yaml

Pair = tuple[str, str]


def pairs(name: str, folder: Path) -> list[Pair]:
    """Return the records of a data set. Only completions are trained on and scored."""
    read = {"chat": _chat, "fortunes": _fortunes, "foldoc": _foldoc, "notes": _notes}[name]
    records = [(prompt, " ".join(completion.split())) for prompt, completion in read(folder)]
    random.Random(0).shuffle(records)
    return records


def _chat(folder: Path) -> Iterator[Pair]:
    for path in sorted((folder / "chatterbot_corpus/data/english").glob("*.yml")):
        for turns in yaml.safe_load(path.read_text("utf-8"))["conversations"]:
            for question, answer in itertools.pairwise(turns if isinstance(turns, list) else ()):
                yield f"User: {str(question)[:48]}\nAssistant:", str(answer)


def _fortunes(folder: Path) -> Iterator[Pair]:
    for index in sorted((folder / "usr/share/games/fortunes").glob("*.dat")):
        for text in index.with_suffix("").read_text("utf-8").split("\n%\n"):
            yield "", text


def _foldoc(folder: Path) -> Iterator[Pair]:
    dictionary = gzip.decompress((folder / "usr/share/dictd/foldoc.dict.dz").read_bytes()).decode()
    for entry in re.split(r"\n(?=\S)", dictionary):
        if len(entry) > 700:
            yield "", re.sub("[{}]", "", entry)


def _notes(folder: Path) -> Iterator[Pair]:
    """Made-up support notes: a few templates around random values, as business records are."""
    draw = random.Random(1)
    for _ in range(4000):
        name = "".join(draw.choice("bdfklmnrstv") + draw.choice("aeiou") for _ in range(3)).title()
        event = draw.choice(["asked for a refund of", "was charged twice for", "paid", "disputes a fee of"])
        month = draw.choice(["January", "March", "May", "July", "September", "November"])
        order, amount, day = draw.randrange(10**5, 10**6), draw.randrange(5, 900), draw.randrange(1, 29)
        yield "", f"Customer {name} (order {order}) {event} ${amount} on {day} {month}."
