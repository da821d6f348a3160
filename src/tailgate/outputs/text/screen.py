"""One quick pass that says which patterns a text could hold. Most outputs need nothing more."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Any

import re2

# An RE2 pattern, or several that must all match. Joined by `.*`, they would double the automaton's states.
Sign = str | tuple[str, ...]


class Screen:
    """Which of some signs a text shows anywhere. With `over_bytes` their patterns match its UTF-8."""

    def __init__(self, signs: Sequence[Sign], over_bytes: bool = False) -> None:
        self._signs, self._over_bytes = tuple(signs), over_bytes

    @cached_property
    def matching(self) -> Callable[[str], tuple[int, ...]]:
        """A function from a text to the positions of the signs that it shows, in order."""
        return _compiled(self._signs, self._over_bytes)

    def many(self, texts: Iterable[str]) -> dict[int, tuple[int, ...]]:
        """Return the same by position, for the texts that show any sign."""
        return {row: shown for row, shown in enumerate(map(self.matching, texts)) if shown}

    def __reduce__(self) -> tuple[Any, ...]:
        return Screen, (self._signs, self._over_bytes)


@lru_cache(maxsize=16)
def _compiled(signs: tuple[Sign, ...], over_bytes: bool) -> Callable[[str], tuple[int, ...]]:
    options = re2.Options()
    options.max_mem = 64 << 20
    options.encoding = re2.Options.Encoding.LATIN1 if over_bytes else re2.Options.Encoding.UTF8
    patterns = re2.Set.SearchSet(options)
    needs = [set(map(patterns.Add, [sign] if isinstance(sign, str) else sign)) for sign in signs]
    # RE2 reports running out of memory as no match. This pattern matches every text, and so tells.
    nothing_else = [patterns.Add(r"\A")]
    patterns.Compile()

    @lru_cache(maxsize=1024)
    def shown(*matched: int) -> tuple[int, ...]:
        return tuple(at for at, needed in enumerate(needs) if not matched or needed.issubset(matched))

    def matching(text: str) -> tuple[int, ...]:
        matched = patterns.Match(text.encode("utf-8", "replace"))
        return () if matched == nothing_else else shown(*matched or ())

    return matching
