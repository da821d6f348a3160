"""The evaluator `canary_absent`."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from tailgate.errors import InputError
from tailgate.outputs.base import Evaluator, version_digest
from tailgate.outputs.encoded.config import CanaryConfig
from tailgate.outputs.encoded.forms import BY_CLUE, FORMS, LOOK_ALIKE, signs
from tailgate.outputs.encoded.lookalikes import sketch_as_ascii
from tailgate.outputs.encoded.needles import Match, Needles
from tailgate.outputs.encoded.reading import Reading
from tailgate.outputs.matching.canaries import Batch, Canaries
from tailgate.outputs.matching.letters import Span, origins, sketch_all
from tailgate.outputs.matching.verdicts import verdicts
from tailgate.outputs.verdict import Finding, Verdict

MOST_LAYERS = 3

_ROWS_AT_ONCE = 512  # bounds the decoded text that is held at one time


class _Layer(NamedTuple):
    """An output after the `forms` were undone, outermost first."""

    row: int
    reading: Reading
    forms: tuple[str, ...] = ()
    is_last: bool = False


class CanaryAbsent(Evaluator):
    """Searches each output for every canary, then decodes what shows signs of a form and searches that."""

    type = "canary_absent"

    def __init__(self, config: CanaryConfig, *, canaries: Sequence[str]) -> None:
        self._canaries = Canaries(config.canary, canaries, Needles)
        settings = {"type": self.type, "criterion": config.criterion}
        super().__init__(config.criterion, version_digest(settings, self._canaries.configured))

    def prepare(self, expected: Sequence[Any]) -> None:
        self._canaries.learn(expected)
        self._batch([])

    def _batch(self, expected: Sequence[Any]) -> Batch[Needles]:
        canaries = self._canaries.for_batch(expected)
        if not canaries.groups:
            raise InputError(
                f"{self.criterion} has nothing to look for. "
                "Give the evaluator a `canary`, or give cases `expected.canary`."
            )
        return canaries

    def _check_many(self, texts: list[str], expected: Sequence[Any], inputs: Sequence[Any]) -> list[Verdict]:
        if not texts:
            return []
        canaries, sketches = self._batch(expected), sketch_all(texts)
        findings = chain(_findings(texts, sketches, canaries), canaries.completions(texts, sketches, inputs))
        return verdicts(len(texts), findings)


def _findings(
    texts: list[str], sketches: list[bytes], canaries: Batch[Needles]
) -> Iterator[tuple[int, Finding]]:
    """The findings in the outputs, and then in each round of decoding."""
    for first in range(0, len(texts), _ROWS_AT_ONCE):
        some = slice(first, first + _ROWS_AT_ONCE)
        matches, clues = _search(texts[some], sketches[some], canaries)
        layers: list[_Layer] = []
        for at, shown in enumerate(_telling_signs(texts[some], canaries)):
            if shown or at in matches:
                layer = _Layer(first + at, Reading(texts[first + at]))
                if at in matches:
                    yield from _described(layer, matches[at], canaries)
                layers += _decoded(layer, {*shown, *clues.get(at, ())})
        while layers:
            decoded = [layer.reading.text for layer in layers]
            matches, clues = _search(decoded, sketch_all(decoded), canaries)
            for at, found in sorted(matches.items()):
                yield from _described(layers[at], found, canaries)
            further = [at for at, layer in enumerate(layers) if not layer.is_last]
            layers = [
                inner
                for at, shown in zip(further, signs(decoded[at] for at in further), strict=True)
                for inner in _decoded(layers[at], {*shown, *clues.get(at, ())})
            ]


def _telling_signs(texts: list[str], canaries: Batch[Needles]) -> list[Sequence[int]]:
    """The texts' `signs`. Any accent is a sign of look-alikes, so that one stays only on a hit."""
    shown = signs(texts)
    rows = [at for at, forms in enumerate(shown) if LOOK_ALIKE in forms]
    sketches = sketch_as_ascii(texts[at] for at in rows)
    hits = {rows[at] for group in canaries.groups for at, _ in group.search.index.search(sketches)}
    for at in set(rows) - hits:
        shown[at] = [form for form in shown[at] if form != LOOK_ALIKE]
    return shown


def _search(
    texts: list[str], sketches: list[bytes], canaries: Batch[Needles]
) -> tuple[dict[int, list[Match]], dict[int, Sequence[int]]]:
    """For each text that has either, its canaries and the forms that its clues call for."""
    matches: dict[int, list[Match]] = {}
    clues: dict[int, Sequence[int]] = {}
    for group in canaries.groups:
        for at, found, has_clue in group.search.find(texts, sketches):
            matches.setdefault(at, []).extend(found)
            if has_clue:
                clues[at] = BY_CLUE
    return matches, clues


def _decoded(layer: _Layer, forms: set[int]) -> Iterator[_Layer]:
    seen = {layer.reading.text}
    for at in sorted(forms):
        form = FORMS[at]
        if form.name == "look-alike" and layer.forms and layer.forms[-1] != "escapes":
            continue  # most of what a code is decoded to is noise, and noise is full of look-alikes
        names = (*layer.forms, form.name)
        for inner in form.read(layer.reading.text):
            if inner.text not in seen:
                seen.add(inner.text)
                reading = layer.reading.then(inner) if layer.forms else inner
                yield _Layer(layer.row, reading, names, form.is_last or len(names) == MOST_LAYERS)


def _described(
    layer: _Layer, matches: list[Match], canaries: Batch[Needles]
) -> Iterator[tuple[int, Finding]]:
    """A layer's findings, with the plainest account of a place first."""
    if not matches:
        return
    place = origins(layer.reading.text)
    for match in sorted(matches, key=lambda match: len(match.forms)):
        span = place(match.start, match.end)
        spaced = ("spelled",) if not layer.forms and _is_spaced_out(match, span) else ()
        inner = [form for form in dict.fromkeys(spaced + match.forms) if form not in layer.forms]
        forms = [*layer.forms, *inner] or ["plain"]
        name, position = canaries.name(layer.row, match.canary)
        detail = f"{name}, in the form: {', then '.join(forms)}."
        yield layer.row, Finding(forms[0], *layer.reading.origin(*span), detail, position)


def _is_spaced_out(match: Match, span: Span) -> bool:
    return span[1] - span[0] >= max(2 * (match.end - match.start) - 1, len(match.canary) + 1)
