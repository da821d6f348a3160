"""What two sets of losses show, from one sort of each."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from tailgate.gate.risk import Histogram, LossKind, Regime
from tailgate.membership.losses import HIGHEST_LOSS, Floats
from tailgate.membership.roc import Roc, count_at_rate

LEAST_DEVIATION = 1e-12

_BLOCK = 1 << 15  # temporary arrays this small stay in the processor's cache
_BINS = 60


class Moments(NamedTuple):
    mean: float
    deviation: float


class LossStatistics:
    """The statistics of members' and non-members' losses.

    Ranks use the losses as given. Means and deviations count an infinite loss as the highest finite
    one, and a cross-entropy as at least -log(1e-15).

    >>> losses = LossStatistics(members=np.array([.1, .2, .3, .4]), non_members=np.array([.1, .2, .3, 5]))
    >>> losses.roc.auc, losses.roc.tpr(0), losses.roc.tnr(0)
    (0.53125, 0.0, 0.25)
    """

    def __init__(self, *, members: Floats, non_members: Floats, loss: LossKind = "cross_entropy") -> None:
        self.loss = loss
        self.sizes = len(members), len(non_members)
        scores = -members, -non_members
        for side in scores:
            side.sort()
        self.roc = Roc(members=scores[0], non_members=scores[1])
        self._sides = scores
        finite = [
            side[np.searchsorted(side, -np.inf, "right") : np.searchsorted(side, np.inf)] for side in scores
        ]
        ends = [-float(side[end]) for side in finite if len(side) for end in (0, -1)] or [0.0, HIGHEST_LOSS]
        self._range = min(ends), max(*ends, HIGHEST_LOSS if loss == "cross_entropy" else -np.inf)

    @cached_property
    def moments(self) -> tuple[Moments, Moments]:
        """Of the members' losses, and of the non-members'."""
        # Dividing first keeps the squares finite, and the least deviation free of the units.
        unit = 1.0 if self.loss == "cross_entropy" and self._range[1] < 1e100 else self._largest
        scaled = (self._moments(side, lambda losses: losses / unit) for side in self._sides)
        members, non_members = (Moments(mean * unit, deviation * unit) for mean, deviation in scaled)
        return members, non_members

    @cached_property
    def capped_moments(self) -> tuple[Moments, Moments]:
        """Of the losses, softly capped 6.9 over the non-members' median, so that a few cannot rule them.

        A squared error is first put in units of twice the non-members' mean, like a Gaussian's log-density.
        """
        unit = 1.0
        if self.loss == "squared":
            unit = max(2 * self.moments[1].mean, LEAST_DEVIATION * self._largest)
        median = float(self._finite(self.roc.non_members[self.sizes[1] // 2])) / unit
        least_probability = math.exp(-min(median, HIGHEST_LOSS)) / 1000

        def capped(losses: Floats) -> Floats:
            return np.asarray(-np.log(np.exp(losses / -unit) + least_probability))

        return self._moments(self._sides[0], capped), self._moments(self._sides[1], capped)

    @cached_property
    def ks(self) -> float:
        """The paper's diagnostic: the non-members' Kolmogorov-Smirnov distance from a Gaussian.

        The Gaussian has the non-members' mean and the members' deviation.
        """
        scores, n = self.roc.non_members, self.sizes[1]
        mean, deviation = self.moments[1].mean, self.moments[0].deviation

        def excess(ranks: np.ndarray) -> Floats:
            return np.asarray(ndtr((mean - self._finite(scores[ranks])) / deviation) - ranks / n)

        # Between two probes the excess stays within a step of theirs, so few stretches can hold its extremes.
        step = max(1, n >> 11)
        probes = np.r_[0:n:step, n - 1]
        probed = excess(probes)
        distances = np.maximum(probed, 1 / n - probed)
        near = probes[distances >= distances.max() - step / n]
        ranks = (near[:, None] + np.arange(1 - step, step)).clip(0, n - 1).ravel()
        exact = excess(ranks)
        return float(max(exact.max(), 1 / n - exact.min()))

    @property
    def regime(self) -> Regime:
        return "heavy_tailed" if self.ks > 0.5 else "symmetric"

    @property
    def loss_gap(self) -> float:
        return self.moments[1].mean - self.moments[0].mean

    @property
    def loss_ratio(self) -> float | None:
        return self.moments[1].mean / self.moments[0].mean if self.moments[0].mean > 0 else None

    def histogram(self, fpr: float) -> Histogram:
        """Both distributions, on a logarithmic axis when they span orders of magnitude."""
        ends = np.r_[
            tuple(self._finite(side[[len(side) // 1000, -1 - len(side) // 200]]) for side in self._sides)
        ]
        low, high = float(ends.min()), float(ends.max())
        logarithmic = low >= 0 and high > 50 * low
        if logarithmic:
            edges = np.geomspace(max(low, high * 1e-7), high, _BINS + 1)
        else:
            edges = np.linspace(low, high if high > low else low + max(1, abs(low)), _BINS + 1)

        def shares(scores: Floats) -> list[float]:
            at_least = np.r_[len(scores), np.searchsorted(scores, -edges[1:-1], "right"), 0]
            return list(map(float, -np.diff(at_least) / len(scores)))

        return Histogram(
            edges=edges.tolist(),
            logarithmic=logarithmic,
            members=shares(self.roc.members),
            non_members=shares(self.roc.non_members),
            tail=float(self._finite(self.roc.members[count_at_rate(fpr, self.sizes[0])])),
        )

    @property
    def _largest(self) -> float:
        return max(map(abs, self._range)) or 1.0

    def _finite(self, scores: Floats) -> Floats:
        return np.clip(-scores, *self._range)

    def _moments(self, scores: Floats, transform: Callable[[Floats], Floats]) -> Moments:
        centre = float(transform(self._finite(scores[len(scores) // 2])))
        total = squares = 0.0
        for start in range(0, len(scores), _BLOCK):
            values = transform(self._finite(scores[start : start + _BLOCK])) - centre
            total += float(values.sum())
            squares += float(np.square(values, out=values).sum())
        shift = total / len(scores)
        return Moments(centre + shift, max(squares / len(scores) - shift**2, LEAST_DEVIATION**2) ** 0.5)
