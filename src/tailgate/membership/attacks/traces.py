"""LT-IQR (Pollock et al., https://arxiv.org/abs/2411.05743): how far a record's loss moved in training."""

import numpy as np
from numpy.typing import ArrayLike

from tailgate.errors import InputError
from tailgate.membership.attacks.signals import as_table
from tailgate.membership.losses import HIGHEST_LOSS, Floats

_BLOCK = 1 << 12


def lt_iqr(traces: ArrayLike) -> Floats:
    """Compute the interquartile range of each record's loss over the epochs; higher means more at risk.

    Args:
        traces: The losses, [epochs, records].

    >>> lt_iqr([[5, 1], [4, 1], [3, 1], [2, 1], [1, 1]])
    array([2., 0.])
    """
    table = as_table(traces, "traces")
    if table.ndim != 2 or len(table) < 2 or not table.size:
        raise InputError(
            "traces: must have a row for each of at least 2 epochs and a column for each record, "
            f"but the shape is {table.shape}."
        )
    ranges = np.empty(table.shape[1])
    for start in range(0, len(ranges), _BLOCK):
        losses = table[:, start : start + _BLOCK].astype(np.float64)
        if (missing := np.isnan(losses) | np.isneginf(losses)).any():
            epoch, record = np.argwhere(missing)[0]
            raise InputError(f"traces: record {start + record} has no loss at epoch {epoch}. Fill it in.")
        highest = losses.max(axis=0, initial=HIGHEST_LOSS, where=np.isfinite(losses))
        low, high = np.quantile(np.minimum(losses, highest), [0.25, 0.75], axis=0)
        ranges[start : start + _BLOCK] = high - low
    return ranges
