"""Finding the framework that a model belongs to. Each folder beside this file is one."""

import importlib
import pkgutil
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, cast

from tailgate.errors import InputError
from tailgate.frameworks.protocol import Framework, Reading, Sets


def sets_for(model: Any, data: Sequence[Any], **options: Any) -> Sets:
    """Read the members and non-members in `data` as `model` takes them. `options` are those of `Reading`."""
    reading = Reading(**options)
    if reading.batch_size is not None and reading.batch_size < 1:
        raise InputError(f"batch_size must be 1 or more, but it is {reading.batch_size}.")
    return framework_of(model).read(model, data, reading)


def framework_of(model: Any) -> Framework:
    """Return the framework that takes `model`."""
    for framework in _frameworks():
        if framework.takes(model):
            return framework
    raise InputError(
        f"model: must be a torch module, a transformers model, a scikit-learn estimator, a booster or a "
        f"predict function, but it is a {type(model).__name__}. For anything else, give its losses "
        "to `tailgate.estimate`."
    )


@cache
def _frameworks() -> list[Framework]:
    folders = [found.name for found in pkgutil.iter_modules([str(Path(__file__).parent)]) if found.ispkg]
    frameworks = [cast("Framework", importlib.import_module(f"{__package__}.{name}")) for name in folders]
    return sorted(frameworks, key=lambda framework: -framework.PRECEDENCE)
