"""What a model's first layer receives, to tell whether training gave it the records as the audit does.

A model that is asked with other inputs than it trained on hides its members, and so do reference models from
the same function. Augmentation is no such change: it differs at each pass, and keeps the records' scale.
"""

import warnings
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import numpy as np
import torch
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.optim.optimizer import register_optimizer_step_pre_hook

from tailgate.frameworks.protocol import derives_from
from tailgate.frameworks.survey import Digests, row_digests
from tailgate.frameworks.torch.state import is_evaluated, random_state_kept, unwrapped
from tailgate.frameworks.torch.weights import scripts
from tailgate.membership.losses import Floats, Ints

ENOUGH = 512  # records
FEWEST, _MOST = 100, 1 << 20  # records
_VALUES_EACH, _VALUES_IN_DIGEST = 500, 64  # of a record
_WIDER, _BY_NOISE, _FAR_WIDER = 1.5, 3, 5  # ratios of spreads
_SHIFTED = 0.1  # of a spread
_HARDLY_ANY, _MANY = 0.05, 0.2  # of the records
_LAYER_OPERATORS = ("mm", "convolution", "embedding", "_norm")


def ignore_hook_warning() -> None:
    """Silence what a compiled module says of any global hook."""
    warnings.filterwarnings("ignore", "Using `torch.compile.* global hooks")


