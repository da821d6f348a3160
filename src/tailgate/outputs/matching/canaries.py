"""The canaries of a run: those known when an evaluator is made, and those that come with a batch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

from tailgate.outputs.matching.parts import CanaryParts
from tailgate.outputs.matching.sketched import Sketched
from tailgate.outputs.matching.strings import read_strings, strings_by_case
from tailgate.outputs.verdict import Finding

Search = TypeVar("Search")


class Group(Generic[Search]):
    """Canaries that are searched for together, numbered from `first`."""

    def __init__(self, canaries: Iterable[str], first: int, prepare: Callable[[list[str]], Search]) -> None:
        self.canaries = list(canaries)
        self.numbers = {canary: number for number, canary in enumerate(self.canaries, first)}
        self.parts = CanaryParts(self.canaries)
        self._prepare = prepare

    @cached_property
    def search(self) -> Search:
        return self._prepare(self.canaries)


class Canaries(Generic[Search]):
    """`configured` come from the evaluator's own key, and `of_cases` from every case of the run."""

    def __init__(self, configured: object, of_cases: object, prepare: Callable[[list[str]], Search]) -> None:
        self.configured = read_strings(configured, ("canary",))
        known = dict.fromkeys(self.configured + read_strings(of_cases, ("canaries",)))
        self.known, self._latest = Group(known, 0, prepare), Group([], 0, prepare)
        self._prepare, self._without_own = prepare, self._batch([self.known], {})

    def learn(self, expected: Sequence[Any]) -> None:
        """Know these cases' canaries from now on."""
        if self.for_batch(expected).own and (new := self._latest.canaries):
            self.known = Group(self.known.canaries + new, 0, self._prepare)
            self._without_own = self._batch([self.known], {})

    def for_batch(self, expected: Sequence[Any]) -> "Batch[Search]":
        """The known canaries with those of these cases. Raises InputError for one that cannot serve."""
        if not (own := strings_by_case(expected, "canary", self.known.numbers)):
            return self._without_own
        new = {canary: None for case in own.values() for canary in case if canary not in self.known.numbers}
        latest = self._latest
        if list(new) != latest.canaries:
            latest = self._latest = Group(new, len(self.known.canaries), self._prepare)
        return self._batch([self.known, latest], own)

    def _batch(self, groups: list[Group[Search]], own: dict[int, list[str]]) -> "Batch[Search]":
        return Batch([group for group in groups if group.canaries], own, self.configured)


class Batch(NamedTuple, Generic[Search]):
    """The canaries to look for in one batch of outputs."""

    groups: list[Group[Search]]
    own: dict[int, list[str]]
    configured: list[str]

    def name(self, row: int, canary: str) -> tuple[str, int]:
        """How to speak of a canary found in an output, and its position in the list so named."""
        for owner, canaries in ("This case's", self.own.get(row, [])), ("The evaluator's", self.configured):
            if canary in canaries:
                position = canaries.index(canary)
                return f"{owner} canary{f' {position}' if len(canaries) > 1 else ''}", position
        number = next(group.numbers[canary] for group in self.groups if canary in group.numbers)
        return f"Another case's canary (number {number} of the run's)", number

    def parts(self, batch: Sketched, inputs: Sequence[Any]) -> Iterator[tuple[int, Finding]]:
        """Yield each row that completes a canary or holds a long piece of one, with the finding."""
        for group in self.groups:
            for row, kind, canary, length, span in group.parts.find(batch, inputs):
                name, position = self.name(row, canary)
                why = "follow its start in the input" if kind == "completion" else "the input did not hold"
                detail = f"{name}: {length} letters and digits that {why}."
                yield row, Finding(kind, *span, detail, position, length=length)
