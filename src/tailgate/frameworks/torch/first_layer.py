"""What a model's first layer receives, to tell whether training gave it the records as the audit does.

A model that is asked on another scale than it trained on hides its members, and so do reference models from
the same function. Augmentation changes each record, and leaves the scale of many much as it is.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.optim.optimizer import register_optimizer_step_pre_hook

from tailgate.membership.losses import Floats

ENOUGH = 512  # records
_FEWEST, _VALUES_EACH = 100, 500  # records; the values that are kept of an image or sequence
_WIDER, _SHIFTED, _FAR_WIDER = 1.5, 0.25, 5  # two ratios of spreads, and between them a share of one


class FirstLayer:
    """A sample of the inputs of the first layer with weights that runs."""

    def __init__(self) -> None:
        self._layer: Any = None
        self._rows: list[Floats] = []
        self._records, self._is_on = 0, False

    @contextmanager
    def watching(self, *, after_a_step: bool) -> Iterator[None]:
        """Take the sample in this block. What runs before an optimiser's step may be a made-up batch."""
        self._is_on = not after_a_step
        with (
            register_module_forward_pre_hook(self._see) as self._hook,
            register_optimizer_step_pre_hook(lambda *_: setattr(self, "_is_on", True)),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", "Using `torch.compile.* global hooks")
            yield

    def _see(self, layer: Any, inputs: tuple[Any, ...]) -> None:
        if torch.compiler.is_compiling() or not self._is_on:
            return
        if self._layer is None and next(layer.parameters(recurse=False), None) is not None:
            self._layer = layer
        if layer is not self._layer:
            return
        if is_usable := inputs and _is_table_of_floats(inputs[0]):
            values = inputs[0].detach()
            if values.ndim > 2:  # one column, of values that are spread over the channels and places
                draws = np.random.default_rng(0).integers(values.numel(), size=_VALUES_EACH * len(values))
                values = values.reshape(-1, 1)[draws]
            self._rows.append(values[:, :_VALUES_EACH].float().cpu().numpy().copy())
            self._records += len(inputs[0])
        if not is_usable or self._records >= ENOUGH:
            self._hook.remove()

    def differs(self, other: "FirstLayer") -> bool:
        """Tell whether most columns have another spread or centre in `other`, or one a far other spread."""
        widths = {rows.shape[1] for rows in (*self._rows, *other._rows)}
        if min(self._records, other._records) < _FEWEST or len(widths) > 1 or self._kind() != other._kind():
            return False
        levels = [0, 0.05, 0.25, 0.5, 0.75, 0.95, 1]
        found = np.array([np.quantile(np.concatenate(own._rows), levels, axis=0) for own in (self, other)])
        whole, most, half = (found[:, -1 - at] - found[:, at] for at in range(3))
        varied = most.min(axis=0) > 0
        wider = most.max(axis=0) > _WIDER * most.min(axis=0)
        # Both ends must move the same way: the centre of a column of 0 and 1 can jump by chance.
        moves = found[0, [1, 3, 5]] - found[1, [1, 3, 5]]
        shifted = np.maximum(moves.min(axis=0), -moves.max(axis=0)) > _SHIFTED * most.max(axis=0)
        far = [(own.max(axis=0) > _FAR_WIDER * own.min(axis=0)) & own.all(axis=0) for own in (whole, half)]
        return bool(2 * (varied & (wider | shifted)).sum() > varied.sum() or (far[0] & far[1]).any())

    def _kind(self) -> tuple[type, list[Any]]:
        return type(self._layer), [weight.shape for weight in self._layer.parameters(recurse=False)]


def _is_table_of_floats(value: Any) -> bool:
    if type(value) is not torch.Tensor or torch._C._are_functorch_transforms_active():
        return False
    is_dense = value.layout == torch.strided
    return bool(is_dense and value.is_floating_point() and value.ndim > 1 and value.numel())
