"""Reference models from the user's own training function."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from tailgate.errors import InputError
from tailgate.frameworks.protocol import CannotRetrain, Pool, Retraining
from tailgate.frameworks.torch.batched import BatchedSets
from tailgate.frameworks.torch.state import random_state_kept
from tailgate.membership.losses import Floats, Ints, signals_from_losses


class PoolRetraining(Retraining):
    """Scores the models that a subclass trains on a pool of batched records."""

    def __init__(self, sets: BatchedSets[Any], pool: Pool) -> None:
        if None in sets.sizes[: len(pool.rows)]:
            raise CannotRetrain("A stream cannot be halved. Give the records as a data set or as tensors.")
        self._sets, self._pool = sets, pool
        ascending, self._order = np.unique(pool.scored, return_inverse=True)
        self._scored = sets.subset(self._rows(ascending))
        self.inherits = len({weight.requires_grad for weight in sets.model.parameters()}) == 2

    def signals(self, model: Any) -> Floats:
        scores = self._scored.scores(model)
        return signals_from_losses(np.concatenate(scores.losses), scores.kind)[self._order]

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
        self._fit = fit

    def __call__(self, indices: Ints, seed: int) -> Floats:
        audited = self._sets.model
        with random_state_kept(audited):
            records = self._sets.records(self._rows(indices))
            return self.signals(trained_anew(lambda: self._fit(records, seed), seed, audited))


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
