"""Losses and signals, from logits, from probabilities and from each other."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tailgate.errors import InputError
from tailgate.gate.risk import LossKind
from tailgate.membership.values import as_array

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

ROUNDING = 1e-4  # how far below 0 rounding can take a loss
HIGHEST_LOSS = float(-np.log(1e-15))
_SURE_SIGNAL = 11.0  # a probability within about 1e-5 of 0 or 1
_TINY = float(np.finfo(np.float64).tiny)


def signals_from_logits(logits: ArrayLike, labels: ArrayLike) -> Floats:
    """Compute each record's signal: `z[label] - logsumexp(other logits)`."""
    table = _class_table(logits, "logits")
    if table.shape[1] == 1:
        table = np.hstack([np.zeros_like(table), table])
    rows, columns = np.arange(len(table)), _label_columns(labels, table.shape)
    others = table.copy()
    others[rows, columns] = -np.inf
    top = np.nan_to_num(others.max(axis=1, keepdims=True), nan=np.nan, posinf=0, neginf=0)
    others -= top
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        rest = top[:, 0] + np.log(np.exp(others, out=others).sum(axis=1))
        return np.asarray(table[rows, columns] - rest)


def losses_from_signals(signals: ArrayLike, loss: LossKind = "cross_entropy") -> Floats:
    """Invert signals: `softplus(-signal)`, or `exp(-signal)` for a squared error. No tail is clipped."""
    negated = -as_array(signals, "signals")
    if loss == "other":
        return negated
    with np.errstate(invalid="ignore", over="ignore"):
        return np.asarray(np.exp(negated) if loss == "squared" else np.logaddexp(0, negated))


def signals_from_losses(losses: ArrayLike, loss: LossKind = "cross_entropy") -> Floats:
    """Compute finite signals: `-loss - log(1 - exp(-loss))`, or `-log(loss)` for a squared error."""
    values = as_array(losses, "losses")
    values = np.minimum(values, values[np.isfinite(values)].max(initial=HIGHEST_LOSS))
    if loss == "other":
        return np.asarray(-values)
    positive = values[values > 0].min(initial=1.0)
    # A loss of exactly 0 has underflowed: it ranks just past the smallest that did not.
    values = np.maximum(values, max(positive / 2, _TINY))
    return np.asarray(-np.log(values) if loss == "squared" else -values - np.log(-np.expm1(-values)))


def stack_signals(losses: Floats, references: Floats, loss: LossKind) -> Floats:
    """Stack the signals of `losses`, as row 0, on the reference models' signals.

    A probability of 0 or 1 has no signal of its own: one program writes infinity, and another clips it
    at some epsilon. That must not set the models apart, so all rows get the tightest clip of any row.
    """
    signals = np.vstack([signals_from_losses(losses, loss), references])
    if loss == "other":
        return signals

    def limit(values: Floats, overflowed: np.bool_) -> float:
        ends = values.max(axis=1)
        clipped = (ends > _SURE_SIGNAL) & ((values == ends[:, None]).sum(axis=1) > 2 + len(losses) / 1000)
        clipped[0] |= overflowed
        return float(ends[clipped].min(initial=np.inf))

    return signals.clip(-limit(-signals, np.isinf(losses).any()), limit(signals, (losses <= 0).any()))


def losses_from_logits(logits: ArrayLike, labels: ArrayLike) -> Floats:
    """Compute each record's cross-entropy loss, `logsumexp(z) - z[label]`.

    Args:
        logits: A row for each record and a column for each class; for two classes, one logit will do.
        labels: Class indices, or one-hot rows.

    >>> losses_from_logits([2.0, -1.0], [1, 0]).round(4).tolist()
    [0.1269, 0.3133]
    """
    return losses_from_signals(signals_from_logits(logits, labels))


def losses_from_probabilities(
    probabilities: ArrayLike, labels: ArrayLike, *, classes: ArrayLike | None = None
) -> Floats:
    """Compute each record's cross-entropy loss, `-log(p[label])`, which is infinite where p is 0.

    Args:
        probabilities: A row for each record and a column for each class; for two classes, the
            probability of the second will do.
        labels: Class indices, one-hot rows, or values among `classes`.
        classes: The label of each column, such as scikit-learn's `classes_`. A label that is not among
            them has an infinite loss.

    >>> losses_from_probabilities([[0.7, 0.3], [0.2, 0.8]], [0, 1]).round(4).tolist()
    [0.3567, 0.2231]
    """
    table = _class_table(probabilities, "probabilities")
    if table.shape[1] == 1 and np.size(classes if classes is not None else ()) != 1:
        table = np.hstack([1 - table, table])
    if (table < -1e-6).any() or (np.abs(table.sum(axis=1) - 1) > 0.02).any():
        raise InputError("probabilities: each row must lie in [0, 1] and add up to 1. Are they logits?")
    if classes is None:
        chosen = table[np.arange(len(table)), _label_columns(labels, table.shape)]
    else:
        own = np.asarray(labels).reshape(-1, 1) == np.asarray(classes)
        _check_labels_fit(own.shape == table.shape, own.shape, table.shape)
        chosen = (table * own).sum(axis=1)
    with np.errstate(divide="ignore"):
        return np.asarray(0.0 - np.log(chosen.clip(0, 1)))


def _class_table(values: ArrayLike, name: str) -> Floats:
    table = as_array(values, name)
    if table.ndim not in (1, 2) or table.size == 0:
        raise InputError(f"{name}: must have a row for each record, but the shape is {table.shape}.")
    return table.reshape(len(table), -1)


def _label_columns(labels: Any, shape: tuple[int, ...]) -> NDArray[np.intp]:
    values = as_array(labels, "labels")
    if values.shape == shape:
        if not (np.isin(values, (0, 1)).all() and (values.sum(axis=1) == 1).all()):
            raise InputError("labels: a one-hot row must hold a single 1 among zeros. Give class indices.")
        return np.asarray(values.argmax(axis=1))
    _check_labels_fit(values.shape in ((shape[0],), (shape[0], 1)), values.shape, shape)
    values = values.reshape(-1)
    wrong = np.flatnonzero(~np.isin(values, np.arange(shape[1])))
    if len(wrong):
        raise InputError(
            f"labels: must be class indices from 0 to {shape[1] - 1}, but the one at index {wrong[0]} is not."
        )
    return values.astype(np.intp)


def _check_labels_fit(fits: bool, labels: tuple[int, ...], shape: tuple[int, ...]) -> None:
    if not fits:
        raise InputError(f"labels: shape {labels} does not fit {shape[0]:,} records of {shape[1]} classes.")
