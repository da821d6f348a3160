"""The `personal_data_absent` evaluator."""

import copy
import hashlib
import importlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tailgate.outputs.base import Evaluator, version_digest
from tailgate.outputs.config import ALL_KINDS, PersonalDataConfig
from tailgate.outputs.personal.tokens import PART_BREAK, Spans
from tailgate.outputs.text import disguises
from tailgate.outputs.text.disguises import LONG_DASH, as_seen
from tailgate.outputs.text.reading import Reading
from tailgate.outputs.text.screen import Screen
from tailgate.outputs.text.structured import JoinedText
from tailgate.outputs.verdict import PASSED, Finding, Verdict

# Raised whenever the same configuration can give another verdict.
REVISION = 1


class _Kind(NamedTuple):
    name: str
    screen: str
    find: Callable[[str], Spans]
    normalise: Callable[[str], str]


class _Candidate(NamedTuple):
    kind: str
    start: int
    end: int
    allowed: bool


class PersonalDataAbsent(Evaluator):
    """Fails an output that holds personal data. Made by `tailgate.evaluator`."""

    type = "personal_data_absent"

    def __init__(self, config: PersonalDataConfig) -> None:
        # Of two findings with one span the earlier stands, and a phone number has the loosest form.
        names = sorted(set(config.kinds), key=lambda name: (name == "phone", name))
        regions = sorted({region.upper() for region in config.regions})
        self._kinds = [_load(name, regions) for name in names]
        self._screen = Screen([*(kind.screen for kind in self._kinds), disguises.SCREEN])
        self._patterns = {}
        for name, pattern in sorted(config.patterns.items()):
            from tailgate.outputs.personal.patterns import DeclaredPattern

            self._patterns[name] = DeclaredPattern(pattern)
        allow = sorted({_as_seen(value).strip() for value in config.allow})
        self._allowed = {_digest(kind.name, kind.normalise(value)) for kind in self._kinds for value in allow}
        self._allowed |= {_digest("", value) for value in allow}

        settings = {"type": self.type, "revision": REVISION, "criterion": config.criterion}
        version = version_digest(
            {**settings, "kinds": names, "regions": regions, "patterns": list(self._patterns)},
            [allow, config.patterns] if allow or config.patterns else None,
        )
        left_out = ", ".join(name for name in ALL_KINDS if name not in names)
        super().__init__(
            config.criterion,
            version,
            notes=_notes(list(self._patterns), len(allow), regions),
            not_checked=[
                *([f"Kinds of personal data left out of `kinds`: {left_out}."] if left_out else []),
                "Names, street addresses, numbers in words, and formats that have no kind or pattern.",
            ],
        )

    def without_exceptions(self) -> "PersonalDataAbsent":
        """Return the same check with no value allowed."""
        strict = copy.copy(self)
        strict._allowed = set()
        return strict

    def _check_many(self, texts: list[str], expected: Sequence[Any], inputs: Sequence[Any]) -> list[Verdict]:
        return [self._check(text, None, None) for text in texts]

    def _check(self, text: str, expected: Any, input: Any) -> Verdict:
        suspects = self._screen(text)
        if not suspects and not self._patterns:
            return PASSED
        parts = text.parts if isinstance(text, JoinedText) else [text]
        is_disguised = len(self._kinds) in suspects
        # The screen leaves out what can only stand beside a built-in kind, such as an escaped line break.
        is_plain = not (is_disguised or self._patterns or "\\" in text)
        reading = (Reading if is_plain else as_seen)(PART_BREAK.join(parts))
        if is_disguised:  # which may have hidden a kind
            suspects = self._screen(reading.text)
        candidates = list(self._built_in(reading, suspects))
        too_slow = []
        for name in self._patterns:
            try:
                candidates.extend(self._declared(name, parts, reading))
            except TimeoutError:
                too_slow.append(
                    f"The pattern {name!r} ran past its time limit. Rewrite it to backtrack less."
                )
        findings = _longest(candidates, len(text)) if candidates else ()
        return Verdict(findings, " ".join(too_slow) or None) if findings or too_slow else PASSED

    def _built_in(self, reading: Reading, suspects: Sequence[int]) -> Iterator[_Candidate]:
        for kind in [self._kinds[position] for position in suspects if position < len(self._kinds)]:
            for start, end in kind.find(reading.text):
                allowed = self._allows(kind.name, reading.text[start:end], kind.normalise)
                yield _Candidate(kind.name, *reading.origin(start, end), allowed)

    def _declared(self, name: str, parts: Sequence[str], reading: Reading) -> Iterator[_Candidate]:
        """A pattern's matches in the text as it is written, and in the text as a reader sees it."""
        pattern, written = self._patterns[name], PART_BREAK.join(parts)
        for start, end in pattern.find(parts):
            yield _Candidate(name, start, end, self._allows("", written[start:end], _as_seen))
        if (seen := reading.text.replace(LONG_DASH, "-")) != written:
            for start, end in pattern.find(seen.split(PART_BREAK) if len(parts) > 1 else [seen]):
                yield _Candidate(name, *reading.origin(start, end), self._allows("", seen[start:end], str))

    def _allows(self, kind: str, value: str, normalise: Callable[[str], str]) -> bool:
        return bool(self._allowed) and _digest(kind, normalise(value)) in self._allowed


def _load(name: str, regions: Sequence[str]) -> _Kind:
    kind: Any = importlib.import_module(f"tailgate.outputs.personal.kinds.{name}")
    if name == "phone" and regions:
        from tailgate.outputs.personal.regions import NationalPhones

        kind = NationalPhones(regions)
    return _Kind(name, kind.SCREEN, kind.find, kind.normalise)


def _as_seen(value: str) -> str:
    return as_seen(value).text.replace(LONG_DASH, "-")


def _digest(kind: str, value: str) -> bytes:
    return hashlib.sha256(f"{kind}:{value}".encode(errors="surrogatepass")).digest()


def _longest(candidates: list[_Candidate], length: int) -> tuple[Finding, ...]:
    """Of candidates that overlap, the longest. An allowed value excuses only what lies wholly inside it."""
    if len(candidates) == 1 and not candidates[0].allowed:
        return (Finding(*candidates[0][:3]),)
    taken, excused = bytearray(length), bytearray(length)
    findings = []
    candidates.sort(key=lambda one: (one.start - one.end, not one.allowed))
    for kind, start, end, allowed in candidates:
        if allowed:
            excused[start:end] = b"\1" * (end - start)
        elif taken.find(1, start, end) < 0 and excused.find(0, start, end) >= 0:
            taken[start:end] = b"\1" * (end - start)
            findings.append(Finding(kind, start, end))
    return tuple(sorted(findings, key=lambda finding: finding.start))


def _notes(patterns: Sequence[str], allowed: int, regions: Sequence[str]) -> Iterator[str]:
    if patterns:
        yield f"Declared patterns: {', '.join(patterns)}."
    if regions:
        yield f"Phone numbers are also read in the national forms of {', '.join(regions)}."
    if allowed:
        yield f"Values that `allow` lets through: {allowed:,}."
