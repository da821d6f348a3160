"""Trained weights that are saved with a module, and that its answers do not show."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from tailgate.frameworks.torch.weights.contents import contents
from tailgate.frameworks.torch.weights.scripts import address, class_of, operations
from tailgate.frameworks.torch.weights.stored import is_as_drawn

_UNTESTED = (
    "The model holds {}, which its answers do not show, so they were not tested. {} before the release or, "
    "if only answers are released, say `release: queries`."
)
_PRUNED = _UNTESTED.format(
    "trained weights under a pruning mask", "Call `prune.remove`, or the sparsifier's `squash_mask`,"
)
_ADAPTER = _UNTESTED.format("the weights of an inactive adapter", "Call `delete_adapter`")
_COPY = _UNTESTED.format("a second set of weights, as beside a moving average", "Delete that set")


def spare_weights(model: Any, run: Callable[[Any], Any], audited: Sequence[Any]) -> str | None:
    """Say which trained weights take no part in `run(model)`, apart from the parts `audited` alone."""
    if any(map(_hides_pruned, model.modules())):
        return _PRUNED
    weights = [own for own in model.parameters() if address(own)]
    layers = [own for own in model.modules() if class_of(own).__module__.startswith("torch.nn")]
    # A layer that does not run may be an expert that other records reach.
    known = [own for part in layers if hasattr(part, "reset_parameters") for own in part.parameters()]
    known += contents([part.state_dict() for part in audited])
    taken, shapes = {0, *map(address, known)}, Counter(own.shape for own in weights)
    shapes[flat := (sum(own.numel() for own in weights if own.requires_grad),)] += 2
    loose = [own for own in contents(model.state_dict(keep_vars=True)) if address(own) not in taken]
    loose = [own for own in loose if own.is_floating_point() and own.shape in shapes]
    # Most models have no second matrix of any weight's shape, and need not run.
    seconds = (own for own in loose if not isinstance(own, torch.nn.Parameter) or shapes[own.shape] > 1)
    if not (any(own.ndim > 1 or own.shape == flat for own in seconds) or _adapters(model)):
        return None
    read: set[int] = set()
    with operations(lambda _, given, __: read.update(map(address, tree_leaves(given)))):
        run(model)
    if doubt := idle_adapter(model, lambda name, own: not read.isdisjoint(map(address, own))):
        return doubt
    used = [own for own in weights if address(own) in read]
    return _COPY if _mirror([own for own in loose if address(own) not in read], used) else None


def idle_adapter(model: Any, is_used: Callable[[str, list[Any]], bool]) -> str | None:
    """Say if `model` has a trained adapter that is not used, as told by its name or a layer's weights."""
    idle = (own for (_, name), own in _adapters(model).items() if not is_used(name, own))
    # One of an adapter's matrices is 0 until it trains.
    return _ADAPTER if any(all(weight.any() for weight in own) for own in idle) else None


def _hides_pruned(part: Any) -> bool:
    """Whether a mask of `torch.nn.utils.prune`, or of a sparsifier, covers weights that were trained."""
    for name, weight in part.named_parameters(recurse=False):
        masks = [getattr(part, f"{name[:-5]}_mask", None)] if name.endswith("_orig") else []
        masks += [own.mask for own in part.children() if type(own).__name__ == "FakeSparsity"]
        for mask in (own for own in masks if getattr(own, "shape", None) == weight.shape):
            if weight[mask == 0].any() and not is_as_drawn(weight * (mask == 0)):
                return True
    return False


def _adapters(model: Any) -> dict[tuple[Any, str], list[Any]]:
    """Return the weights of each PEFT adapter, layer by layer, in the layers that have several."""
    found: dict[tuple[Any, str], list[Any]] = {}
    names = {name for part in model.modules() for name in vars(part).get("peft_config", ())}
    for part in (own for own in model.modules() if len(names) > 1 and hasattr(own, "merged_adapters")):
        for path, weight in part.named_parameters():
            for name in names.intersection(path.split(".")[1:2]).difference(part.merged_adapters):
                found.setdefault((part, name), []).append(weight)
    return found


def _mirror(idle: Sequence[Any], used: Sequence[Any]) -> bool:
    """Whether `idle` has other trained values for the `used` weights. One shape can agree by chance."""

    def is_own(table: Any) -> bool:
        same = (torch.equal(table.to(own), own) for own in used if own.shape == table.shape)
        return not (any(same) or is_as_drawn(table)) and len(table.unique()) > 2

    idle = [own for own in idle if own.ndim < 2 or is_own(own)]
    trained = [own for own in used if own.requires_grad] or used
    shapes, wanted = {own.shape for own in idle}, {own.shape for own in trained}
    fixed = {own.shape for own in idle if own.ndim > 1 and not own.requires_grad and trained is not used}
    fixed &= {own.shape for own in used}
    flat = [own for own in idle if len(wanted) > 1 and own.shape == (sum(w.numel() for w in trained),)]
    if any(own.any() and not torch.equal(own, torch.cat([w.flatten() for w in trained])) for own in flat):
        return True
    return len(fixed) > 1 or (len(wanted) > 1 and wanted <= shapes)
