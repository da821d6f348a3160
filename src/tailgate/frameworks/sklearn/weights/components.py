"""Attacks on components and centres: members lie nearer to them than other records do."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

from tailgate.frameworks.sklearn.steps import steps_with
from tailgate.membership.losses import Floats

_ROUNDING = 1e-6  # of float32, with room to spare


def subspace_scores(model: Any, tables: list[Any]) -> dict[str, list[Floats]]:
    """Return each table's scores under an attack on each step such as PCA, NMF or k-means."""
    found: dict[str, list[Floats]] = {}
    for step, received, _ in steps_with(model, tables, "components_", "cluster_centers_"):
        held = getattr(step, "__dict__", {})
        spanning = held.get("components_", held.get("cluster_centers_"))
        has_learnt = held.keys() & {"singular_values_", "n_iter_"}  # a random projection has not
        if has_learnt and isinstance(spanning, np.ndarray) and len(spanning) < spanning.shape[1]:
            xs = [x if scipy.sparse.issparse(x) else np.asarray(x, float) for x in received]
            name = f"subspace_{len(found) + 1}" if found else "subspace"
            found[name] = list(map(_attack(held, spanning, xs), xs))
    return found


def _attack(held: dict[str, Any], spanning: Floats, tables: list[Any]) -> Callable[[Any], Floats]:
    origin = held.get("mean_", np.zeros(spanning.shape[1]))
    if "singular_values_" in held:
        return partial(_along_weak_axes, origin, spanning, held["singular_values_"])
    _, strengths, axes = np.linalg.svd(
        held["mixing_"].T if "mixing_" in held else spanning, full_matrices=False
    )
    if "mean_" in held:
        return partial(_along_weak_axes, origin, axes, strengths)
    mean = np.sum([np.ravel(x.sum(axis=0)) for x in tables], axis=0) / sum(x.shape[0] for x in tables)

    def explained(x: Any) -> Floats:
        """How much of a record's squared distance from the mean the nearest centre, or the axes, explain."""
        if "cluster_centers_" in held:
            nearer = (2 * (x @ spanning.T) - np.vecdot(spanning, spanning)).max(axis=1)
        else:
            nearer = np.square(x @ axes.T).sum(axis=1)
        whole = _distances(x, mean)
        return np.asarray((nearer - _distances(x, origin)) / np.maximum(whole, _ROUNDING * whole.mean()))

    return explained


def _along_weak_axes(origin: Floats, axes: Floats, strengths: Floats, x: Any) -> Floats:
    """A record's squared length along the axes, each over its variance, by its squared distance from them.

    Weak axes count most, since they follow single members.
    """
    along, whole = x @ axes.T - origin @ axes.T, _distances(x, origin)
    distance = np.maximum(whole - np.vecdot(along, along), _ROUNDING * whole.mean())
    scaled = along / np.maximum(strengths, _ROUNDING * (strengths.max() or 1))
    return np.asarray(np.vecdot(scaled, scaled) / distance)


def _distances(x: Any, point: Floats) -> Floats:
    """Each row's squared distance from `point`."""
    lengths = np.ravel(x.multiply(x).sum(axis=1)) if scipy.sparse.issparse(x) else np.vecdot(x, x)
    return np.asarray(lengths - 2 * (x @ point) + point @ point)
