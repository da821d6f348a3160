"""Naming what was audited, so that a report can be tied to one model."""

from typing import Any

from tailgate.frameworks import torch, transformers
from tailgate.frameworks.registry import framework_of
from tailgate.frameworks.torch.weights.digests import module_digests


def model_digest(model: Any) -> str:
    """Return the digest that a report on `model` holds as `subject.model`.

    `model` is anything that `tailgate.audit` takes, a transformers folder or hub name included.
    """
    return framework_of(model).digest(model)


def model_digests(model: Any, tokenizer: Any = None, precision: str | None = None) -> dict[str, str | None]:
    """Return each digest that a report on `model` can hold, with what it leaves out. The fullest is last.

    Earlier releases took the weights alone or left out what only serving reads, and an audit of token
    ids may have had no tokenizer. A `precision` gives only those of an adapter on its base rounded to that.
    """
    if transformers.takes(model):
        return transformers.digests(model, tokenizer, precision)
    if precision:
        return {}
    return module_digests(model) if torch.takes(model) else {model_digest(model): None}


def unjudged_weights(model: Any) -> str | None:
    """Say which other weights lie in the folder that `model` was loaded from; None if there are none."""
    from tailgate.frameworks.transformers.folders import untested_weights

    return untested_weights(model) if torch.takes(model) else None
