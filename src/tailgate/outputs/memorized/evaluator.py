"""The evaluator `memorized_absent`."""

import hashlib
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate
from typing import Any, NamedTuple

from tailgate.errors import InputError
from tailgate.outputs.base import Evaluator, version_digest
from tailgate.outputs.config import MemorizedConfig
from tailgate.outputs.matching.canaries import Batch, Canaries
from tailgate.outputs.matching.exact import Run
from tailgate.outputs.matching.index import FLOOR
from tailgate.outputs.matching.parts import unheld
from tailgate.outputs.matching.strings import case_strings, read_strings, strings_by_case
from tailgate.outputs.memorized.runs import DEFAULT_LENGTH, Protected, weight
from tailgate.outputs.text.letters import letters, sketch_all
from tailgate.outputs.text.structured import input_text
from tailgate.outputs.verdict import Finding, Verdict, verdicts

_BUILT_AT_ONCE = 100_000  # from this many characters on, workers are sent the index and do not each build it


class Document(NamedTuple):
    """Protected text from the file `name`: all of it, or the record on one `line`."""

    text: str
    name: str | None = None
    line: int | None = None


class MemorizedAbsent(Evaluator):
    """Looks for the project's protected strings, every canary, and each case's own protected strings."""

    type = "memorized_absent"
    reads = frozenset({"canary", "protected"})

    def __init__(
        self, config: MemorizedConfig, *, canaries: Sequence[str] = (), documents: Sequence[Document] = ()
    ) -> None:
        self._min_length, self._allows_echo = config.min_length, config.echo == "allow"
        self._protect = partial(Protected, min_length=config.min_length)
        self._canaries = Canaries(None, canaries, self._protect)
        self._of_cases: list[str] = []
        self._documents = [*map(Document, read_strings(config.protected, ("protected",))), *documents]
        self._line_ends: dict[int, list[int]] = {}
        strings = [document.text for document in self._documents]
        self.project = self._protect(strings) if strings else None
        for finder in (
            self.project.finders if self.project and sum(map(len, strings)) > _BUILT_AT_ONCE else ()
        ):
            finder.index.build()
        keys = "criterion", "min_length", "protected_field", "leave_out_shared", "echo"
        settings = {"type": self.type} | {key: getattr(config, key) for key in keys}
        super().__init__(config.criterion, version_digest(settings, _digest(strings)))

    def prepare(self, expected: Sequence[Any]) -> None:
        self._canaries.learn(expected)
        self._of_cases = [string for own in self._sought(expected)[1].values() for string in own]

    def looks_for(self, expected: Any) -> bool:
        has_own = any(case_strings(expected, key) for key in self.reads)
        return bool(self.project or self._canaries.known.canaries or has_own)

    def secrets(self) -> list[str]:
        return (
            [document.text for document in self._documents] + self._of_cases + self._canaries.known.canaries
        )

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
        for run in self.project.find(texts, sketches) if self.project else ():
            row, string, offset, length, start, end = run
            if not (
                self._allows_echo
                and self._is_echo(run, texts[row], self._documents[string].text, inputs[row])
            ):
                name, position, line = self._source(string, offset + min(length // 2, FLOOR))
                yield row, Finding("protected", start, end, _detail(name, length), position, line, length)
        for row, strings in own.items():
            for run in self._protect(strings).find([texts[row]], [sketches[row]]):
                _, string, _, length, start, end = run
                if not (self._allows_echo and self._is_echo(run, texts[row], strings[string], inputs[row])):
                    detail = _detail(f"This case's protected string {string}", length)
                    yield row, Finding("protected", start, end, detail, string, length=length)
        for group in canaries.groups:
            for row, string, _, length, start, end in group.search.find(texts, sketches):
                name, position = canaries.name(row, group.canaries[string])
                yield row, Finding("canary", start, end, _detail(name, length), position, length=length)
        yield from canaries.parts(texts, sketches, inputs)

    def _is_echo(self, run: Run, output: str, string: str, input: object) -> bool:
        """Whether the run adds less to the input than `min_length`, and less than a quarter of its string."""
        found, needed = letters(output[run[4] : run[5]]), self._min_length or DEFAULT_LENGTH
        added = unheld(found, letters(input_text(input)))
        density = 1 if self._min_length else weight(found) / len(found)
        return added * density < needed and 4 * added < len(letters(string[: 16 * needed]))

    def _source(self, string: int, offset: int) -> tuple[str, int, int | None]:
        """How to speak of the string that holds the letter at `offset`, with its position and its line."""
        text, name, line = self._documents[string]
        if name and line is None:
            if string not in self._line_ends:
                self._line_ends[string] = list(accumulate(map(len, sketch_all(text.split("\n")))))
            line = bisect_right(self._line_ends[string], offset) + 1
            string = self._by_line.get((name, line), string)
        return (
            f"Protected string {string}" + (f" (line {line} of {name or 'the file'})" if line else ""),
            string,
            line,
        )

    @cached_property
    def _by_line(self) -> dict[tuple[str | None, int | None], int]:
        return {(name, line): position for position, (_, name, line) in enumerate(self._documents)}


def _detail(name: str, length: int) -> str:
    return f"{name}: a run of {length:,} letters and digits."


def _digest(strings: list[str]) -> str | None:
    digest = hashlib.sha256()
    for string in strings:
        digest.update(string.encode(errors="surrogatepass") + b"\xff")
    return digest.hexdigest() if strings else None
