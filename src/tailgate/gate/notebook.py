"""Results that show themselves in a notebook, or save themselves as a report.

Views lie above this package, so the top of `tailgate` supplies the functions that do it.
"""

import os
from collections.abc import Callable
from typing import Any, ClassVar


class Displayable:
    """A mixin for a record that Jupyter shows as its part of the HTML report."""

    __slots__ = ()
    _repr_html_: ClassVar[Callable[[Any], str]]


class Savable(Displayable):
    """A mixin for a result whose `save(path)` writes a whole report on it."""

    __slots__ = ()
    save: ClassVar[Callable[[Any, str | os.PathLike[str]], None]]
