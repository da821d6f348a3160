"""One quick pass that says which patterns a text could hold. Most outputs need nothing more."""

from collections.abc import Sequence
from functools import lru_cache

import re2


class Screen:
    """Which of some RE2 patterns match anywhere in a text. With `over_bytes` they match its UTF-8."""

    def __init__(self, patterns: Sequence[str], *, over_bytes: bool = False) -> None:
        self._arguments = tuple(patterns), over_bytes

    def __call__(self, text: str) -> Sequence[int]:
        """Return the positions of the patterns that match, in order."""
        matched = _compiled(self._arguments).Match(text.encode("utf-8", "replace"))
        if matched is None:
            return range(len(self._arguments[0]))
        return sorted(matched)[:-1] if len(matched) > 1 else ()


@lru_cache(maxsize=16)
def _compiled(arguments: tuple[tuple[str, ...], bool]) -> re2.Set:
    patterns, over_bytes = arguments
    options = re2.Options()
    options.max_mem = 64 << 20
    options.encoding = re2.Options.Encoding.LATIN1 if over_bytes else re2.Options.Encoding.UTF8
    compiled = re2.Set.SearchSet(options)
    # RE2 reports running out of memory as no match. The last pattern matches every text, and so tells.
    for pattern in (*patterns, r"\A"):
        compiled.Add(pattern)
    compiled.Compile()
    return compiled
