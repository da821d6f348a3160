"""Reaching into a JSON value by a dotted path."""

import re
from functools import lru_cache
from typing import Any


def field_at(value: Any, path: str) -> Any:
    """What `path` leads to, or a LookupError. `$` is the value itself.

    >>> field_at({"choices": [{"text": "hi"}]}, "choices[0].text")
    'hi'
    """
    if isinstance(value, dict) and path in value:
        return value[path]
    for step in _steps(path):
        if isinstance(value, dict):
            value = value[step]
        elif isinstance(value, list) and re.fullmatch(r"-?[0-9]{1,9}", step):
            value = value[int(step)]
        else:
            raise LookupError
    return value


@lru_cache(maxsize=64)
def _steps(path: str) -> list[str]:
    return re.findall(r"[^.\[\]]+", path.removeprefix("$"))
