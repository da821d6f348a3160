"""What is searched for: each canary in the forms that are quicker to write once than to decode."""

import string
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tailgate.outputs.encoded import spelling
from tailgate.outputs.encoded.lookalikes import as_ascii
from tailgate.outputs.encoded.radix import BASE32, BASE64
from tailgate.outputs.matching.index import FLOOR, Hits, Index
from tailgate.outputs.text.letters import letters, sketch_all, sketch_words

_ALIKE = bytes.maketrans(b"01i", b"oll")  # the look-alikes within ASCII
_ROT13 = str.maketrans(string.ascii_letters, "nopqrstuvwxyzabcdefghijklm" * 2)

# A canary, the letters that a reading of an output may show for it, and the forms that they imply.
_Spelling = tuple[str, str, tuple[str, ...]]


class Match(NamedTuple):
    """Letters `start` up to `end` of a text are a canary, changed in these `forms`."""

    canary: str
    start: int
    end: int
    forms: tuple[str, ...]


class Needles:
    """Canaries forwards, reversed and in ROT13, and clues that a text holds one in base64 or base32.

    The symbols at the two ends of an encoded canary depend on its neighbours. A clue leaves them out, so it
    proves nothing: the text is then decoded and searched again.
    """

    def __init__(self, canaries: Sequence[str]) -> None:
        spellings = [found for canary in canaries for found in _spellings(canary)]
        self._spellings: dict[bytes, list[_Spelling]] = {}
        for sketched, found in zip(sketch_all([found[1] for found in spellings]), spellings, strict=True):
            self._spellings.setdefault(sketched.translate(_ALIKE), []).append(found)
        needles = *self._spellings, *(clue.translate(_ALIKE) for clue in _clues(canaries))
        self._index = Index([needle for needle in needles if len(needle) >= FLOOR])

    def search(self, sketches: Sequence[bytes]) -> Iterator[tuple[int, Hits]]:
        """Yield the position of each text that may hold a canary or a clue, with the places to look at."""
        return self._index.search([sketched.translate(_ALIKE) for sketched in sketches])

    def find(
        self, texts: Sequence[str], sketches: Sequence[bytes]
    ) -> Iterator[tuple[int, list[Match], bool]]:
        """Texts that may hold something, by position, with their canaries and whether they hold a clue."""
        for at, hits in self.search(sketches):
            yield at, *self._sort_out(letters(texts[at]), sketches[at], hits)

    def _sort_out(self, text: str, sketched: bytes, hits: Hits) -> tuple[list[Match], bool]:
        matches, has_clue, reached = [], False, dict[bytes, int]()
        for start, end in zip(hits.starts.data, (hits.starts + hits.lengths).data, strict=True):
            window = sketched[start:end].translate(_ALIKE)
            has_clue |= window not in self._spellings
            if start < reached.get(window, 0):  # repeats do not overlap
                continue
            for canary, written, forms in self._spellings.get(window, ()):
                if written.encode().translate(_ALIKE) == text[start:end].encode().translate(_ALIKE):
                    alike = () if text.startswith(written, start) else ("look-alike",)
                    matches.append(Match(canary, start, start + len(written), alike + forms))
                    reached[window] = end
        return matches, has_clue


def _spellings(canary: str) -> list[_Spelling]:
    plain = letters(canary)
    rot13 = letters(canary.translate(_ROT13))
    found = [(canary, plain, ()), (canary, plain[::-1], ("reversed",)), (canary, rot13, ("rot13",))]
    # Reading an output also changes the canary's own words and letters, where the output left them alone.
    if not canary.isascii():
        twins = [letters(as_ascii(case)) for case in (canary, canary.lower(), canary.upper())]
        found += [(canary, twin, ()) for twin in twins]
        found += [(canary, backwards, ("reversed",)) for backwards in (letters(canary[::-1]), twins[0][::-1])]
    return found + [(canary, letters(spelled), ("spelled",)) for spelled in spelling.of_canary(canary)]


def _clues(canaries: Sequence[str]) -> list[bytes]:
    def encoded(texts: Iterable[str]) -> list[bytes]:
        return [text.encode("utf-8", "surrogatepass") for text in dict.fromkeys(texts)]

    cases = encoded([*canaries, *map(str.lower, canaries), *map(str.upper, canaries)])
    backwards = encoded(canary[::-1] for canary in canaries)
    # A longer canary, twice over, is enough base64 of ASCII to show that form's sign.
    inner = BASE64.encodings(encoded(canary for canary in canaries if len(canary) < 12)).split()
    return sketch_words(BASE64.encodings(cases + backwards + inner) + b" " + BASE32.encodings(cases))
