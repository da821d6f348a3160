"""Attacking each reference model with those outside its own pair."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tailgate.gate.risk import LossKind
from tailgate.membership.attacks.lira import LEAST_VARIANCE
from tailgate.membership.attacks.rmia import log_probabilities
from tailgate.membership.attacks.signals import Flags
from tailgate.membership.losses import Floats, Ints

ATTACKS = ("rmia", "lira", "lira_fixed", "lira_per_record", "shift", "rmia_with_own_pair")

_DIFFICULTIES = (0.005, 0.015, 0.04, 0.08, 0.15, 0.25, 0.37, 0.5, 0.63, 0.75, 0.85, 0.93, 0.98)
_BAND_WEIGHT = 4  # in a record's variance, its band's counts as this many reference models


def paired(signal: Floats, member: Flags) -> tuple[Floats, Flags]:
    """Pair each record's j-th model that trained on it with its j-th that did not.

    Complementary halves give k / 2 pairs. Other halves give as many as three quarters of the records have.

    Returns:
        The signals as member and as non-member, [2, pairs, kept records], and which records were kept.
    """
    models_in = member.sum(axis=0)
    available = np.minimum(models_in, len(member) - models_in)
    pairs = max(1, int(np.quantile(available, 0.25, method="lower")))
    kept = available >= pairs
    signal, member = signal[:, kept].T, member[:, kept].T
    sides = [
        signal[side & (side.cumsum(axis=1, dtype=np.int32) <= pairs)].reshape(-1, pairs).T
        for side in (member, ~member)
    ]
    return np.ascontiguousarray(sides), kept


def attack_scores(signals: Floats, loss: LossKind) -> Floats:
    """The scores of `ATTACKS` on `paired` signals, [attacks, 2, pairs, records]. Higher means member.

    The last attack counts a model's own pair among its references, so it overstates what the first
    understates. Each model of a lone pair has only the other one as a reference.
    """
    scores: NDArray[Any] = np.empty((len(ATTACKS), *signals.shape), np.float32)
    logs = log_probabilities(signals, loss)
    usual = np.exp(logs).mean(axis=0).clip(1e-300)
    scores[5] = logs - np.log(usual.mean(axis=0))
    if signals.shape[1] == 1:
        scores[0], scores[1], scores[2:5] = logs - logs[::-1], signals, signals - signals[::-1]
        return scores
    means = without_own(signals)
    variances = np.maximum(without_own(signals**2) - means**2, LEAST_VARIANCE)
    scores[0] = logs - np.log(without_own(usual).clip(1e-300))
    scores[1] = _banded_lira(signals, means, variances)
    scores[2] = gaussian_ratio(signals, means, variances.mean(axis=-1, keepdims=True))
    scores[3] = gaussian_ratio(signals, means, variances)
    scores[4] = signals - means.mean(axis=0)
    return scores


def gaussian_ratio(signals: Floats, means: Floats, variances: Floats) -> Floats:
    """Twice LiRA's log-likelihood ratio, from the means and variances as member and as non-member."""
    inside, outside = ((signals - m) ** 2 / v + np.log(v) for m, v in zip(means, variances, strict=True))
    return np.asarray(outside - inside)


def summed_by_person(values: Floats, people: Ints) -> Floats:
    """Sums over each person's records, along the last axis. `people` counts from 0, with no gaps."""
    return np.apply_along_axis(lambda row: np.bincount(people, row), -1, values)


def scores_of_people(signals: Floats, scores: Floats, people: Ints, loss: LossKind) -> list[Floats]:
    """Two ways to attack people: add up their records' scores, or attack their mean signal."""
    records = np.bincount(people)
    return [
        summed_by_person(scores, people) / np.sqrt(records),
        attack_scores(summed_by_person(signals, people) / records, loss),
    ]


def without_own(values: Floats) -> Floats:
    """For each pair, the mean over the other pairs."""
    return np.asarray((values.sum(axis=-2, keepdims=True) - values) / (values.shape[-2] - 1))


def _banded_lira(signals: Floats, means: Floats, variances: Floats) -> Floats:
    """LiRA in which a record borrows from the band of records that are about as hard, with Student's t."""
    pairs, difficulty = signals.shape[1], means.sum(axis=0)
    band = np.searchsorted(np.quantile(difficulty[0], _DIFFICULTIES), difficulty)
    sizes = np.bincount(band.ravel()).clip(1)

    def by_band(values: Floats) -> Floats:
        return np.asarray(np.bincount(band.ravel(), values.ravel()) / sizes)

    centred = [mean - by_band(mean)[band] for mean in means]
    covariance = np.array([[by_band(a * b) for a in centred] for b in centred]).T
    ridge = 1e-9 + 1e-3 * covariance.trace(axis1=1, axis2=2)
    inverse = np.linalg.inv(covariance + ridge[:, None, None] * np.eye(2))
    surprises = []
    for side, own in zip(signals, variances, strict=True):
        slopes = np.einsum("bij,jb->ib", inverse, [by_band(side * column) for column in centred])
        expected = by_band(side)[band] + slopes[0][band] * centred[0] + slopes[1][band] * centred[1]
        of_band = by_band((side - expected) ** 2)[band]
        variance = (pairs * own + _BAND_WEIGHT * of_band) / (pairs - 2 + _BAND_WEIGHT)
        degrees = pairs + _BAND_WEIGHT - 1
        surprises.append(
            (degrees + 1) * np.log1p((signals - expected) ** 2 / (degrees * variance)) + np.log(variance)
        )
    return np.asarray(surprises[1] - surprises[0])
