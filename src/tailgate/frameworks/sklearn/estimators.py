"""Losses, signals and the family of a scikit-learn estimator, or of anything with that interface."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from tailgate.errors import InputError, import_extra
from tailgate.frameworks.protocol import derives_from
from tailgate.gate.risk import Family, LossKind
from tailgate.membership.losses import Floats, losses_from_signals, signals_from_losses
from tailgate.membership.values import as_array

# The first part of a class's name that matches decides.
_FAMILIES: dict[Family, tuple[str, ...]] = {
    "forest": ("Forest", "ExtraTrees", "XGBRF"),
    "boosting": ("GradientBoosting", "XGB", "LGBM", "CatBoost", "Booster"),
    "discrete": ("DecisionTree", "ExtraTree", "Neighbors"),
    "dense": ("MLP", "Linear", "Logistic", "Ridge", "Lasso", "ElasticNet", "SGD"),
}
# Where a wrapper keeps the fitted estimator that makes its predictions.
_INNER = ("best_estimator_", "regressor_", "_final_estimator", "estimator_")

# Votes and leaf counts are often exactly 0 or 1; a finer floor would let those records swamp the rest.
_COUNTED_FLOOR = 1e-3
_SMOOTH_FLOOR = 1e-15
_RESIDUAL_FLOOR = 1e-6  # of the labels' variance

OWN_SIGNALS = (
    "Give `tailgate.train_references` a function that returns a signal for each record, with a ranker's "
    "queries as `groups`, and judge its scores file with `tailgate attack`."
)


class Scored(NamedTuple):
    """Stands for an estimator, and gives each record's signal from `(x, y)` in its own way."""

    signals: Callable[[Any, Any], Floats]


def estimator_family(estimator: Any) -> Family | None:
    """The family of the estimator at the end of any pipelines and searches; None for another kind."""
    estimator = innermost(estimator)
    names = [kind.__name__ for kind in type(estimator).__mro__]
    if "BaseBagging" in names and estimator_family(estimator.estimator_) == "discrete":
        return "forest"
    if getattr(estimator, "boosting_type", None) == "rf":
        return "forest"
    for family, parts in _FAMILIES.items():
        if any(part in name for name in names for part in parts):
            return family
    return None


def loss_kind(estimator: Any) -> LossKind:
    """`squared` for a regressor, `cross_entropy` given probabilities, and `other` for bare margins."""
    if isinstance(estimator, Scored):
        return "other"
    if not len(getattr(estimator, "classes_", ())):  # CatBoost gives a regressor an empty list
        return "squared"
    return "cross_entropy" if hasattr(estimator, "predict_proba") else "other"


def estimator_losses(estimator: Any, x: Any, y: Any, *, like: Any = None) -> Floats:
    """Return each record's loss; infinite for a label that the estimator never saw.

    A regressor's several outputs are each put in units of the variance of the labels `like`, or of `y`.
    """
    if isinstance(estimator, Scored):
        return -estimator.signals(x, y)
    if loss_kind(estimator) == "squared":
        errors = squared_errors(estimator, x, y)
        return (
            errors[:, 0]
            if errors.shape[1] == 1
            else (errors / _variances(y if like is None else like)).mean(axis=1)
        )
    with np.errstate(divide="ignore"):
        losses = [losses_from_signals(np.log(own) - np.log(rest)) for own, rest in _shares(estimator, x, y)]
    return np.asarray(np.mean(losses, axis=0))


def estimator_signals(estimator: Any, x: Any, y: Any, *, like: Any = None) -> Floats:
    """Return each record's signal under a fitted estimator, always finite.

    A probability of 0 is raised to a floor that suits the estimator, or the estimator `like` if given.

    >>> from sklearn.tree import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit([[0], [1]], ["no", "yes"])
    >>> estimator_signals(tree, [[0], [0]], ["no", "yes"]).round(1).tolist()
    [6.9, -6.9]
    """
    if isinstance(estimator, Scored):
        return estimator.signals(x, y)
    if loss_kind(estimator) == "squared":
        errors = squared_errors(estimator, x, y) + _RESIDUAL_FLOOR * _variances(y)
        # Outputs are added up before the logarithm, or the few errors near 0 would drown the others.
        usual = errors.mean(axis=0)
        return np.asarray(-np.log((errors / usual).mean(axis=1)) - np.log(usual).mean())
    like = estimator if like is None else like
    counted = estimator_family(like) in ("forest", "discrete") or getattr(like, "gives_exact_zeros", False)
    floor = _COUNTED_FLOOR if counted else _SMOOTH_FLOOR
    signals = [np.log(own + floor) - np.log(rest + floor) for own, rest in _shares(estimator, x, y)]
    if len(signals) == 1:
        return np.asarray(signals[0])
    # The labels that a record gets wrong say most. A mean of logits would drown them in the sure ones.
    return signals_from_losses(losses_from_signals(np.array(signals)).mean(axis=0), "cross_entropy")


