"""What a LightningModule does to a batch between its loader and its network."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import Any

import torch

from tailgate.errors import InputError
from tailgate.frameworks.torch.calls import Call, each_part, parts_of
from tailgate.frameworks.torch.state import placement

_HOOKS = ("on_before_batch_transfer", "transfer_batch_to_device", "on_after_batch_transfer")
_STAGES = ("training", "testing", "predicting", "sanity_checking")


class _Reached(BaseException):
    """Stops a step at its first layer, before it can log or learn anything."""


def through_hooks(module: Any, batch: Any) -> Any:
    """Pass `batch` through the hooks of `module` and of its trainer's data module, as validation does."""
    data = getattr(module._trainer, "datamodule", None)
    if not any(_overrides(owner, name) for name in _HOOKS for owner in (module, data)):
        return batch
    before, transfer, after = (getattr(data if _overrides(data, name) else module, name) for name in _HOOKS)
    try:
        with _validating(module):
            return after(transfer(before(_own_copy(batch), 0), placement(module)[0], 0), 0)
    except Exception as error:
        problem = f"its batch hooks raised {type(error).__name__}"
        raise InputError(f"model: {problem}. Give the loaders that it was trained with.") from error


def check_steps(module: Any, batch: Any, run: Callable[[], Any]) -> None:
    """Refuse a module whose steps give its first layer other inputs than `run` does, for the same batch."""
    device, dtype = placement(module)
    batch = Call((), {}, tuple(batch) if isinstance(batch, list) else batch).to(device, dtype).labels
    ours, differs = _first_inputs(module, run), False
    for name in ("validation_step", "training_step") if ours is not None else ():
        for index in ((0,), ()):  # a step may take the batch's index
            theirs = _first_inputs(module, lambda: getattr(module, name)(_own_copy(batch), *index))  # noqa: B023
            if theirs is None:
                continue
            if ours.shape == theirs.shape and torch.allclose(ours, theirs, rtol=0.01, equal_nan=True):
                return
            differs = True
    if differs:
        raise InputError(
            "model: its steps change a batch before the network gets it, so `forward` alone would be tested "
            "on other inputs than were trained. Move that work into `forward` or `on_after_batch_transfer`, "
            "and augment only while `self.training`."
        )


def _first_inputs(module: Any, run: Callable[[], Any]) -> Any:
    """Return the first tensor that `run` gives to a layer with weights; None if it reaches none."""
    found: list[Any] = []

    def stop(layer: Any, arguments: Any) -> None:
        found.extend(part.double().cpu() for part in parts_of(arguments) if torch.is_tensor(part))
        raise _Reached

    layers = [part for part in module.modules() if list(part.parameters()) and not list(part.children())]
    handles = []
    try:
        with _validating(module), suppress(Exception, _Reached):
            handles += [layer.register_forward_pre_hook(stop) for layer in layers]
            run()
    finally:
        for handle in handles:
            handle.remove()
    return found[0] if found else None


def _overrides(owner: Any, name: str) -> bool:
    origin = getattr(getattr(owner, name, None), "__qualname__", "")
    return owner is not None and not origin.startswith("DataHooks.")


def _own_copy(batch: Any) -> Any:
    """Copy a batch into a list, as a loader gives it: hooks and steps may change it in place."""
    if type(batch) not in (tuple, dict):
        return copy.deepcopy(batch)
    # These may be slices of whole arrays, which `deepcopy` would copy whole.
    batch = each_part(lambda part: torch.as_tensor(part).clone() if hasattr(part, "shape") else part, batch)
    return list(batch) if isinstance(batch, tuple) else batch


@contextmanager
def _validating(module: Any) -> Iterator[None]:
    """Let hooks that augment only while `self.trainer.training` or `self.training` see a validation."""
    trainer, training = module._trainer, [part for part in module.modules() if part.training]
    if trainer is None:
        module._trainer = SimpleNamespace(validating=True, evaluating=True, **dict.fromkeys(_STAGES, False))
    else:
        stage, trainer.validating = trainer.state.stage, True
    for part in training:
        part.training = False
    try:
        with torch.no_grad():
            yield
    finally:
        module._trainer = trainer
        for part in training:
            part.training = True
        if trainer is not None:
            trainer.state.stage = stage
