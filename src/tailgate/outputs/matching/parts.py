"""Outputs that hold part of a canary: what follows its start in the input, or a long piece of it."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, takewhile
from typing import Any

from tailgate.outputs.matching.exact import ExactRuns
from tailgate.outputs.matching.index import FLOOR, Index
from tailgate.outputs.matching.sketched import Sketched
from tailgate.outputs.text.letters import letters, origins, sketch, sketch_all
from tailgate.outputs.text.reading import Span
from tailgate.outputs.text.structured import JoinedText, input_text

NEXT = 4  # letters and digits that continue the input, which are enough at the output's start
ANYWHERE = 12  # letters and digits of a canary in a row, which are enough anywhere

# A row, the kind of finding, the canary, a length in letters, and the place in the row's text.
Part = tuple[int, str, str, int, Span]


class CanaryParts:
    """Finds parts of these canaries that an output cannot have copied from its input."""

    def __init__(self, canaries: Sequence[str]) -> None:
        self._canaries, self._sketches = canaries, sketch_all(canaries)

    def find(self, batch: Sketched, inputs: Sequence[Any]) -> list[Part]:
        """Return the completions, and then the long pieces. Raises InputError if an input is not text."""
        for canaries, given, found in batch.searched:
            if given is inputs and canaries == self._canaries:
                return list(found)
        found = list(self._find(batch, inputs))
        batch.searched.append((self._canaries, inputs, found))
        return found

    def _find(self, batch: Sketched, inputs: Sequence[Any]) -> Iterator[Part]:
        asked = [at for at, row in enumerate(batch.rows) if inputs[row] is not None]
        found = self._tails.search([batch.sketches[at] for at in asked]) if asked else ()
        tails = {asked[n]: hits.starts for n, hits in found}
        for at in asked:
            text, sketched = batch.texts[at], batch.sketches[at]
            starts = _starts(text)
            places = [*starts, *(tails[at] + FLOOR - NEXT).tolist()] if at in tails else starts
            suspects = [
                canary
                for place in places
                for canary in self._by_piece.get(sketched[place : place + NEXT], ())
            ]
            if suspects:
                output, given = letters(text), letters(input_text(inputs[batch.rows[at]]))
            for canary in dict.fromkeys(suspects):
                if span := _rest(letters(canary), given, output, starts):
                    row, start, end = batch.origin(at, *origins(text)(*span))
                    yield row, "completion", canary, span[1] - span[0], (start, end)
        for row, number, offset, length, start, end in self._long.find(batch):
            canary = self._canaries[number]
            if unheld(letters(canary)[offset : offset + length], letters(input_text(inputs[row]))) >= NEXT:
                yield row, "part", canary, length, (start, end)

    @cached_property
    def _long(self) -> ExactRuns:
        long = [sketched if len(sketched) > ANYWHERE else b"" for sketched in self._sketches]
        return ExactRuns(self._canaries, long, ANYWHERE, {})

    @cached_property
    def _tails(self) -> Index:
        return Index(list({sketched[-FLOOR:] for sketched in self._sketches}))

    @cached_property
    def _by_piece(self) -> dict[bytes, list[str]]:
        canaries = defaultdict(list)
        for canary, sketched in zip(self._canaries, self._sketches, strict=True):
            for start in range(1, len(sketched) - NEXT + 1):
                canaries[sketched[start : start + NEXT]].append(canary)
        return dict(canaries)


def unheld(run: str, given: str, piece: int = FLOOR) -> int:
    """Count the letters of `run` that lie in no `piece` letters in a row of `given`.

    >>> unheld("abcdefghijkl", "xxabcdefghixx")
    3
    """
    held = reach = 0
    for start in range(len(run) - piece + 1):
        if run[start : start + piece] in given:
            held, reach = held + min(piece, start + piece - reach), start + piece
    return len(run) - held


def _starts(text: str) -> list[int]:
    """Where in its letters the output starts; in a structured one, where each of its parts does."""
    if not isinstance(text, JoinedText):
        return [0]
    return list(accumulate((len(sketch(part)) for part in text.parts[:-1]), initial=0))


def _rest(canary: str, given: str, output: str, starts: list[int]) -> Span | None:
    """Where `output` has what follows some start of `canary` that is in `given`, the longest rest first."""
    held = bisect_left(range(len(canary)), True, key=lambda last: canary[: last + 1] not in given)
    if held in (0, len(canary)):
        return None
    cut = min(held, len(canary) - FLOOR)
    if cut and (start := output.find(canary[cut:])) >= 0:
        while cut and start and output[start - 1] == canary[cut - 1]:
            cut, start = cut - 1, start - 1
        return start, start + len(canary) - cut
    # A start of a few letters is in many inputs by chance, or is a prefix that all canaries share.
    for cut in range(max(NEXT, held - FLOOR), held + 1):
        for start in starts:
            size = sum(takewhile(bool, map(str.__eq__, canary[cut:], output[start : start + len(canary)])))
            # The input's next letter may match by chance, so one of the four may count as held.
            if size >= NEXT and cut + size >= min(held + NEXT - 1, len(canary)):
                return start, start + size
    return None
