"""Attack R (Ye et al., https://arxiv.org/abs/2111.09679): a loss's rank among its non-member losses."""

import numpy as np
from numpy.typing import ArrayLike

from tailgate.membership.attacks.lira import Gaussians
from tailgate.membership.attacks.signals import Signals
from tailgate.membership.losses import Floats


def smoothed_ranks(gaussians: Gaussians) -> Floats:
    """Each target signal's rank among the out signals, as a share, with offline LiRA filling each step."""
    signals = gaussians.signals
    distance = gaussians.scores("shrunk", offline=True)
    below = np.empty(signals.records)
    for columns, block, member in signals.blocks():
        target, out = signals.target[columns], ~member
        below[columns] = (((block < target) & out).sum(axis=0) + ((block <= target) & out).sum(axis=0)) / 2
    # Unlike a logistic curve, this one keeps far distances apart.
    within_step = (1 + distance / (1 + np.abs(distance))) / 2
    return np.asarray((below + within_step) / (signals.models_out + 1))


def attack_r(*, target: ArrayLike, references: ArrayLike, membership: ArrayLike) -> Floats:
    """Score each record with Attack R.

    Args:
        target, references, membership: As for `lira`. An `unscored` record gets 0.5.

    Returns:
        The share of each record's non-member losses that lie above its target loss, smoothed between steps.

    >>> attack_r(target=[9, 0], references=[[1, 1], [-1, -1]], membership=[[0, 0], [0, 0]]).round(2)
    array([0.98, 0.5 ])
    """
    return smoothed_ranks(Gaussians(Signals(target=target, references=references, membership=membership)))
