"""What a fitted estimator says of itself: its digest, its recipe, what it stores and what to change."""

import hashlib
import inspect
import re
from collections.abc import Iterator, Mapping
from functools import partial
from logging import Logger
from types import ModuleType
from typing import Any

import numpy as np
import scipy.sparse

from tailgate.frameworks.protocol import Description, derives_from
from tailgate.frameworks.sklearn.cells import as_cells
from tailgate.frameworks.sklearn.estimators import innermost
from tailgate.frameworks.sklearn.predictors import booster_settings
from tailgate.frameworks.sklearn.settings import remedy
from tailgate.frameworks.sklearn.steps import all_parts
from tailgate.frameworks.survey import FEWEST_IN_BANK, row_digests, stores_records

# Where neighbours, support vector machines, kernel methods and Gaussian processes keep training rows.
_STORED_ROWS = ("_fit_X", "support_vectors_", "X_fit_", "X_train_", "X_", "component_indices_")
_OUT_OF_BAG = ("oob_decision_function_", "oob_prediction_")  # the trees repeat each for its member alone
# Tables that may have as many rows as there are members, and hold none of their features.
_NO_BANK = re.compile(r"^quantiles_|_path_$")
_PANDAS_VALUES = ("Index", "ExtensionArray")  # their state holds caches, which change with use
# What differs between two equal fits: timings, search trees that count their calls, and worker settings.
_NOT_CONTENTS = (
    "cv_results_",
    "refit_time_",
    "_tree",
    "_sklearn_version",
    "_stop_words_id",
    "n_jobs",
    "verbose",
)


def describe(model: Any, members: Any = ()) -> Description:
    """Return the description of an estimator, a booster or a function. `members` are its features."""
    model = model.__self__ if inspect.ismethod(model) else model
    if not is_model(model):
        return Description()
    digest, holds_records, heights, widths = hashlib.sha256(), False, set(), set()
    for name, value in _contents(model, "", set()):
        holds_records = holds_records or name in _STORED_ROWS + _OUT_OF_BAG or _copies_rows(value, members)
        if hasattr(value, "columns"):
            continue  # its cells follow
        digest.update(name.encode(errors="replace"))
        digest.update(value if isinstance(value, bytes) else np.ascontiguousarray(value).data)
        if name == "n_features_in_" and value.isdigit():
            widths.add(int(value))
        elif np.ndim(value) == 2 and value.dtype.kind == "f" and value.shape[1] > 1:
            widths.add(value.shape[1])
            heights |= set() if _NO_BANK.search(name) else {len(value)}
    # A table with a row for each member holds them in whatever form, unless a layer is as wide by chance.
    records = members.shape[0] if hasattr(members, "shape") else len(members)
    holds_records |= records >= FEWEST_IN_BANK and records in heights - widths
    holds_records |= any(_spans_members(part) or _keeps_errors(part) for part in all_parts(model))
    inner = innermost(model)
    if derives_from(inner, "catboost", "CatBoost"):  # it compares an embedding with those of the members
        holds_records |= bool(inner.get_embedding_feature_indices())
    settings = _settings(inner)
    plain = {name: str(value) for name, value in settings.items() if _is_plain(value)}
    return Description(
        digest=digest.hexdigest(),
        recipe={"model": type(inner).__name__, **plain},
        remedy=remedy(inner),
        holds_records=holds_records,
    )


def _copies_rows(value: Any, members: Any) -> bool:
    """Whether an array or a frame inside a model holds all of the members' rows, or some of them."""
    if hasattr(value, "columns"):
        names = list(getattr(members, "columns", ()))
        if not (names and len(value) and set(names) <= set(value.columns)):
            return False
        return stores_records(as_cells(value[names])[0], row_digests(as_cells(members)[0].astype(np.float32)))
    shape: tuple[int, ...] = getattr(members, "shape", ())
    if np.ndim(value) < 2 or value.shape[1:] != shape[1:] or not value.size or scipy.sparse.issparse(members):
        return False
    table = np.asarray(members).reshape(shape[0], -1)
    if not {table.dtype.kind, value.dtype.kind} <= set("biuf"):
        return False
    if value.shape == shape and (value[0].ravel() == table[0]).all():
        return True
    likely = table[
        np.isin(table[:, 0].astype(np.float32), value.reshape(len(value), -1)[:, 0].astype(np.float32))
    ]
    return len(likely) > 0 and stores_records(value, row_digests(likely.astype(np.float32)))


def _spans_members(step: Any) -> bool:
    """Whether a PCA has a component for each member, so that members alone are rebuilt without error."""
    return (
        derives_from(step, "sklearn", "PCA")
        and step.n_samples_ - 1 <= step.n_components_ < step.n_features_in_
    )


def _keeps_errors(step: Any) -> bool:
    """Whether a step keeps each member's leave-one-out error, as `RidgeCV` does with `store_cv_results`."""
    return isinstance(getattr(step, "__dict__", {}).get("cv_results_"), np.ndarray)


