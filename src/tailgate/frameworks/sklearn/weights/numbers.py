"""Members' exact numbers in a model: quantiles, extremes, split points, scores, margins and labels."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import scipy.sparse

from tailgate.frameworks.lookups import Lookup
from tailgate.frameworks.protocol import derives_from
from tailgate.frameworks.sklearn.cells import as_cells
from tailgate.frameworks.sklearn.estimators import innermost
from tailgate.frameworks.sklearn.steps import Step, all_parts, steps_with

# Where a step keeps some values of each column that it was fitted on.
_BY_COLUMN = (
    "quantiles_",
    "data_min_",
    "data_max_",
    "bin_edges_",
    "statistics_",
    "center_",
    "cluster_centers_",
)
_KEEPERS = (
    *("get_booster", "save_raw", "booster_", "_bin_mapper", "X_thresholds_", "calibrated_classifiers_"),
    *("max_abs_", "bsplines_", "var_", "variances_"),
)
_RANGES = re.compile(r"(?m)^feature_infos=(.*)")  # LightGBM saves `[least:most]` for each numeric column
_MOSTLY = 0.9
_BANDS = 50  # as wide as a solver's tolerance, on each side of a margin

_SIGMOID = 'Isotonic calibration stores the scores of members. Use `method="sigmoid"`.'
_SMOOTH_LOSS = (
    "Many members lie exactly on the margin, which one query shows. Use a smooth loss, as in "
    "`LogisticRegression`, `Ridge` or `squared_hinge`."
)


def stored_numbers(model: Any, members: Any) -> Lookup:
    """Return the members of whom a step, a tree or a calibrator keeps an exact feature or score."""
    pairs, remedy = [], None
    for step, (table,), _ in (
        Step(getattr(model, "best_estimator_", model), [members], False),
        *steps_with(model, [members], *_BY_COLUMN, *_KEEPERS),
    ):
        if kept := [*_kept_values(step), *_lone_values(step, table)]:
            encoder = vars(step).get("_preprocessor")  # it puts the categorical columns first
            pairs.append(_with_columns(encoder.transform(table) if encoder else table, kept))
        if getattr(step, "calibrated_classifiers_", None) and step.method == "isotonic":
            pairs.append(_calibrated_scores(step, table))
            remedy = _SIGMOID
    return among(chain.from_iterable(pairs))._replace(remedy=remedy)


def on_margin(model: Any, sets: list[tuple[Any, Any]]) -> list[Lookup]:
    """Return the members that an SVM puts exactly on its margin, or on the edge of its tube.

    As many other records lie there as non-members do, or as members do in a band of that width nearby.
    """
    inner = innermost(model)
    is_linear = type(inner).__name__ in ("LinearSVC", "LinearSVR") and "squared" not in inner.loss
    if not (is_linear or derives_from(inner, "sklearn", "BaseLibSVM")):
        return []

    def distances(x: Any, y: Any) -> Any:
        if hasattr(model, "decision_function"):
            return np.abs(np.abs(model.decision_function(x)) - 1).reshape(len(y), -1).min(axis=1)
        return np.abs(np.abs(np.ravel(model.predict(x)) - np.ravel(y).astype(float)) - inner.epsilon)

    members, *others = (distances(*own) / inner.tol for own in sets)
    shares = [(own < 1).mean() for own in others] or [((members >= 1) & (members < _BANDS)).mean() / _BANDS]
    found = int((members < 1).sum())
    return [Lookup(found, min(found, round(shares[0] * len(members))), _SMOOTH_LOSS)]


def stored_labels(model: Any, labels: Any) -> Lookup:
    """Return the members whose label a regression forest holds in a leaf, or a scaler of labels keeps."""
    forest = innermost(model)
    averaged = getattr(forest, "estimators_", ()) if not hasattr(forest, "classes_") else ()
    trees = [own.tree_ for own in averaged if hasattr(own, "tree_")]
    medians = getattr(forest, "criterion", None) == "absolute_error"  # each is a label, or between two
    kept = [tree.value[(tree.n_node_samples == 1) | medians, 0, 0] for tree in trees]
    scalers = (part.transformer_ for part in all_parts(model) if hasattr(part, "transformer_"))
    kept += [np.ravel(values) for scaler in scalers for place, values in _kept_values(scaler) if place == 0]
    return among([(np.reshape(labels, (len(labels), -1))[:, 0], np.concatenate(kept))] if kept else [])


def among(pairs: Iterable[tuple[Any, ...]]) -> Lookup:
    """Return the members who have, in any column, one of the values stored for it that no other member has.

    Args:
        pairs: Each column of the members, with its stored values. One whose stored values are often several
            members' is left out, as other records would have them too. A sparse column is its entries, with
            their rows as a third item.
    """
    rows: set[int] = set()
    for column, stored, *places in pairs:
        if column.dtype.kind not in "fiu":
            continue
        values = column.astype(np.float32)
        known = np.sort(np.append(stored, np.nan).astype(np.float32))  # quicker than `isin`; NaN sorts last
        found = np.flatnonzero(known[np.searchsorted(known, values)] == values)
        _, first, counts = np.unique(values[found], return_index=True, return_counts=True)
        if (counts == 1).sum() > _MOSTLY * (counts <= 2).sum():
            rows.update((places[0][found] if places else found)[first[counts == 1]].tolist())
    return Lookup(len(rows), shared=0)


def _kept_values(step: Any) -> Iterator[tuple[int, Any]]:
    """The places of the columns that a fitted step received, each with the values that it keeps of them."""
    held = getattr(step, "__dict__", {})
    for values in (np.transpose(held[name]) for name in _BY_COLUMN if held.get(name) is not None):
        # An imputer of texts keeps texts, and ragged edges are objects too.
        yield from ((place, own) for place, own in enumerate(values) if np.asarray(own).dtype.kind == "f")
    yield from enumerate([-most, most] for most in held.get("max_abs_", ()))
    yield from enumerate(spline.t for spline in held.get("bsplines_", ()))
    if "_bin_mapper" in held:
        yield from enumerate(step._bin_mapper.bin_thresholds_)
    if "X_thresholds_" in held:
        yield 0, step.X_thresholds_
    if hasattr(booster := held.get("_Booster", step), "save_raw"):
        yield from _split_points(booster)
    if derives_from(booster, "lightgbm", "Booster"):
        for place, own in enumerate(_RANGES.findall(booster.model_to_string(num_iteration=1))[0].split()):
            yield from [(place, list(map(float, own[1:-1].split(":"))))] if own[0] == "[" else []


def _lone_values(step: Any, table: Any) -> Iterator[tuple[int, Any]]:
    """A column's variance gives away its one value, if all the others are 0."""
    held = getattr(step, "__dict__", {})
    variances: Any = held.get("var_", held.get("variances_"))
    is_dense = np.ndim(variances) == 1 and not scipy.sparse.issparse(table)
    if is_dense and np.shape(table)[1:] == variances.shape:
        cells = as_cells(table)[0]
        lone = np.flatnonzero((np.count_nonzero(cells, axis=0) == 1) & (variances > 0))
        yield from ((place, cells[cells[:, place] != 0, place]) for place in lone.tolist())


