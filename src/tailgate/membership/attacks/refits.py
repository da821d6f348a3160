"""Whether training again on the members gives the target.

Reference models measure a recipe on the records that were named. A stable model of other records, or of a
recipe that differs a little, is as like them as the right one is. A refit on the members tells them apart.
"""

import math
from collections.abc import Callable

import numpy as np

from tailgate.membership.attacks.likeness import squeezed
from tailgate.membership.attacks.signals import Flags, Signals
from tailgate.membership.losses import Floats

MOST_REFITS = 13
_MARGIN = 2  # times the largest difference between refits
_DEVIATIONS = 3
_SMALL_DISTANCE, _SMALL_LIFT = 1 / 6, 1 / 3  # of those between the first pair of reference models


def differs_from_refits(signals: Signals, is_member: Flags, refit: Callable[[int], Floats]) -> bool:
    """Tell whether the target differs from a refit on its members far more than other refits do.

    Two figures are compared: the mean distance between signals, which shows other records in a stable model,
    and the lift of the members' signals, which shows them in a model that varies with its seed.

    Args:
        refit: Returns the signals of refit 0, which has the members as they were given, or of a later one,
            which has another seed and nearly all of them in another order. It is called only while needed.
    """
    exact, first, second = (squeezed(signals.prepared(own)) for own in (refit(0), *signals.references[:2]))
    weights = np.where(is_member, 1 / is_member.sum(), -1 / max(1, (~is_member).sum()))

    def figures(difference: Floats) -> Floats:
        return np.array([np.abs(difference).mean(), abs(difference @ weights)])

    away, pair = squeezed(signals.target) - exact, np.where(signals.membership[0], 1, -1) * (first - second)
    noise = _DEVIATIONS * away.std() * math.sqrt(weights @ weights)
    small = [_SMALL_DISTANCE * np.abs(pair).mean(), max(_SMALL_LIFT * abs(pair.mean()), noise)]
    own = figures(away)
    unexplained = own > np.add(small, 1e-9)
    # A bad seed can lower every signal, by far more than training on a record lifts it.
    own[1] = min(own[1], _MARGIN * abs(pair.mean()))
    for number in range(1, MOST_REFITS):
        if unexplained.any():
            unexplained &= own > _MARGIN * figures(squeezed(signals.prepared(refit(number))) - exact)
    return bool(unexplained.any())
