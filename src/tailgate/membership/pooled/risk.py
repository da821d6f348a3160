"""From the pooled attacks to the risk that 64 reference models would measure."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from tailgate.gate.metric import Metric
from tailgate.gate.risk import LossKind
from tailgate.membership.attacks.signals import Flags, Signals
from tailgate.membership.estimator.features import strength, tpr_from_strength
from tailgate.membership.losses import Floats, Ints
from tailgate.membership.pooled.rates import strengths
from tailgate.membership.pooled.scores import attack_scores, paired

_UNKNOWN = Metric(estimate=None, lower=0.0, upper=1.0)


class PooledRisk(NamedTuple):
    """The risk for all records, for each part and for people, and the attack that found the most."""

    overall: Metric
    parts: dict[str, Metric]
    people: Metric | None
    attack: str


def pooled_risk(
    signal: ArrayLike,
    member: ArrayLike,
    *,
    fpr: float,
    confidence: float,
    loss: LossKind,
    parts: Mapping[str, Flags] = {},
    people: Ints | None = None,
    members_only: bool = False,
) -> PooledRisk:
    """Estimate the TPR that the strongest attack would reach with 64 reference models."""
    signals = Signals(target=np.asarray(signal)[0], references=signal, membership=member, loss=loss)
    _, values, flags = zip(*signals.blocks(), strict=True)
    pairs, kept = paired(np.hstack(values), np.hstack(flags))
    scores = attack_scores(pairs, loss)
    owners = None if people is None else np.unique(people[kept], return_inverse=True)[1]

    def metric(scores: dict[str, Floats], owners: Ints | None, among: int) -> Metric:
        low, middle, high = np.max([strengths(each, fpr, owners) for each in scores.values()], axis=0)
        errors, error = ndtri(1 - (1 - confidence) / 2 / among), 0.15 / pairs.shape[1] ** 0.7
        error = math.hypot(error, 0.1 if members_only else 0)
        centre = middle + 0.12 / pairs.shape[1]
        above = errors * math.hypot(error, high - middle)
        ends = [centre - errors * math.hypot(error, middle - low), centre, centre + above]
        lower, tpr, upper, least = map(float, tpr_from_strength([*ends, strength(fpr, fpr) + above], fpr))
        return Metric(estimate=tpr, lower=lower, upper=upper, smallest_leak=least)

    among = len(parts) + (people is not None)
    found = {}
    for name, part in parts.items():
        at = np.flatnonzero(part[kept])
        own = {attack: each[..., at] for attack, each in scores.items()}
        found[name] = metric(own, None if owners is None else owners[at], among) if len(at) else _UNKNOWN
    of_people = None
    if owners is not None:
        root = np.sqrt(np.bincount(owners))
        summed = {a: np.apply_along_axis(lambda r: np.bincount(owners, r), 2, s) for a, s in scores.items()}
        of_people = metric({attack: each / root for attack, each in summed.items()}, None, among)
    best = max(scores, key=lambda attack: strengths(scores[attack], fpr, owners)[1])
    return PooledRisk(metric(scores, owners, 1), found, of_people, best)
