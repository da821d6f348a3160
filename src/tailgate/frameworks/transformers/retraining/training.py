"""Fine-tuning by a recipe: one model, or several adapters at once over one copy of their base."""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from tailgate.frameworks.torch.state import placement
from tailgate.frameworks.transformers import classifiers, language
from tailgate.frameworks.transformers.retraining.recipe import Recipe
from tailgate.frameworks.transformers.tokens import Tokens

Batch = Sequence[Tokens]


class NotStackable(Exception):
    """These models can be trained only one at a time."""


def tokens_in_batch(model: Any, record: Tokens) -> int:
    """Return how many tokens of such records the model is given at once."""
    return language.tokens_in_batch(model) if record.label is None else classifiers.tokens_in_batch(model)


def train(models: Sequence[Any], halves: Sequence[Batch], seeds: Sequence[int], recipe: Recipe) -> None:
    """Train each model on its own records, with its own order, optimiser, schedule and clipping."""
    settings, optimisers = recipe.settings, [recipe.optimiser(model) for model in models]
    trained = [[weight for weight in model.parameters() if weight.requires_grad] for model in models]
    rates = [[group["lr"] for group in own.param_groups] for own in optimisers]
    orders = [_batches(records, seed, recipe) for records, seed in zip(halves, seeds, strict=True)]
    if settings.neftune_noise_alpha:
        models[0].get_input_embeddings().register_forward_hook(partial(_noisy, settings.neftune_noise_alpha))
    with torch.enable_grad(), _Stack(models).running() as stack:
        for step, batches in enumerate(itertools.zip_longest(*orders, fillvalue=())):
            _add_gradients(stack, batches, recipe)
            if any(
                (a.grad is None) != (b.grad is None) for a, b in zip(trained[0], trained[-1], strict=True)
            ):
                raise NotStackable  # a layer's weights were read without calling it
            for own, weights, first, records, batch in zip(
                optimisers, trained, rates, halves, batches, strict=True
            ):
                place = step * recipe.steps // recipe.steps_for(len(records))
                for group, rate, factor in zip(own.param_groups, first, itertools.cycle(recipe.schedules)):
                    group["lr"] = rate * factor(place)
                if (settings.max_grad_norm or 0) > 0:
                    torch.nn.utils.clip_grad_norm_(weights, settings.max_grad_norm)
                if batch:
                    own.step()
                own.zero_grad()


def _batches(records: Batch, seed: int, recipe: Recipe) -> Iterator[Batch]:
    """Yield each step's records, longest first, so that the parts of a batch need little padding."""
    random, size = np.random.default_rng(seed), recipe.step_size
    epochs = (random.permutation(len(records)) for _ in itertools.count())
    steps = (order[start : start + size] for order in epochs for start in range(0, len(order), size))
    for indices in itertools.islice(steps, recipe.steps_for(len(records))):
        yield sorted((records[index] for index in indices), key=lambda own: -own.size)


def _add_gradients(stack: "_Stack", batches: Sequence[Batch], recipe: Recipe) -> None:
    """Backpropagate each model's mean loss on its batch, in parts that take as many rows from each."""
    model, settings, start = stack.models[0], recipe.settings, 0
    totals = [sum(map(_terms, batch)) for batch in batches]
    while heads := [batch[start] for batch in batches if start < len(batch)]:
        room = tokens_in_batch(model, heads[0]) // (len(batches) * max(own.size for own in heads))
        width = min(max(room, 1), settings.per_device_train_batch_size, max(map(len, batches)) - start)
        rows, shares = [], []
        for batch, total in zip(batches, totals, strict=True):
            own = batch[start : start + width]
            spare = width - len(own)  # rows that only keep the models in step
            rows += [*own, *heads[:1] * spare]
            shares += [1 / max(total, 1)] * len(own) + [0.0] * spare
        stack.rows = len(rows)
        # Half precision is repeated in bfloat16, which needs no scaling of the loss.
        with torch.autocast(placement(model)[0].type, torch.bfloat16, settings.bf16 or settings.fp16):
            losses = _losses(model, rows, recipe)
        (losses * losses.new_tensor(np.repeat(shares, [*map(_terms, rows)]))).sum().backward()
        start += width


def _terms(record: Tokens) -> int:
    return int(np.count_nonzero(record.scored)) if record.label is None else 1


def _losses(model: Any, rows: Batch, recipe: Recipe) -> Any:
    """Return the loss of each scored token or, for a classifier, of each record."""
    if rows[0].label is None:
        logits, labels = language.scored_logits(model, rows)
    else:
        inputs, labels = classifiers.labelled_inputs(model, rows)
        if recipe.loss:
            count = torch.tensor(len(rows), device=labels.device)
            return recipe.loss(model, {**inputs, "labels": labels}, num_items_in_batch=count).expand(
                len(rows)
            )
        logits = model(**inputs).logits
    if not labels.is_floating_point():
        smoothing = recipe.settings.label_smoothing_factor
        return functional.cross_entropy(logits.float(), labels, reduction="none", label_smoothing=smoothing)
    regression = model.config.problem_type == "regression" or model.config.num_labels == 1
    loss = functional.mse_loss if regression else functional.binary_cross_entropy_with_logits
    return loss(logits.float(), labels.view_as(logits), reduction="none").mean(dim=1)


def _noisy(alpha: float, layer: Any, _: Any, vectors: Any) -> Any:
    """Add NEFTune's noise to embeddings (arXiv 2310.05914)."""
    reach = alpha / math.sqrt(vectors[0].numel())
    return vectors + torch.empty_like(vectors).uniform_(-reach, reach) if layer.training else vectors


class _Stack:
    """Runs the first model on every model's rows, with each trained layer standing for all of theirs.

    Attributes:
        rows: The size of the batch under way. It holds as many rows for each model, in order.
    """

    def __init__(self, models: Sequence[Any]) -> None:
        self.models, self.rows = models, 0

    @contextmanager
    def running(self) -> Iterator["_Stack"]:
        groups = zip(*(model.modules() for model in self.models), strict=True) if self.models[1:] else ()
        trained = [own for own in groups if any(w.requires_grad for w in own[0].parameters(recurse=False))]
        if any(type(own[0]) is not torch.nn.Linear for own in trained):
            raise NotStackable
        for layers in trained:
            layers[0].forward = partial(self._linear, layers)
        yield self
        for layers in trained:
            del layers[0].forward

    def _linear(self, layers: Sequence[Any], inputs: Any) -> Any:
        if len(inputs) != self.rows:  # as in a mixture of experts, which sorts its tokens
            raise NotStackable
        weights = torch.stack([layer.weight for layer in layers])
        outputs = inputs.reshape(len(layers), -1, inputs.shape[-1]) @ weights.mT
        if layers[0].bias is not None:
            outputs = outputs + torch.stack([layer.bias for layer in layers])[:, None].to(outputs.dtype)
        return outputs.reshape(*inputs.shape[:-1], -1)
