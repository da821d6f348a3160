"""Near-duplicates, which suggest that one person or source has several records."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tailgate.frameworks.preparation import without_derived
from tailgate.membership.losses import Floats, Ints

_ASKED = 400  # records whose nearest neighbour is looked up
_RARE = 0.01  # of the records hold a rare value
_SPARE_BITS = 10
# Of a record's information. A name or a phrase is several words at once, so texts must share more.
_SHARED_CELLS, _SHARED_WORDS = 0.45, 0.8
_NEIGHBOURS, _FEWEST_CONTINUOUS, _MOST_COLUMNS = 32, 4, 128
_CHANCE = 0.0005


def many_near_duplicates(columns: Floats | None, words: Sequence[Ints], *, sampled: float) -> bool:
    """Tell whether a fifth of all records have a near-duplicate, from a sample of distinct records.

    `sampled` is the sample's share of all the records: a small one holds few of a record's twins.
    """
    records = len(words)
    if records < 4 * _NEIGHBOURS:
        return False
    asked = np.linspace(0, records - 1, min(records, _ASKED)).astype(int)
    some = () if columns is None else without_derived(columns[:, :: 1 + columns.shape[1] // _MOST_COLUMNS]).T
    codes = [np.unique(column, return_inverse=True)[1] for column in some]
    found = _share_rare_values(codes, words, asked) | _lie_together(codes, asked)
    return bool(found.mean() > max(0.02, 0.2 * sampled))


def _share_rare_values(codes: list[Ints], words: Sequence[Ints], asked: Ints) -> NDArray[np.bool_]:
    """Whether each record shares more rare cells or words with another one than chance allows."""
    records = len(words)
    if not any(map(len, words)) and sum(own.max() < 0.99 * records for own in codes) < 2:
        return np.zeros(len(asked), bool)  # nearly every value occurs once
    cells = [own + place * records for place, own in enumerate(codes)]
    spelt = np.unique(np.concatenate(words), return_inverse=True)[1] + len(codes) * records
    rows = np.concatenate(
        [np.tile(np.arange(records), len(codes)), np.repeat(np.arange(records), list(map(len, words)))]
    )
    values = np.concatenate([*cells, spelt])
    holds = csr_array((np.ones(len(rows)), (rows, values)), shape=(records, values.max() + 1))
    holds.data[:] = 1
    counts = holds.sum(axis=0)
    bits = np.log2(records / counts.clip(1))  # how surprising each value is
    rare = holds[:, (counts > 1) & (counts <= max(_RARE * records, 40))]
    shared = ((rare[asked] * np.log2(records / rare.sum(axis=0))).tocsr() @ rare.T).toarray()
    shared[np.arange(len(asked)), asked] = 0
    twins = shared.argmax(axis=1)
    least = _SHARED_WORDS if len(spelt) > len(rows) / 2 else _SHARED_CELLS
    in_common, own = holds[asked].multiply(holds[twins]) @ bits, holds[asked] @ bits
    return np.asarray((shared.max(axis=1) > math.log2(records) + _SPARE_BITS) & (in_common > least * own))


def _lie_together(codes: list[Ints], asked: Ints) -> NDArray[np.bool_]:
    """Whether each record's nearest neighbour, by ranks in continuous columns, is too near for chance.

    In d dimensions, the nearest of k neighbours lies within t times the k-th's distance with a chance of
    about k t^d. The growth of the distance from the k-th neighbour to the 2k-th gives d.
    """
    ranks = [own / own.max() for own in codes if own.max() > len(own) / 2]
    if len(ranks) < _FEWEST_CONTINUOUS:
        return np.zeros(len(asked), bool)
    table = np.column_stack(ranks).astype(np.float32) - 0.5
    norms = np.vecdot(table, table)
    squares = -2 * table[asked] @ table.T
    squares += norms
    squares.partition(2 * _NEIGHBOURS)
    nearest = np.sort(squares[:, : 2 * _NEIGHBOURS + 1]) + norms[asked, None]
    first, middle, last = np.sqrt(nearest[:, [1, _NEIGHBOURS, 2 * _NEIGHBOURS]].clip(1e-12)).T
    growth = float(np.median(np.log2(last / middle)))  # 1 / d
    return np.asarray(first < middle * min(0.3, (_CHANCE / _NEIGHBOURS) ** growth))