def called_models(function: Any) -> list[Any]:
    """Return the models that a predict function names, whose files would be released with it."""
    if isinstance(function, partial):
        named = [function.func, *function.args, *function.keywords.values(), *called_models(function.func)]
    elif inspect.isfunction(function):
        scope = inspect.getclosurevars(function)
        named = [*scope.nonlocals.values(), *scope.globals.values(), *(function.__defaults__ or ())]
    else:
        named = [function] if inspect.ismethod(function) else []
    models = (own.__self__ if inspect.ismethod(own) else own for own in named)
    return list(filter(is_model, models))


def is_model(value: Any) -> bool:
    """Tell whether `value` predicts, or is a fitted step such as a vectorizer. A data frame is neither."""
    predicts = hasattr(value, "predict") or hasattr(value, "predict_proba")
    return (predicts or hasattr(value, "fit_transform")) and not isinstance(value, type | ModuleType)


def rows_trained_on(model: Any) -> int | None:
    """Return how many rows a fitted estimator says that it saw, at least; None if it does not say."""
    if any(hasattr(step, "fit_resample") for _, step in getattr(model, "steps", ())):
        return None  # the steps after a resampler see other rows than the members
    inner = innermost(model)
    booster = (
        inner
        if hasattr(inner, "dump_model") and hasattr(inner, "params")
        else getattr(inner, "booster_", None)
    )
    if booster is not None:
        count = booster.dump_model(num_iteration=1)["tree_info"][0]["tree_structure"].get("internal_count")
    elif hasattr(inner, "_predictors"):
        count = inner._predictors[0][0].nodes["count"][0]
    elif hasattr(inner, "tree_"):
        count = inner.tree_.n_node_samples[0]
    else:
        count = getattr(
            inner, "_n_samples", getattr(inner, "n_samples_fit_", getattr(inner, "shape_fit_", [0])[0])
        )
    return int(count) if count else None


def _settings(estimator: Any) -> dict[str, Any]:
    """The settings that differ from the library's defaults; for a native booster, its main ones."""
    if not hasattr(estimator, "get_params"):
        native = booster_settings(estimator) if type(estimator).__name__ == "Booster" else {}
        main = ("objective", "learning_rate", "num_iterations", "num_boost_round", "num_leaves", "max_depth")
        return {name: native[name] for name in main if name in native}
    kinds = [kind for kind in type(estimator).__mro__[-2::-1] if "__init__" in vars(kind)]
    signatures = [inspect.signature(vars(kind)["__init__"]).parameters for kind in kinds]
    defaults = {name: own.default for parameters in signatures for name, own in parameters.items()}
    given = estimator.get_params(deep=False).items()
    return {name: value for name, value in given if repr(value) != repr(defaults.get(name))}


def _is_plain(value: Any) -> bool:
    """Whether a setting is a number or a keyword, and so neither data nor a path."""
    if isinstance(value, tuple):
        return len(value) < 10 and all(isinstance(part, int) for part in value)
    return isinstance(value, int | float) or (
        isinstance(value, str) and value.replace(":", "").isidentifier()
    )


def _contents(value: Any, name: str, seen: set[int]) -> Iterator[tuple[str, Any]]:
    """Yield every number, text and array inside `value` by its attribute's name, in a fixed order.

    A pickle would not do: it holds uninitialised padding, and tells equal objects from identical ones.
    """
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        for field in value.dtype.names or [None]:
            part = value[field] if field else value
            yield name, part.view(np.int64) if part.dtype.kind in "mM" else part
    elif isinstance(value, str | bytes | int | float | np.generic | None):
        yield name, repr(value).encode()
    elif isinstance(value, type) or inspect.isroutine(value) or isinstance(value, np.ufunc):
        yield name, value.__name__.encode()
    elif id(value) not in seen:  # `seen` holds the objects that lead here, so that a circle ends
        if hasattr(value, "iloc") and hasattr(value, "columns"):
            yield name, value
        for key, part in _parts(value):
            if key not in _NOT_CONTENTS:
                yield from _contents(part, key or name, seen | {id(value)})


def _parts(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, Mapping):
        return sorted(((str(key), part) for key, part in value.items()), key=lambda pair: pair[0])
    if isinstance(value, list | tuple | np.ndarray | set | frozenset):
        return [
            ("", part) for part in (sorted(value, key=repr) if isinstance(value, set | frozenset) else value)
        ]
    if scipy.sparse.issparse(value):
        rows = value.tocsr()
        return [("", rows.data), ("", rows.indices), ("", rows.indptr)]
    if hasattr(value, "iloc") or any(derives_from(value, "pandas", own) for own in _PANDAS_VALUES):
        return [("", np.asarray(value))]
    if derives_from(value, "pandas", "ExtensionDtype") or isinstance(value, Logger):
        return [("", value.name), ("", getattr(value, "categories", None))]
    if derives_from(value, "lightgbm", "Booster"):
        return [("", value.model_to_string().partition("\nparameters:")[0])]
    if derives_from(value, "xgboost", "Booster"):
        return [("", bytes(value.save_raw()))]
    if derives_from(value, "catboost", "CatBoost"):  # its file holds the time of training
        return [("", value.get_leaf_values()), ("", value.get_borders()), ("", value.get_scale_and_bias())]
    try:
        return [("", type(value)), ("", value.__getstate__())]
    except TypeError:  # a handle, which holds nothing that was learnt
        return []
