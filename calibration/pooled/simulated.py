"""Learners whose signals are drawn at random. They reach risks, and kinds of leak, that tables rarely do."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tailgate.references.halves import Halves

COUNT = 60

_FIRST_WITH_OUTLIERS = 48  # from this seed on, a few people are memorised outright


def simulated(seed: int, models: int = 66) -> dict[str, NDArray[Any]]:
    """The matrices of one learner. Training shifts each record's signal, and may shrink its noise."""
    random = np.random.default_rng(seed)
    rows = 20 if seed % 4 == 3 else 1
    people = random.choice([400, 1000] if rows > 1 else [2400, 4000, 8000])
    records, shared = people * rows, random.choice([0.2, 0.8])
    halves = Halves(records, seed=seed, units=np.arange(records) // rows)
    member = np.array([halves.member(model) for model in range(models)])

    def draws(*shape: int) -> NDArray[np.float64]:
        of_people = random.normal(size=(*shape, people)).repeat(rows, axis=-1)
        return np.asarray(shared**0.5 * of_people + (1 - shared) ** 0.5 * random.normal(size=of_people.shape))

    difficulty = random.choice([-3, 0, 3]) + random.choice([0.3, 1, 2]) * draws()
    noise = random.choice([0.1, 0.3, 1]) * np.exp(random.choice([0, 0, 0.3, 0.6]) * draws())
    gap = random.choice([0, 0.2, 0.5, 0.8, 1.1, 1.5, 2, 3, 5]) * np.exp(random.choice([0, 0.5]) * draws())
    if seed >= _FIRST_WITH_OUTLIERS:
        gap = gap / 3 + 8 * (random.random(people) < random.choice([0.01, 0.04, 0.15])).repeat(rows)
    shrink = random.choice([1, 1, 1, 0.8, 0.5]) ** gap.clip(max=2)
    signal = difficulty + noise * np.where(member, gap + shrink * draws(models), draws(models))
    half = np.s_[-16:, : records // 2]  # such a learner leaks as much on half of the records
    arrays = {"signal": signal, "member": member, "half_signal": signal[half], "half_member": member[half]}
    return arrays | {"people": np.arange(records) // rows}