def _calibrated_scores(step: Any, table: Any) -> Iterator[tuple[Any, Any]]:
    """Each class's scores under each fold's model, with those at which its isotonic curve bends."""
    for fold in step.calibrated_classifiers_:
        score = getattr(fold.estimator, "decision_function", None) or fold.estimator.predict_proba
        columns = np.atleast_2d(np.transpose(score(table)))[-len(fold.calibrators) :]
        yield from zip(columns, (own.X_thresholds_ for own in fold.calibrators), strict=False)


def _split_points(booster: Any) -> Iterator[tuple[int, Any]]:
    """XGBoost splits at values that members have, where other libraries split between two."""
    saved = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    trees = saved.get("gbtree", saved)["model"].get("trees", ())
    left, places, points = (
        np.array([value for tree in trees for value in tree[key]])
        for key in ("left_children", "split_indices", "split_conditions")
    )
    for place in np.unique(places[left >= 0]).tolist():
        yield place, points[(left >= 0) & (places == place)]


def _with_columns(table: Any, kept: list[tuple[int, Any]]) -> Iterator[tuple[Any, ...]]:
    if scipy.sparse.issparse(table):
        columns = table.tocsc()
        for place, values in kept:
            own = slice(*columns.indptr[place : place + 2])
            yield columns.data[own], values, columns.indices[own]
        return
    cells = table.iloc if hasattr(table, "iloc") else np.asarray(table)
    for place, values in kept:
        column = np.asarray(cells[:, place])
        yield np.array(column.tolist()) if column.dtype.hasobject else column, values
