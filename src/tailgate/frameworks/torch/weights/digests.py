"""Digests that tie a report to one module: of its weights, and of all else that decides its answers."""

import dis
import hashlib
import inspect
import re
from collections.abc import Iterator, Sequence
from functools import cache
from types import CodeType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from tailgate.errors import import_extra
from tailgate.frameworks.torch.state import unwrapped
from tailgate.frameworks.torch.weights.contents import contents

# Attributes and layers that change no answer of a model in evaluation mode, or only say where it runs.
_IDLE = re.compile(r"(?i)drop|momentum|inplace|device|path|checkpoint|loss$|^(training|forward|identity)$")
_FILLING = ("append", "extend", "update", "setdefault")
_IN_PLACE = re.compile(rf"({'|'.join(_FILLING)}|pop|clear|insert)(left)?|[a-z]+_")
_TRAINING_TOOLS = ("lightning", "pytorch_lightning", "torchmetrics")


class _Method(NamedTuple):
    name: str
    names: set[str]  # that it uses
    assigned: set[str]  # attributes that it assigns or fills
    strings: set[str]
    changed: set[str]  # attributes on the way to anything that it changes in place


def module_digest(model: Any) -> str:
    """Return the SHA-256 of a module's weights, layers and attributes."""
    return [*module_digests(model)][-1]


def module_digests(model: Any, outer: frozenset[int] = frozenset()) -> dict[str, str | None]:
    """Return each SHA-256 that stands for a module, with what it leaves out. The fullest is last.

    `outer` has the ids of the modules and weights that hold this one, and that it may refer back to.
    """
    model = unwrapped(model)
    held = [weights := weights_digest(model), *attribute_digests(model, apart_from=_TRAINING_TOOLS)]
    attributes = hashlib.sha256(" ".join(held).encode()).hexdigest()
    whole = hashlib.sha256(" ".join([attributes, *_contained(model, outer)]).encode()).hexdigest()
    inside = "layers and settings in lists, dicts or namespaces"
    return {weights: "layers or attributes", attributes: inside, whole: None}


def weights_digest(model: Any) -> str:
    """Return the SHA-256 of the names, types, shapes and values of the weights and buffers of `model`."""
    torch, whole = import_extra("torch", extra="torch"), hashlib.sha256()
    state = sorted(unwrapped(model).state_dict().items())
    # A quantised layer packs its weights into a tuple.
    for name, tensor in (
        (name, own) for name, held in state for own in (held if type(held) is tuple else [held])
    ):
        if torch.is_tensor(tensor) and not tensor.is_meta:
            whole.update(f"{name} {tensor.dtype} {tuple(tensor.shape)}".encode())
            if tensor.layout != torch.strided:
                tensor = tensor.to_sparse_coo().coalesce()
                whole.update(tensor.indices().cpu().contiguous().numpy())
                tensor = tensor.values()
            values = tensor.dequantize() if tensor.is_quantized else tensor
            whole.update(values.cpu().detach().contiguous().flatten().view(torch.uint8).numpy())
    return whole.hexdigest()


def tensor_digest(tensor: Any) -> str:
    """Return the SHA-256 of one tensor's type, shape and values."""
    holder = import_extra("torch", extra="torch").nn.Module()
    holder.register_buffer("values", tensor)
    return weights_digest(holder)


def attribute_digests(model: Any, *, apart_from: Sequence[str]) -> list[str]:
    """Describe what a `state_dict` omits: layers without weights, and attributes that are no caches.

    An attribute counts if the forward pass reads it and never assigns it. An array also counts if no method
    but `__init__` assigns it, since it is pickled with the model. The packages `apart_from` are not read.
    """
    parts, methods, used = _code_of(model, apart_from)
    cached = {own for method in methods if method.name in used for own in method.assigned}
    logged = {own for method in methods if method.name != "__init__" for own in method.assigned}
    found = []
    for part in (own for own in parts if not _IDLE.search(type(own).__name__)):
        if not (part._modules or part._parameters):
            found.append(type(part).__name__)
        unsaved = {name: part._buffers.get(name) for name in part._non_persistent_buffers_set}
        for name, value in sorted((vars(part) | unsaved).items()):
            # Pruning and `weight_norm` compute `weight` anew from `weight_orig` or `weight_v`.
            derived = f"{name}_orig" in part._parameters or f"{name}_v" in part._parameters
            internal = name in ("_parameters", "_buffers", "_example_input_array")
            if not (derived or internal or name in cached or _IDLE.search(name)) and (
                name in used or name not in logged
            ):
                found += [f"{name}={own}" for own in _values(value, numbers=name in used)]
    return found


