"""The runs that outputs share with protected strings, whichever of the two is escaped."""

import re
from collections.abc import Sequence

from tailgate.outputs.matching.exact import ExactRuns, Run
from tailgate.outputs.matching.sketched import Sketched
from tailgate.outputs.text.escapes import escaped_letters, unescaped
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
        escaped = escaped_letters(strings)
        self._numbers = [*range(len(strings)), *escaped] if escaped else None
        strings = [*strings, *(reading.text for reading in escaped.values())]
        self.finders = [ExactRuns(strings, min_length or DEFAULT_LENGTH)]
        if min_length is None:
            dense = [text if not text.isascii() and re.search(_DENSE, text) else "" for text in strings]
            if any(dense):
                self.finders.append(ExactRuns(dense, -(-DEFAULT_LENGTH // DENSE_WEIGHT)))

    def find(self, texts: Sequence[str] | Sketched) -> list[Run]:
        """Return the runs in `texts`. Some may lie within others."""
        batch = texts if isinstance(texts, Sketched) else Sketched(texts)
        runs = self.finders[0].find(batch)
        for finder in self.finders[1:]:
            found = finder.find(batch)
            runs += [run for run in found if weight(batch.texts[run[0]][run[4] : run[5]]) >= DEFAULT_LENGTH]
        return [(run[0], self._numbers[run[1]], *run[2:]) for run in runs] if self._numbers else runs


def weight(text: str) -> int:
    """Count the letters and digits of `text`, with `DENSE_WEIGHT` for each character of a dense script."""
    plain = letters(unescaped(text).text)
    return len(plain) + (DENSE_WEIGHT - 1) * len(re.findall(_DENSE, plain))
