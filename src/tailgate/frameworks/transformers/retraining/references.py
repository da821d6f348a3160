"""Reference models for a model that reads text: by its recipe, or by the user's own function."""

import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any

import numpy as np
import torch

from tailgate.frameworks.protocol import CannotRetrain, Retraining
from tailgate.frameworks.torch.retraining import trained_anew
from tailgate.frameworks.transformers.loading import as_module
from tailgate.frameworks.transformers.retraining.fed import FedTokens
from tailgate.frameworks.transformers.retraining.recipe import OWN_FUNCTION, Recipe, Settings
from tailgate.frameworks.transformers.retraining.training import NotStackable, tokens_in_batch, train
from tailgate.frameworks.transformers.tokens import Tokens
from tailgate.frameworks.transformers.weights import adapter_configs, untrained
from tailgate.membership.losses import Floats, Ints

Signals = Callable[[Any, Sequence[Tokens]], Floats]

_MOST_TOGETHER = 16
_TRIED = "Two more models were trained to tell whether prompts and users' turns count for the references."
_CHANGED = (
    "`train` changes the texts before the model gets them, as by a template or by lower-casing, so scoring "
    "them as they were given shows little. Give the records as the model trains on them, and have `train` "
    "take them as they are."
)


class _References(Retraining):
    """Trains on a pool of `records`. Where some are doubtful, it first settles which tokens count."""

    costly = True

    def __init__(self, model: Any, records: list[Tokens], scored: Ints, signals: Signals) -> None:
        self._model, self._scored, self._signals = model, scored, signals
        self._readings = [records]
        if any(own.doubt for own in records):
            self._readings.append([own.whole() if own.doubt else own for own in records])
            self.notes = [_TRIED]

    @abstractmethod
    def _fits(self, half: Any) -> list[float]:
        """Return how well each reading fits the training, from two models. `half` masks half the pool."""

    @cached_property
    def _records(self) -> list[Tokens]:
        half = np.random.default_rng(0).permutation(len(self._readings[0])) % 2 == 0
        return self._readings[int(np.argmax(self._fits(half))) if self._readings[1:] else 0]

    def signals(self, model: Any, records: list[Tokens] | None = None) -> Floats:
        return self._signals(model, [(records or self._records)[index] for index in self._scored])


class ByRecipe(_References):
    """Fine-tunes the base again. Adapters whose batches leave room are trained several at once."""

    def __init__(
        self, recipe: Recipe, base: Any, model: Any, records: list[Tokens], scored: Ints, signals: Signals
    ) -> None:
        settings = recipe.settings
        records = [_as_set(own, settings) for own in records]
        super().__init__(model, records, scored, signals)
        self._recipe, self._base = recipe, base
        rows = min(recipe.step_size, settings.per_device_train_batch_size)
        room = int(tokens_in_batch(model, records[0]) / (rows * np.mean([own.size for own in records])))
        self._at_once = min(max(room, 1), _MOST_TOGETHER) if adapter_configs(model) and not recipe.loss else 1

    def __call__(self, indices: Ints, seed: int) -> Floats:
        return next(self.many([indices], [seed]))

    def many(self, halves: Sequence[Ints], seeds: Sequence[int]) -> Iterator[Floats]:
        chosen = [[self._records[index] for index in half] for half in halves]
        return map(self.signals, self._models(chosen, seeds))

    def _models(self, halves: Sequence[list[Tokens]], seeds: Sequence[int]) -> Iterator[Any]:
        """Yield a model trained on each half."""
        while halves:
            count = self._at_once
            try:
                yield from self._trained(halves[:count], seeds[:count])
                halves, seeds = halves[count:], seeds[count:]
            except (NotStackable, RuntimeError, ValueError, TypeError, AttributeError, KeyError) as error:
                self._at_once = 1  # also when memory ran out
                if count == 1:
                    cause = f"Training a reference model raised {type(error).__name__}."
                    raise CannotRetrain(f"{cause} {OWN_FUNCTION}") from None

    def _trained(self, halves: Sequence[list[Tokens]], seeds: Sequence[int]) -> list[Any]:
        models = []
        with warnings.catch_warnings(action="ignore"):  # PEFT's, which the user met in training
            for seed in seeds:
                torch.manual_seed(seed)
                models.append(untrained(self._model, self._base))
        train(models, halves, seeds, self._recipe)
        return models

    def _fits(self, half: Any) -> list[float]:
        """The reading that was trained gives a model with the audited one's losses on whole records."""
        trials = self._models(
            [[own[index] for index in np.flatnonzero(half)] for own in self._readings], [0, 0]
        )
        audited = self.signals(self._model, self._readings[1])
        return [-np.abs(self.signals(model, self._readings[1]) - audited).mean() for model in trials]


def _as_set(record: Tokens, settings: Settings) -> Tokens:
    """Return a record as far as `settings` say that it was trained on."""
    record = record.first(settings.max_length or record.size)
    only = getattr(settings, record.doubt) if record.doubt else True
    record = record.whole() if only is False or not record.scored.any() else record
    return record if only is None else record._replace(doubt=None)


class ByFunction(_References):
    """Calls `fit(indices, seed)`, which returns a model, its trainer or its folder."""

    by_function = True

    def __init__(
        self,
        fit: Callable[[Ints, int], Any],
        model: Any,
        records: list[Tokens],
        scored: Ints,
        signals: Signals,
        tokenizer: Any,
    ) -> None:
        super().__init__(model, records, scored, signals)
        self._fit, self._tokenizer, self._unchecked = fit, tokenizer, True

    def __call__(self, indices: Ints, seed: int) -> Floats:
        return self.signals(self._trained(indices, seed))

    def _trained(self, indices: Ints, seed: int) -> Any:
        fed = FedTokens(self._model, self._tokenizer)
        with fed.watching() if self._unchecked else nullcontext():
            model = trained_anew(lambda: as_module(self._fit(indices, seed)), seed, self._model)
        if fed.differ_from([self._readings[0][index] for index in indices]):
            raise CannotRetrain(_CHANGED)
        self._unchecked = False
        return model

    def _fits(self, half: Any) -> list[float]:
        """The reading that counts is the one by which a pair of models best tells its halves apart."""
        pair = (self._trained(np.flatnonzero(side), seed) for seed, side in enumerate((half, ~half)))
        first, second = (np.array([self.signals(model, own) for own in self._readings]) for model in pair)
        gaps = (first - second) * np.where(half[self._scored], 1, -1)
        return list(gaps.mean(axis=1) / gaps.std(axis=1).clip(min=1e-12))