def check_fitted(estimator: Any) -> None:
    """Refuse an estimator that is untrained, or that predicts no label."""
    if not derives_from(estimator, "sklearn", "BaseEstimator"):
        return
    sklearn, name = import_extra("sklearn.base", extra="sklearn"), type(estimator).__name__
    if not (sklearn.is_classifier(estimator) or sklearn.is_regressor(estimator)):
        raise InputError(f"model: this {name} is neither a classifier nor a regressor. {OWN_SIGNALS}")
    try:
        import_extra("sklearn.utils.validation", extra="sklearn").check_is_fitted(estimator)
    except ValueError:
        raise InputError(f"model: this {name} is not fitted. Call `fit` on the members first.") from None


def unseen_labels(estimator: Any, y: Any) -> int:
    """How many records have a label that a classifier of one output never saw."""
    if loss_kind(estimator) == "squared" or _columns(y).shape[1] > 1:
        return 0
    return int((~_matches(_columns(y)[:, 0], estimator.classes_).any(axis=1)).sum())


def innermost(estimator: Any) -> Any:
    """The estimator that makes a pipeline's or a search's predictions."""
    for attribute in _INNER:
        # An ensemble's `estimator_` is only the pattern of its many.
        if (
            not hasattr(estimator, "estimators_")
            and (inner := getattr(estimator, attribute, None)) is not None
        ):
            return innermost(inner)
    return estimator


def _columns(y: Any) -> NDArray[Any]:
    labels = np.asarray(y)
    return labels.reshape(len(labels), -1)


def _matches(labels: NDArray[Any], classes: Any) -> NDArray[np.bool_]:
    return np.asarray(labels[:, None] == np.asarray(classes))


def _variances(y: Any) -> Floats:
    variances = _columns(as_array(y, "labels")).var(axis=0)
    return np.where(variances > 0, variances, 1.0)


def squared_errors(estimator: Any, x: Any, y: Any) -> Floats:
    """Return a regressor's squared errors, with a row for each record and a column for each output."""
    labels, predicted = (
        _columns(as_array(y, "labels")),
        _columns(as_array(estimator.predict(x), "predictions")),
    )
    if labels.shape != predicted.shape:
        raise InputError(
            f"labels: shape {labels.shape} does not fit predictions of shape {predicted.shape}. For several "
            "quantiles, audit each as a function, with `train=`."
        )
    return np.asarray((predicted - labels) ** 2)


def _shares(estimator: Any, x: Any, y: Any) -> list[tuple[Floats, Floats]]:
    """For each output: the probability of each record's own label, and of the others together.

    Near 1 the others are added up, which keeps small losses; elsewhere rounding in that sum would split ties.
    """
    labels = _columns(y)
    tables = _probabilities(estimator, x, multi_label=labels.shape[1] > 1)
    if isinstance(tables, list):
        classes = estimator.classes_
    elif labels.shape[1] > 1:  # a column of probabilities for each of several yes-or-no labels
        tables = [np.column_stack([1 - column, column]) for column in tables.T]
        classes = [(0, 1)] * len(tables)
    else:
        tables, classes = [tables], [estimator.classes_]
    if len(tables) != labels.shape[1]:
        raise InputError(f"labels: have {labels.shape[1]} columns, but the model predicts {len(tables)}.")
    shares = []
    for table, column, known in zip(tables, labels.T, classes, strict=True):
        own, table = _matches(column, known), as_array(table, "probabilities")[:, : len(known)]
        if table.min() < -1e-6 or table.max() > 1 + 1e-6:
            raise InputError(
                "the model's probabilities lie outside 0 to 1. Give its losses to `tailgate.estimate`."
            )
        chosen = (table * own).sum(axis=1)
        shares.append((chosen, np.where(chosen > 0.999, (table * ~own).sum(axis=1), 1 - chosen)))
    return shares


def _probabilities(estimator: Any, x: Any, *, multi_label: bool) -> Any:
    """Predicted probabilities; failing those, margins read as logits; failing those, the vote alone."""
    inner = innermost(estimator)
    objective = getattr(inner, "objective", None)
    if callable(objective) and hasattr(inner, "booster_"):  # LightGBM cannot give probabilities for one
        return _from_margins(estimator.predict(x, raw_score=True))
    if objective == "binary:logitraw":
        return _from_margins(estimator.predict(x, output_margin=True))
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(x)
    if not hasattr(estimator, "decision_function"):
        votes = np.asarray(estimator.predict(x))
        return (
            list(map(_matches, votes.T, estimator.classes_))
            if multi_label
            else _matches(votes, estimator.classes_)
        )
    if getattr(inner, "decision_function_shape", None) == "ovo":
        estimator = copy.deepcopy(estimator)  # the same fit also gives a margin for each class
        innermost(estimator).decision_function_shape = "ovr"
    margins = estimator.decision_function(x)
    return expit(margins) if multi_label else _from_margins(margins)


def _from_margins(margins: Any) -> Any:
    margins = _columns(margins)
    return softmax(np.hstack([np.zeros_like(margins), margins]) if margins.shape[1] == 1 else margins, axis=1)
