"""Attacking each reference model with those outside its own pair."""

import numpy as np

from tailgate.gate.risk import LossKind
from tailgate.membership.attacks.lira import LEAST_VARIANCE
from tailgate.membership.attacks.rmia import log_probabilities
from tailgate.membership.attacks.signals import Flags
from tailgate.membership.losses import Floats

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
    sides = [signal[side & (side.cumsum(axis=1) <= pairs)].reshape(-1, pairs).T for side in (member, ~member)]
    return np.ascontiguousarray(sides), kept


def attack_scores(signals: Floats, loss: LossKind) -> dict[str, Floats]:
    """Each attack's scores, shaped like the `paired` signals. A higher score means member."""
    logs = log_probabilities(signals, loss)
    if signals.shape[1] == 1:  # each model of a lone pair is the other's only reference
        return {"rmia": logs - logs[::-1], "lira": signals - signals[::-1]}
    usual = np.maximum(without_own(np.exp(logs).mean(axis=0)), 1e-300)
    return {"rmia": logs - np.log(usual), "lira": _lira(signals)}


def without_own(values: Floats) -> Floats:
    """For each pair, the mean over the other pairs."""
    return np.asarray((values.sum(axis=-2, keepdims=True) - values) / (values.shape[-2] - 1))


def _lira(signals: Floats) -> Floats:
    """LiRA in which a record borrows from the band of records that are about as hard, with Student's t."""
    pairs, means = signals.shape[1], without_own(signals)
    difficulty = means.sum(axis=0)
    band = np.searchsorted(np.quantile(difficulty[0], _DIFFICULTIES), difficulty)
    sizes = np.bincount(band.ravel()).clip(1)

    def by_band(values: Floats) -> Floats:
        return np.asarray(np.bincount(band.ravel(), values.ravel()) / sizes)

    centred = [mean - by_band(mean)[band] for mean in means]
    covariance = np.array([[by_band(a * b) for a in centred] for b in centred]).T
    ridge = 1e-9 + 1e-3 * covariance.trace(axis1=1, axis2=2)
    inverse = np.linalg.inv(covariance + ridge[:, None, None] * np.eye(2))
    surprises = []
    for side, mean in zip(signals, means, strict=True):
        slopes = np.einsum("bij,jb->ib", inverse, [by_band(side * column) for column in centred])
        expected = by_band(side)[band] + slopes[0][band] * centred[0] + slopes[1][band] * centred[1]
        own = pairs * np.maximum(without_own(side**2) - mean**2, 0)
        variance = (own + _BAND_WEIGHT * by_band((side - expected) ** 2)[band]) / (pairs - 2 + _BAND_WEIGHT)
        variance += LEAST_VARIANCE
        degrees = pairs + _BAND_WEIGHT - 1
        surprises.append(
            (degrees + 1) * np.log1p((signals - expected) ** 2 / (degrees * variance)) + np.log(variance)
        )
    return np.asarray(surprises[1] - surprises[0])
