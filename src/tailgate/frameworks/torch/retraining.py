"""Reference models from the user's own training function."""

import itertools
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from tailgate.errors import InputError
from tailgate.frameworks.protocol import CannotRetrain, Pool, Retraining
from tailgate.frameworks.torch.batched import BatchedSets
from tailgate.frameworks.torch.first_layer import ENOUGH, FirstLayer
from tailgate.frameworks.torch.queries import Query, telling_queries
from tailgate.frameworks.torch.state import random_state_kept
from tailgate.membership.losses import Floats, Ints, signals_from_losses

_TRIED = 2000  # records on which the queries are chosen

_CHANGED = (
    "`train` rescales or otherwise changes the records before the model gets them, so asking with them "
    "shows little. Give the records as the model takes them, or move that step into its `forward`."
)


class PoolRetraining(Retraining):
    """Scores the models that a subclass trains on a pool of batched records."""

    def __init__(self, sets: BatchedSets[Any], pool: Pool) -> None:
        if None in sets.sizes[: len(pool.rows)]:
            raise CannotRetrain("A stream cannot be halved. Give the records as a data set or as tensors.")
        self._sets, self._pool = sets, pool
        ascending, self._order = np.unique(pool.scored, return_inverse=True)
        self._scored = sets.subset(self._rows(ascending))
        self.inherits = len({weight.requires_grad for weight in sets.model.parameters()}) == 2
        self._queries: Sequence[Query] = ()

    @abstractmethod
    def _models(self, halves: Sequence[Ints], seeds: Sequence[int]) -> Iterator[Any]:
        """Yield a new model that has trained on each half."""

    def __call__(self, indices: Ints, seed: int) -> Floats:
        return next(self.many([indices], [seed]))

    def many(self, halves: Sequence[Ints], seeds: Sequence[int]) -> Iterator[Floats]:
        models = self._models(halves, seeds)
        if not self._queries and self._sets.image_size and len(halves) > 1:
            pair = list(itertools.islice(models, 2))
            self._queries, models = self._telling_queries(pair, halves[0]), itertools.chain(pair, models)
        return map(self.signals, models)

    def signals(self, model: Any) -> Floats:
        asked = [_signals(self._scored, model, query) for query in self._queries or [Query()]]
        return np.asarray(np.mean(asked, axis=0)[self._order])

    def _telling_queries(self, pair: Sequence[Any], first_half: Ints) -> Sequence[Query]:
        """Choose the queries on a pair of models that trained on complementary halves."""
        chosen = np.sort(np.random.default_rng(0).permutation(np.unique(self._pool.scored))[:_TRIED])
        sample, signs = self._sets.subset(self._rows(chosen)), np.where(np.isin(chosen, first_half), 1, -1)

        def lifts(query: Query) -> Floats:
            first, second = (_signals(sample, model, query) for model in pair)
            return np.asarray(signs * (first - second))

        return telling_queries(lifts, square=len(set(self._sets.image_size)) == 1)

    def _rows(self, indices: Ints) -> Sequence[Ints]:
        """Return the rows of each set that these records of the pool are."""
        ends = np.cumsum([len(rows) for rows in self._pool.rows])
        sides, rows = np.searchsorted(ends, indices, "right"), np.concatenate(self._pool.rows)[indices]
        return [rows[sides == side] for side in range(len(ends))]


class Fitting(PoolRetraining):
    """Calls `fit(records, seed)`, with the records in the form that the user gave the members in."""

    by_function = True

    def __init__(self, sets: BatchedSets[Any], pool: Pool, fit: Callable[[Any, int], Any]) -> None:
        super().__init__(sets, pool)
        self._fit, self._unchecked = fit, True

    def _models(self, halves: Sequence[Ints], seeds: Sequence[int]) -> Iterator[Any]:
        for indices, seed in zip(halves, seeds, strict=True):
            yield (self._checked_model if self._unchecked else self._model)(indices, seed)

    def _checked_model(self, indices: Ints, seed: int) -> Any:
        trained, asked, self._unchecked = FirstLayer(), FirstLayer(), False
        with trained.watching(after_a_step=True):
            model = self._model(indices, seed)
        some = np.sort(np.random.default_rng(0).permutation(indices)[:ENOUGH])
        with asked.watching(after_a_step=False):
            self._sets.subset(self._rows(some)).scores(model)
        if trained.was_changed_from(asked, records=len(some)):
            raise CannotRetrain(_CHANGED)
        return model

    def _model(self, indices: Ints, seed: int) -> Any:
        audited = self._sets.model
        with random_state_kept(audited):
            records = self._sets.records(self._rows(indices))
            return trained_anew(lambda: self._fit(records, seed), seed, audited)


def _signals(sets: BatchedSets[Any], model: Any, query: Query) -> Floats:
    scores = sets.asked(query).scores(model)
    return signals_from_losses(np.concatenate(scores.losses), scores.kind)


def trained_anew(fit: Callable[[], Any], seed: int, audited: Any) -> Any:
    """Return the module that the user's `fit` trains, unless it owes anything to the `audited` weights."""
    trained = [weight for weight in audited.parameters() if weight.requires_grad]
    starts: list[bool] = []

    def look(optimizer: Any, *_: Any) -> None:
        if not starts:
            weights = [w for group in optimizer.param_groups for w in group["params"] if w.grad is not None]
            starts.append(
                bool(weights) and all(_is_among(weight, audited.parameters()) for weight in weights)
            )

    torch.manual_seed(seed)
    with register_optimizer_step_pre_hook(look), torch.enable_grad():
        model = fit()
    if not isinstance(model, torch.nn.Module):
        raise InputError(f"train: must return the trained module, but it gave a {type(model).__name__}.")
    if {weight.data_ptr() for weight in trained} & {weight.data_ptr() for weight in model.parameters()}:
        raise InputError(
            "train: returned the audited model, or layers of it, and may have changed its weights. Load it "
            "again, and have `train` build a new model each time."
        )
    if any(starts):
        raise CannotRetrain(
            "`train` starts from the audited model's weights, which have met the members. Have it start from "
            "those that the model started from."
        )
    return model


def _is_among(weight: Any, others: Iterable[Any]) -> bool:
    alike = (
        own for own in others if (own.shape, own.dtype) == (weight.shape, weight.dtype) and not own.is_meta
    )
    return any(torch.equal(weight.to(own.device), own) for own in alike)
