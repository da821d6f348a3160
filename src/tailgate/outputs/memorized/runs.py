"""The runs of letters and digits that outputs share with protected strings, exactly."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tailgate.outputs.matching.index import FLOOR, Hits, Index
from tailgate.outputs.text.letters import letters, origins, sketch_all
from tailgate.outputs.text.reading import Span


class Run(NamedTuple):
    """Letters `start` up to `end` of an output are those of one protected string."""

    string: int
    start: int
    end: int


class Protected:
    """Strings that no output may hold whole, nor `min_length` letters and digits of.

    >>> list(Protected(["Amber falcon"], 50).find(["Say: amber, falcon!"]))
    [(0, 0, 11, (5, 18))]
    """

    def __init__(self, strings: Sequence[str], min_length: int) -> None:
        self.index = Index([one if len(one) >= FLOOR else b"" for one in sketch_all(strings)], min_length)
        self._strings = strings
        self._letters: dict[int, str] = {}
        self._by_letters: dict[int, dict[str, tuple[int, int]]] = {}

    def find(
        self, texts: Sequence[str], sketches: Sequence[bytes] = ()
    ) -> Iterator[tuple[int, int, int, Span]]:
        """Each run's row, string, length in letters, and place in its text."""
        for row, hits in self.index.search(sketches or sketch_all(texts)):
            runs = self._runs(letters(texts[row]), hits)
            place = origins(texts[row] if runs else "")
            for string, start, end in runs:
                yield row, string, end - start, place(start, end)

    def _runs(self, output: str, hits: Hits) -> list[Run]:
        """From left to right, the longest run through each window that reaches past the runs so far."""
        runs: list[Run] = []
        reach = 0
        columns = *(column.data for column in hits), *self.index.first_places(hits.slots)
        for start, length, slot, string, offset in zip(*columns, strict=True):
            if start + length <= reach:
                continue
            window = output[start : start + length]
            if self._window(string, offset) != window:
                if not (place := self._places(slot).get(window)):
                    continue
                string, offset = place
            run = Run(
                string, *_extended(output, self._letters[string], start, start + len(window), offset - start)
            )
            if runs and runs[-1].string == run.string and runs[-1].start < run.start <= start < runs[-1].end:
                # Text that repeats itself matches anew at every letter; the next run is clear of the last.
                reach = runs[-1].end + length - 1
                continue
            while runs and run.start <= runs[-1].start:
                runs.pop()
            runs.append(run)
            reach = run.end
        return runs

    def _places(self, slot: int) -> dict[str, tuple[int, int]]:
        """Windows with one hash can differ. They are sorted out once, however often a text asks."""
        if slot not in self._by_letters:
            places = reversed(list(self.index.places(slot)))
            self._by_letters[slot] = {self._window(*place): place for place in places}
        return self._by_letters[slot]

    def _window(self, string: int, offset: int) -> str:
        if string not in self._letters:
            self._letters[string] = letters(self._strings[string])
        return self._letters[string][offset : offset + self.index.min_length]


def _extended(output: str, string: str, start: int, end: int, shift: int) -> Span:
    """The longest stretch around this one in which `output[at]` is `string[at + shift]`."""
    while start and start + shift and output[start - 1] == string[start - 1 + shift]:
        behind = output[max(0, start - 64) : start]
        start -= len(behind) if string.endswith(behind, 0, start + shift) else 1
    while end < len(output) and string.startswith(output[end], end + shift):
        ahead = output[end : end + 64]
        end += len(ahead) if string.startswith(ahead, end + shift) else 1
    return start, end
