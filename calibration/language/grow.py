"""Fine-tune the recipes of recipes.jsonl that the zoo lacks: `python -m calibration.language.grow DATA WORK`.

Each recipe is trained `models` times, on complementary halves of one pool. A finished model's token scores
wait in WORK, so a stopped run goes on where it was. To fit a CPU, the vocabulary is cut to the pool's.
"""

import argparse
import copy
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from peft import LoraConfig, inject_adapter_in_model
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModelForCausalLM, AutoTokenizer

from calibration.language import zoo
from calibration.language.texts import pairs
from calibration.language.zoo import Recipe
from tailgate.files.atomic import atomic_writer
from tailgate.membership.tokens.scores import TokenScores

MODELS = {
    "14m": "EleutherAI/pythia-14m",
    "70m": "EleutherAI/pythia-70m",
    "distilgpt2": "distilbert/distilgpt2",
    "smol": "HuggingFaceTB/SmolLM2-135M-Instruct",
}
_UNSCORED = -100
_SHORTEST = 4  # tokens of a completion


class Tuned(nn.Module):
    """A pretrained model's body, and the rows of its output layer that the pool uses."""

    def __init__(self, recipe: Recipe, vocabulary: Tensor) -> None:
        super().__init__()
        whole = AutoModelForCausalLM.from_pretrained(MODELS[recipe.model], dtype=torch.float32)
        head = whole.get_output_embeddings().weight.detach()[vocabulary]
        self.body, self.head = whole.base_model, nn.Parameter(head - head.mean(0))
        embeddings = whole.get_input_embeddings().weight.detach()[vocabulary]
        self.body.set_input_embeddings(nn.Embedding.from_pretrained(embeddings, freeze=False))
        self.eval()

    @torch.no_grad()
    def states_under(self, top: int, ids: Tensor) -> np.ndarray:
        """Return what all but the `top` layers make of `ids`. They are frozen, so once is enough."""
        lower = copy.deepcopy(self.body)
        lower.layers, lower.norm = lower.layers[:-top], nn.Identity()
        return torch.cat([lower(rows, use_cache=False).last_hidden_state for rows in ids.split(32)]).numpy()

    def forward(self, inputs: Tensor, labels: Tensor) -> Tensor:
        """Return the logits of each scored token."""
        scored = labels != _UNSCORED
        width = int(scored.any(0).nonzero().max()) + 1
        given = {"inputs_embeds" if inputs.ndim == 3 else "input_ids": inputs[:, :width]}
        return self.body(**given, use_cache=False).last_hidden_state[scored[:, :width]] @ self.head.T


def encode(recipe: Recipe, folder: Path) -> tuple[Tensor, Tensor, Tensor]:
    """Return the pool's vocabulary, and in it each record's input tokens and the labels that follow them."""
    tokenizer = AutoTokenizer.from_pretrained(MODELS[recipe.model])
    records: dict[tuple[int, ...], list[int]] = {}  # by completion, so that none is there twice
    for prompt, completion in pairs(recipe.data, folder):
        start = [tokenizer.eos_token_id, *tokenizer.encode(prompt)]
        answer = tokenizer.encode(" " * bool(prompt) + completion)[: recipe.length]
        if len(answer) >= _SHORTEST and len(records) < recipe.pool:
            records[tuple(answer)] = start
    if len(records) < recipe.pool:
        raise ValueError(f"{recipe.data} has only {len(records)} distinct records")
    rows = [torch.tensor([*start, *answer]) for answer, start in records.items()]
    vocabulary, ids = nn.utils.rnn.pad_sequence(rows, batch_first=True).unique(return_inverse=True)
    labels = torch.full_like(ids, _UNSCORED)
    for row, (answer, start) in enumerate(records.items()):
        span = slice(len(start), len(start) + len(answer))
        labels[row, span] = ids[row, span]
    return vocabulary, ids[:, :-1], labels[:, 1:]


