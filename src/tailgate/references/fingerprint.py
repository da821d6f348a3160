"""A digest of a recipe: its code, and every value that the code can reach without reading a file."""

import dis
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

from joblib.hashing import NumpyHasher

from tailgate.files.opening import file_digest

_LIBRARIES = (
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
    str(Path(__file__).parents[1]),
)
# Tailgate's own part of a digest is fixed by the store's format, so that saved models outlast an upgrade.
_RECIPES = (
    "tailgate.references.recipes 0.1.0 "
    "sha256:6cd894d4e5c8a6f7be010e803891384274d249b38cc49e549cdb93f1bdfa4c77"
)
_FORMAT_1 = {
    "tailgate": "tailgate 0.1.0 sha256:4ab5bd15fc78dafad17731e7eafd702466df9c5f8cb5fad9128a6a63c3cac5b6",
    "tailgate.references.recipes": _RECIPES,
    "tailgate.frameworks.sklearn.retraining": _RECIPES,
}
# What the interpreter adds to a class, and what depends on the place of its source.
_CLASS_PLUMBING = ("__dict__", "__weakref__", "_abc_impl", "__firstlineno__", "__slotnames__")


def fingerprint(*values: object) -> tuple[str, bool]:
    """A digest of `values` that is the same in every process, and whether it could see into all of them.

    The user's own functions and classes count by their code and all that it names, so that a change to a
    helper or a global setting changes the digest. Those of installed libraries count by name and version.

    >>> fingerprint(lambda: 1) == fingerprint(lambda: 1) != fingerprint(lambda: 2)
    True
    """
    hasher = _Hasher()
    return hasher.hash(values), hasher.complete


def contents(path: Path) -> Any:
    """The digest of a file, or of each file in a folder by its name."""
    if path.is_dir():
        return {entry.name: contents(entry) for entry in sorted(path.iterdir())}
    return file_digest(path)


class _Hasher(NumpyHasher):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("sha256", coerce_mmap=True)
        self.complete = True
        self.seen: dict[int, tuple[int, Any]] = {}

    def save(self, value: Any) -> None:
        try:
            super().save(self._stand_in(value))
        except Exception:  # an open file, a lock, or anything else that cannot be pickled
            self.complete = False

    def save_global(self, value: Any, name: str | None = None) -> None:
        self.save((_library_name(value) or name, getattr(value, "__wrapped__", None)))

    def _stand_in(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            self.complete &= all(map(_is_library, _imports(value)))
            return value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, cached_property):
            return [value.func]
        if isinstance(value, frozenset):
            return set(value)
        if not isinstance(value, FunctionType | type | ModuleType | dict | MappingProxyType):
            return _tensor_values(value) if hasattr(type(value), "detach") else value
        if id(value) in self.seen:
            return "seen before", self.seen[id(value)][0]
        self.seen[id(value)] = len(self.seen), value
        if isinstance(value, dict | MappingProxyType):
            # joblib would sort the items, whose order may be that of the features or the layers.
            return type(value), list(value.items()), getattr(value, "__dict__", None)
        return _definition(value)


def _tensor_values(tensor: Any) -> Any:
    """A pickled tensor holds its address in memory, so its values stand in for it."""
    plain = tensor.detach().cpu()
    return str(plain.dtype), (plain.float() if "bfloat" in str(plain.dtype) else plain).numpy()


def _definition(value: FunctionType | type | ModuleType) -> Any:
    if isinstance(value, FunctionType):
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        if value.__code__.co_filename.startswith((*_LIBRARIES, "<frozen")):
            # A library's decorator may hold the user's function, and go by its name.
            return value.__code__.co_qualname, _version(value.__globals__["__name__"]), closure
        used = {name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__}
        return value.__code__, value.__defaults__, value.__kwdefaults__, closure, used, vars(value)
    if library := _library_name(value):
        return library
    if isinstance(value, ModuleType):
        return {name: item for name, item in vars(value).items() if not name.startswith("__")}
    return value.__bases__, {name: item for name, item in vars(value).items() if name not in _CLASS_PLUMBING}


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _imports(code: CodeType) -> Iterator[str]:
    """The modules that `code` imports as it runs, and that therefore cannot be seen into beforehand."""
    return (step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME")


@cache
def _is_library(module: str) -> bool:
    package = module.partition(".")[0]
    if package in ("", "__main__"):
        return False
    loaded = sys.modules.get(package)
    spec = loaded.__spec__ if loaded else importlib.util.find_spec(package)
    return package in sys.stdlib_module_names or bool(spec and (spec.origin or "").startswith(_LIBRARIES))


def _library_name(value: Any) -> str | None:
    """The name and version of what an installed library defines; None for the user's own code."""
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    if not module or not _is_library(module):
        return None
    return f"{getattr(value, '__qualname__', getattr(value, '__name__', ''))} {_version(module)}"


@cache
def _version(module: str) -> str:
    """With the digest of its file, since the user's own package may be reinstalled under one version."""
    if module in _FORMAT_1:
        return _FORMAT_1[module]
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    version = getattr(sys.modules.get(module.partition(".")[0]), "__version__", "")
    return f"{module} {version} {file_digest(file) if file.is_file() else ''}"
