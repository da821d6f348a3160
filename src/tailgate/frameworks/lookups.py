"""Looking records up in what a model stores of its members."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tailgate.membership.losses import Ints

RARE = 2  # people who hold a value


class Lookup(NamedTuple):
    """Some `members` whose values a model stores. So many of them have only values that others `shared`.

    `remedy` says what to change, where the usual advice does not fit. A look-up is not `proved` if the
    values lie in a part that was not given, so it can hold back a PASS but not FAIL.
    """

    members: int
    shared: int
    remedy: str | None = None
    proved: bool = True


def by_rare_values(rare: Ints, alone: NDArray[np.bool_], *, by_chance: int = 0) -> list[Lookup]:
    """Return the look-ups of an attacker who knows which values are rare, and tries records with several.

    Args:
        rare: How many stored values each member has that at most `RARE` people hold.
        alone: Whether one person alone holds one of them. Otherwise a new record could look the same.
        by_chance: The fewest records that are taken to be shared, on other grounds.
    """
    groups = (rare >= least for least in (1, 2, 4, 8))
    counts = ((int(own.sum()), int((own & ~alone).sum())) for own in groups if own.any())
    return [Lookup(members, min(members, max(shared, by_chance))) for members, shared in counts]
