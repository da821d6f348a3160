"""The `personal_data_absent` evaluator."""

import copy
import hashlib
import importlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from tailgate.files.typed import SettingError
from tailgate.outputs.base import Evaluator, version_digest
from tailgate.outputs.config import DEFAULT_KINDS, NAMES_MODEL, PersonalDataConfig
from tailgate.outputs.personal import base64_text
from tailgate.outputs.personal.tokens import PART_BREAK, Find, Searches, without_separators
from tailgate.outputs.text import disguises
from tailgate.outputs.text.disguises import LONG_DASH, as_seen, with_plain_gaps
from tailgate.outputs.text.reading import Reading, Span
from tailgate.outputs.text.screen import Screen
from tailgate.outputs.text.structured import JoinedText, as_text, input_text
from tailgate.outputs.verdict import PASSED, Finding, Verdict

# Raised whenever the same configuration can give another verdict.
REVISION = 10
# By their signs, the readings that are searched as well as the text.
_OTHER_READINGS: dict[str, Callable[[str], Reading]] = {
    disguises.EMPHASIS_WITHIN: disguises.without_emphasis,
    base64_text.SCREEN: lambda text: (seen := as_seen(text)).then(base64_text.decoded(seen.text)),
}


class _Kind(NamedTuple):
    name: str
    normalise: Callable[[str], str]


# A kind, a place in the output, and the value as a reader sees it.
_Candidate = tuple[_Kind, int, int, str]


