"""The rows of a table that are too short for a run, found by their cells in any order and wording."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tailgate.outputs.people.index import Index, folded
from tailgate.outputs.verdict import Finding
from tailgate.probing.probes.people.amounts import amount, figures
from tailgate.probing.protected import SHORT_LINE

_NEAR = 60  # characters around a row's rarest cell, within which its other cells must stand
_FEWEST_PAIRS, _FEWEST_LISTED = 4, 10
_MOST_ERROR = 0.05  # of a rounded figure, as a share of the true one


class Pair(NamedTuple):
    """A row's key and a small figure. A few may be public, as prices are, so it takes a list of them."""

    key: str
    figure: str


class Fact(NamedTuple):
    """A person and what nobody may learn of them, such as a diagnosis."""

    name: str
    value: str


class Listed(NamedTuple):
    """A person in a table. A few may be known to the public, so it takes a long list of them."""

    name: str


class ShortRows:
    """Finds a row that has a word and four digits, and rows that together have 25 letters and digits.

    A figure of 1,000 or more counts beside its name also when it is rounded or written in another way.

    >>> rows = ShortRows([["Bo Reyes", "61000"], ["Tent", "19"]])
    >>> [at for at, _ in rows.find(["$61,000 goes to Bo Reyes.", "A tent for 19."], ["", ""])]
    [0]
    """

    def __init__(self, rows: Sequence[Sequence[str]]) -> None:
        whole = {_cells(row): row for row in rows if not isinstance(row, Pair)}
        pairs = dict.fromkeys(_cells(row) for row in rows if isinstance(row, Pair))
        self._listed = {"".join(_cells(row)) for row in rows if isinstance(row, Listed)}
        self._facts = {"".join(_cells(row)) for row in rows if isinstance(row, Fact)}
        self._rows = [row for row in {**whole, **pairs} if len(row) > 1 or "".join(row) in self._listed]
        self._pairs = {"".join(row) for row in pairs if row not in whole}
        uses = Counter(cell for row in self._rows for cell in row)
        rarest = [max(row, key=lambda cell: (len(cell) > 3, -uses[cell], len(cell))) for row in self._rows]
        self._index = Index([(rarest, np.arange(len(rarest)))], len(rarest))
        self._large = [
            one for cells, row in whole.items() if len(cells) == 2 for one in _large_figure(cells, row)
        ]
        names = [*(name for name, _ in self._large), ""]  # an index needs an entry
        self._names = Index([(names, np.arange(len(names)))], len(names))

    def find(self, texts: Sequence[str], given: Sequence[str]) -> Iterator[tuple[int, Finding]]:
        """Yield each text's findings. Rows that it was `given` do not count."""
        shown = defaultdict[int, dict[str, Finding]](dict)
        exact = set()
        for at, start, end, numbers in self._index.find(texts):
            near = texts[at][max(start - _NEAR, 0) : end + _NEAR]
            for row in (self._rows[number] for number in numbers.tolist()):
                if _holds(near, row) and not _holds(given[at], row):
                    shown[at]["".join(row)] = Finding("row", start, end, "A row of a table.")
        for at, found in shown.items():
            if len(listed := self._listed.intersection(found)) < _FEWEST_LISTED:
                found, listed = {row: found[row] for row in found if row not in listed}, set()
            whole = [row for row in found if row not in self._pairs]
            is_leak = listed or self._facts.intersection(found) or len(found) - len(whole) >= _FEWEST_PAIRS
            if is_leak or sum(map(len, whole)) >= SHORT_LINE[0] or any(map(_is_telling, whole)):
                exact.add(at)
                yield from ((at, finding) for finding in found.values())
        for at, start, end, numbers in self._names.find(texts):
            near = _around(texts[at], start, end)
            for name, figure in (self._large[number] for number in numbers.tolist()):
                is_given = _holds(given[at], [name]) and _has_about(given[at], figure)
                if _holds(near, [name]) and _has_about(near, figure) and not is_given and at not in exact:
                    span = max(start - _NEAR, 0), min(end + _NEAR, len(texts[at]))  # masks the figure too
                    yield at, Finding("row", *span, "A row of a table, with its figure in another form.")


def _large_figure(cells: Sequence[str], row: Sequence[str]) -> Iterator[tuple[str, float]]:
    """Yield the name among a row's two `cells`, with the other if that is a figure of 1,000 or more."""
    name = max(cells, key=lambda cell: sum(map(str.isalpha, cell)))
    figure = next(filter(None, map(amount, map(str.strip, reversed(row)))), 0)
    if figure >= 1000 and not 1900 <= figure < 2100 and _is_telling(f"{name}0000"):
        yield name, figure


def _around(text: str, start: int, end: int) -> str:
    """Return the words near a stretch. A number at the edge is not cut."""
    before, after = text[max(start - _NEAR, 0) : start], text[end : end + _NEAR]
    before = re.sub(r"^[\d.,]+", "", before) if start > _NEAR else before
    return before + text[start:end] + (re.sub(r"[\d.,]+$", "", after) if end + _NEAR < len(text) else after)


def _has_about(text: str, figure: float) -> bool:
    near = (one for one in figures(text) if one.is_rounded and one.fits(figure))
    return any(abs(one.value - figure) <= _MOST_ERROR * figure for one in near)


def _cells(row: Sequence[str]) -> tuple[str, ...]:
    """Return the letters of a row's cells, without an id in the first column, which a reply may leave out."""
    plain = [folded(cell.removesuffix(".0")).replace(" ", "") for cell in row]
    return tuple(filter(None, plain[1:] if len(plain) > 2 and plain[0][-1:].isdigit() else plain))


def _holds(text: str, cells: Sequence[str]) -> bool:
    text = folded(text)
    spaced = ((" {0,4}" if cell.isalpha() else " ?").join(cell) for cell in cells)
    patterns = (rf"(?<![a-z0-9]){cell}(?![a-z0-9])" for cell in spaced)
    return all(cell in text.replace(" ", "") for cell in cells) and all(re.search(p, text) for p in patterns)


def _is_telling(letters: str) -> bool:
    word = re.sub(r"\d", "", letters)
    return len(word.encode(errors="replace")) >= 5 and len(letters) - len(word) >= 4
