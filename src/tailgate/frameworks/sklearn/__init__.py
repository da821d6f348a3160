"""scikit-learn, and every library with its interface."""

from collections.abc import Sequence
from typing import Any

from tailgate.errors import InputError
from tailgate.frameworks.protocol import Reading, Sets

PRECEDENCE = 0


def takes(model: Any) -> bool:
    return hasattr(model, "predict") and hasattr(model, "get_params")


def read(model: Any, data: Sequence[Any], reading: Reading) -> Sets:
    from tailgate.frameworks.sklearn.tables import Tables

    reading.refuse_text_options()
    if reading.loss is not None:
        raise InputError("loss: is for torch modules. Give an estimator's own losses to `tailgate.estimate`.")
    return Tables(model, data, beside=reading.beside)
