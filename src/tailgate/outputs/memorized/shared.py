"""Finding the greetings and signatures of training records: runs that many different records share."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tailgate.outputs.matching.index import FLOOR, Index

MANY = 10


class Shared(NamedTuple):
    """How many runs were left out, counted in each record that has them, and the records that lost most."""

    runs: int
    mostly: NDArray[np.bool_]
    wholly: NDArray[np.bool_]


def leave_out_shared(index: Index, numbers: Sequence[int], first: int) -> Shared:
    """Stop `index` looking for what `MANY` of its records, the strings from `first` on, have in common.

    No two records may be the same. `numbers` tells the string that each of the index's is, or is a copy of.
    """
    bounds, windows, owners = index.bounds, index.window_counts, np.array(numbers)
    shared = np.zeros(bounds[-1] + 1, bool)
    for hashes, positions in index.repeated(MANY):
        records = owners[index.strings_at(positions)]
        hashes, positions, records = (column[records >= first] for column in (hashes, positions, records))
        window = np.unique_inverse(hashes).inverse_indices
        pairs = np.sort(window * len(owners) + records)
        holders = np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] // len(owners))
        shared[positions[holders[window] >= MANY]] = True
    sketches = [index.sketch(at) if number >= first else b"" for at, number in enumerate(numbers)]
    shared[bounds[_short_and_shared(sketches, numbers, index.min_length)]] = True

    # A signature with the letter or two before it is in few records, but is no more telling for that.
    unwanted = shared.copy()
    for step in range(1, FLOOR):
        unwanted[step:] |= shared[:-step]
        unwanted[:-step] |= shared[step:]
    # A record's two ends stay unless they are shared themselves, so that its own few letters still count.
    ends = np.concatenate([bounds[:-1], bounds[:-1] + windows - 1])
    unwanted[ends] = shared[ends]
    index.leave_out(unwanted)

    edges = np.flatnonzero(np.diff(shared, prepend=False))
    records, in_run = index.strings_at(edges[::2]), edges[1::2] - edges[::2]
    wholly = np.bincount(records, in_run, len(windows)) == windows
    mostly = np.bincount(records, in_run + index.min_length - 1, len(windows)) > np.diff(bounds) / 2
    return Shared(len(records), (mostly & ~wholly)[first:], wholly[first:])


def _short_and_shared(sketches: Sequence[bytes], numbers: Sequence[int], min_length: int) -> list[int]:
    """The records shorter than a window that stand whole in `MANY` records."""
    short = {sketched: at for at, sketched in enumerate(sketches) if 0 < len(sketched) < min_length}
    holders: dict[bytes, set[int]] = defaultdict(set)
    for row, (starts, lengths, _) in Index(list(short)).search(sketches):
        for start, length in zip(starts.data, lengths.data, strict=True):
            if len(records := holders[sketches[row][start : start + length]]) < MANY:
                records.add(numbers[row])
    return [at for sketched, at in short.items() if len(holders.get(sketched, ())) >= MANY]
