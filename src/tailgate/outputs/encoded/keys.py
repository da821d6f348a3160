"""Finding known keys, in every form in which a canary is found."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from tailgate.outputs.base import Evaluator, Texts
from tailgate.outputs.config import CanaryConfig
from tailgate.outputs.encoded.evaluator import CanaryAbsent
from tailgate.outputs.matching.index import FLOOR
from tailgate.outputs.text.letters import sketch
from tailgate.outputs.verdict import Finding, Verdict, verdicts

_DETAIL = "A key that the project gives the system."


class KeysAbsent(Evaluator):
    """Finds each whole key as the kind `secret`. A short one counts only as it is written."""

    type = "keys_absent"

    def __init__(self, keys: Sequence[str]) -> None:
        super().__init__("keys", "")
        self._long = tuple(key for key in keys if len(sketch(key)) >= FLOOR)
        self._short = [re.compile(rf"(?<!\w){re.escape(key)}(?!\w)") for key in {*keys} - {*self._long}]
        self._search = CanaryAbsent(CanaryConfig(criterion="keys", canary=self._long)) if self._long else None

    def secrets(self) -> tuple[str, ...]:
        return self._long

    def _check_many(self, texts: Texts, expected: Sequence[Any], inputs: Sequence[Any]) -> list[Verdict]:
        return verdicts(len(texts), self._findings(texts))

    def _findings(self, texts: Texts) -> Iterator[tuple[int, Finding]]:
        nothing = [None] * len(texts)
        checked = self._search._check_many(texts, nothing, nothing) if self._search else []
        for row, verdict in enumerate(checked):
            whole = (found for found in verdict.findings if found.kind != "part")  # a part may be words
            yield from ((row, Finding("secret", found.start, found.end, _DETAIL)) for found in whole)
        for key, (row, text) in product(self._short, enumerate(texts)):
            yield from ((row, Finding("secret", *found.span(), _DETAIL)) for found in key.finditer(text))
