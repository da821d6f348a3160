"""Results that show themselves in a notebook."""

from collections.abc import Callable
from typing import ClassVar


class Displayable:
    """A mixin for a record that Jupyter shows as its part of the HTML report.

    Views lie above this package, so the top of `tailgate` supplies the function that draws the record.
    """

    __slots__ = ()
    _repr_html_: ClassVar[Callable[["Displayable"], str]]
