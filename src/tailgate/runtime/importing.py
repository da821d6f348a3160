"""Finding the user's own Python objects, named as `module:name`."""

import importlib
import sys
import traceback
from functools import reduce
from pathlib import Path
from typing import Any

from tailgate.errors import InputError

_modified: dict[Path, int] = {}


def import_object(reference: str, folder: Path) -> Any:
    """The object that `reference` names. Modules in `folder` come before installed ones."""
    module_name, _, name = reference.partition(":")
    module_name = module_name.removesuffix(".py").replace("/", ".")
    if not (module_name and name):
        raise InputError(f"{reference!r} names no Python object. Write it as `module:name`.")
    place = str(folder.resolve())
    sys.path[:] = [place, *(other for other in sys.path if other != place)]
    _forget_if_stale(module_name, Path(place))
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{reference}: there is no module {error.name!r}. Put it in {place}, or install it."
        ) from None
    except (Exception, SystemExit) as error:
        raise InputError(
            f"{reference}: importing it raised {describe_exception(error)}. Import it in Python to see more."
        ) from None
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        raise InputError(f"{reference}: {module_name} has no {name!r}. Check the spelling.") from None


def _forget_if_stale(module_name: str, folder: Path) -> None:
    """In a notebook or a test session, `app` may be another project's, or have been edited since."""
    base = folder.joinpath(*module_name.split("."))
    source = next((path for path in (Path(f"{base}.py"), base / "__init__.py") if path.is_file()), None)
    if source is None:
        return
    loaded = getattr(sys.modules.get(module_name), "__file__", None) or source
    modified = source.stat().st_mtime_ns
    if Path(loaded).resolve() != source.resolve() or _modified.get(source, modified) != modified:
        package = module_name.partition(".")[0]
        for name in [name for name in sys.modules if name.partition(".")[0] == package]:
            del sys.modules[name]
    _modified[source] = modified


def describe_exception(error: BaseException) -> str:
    """An exception's type and place. Its text is left out, since it may quote an input or a key."""
    frames = [(f.f_code.co_filename, line) for f, line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, error.lineno or 0))
    place = f" at {Path(frames[-1][0]).name}, line {frames[-1][1]}" if frames else ""
    return type(error).__name__ + place
