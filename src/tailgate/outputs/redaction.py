"""The one redaction for every label, id, path and message that is shown or stored."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, cast

from tailgate.outputs.base import Evaluator
from tailgate.outputs.config import PersonalDataConfig
from tailgate.outputs.personal.evaluator import PersonalDataAbsent
from tailgate.outputs.text.reading import replaced, substituted
from tailgate.outputs.verdict import Finding, verdicts

if TYPE_CHECKING:
    from tailgate.outputs.memorized.evaluator import MemorizedAbsent
    from tailgate.outputs.memorized.runs import Protected

# The letters and digits in a row that give away part of a secret. Prose needs more than a code does.
PART_OF_CODE, PART_OF_PROSE = 8, 16
LONGEST_CODE = 64

_FEW_SEARCHES = 4
_WORD_JOINTS = r"_|(?<=[A-Za-z])[-.]?(?=[0-9])"  # as in `user_202-555-0143`
_UNPRINTABLE = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_CI_COMMAND = r"(?m:^\s*:(?=:))|#(?=#\[|#vso\[|#teamcity\[)"


class Redactor:
    """Masks personal data and secrets, what `evaluators` find or protect, and any part of `secrets`.

    Values that an evaluator allows are masked too.

    >>> Redactor(secrets=["C7TS-9R9A-3BV3-V1SG"])("ask jane@example.com for 3BV3-V1SG")
    'ask [email] for [protected]'
    """

    def __init__(self, evaluators: Iterable[Evaluator] = (), *, secrets: Iterable[str] = ()) -> None:
        self._checks: list[Evaluator] = [_all_kinds()]
        self._indexed: list[Protected] = []
        hidden = list(secrets)
        for check in evaluators:
            hidden += check.secrets()
            if isinstance(check, PersonalDataAbsent):
                self._checks.append(check.without_exceptions())
            elif check.type != "memorized_absent":  # the search for parts finds all that this one would
                self._checks.append(check)
            elif project := cast("MemorizedAbsent", check).project:
                self._indexed.append(project)
        self._secrets, self._searches = list(filter(None, hidden)), 0

    def __call__(self, text: str) -> str:
        """Return `text` masked, on one line."""
        return self.many([text])[0]

    def many(self, texts: Sequence[str]) -> list[str]:
        """Return each text masked, on one line. This is faster than a call for each."""
        return [_inert(re.sub("[\n\t]", " ", text)) for text in self._masked(texts)]

    def masked(self, text: str) -> str:
        """Return `text` masked, with its lines."""
        return _inert(self._masked([text])[0])

    def _masked(self, texts: Sequence[str]) -> list[str]:
        masked = list(texts)
        for row, verdict in enumerate(verdicts(len(texts), self._findings(texts))):
            if verdict.findings:
                ends = [0, *(finding.end for finding in verdict.findings)]
                pairs = zip(verdict.findings, ends, strict=False)
                masks = [((max(found.start, after), found.end), f"[{found.kind}]") for found, after in pairs]
                masked[row] = replaced(texts[row], masks).text
        return masked

    def _findings(self, texts: Sequence[str]) -> Iterator[tuple[int, Finding]]:
        # A space in front keeps a text that looks like a stream from being read as one, with other offsets.
        gaps = r"\A", rf"\A|{_WORD_JOINTS}"
        readings = [
            (row, substituted(text, gap, lambda _: " ")) for gap in gaps for row, text in enumerate(texts)
        ]
        for check in self._checks:
            checked = check.many([reading.text for _, reading in readings])
            for (row, reading), verdict in zip(readings, checked, strict=True):
                if verdict.error:
                    yield row, Finding("not shown", 0, len(texts[row]))
                for found in verdict.findings:
                    yield row, Finding(found.kind, *reading.origin(found.start, found.end))
        if self._secrets:
            for parts in self._codes, self._prose(texts):
                yield from (
                    (row, Finding("protected", start, end)) for row, *_, start, end in parts.find(texts)
                )

    @cached_property
    def _codes(self) -> "Protected":
        codes = [text for text in self._secrets if len(text) <= LONGEST_CODE and " " not in text]
        return _protected(codes, PART_OF_CODE)

    def _prose(self, texts: Sequence[str]) -> "Protected":
        """Indexing a training set is slow, so the first few searches pick what of it is near `texts`."""
        self._searches += 1
        if self._searches > _FEW_SEARCHES:
            return self._all_prose
        near = [text for source in self._sources for text in source.sharing(texts, PART_OF_PROSE)]
        return _protected(near, PART_OF_PROSE)

    @cached_property
    def _sources(self) -> list["Protected"]:
        others = set(self._secrets).difference(*(indexed.strings for indexed in self._indexed))
        return [*self._indexed, _protected(list(others), PART_OF_PROSE)]

    @cached_property
    def _all_prose(self) -> "Protected":
        return _protected(self._secrets, PART_OF_PROSE)


def redact(text: str) -> str:
    r"""Return `text` on one line with personal data and secrets masked, safe for a terminal or a CI log.

    >>> redact("::error::\nlogs/user_202-555-0143.jsonl")
    '?:error:: logs/user_[phone].jsonl'
    """
    return Redactor()(text)


@cache
def _all_kinds() -> Evaluator:
    return PersonalDataAbsent(PersonalDataConfig(criterion="redaction"))


def _protected(strings: Sequence[str], min_length: int) -> "Protected":
    from tailgate.outputs.memorized.runs import Protected  # imports numpy

    return Protected(strings, min_length)


def _inert(text: str) -> str:
    return re.sub(f"{_UNPRINTABLE}|{_CI_COMMAND}", "?", text)
