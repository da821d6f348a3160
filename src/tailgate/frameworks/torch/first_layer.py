"""What a model's first layer receives, to tell whether training gave it the records as the audit does.

A model that is asked with other inputs than it trained on hides its members, and so do reference models from
the same function. Augmentation is no such change: it differs at each pass, and keeps the records' scale.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.optim.optimizer import register_optimizer_step_pre_hook

from tailgate.frameworks.survey import Digests, row_digests
from tailgate.membership.losses import Floats

ENOUGH = 512  # records
_FEWEST, _MOST = 100, 1 << 20  # records
_VALUES_EACH, _VALUES_IN_DIGEST = 500, 64  # of a record
_WIDER, _BY_NOISE, _FAR_WIDER = 1.5, 3, 5  # ratios of spreads
_SHIFTED, _HARDLY_ANY = 0.1, 0.05  # shares of a spread, and of the records


class FirstLayer:
    """A sample of what the first layer with weights or statistics receives, and a digest of each input."""

    def __init__(self) -> None:
        self._layer: Any = None
        self._rows: list[Floats] = []
        self._digests: list[Digests] = []
        self._shapes: set[tuple[int, ...]] = set()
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
        if self._layer is None and (
            hasattr(layer, "running_mean") or next(layer.parameters(recurse=False), None) is not None
        ):
            self._layer = layer
        if layer is not self._layer:
            return
        if inputs and _is_table_of_floats(inputs[0]) and self._records < _MOST:
            self._keep(inputs[0].detach())
        else:
            self._hook.remove()

    def _keep(self, values: Any) -> None:
        def some(most: int) -> Any:
            flat = values.flatten(1)
            return flat[:, np.random.default_rng(0).choice(flat.shape[1], min(most, flat.shape[1]), False)]

        if self._records < ENOUGH:  # an image or a sequence counts as one column
            rows = some(_VALUES_EACH).float().cpu().numpy()
            self._rows.append(rows.reshape(-1, 1) if values.ndim > 2 else rows)
        self._digests.append(row_digests(some(_VALUES_IN_DIGEST).bfloat16().float().cpu().numpy()))
        self._shapes.add(tuple(values.shape[1:]))
        self._records += len(values)

    def was_changed_from(self, asked: "FirstLayer", *, records: int) -> bool:
        """Tell whether these inputs of training are not those of the `records` that were `asked` about."""
        if min(self._records, asked._records) < _FEWEST or self._kind() != asked._kind():
            return False
        seen = np.unique(np.concatenate(self._digests))
        are_records = asked._records == records and len(self._shapes) == len(asked._shapes) == 1
        # Inputs that recur are no random augmentation, or one with so few outcomes that all were seen.
        if are_records and 2 * len(seen) <= self._records:
            return bool(np.isin(np.concatenate(asked._digests), seen).mean() < _HARDLY_ANY)
        widths = {rows.shape[1] for rows in (*self._rows, *asked._rows)}
        return len(widths) == 1 and _is_rescaled(np.concatenate(self._rows), np.concatenate(asked._rows))

    def _kind(self) -> tuple[type, list[Any]]:
        return type(self._layer), [weight.shape for weight in self._layer.parameters(recurse=False)]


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
