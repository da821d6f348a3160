"""A training function with its halves."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tailgate.errors import InputError
from tailgate.membership.losses import Floats
from tailgate.membership.values import as_vector
from tailgate.references.halves import Halves

Train = Callable[[NDArray[np.intp], int], Any]


@dataclass(frozen=True)
class Recipe:
    """All that decides what each reference model comes out as. Saved models are filed under its digest."""

    train: Train
    records: int
    seed: int

    @property
    def halves(self) -> Halves:
        return Halves(self.records, seed=self.seed)

    def __call__(self, model: int) -> tuple[int, Floats]:
        """Train a model, and return its number and every record's signal."""
        halves = self.halves
        returned = self.train(np.flatnonzero(halves.member(model)), halves.training_seed(model))
        signal = as_vector(returned, f"the signals of reference model {model}")
        if len(signal) != self.records:
            raise InputError(
                f"reference model {model} gave {len(signal):,} signals for {self.records:,} records. "
                "Return one for every record, in order, whether or not the model trained on it."
            )
        return model, signal


@dataclass(frozen=True)
class GroupedRecipe(Recipe):
    """A recipe whose halves keep each person's records together."""

    people: NDArray[Any]

    @property
    def halves(self) -> Halves:
        return Halves(self.records, seed=self.seed, units=self.people)
