"""What auditing a model costs beside the inference loop that a user would write."""

import sys
from functools import partial

import numpy as np
import torch
import transformers
from torch import nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, TensorDataset, random_split

import tailgate
from benchmarks.timing import best_seconds, print_table, run_process
from tailgate.frameworks.registry import sets_for


def convolutional():
    def block(inputs, outputs):
        return nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)

    return nn.Sequential(*block(3, 16), *block(16, 32), *block(32, 64), nn.Flatten(), nn.Linear(1024, 10))


def dense():
    return nn.Sequential(nn.Linear(100, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 10))


def language(vocabulary, width=192):
    sizes = {"n_embd": width, "n_layer": 3, "n_head": 4, "bos_token_id": 0, "eos_token_id": 0}
    return transformers.GPT2LMHeadModel(transformers.GPT2Config(vocab_size=vocabulary, **sizes))


def random_set(records, shape):
    return TensorDataset(torch.randn(records, *shape), torch.randint(10, (records,)))


def random_texts(lengths, vocabulary):
    return [torch.randint(1, vocabulary, (int(length),)) for length in lengths]


def in_turn(works, rounds=3):
    """The best time of each work. They take turns, so that a busy spell slows them alike."""
    return np.min([[best_seconds(work, 1) for work in works] for _ in range(rounds)], axis=0)


@torch.inference_mode()
def bare_loop(model, sets):
    return torch.cat([cross_entropy(model(x), y, reduction="none") for loader in sets for x, y in loader])


@torch.inference_mode()
def padding_loop(model, sets):
    losses = []
    for texts in sets:
        for start in range(0, len(texts), 8):
            labels = pad_sequence(texts[start : start + 8], batch_first=True, padding_value=-100)
            logits = model(labels.clamp(min=0), attention_mask=labels >= 0, use_cache=False).logits
            wanted = nn.functional.pad(labels[:, 1:], (0, 1), value=-100)
            each = cross_entropy(logits.flatten(0, 1), wanted.flatten(), reduction="none").view_as(wanted)
            losses.append(each.sum(1) / (wanted >= 0).sum(1))
    return torch.cat(losses)


def timed(name, loop, model, sets):
    def collect():
        return np.concatenate(sets_for(model, sets).scores(model, attacks=True).losses)

    whole = partial(tailgate.audit, model, members=sets[0], non_members=sets[1])
    np.testing.assert_allclose(collect(), loop(model.eval(), sets), rtol=1e-3)
    bare, losses, everything = in_turn([partial(loop, model, sets), collect, whole])
    return name, f"{bare:.2f} s", f"{losses / bare:.2f}x", f"{everything / bare:.2f}x"


def audit_texts(records, vocabulary):
    members, non_members = (random_texts([64] * (records // 2), vocabulary) for _ in range(2))
    tailgate.audit(language(vocabulary, width=16), members=members, non_members=non_members)


def memory(records, vocabulary):
    usage = run_process([sys.executable, "-m", "benchmarks.audit", records, vocabulary])
    assert usage.exit_code == 0
    return (
        f"{records:,}",
        f"{vocabulary:,}",
        f"{records * 64 * vocabulary * 4 >> 20:,}",
        f"{usage.megabytes:,.0f}",
    )


def main():
    torch.manual_seed(0)
    images = [DataLoader(random_set(2000, (3, 32, 32)), 128) for _ in range(2)]
    rows = [DataLoader(random_set(25_000, (100,)), 256) for _ in range(2)]
    split = [DataLoader(part, 256) for part in random_split(random_set(50_000, (100,)), [0.8, 0.2])]
    even = [random_texts([64] * 48, 8000) for _ in range(2)]
    lengths = np.random.default_rng(0).lognormal(3.6, 0.9, (2, 48)).clip(4, 512)
    mixed = [random_texts(side, 8000) for side in lengths]
    table = [
        timed("small CNN, 4,000 images", bare_loop, convolutional(), images),
        timed("MLP, 50,000 rows in loaders", bare_loop, dense(), rows),
        timed("MLP, 50,000 rows after random_split", bare_loop, dense(), split),
        timed("MLP, 50,000 rows in ready batches", bare_loop, dense(), [list(loader) for loader in rows]),
        timed("small GPT-2, texts of one length", padding_loop, language(8000), even),
        timed("small GPT-2, log-normal lengths", padding_loop, language(8000), mixed),
    ]
    print_table(["Model and data", "Bare loop", "Collecting losses", "Whole audit"], table)
    sizes = [(40, 50_000), (400, 50_000), (40, 200_000)]
    print_table(
        ["Texts", "Vocabulary", "All logits (MB)", "Peak memory (MB)"], [memory(*size) for size in sizes]
    )


if __name__ == "__main__":
    audit_texts(*map(int, sys.argv[1:])) if sys.argv[1:] else main()
