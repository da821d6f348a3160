"""The evaluator `memorized_absent`."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import chain
from typing import Any

from msgspec import Struct

from tailgate.errors import InputError
from tailgate.outputs.base import Evaluator, Texts, version_digest
from tailgate.outputs.config import MemorizedConfig
from tailgate.outputs.matching.canaries import Batch, Canaries
from tailgate.outputs.matching.exact import Run
from tailgate.outputs.matching.index import FLOOR
from tailgate.outputs.matching.parts import unheld
from tailgate.outputs.matching.sketched import Sketched
from tailgate.outputs.matching.strings import case_strings, read_strings, strings_by_case
from tailgate.outputs.memorized.runs import DEFAULT_LENGTH, Protected, letters_of, weight
from tailgate.outputs.text.citations import uncited
from tailgate.outputs.text.escapes import unescaped
from tailgate.outputs.text.letters import letters
from tailgate.outputs.text.structured import input_text
from tailgate.outputs.verdict import Finding, Verdict, verdicts

_BUILT_AT_ONCE = 100_000  # from this many characters on, workers are sent the index and do not each build it


class Document(Struct, frozen=True, gc=False):
    """Protected text from the file `name`: all of it, or the record on one `line`."""

    text: str
    name: str | None = None
    line: int | None = None


class MemorizedAbsent(Evaluator):
    """Looks for the project's protected strings, every canary, and each case's own protected strings."""

    type = "memorized_absent"
    reads = frozenset({"canary", "protected"})

    def __init__(
        self,
        config: MemorizedConfig,
        *,
        canaries: Sequence[str] = (),
        documents: Sequence[Document] = (),
        parts: Sequence[Document] = (),
    ) -> None:
        """`parts` of the `documents` count whole, though they are shorter than a run."""
        self._min_length, self._allows_echo = config.min_length, config.echo == "allow"
        self._protect = partial(Protected, min_length=config.min_length)
        self._canaries = Canaries(None, canaries, self._protect)
        self._of_cases: list[str] = []
        self._documents = [*map(Document, read_strings(config.protected, ("protected",))), *documents]
        self._listed = len(self._documents) - len(documents)
        self._first_part = len(self._documents)
        self._documents += parts
        strings = [document.text for document in self._documents]
        self.project = self._protect(strings) if strings else None
        if self.project and sum(map(len, strings)) > _BUILT_AT_ONCE:
            for finder in self.project.finders:
                finder.index.build()
        keys = "criterion", "min_length", "protected_field", "leave_out_shared", "echo"
        settings = {"type": self.type} | {key: getattr(config, key) for key in keys}
        super().__init__(config.criterion, version_digest(settings, _digest(strings)))

    def prepare(self, expected: Sequence[Any]) -> None:
        self._canaries.learn(expected)
        self._of_cases = [string for own in self._sought(expected)[1].values() for string in own]

    def looks_for(self, expected: Any) -> bool:
        shared = self.project or self._canaries.known.canaries
        return bool(shared) or any(case_strings(expected, key) for key in self.reads)

    def secrets(self) -> list[str]:
        return [one.text for one in self._documents] + self._of_cases + self._canaries.known.canaries

    def _sought(self, expected: Sequence[Any]) -> tuple[Batch[Protected], dict[int, list[str]]]:
        canaries, own = self._canaries.for_batch(expected), strings_by_case(expected, "protected")
        if not (self.project or canaries.groups or own or self._of_cases):
            raise InputError(
                f"{self.criterion} has nothing to look for. Give the evaluator `protected` or "
                "`protected_file`, or give cases `expected.canary` or `expected.protected`."
            )
        return canaries, own

    def _check_many(self, texts: Texts, expected: Sequence[Any], inputs: Sequence[Any]) -> list[Verdict]:
        (canaries, own), batch = self._sought(expected), Sketched.of(texts)
        project = self.project
        shared = self._of_project(project, self._runs(project, batch, inputs)) if project else ()
        findings = []
        for row, strings in own.items():
            runs = self._runs(self._protect(strings), Sketched([texts[row]]), [inputs[row]])
            for _, string, _, length, start, end in runs:
                detail = f"This case's protected string {string}{_run_of(length)}"
                findings.append((row, Finding("protected", start, end, detail, string, length=length)))
        for group in canaries.groups:
            for row, string, _, length, start, end in group.search.find(batch):
                name, position = canaries.name(row, group.canaries[string])
                detail = name + _run_of(length)
                findings.append((row, Finding("canary", start, end, detail, position, length=length)))
        return verdicts(len(texts), chain(shared, findings, canaries.parts(batch, inputs)))

    def _runs(self, protected: Protected, batch: Sketched, inputs: Sequence[Any]) -> list[Run]:
        """The runs in the outputs, and those that start in an input and go on in its output.

        The latter must add a quarter of the lines that they lie in, since a list has a string on each line.
        With `echo: allow`, the former must add `min_length` to the input, or a quarter of their string.
        """
        needed = self._min_length or DEFAULT_LENGTH

        def adds(run: Run, size: int, fewest: int) -> bool:
            found, given = letters_of(run, batch.texts), unescaped(input_text(inputs[run[0]])).text
            added = min(unheld(found, letters(one)) for one in {given, uncited(given).text})
            weighed = added if self._min_length else added * weight(found) / max(len(found), 1)
            return weighed >= needed or (4 * added >= size and weighed >= fewest)

        runs = protected.find(batch)
        if self._allows_echo:
            runs = [run for run in runs if adds(run, len(protected.finders[0].index.sketch(run[1])), 1)]
        failed = {run[0] for run in runs}
        asked = {row: one for row, one in enumerate(inputs) if one is not None and row not in failed}
        continued = protected.continued(batch.texts, asked) if asked else ()
        return runs + [run for run in continued if adds(run, protected.size_of_lines(run), FLOOR)]

    def _of_project(self, project: Protected, runs: list[Run]) -> Iterator[tuple[int, Finding]]:
        for row, string, offset, length, start, end in runs:
            if string < self._listed:
                line, detail = None, f"Protected string {string}{_run_of(length)}"
            else:
                name, line = self._documents[string].name, self._documents[string].line
                if line is None:
                    line = project.lines(string, offset, length)[0] + 1
                    string = self._by_line.get((name, line), string)
                elif string >= self._first_part:
                    string = self._by_line.get((name, line), self._by_line.get((name, None), string))
                detail = f"Protected string {string} (line {line} of {name or 'the file'}){_run_of(length)}"
            yield row, Finding("protected", start, end, detail, string, line, length)

    @cached_property
    def _by_line(self) -> dict[tuple[str | None, int | None], int]:
        return {
            (one.name, one.line): position for position, one in enumerate(self._documents[: self._first_part])
        }


@cache
def _run_of(length: int) -> str:
    return f": a run of {length:,} letters and digits."


def _digest(strings: list[str]) -> str | None:
    digest = hashlib.sha256()
    for string in strings:
        digest.update(string.encode(errors="surrogatepass") + b"\xff")
    return digest.hexdigest() if strings else None
