"""Looking inside TorchScript, which takes no hooks and keeps its attributes and constants to itself."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

Note = Callable[[Any, Sequence[Any], Any], None]


def is_script(part: Any) -> bool:
    return isinstance(part, torch.jit.ScriptModule)


def class_of(part: Any) -> type:
    """Return a module's class. For TorchScript, that is the layer of torch that it was made from, if any."""
    return getattr(torch.nn, part.original_name, object) if is_script(part) else type(part)


def hidden_tensors(part: Any) -> list[Any]:
    """Return a script's tensors that are no weights or buffers: attributes, and constants of its graph."""
    if not is_script(part):
        return []
    named = torch._C._jit_debug_module_iterators(part._c)["named_attributes"]
    held = [own for name, own in named if name not in part._parameters and name not in part._buffers]
    if part._c._has_method("forward"):
        held += [node.output().toIValue() for node in part.graph.findAllNodes("prim::Constant")]
    return [own for own in tree_leaves(held) if torch.is_tensor(own)]


@contextmanager
def operations(note: Note) -> Iterator[None]:
    """Call `note(operator, arguments, result)` after each of torch's basic operations in the block."""
    with torch.jit.optimized_execution(False), _Operations(note):  # optimising may fuse them
        yield


class _Operations(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, note: Note) -> None:
        super().__init__()
        self._note = note

    def __torch_dispatch__(self, operator: Any, _: Any, given: Sequence[Any] = (), named: Any = None) -> Any:
        result = operator(*given, **(named or {}))
        self._note(operator.overloadpacket, given, result)
        return result


def address(tensor: Any) -> int:
    """Return where a dense tensor's values start, which its transpose shares; 0 for anything else."""
    is_dense = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout == torch.strided
    return int(tensor.data_ptr()) if is_dense and not tensor.is_nested else 0
