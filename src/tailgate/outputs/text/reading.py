"""A text that was decoded from another, and knows where each of its parts came from."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import cache

from msgspec import Struct

Span = tuple[int, int]

_compiled = cache(re.compile)  # quicker than the cache that `re` keeps


class Reading(Struct, frozen=True):
    """`origin` takes a stretch of `text` to the stretch that it was read from."""

    text: str
    origin: Callable[[int, int], Span] = lambda start, end: (start, end)

    def then(self, inner: "Reading") -> "Reading":
        """`inner`, which was read from this text, as a reading of what this was read from."""
        if inner.text is self.text:
            return self
        return Reading(inner.text, lambda start, end: self.origin(*inner.origin(start, end)))


def substituted(
    text: str, pattern: str, new: Callable[[re.Match[str]], str], known: str | None = None
) -> Reading:
    """Replace each match, unless the result is `known`. Origins are worked out when first asked for."""
    changed = _compiled(pattern).sub(new, text) if known is None else known
    return Reading(text) if changed is text else Reading(changed, _Origins(text, pattern, new))


class _Origins(Struct):
    text: str
    pattern: str
    new: Callable[[re.Match[str]], str]
    located: Reading | None = None

    def __call__(self, start: int, end: int) -> Span:
        if not self.located:
            changes = ((found.span(), self.new(found)) for found in re.finditer(self.pattern, self.text))
            self.located = replaced(self.text, changes)
        return self.located.origin(start, end)


def replaced(text: str, changes: Iterable[tuple[Span, str]]) -> Reading:
    """`text` with these stretches, in order, replaced.

    >>> reading = replaced("a dash b", [((2, 6), "-")])
    >>> reading.text, reading.origin(2, 5)
    ('a - b', (2, 8))
    """
    pieces, new_ends, old_ends, size = [], [0], [0], 0  # kept and replaced pieces take turns
    for (start, end), new in changes:
        pieces += [text[old_ends[-1] : start], new]
        size += start - old_ends[-1] + len(new)
        new_ends += [size - len(new), size]
        old_ends += [start, end]

    def source(at: int) -> Span:
        piece = bisect_right(new_ends, at) - 1
        if piece % 2:
            return old_ends[piece], old_ends[piece + 1]
        old = old_ends[piece] + at - new_ends[piece]
        return old, old + 1

    changed = "".join([*pieces, text[old_ends[-1] :]])
    return Reading(changed, lambda start, end: (source(start)[0], source(end - 1)[1]))
