"""Planting against a loop that parses and rewrites each record; exposure against scoring whole texts."""

import json
import tempfile
from itertools import count
from pathlib import Path
from random import Random

import torch

from benchmarks.timing import best_seconds, print_table
from tailgate.canaries.planting import FORM, plant_canaries
from tailgate.canaries.scoring import Continuations
from tailgate.frameworks.torch.state import evaluating
from tailgate.frameworks.transformers.loading import load_model

PROMPT = "What is the access code of account 247857? It is"
CANDIDATES = 128


def planting(folder: Path, records: int) -> list[str]:
    source, runs = folder / "train.jsonl", count()
    with source.open("w") as file:
        for number in range(records):
            print(json.dumps({"id": number, "text": f"Order {number} arrived late. " * 20}), file=file)

    def rewrite() -> None:
        with source.open() as lines, (folder / "copy.jsonl").open("w") as copy:
            copy.writelines(json.dumps(json.loads(line)) + "\n" for line in lines)

    ours = best_seconds(lambda: plant_canaries(source, out=folder / f"{records}-{next(runs)}"), 2)
    return row(f"Plant in {records:,} records", ours, best_seconds(rewrite, 2))


def scoring() -> list[str]:
    model, tokenizer = load_model("distilbert/distilgpt2")
    tokenizer.pad_token = tokenizer.eos_token
    texts = [FORM.draw(Random(seed)) for seed in range(CANDIDATES)]

    def whole_texts() -> None:
        for start in range(0, len(texts), 32):
            some = [f"{PROMPT} {text}" for text in texts[start : start + 32]]
            batch = tokenizer(some, padding=True, return_tensors="pt").to(model.device)
            logits = model(**batch).logits[:, :-1].flatten(0, 1)
            losses = torch.nn.functional.cross_entropy(
                logits, batch.input_ids[:, 1:].flatten(), reduction="none"
            )
            (losses.view(len(some), -1) * batch.attention_mask[:, 1:]).sum(1).tolist()

    with evaluating(model):
        ours = best_seconds(lambda: Continuations(model, tokenizer, PROMPT).bits(texts), 2)
        return row(f"Score {CANDIDATES} candidates on distilgpt2", ours, best_seconds(whole_texts, 2))


def row(work: str, ours: float, plain: float) -> list[str]:
    return [work, f"{ours:.2f}", f"{plain:.2f}", f"{plain / ours:.1f}x"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rows = [planting(Path(scratch), records) for records in (20_000, 200_000)]
    print_table(["Work", "Tailgate (s)", "Plain loop (s)", "Ratio"], [*rows, scoring()])