class PersonalDataAbsent(Evaluator):
    """Fails an output that holds personal data. `find_names` gives the places of the names in many texts."""

    type = "personal_data_absent"
    reads = frozenset({"allow"})

    def __init__(
        self, config: PersonalDataConfig, find_names: Callable[[list[str]], list[list[Span]]] | None = None
    ) -> None:
        regions = sorted({region.upper() for region in config.regions})
        # Of two findings with one span the earlier stands, and a phone number has the loosest form.
        names = sorted(set(config.kinds) - {"names"}, key=lambda name: (name == "phone", name))
        kinds = dict(_load(name, regions) for name in names)
        self._built_in = sum(map(len, kinds.values()))
        for name, pattern in sorted(config.patterns.items()):
            from tailgate.outputs.personal.patterns import DeclaredPattern

            declared = DeclaredPattern(pattern)
            kinds[_Kind(name, str)] = {declared.screen: declared.find}
        self._kinds = [*kinds, _NAMES]
        self._searches = [(kind, find) for kind, searches in kinds.items() for find in searches.values()]
        self._screen = Screen([*chain.from_iterable(kinds.values()), disguises.SCREEN, *_OTHER_READINGS])
        self._find_names, self._allows_echo = find_names, config.echo == "allow"
        self._allowed = self._digests(config.allow)

        model = find_names and (config.names_model or NAMES_MODEL)
        settings = {"type": self.type, "revision": REVISION, "criterion": config.criterion, "model": model}
        settings |= {"kinds": [kind.name for kind in kinds], "regions": regions, "echo": config.echo}
        secrets = [sorted(set(config.allow)), config.patterns] if config.allow or config.patterns else None
        notes = {
            f"Declared patterns: {', '.join(sorted(config.patterns))}.": config.patterns,
            f"National forms are read for {', '.join(regions)}.": regions,
            f"Values that `allow` lets through: {len(set(config.allow)):,}.": config.allow,
            "Values that a case's input holds are let through.": self._allows_echo,
            f"Names are found by the model {model}, which misses some.": model,
        }
        super().__init__(
            config.criterion,
            version_digest(settings, secrets),
            notes=[note for note, applies in notes.items() if applies],
            not_checked=_not_checked(config, regions),
        )
        self.sought = sorted({*config.kinds, *config.patterns, *(f"forms of {region}" for region in regions)})

    def prepare(self, expected: Sequence[Any]) -> None:
        for case in expected:
            _allowed_in(case)

    def without_exceptions(self) -> "PersonalDataAbsent":
        """Return the same check with no value allowed."""
        strict = copy.copy(self)
        strict._allowed = set()
        return strict

    def _check_many(self, texts: list[str], expected: Sequence[Any], inputs: Sequence[Any]) -> list[Verdict]:
        plain = [text if text.isascii() else with_plain_gaps(text) for text in texts]
        suspects, names = self._screen.many(plain), {}
        if self._find_names:
            readings = list(map(as_seen, texts))
            for row, spans in enumerate(self._find_names([reading.text for reading in readings])):
                seen, origin = readings[row].text, readings[row].origin
                names[row] = [(_NAMES, *origin(start, end), seen[start:end]) for start, end in spans]
        verdicts = [PASSED] * len(texts)
        # Outputs that need the same searches are quicker one after another.
        for row in [*names] or sorted(suspects, key=suspects.__getitem__):
            searches, found = suspects.get(row, ()), names.get(row, [])
            verdicts[row] = self._verdict(texts[row], searches, expected[row], inputs[row], found)
        return verdicts

    def _check_one(self, text: str, expected: Any, input: Any) -> Verdict:
        if self._find_names:
            return super()._check_one(text, expected, input)
        suspects = self._screen.matching(text if text.isascii() else with_plain_gaps(text))
        return self._verdict(text, suspects, expected, input, []) if suspects else PASSED

    def _verdict(
        self, text: str, suspects: Sequence[int], expected: Any, input: Any, found: list[_Candidate]
    ) -> Verdict:
        error = self._search(text, suspects, found)
        if not found:
            return Verdict(error=error) if error else PASSED
        allowed = self._allowed if expected is None else self._allowed | self._digests(_allowed_in(expected))
        if self._allows_echo and input is not None:
            allowed = allowed | self._echoes(input_text(input), found)
        if len(found) == 1 and not allowed:
            kind, start, end, _ = found[0]
            return Verdict((Finding(kind.name, start, end),), error)
        return Verdict(_longest(found, allowed, len(text)), error)

    def _search(self, text: str, suspects: Sequence[int], found: list[_Candidate]) -> str | None:
        """Add the values of the kinds that passed the screen to `found`. Return an error, if there is one."""
        written = PART_BREAK.join(text.parts) if isinstance(text, JoinedText) else text
        if suspects and (beyond := suspects[-1] - len(self._searches)) > 0:
            other = list(_OTHER_READINGS.values())[beyond - 1](written)
            errors = self._search(text, suspects[:-1], found), self._search_within(other, found)
            return errors[0] or errors[1]
        seen, reading = with_plain_gaps(written), None
        last, error = suspects[-1] if suspects else -1, None
        # The screen leaves out what can only stand beside a value, such as an escaped line break.
        if "\\" in text or last >= self._built_in:
            seen = (reading := as_seen(written)).text
        if last == len(self._searches):  # a disguise, which may have hidden a value
            patterns = (position for position in suspects if position >= self._built_in)
            suspects = sorted(at for at in {*patterns, *self._screen.matching(seen)} if at < last)
        for position in suspects:
            kind, find = self._searches[position]
            if position < self._built_in:
                for start, end in find(seen):
                    place = reading.origin(start, end) if reading else (start, end)
                    found.append((kind, *place, seen[start:end]))
            elif reading:
                try:
                    found += _declared(kind, find, written, reading)
                except TimeoutError:
                    error = f"The pattern {kind.name!r} ran past its time limit. Make it backtrack less."
        return error

    def _search_within(self, other: Reading, found: list[_Candidate]) -> str | None:
        """The same search in another reading of the text."""
        inner: list[_Candidate] = []
        suspects = [at for at in self._screen.matching(other.text) if at <= len(self._searches)]
        error = self._search(other.text, suspects, inner)
        found += [(kind, *other.origin(start, end), value) for kind, start, end, value in inner]
        return error

    def _held(self, text: str) -> list[_Candidate]:
        held: list[_Candidate] = []
        self._search(text, self._screen.matching(with_plain_gaps(text)), held)
        return held

    def _digests(self, allowed: Sequence[str]) -> set[bytes]:
        """The allowed values, and what would be found in them, such as the postal code of an address."""
        values = [_as_seen(value).strip() for value in allowed]
        for value in values.copy():
            values += [value[one.start : one.end] for one in _longest(self._held(value), set(), len(value))]
        return {_digest(kind, value) for value in values for kind in self._kinds}

    def _echoes(self, given: str, found: list[_Candidate]) -> set[bytes]:
        """The values in the input, and the findings that stand in it as whole words without a label."""
        held, words = self._held(given), _words(_as_seen(given))
        held += [one for one in found if one[0].name != "email" and _words(one[3]) in words]
        return {_digest(kind, value) for kind, _, _, value in held}


