"""What a module's weights show of its members, whatever it answers."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from tailgate.frameworks.survey import FEWEST_IN_BANK, Survey, stores_records
from tailgate.membership.losses import Floats


class EmbeddingSizes:
    """An attack on tables of embeddings. A row that no member used stays at 0, or weight decay shrinks it.

    `least` has an array for each batch: the shortest row that each record looks up, over its table's mean.
    """

    def __init__(self, model: Any) -> None:
        parts = () if model is None else model.modules()
        tables = (own for own in parts if isinstance(own, torch.nn.Embedding) and not own.weight.is_meta)
        self._lengths = {own: _row_lengths(own) for own in tables if own.num_embeddings >= FEWEST_IN_BANK}
        self.least: list[Floats] = []

    @contextmanager
    def of_batch(self, records: int) -> Iterator[None]:
        """Watch the forward pass of so many records."""
        least = np.ones(records)

        def note(table: Any, arguments: tuple[Any, ...], _: Any) -> None:
            if arguments and arguments[0].shape[:1] == (records,) and arguments[0].numel():
                lengths = self._lengths[table][as_numpy(arguments[0])]
                np.minimum(least, lengths.reshape(records, -1).min(axis=1), out=least)

        with ExitStack() as hooks:
            for table in self._lengths:
                hooks.enter_context(table.register_forward_hook(note))
            yield
        if self._lengths:
            self.least.append(least)


def idle_parts(model: Any, run: Callable[[Any], Any]) -> list[Any]:
    """Return the children of `model` with weights that take no part in `run(model)`, such as a teacher."""
    idle = {child: None for child in model.children() if any(True for _ in child.parameters())}
    if len(idle) < 2 or isinstance(model, torch.jit.ScriptModule):
        return []
    with ExitStack() as hooks:
        for child in idle:
            for part in (own for own in child.modules() if not isinstance(own, torch.jit.ScriptModule)):
                hooks.enter_context(part.register_forward_pre_hook(partial(_strike, idle, child)))
        run(model)
    return list(idle)


def _strike(idle: dict[Any, None], child: Any, *_: Any) -> None:
    idle.pop(child, None)


def trained_by(output: Any) -> set[Any]:
    """Return the weights that a tensor was computed from, by its graph of gradients."""
    seen, waiting = set(), [output.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [before for before, _ in node.next_functions]
    return {node.variable for node in seen if hasattr(node, "variable")}


def _row_lengths(table: Any) -> Floats:
    lengths = as_numpy(table.weight.detach().norm(dim=1))
    lengths = lengths / max(lengths.mean(), 1e-30)
    if table.padding_idx is not None:
        lengths[table.padding_idx] = 1
    return np.asarray(lengths)


def holds_records(model: Any, members: Survey) -> bool:
    """Tell whether a weight, buffer or attribute holds members as they are, as neighbours or prototypes.

    A table that is not trained and has a row for each member holds them too, in whatever form.
    """
    size, features = math.prod(members.sample[0].layout[0]), np.concatenate(members.features)
    for part in model.modules():
        attributes = (own for name, own in vars(part).items() if name != "_example_input_array")
        for table in filter(
            torch.is_tensor, (*part._parameters.values(), *part._buffers.values(), *attributes)
        ):
            plain = table.is_floating_point() and table.layout == torch.strided and not table.is_meta
            fits = table.ndim > 1 and table.numel() and table.shape[1:].numel() == size
            # A table of positions can be as long by chance. Its first row holds only 0 and 1.
            is_bank = table.ndim > 1 and len(table) == len(members) >= FEWEST_IN_BANK
            is_bank = (
                plain and is_bank and not isinstance(table, torch.nn.Parameter) and len(table[0].unique()) > 2
            )
            if is_bank or (plain and fits and stores_records(as_numpy(table), features)):
                return True
    return False


def as_numpy(tensor: Any) -> NDArray[Any]:
    """Return the values of a tensor on any device, with floats as float32."""
    values: NDArray[Any] = (tensor.float() if tensor.is_floating_point() else tensor).numpy(force=True)
    return values
