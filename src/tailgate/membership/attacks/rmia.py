"""RMIA (Zarifzadeh et al., https://arxiv.org/abs/2312.03262): a ratio of true-class probabilities."""

import math

import numpy as np
from numpy.typing import ArrayLike

from tailgate.errors import InputError
from tailgate.gate.risk import LossKind
from tailgate.membership.attacks.lira import require_scorable
from tailgate.membership.attacks.signals import Signals, as_flags
from tailgate.membership.losses import Floats
from tailgate.membership.values import as_vector

USUAL_A = 0.3
_LARGEST_EXPONENT = 600.0


def probability_ratios(signals: Signals, *, offline: bool, a: float = USUAL_A) -> Floats:
    """The target's true-class probability over its mean among the reference models; 1 if unscored."""
    scorable = require_scorable(signals, offline=offline)
    # A squared loss has no probability. It takes the Gaussian likelihood, which is free of the units.
    unit = 2 * _exp_minus(signals.target.copy()).mean() if signals.loss == "squared" else None

    def probabilities(values: Floats) -> Floats:
        odds = _exp_minus(values)
        if unit:
            return _exp_minus(np.minimum(odds / unit, _LARGEST_EXPONENT))
        odds += 1
        return np.reciprocal(odds, out=odds)

    total = np.empty(signals.records)
    for columns, block, member in signals.blocks():
        chances = probabilities(block)
        total[columns] = (chances * ~member if offline else chances).sum(axis=0)
    if offline:
        usual = ((1 + a) * total / np.maximum(signals.models_out, 1) + (1 - a)) / 2
    else:
        usual = total / signals.models
    return np.divide(probabilities(signals.target.copy()), usual, out=np.ones_like(usual), where=scorable)


def log_probabilities(signals: Floats, loss: LossKind) -> Floats:
    """The logarithms of the probabilities that RMIA compares."""
    if loss != "squared":
        return np.asarray(np.minimum(signals, 0) - np.log1p(np.exp(-np.abs(signals))))
    errors = _exp_minus(signals.copy())
    return np.asarray(-np.minimum(errors / (2 * errors.mean()), _LARGEST_EXPONENT))


def _exp_minus(values: Floats) -> Floats:
    """exp(-values) in place, short of overflow."""
    np.negative(values, out=values)
    return np.asarray(np.exp(np.minimum(values, _LARGEST_EXPONENT, out=values), out=values))


def share_beaten(ratios: Floats, population: Floats, gamma: float) -> Floats:
    """For each ratio, the share of the population's that it exceeds by more than a factor of `gamma`."""
    order, shares = np.argsort(ratios), np.empty(len(ratios))
    shares[order] = np.searchsorted(np.sort(population), ratios[order] / gamma) / len(population)
    return shares


def rmia(
    *,
    target: ArrayLike,
    references: ArrayLike,
    membership: ArrayLike,
    offline: bool = False,
    gamma: float = 1.0,
    a: float = USUAL_A,
    population: ArrayLike | None = None,
    loss: LossKind = "cross_entropy",
) -> Floats:
    """Score each record with RMIA, from the ratio `p_target / mean(p_references)`.

    Args:
        target, references, membership: As for `lira`. An `unscored` record gets a ratio of 1.
        offline: Use only the reference models that did not train on a record.
        gamma: The factor by which a ratio must beat another.
        a: Offline, a member's probability is taken to be `a * p + 1 - a`, where a non-member's is `p`.
        population: True for the records that the others are compared with, [n]. All, by default.
        loss: The kind of loss that the signals came from.

    Returns:
        For each record, the share of the population whose ratio it beats; higher means member.

    >>> rmia(target=[4, 0, 1], references=[[0, 0, 0], [1, 1, 1]], membership=[[0, 0, 0], [1, 1, 1]]).round(2)
    array([0.67, 0.  , 0.33])
    """
    if not (0 < gamma < math.inf and 0 <= a <= 1):
        raise InputError(f"gamma must be above 0 and a from 0 to 1, but they are {gamma} and {a}.")
    signals = Signals(target=target, references=references, membership=membership, loss=loss)
    ratios = probability_ratios(signals, offline=offline, a=a)
    chosen = signals.scorable(offline=offline)
    if population is not None:
        given = as_flags(as_vector(population, "population"), "population")
        if len(given) != len(chosen) or not (given & chosen).any():
            raise InputError(
                f"population: must have a flag for each of the {len(chosen):,} records, and be true for "
                "some that can be scored."
            )
        chosen &= given
    return share_beaten(ratios, ratios[chosen], gamma)
