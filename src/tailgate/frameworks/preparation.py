"""Traces of what was done to a table before training: encoded labels, and rows that were made up."""

import numpy as np

from tailgate.membership.losses import Floats

_ROUNDING = 1e-6
_FEWEST_MIXED, _SMALL_CATEGORY, _EXPOSED = 10, 10, 0.02  # values, members, and a share of the members
_ASKED, _NEIGHBOURS, _FEWEST_LINED, _FEWEST_MOVING = 64, 24, 4, 3
_RANKED, _SAME_ORDER = 256, 0.999  # rows, and a correlation of ranks
_STRAIGHT, _NEARLY_STRAIGHT = 1e-11, 1e-7  # 1 less a cosine; float32 values still meet the first

ENCODED = (
    "A feature seems to be computed from the members' labels, as by target encoding or an earlier model. "
    "That gives members away, and reference models would not repeat it. Audit the encoder or that model with "
    "this one, as one pipeline."
)
INTERPOLATED = (
    "Some members lie exactly between others, as rows from SMOTE do. Made-up rows hide the real ones: give "
    "the real rows as `members`, and a `train=` that oversamples."
)


def is_mean_label(column: Floats, labels: Floats) -> bool:
    """Whether a column is the members' own mean label in each of many small categories.

    However it is smoothed, each of its values then lies between the mean label of all the members and that
    of the members who have the value. Any other feature misses by chance for about half of its values.
    """
    values, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
    means, prior, rounding = np.bincount(codes, labels) / counts, labels.mean(), labels.std() / 100
    least, most = np.minimum(means, prior) - rounding, np.maximum(means, prior) + rounding
    mixed = np.bincount(codes, np.abs(labels - means[codes])) / counts > _ROUNDING * labels.std()
    if mixed.sum() < _FEWEST_MIXED or not ((least <= values) & (values <= most)).all():
        return False
    steps = np.diff(values)  # a rounded score that predicts the label well has even ones
    exposed = counts[~mixed | (counts <= _SMALL_CATEGORY)].sum() / len(column)
    return bool(np.median(steps) > 1.5 * steps.min() and exposed > _EXPOSED)


def without_derived(table: Floats) -> Floats:
    """Leave out each column that rises or falls with an earlier one, as a gross price does with the net."""
    sample = np.nan_to_num(table[:: 1 + len(table) // _RANKED])
    ranks = np.array([np.searchsorted(np.sort(own), own) for own in sample.T], float).reshape(-1, len(sample))
    ranks -= ranks.mean(axis=1, keepdims=True)
    ranks /= np.linalg.norm(ranks, axis=1, keepdims=True).clip(1e-300)
    return table[:, ~np.triu(np.abs(ranks @ ranks.T) > _SAME_ORDER, 1).any(axis=0)]


def has_rows_in_line(table: Floats) -> bool:
    """Whether some rows lie exactly on a line with two of their neighbours, and fewer lie nearly so."""
    table = table[np.isfinite(table).all(axis=1)]
    sums = (table * np.sqrt(np.arange(2, table.shape[1] + 2))).sum(axis=1)
    table = table[np.sort(np.unique(sums, return_index=True)[1])]  # a row's copies lie in one direction
    if len(table) <= _NEIGHBOURS or table.shape[1] < _FEWEST_MOVING:
        return False
    table = (table - table.mean(axis=0)) / table.std(axis=0).clip(1e-300)
    asked = table[np.linspace(0, len(table) - 1, min(len(table), _ASKED)).astype(int)]
    rough = table.astype(np.float32)
    squares = asked.astype(np.float32) @ (-2 * rough.T) + np.vecdot(rough, rough)
    steps = table[squares.argpartition(_NEIGHBOURS)[:, :_NEIGHBOURS]] - asked[:, None]
    steps /= np.linalg.norm(steps, axis=2, keepdims=True).clip(1e-300)
    bends = 1 - np.triu(np.abs(steps @ steps.mT), 1)
    lined, found = (bends < _STRAIGHT).any(axis=2), 0
    for at in np.flatnonzero(lined.any(axis=1)):
        step, offsets = steps[at, lined[at].argmax()], table - asked[at]
        # Rounded values line up by chance, and so do all the rows if every column is a multiple of one.
        moving = (np.abs(step) > 1e-4) & ((offsets == 0).sum(axis=0) == 1)
        on_line = (offsets @ step) ** 2 > (1 - _NEARLY_STRAIGHT) * np.vecdot(offsets, offsets)
        found += int(moving.sum() >= _FEWEST_MOVING and on_line.mean() < 0.05)
    nearly = ((bends >= _STRAIGHT) & (bends < _NEARLY_STRAIGHT)).any(axis=(1, 2))
    return found >= max(_FEWEST_LINED, nearly.sum() + 1)
