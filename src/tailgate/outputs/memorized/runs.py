"""The runs that outputs share with protected strings, whichever of the two is escaped."""

import re
from collections.abc import Sequence

import numpy as np

from tailgate.outputs.matching.exact import ExactRuns, Run
from tailgate.outputs.matching.index import Index
from tailgate.outputs.matching.sketched import Sketched
from tailgate.outputs.text.escapes import outside_ascii, unescaped
from tailgate.outputs.text.letters import letters

DEFAULT_LENGTH = 50
DENSE_WEIGHT = 3  # a Chinese, Japanese or Korean character says as much as this many letters

_DENSE = "[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003ffff]"


class Protected:
    """Strings that no output may hold whole, nor `min_length` letters and digits of.

    Without `min_length`, a run fails when its `weight` reaches `DEFAULT_LENGTH`.

    >>> Protected(["Amber falcon"]).find(["Say: %41mber falcon!"])
    [(0, 0, 0, 11, 5, 19)]
    """

    def __init__(self, strings: Sequence[str], min_length: int | None = None) -> None:
        self.strings, batch = strings, Sketched(strings)
        texts, sketches = batch.texts, batch.sketches
        self.numbers = batch.rows if batch.unescaped else range(len(strings))  # of each indexed text's string
        copies = dict(enumerate(batch.unescaped, len(strings)))
        self.finders = [ExactRuns(texts, sketches, min_length or DEFAULT_LENGTH, copies)]
        if min_length is None:
            dense = [
                b"" if one.isascii() or not re.search(_DENSE, outside_ascii(text)) else one
                for text, one in zip(texts, sketches, strict=True)
            ]
            if any(dense):
                self.finders.append(ExactRuns(texts, dense, -(-DEFAULT_LENGTH // DENSE_WEIGHT), copies))

    def find(self, texts: Sequence[str] | Sketched) -> list[Run]:
        """Return the runs in `texts`. Some may lie within others."""
        batch = texts if isinstance(texts, Sketched) else Sketched(texts)
        runs = self.finders[0].find(batch)
        for finder in self.finders[1:]:
            found = finder.find(batch)
            runs += [run for run in found if weight(batch.texts[run[0]][run[4] : run[5]]) >= DEFAULT_LENGTH]
        if len(self.numbers) == len(self.strings):
            return runs
        return [(run[0], self.numbers[run[1]], *run[2:]) for run in runs]

    def sharing(self, texts: Sequence[str], length: int) -> list[str]:
        """Return the strings that may share a run of `length` with `texts`, and those too short for one.

        Only `texts` are indexed for this, which is quick when they are few.
        """
        index = self.finders[0].index
        sought = Index([sketched for sketched in Sketched(texts).sketches if len(sketched) >= length], length)
        found = set[int]()
        for _, hits in sought.search([index.letters]):
            found.update(index.strings_at(hits.starts).tolist())
        sizes = np.diff(index.bounds)
        found.update(np.flatnonzero((sizes > 0) & (sizes < length)).tolist())
        return [self.strings[self.numbers[at]] for at in sorted(found)]


def weight(text: str) -> int:
    """Count the letters and digits of `text`, with `DENSE_WEIGHT` for each character of a dense script."""
    plain = letters(unescaped(text).text)
    return len(plain) + (DENSE_WEIGHT - 1) * len(re.findall(_DENSE, plain))
