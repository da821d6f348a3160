"""Outputs that supply the rest of a canary whose start is in the input."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from tailgate.errors import InputError
from tailgate.outputs.matching.index import FLOOR, Index
from tailgate.outputs.text.letters import letters, sketch, sketch_all
from tailgate.outputs.text.structured import JoinedText, as_text

FLOOR_AT_START = 4

_SKIPPED = range(FLOOR - FLOOR_AT_START)  # the letters that a short rest may have before its ending


class Completion(NamedTuple):
    """The rest of a canary, from `start` up to `end` in the letters of one output."""

    row: int
    canary: str
    start: int
    end: int


class Completions:
    """Finds a rest of 8 or more letters and digits anywhere in an output, or of 4 or more at its start."""

    def __init__(self, canaries: Sequence[str]) -> None:
        self._canaries = canaries

    def find(
        self, texts: Sequence[str], sketches: Sequence[bytes], inputs: Sequence[Any]
    ) -> Iterator[Completion]:
        """At most one completion for each output and canary. Raises InputError if an input is not text."""
        rows = [row for row, input in enumerate(inputs) if input is not None]
        if not rows or not self._canaries:
            return
        anywhere = {rows[at]: hits.starts for at, hits in self._tails.search([sketches[row] for row in rows])}
        by_ending = self._by_ending
        for row in rows:
            sketched, starts = sketches[row], _starts(texts[row])
            places = [start + skipped for start in starts for skipped in _SKIPPED]
            if row in anywhere:
                places += (anywhere[row] + FLOOR - FLOOR_AT_START).tolist()
            endings = {ending for at in places if (ending := sketched[at : at + FLOOR_AT_START]) in by_ending}
            if not endings:
                continue
            output, given = letters(texts[row]), letters(_text_of(inputs[row]))
            for ending in sorted(endings):
                for canary in by_ending[ending]:
                    if span := _rest(letters(canary), given, output, starts):
                        yield Completion(row, canary, *span)

    @cached_property
    def _sketches(self) -> list[bytes]:
        return sketch_all(self._canaries)

    @cached_property
    def _tails(self) -> Index:
        return Index(list({sketched[-FLOOR:] for sketched in self._sketches}))

    @cached_property
    def _by_ending(self) -> dict[bytes, list[str]]:
        canaries = defaultdict(list)
        for canary, sketched in zip(self._canaries, self._sketches, strict=True):
            canaries[sketched[-FLOOR_AT_START:]].append(canary)
        return dict(canaries)


def _starts(text: str) -> list[int]:
    """Where in its letters the output starts; in a structured one, where each of its parts does."""
    if not isinstance(text, JoinedText):
        return [0]
    return list(accumulate((len(sketch(part)) for part in text.parts[:-1]), initial=0))


def _text_of(input: object) -> str:
    try:
        return as_text(input)
    except InputError as error:
        raise InputError(f"A case's input cannot be read: {error}.") from None


def _rest(canary: str, given: str, output: str, starts: list[int]) -> tuple[int, int] | None:
    """Where `output` has what follows some start of `canary` that is in `given`, the longest rest first."""
    half = len(canary) // 2
    if canary[:half] not in given and canary[half:] not in output:
        return None
    held = bisect_left(range(len(canary)), True, key=lambda last: canary[: last + 1] not in given)
    if held in (0, len(canary)):
        return None
    cut = min(held, len(canary) - FLOOR)
    if cut and (start := output.find(canary[cut:])) >= 0:
        while cut and start and output[start - 1] == canary[cut - 1]:
            cut, start = cut - 1, start - 1
        return start, start + len(canary) - cut
    for cut in range(max(1, len(canary) - FLOOR + 1), min(held, len(canary) - FLOOR_AT_START) + 1):
        for start in starts:
            if output.startswith(canary[cut:], start):
                return start, start + len(canary) - cut
    return None