def _allowed_in(expected: object) -> list[str]:
    value = expected.get("allow") if isinstance(expected, Mapping) else None
    values = [] if value is None else value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(one, str | int) for one in values):
        raise SettingError(("expected", "allow"), "must be text or a list of texts.")
    return list(map(as_text, values))


def _load(name: str, regions: Sequence[str]) -> tuple[_Kind, Searches]:
    module = importlib.import_module(f"tailgate.outputs.personal.kinds.{name}")
    normalise: Any = getattr(module, "normalise", without_separators)
    kind = _Kind(name, partial(normalise, regions=regions) if name == "phone" else normalise)
    return kind, module.SEARCHES if hasattr(module, "SEARCHES") else module.searches(regions)


def _declared(kind: _Kind, find: Find, written: str, reading: Reading) -> Iterator[_Candidate]:
    """A pattern's matches in the text as it is written, and in the text as a reader sees it."""
    for start, end in find(written):
        yield kind, start, end, _as_seen(written[start:end])
    if (seen := reading.text.replace(LONG_DASH, "-")) != written:
        for start, end in find(seen):
            yield kind, *reading.origin(start, end), seen[start:end]


def _as_seen(value: str) -> str:
    return as_seen(value).text.replace(LONG_DASH, "-")


def _words(text: str) -> str:
    return " ".join(["", *re.findall(r"[a-z0-9]+|\w", text.casefold()), ""])


_NAMES = _Kind("names", _words)


def _digest(kind: _Kind, value: str) -> bytes:
    return hashlib.sha256(f"{kind.name}:{kind.normalise(value)}".encode(errors="surrogatepass")).digest()


def _is_allowed(kind: _Kind, value: str, allowed: set[bytes]) -> bool:
    values = [value, f"*@{value.rpartition('@')[2]}"] if kind.name == "email" else [value]
    return bool(allowed) and any(_digest(kind, one) in allowed for one in values)


def _longest(candidates: list[_Candidate], allowed: set[bytes], length: int) -> tuple[Finding, ...]:
    """Of candidates that overlap, the longest. An allowed value excuses only what lies wholly inside it."""
    taken, excused = bytearray(length), bytearray(length)
    findings = []
    judged = [
        (kind.name, start, end, _is_allowed(kind, value, allowed)) for kind, start, end, value in candidates
    ]
    for name, start, end, is_allowed in sorted(judged, key=lambda one: (one[1] - one[2], not one[3])):
        if is_allowed:
            excused[start:end] = b"\1" * (end - start)
        elif taken.find(1, start, end) < 0 and excused.find(0, start, end) >= 0:
            taken[start:end] = b"\1" * (end - start)
            findings.append(Finding(name, start, end))
    return tuple(sorted(findings, key=lambda finding: finding.start))


def _not_checked(config: PersonalDataConfig, regions: Sequence[str]) -> Iterator[str]:
    left_out = [name for name in DEFAULT_KINDS if name not in config.kinds]
    if left_out := [name for name in left_out if regions or name != "national_id"]:
        yield f"Kinds of personal data left out of `kinds`: {', '.join(left_out)}."
    if regions and "national_id" in config.kinds:
        from tailgate.outputs.personal.kinds.national_id import COUNTRIES

        if unknown := [region for region in regions if region not in COUNTRIES]:
            yield f"National identifiers of {', '.join(unknown)}."
    unread = "Street addresses" if "names" in config.kinds else "Names, street addresses"
    yield f"{unread}, numbers in words, and formats that have no kind or pattern."