class FirstLayer:
    """A sample of what the first layer with weights or statistics receives, and a digest of each input.

    Attributes:
        records: How many inputs it has seen.
        is_over: Whether it has seen all that it can use, or inputs that cannot be compared.
    """

    def __init__(self) -> None:
        self._layer: Any = None  # a weak reference
        self._weights: set[int] = set()  # where those of a scripted or compiled model lie
        self._size = 0  # of the layer's weights, by which it is known in another model
        self._rows: list[tuple[float, Floats]] = []
        self._random, self._share = np.random.default_rng(0), 1.0
        self._digests: list[Digests] = []
        self._shapes: set[tuple[int, ...]] = set()
        self.records, self.is_over, self._is_on = 0, False, True

    @contextmanager
    def watching(self, *, after_a_step: bool) -> Iterator[None]:
        """Take the sample in this block. What runs before an optimiser's step may be a made-up batch."""
        with (
            register_optimizer_step_pre_hook(lambda *_: setattr(self, "_is_on", True)),
            warnings.catch_warnings(),
        ):
            self._is_on, stop = not after_a_step, _hooked(self.see)
            try:
                yield
            finally:
                stop()

    def see(self, layer: Any, inputs: tuple[Any, ...]) -> None:
        """Take in what `layer` is called with, if it is the first."""
        if self.is_over or not self._is_on:
            return
        if self._layer is None:
            self._choose(layer)
        if layer is not self.layer:
            return
        if self._weights:
            inputs = self._inside(inputs)
        if inputs and _is_table_of_floats(inputs[0]) and self.records < _MOST:
            self._keep(inputs[0].detach())
        else:
            self.is_over = True

    @property
    def layer(self) -> Any:
        """The first layer, or the scripted or compiled model that has it; None until one ran."""
        return self._layer and self._layer()

    def _choose(self, layer: Any) -> None:
        held: list[Any] = [*layer.parameters(recurse=False), getattr(layer, "running_mean", None)]
        sizes = [own.numel() for own in held if torch.is_tensor(own) and not torch.nn.parameter.is_lazy(own)]
        self._weights = _hidden_weights(layer)
        if sizes or self._weights or hasattr(layer, "running_mean"):
            self._layer, self._size = weakref.ref(layer), max(sizes, default=0)

    def of_same_layer(self) -> "FirstLayer":
        """Return a new, empty sample of the layer that this one found."""
        again = FirstLayer()
        if self.layer is not None:
            again._choose(self.layer)
        return again

    def _inside(self, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
        """Run a scripted or compiled model as far as its first layer, and return what that receives."""
        found: list[Any] = []

        def note(operator: Any, given: Sequence[Any], _: Any) -> None:
            weights = [own for own in given if scripts.address(own) in self._weights]
            if weights and any(kind in operator.__name__ for kind in _LAYER_OPERATORS):
                self._size = max(own.numel() for own in weights)
                found.extend(o for o in given if torch.is_tensor(o) and all(o is not w for w in weights))
                raise RuntimeError

        with random_state_kept(self.layer), torch.no_grad():
            copies = [own.clone() if torch.is_tensor(own) else own for own in inputs]
            buffers = [(own, own.clone()) for own in self.layer.buffers()]
            with suppress(Exception), scripts.operations(note):
                unwrapped(self.layer).forward(*copies)
            for own, saved in buffers:
                own.data.copy_(saved)
        return tuple(found)

    def _keep(self, values: Any) -> None:
        flat = values.flatten(1)
        tickets = self._random.random(len(flat))  # the lowest are a fair sample, in whatever order they come
        if len(chosen := np.flatnonzero(tickets < self._share)):
            chosen = chosen[np.argsort(tickets[chosen])[:ENOUGH]]
            rows = flat[:, _columns(flat.shape[1], _VALUES_EACH)][chosen].float().cpu().numpy()
            # An image or a sequence counts as one column.
            self._rows += zip(
                tickets[chosen], rows[..., None] if values.ndim > 2 else rows[:, None], strict=True
            )
        if len(self._rows) > 2 * ENOUGH:
            self._rows = sorted(self._rows, key=lambda own: own[0])[:ENOUGH]
            self._share = self._rows[-1][0]
        some = flat[:, _columns(flat.shape[1], _VALUES_IN_DIGEST)]
        self._digests.append(row_digests(some.bfloat16().float().cpu().numpy()))
        self._shapes.add(tuple(values.shape[1:]))
        self.records += len(values)

    def is_like(self, other: "FirstLayer") -> bool:
        """Tell whether both saw enough inputs, and of the same layer."""
        return min(self.records, other.records) >= FEWEST and self._size == other._size

    def was_changed_from(self, asked: "FirstLayer", *, records: int) -> bool:
        """Tell whether these inputs of training are not those of the `records` that were `asked` about."""
        if not self.is_like(asked):
            return False
        seen, wanted = (np.unique(np.concatenate(own._digests)) for own in (self, asked))
        are_records = asked.records == records and len(self._shapes) == len(asked._shapes) == 1
        met = np.isin(wanted, seen).mean()
        # Inputs that recur are no random augmentation, or one with so few outcomes that all were seen.
        if are_records and 2 * len(seen) <= self.records:
            return bool(met < _HARDLY_ANY)
        if met >= _MANY and len(wanted) >= FEWEST / 2:  # a sampler may favour some, which moves the spread
            return False
        samples = [[rows for _, rows in own._rows] for own in (self, asked)]
        widths = {rows.shape[1] for sample in samples for rows in sample}
        return len(widths) == 1 and _is_rescaled(*map(np.concatenate, samples))


class FirstLayers:
    """A sample for each model that trains from now on, until `stop` or until nothing holds this object.

    No model is marked or kept alive by it. `known` is an empty sample of a layer that is known to be first.
    """

    def __init__(self, known: FirstLayer | None = None) -> None:
        self._samples: weakref.WeakKeyDictionary[Any, FirstLayer] = weakref.WeakKeyDictionary()
        self._trained: weakref.WeakSet[Any] = weakref.WeakSet()
        if known and known.layer is not None:
            self._samples[known.layer] = known
        self.stop = weakref.finalize(self, _hooked(self._see))

    def __reduce__(self) -> Any:
        return FirstLayers, ()  # a copy starts afresh

    def _see(self, layer: Any, inputs: tuple[Any, ...]) -> None:
        if is_evaluated(layer) or type(layer).__hash__ is None:
            return
        if layer not in self._samples:  # a model is called before its parts are
            parts = [own for own in layer.modules() if own not in self._samples]
            self._samples.update(dict.fromkeys(parts, FirstLayer()))
        sample = self._samples[layer]
        if trains := getattr(layer, "training", False) or torch.is_grad_enabled():
            self._trained.add(layer)
        if trains or sample.layer is layer:
            sample.see(layer, inputs)

    def samples(self, model: Any = None) -> list[FirstLayer]:
        """Return the samples of every model in order, or those of the parts of one."""
        found = self._samples.values() if model is None else map(self._samples.get, model.modules())
        return [own for own in dict.fromkeys(found) if own and own.layer is not None]

    def own(self, asked: FirstLayer) -> list[FirstLayer] | None:
        """Return the samples of the layer that was `asked`; None if that layer did not train."""
        found = [own for own in self.samples() if asked.layer in own.layer.modules()]
        return found if found or (asked.layer is not None and asked.layer in self._trained) else None


def _hooked(see: Any) -> Any:
    """Call a method before every module, while its object lives. Return the function that ends this."""
    ignore_hook_warning()
    see = weakref.WeakMethod(see)

    def hook(layer: Any, inputs: tuple[Any, ...]) -> None:
        if not (torch.compiler.is_compiling() or torch.jit.is_tracing()) and (method := see()):
            method(layer, inputs)

    return register_module_forward_pre_hook(hook).remove


def _hidden_weights(model: Any) -> set[int]:
    """Where the weights of a scripted or compiled model's layers lie, which call no hook.

    Only torch's own layers count. Another module may change its inputs before it uses a weight.
    """
    if not (scripts.is_script(model) or derives_from(model, "torch", "OptimizedModule")):
        return set()
    packages = {own: scripts.class_of(own).__module__ for own in unwrapped(model).modules()}
    if any(name.startswith("torch.distributed") for name in packages.values()):
        return set()  # a sharded model's forward pass cannot be cut short
    layers = (own for own, name in packages.items() if name.startswith("torch.nn"))
    return {scripts.address(own) for layer in layers for own in layer.parameters(recurse=False)} - {0}


@cache
def _columns(width: int, most: int) -> Ints:
    return np.random.default_rng(0).choice(width, min(most, width), replace=False)


def _is_rescaled(trained: Floats, asked: Floats) -> bool:
    """Whether most columns have another mean or spread than noise would give, or one a far other spread."""
    found = np.array([np.quantile(own, [0, 0.05, 0.25, 0.75, 0.95, 1], axis=0) for own in (trained, asked)])
    whole, most, half = (found[:, -1 - at] - found[:, at] for at in range(3))
    varied = most.min(axis=0) > 0
    stretched = (most[1] > _WIDER * most[0]) | (most[0] > _BY_NOISE * most[1])
    moved = np.abs(trained.mean(axis=0) - asked.mean(axis=0)) / most.max(axis=0).clip(1e-30)
    shifted = moved > np.where(most[0] > _WIDER * most[1], _SHIFTED, 3 * _SHIFTED)
    far = [(own.max(axis=0) > _FAR_WIDER * own.min(axis=0)) & own.all(axis=0) for own in (whole, half)]
    return bool(2 * (varied & (stretched | shifted)).sum() > varied.sum() or (far[0] & far[1]).any())


def _is_table_of_floats(value: Any) -> bool:
    if type(value) is not torch.Tensor or torch._C._are_functorch_transforms_active():
        return False
    is_dense = value.layout == torch.strided
    return bool(is_dense and value.is_floating_point() and value.ndim > 1 and value.numel())
