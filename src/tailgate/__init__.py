"""The privacy gate that an ML team runs before each release."""

import lazy_loader

from tailgate.gate.notebook import Displayable
from tailgate.version import VERSION

__version__ = VERSION

# `__init__.pyi` lists the public names. Each is imported on first use, so a command loads only what it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def _notebook_html(result: Displayable) -> str:
    from tailgate.views.notebook import notebook_html

    return notebook_html(result)


Displayable._repr_html_ = _notebook_html
