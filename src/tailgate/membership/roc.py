"""Points of an ROC curve, from scores in which higher means member."""

import bisect
import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr

from tailgate.errors import InputError
from tailgate.gate.intervals import clopper_pearson
from tailgate.gate.measurement import Curve, OperatingPoint
from tailgate.membership.losses import Floats
from tailgate.membership.values import as_vector

USUAL_FPRS = (0.001, 0.01, 0.1)

_BLOCK = 1 << 14  # searches within a block this small stay in the processor's cache
_CURVE_POINTS = 60


def count_at_rate(rate: float, records: int) -> int:
    """floor(rate * records), with 0.29 * 100 counted as 29 rather than 28.999..."""
    return math.floor(rate * records * (1 + 1e-12))


def resolvable_fpr(fpr: float | None, *, members: int, non_members: int) -> float:
    """`fpr` if both sets are large enough for it; for None, the lowest usual FPR that they support."""
    records = min(members, non_members)
    supported = [usual for usual in USUAL_FPRS if count_at_rate(usual, records)]
    if fpr is None:
        fpr = min(supported, default=USUAL_FPRS[-1])
    if count_at_rate(fpr, records):
        return fpr
    lowest = f" These support an FPR of {supported[0]:g}: ask for that, or add records." if supported else ""
    raise InputError(
        f"FPR {fpr:g} cannot be resolved with {members:,} members and {non_members:,} non-members: "
        f"it needs {math.ceil(1 / fpr - 1e-9):,} records on each side.{lowest or ' Add records.'}"
    )


class Roc:
    """The ROC curve of two sets of scores, each sorted in ascending order."""

    def __init__(self, *, members: Floats, non_members: Floats) -> None:
        self.members, self.non_members = members, non_members

    @classmethod
    def of(cls, *, members: ArrayLike, non_members: ArrayLike) -> "Roc":
        """The curve of scores in any order."""
        return cls(
            members=np.sort(as_vector(members, "members")),
            non_members=np.sort(as_vector(non_members, "non_members")),
        )

    def mirrored(self) -> "Roc":
        """The curve of the attack that looks for non-members among the lowest scores."""
        return Roc(members=-self.non_members[::-1], non_members=-self.members[::-1])

    def _identified(self, false_alarms: int) -> int:
        """How many members lie strictly above the (false_alarms + 1)-th highest non-member."""
        if false_alarms < 0:
            return 0
        if false_alarms >= len(self.non_members):
            return len(self.members)
        return _count_above(self.members, self.non_members[-1 - false_alarms])

    def tpr(self, fpr: float) -> float:
        """The TPR at `fpr`, with no interpolation; ties count against the attack."""
        return self._identified(count_at_rate(fpr, len(self.non_members))) / len(self.members)

    def tnr(self, fnr: float) -> float:
        """The share of non-members strictly below the (floor(fnr m) + 1)-th lowest of m members."""
        threshold = self.members[count_at_rate(fnr, len(self.members))]
        return int(np.searchsorted(self.non_members, threshold)) / len(self.non_members)

    def point(self, fpr: float, confidence: float = 0.95) -> OperatingPoint:
        """The TPR at `fpr`, with an interval that includes the threshold's own noise.

        The number of non-members above the true threshold is binomial, so two of their order statistics
        bracket it. The members above each get a Clopper-Pearson limit, and the two noises, being
        independent, add in squares.
        """
        m, n, tail = len(self.members), len(self.non_members), (1 - confidence) / 2
        at = min(count_at_rate(fpr, n), n - 1)
        fewest, most = (
            bisect.bisect_left(range(n), chance, key=lambda k: bdtr(k, n, fpr)) for chance in (tail, 1 - tail)
        )
        identified = self._identified(at)
        tpr = identified / m
        low, high = clopper_pearson(identified, m, confidence)
        below = math.hypot(tpr - low, tpr - self._identified(fewest - 1) / m)
        above = math.hypot(high - tpr, self._identified(most) / m - tpr)
        if not fewest:
            # Even the highest non-member may lie above `fpr`. An attacker who thresholds there can still
            # meet it, by keeping a random share of the guesses.
            kept = min(1.0, fpr / clopper_pearson(0, n, confidence)[1])
            below = tpr - kept * clopper_pearson(self._identified(0), m, confidence)[0]
        return OperatingPoint(
            fpr=fpr,
            reached_fpr=_count_above(self.non_members, self.non_members[-1 - at]) / n,
            tpr=tpr,
            lower=max(0.0, tpr - below),
            upper=min(1.0, tpr + above),
        )

    def curve(self) -> Curve:
        """The curve at a few dozen FPRs, evenly spaced on a logarithmic axis."""
        m, n = len(self.members), len(self.non_members)
        counts = np.unique(np.geomspace(1, n, _CURVE_POINTS).round()).astype(int)
        missed = np.append(np.searchsorted(self.members, self.non_members[-1 - counts[:-1]], "right"), 0)
        return Curve(fpr=(counts / n).tolist(), tpr=((m - missed) / m).tolist())

    @property
    def auc(self) -> float:
        """The chance that a member scores above a non-member; a tie counts half."""
        return self._merged[0]

    @property
    def auc_error(self) -> float:
        """The AUC's standard error, were both sets drawn from one distribution."""
        return math.sqrt((1 / len(self.members) + 1 / len(self.non_members)) / 12)

    @property
    def ks_distance(self) -> float:
        """The Kolmogorov-Smirnov distance between the two sets."""
        return self._merged[1]

    @cached_property
    def _merged(self) -> tuple[float, float]:
        m, n = len(self.members), len(self.non_members)
        wins, distance = 0, 0.0
        for start in range(0, m, _BLOCK):
            block = self.members[start : start + _BLOCK]
            first = int(np.searchsorted(self.non_members, block[0]))
            near = self.non_members[first : np.searchsorted(self.non_members, block[-1], "right")]
            below = np.searchsorted(near, block)
            tied = np.flatnonzero(near.take(below, mode="clip") == block) if len(near) else below[:0]
            through = below.copy()
            through[tied] = np.searchsorted(near, block[tied], "right")
            wins += int(below.sum() + through.sum()) + 2 * first * len(block)
            # The two distribution functions are furthest apart just before, or at, some member.
            rank = np.arange(start, start + len(block)) / m - first / n
            distance = max(distance, (below / n - rank).max(), (rank - through / n).max() + 1 / m)
        return wins / (2 * m * n), float(distance)


def _count_above(ascending: Floats, threshold: float) -> int:
    return len(ascending) - int(np.searchsorted(ascending, threshold, "right"))


def tpr_at_fpr(*, members: ArrayLike, non_members: ArrayLike, fpr: float) -> float:
    """Compute the true-positive rate at `fpr` of an attack in which a higher score means member.

    Returns:
        The share of members strictly above the (floor(fpr n) + 1)-th highest of the n non-members' scores.

    >>> tpr_at_fpr(members=[9, 7, 7, 0], non_members=[8, 1, 1, 1], fpr=0.25)
    0.75
    """
    if not 0 <= fpr <= 1:
        raise InputError(f"fpr must be from 0 to 1, but it is {fpr}.")
    roc = Roc.of(members=members, non_members=non_members)
    if fpr:
        resolvable_fpr(fpr, members=len(roc.members), non_members=len(roc.non_members))
    return roc.tpr(fpr)
