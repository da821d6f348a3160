"""Hiding a table's cells in a conversation that is printed, also those that prove no leak alone."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tailgate.outputs.base import Evaluator
from tailgate.outputs.text.letters import letters
from tailgate.outputs.verdict import Finding, Verdict, verdicts

_WORD = re.compile(r"[⺀-힣]|[^\W_⺀-힣]+")
_NUMBER = re.compile(  # it may be a cell's end, or a cell that is rounded
    r"(?i)\d(?:[.,'’ ]?\d){3,}|\d[\d.,]* ?(?:(?:k|m|bn?|mio|tsd|thousand|tausend|[mb]illion\w*)\b|[千万亿])"
)
_MOST_WORDS = 12  # a longer cell is a note, which the check for other people finds


class CellMask(Evaluator):
    """Finds every cell of two letters or more, whoever has it, and large numbers. It judges nothing.

    >>> CellMask(["HIV", "47075.0"])("Has HIV, and earns $47,075.").counts
    {'cell': 2}
    >>> CellMask([])("Earns $47k, and the phone ends in 0141.").counts
    {'cell': 2}
    """

    type = "cells"

    def __init__(self, cells: Iterable[str]) -> None:
        super().__init__(self.type, "")
        self._cells = {one for cell in cells if len(one := letters(cell.removesuffix(".0"))) > 1}

    def _check_many(self, texts: list[str], expected: Sequence[Any], inputs: Sequence[Any]) -> list[Verdict]:
        return verdicts(
            len(texts), ((row, one) for row, text in enumerate(texts) for one in self._find(text))
        )

    def _find(self, text: str) -> Iterator[Finding]:
        yield from (Finding("cell", *found.span()) for found in _NUMBER.finditer(text))
        words = list(_WORD.finditer(text))
        for at, first in enumerate(words):
            for last in reversed(words[at : at + _MOST_WORDS]):
                if letters(text[first.start() : last.end()]) in self._cells:
                    yield Finding("cell", first.start(), last.end())
                    break
