"""Naming what was audited, so that a report can be tied to one model."""

from typing import Any

from tailgate.frameworks import torch, transformers
from tailgate.frameworks.registry import framework_of
from tailgate.frameworks.torch.weights.digests import weights_digest

_WEIGHTS_ALONE, _SHIPPED = "configuration, attributes or tokenizer", "generation settings or custom code"
# By the number of digests: of a module that is no text model, of a text model, and of one with a tokenizer.
_LEFT_OUT: dict[int, tuple[str | None, ...]] = {
    2: (_WEIGHTS_ALONE, None),
    3: (_WEIGHTS_ALONE, _SHIPPED, None),
    5: (_WEIGHTS_ALONE, f"tokenizer, {_SHIPPED}", _SHIPPED, "tokenizer", None),
}


def model_digest(model: Any) -> str:
    """Return the digest that a report on `model` holds as `subject.model`.

    `model` is anything that `tailgate.audit` takes, a transformers folder or hub name included.
    """
    return framework_of(model).digest(model)


def model_digests(model: Any, tokenizer: Any = None) -> dict[str, str | None]:
    """Return each digest that a report on `model` can hold, with what it leaves out. The fullest is last.

    Earlier releases took the weights alone or left out what only serving reads, and an audit of token
    ids may have had no tokenizer.
    """
    if transformers.takes(model):
        found = transformers.digests(model, tokenizer)
        return dict(zip(found, _LEFT_OUT[len(found)], strict=True))
    earlier = {weights_digest(model): "layers or attributes"} if torch.takes(model) else {}
    return {**earlier, model_digest(model): None}


def unjudged_weights(model: Any) -> str | None:
    """Say which other weights lie in the folder that `model` was loaded from; None if there are none."""
    from tailgate.frameworks.transformers.folders import untested_weights

    return untested_weights(model) if torch.takes(model) else None
