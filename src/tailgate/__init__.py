"""The privacy gate that an ML team runs before each release."""

import os
from typing import Any

import lazy_loader

from tailgate.gate.notebook import Displayable, Savable
from tailgate.version import VERSION

__version__ = VERSION

# `__init__.pyi` lists the public names. Each is imported on first use, so a command loads only what it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def _notebook_html(result: Displayable) -> str:
    from tailgate.views.notebook import notebook_html

    return notebook_html(result)


def _save(risk: Any, path: str | os.PathLike[str]) -> None:
    """Write a whole report on this risk, which `tailgate report`, `compare` and `verify` read."""
    from tailgate.gate.report import Report

    Report.of(risk).save(path)


Displayable._repr_html_ = _notebook_html
Savable.save = _save
