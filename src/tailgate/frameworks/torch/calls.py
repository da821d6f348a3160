"""Splitting a batch into a module's arguments and the labels, by the signature of its `forward`."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tailgate.errors import InputError, import_extra
from tailgate.frameworks.torch.state import under_adapter

LABEL_KEYS = ("labels", "label", "y", "targets", "target")
_INPUT_KEYS = ("x", "input", "inputs", "image", "images", "img", "pixel_values", "features", "input_ids")


class Call(NamedTuple):
    """One batch, as tensors. A module that must see the labels too takes them as `label_argument`."""

    positional: tuple[Any, ...]
    named: dict[str, Any]
    labels: Any
    label_argument: str | None = None

    def inputs(self) -> list[Any]:
        """List every tensor that the module is given."""
        parts = parts_of((self.positional, dict(sorted(self.named.items()))))
        return [part for part in parts if hasattr(part, "shape")]

    def mapped(self, function: Callable[[Any], Any], *, every: bool = False) -> "Call":
        """Apply `function` to each tensor, or to `every` part, of the inputs and the labels."""
        parts = each_part(lambda part: function(part) if every or hasattr(part, "shape") else part, self[:3])
        return Call(*parts)._replace(label_argument=self.label_argument)

    def to(self, device: Any, dtype: Any) -> "Call":
        """Move the batch to `device`, and its floating-point tensors into `dtype`."""
        return self.mapped(lambda part: part.to(device, dtype if part.is_floating_point() else None))

    def arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Return the positional and the named arguments of the module."""
        return self.positional, self.named | (
            {self.label_argument: self.labels} if self.label_argument else {}
        )


class Splitter:
    """Splits batches for one module. Where `unlabelled` is allowed, the first input stands for the labels."""

    def __init__(self, model: Any, *, unlabelled: bool, beside: tuple[str, ...] = ()) -> None:
        self._torch, self._unlabelled, self._beside = import_extra("torch", extra="torch"), unlabelled, beside
        try:
            parameters = list(inspect.signature(under_adapter(model).forward).parameters.values())
        except ValueError:  # a traced module shows none
            parameters = [inspect.Parameter("inputs", inspect.Parameter.VAR_POSITIONAL)]
        kinds = inspect.Parameter
        placed = [p for p in parameters if p.kind in (kinds.POSITIONAL_ONLY, kinds.POSITIONAL_OR_KEYWORD)]
        self._names = [p.name for p in parameters]
        required = [p.name for p in placed if p.default is p.empty]
        # `y` can as well be the second of two inputs. An encoder-decoder builds its inputs from the labels.
        wanted = [name for name in required if name in LABEL_KEYS and name != "y"]
        if getattr(getattr(model, "config", None), "is_encoder_decoder", False):
            wanted.append("labels")
        self._label_argument = wanted[0] if wanted else None
        self._required = [name for name in required if name not in wanted]
        self._any_named = not placed and any(p.kind is kinds.VAR_KEYWORD for p in parameters)
        self._any_number = any(p.kind is kinds.VAR_POSITIONAL for p in parameters)
        # A flag or a number, such as `return_features=False`, is not something that a batch fills.
        self._most = len([p for p in placed if p.name not in LABEL_KEYS and p.default in (p.empty, None)])

    def __call__(self, batch: Any, name: str) -> Call:
        batch = self._tensors(batch)
        call = self._from_dict(batch) if isinstance(batch, Mapping) else self._from_tuple(batch)
        inputs = call.inputs()
        if call.labels is None and self._unlabelled and inputs:
            call = call._replace(labels=inputs[0])
        if not inputs or not getattr(call.labels, "ndim", 0):
            raise InputError(
                f"{name}: each batch must hold inputs and numeric labels: as `(x, y)`, or as a dict with "
                f"one of the keys {', '.join(LABEL_KEYS)}. For a model with no labels, give `loss=`."
            )
        return call._replace(label_argument=self._label_argument)

    def _tensors(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: self._tensors(part) for key, part in value.items()}
        if isinstance(value, tuple | list):
            return tuple(self._tensors(part) for part in value)
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            return self._torch.from_numpy(np.require(value, requirements=["C", "W"]))
        return None if isinstance(value, np.ndarray) else value

    def _from_tuple(self, batch: Any) -> Call:
        parts = batch if isinstance(batch, tuple) else (batch,)
        if len(parts) <= 2 and isinstance(parts[0], Mapping):
            call = self._from_dict(parts[0])
            return call._replace(labels=parts[1]) if parts[1:] else call
        if len(parts) == 2 and isinstance(parts[0], tuple) and len(self._required) != 1:
            return Call(parts[0], {}, parts[1])
        # The labels follow the inputs; whatever follows them, such as an index, is not needed.
        count = len(parts) - 1 if self._any_number else min(len(parts) - 1, self._most)
        count = max(count, len(self._required), 1)
        return Call(parts[:count], {}, parts[count] if count < len(parts) else None)

    def _from_dict(self, batch: Mapping[str, Any]) -> Call:
        key = next((key for key in LABEL_KEYS if key in batch), None)
        labels = batch[key] if key else None
        rest = {name: part for name, part in batch.items() if name != key}
        tensors = {n: part for n, part in rest.items() if hasattr(part, "shape") and n not in self._beside}
        named = tensors if self._any_named else {n: part for n, part in rest.items() if n in self._names}
        if named and all(name in named for name in self._required):
            return Call((), named, labels)
        if len(self._required) > 1 or len(tensors) == 1:
            return Call(tuple(tensors.values())[: max(len(self._required), 1)], {}, labels)
        usual = [tensors[name] for name in _INPUT_KEYS if name in tensors and self._required != ["batch"]]
        return Call((usual[0] if usual else tensors,), {}, labels)


def each_part(function: Callable[[Any], Any], parts: Any) -> Any:
    """Apply `function` to everything inside nested tuples and dicts."""
    if isinstance(parts, Mapping):
        return {name: each_part(function, part) for name, part in parts.items()}
    return tuple(each_part(function, part) for part in parts) if isinstance(parts, tuple) else function(parts)


def parts_of(parts: Any) -> list[Any]:
    """List everything inside nested tuples and dicts, or inside a list of them."""
    found: list[Any] = []
    each_part(found.append, tuple(parts) if isinstance(parts, list) else parts)
    return found
