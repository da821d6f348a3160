"""The few numbers from which the estimator predicts.

The `RISING` ones never fall when members' losses fall; the others read the non-members alone. With
weights of at least 0 on the first, a prediction therefore never falls either.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from tailgate.membership.estimator.statistics import LossStatistics
from tailgate.membership.losses import Floats

COLUMNS = ("constant", "gap", "tail_1", "tail_10", "rmia", "level", "spread", "averaged", "squared")
RISING = slice(1, 5)

_TAIL_RATES = (0.01, 0.1)
_STRENGTH_OFFSET = 0.5
_SURE = 1e-4  # a TPR this near to 0 or 1 is as good as there


class Shift(NamedTuple):
    """How far members' losses lie below non-members', with its standard error."""

    size: float
    error: float

    def logarithms(self, errors: float, floor: float) -> Floats:
        """`errors` standard errors lower, as observed, and as many higher."""
        sizes = max(self.size, 0) + np.array([-errors, 0, errors]) * self.error
        return np.asarray(np.log(np.maximum(sizes, 0) + floor))


class Features(NamedTuple):
    """What the estimator reads from two sets of losses.

    Attributes:
        gap: The difference of the mean capped losses, in deviations of the non-members'.
        tails: How far the members' worst 1%, and 10%, lie inside the non-members' losses, in probits.
        level, spread: The logarithms of the non-members' mean capped loss and of its deviation.
        tied: The share of the non-members' percentiles that equal the next one, as with counted votes.
    """

    gap: Shift
    tails: tuple[Shift, ...]
    level: float = 0.0
    spread: float = 0.0
    squared: bool = False
    tied: float = 0.0

    @classmethod
    def of_ranks(cls, losses: LossStatistics) -> "Features":
        """The features that no increasing function of the losses changes; the AUC gives the gap."""
        m, n = losses.sizes
        gap = Shift(_separation(losses.roc.auc), math.sqrt(1 / m + 1 / n))
        percentiles = losses.roc.non_members[np.arange(101) * (n - 1) // 100]
        tied = float(np.mean(percentiles[1:] == percentiles[:-1]))
        return cls(gap, tuple(_tail(losses, max(rate, 3 / m)) for rate in _TAIL_RATES), tied=tied)

    @classmethod
    def of(cls, losses: LossStatistics) -> "Features":
        """All the features that this kind of loss allows."""
        return cls.of_ranks(losses).with_values(losses)

    def with_values(self, losses: LossStatistics) -> "Features":
        """These features of ranks, with those that the losses' values add."""
        if losses.loss == "other":
            return self
        members, non_members = losses.capped_moments
        return self._replace(
            gap=self.gap._replace(size=(non_members.mean - members.mean) / max(non_members.deviation, 0.01)),
            level=math.log(non_members.mean + 0.01),
            spread=math.log(non_members.deviation + 0.01),
            squared=losses.loss == "squared",
        )

    def with_auc(self, auc: float) -> "Features":
        """With the gap that another attack's AUC shows, if that is the larger."""
        return self._replace(gap=self.gap._replace(size=max(self.gap.size, _separation(auc))))

    def rows(self, errors: float, rmia: ArrayLike = (0, 0, 0)) -> Floats:
        """`COLUMNS` thrice: `errors` standard errors lower, as observed, and as many higher.

        `rmia` holds the same three strengths of RMIA with two reference models.
        """
        shifts = self.gap.logarithms(errors, 0.04), *(tail.logarithms(errors, 0.1) for tail in self.tails)
        # Near 1 when the mean is over three deviations, as it is for a mean over a text's tokens.
        averaged = ndtr(4 * (self.level - self.spread - math.log(3)))
        others = self.level, self.spread, averaged, self.squared
        return np.column_stack(np.broadcast_arrays(1.0, *shifts, rmia, *others))

    @property
    def clarity(self) -> float:
        """The gap in standard errors."""
        return self.gap.size / self.gap.error


def _separation(auc: float) -> float:
    """The distance, in deviations, between two Gaussians with this AUC."""
    return math.sqrt(2) * float(ndtri(np.clip(auc, _SURE, 1 - _SURE)))


def _tail(losses: LossStatistics, rate: float) -> Shift:
    m, n = losses.sizes
    share = max(rate, (losses.roc.tnr(rate) * n + 0.5) / (n + 1))
    return Shift(
        float(ndtri(share) - ndtri(rate)), math.hypot(_probit_error(rate, m), _probit_error(share, n))
    )


def _probit_error(share: float, records: int) -> float:
    density = math.exp(-(ndtri(share) ** 2) / 2) / math.sqrt(2 * math.pi)
    return math.sqrt(share * (1 - share) / records) / density


def strength(tpr: ArrayLike, fpr: float) -> Floats:
    """The scale on which risk is fitted and errors are about even: log(probit(TPR) - probit(FPR) + 0.5)."""
    separation = ndtri(np.clip(tpr, fpr, 1 - _SURE)) - ndtri(fpr)
    return np.asarray(np.log(separation + _STRENGTH_OFFSET))


def tpr_from_strength(strengths: ArrayLike, fpr: float) -> Floats:
    """The inverse of `strength`; never below the FPR, which guessing achieves."""
    separation = np.exp(np.minimum(strengths, 5)) - _STRENGTH_OFFSET
    return np.asarray(np.maximum(ndtr(separation + ndtri(fpr)), fpr))
