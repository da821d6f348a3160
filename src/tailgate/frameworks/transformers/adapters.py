"""The base model that lies under a PEFT adapter."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def has_adapter(model: Any) -> bool:
    """Whether `model` has an adapter that is on, and can be switched off without touching a weight."""
    switchable = hasattr(model, "disable_adapter") or getattr(model, "_hf_peft_config_loaded", False)
    return bool(switchable) and not any(
        getattr(layer, "merged_adapters", None) or getattr(layer, "_disable_adapters", False)
        for layer in model.modules()
    )


@contextmanager
def adapter_off(model: Any) -> Iterator[None]:
    """Make `model` its base model for a while."""
    # Switching an adapter back on also makes it trainable, whatever it was before.
    trainable = [(weight, weight.requires_grad) for weight in model.parameters()]
    try:
        if hasattr(model, "disable_adapter"):
            with model.disable_adapter():
                yield
        else:  # an adapter that transformers loaded itself
            model.disable_adapters()
            try:
                yield
            finally:
                model.enable_adapters()
    finally:
        for weight, was in trainable:
            weight.requires_grad_(was)
