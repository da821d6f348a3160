"""How one reference model is trained: on which records, with which seed, by what."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tailgate.errors import InputError, import_extra
from tailgate.frameworks.sklearn.estimators import estimator_signals
from tailgate.gate.risk import LossKind
from tailgate.membership.attacks.signals import Flags
from tailgate.membership.losses import Floats
from tailgate.membership.values import as_vector

Train = Callable[[NDArray[np.intp], int], Any]

# Keys that keep these random streams apart from each other, and from any that split the user's own data.
_SPLITS, _SEEDS = 0x7A11, 0x6A7E


def training_half(records: int, *, seed: int, model: int) -> Flags:
    """A random half of the records. Models 2i and 2i + 1 take complementary halves."""
    order = np.random.default_rng([_SPLITS, seed, model // 2]).permutation(records)
    return (order < records // 2) ^ bool(model % 2)


@dataclass(frozen=True)
class Recipe:
    """A training function with its splits. Model i is the same however many are trained."""

    train: Train
    records: int
    seed: int

    def member(self, model: int) -> Flags:
        """The records that a model trains on."""
        return training_half(self.records, seed=self.seed, model=model)

    def __call__(self, model: int) -> tuple[int, Floats]:
        """Train a model, and give its number and every record's signal."""
        seed = int(np.random.default_rng([_SEEDS, self.seed, model]).integers(2**31 - 1))
        returned = self.train(np.flatnonzero(self.member(model)), seed)
        signal = as_vector(returned, f"the signals of reference model {model}")
        if len(signal) != self.records:
            raise InputError(
                f"reference model {model} gave {len(signal):,} signals for {self.records:,} records. "
                "Return one for every record, in order, whether or not the model trained on it."
            )
        return model, signal


@dataclass(frozen=True)
class EstimatorTraining:
    """The training function of a scikit-learn estimator."""

    estimator: Any
    x: Any
    y: Any

    @classmethod
    def of(cls, estimator: Any, x: Any, y: Any) -> "EstimatorTraining":
        """The training of unfitted copies of `estimator`."""
        if x is None or y is None:
            raise InputError(
                "an estimator needs its data: give x and y, for members and non-members together."
            )
        rows = x.shape[0] if hasattr(x, "shape") else len(x)
        if rows != len(y):
            raise InputError(f"x has {rows:,} records, but y has {len(y):,}. Give a label for each record.")
        clone = import_extra("sklearn.base", extra="sklearn").clone
        return cls(clone(estimator), x.tocsr() if hasattr(x, "tocsr") else x, y)

    @property
    def loss(self) -> LossKind:
        """The kind of loss that the estimator will have once it is fitted."""
        from sklearn.base import is_regressor

        if is_regressor(self.estimator):
            return "squared"
        return "cross_entropy" if hasattr(self.estimator, "predict_proba") else "other"

    def __call__(self, indices: NDArray[np.intp], seed: int) -> Floats:
        from sklearn.base import clone
        from sklearn.utils import _safe_indexing  # public and documented, despite its name

        model = clone(self.estimator)
        # A seed that the user fixed is part of the recipe, and ships inside the released model.
        unseeded = (name for name, value in model.get_params().items() if value is None)
        model.set_params(**{name: seed for name in unseeded if name.rpartition("__")[2] == "random_state"})
        model.fit(_safe_indexing(self.x, indices), _safe_indexing(self.y, indices))
        return estimator_signals(model, self.x, self.y)
