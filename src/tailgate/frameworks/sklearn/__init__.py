"""Models that predict from rows: scikit-learn, the boosting libraries, and any predict function."""

from collections.abc import Sequence
from typing import Any

from tailgate.errors import InputError
from tailgate.frameworks.protocol import Reading, Sets

PRECEDENCE = 0


def takes(model: Any) -> bool:
    return not isinstance(model, type) and (callable(model) or hasattr(model, "predict"))


def digest(model: Any) -> str:
    from tailgate.frameworks.sklearn.description import describe

    if (found := describe(model).digest) is None:
        raise InputError("model: a function has no digest. Give the model that it calls.")
    return found


def read(model: Any, data: Sequence[Any], reading: Reading) -> Sets:
    from tailgate.frameworks.sklearn.tables import Tables

    reading.refuse_text_options()
    owner, method = getattr(model, "__self__", None), getattr(model, "__name__", "")
    usual = "predict_proba" if hasattr(owner, "predict_proba") else "predict"
    if method == usual and hasattr(owner, "get_params") and reading.loss is None:
        model = owner  # it can say what it saw, and be trained again
    if reading.loss is not None and (hasattr(model, "get_params") or callable(reading.loss)):
        raise InputError("loss: is for torch modules. Give an estimator's own losses to `tailgate.estimate`.")
    return Tables(model, data, reading)
