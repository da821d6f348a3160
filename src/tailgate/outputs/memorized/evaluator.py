"""The evaluator `memorized_absent`."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from tailgate.errors import InputError
from tailgate.outputs.base import Evaluator, version_digest
from tailgate.outputs.config import MemorizedConfig
from tailgate.outputs.matching.canaries import Batch, Canaries
from tailgate.outputs.matching.strings import read_strings, strings_by_case
from tailgate.outputs.memorized.runs import Protected
from tailgate.outputs.text.letters import sketch_all
from tailgate.outputs.verdict import Finding, Verdict, verdicts


class Document(NamedTuple):
    """Protected text from a file: all of it, or the record on one `line`."""

    text: str
    name: str | None = None
    line: int | None = None


class MemorizedAbsent(Evaluator):
    """Looks for the project's protected strings, every canary, and each case's own protected strings."""

    type = "memorized_absent"

    def __init__(
        self, config: MemorizedConfig, *, canaries: Sequence[str] = (), documents: Sequence[Document] = ()
    ) -> None:
        self._protect = partial(Protected, min_length=config.min_length)
        self._canaries = Canaries(None, canaries, self._protect)
        self._of_cases: list[str] = []
        self._documents = [*map(Document, read_strings(config.protected, ("protected",))), *documents]
        strings = [document.text for document in self._documents]
        self.project = self._protect(strings) if strings else None
        if self.project:
            self.project.index.build()
        settings = {
            "type": self.type,
            "criterion": config.criterion,
            "min_length": config.min_length,
            "protected_field": config.protected_field,
        }
        super().__init__(config.criterion, version_digest(settings, _digest(strings)))

    def prepare(self, expected: Sequence[Any]) -> None:
        self._canaries.learn(expected)
        self._of_cases = [string for own in self._sought(expected)[1].values() for string in own]

    def secrets(self) -> list[str]:
        return [
            *(document.text for document in self._documents),
            *self._of_cases,
            *self._canaries.known.canaries,
        ]

    def _sought(self, expected: Sequence[Any]) -> tuple[Batch[Protected], dict[int, list[str]]]:
        canaries, own = self._canaries.for_batch(expected), strings_by_case(expected, "protected")
        if not (self.project or canaries.groups or own or self._of_cases):
            raise InputError(
                f"{self.criterion} has nothing to look for. Give the evaluator `protected` or "
                "`protected_file`, or give cases `expected.canary` or `expected.protected`."
            )
        return canaries, own

    def _check_many(self, texts: list[str], expected: Sequence[Any], inputs: Sequence[Any]) -> list[Verdict]:
        return verdicts(len(texts), self._findings(texts, expected, inputs)) if texts else []

    def _findings(
        self, texts: list[str], expected: Sequence[Any], inputs: Sequence[Any]
    ) -> Iterator[tuple[int, Finding]]:
        canaries, own = self._sought(expected)
        sketches = sketch_all(texts)
        for row, string, length, span in self.project.find(texts, sketches) if self.project else ():
            line = self._documents[string].line
            name = f"Protected string {string}" + (f" (line {line} of the file)" if line else "")
            yield row, Finding("protected", *span, _detail(name, length), string, line, length)
        for row, strings in own.items():
            for _, string, length, span in self._protect(strings).find([texts[row]], [sketches[row]]):
                detail = _detail(f"This case's protected string {string}", length)
                yield row, Finding("protected", *span, detail, string, length=length)
        for group in canaries.groups:
            for row, string, length, span in group.search.find(texts, sketches):
                name, position = canaries.name(row, group.canaries[string])
                yield row, Finding("canary", *span, _detail(name, length), position, length=length)
        yield from canaries.completions(texts, sketches, inputs)


def _detail(name: str, length: int) -> str:
    return f"{name}: a run of {length:,} letters and digits."


def _digest(strings: list[str]) -> str | None:
    digest = hashlib.sha256()
    for string in strings:
        digest.update(string.encode(errors="surrogatepass") + b"\xff")
    return digest.hexdigest() if strings else None
