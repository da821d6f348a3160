"""The scale of a regressor's errors: others that show more, and whether it predicts on the labels' own."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tailgate.membership.losses import Floats
from tailgate.membership.values import as_array

Scale = Callable[[Any], Floats]

_ON_LOG_SCALE = (
    "The labels are skewed, so the figures are of errors on a logarithmic scale, which give away more."
)
_WHITENED = "The outputs are correlated, so the figures are of whitened errors, which give away more."
_CLOSEST = "The figures are of the outputs that the model fits most closely, which give away more."
_MARKS = (0, -1, -9, -99, -100, -999, -9999, 255, 999)
_OFF_SCALE = (
    "The model's predictions lie outside the range of its labels, so its errors show little. Give the labels "
    "as it was trained on them: standardised, or as logarithms."
)
_WORSE_THAN_MEAN = "The model fits its members worse than their mean would, so its losses may hide the risk."

_SKEWED = 1
_UNLIKE_FITS = 4  # the ratio of two outputs' gains on members
_SMALL = 0.05  # the share of the labels below which the scale turns linear, so that 0 has a place on it
_OUTPUTS = range(4, 200)  # fewer gain little from whitening
_LEAST_VARIANCE = 0.01  # of the usual one


def other_scales(labels: Any) -> Iterator[tuple[str, Scale]]:
    """Yield each scale that suits the members' labels: a sentence on it, and the function that applies it."""
    values = as_array(labels, "labels").reshape(len(labels), -1)
    centred, spread = values - values.mean(axis=0), values.std(axis=0)
    if (np.abs((centred**3).mean(axis=0)) > _SKEWED * spread**3).any():
        unit = np.quantile(np.abs(values[values != 0]), _SMALL)
        yield _ON_LOG_SCALE, lambda numbers: np.arcsinh(as_array(numbers, "predictions") / unit)
    if values.shape[1] in _OUTPUTS and len(values) > 2 * values.shape[1]:
        spread = np.where(spread > 0, spread, 1)
        variances, directions = np.linalg.eigh(np.cov(centred / spread, rowvar=False))
        if variances.sum() ** 2 < len(variances) / 2 * (variances**2).sum():  # under half as many in effect
            whiten = directions / np.sqrt(variances.clip(_LEAST_VARIANCE)) @ directions.T / spread[:, None]
            yield _WHITENED, lambda numbers: as_array(numbers, "predictions") @ whiten


def closest_outputs(inside: Floats, outside: Floats) -> Iterator[tuple[str, Scale]]:
    """Yield the scale that keeps only the outputs with far smaller errors on members, if some have them.

    `inside` and `outside` are each output's mean squared error on members and on other records.
    """
    varied = np.flatnonzero(outside > 0)
    gains = 1 / (inside[varied] / outside[varied]).clip(_LEAST_VARIANCE)
    if len(gains) and gains.max() > _UNLIKE_FITS * gains.min():
        kept = varied[gains > np.sqrt(gains.max() * gains.min())]
        yield _CLOSEST, lambda numbers: as_array(numbers, "predictions")[:, kept]


def misfit(predictions: Any, labels: Any) -> dict[str, Any]:
    """Return the `doubt` or `unpredictable` of a `Description`, if a regressor misses its members' labels."""
    predicted, values = (as_array(own, "labels").reshape(len(labels), -1) for own in (predictions, labels))
    variances = values.var(axis=0)
    worse = (((predicted - values) ** 2).mean(axis=0) > variances) & (variances > 0)
    (least, most), usual = np.quantile(values, [0.002, 0.998], axis=0), np.median(predicted, axis=0)
    if (worse & ((usual < least) | (usual > most))).mean() >= 0.5:
        return {"doubt": _OFF_SCALE}
    return {"unpredictable": _WORSE_THAN_MEAN} if worse.mean() >= 0.5 else {}


def has_missing_marks(predictions: Floats, labels: Floats, *, is_guess: bool) -> bool:
    """Tell whether a value of the labels stands for a missing one, which training left out.

    A model that was fitted to every label errs by 0 on average. One that left a value out does so on the
    others alone. `is_guess` says that only the labels' values suggested a regressor.
    """
    marks = [mark for mark in _MARKS if (labels == mark).any()]
    if is_guess and any(mark and set(np.unique(labels)) == {0, 1, mark} for mark in marks):
        return True
    errors = predictions - labels
    for marked in (labels == mark for mark in marks):
        rest = errors[~marked]
        is_unbiased = rest.size and abs(rest.mean()) < abs(errors.mean()) / 4
        if (
            is_unbiased
            and (errors[marked] ** 2).sum() > (rest**2).sum()
            and errors[marked].mean() ** 2 > 4 * rest.var()
        ):
            return True
    return False
