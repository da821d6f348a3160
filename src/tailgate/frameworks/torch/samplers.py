"""Which of its data set's records a loader draws."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from tailgate.errors import import_extra


def drawn(batches: Any, dataset: Any) -> Sequence[int]:
    """Each record that a batch sampler can draw, once, in any process of a distributed run."""
    kinds = import_extra("torch.utils.data", extra="torch")
    # A copy, so that the sampler's own generator stays where it is; the data set is not copied with it.
    shared = {id(dataset): dataset}
    if type(batches).__iter__ is not kinds.BatchSampler.__iter__:
        return sorted({int(index) for batch in copy.deepcopy(batches, shared) for index in batch})
    sampler = getattr(
        getattr(batches.sampler, "dataset", None), "_sampler", batches.sampler
    )  # Lightning's shard
    if isinstance(sampler, kinds.WeightedRandomSampler):
        return [int(index) for index in np.flatnonzero(np.asarray(sampler.weights))]
    if isinstance(sampler, kinds.RandomSampler | kinds.SequentialSampler):
        return range(len(sampler.data_source))
    if isinstance(sampler, kinds.DistributedSampler):
        return range(len(sampler.dataset))
    listed = sampler.indices if isinstance(sampler, kinds.SubsetRandomSampler) else sampler
    if hasattr(listed, "__getitem__"):
        return list(dict.fromkeys(map(int, listed)))
    return sorted(set(map(int, copy.deepcopy(sampler, shared))))
