"""Other ways at an estimator's members: the models inside it, and its errors relative to their size."""

from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from tailgate.frameworks.sklearn.steps import Step, steps_with
from tailgate.membership.values import as_array

# Takes a regressor, features and labels, and returns them as they are to be scored.
Scale = Callable[[Any, Any, Any], tuple[Any, Any, Any]]

_SKEWED = 1
_SMALL = 0.05  # the share of the labels below which the scale turns linear, so that 0 has a place on it
# An ensemble of unlike models, a feature selector and an imputer.
_HOLDERS = ("named_estimators_", "get_support", "imputation_sequence_")


def log_scale(labels: Any) -> Scale | None:
    """Return a logarithmic scale for skewed labels, on whose own scale the largest errors hide all others."""
    values = as_array(labels, "labels").reshape(len(labels), -1)
    centred = values - values.mean(axis=0)
    if not (np.abs((centred**3).mean(axis=0)) > _SKEWED * values.std(axis=0) ** 3).any():
        return None
    unit = np.quantile(np.abs(values[values != 0]), _SMALL)

    def scaled(numbers: Any) -> Any:
        return np.arcsinh(as_array(numbers, "predictions") / unit)

    return lambda model, x, y: (SimpleNamespace(predict=lambda x: scaled(model.predict(x))), x, scaled(y))


def inner_models(model: Any, tables: list[Any], labels: list[Any]) -> Iterator[tuple[Any, list[Any], Any]]:
    """Yield each fitted model inside `model` whose answers are not its own, with its tables and labels."""
    whole = Step(getattr(model, "best_estimator_", model), tables, False)
    for step, received, _ in (whole, *steps_with(model, tables, *_HOLDERS)):
        held = vars(step) if hasattr(step, "get_params") else {}
        if "named_estimators_" in held:  # its classifiers learnt the classes' numbers
            numbers = {label: at for at, label in enumerate(np.ravel(getattr(step, "classes_", ())))}
            own = [
                np.array([numbers.get(v, -1) for v in y]) if numbers and y.ndim == 1 else y for y in labels
            ]
            yield from ((inner, received, own) for inner in step.estimators_ if inner != "drop")
        elif "estimator_" in held and hasattr(step, "get_support"):
            reduced = step.estimator_.n_features_in_ < step.n_features_in_
            yield step.estimator_, list(map(step.transform, received)) if reduced else received, labels
        elif held.get("imputation_sequence_"):
            filled = [np.asarray(step.transform(x)) for x in received]
            for column, (others, inner) in {own[0]: own[1:] for own in step.imputation_sequence_}.items():
                if not hasattr(inner, "coef_"):  # the default, a small linear model, is not worth a climb
                    yield inner, [x[:, others] for x in filled], [x[:, column] for x in filled]
