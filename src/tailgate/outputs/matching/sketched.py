"""A batch of outputs, made ready for every search of their letters."""

from collections.abc import Sequence
from typing import Any

from tailgate.outputs.base import Texts
from tailgate.outputs.text.escapes import escaped_letters
from tailgate.outputs.text.letters import sketch_all


class Sketched:
    """`texts` holds the outputs as written, and then the `unescaped` form of those that have escapes."""

    def __init__(self, outputs: Sequence[str]) -> None:
        self.unescaped = escaped_letters(outputs)
        self.rows = [*range(len(outputs)), *self.unescaped]
        self.texts = [*outputs, *(reading.text for reading in self.unescaped.values())]
        self.sketches = sketch_all(self.texts)
        self.searched: list[Any] = []  # for parts of canaries, which two evaluators look for

    @classmethod
    def of(cls, outputs: Texts) -> "Sketched":
        """Return the batch for these outputs, which is made once for all evaluators."""
        batch = outputs.sketched = outputs.sketched or cls(outputs)
        return batch

    def origin(self, at: int, start: int, end: int) -> tuple[int, int, int]:
        """Return the output's row, and the place in it, of a stretch of `texts[at]`."""
        row = self.rows[at]
        return (row, start, end) if row == at else (row, *self.unescaped[row].origin(start, end))
