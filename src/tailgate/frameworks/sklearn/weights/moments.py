"""The means and covariances that a step keeps of its table. Those of a wide table identify members.

An attacker who knows the population compares a record with how far the stored statistic lies from the
population's own. That score is a sum of one term for each member, so it is close to normal, and the
members alone show both its spread and how far a record's own term shifts it.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse

from tailgate.frameworks.sklearn.cells import as_cells
from tailgate.frameworks.sklearn.steps import Step, steps_with
from tailgate.membership.losses import Floats, Ints

_MEANS = ("mean_", "xbar_", "means_", "X_offset_", "centroids_", "statistics_")
_COVARIANCES = ("covariance_", "sigma_")
_TRIED = 200  # people
_FAINT = 0.1  # a squared separation that lifts no TPR to much over twice its FPR
_CLIP = 4  # standard deviations: a rare value is no matter for a normal law, and is looked up instead


def separations(model: Any, members: Any, people: Ints, *, weights_released: bool) -> list[Floats]:
    """Return, for each statistic in `model`, how many standard deviations some people shift their score by.

    Without the file, only the covariance counts by which a Bayesian regressor says how sure it is.
    """
    found = []
    whole = Step(getattr(model, "best_estimator_", model), [members], False)
    for step, (table,), _ in (whole, *steps_with(model, [members], *_MEANS, *_COVARIANCES)):
        if scipy.sparse.issparse(table) or len(shape := np.shape(table)) != 2:
            continue
        for order in _orders(getattr(step, "__dict__", {}), shape[1], weights_released):
            if shape[1] ** order / order > _FAINT * (people.max() + 1):
                found.append(_separations(table, people, order))
    return found


def _orders(held: dict[str, Any], width: int, weights_released: bool) -> Iterator[int]:
    """Yield 1 if a step holds its table's means, and 2 if it holds the covariance."""
    shapes = {name: value.shape for name, value in held.items() if isinstance(value, np.ndarray)}
    has_means = any(shapes.get(name, ())[-1:] == (width,) for name in _MEANS)
    if weights_released and has_means and held.get("strategy", "mean") == "mean":
        yield 1
    has_all_axes = shapes.get("explained_variance_") == (width,)  # as a PCA that drops nothing
    has_covariance = has_all_axes or shapes.get("covariance_") == (width, width)
    if shapes.get("sigma_") == (width, width) or (weights_released and has_covariance):
        yield 2


def _separations(table: Any, people: Ints, order: int) -> Floats:
    values = _standardised(as_cells(table)[0])
    if order == 2:
        variances, axes = np.linalg.eigh(values.T.astype(float) @ values / len(values))
        kept = variances > 1e-6 * variances[-1]
        values = values @ (axes[:, kept] / np.sqrt(variances[kept])).astype(np.float32)
    tried = np.random.default_rng(0).permutation(len(people))[:_TRIED]
    by_person = scipy.sparse.csr_array((np.ones(len(people)), (people, np.arange(len(people)))))
    terms = (values @ values[tried].T) ** order
    terms = by_person @ (terms - terms.mean(axis=0))
    own = terms[people[tried], np.arange(len(tried))]
    return np.asarray(own / np.sqrt(((terms**2).sum(axis=0) - own**2).clip(1e-12)))


def _standardised(cells: Floats) -> Any:
    """Return each cell in standard deviations from its column's mean, with 0 for a missing one."""
    known = np.isfinite(cells)
    counts, values = known.sum(axis=0).clip(1), np.zeros(cells.shape, np.float32)
    np.subtract(cells, cells.sum(axis=0, where=known) / counts, out=values, where=known, casting="same_kind")
    spreads = np.sqrt(np.einsum("nd,nd->d", values, values) / counts)
    values /= np.where(np.ptp(values, axis=0) > 0, spreads, np.inf).astype(np.float32)
    return values.clip(-_CLIP, _CLIP, out=values)