def _contained(model: Any, outer: frozenset[int]) -> Iterator[str]:
    """Describe the unregistered layers and weights, and the fields of namespaces, that `forward` reads."""
    torch = import_extra("torch", extra="torch")
    parts, methods, used = _code_of(model, (*_TRAINING_TOOLS, "torch", "transformers", "peft"))
    run = [own for own in methods if own.name in used]
    read = used.difference(*(own.assigned for own in run))
    fields = read.union(*(own.strings for own in run)).difference(*(own.changed for own in run))
    known = outer | {*map(id, model.modules()), *map(id, model.parameters())}
    for part in parts:
        held = {name: own for name, own in vars(part).items() if not _IDLE.search(name)}
        if "_hparams" in held:  # Lightning's
            held["hparams"] = SimpleNamespace(hparams=held["_hparams"])
        for name in sorted(held.keys() & read - {"_parameters", "_buffers", "_modules"}):
            outside = {*map(id, contents(held[name], lambda _: False))}
            for own in contents(held[name], lambda key: key in fields and not _IDLE.search(key)):
                if isinstance(own, torch.nn.Module | torch.nn.Parameter) and id(own) in known:
                    continue
                if isinstance(own, torch.nn.Module):
                    yield f"{name}={[*module_digests(own, known | {id(own)})][-1]}"
                elif isinstance(own, torch.nn.Parameter):
                    yield f"{name}={tensor_digest(own.detach())}"
                elif id(own) not in outside:
                    yield from (f"{name}={value}" for value in _values(own, numbers=True))


def _code_of(model: Any, apart_from: Sequence[str]) -> tuple[list[Any], list[_Method], set[str]]:
    """Return the modules from other packages than these, their methods, and the names `forward` reaches."""
    parts = [own for own in model.modules() if _package(type(own)) not in apart_from]
    kinds = {kind for own in parts for kind in type(own).__mro__ if _package(kind) not in apart_from}
    methods = [method for kind in kinds if kind.__name__ != "Module" for method in _methods(kind)]
    used: set[str] = set()
    reached = {"forward"}
    while reached != used:
        used = reached
        reached = used.union(*(own.names for own in methods if own.name in used))
    return parts, methods, used


def _values(value: Any, *, numbers: bool) -> Iterator[str]:
    """Yield the digest of each array in `value` and, if `numbers` are wanted, each number and switch."""
    torch = import_extra("torch", extra="torch")
    if isinstance(value, dict | list | tuple):
        for own in value.values() if isinstance(value, dict) else value:
            yield from _values(own, numbers=numbers)
    elif torch.is_tensor(value) and not isinstance(value, torch.nn.Parameter):
        yield tensor_digest(value)
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield hashlib.sha256(value.tobytes()).hexdigest()
    elif numbers and isinstance(value, int | float | np.number):
        yield repr(float(value))
    elif numbers and (isinstance(value, str) or inspect.isroutine(value)):
        yield value if isinstance(value, str) else value.__name__


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]


@cache
def _methods(kind: type) -> list[_Method]:
    """Return what the code of each of a class's methods reads and writes."""

    def steps(code: CodeType) -> Iterator[dis.Instruction]:
        yield from dis.get_instructions(code)
        yield from (step for inner in code.co_consts if isinstance(inner, CodeType) for step in steps(inner))

    found = []
    for name, member in vars(kind).items():
        function = member.fget if isinstance(member, property) else member
        if inspect.isfunction(function) and (code := getattr(inspect.unwrap(function), "__code__", None)):
            run = [*steps(code)]
            names = {step.argval for step in run if step.opcode in dis.hasname}
            assigned = {step.argval for step in run if step.opname == "STORE_ATTR"} | {
                step.argval
                for step, following, third in zip(run, run[1:], run[2:], strict=False)
                if step.opname == "LOAD_ATTR"
                and (following.argval in _FILLING or third.opname == "STORE_SUBSCR")
            }
            if "register_buffer" in names:
                assigned |= {own for own in code.co_consts if isinstance(own, str)}
            strings = {own.argval for own in run if own.opname == "LOAD_CONST" and type(own.argval) is str}
            found.append(_Method(name, names, assigned, strings, _changed(run)))
    return found


def _changed(run: Sequence[dis.Instruction]) -> set[str]:
    """Return `a` and `b` of `self.a.b[key] = ...` or `self.a.b.add_(...)`, which all start at one place."""
    starts = [step.positions and step.positions[::2] for step in run]
    writes = {
        start
        for step, start in zip(run, starts, strict=True)
        if step.opname == "STORE_SUBSCR" or (step.opcode in dis.hasname and _IN_PLACE.fullmatch(step.argval))
    }
    return {own.argval for own, at in zip(run, starts, strict=True) if at in writes and "ATTR" in own.opname}
