"""Reference models from the user's own training function."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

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
        with random_state_kept(audited), torch.enable_grad():
            torch.manual_seed(seed)
            model = self._fit(self._sets.records(self._rows(indices)), seed)
        if not isinstance(model, torch.nn.Module):
            raise InputError(f"train: must return the trained module, but it gave a {type(model).__name__}.")
        trained = {weight for weight in audited.parameters() if weight.requires_grad}
        if not trained.isdisjoint(model.parameters()):
            raise InputError(
                "train: returned the audited model, or layers of it, and may have changed its weights. Load "
                "it again, and have `train` build a new model each time."
            )
        return self.signals(model)
