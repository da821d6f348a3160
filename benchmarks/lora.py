"""Eight LoRA reference models against eight runs of the Trainer, on the same halves of the records.

Both sides train the eight models and nothing else. Give a number to scale the records by.
"""

import sys
import tempfile
import time

import numpy as np
import peft
import torch
import transformers

from benchmarks.timing import print_table
from tailgate.frameworks.protocol import Pool
from tailgate.frameworks.registry import sets_for

MODELS = 8
SIZES = {  # the base, and the records in a half
    "Pythia-14M's shape": ({"vocab_size": 50304, "hidden_size": 128, "num_hidden_layers": 6}, 16),
    "2 layers, 2,000 tokens": ({"vocab_size": 2000, "hidden_size": 64, "num_hidden_layers": 2}, 128),
}


def trained(folder, records):
    adapter = peft.LoraConfig(task_type="CAUSAL_LM", r=8, target_modules="all-linear")
    model = peft.get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(folder), adapter)
    quiet = {"save_strategy": "no", "report_to": "none", "disable_tqdm": True, "dataloader_pin_memory": False}
    arguments = transformers.TrainingArguments(folder, num_train_epochs=1, **quiet)
    trainer = transformers.Trainer(model, arguments, collate, records)
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.train()
    return trainer


def collate(records):
    labels = torch.nn.utils.rnn.pad_sequence([own["input_ids"] for own in records], True, -100)
    return {"input_ids": labels.clamp(min=0), "attention_mask": (labels >= 0).long(), "labels": labels}


def compare(name, shape, half):
    random = np.random.default_rng(0)
    lengths = random.integers(24, 49, 2 * half)
    records = [{"input_ids": torch.randint(1, shape["vocab_size"], (int(size),))} for size in lengths]
    halves = [random.permutation(2 * half)[:half] for _ in range(MODELS)]
    config = transformers.GPTNeoXConfig(
        num_attention_heads=4, intermediate_size=4 * shape["hidden_size"], **shape
    )
    with tempfile.TemporaryDirectory() as folder:
        transformers.GPTNeoXForCausalLM(config).save_pretrained(folder)
        sets = sets_for(trained(folder, records[:half]), (None, records[half:]))
        references = sets.retraining(Pool([np.arange(half)] * 2, np.arange(1)), None)
        ours = seconds(lambda: list(references.many(halves, range(MODELS))))
        theirs = seconds(lambda: [trained(folder, [records[row] for row in own]) for own in halves])
    return (
        name,
        half,
        f"{ours[0]:.1f}",
        f"{theirs[0]:.1f}",
        *(f"{b / a:.1f}x" for a, b in zip(ours, theirs, strict=True)),
    )


def seconds(work):
    start = np.array([time.perf_counter(), time.process_time()])
    work()
    return [time.perf_counter(), time.process_time()] - start


if __name__ == "__main__":
    transformers.logging.disable_progress_bar()
    scale = int(sys.argv[1]) if sys.argv[1:] else 1
    print_table(
        ["Base", "Records", "Tailgate (s)", "8 Trainer runs (s)", "Ratio", "Ratio of CPU time"],
        [compare(name, shape, scale * half) for name, (shape, half) in SIZES.items()],
    )
