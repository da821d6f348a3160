"""What a module keeps in containers, where torch does not look."""

from argparse import Namespace
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from functools import cache
from types import SimpleNamespace
from typing import Any


def contents(value: Any, is_wanted: Callable[[str], bool] = lambda field: True) -> Iterator[Any]:
    """Yield all that lies in nested lists, dicts, namespaces and data sets, in order.

    Any other object, such as a module, a trainer or a loader, is yielded unopened. A namespace's field, or
    the entry of a dict inside one, is left out unless it `is_wanted`.
    """

    def walk(value: Any, outer: tuple[int, ...], *, in_namespace: bool) -> Iterator[Any]:
        if isinstance(value, list | tuple | deque):
            parts = list(value)
        elif isinstance(value, dict) and not in_namespace:
            parts = list(value.values())
        elif isinstance(value, dict) or _has_fields(value.__class__):
            fields = value if isinstance(value, dict) else getattr(value, "__dict__", {})
            parts, in_namespace = [fields[key] for key in sorted(fields, key=str) if is_wanted(key)], True
        else:
            yield value
            return
        for part in parts if id(value) not in outer else ():
            yield from walk(part, (*outer, id(value)), in_namespace=in_namespace)

    return walk(value, (), in_namespace=False)


@cache
def _has_fields(kind: type) -> bool:
    if hasattr(kind, "save_pretrained") or hasattr(kind, "state_dict"):  # a library's settings, or a module
        return False
    is_data_set = any(own.__module__ == "torch.utils.data.dataset" for own in kind.__mro__)
    return is_data_set or is_dataclass(kind) or issubclass(kind, SimpleNamespace | Namespace)
