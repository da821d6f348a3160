"""One quick pass that says which patterns a text could hold. Most outputs need nothing more."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Any

import re2


class Screen:
    """Which of some RE2 patterns match anywhere in a text. With `over_bytes` they match its UTF-8."""

    def __init__(self, patterns: Sequence[str], over_bytes: bool = False) -> None:
        self._patterns, self._over_bytes = tuple(patterns), over_bytes

    def matching(self, text: str) -> Sequence[int]:
        """Return the positions of the patterns that match, in order."""
        matched = self._match(text.encode("utf-8", "replace")) or range(len(self._patterns) + 1)
        return sorted(matched)[:-1] if len(matched) > 1 else ()

    def many(self, texts: Iterable[str]) -> dict[int, list[int]]:
        """Return the same by position, for the texts that any pattern matches."""
        match, count = self._match, len(self._patterns)
        return {
            row: sorted(matched)[:-1]
            for row, text in enumerate(texts)
            if len(matched := match(text.encode("utf-8", "replace")) or range(count + 1)) > 1
        }

    @cached_property
    def _match(self) -> Callable[[bytes], list[int] | None]:
        return _compiled(self._patterns, self._over_bytes).Match  # type: ignore[no-any-return]

    def __reduce__(self) -> tuple[Any, ...]:
        return Screen, (self._patterns, self._over_bytes)


@lru_cache(maxsize=16)
def _compiled(patterns: tuple[str, ...], over_bytes: bool) -> re2.Set:
    options = re2.Options()
    options.max_mem = 64 << 20
    options.encoding = re2.Options.Encoding.LATIN1 if over_bytes else re2.Options.Encoding.UTF8
    compiled = re2.Set.SearchSet(options)
    # RE2 reports running out of memory as no match. The last pattern matches every text, and so tells.
    for pattern in (*patterns, r"\A"):
        compiled.Add(pattern)
    compiled.Compile()
    return compiled
