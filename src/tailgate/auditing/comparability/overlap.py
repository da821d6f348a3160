"""Records that are on both sides, told apart from rows that are equal by chance."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tailgate.errors import InputError
from tailgate.frameworks.protocol import NAMES
from tailgate.frameworks.survey import Digests, digest, row_digests
from tailgate.membership.losses import Floats

MISSING = ("", "None", "nan", "<NA>")

_SPARE_BITS = 20  # columns are seldom independent, and then their bits add up to too many
_BLOCKS = 4  # of columns
_FEWEST_COPIED, _MOST_COPIES, _BEYOND_CHANCE = 20, 20, 2  # rows, their mean number of copies, and a ratio


def on_both_sides(keys: Sequence[Digests]) -> list[NDArray[np.bool_]]:
    """For each set, which of its keys the other set has too."""
    first, second = map(np.sort, keys)  # far faster than `isin` on the whole sets, which seldom share a key
    shared = first[second.take(np.searchsorted(second, first), mode="clip") == first]
    return [np.isin(own, shared) for own in keys]


def group_name(value: Any) -> str:
    """A group's name, in which 7, 7.0 and "7" are one."""
    return str(value).strip().removesuffix(".0")


def group_keys(groups: Sequence[NDArray[Any]]) -> list[Digests]:
    """A key for each record's group."""
    keys = []
    for name, values in zip(NAMES, groups, strict=False):
        texts = list(map(group_name, values.tolist()))
        if missing := sum(text in MISSING for text in texts):
            raise InputError(f"groups: {missing:,} of the {name} have no group. Give every record one.")
        keys.append(digest(text.encode(errors="replace") for text in texts))
    return keys


def rows_identify(columns: Floats, *, pairs: int) -> bool:
    """Whether rows like these carry so much that none of `pairs` pairs would be equal by chance."""
    records, bits = len(columns), 0.0
    for column in columns.T:
        counts = np.unique(column, return_counts=True)[1]
        equal = (counts * (counts - 1)).sum()
        bits += math.log2(records * (records - 1) / equal) if equal else math.inf
        if bits > math.log2(pairs) + _SPARE_BITS:
            return True
    return False


def are_copied(digests: Sequence[Digests], columns: Floats) -> bool:
    """Whether members repeat because rows were copied. `columns` are the cells of a sample of them.

    Where rows are equal by chance, about as many are equal in most columns, and non-members have them.
    """
    if np.diff(np.sort(digests[0])).all():
        return False
    keys, copies = np.unique(digests[0], return_counts=True)
    repeated = ((copies > 1) & ~np.isin(keys, digests[1] if digests[1:] else [])).sum()
    if repeated < _FEWEST_COPIED or len(digests[0]) > _MOST_COPIES * len(keys):
        return False
    rows = np.unique(np.nan_to_num(columns), axis=0)
    if rows.shape[1] < 2:
        return False
    # Columns go in blocks, as one of a category's indicators follows from the others. Labels are last.
    places = [*np.array_split(np.arange(rows.shape[1] - 1), _BLOCKS), np.array([-1])]
    others = (row_digests(np.delete(rows, place, axis=1)) for place in places)
    nearly = len(rows) - min(len(np.unique(own)) for own in others)
    return bool(repeated > _BEYOND_CHANCE * (nearly + 1) * (len(keys) / len(rows)) ** 2)


def beyond_chance(digests: Sequence[Digests]) -> bool:
    """Whether more rows are on both sides than a random split of the same rows would put there."""
    _, codes, copies = np.unique(np.concatenate(digests), return_inverse=True, return_counts=True)
    inside = np.bincount(codes[: len(digests[0])], minlength=len(copies))
    share = len(digests[0]) / len(codes)
    repeated = copies[copies > 1]
    chance = 1 - share**repeated - (1 - share) ** repeated
    excess = ((inside > 0) & (inside < copies)).sum() - chance.sum()
    return bool(excess > 1 + 3 * math.sqrt((chance * (1 - chance)).sum()))
