"""What a module's weights show of its members, whatever it answers."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils._pytree import tree_leaves

from tailgate.frameworks.survey import FEWEST_IN_BANK, Survey, stores_records
from tailgate.frameworks.torch.weights import scripts
from tailgate.frameworks.torch.weights.contents import contents

_DRAWN = 1 << 24  # the values that torch's uniform distribution can give in float32
_FEWEST_DRAWN, _MOST_DRAWN = 16, 4096  # weights; a trained one is such a value under half of the time
_NO_DATA = ("_parameters", "_buffers", "_example_input_array", "activations")  # the last is Opacus's cache


def idle_parts(model: Any, run: Callable[[Any], Any]) -> list[Any]:
    """Return the children of `model` with weights that take no part in `run(model)`, such as a teacher."""
    parts = (own.values() if isinstance(own, torch.nn.ModuleDict) else [own] for own in model.children())
    idle = {child: None for child in chain.from_iterable(parts) if any(True for _ in child.parameters())}
    if len(idle) < 2:
        return []
    owners = {scripts.address(own): child for child in idle for own in child.parameters()}

    def strike_read(_: Any, given: Sequence[Any], __: Any) -> None:
        for own in filter(None, map(scripts.address, tree_leaves(given))):
            idle.pop(owners.get(own), None)

    with ExitStack() as hooks:
        for child in idle:
            for part in (own for own in child.modules() if not scripts.is_script(own)):
                hooks.enter_context(part.register_forward_pre_hook(partial(_strike, idle, child)))
        if any(map(scripts.is_script, idle)):
            hooks.enter_context(scripts.operations(strike_read))
        run(model)
    return list(idle)


def _strike(idle: dict[Any, None], child: Any, *_: Any) -> None:
    idle.pop(child, None)


def trained_layers(part: Any) -> list[Any]:
    """Return the weights of the dense and convolutional layers in `part` that training may have changed."""
    kinds = (torch.nn.Linear, torch.nn.modules.conv._ConvNd)
    weights = (own.weight for own in part.modules() if issubclass(scripts.class_of(own), kinds))
    return [own for own in weights if own.requires_grad and not is_as_drawn(own)]


def is_as_drawn(weight: Any) -> bool:
    """Whether a layer's weights are still among the evenly spaced values that torch starts them from.

    Those are spaced more widely than floats are, so even the smallest step of training leaves them.
    """
    if not _is_plain(weight) or weight.numel() < _FEWEST_DRAWN:
        return False
    values = as_numpy(weight.flatten()[:: 1 + weight.numel() // _MOST_DRAWN]).astype(np.float64)
    bound = float(np.float32(weight[0].numel() ** -0.5))
    steps = (np.round((values / bound + 1) * _DRAWN / 2) + np.c_[-1:2]).clip(0, _DRAWN)
    exact = steps / _DRAWN * 2 * bound
    # A processor may round the product before it subtracts.
    drawn = ((own - bound).astype(np.float32) for own in (exact, exact.astype(np.float32).astype(np.float64)))
    return any((own == values).any(axis=0).all() for own in drawn)


def trained_by(output: Any) -> set[Any]:
    """Return the weights that a tensor was computed from, by its graph of gradients."""
    seen, waiting = set(), [output.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [before for before, _ in node.next_functions]
    return {node.variable for node in seen if hasattr(node, "variable")}


def holds_records(model: Any, members: Survey, arrays: Sequence[Any]) -> bool:
    """Tell whether a weight, buffer or attribute holds members as they are, as neighbours or prototypes.

    A table that is not trained and has a row for each member holds them too, in whatever form. `arrays`
    are the `shipped_arrays` of the model.
    """
    size, features = math.prod(members.sample[0].layout[0]), np.concatenate(members.features)
    # A table of positions can be as long by chance. Its first row holds only 0 and 1.
    banks = (own for own in fixed_tables(model) if len(own) == len(members) >= FEWEST_IN_BANK)
    if any(len(own[0].unique()) > 2 for own in banks):
        return True
    tables = [own for own in chain(arrays, *map(_tables, model.modules())) if own.ndim and len(own)]
    rows = [as_numpy(own).ravel() for own in tables if math.prod(own.shape) == size]
    whole = (as_numpy(own) for own in tables if len(own) > 1 and math.prod(own.shape[1:]) == size)
    return any(stores_records(own, features) for own in chain(whole, [np.stack(rows)] if rows else []))


def shipped_arrays(model: Any) -> list[Any]:
    """Return the arrays in a module's extra state and containers, which are saved with it.

    A LightningModule often keeps its data sets, but its checkpoint holds only its state and hyperparameters.
    """
    plain = torch.nn.Module.get_extra_state
    held = [part.get_extra_state() for part in model.modules() if type(part).get_extra_state is not plain]
    held += [vars(part).get("_hparams") for part in model.modules()]
    if not any(hasattr(type(part), "on_save_checkpoint") for part in model.modules()):
        held += [own for part in model.modules() for name, own in vars(part).items() if name not in _NO_DATA]
    return [
        own
        for own in contents(held)
        if (
            own.dtype.kind in "fiu"
            if isinstance(own, np.ndarray)
            else torch.is_tensor(own) and _is_plain(own)
        )
    ]


def fixed_tables(model: Any) -> Iterator[Any]:
    """Yield the tables that no optimiser trains, apart from a layer's frozen weights and their masks."""
    for part in model.modules():
        own_layer = scripts.class_of(part).__module__.startswith("torch.")
        learnt = {*map(id, part._parameters.values())}
        weight = vars(part).get("weight", dict(part._parameters.items()).get("weight"))
        for table in _tables(part):
            is_parameter = isinstance(table, torch.nn.Parameter) or id(table) in learnt
            is_weight = is_parameter and (table.requires_grad or own_layer)
            if not is_weight and table.shape != getattr(weight, "shape", None):
                yield table


def _tables(part: Any) -> Iterator[Any]:
    """The tensors of two or more dimensions that a module holds."""
    attributes = (own for name, own in vars(part).items() if name != "_example_input_array")
    held = (*part._parameters.values(), *part._buffers.values(), *attributes, *_saved_arguments(part))
    tensors = (*filter(torch.is_tensor, held), *scripts.hidden_tensors(part))
    return (own for own in tensors if own.ndim > 1 and own.numel() and _is_plain(own))


def _saved_arguments(part: Any) -> Iterator[Any]:
    """The arrays that Lightning's `save_hyperparameters` writes into each checkpoint."""
    for own in contents(vars(part).get("_hparams")):
        yield torch.tensor(own) if isinstance(own, np.ndarray) and own.dtype.kind in "fiu" else own


def _is_plain(table: Any) -> bool:
    return table.layout == torch.strided and not (table.is_meta or table.is_quantized or table.is_complex())


def as_numpy(tensor: Any) -> NDArray[Any]:
    """Return the values of a tensor on any device, with floats as float32."""
    if isinstance(tensor, np.ndarray):
        return tensor
    values: NDArray[Any] = (tensor.float() if tensor.is_floating_point() else tensor).numpy(force=True)
    return values
