"""Running a torch module without leaving a mark on it, or on the training around it."""

import itertools
import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from tailgate.errors import InputError, import_extra
from tailgate.frameworks.protocol import derives_from

_WRAPPERS = (  # a package, its class, and the attribute that holds the module
    ("torch", "DataParallel", "module"),
    ("torch", "DistributedDataParallel", "module"),
    ("torch", "OptimizedModule", "_orig_mod"),
    ("lightning", "_FabricModule", "module"),
    ("opacus", "AbstractGradSampleModule", "_module"),
    ("opacus", "DifferentiallyPrivateDistributedDataParallel", "module"),
)

_evaluated: set[int] = set()  # the modules inside an `evaluating` block, whose buffers are saved already


def unwrapped(model: Any, *, holders: bool = True) -> Any:
    """Return the module inside parallel, compiled and DP wrappers, or inside `holders` with no `forward`.

    A distributed wrapper's forward pass waits for the other processes; the module's own does not.
    """
    for package, name, inner in _WRAPPERS:
        if derives_from(model, package, name):
            return unwrapped(getattr(model, inner), holders=holders)
    forward = getattr(getattr(model, "forward", None), "__qualname__", "")
    if holders and forward in ("_forward_unimplemented", "LightningModule.forward"):
        trained = [child for child in model.children() if any(True for _ in child.parameters())]
        if len(trained) == 1:
            return unwrapped(trained[0])
    return model


def under_adapter(model: Any) -> Any:
    """Return the transformers model inside a PEFT wrapper, whose class and `forward` say what it takes."""
    return model.get_base_model() if hasattr(model, "get_base_model") else model


def placement(model: Any) -> tuple[Any, Any]:
    """Return the device and floating-point type that `model` wants its inputs in."""
    torch = import_extra("torch", extra="torch")
    for tensor in itertools.chain(model.parameters(), model.buffers()):
        # Offloaded weights lie on the meta device until their layer runs.
        if tensor.is_floating_point() and not tensor.is_meta:
            return tensor.device, tensor.dtype
    return torch.device("cpu"), torch.get_default_dtype()


@contextmanager
def random_state_kept(model: Any) -> Iterator[None]:
    """Put back the global generators of Python, numpy, and torch on the CPU and on `model`'s devices.

    The block is outside any inference mode, in which nothing could be trained or traced to its weights.
    """
    torch = import_extra("torch", extra="torch")
    devices = {weight.device for weight in model.parameters() if weight.device.type not in ("cpu", "meta")}
    on_devices = {device: torch.get_device_module(device).get_rng_state(device) for device in devices}
    has_gradients = torch.is_grad_enabled()
    python, numpy, cpu = random.getstate(), np.random.get_state(), torch.get_rng_state()  # noqa: NPY002
    try:
        with torch.inference_mode(False), torch.set_grad_enabled(has_gradients):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
        torch.set_rng_state(cpu)
        for device, state in on_devices.items():
            torch.get_device_module(device).set_rng_state(state, device)


@contextmanager
def evaluating(model: Any) -> Iterator[None]:
    """Evaluation mode without gradients; afterwards modes, buffers and random state are as they were."""
    torch = import_extra("torch", extra="torch")
    if not all(hasattr(module, "training") for module in model.modules()):
        raise InputError(
            "model: is frozen TorchScript, whose weights cannot be told from its other constants. Audit it "
            "before `torch.jit.freeze` or `optimize_for_inference`."
        )
    modes = [(module, module.training) for module in model.modules()]
    entered = {id(module) for module, _ in modes} - _evaluated
    buffers = [
        (module, name, buffer, buffer.clone())
        for module, _ in modes
        if id(module) in entered
        for name, buffer in module.named_buffers(recurse=False)
        if not buffer.is_meta and buffer.layout == torch.strided
        if name not in module._non_persistent_buffers_set  # those are caches
    ]
    fast_path = torch.backends.mha.get_fastpath_enabled()
    # Not inference mode: a tensor that the model cached under it would break the next backward pass.
    with random_state_kept(model), torch.no_grad():
        try:
            _evaluated.update(entered)
            _set_mode(model, training=False)
            torch.backends.mha.set_fastpath_enabled(False)  # it zeroes padding, which training did not
            yield
        finally:
            _evaluated.difference_update(entered)
            torch.backends.mha.set_fastpath_enabled(fast_path)
            _set_mode(model, training=modes[0][1])
            for module, training in modes:
                module.training = training
            for module, name, buffer, saved in buffers:
                if not torch.equal(buffer, saved):
                    buffer.data = saved
                setattr(module, name, buffer)


def is_evaluated(module: Any) -> bool:
    """Tell whether `module` runs for an audit, and not for its training."""
    return id(module) in _evaluated


def _set_mode(model: Any, *, training: bool) -> None:
    with suppress(NotImplementedError):  # an exported program stays in the mode that it was exported in
        model.train(training)
