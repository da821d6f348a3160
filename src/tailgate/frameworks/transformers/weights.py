"""A model's weights: their digest, the base under its adapter, and a start for training again."""

import copy
import hashlib
import json
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from tailgate.errors import InputError, import_extra
from tailgate.frameworks.protocol import CannotRetrain
from tailgate.frameworks.torch.state import under_adapter
from tailgate.frameworks.torch.weights.digests import attribute_digests, tensor_digest
from tailgate.frameworks.transformers.folders import custom_code, generation_settings

SHIPPED = "generation settings or custom code"

# The other ways to start an adapter, such as PiSSA and OLoRA, take part of the base's weights into it.
_HARMLESS_STARTS = (True, False, "gaussian", "eva", "orthogonal")

# Settings that steer only training, speed or the form of the outputs, or that saving and trainers rewrite.
_IDLE = re.compile(
    r"^_|drop(out|_path)|pdrop|layerdrop|_version$|dtype$|^(pad|bos|eos)_token_id$|^init(ializer)?_|use_cache"
    r"|^output_(attentions|hidden_states|router_logits)|return_dict|gradient_checkpointing|architectures"
    r"|pretraining_tp|problem_type|label2id|quantization_config|^tokenizer_class|^auto_map"
)
# An adapter's weights show its layers, and it is saved without the configuration of its base.
_IDLE_IN_ADAPTER = re.compile(r"modules|inference_mode|name_or_path|revision|runtime_config|id2label")


def _parameters_digest(model: Any, values: Callable[[str, Any], Any]) -> str:
    """Return a SHA-256 of the weights that the model runs with, whatever their names and precision."""
    scalings = [[*part.scaling.values()] for part in model.modules() if hasattr(part, "lora_A")]
    digest = hashlib.sha256(repr(scalings).encode())
    for name, weight in model.named_parameters():
        # A layer that an adapter replaces is never run, and a classifier's is random on each load.
        if ".original_module." not in name and not weight.is_meta:
            digest.update(repr(tuple(weight.shape)).encode())
            digest.update(values(name, weight).contiguous().numpy(force=True))
    return digest.hexdigest()


def _as_loaded(model: Any, precision: str | None, name: str, tensor: Any) -> Any:
    """Return a tensor in float32, as it would be had the base of an adapter been loaded in `precision`."""
    if precision and tensor.is_floating_point() and model.peft_config.keys().isdisjoint(name.split(".")):
        kept = [*(getattr(model, "_keep_in_fp32_modules_strict", None) or ())]
        kept += getattr(model, "_keep_in_fp32_modules", None) or () if precision == "float16" else ()
        if not any(re.search(own, name) for own in kept):
            tensor = tensor.to(getattr(import_extra("torch", extra="torch"), precision))
    return tensor.detach().float()


def model_digests(model: Any, tokenizer: Any, precision: str | None = None) -> dict[str, str | None]:
    """Return each SHA-256 that stands for the model, with what it leaves out. The fullest is last.

    With a `precision`, they are those of an adapter on its base rounded to that; none without an adapter.
    """
    adapters, inner = adapter_configs(model), under_adapter(model)
    if precision and not adapters:
        return {}
    values = partial(_as_loaded, model, precision)
    buffers = [
        tensor_digest(values(f"{path}.{name}", buffer))
        for path, part in model.named_modules()
        for name, buffer in part.named_buffers(recurse=False)
        if name not in part._non_persistent_buffers_set  # those follow from the configuration
    ]
    configs = [_settings(config, in_adapter=bool(adapters)) for config in (inner.config, *adapters)]
    attributes = attribute_digests(model, apart_from=("torch", "transformers", "peft", "bitsandbytes"))
    parameters, shipped = _parameters_digest(model, values), [generation_settings(model), custom_code(model)]
    whole = _digest_of([parameters, inner.config.model_type, configs, buffers, attributes])
    found: dict[str, str | None] = {parameters: "configuration, attributes or tokenizer"}
    if hasattr(tokenizer, "get_vocab"):
        found |= {whole: f"tokenizer, {SHIPPED}", _digest_of([whole, shipped]): "tokenizer"}
        whole = _digest_of([whole, _tokenizer_contents(tokenizer)])
    return found | {whole: SHIPPED, _digest_of([whole, shipped]): None}


def _settings(config: Any, *, in_adapter: bool) -> dict[str, Any]:
    """Return the settings that differ from their defaults, so that a library may gain new ones."""
    return {
        key: _settings(value, in_adapter=in_adapter) if hasattr(value, "to_dict") else value
        for key, value in vars(config).items()
        if not (_IDLE.search(key) or (in_adapter and _IDLE_IN_ADAPTER.search(key)))
        if value != getattr(type(config), key, None)
    }


def _tokenizer_contents(tokenizer: Any) -> list[Any]:
    """Return what decides a text's tokens. Padding and truncation are left out: each call sets them."""
    rules: dict[str, Any] = {}
    if backend := getattr(tokenizer, "backend_tokenizer", None):
        # The last digit of a token's score does not survive being saved.
        rules = json.loads(backend.to_str(), parse_float=lambda digits: float(f"{float(digits):.6g}"))
    return [
        tokenizer.get_vocab(),
        [rules.get(step) for step in ("normalizer", "pre_tokenizer", "model", "decoder")],
        tokenizer("A text.", verbose=False)["input_ids"],
        [getattr(tokenizer, name, None) for name in ("eos_token", "chat_template")],
    ]


def _digest_of(value: Any) -> str:
    def plain(own: Any) -> Any:
        return sorted(own) if isinstance(own, set) else getattr(own, "tolist", own.__str__)()

    # A dictionary's keys become strings when it is saved, and then sort in another order.
    saved = json.loads(json.dumps(value, default=plain))
    return hashlib.sha256(json.dumps(saved, sort_keys=True).encode()).hexdigest()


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


def active_adapters(model: Any) -> set[str]:
    """Return the names of the adapters that any layer runs."""
    return {
        name for part in model.modules() if hasattr(part, "merged_adapters") for name in part.active_adapters
    }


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
