"""Which records each reference model trains on, and with which seed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tailgate.membership.attacks.signals import Flags

# Keys that keep these random streams apart from each other, and from any that split the user's own data.
_SPLITS, _SEEDS = 0x7A11, 0x6A7E


class Halves:
    """Complementary random halves for models 2i and 2i + 1. Model i is the same however many are trained.

    Records with the same value in `units`, such as one person's, stay together.

    >>> halves = Halves(6, units=np.array([7, 7, 8, 8, 9, 9]))
    >>> first = halves.member(0)
    >>> bool((first == ~halves.member(1)).all() and (first[::2] == first[1::2]).all())
    True
    """

    def __init__(self, records: int, *, seed: int = 0, units: NDArray[Any] | None = None) -> None:
        self._seed = seed
        self._codes = np.arange(records) if units is None else np.unique(units, return_inverse=True)[1]

    def member(self, model: int) -> Flags:
        """Return whether `model` trains on each record."""
        units = self._codes.max() + 1
        order = np.random.default_rng([_SPLITS, self._seed, model // 2]).permutation(units)
        return np.asarray((order < units // 2)[self._codes] ^ bool(model % 2))

    def training_seed(self, model: int) -> int:
        """Return the seed that `model` is trained with."""
        return int(np.random.default_rng([_SEEDS, self._seed, model]).integers(2**31 - 1))
