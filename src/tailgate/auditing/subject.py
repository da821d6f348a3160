"""Naming what was audited, so that a report can be tied to one model."""

from typing import Any

from tailgate.frameworks.registry import framework_of


def model_digest(model: Any) -> str:
    """Return the digest that a report on `model` holds as `subject.model`.

    `model` is anything that `tailgate.audit` takes, a transformers folder or hub name included.
    """
    return framework_of(model).digest(model)
