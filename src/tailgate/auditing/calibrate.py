"""Fitting the estimate to one's own kind of model, from a few measured set-ups."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

from tailgate.auditing.estimate import estimate
from tailgate.errors import InputError
from tailgate.gate.risk import Family, LossKind
from tailgate.membership.estimator.calibration import Calibration, Law, Peer, law_key, shipped
from tailgate.membership.estimator.features import Features, strength
from tailgate.membership.estimator.statistics import LossStatistics
from tailgate.membership.losses import Floats
from tailgate.membership.values import as_vector

FEWEST_SETUPS = 3

_ZOO_SETUPS = 2  # the zoo's error counts as much as this many of the user's set-ups
_SLOPE_RIDGE = 0.3


class MeasuredSetup(NamedTuple):
    """A model's losses, and the TPR that the strongest attack reached on it with 64 reference models."""

    members: ArrayLike
    non_members: ArrayLike
    tpr: float


class HeldOut(NamedTuple):
    """One set-up's measured TPR, the zoo's prediction, and that of a calibration on the other set-ups."""

    measured: float
    zoo: float
    tpr: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Calibrated:
    """A calibration, and how it predicts each set-up when that one is left out."""

    calibration: Calibration
    held_out: list[HeldOut]


def calibrate(
    setups: Sequence[MeasuredSetup | tuple[ArrayLike, ArrayLike, float]],
    *,
    fpr: float = 0.001,
    family: Family | None = None,
    loss: LossKind = "cross_entropy",
    name: str = "custom",
) -> Calibrated:
    """Fit the estimate to models of one's own kind.

    The zoo's law is shifted, and tilted as far as the set-ups bear out. The interval comes from their
    leave-one-out errors, and widens for losses unlike theirs.

    Args:
        setups: Three or more `(members, non_members, tpr)`: a model's losses, and the TPR at `fpr` that the
            strongest attack reached on it. They should span the risks that are to be judged.
        fpr, family, loss: As for `estimate`. The calibration serves these alone.
        name: What reports call it.

    >>> rng = np.random.default_rng(0)
    >>> def losses(scale):
    ...     return rng.exponential(scale, 5000), rng.exponential(1.0, 5000)
    >>> fitted = calibrate([(*losses(0.9), 0.05), (*losses(0.7), 0.2), (*losses(0.5), 0.4)]).calibration
    >>> members, non_members = losses(0.6)
    >>> 0.2 < estimate(members=members, non_members=non_members, calibration=fitted).tpr < 0.4
    True
    """
    if len(setups) < FEWEST_SETUPS:
        raise InputError(f"a calibration needs {FEWEST_SETUPS} set-ups or more, but there are {len(setups)}.")
    measured = [MeasuredSetup(*setup) for setup in setups]
    by_zoo, features = [], []
    for position, (members, non_members, tpr) in enumerate(measured, 1):
        try:
            if not 0 <= tpr <= 1:
                raise InputError(f"the TPR is a share from 0 to 1 (0.05 for 5%), but it is {tpr}.")
            by_zoo.append(
                estimate(members=members, non_members=non_members, fpr=fpr, family=family, loss=loss)
            )
        except InputError as error:
            raise InputError(f"set-up {position}: {error}") from None
        sides = {
            "members": as_vector(members, "members"),
            "non_members": as_vector(non_members, "non_members"),
        }
        features.append(Features.of(LossStatistics(**sides, loss=loss)))
        if features[-1] in features[:-1]:
            raise InputError(f"set-up {position}: has the losses of an earlier one. Give each model once.")

    def fitted(without: int | None = None) -> Calibration:
        kept = [at for at in range(len(measured)) if at != without]
        return _fit([features[at] for at in kept], [measured[at].tpr for at in kept], fpr, family, loss, name)

    held_out = []
    for at, (members, non_members, tpr) in enumerate(measured):
        risk = estimate(members=members, non_members=non_members, fpr=fpr, loss=loss, calibration=fitted(at))
        held_out.append(HeldOut(tpr, by_zoo[at].tpr, risk.tpr, risk.lower, risk.upper))
    return Calibrated(fitted(), held_out)


def _fit(
    features: list[Features], tprs: list[float], fpr: float, family: Family | None, loss: LossKind, name: str
) -> Calibration:
    key, by_ranks = (law_key(ranks=ranks, family=family, rmia=False) for ranks in (loss == "other", True))
    zoo = shipped().law(key, fpr)
    predicted, truth = np.array([own.rows(0)[1] for own in features]) @ zoo.weights, strength(tprs, fpr)
    others = ~np.eye(len(tprs), dtype=bool)
    lines = np.array([_line(predicted[kept], truth[kept]) for kept in others])
    errors = truth - (lines[:, 0] + lines[:, 1] * predicted)
    zoo_deviation = (zoo.below + zoo.above) / (2 * ndtri(0.975))
    variance = (np.sum(errors**2) + _ZOO_SETUPS * zoo_deviation**2) / (len(tprs) + _ZOO_SETUPS)
    error = float(stdtrit(len(tprs) + _ZOO_SETUPS, 0.975) * np.sqrt(variance))
    shift, slope = _line(predicted, truth)

    def moved(law: Law) -> list[Law]:
        weights = [shift + slope * law.weights[0], *(slope * weight for weight in law.weights[1:])]
        return [Law(weights=weights, below=error, above=error)]

    return Calibration(
        name=name,
        fprs=[fpr],
        family=family,
        loss=loss,
        laws={by_ranks: moved(shipped().law(by_ranks, fpr)), key: moved(zoo)},
        setups=[
            Peer(family=family, level=own.level, spread=own.spread, tprs=[float(tpr)])
            for own, tpr in zip(features, tprs, strict=True)
        ],
    )


def _line(predicted: Floats, truth: Floats) -> tuple[float, float]:
    """The shift and slope from the zoo's strengths to the measured ones, with the slope drawn towards 1."""
    centred = predicted - predicted.mean()
    slope = max(0.25, float((centred @ truth + _SLOPE_RIDGE) / (centred @ centred + _SLOPE_RIDGE)))
    return float(truth.mean() - slope * predicted.mean()), slope