@torch.no_grad()
def score(model: Tuned, inputs: Tensor, labels: Tensor) -> np.ndarray:
    """Return two rows: each token's log-probability, and whether it was the likeliest."""
    scored = labels != _UNSCORED
    table = torch.zeros(*labels.shape, 2)
    ends = (scored * torch.arange(labels.shape[1])).amax(1)
    for rows in ends.argsort().split(max(1, 512 // labels.shape[1])):
        logits, wanted = model.eval()(inputs[rows], labels[rows]), labels[rows][scored[rows]]
        found = -functional.cross_entropy(logits, wanted, reduction="none"), logits.argmax(1) == wanted
        record, position = scored[rows].nonzero().T
        table[rows[record], position] = torch.stack(found, 1)
    return table[scored].T.numpy()


def fine_tune(recipe: Recipe, base: Tuned, inputs: Tensor, labels: Tensor, rows: Tensor) -> np.ndarray:
    """Return the pool's token scores at each stop: AdamW, a short warm-up, then a linear decay."""
    model = copy.deepcopy(base)
    if recipe.rank:
        targets = recipe.targets or "all-linear"
        adapter = LoraConfig(r=recipe.rank, lora_alpha=2 * recipe.rank, target_modules=targets)
        inject_adapter_in_model(adapter, model.body)
        model.head.requires_grad_(False)
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    optimiser: Any = torch.optim.AdamW(trained, recipe.lr, weight_decay=0, fused=True)
    batches = len(rows) // recipe.batch
    steps = batches * max(recipe.stops)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min(1, (step + 1) / math.ceil(steps / 20)) * (1 - step / steps)
    )
    if recipe.noise is not None:
        from opacus import GradSampleModule
        from opacus.optimizers import DPOptimizer

        GradSampleModule(model.train(), strict=False)
        optimiser = DPOptimizer(
            optimiser, noise_multiplier=recipe.noise, max_grad_norm=1, expected_batch_size=recipe.batch
        )
    stops = []
    for epoch in range(1, max(recipe.stops) + 1):
        for batch in rows[torch.randperm(len(rows))].tensor_split(batches):
            wanted = labels[batch]
            logits = model.train()(inputs[batch], wanted)
            functional.cross_entropy(logits, wanted[wanted != _UNSCORED]).backward()
            if recipe.noise is None:
                nn.utils.clip_grad_norm_(trained, 1)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad(set_to_none=True)
        if epoch in recipe.stops:
            stops.append(score(model, inputs, labels))
    return np.stack(stops)


def grow(recipe: Recipe, data: Path, work: Path, deadline: float) -> None:
    """Train the missing models until `deadline`, and add the set-ups to the zoo once all are there."""
    vocabulary, inputs, labels = encode(recipe, data)
    base = Tuned(recipe, vocabulary)
    if recipe.top:
        states = _kept(work / f"{recipe.name}-states.npz", lambda: base.states_under(recipe.top, inputs))
        inputs = torch.from_numpy(states)
        base.body.layers = base.body.layers[-recipe.top :]
    random = np.random.default_rng(0)
    halves = np.array([random.permutation(recipe.pool) % 2 == 0 for _ in range(recipe.models // 2)])
    member = np.stack([halves, ~halves], 1).reshape(recipe.models, -1)
    before = _kept(work / f"{recipe.name}-base.npz", lambda: score(base, inputs, labels))
    after = []
    for number, own in enumerate(member):
        path, rows = work / f"{recipe.name}-{number}.npz", torch.from_numpy(np.flatnonzero(own))
        if time.monotonic() > deadline and not path.exists():
            return
        torch.manual_seed(number)
        after.append(_kept(path, lambda rows=rows: fine_tune(recipe, base, inputs, labels, rows)))
    lengths = (labels != _UNSCORED).sum(1).numpy()
    for epoch, tables in zip(recipe.stops, np.stack(after, 1), strict=True):
        models = [TokenScores(lengths, table[0], table[1] > 0) for table in tables]
        zoo.add(recipe, epoch, member, models, TokenScores(lengths, before[0]))


def _kept(path: Path, compute: Callable[[], np.ndarray]) -> np.ndarray:
    if not path.exists():
        start, array = time.process_time(), compute()
        with atomic_writer(path) as file:
            np.savez(file, array=array)
        print(f"{path.stem}: {time.process_time() - start:.1f} s", flush=True)
    return np.load(path)["array"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of texts")
    parser.add_argument("work", type=Path, help="a folder for the models that are finished")
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no model after this long")
    arguments = parser.parse_args()
    deadline = time.monotonic() + arguments.seconds
    for recipe in zoo.recipes():
        if time.monotonic() < deadline and not zoo.path_of(recipe.name, max(recipe.stops)).exists():
            grow(recipe, arguments.data, arguments.work, deadline)


if __name__ == "__main__":
    main()
