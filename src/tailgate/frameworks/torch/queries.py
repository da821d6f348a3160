"""Asking about an image in several ways, as an attacker does when training mirrored or shifted it.

The mean signal over such queries identifies more members than one query does. If training did not use them,
they only add noise.
"""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tailgate.membership.losses import Floats

_STEPS_IN_SIDE = 16
_SHIFTS = ((0, 0), (1, 1), (-1, -1), (1, -1), (-1, 1), (0, 1), (1, 0), (0, -1), (-1, 0))


class Query(NamedTuple):
    """A way to move an image. `shift` is in sixteenths of its height and width."""

    mirrored: bool = False
    upside_down: bool = False
    transposed: bool = False
    shift: tuple[int, int] = (0, 0)

    def __call__(self, images: Any) -> Any:
        images, places = images.mT if self.transposed else images, []
        for size, steps, flips in zip(
            images.shape[-2:], self.shift, (self.upside_down, self.mirrored), strict=True
        ):
            shifted = np.arange(size) + steps * max(1, size // _STEPS_IN_SIDE)
            places.append((shifted[::-1] if flips else shifted).clip(0, size - 1))
        return images[..., places[0], :][..., places[1]].contiguous()


def telling_queries(lifts: Callable[[Query], Floats], *, square: bool) -> list[Query]:
    """Return the queries whose mean signal tells members best.

    Args:
        lifts: For a query, each record's signal in a model that trained on it, less that in one that did not.
        square: Whether the images keep their shape when transposed.
    """
    plain = lifts(Query())

    def helps(query: Query) -> bool:
        both = plain + lifts(query)
        return bool(both.mean() * plain.std() > max(plain.mean(), 0) * both.std())

    turned = [Query()]
    for turn in ("mirrored", "upside_down", "transposed")[: 2 + square]:
        change: dict[str, Any] = {turn: True}
        turned += [own._replace(**change) for own in turned] if helps(Query(**change)) else []
    if not helps(Query(shift=(0, 1))):
        return turned
    return [own._replace(shift=shift) for own, shift in zip(itertools.cycle(turned), _SHIFTS)]
