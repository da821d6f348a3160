"""Copies of a model that share its weights: the base under its adapter, and a start for training again."""

import copy
import hashlib
from typing import Any

from tailgate.errors import InputError, import_extra
from tailgate.frameworks.protocol import CannotRetrain
from tailgate.frameworks.torch.state import under_adapter

# The other ways to start an adapter, such as PiSSA and OLoRA, take part of the base's weights into it.
_HARMLESS_STARTS = (True, False, "gaussian", "eva", "orthogonal")


def model_digest(model: Any) -> str:
    """Return a SHA-256 of the weights that the model runs with, whatever their names and precision."""
    scalings = [[*part.scaling.values()] for part in model.modules() if hasattr(part, "lora_A")]
    digest = hashlib.sha256(repr(scalings).encode())
    for name, weight in model.named_parameters():
        # A layer that an adapter replaces is never run, and a classifier's is random on each load.
        if ".original_module." not in name and not weight.is_meta:
            digest.update(repr(tuple(weight.shape)).encode())
            digest.update(weight.detach().float().contiguous().numpy(force=True))
    return digest.hexdigest()


def twin(model: Any) -> Any:
    """Return a copy of `model` that shares its weights' memory, without what a trainer wrapped it in."""
    made = copy.deepcopy(model, {id(weight): copy.copy(weight) for weight in model.parameters()})
    for part in (made, under_adapter(made)):
        # Accelerate's mixed precision and TRL's output layer would go on calling the original.
        vars(part).pop("forward", None)
    return made


def adapter_configs(model: Any) -> list[Any]:
    """Return the configuration of each PEFT adapter that `model` holds."""
    # `merge_and_unload` leaves the configuration behind.
    layers = any(hasattr(part, "base_layer") for part in model.modules())
    configs = getattr(model, "peft_config", {}).values()
    return [own for own in configs if layers or own.is_prompt_learning or own.is_adaption_prompt]


def check_adapter_on(model: Any) -> None:
    """Refuse a model whose adapter is switched off: its base would be tested in its place."""
    for part in model.modules():
        state = vars(part)
        if (
            state.get("_disable_adapters")
            or state.get("_adapters_disabled")
            or state.get("_active_adapter") == []
        ):
            raise InputError("model: its adapter is switched off, which hides what it learnt. Switch it on.")


def without_adapter(model: Any) -> Any:
    """Return the base model under an adapter; None if there is no adapter, or the base's weights moved."""
    configs = adapter_configs(model)
    if not configs or any(map(_moves_base, configs)):
        return None
    if any(getattr(part, "merged_adapters", None) for part in model.modules()):
        return None
    base = under_adapter(twin(model))
    for parent in list(base.modules()):
        for name, child in list(parent.named_children()):
            while inner := [key for key in ("original_module", "base_layer") if hasattr(child, key)]:
                child = getattr(child, inner[0])
            parent._modules[name] = child
    vars(base).pop("peft_config", None)
    return None if any(weight.requires_grad for weight in base.parameters()) else base


def _moves_base(config: Any) -> bool:
    starts = (getattr(config, key, True) for key in ("init_lora_weights", "init_weights"))
    return bool(
        any(start not in _HARMLESS_STARTS for start in starts)
        or getattr(config, "bias", "none") != "none"
        or getattr(config, "layer_replication", None)
        or config.is_adaption_prompt
    )


def untrained(model: Any, base: Any) -> Any:
    """Return `model` as it was before training. Only the weights that training changes take new memory."""
    configs = copy.deepcopy(adapter_configs(model))
    if len(configs) > 1:
        raise CannotRetrain("The model holds several adapters. Give `train=`, a function that trains one.")
    trained = [weight.requires_grad for weight in model.parameters()]
    known = any(trained) and not any(config.inference_mode for config in configs)
    if configs:
        configs[0].inference_mode, configs[0].base_model_name_or_path = False, None
        start = copy.deepcopy(base) if _moves_base(configs[0]) else twin(base)
        made = source = import_extra("peft", extra="transformers").get_peft_model(start, configs[0])
    else:
        made, source = twin(model).requires_grad_(), base
    if [weight.shape for weight in source.parameters()] != [weight.shape for weight in model.parameters()]:
        raise CannotRetrain("The base has other layers. Give as `base` the model that training started from.")
    pairs = zip(made.parameters(), source.parameters(), model.parameters(), strict=True)
    for weight, first, audited in pairs:
        weight.requires_grad_(audited.requires_grad if known else weight.requires_grad)
        weight.data = first.data.to(audited.device, audited.dtype, copy=weight.requires_grad)
    return made.train()
