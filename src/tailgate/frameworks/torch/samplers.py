"""Which of its data set's records a loader draws."""

import copy
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tailgate.errors import import_extra

_MOST_PASSES, _IDLE_PASSES = 300, 20
_MOST_DRAWS = 20  # in one pass, for each record: a sampler may never end


def drawn(batches: Any, dataset: Any) -> tuple[Sequence[int], bool]:
    """List each record that a batch sampler can draw, in any epoch and any process of a distributed run.

    Returns:
        The records, and whether each is known to be drawn as often as any other.
    """
    kinds = import_extra("torch.utils.data", extra="torch")
    if hasattr(batches, "sample_rate") or hasattr(getattr(batches, "sampler", None), "sample_rate"):
        return range(len(dataset)), True  # Opacus's Poisson sampling, alone or in its memory manager
    if type(batches).__iter__ is not kinds.BatchSampler.__iter__:
        return _ever_drawn(batches, dataset), False
    sharded = getattr(batches.sampler, "dataset", None)  # Lightning wraps a sampler as a data set
    sampler = getattr(sharded, "_sampler", batches.sampler)
    if isinstance(sampler, kinds.WeightedRandomSampler):
        return np.flatnonzero(np.asarray(sampler.weights)).tolist(), False
    if isinstance(sampler, kinds.RandomSampler | kinds.SequentialSampler):
        return range(len(sampler.data_source)), True
    if isinstance(sampler, kinds.DistributedSampler):
        return range(len(sampler.dataset)), True
    listed = sampler.indices if isinstance(sampler, kinds.SubsetRandomSampler) else sampler
    if hasattr(listed, "__getitem__"):
        distinct = list(dict.fromkeys(map(int, listed)))
        return distinct, len(distinct) == len(listed)
    return _ever_drawn(sampler, dataset), False


def _ever_drawn(sampler: Any, dataset: Any) -> list[int]:
    """Run a copy of `sampler` for epoch after epoch, until it draws nothing new."""
    sampler, seen, idle = copy.deepcopy(sampler, {id(dataset): dataset}), np.empty(0, np.int64), 0
    for epoch in range(_MOST_PASSES):
        if hasattr(sampler, "set_epoch"):
            sampler.set_epoch(epoch)
        indices = (index for draw in sampler for index in np.asarray(draw).flat)
        found = np.union1d(seen, np.fromiter(itertools.islice(indices, _MOST_DRAWS * len(dataset)), np.int64))
        seen, idle = found, idle + 1 if len(found) == len(seen) else 0
        if len(seen) == len(dataset) or idle == (1 if epoch == 1 else _IDLE_PASSES):
            break
    return [int(index) for index in seen]
