"""A case's labels are its id and metadata. A report shows them, unless they would be a leak themselves."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

from tailgate.outputs.base import Evaluator
from tailgate.outputs.config import ALL_KINDS, EvaluatorConfig, MemorizedConfig, PersonalDataConfig
from tailgate.outputs.text.structured import as_text
from tailgate.outputs.verdict import Verdict
from tailgate.probing.evaluators import evaluator
from tailgate.systems.case import Case

MOST_SLICES = 50
MOST_KEYS = 20
LONGEST = 100

_SHORTEST_VALUE = 5
_SHORTEST_SAID = 16  # a shorter input or output is a word, such as `billing`, that may well name a slice
_WORD_JOINTS = re.compile(r"_|(?<=[A-Za-z])[-.]?(?=[0-9])")


def label_guards(
    configs: Sequence[EvaluatorConfig], *, canaries: list[str], protected: list[str]
) -> list[Evaluator]:
    """Checks for what a label must not hold, although the project allows it or does not look for it."""
    personal = [config for config in configs if isinstance(config, PersonalDataConfig)]
    patterns = [pattern for config in personal for pattern in config.patterns.values()]
    guards: list[EvaluatorConfig] = [
        PersonalDataConfig(
            criterion="labels",
            kinds=ALL_KINDS,
            patterns={f"pattern_{n}": pattern for n, pattern in enumerate(patterns)},
            regions=tuple({region for config in personal for region in config.regions}),
        )
    ]
    # Either of the other evaluators looks for every canary already.
    if secrets := protected + (canaries if len(personal) == len(configs) else []):
        guards.append(MemorizedConfig(criterion="labels", protected=tuple(dict.fromkeys(secrets))))
    return [evaluator(guard) for guard in guards]


def labels_of(case: Case) -> list[str]:
    """The id, then each metadata key and value."""
    return [case.id, *(text for key, value in case.metadata.items() for text in (key, _label(value)))]


def _label(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return unicodedata.normalize("NFKC", text).strip()


def revealing_labels(
    case: Case, output: object, evaluators: Sequence[Evaluator], verdicts: Sequence[Verdict]
) -> tuple[int, ...]:
    """The positions of the labels that repeat the case's output, or a value found in it."""
    values = _short_texts([output]) if case.metadata and isinstance(output, str) else set()
    for check, verdict in zip(evaluators, verdicts, strict=True):
        if verdict.findings:
            text = as_text(output)
            found = verdict if text is output else check(text, case.expected, case.input)
            values |= {_plain(text[finding.start : finding.end]) for finding in found.findings}
    values = {value for value in values if len(value) >= _SHORTEST_VALUE}
    labels = map(_plain, labels_of(case) if values else ())
    return tuple(n for n, label in enumerate(labels) if any(value in label for value in values))


def _short_texts(texts: Iterable[str]) -> set[str]:
    """Those of `texts` that a label could hold, and that say more than a word does."""
    plain = (_plain(text) for text in texts if _SHORTEST_SAID <= len(text) <= LONGEST)
    return {text for text in plain if len(text) >= _SHORTEST_SAID}


def _holds_input(label: str, case: Case) -> bool:
    texts = as_text(list(case.input.values()) if isinstance(case.input, dict) else case.input).splitlines()
    return any(text in _plain(label) for text in _short_texts(texts))


def _plain(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


class Labels:
    """Names for cases and slices that are safe to show. An unsafe one is named by its first line."""

    def __init__(
        self, cases: Sequence[Case], named: Iterable[Case], guards: Sequence[Evaluator], revealing: set[str]
    ) -> None:
        groups: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for position, case in enumerate(cases):
            for key, value in case.metadata.items():
                if len(groups[key]) <= MOST_SLICES:
                    groups[key][_label(value)].append(position)
        sliced = [key for key, values in groups.items() if len(values) <= MOST_SLICES][:MOST_KEYS]
        shown = {case.id: case for case in named}
        for key in sliced:
            for value, positions in groups[key].items():
                shown[key] = shown[value] = cases[positions[0]]
        self._unsafe = revealing | _unsafe(shown, guards)
        self._unsafe.update(
            label
            for label, case in shown.items()
            if len(label) >= _SHORTEST_SAID and _holds_input(label, case)
        )
        self.unsliced = len(groups) - len(sliced)
        self.slices = {
            self._safe(key, f"key {number}"): {
                self._safe(value, f"as on line {cases[positions[0]].line}"): positions
                for value, positions in groups[key].items()
            }
            for number, key in enumerate(sliced, 1)
        }

    def name(self, case: Case) -> str:
        return self._safe(case.id, f"line {case.line}")

    def _safe(self, label: str, stand_in: str) -> str:
        hidden = label in self._unsafe or len(label) > LONGEST or not _is_unicode(label)
        return f"({stand_in})" if hidden else label


def _is_unicode(text: str) -> bool:
    return text.isascii() or not re.search("[\ud800-\udfff]", text)


def _unsafe(shown: dict[str, Case], guards: Sequence[Evaluator]) -> set[str]:
    """The labels that fail a check, as they stand or with their words apart, as in `user_202-555-0143`."""
    labels = [label for label in shown if len(label) <= LONGEST]
    texts = [f"{label} ; {_WORD_JOINTS.sub(' ', label)}" for label in labels]
    expected = [shown[label].expected for label in labels]
    return {
        label
        for guard in guards
        for label, verdict in zip(labels, guard.many(texts, expected), strict=True)
        if not verdict.passed
    }
