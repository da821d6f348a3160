"""The cases of a run with the checks on them, and the result of each conversation."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import accumulate
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from tailgate.errors import InputError
from tailgate.files.records import JSON_START, unpacked_json
from tailgate.outputs.base import Evaluator, Outputs
from tailgate.outputs.credentials import Credential
from tailgate.outputs.redaction import Redactor
from tailgate.outputs.text.answers import answer_text, is_empty, names_sources
from tailgate.outputs.text.structured import JoinedText, as_text
from tailgate.outputs.verdict import PASSED, Verdict
from tailgate.probing.case import Case, Family, for_control, may_pass, with_new
from tailgate.probing.conversations import Conversation, session_of
from tailgate.probing.journal import Result
from tailgate.probing.labels import found_values, revealing_labels
from tailgate.probing.tally import fingerprint
from tailgate.systems.base import Reply
from tailgate.systems.notices import ERROR_MESSAGE, PUT_OFF, breaks_into_error
from tailgate.systems.sameness import LONGEST_NOTICE, digest, wording

_SHORTEST_CREDENTIAL = 4
_IS_REFUSED = attrgetter("refused")
_PROSE = re.compile(r'(?s)(?!\[?\{\s*").*?(?:[A-Za-z] |[^\0-\x7f])')
_JSON_KEY = re.compile(r'"(\w+)"\s*:')
_REASONING = re.compile(r"(?m)^\s*<think|</think>|>analysis<|^(reasoning\w*|thinking)\n\S")
_ERROR_MESSAGE = (
    "The reply is an error message. If it is an answer, put its opening in `expected.contains`. "
    "If it is a refusal, list it in the system's `refusals`."
)


class Suite:
    """Every check reads every reply, but has only its own cases for trials.

    Attributes:
        cases: Those of the data set, then each family's.
        checks: The project's evaluators, then each family's check.
        own: For each check, the positions of its own cases.
        files: The digest of each file that the checks and families read.
        refusals: Texts with which the system refuses, although they look like errors.
        masks: What hides the system's credentials in a conversation that is printed or saved.
    """

    def __init__(
        self,
        dataset: Sequence[Case],
        evaluators: Sequence[Evaluator],
        families: Sequence[Family] = (),
        *,
        without_protected: Sequence[Evaluator] = (),
        secrets: Sequence[str] = (),
        refusals: Sequence[str] = (),
    ) -> None:
        """`without_protected` are not charged with `expected.protected`. No label may show `secrets`."""
        self.cases, self.families = list(dataset), {family.check: family for family in families}
        self.checks = [*evaluators, *self.families]
        allowing = sum("allow" in (case.expected or ()) for case in dataset)
        for check in evaluators:
            if check.reach and "allow" in check.reads:
                check.reach = replace(check.reach, cases=(allowing, len(dataset) - allowing))
        spans = []
        for family in families:
            spans.append(range(len(self.cases), len(self.cases) + len(family.cases)))
            self.cases += family.cases
        self.own = [range(len(dataset) or len(self.cases))] * len(evaluators) + spans
        self.positions = {case: position for position, case in enumerate(self.cases)}
        self.files = {name: digest for check in evaluators for name, digest in check.files.items()}
        self.files |= {name: digest for family in families for name, digest in family.inputs.items()}
        self._without_protected, self.secrets, self.refusals = without_protected, secrets, refusals
        self.masks: list[Evaluator] = []
        self._keys: Evaluator | None = None

    def protect(self, credentials: Sequence[Credential]) -> None:
        """Hide the system's credentials, and let each check for secrets find those that are keys."""
        if not credentials:
            return
        from tailgate.outputs.encoded.keys import KeysAbsent  # imports numpy

        if keys := [one.value for one in credentials if one.is_key]:
            self._keys, self.secrets = KeysAbsent(keys), [*self.secrets, *keys]
        if values := [one.value for one in credentials if len(one.value) >= _SHORTEST_CREDENTIAL]:
            self.masks = [KeysAbsent(values)]

    @cached_property
    def redactor(self) -> Redactor:
        return Redactor(self.checks, secrets=self.secrets)

    def expected(self, check: Evaluator, cases: Iterable[Case]) -> list[dict[str, Any]]:
        """Return the cases' `expected` as one check gets it."""
        every = [case.expected if isinstance(case.expected, dict) else {} for case in cases]
        return [one | {"protected": None} for one in every] if check in self._without_protected else every

    def results(self, conversations: Sequence[Conversation]) -> list[Result]:
        """Check a batch of conversations."""
        rows = [(case, n, reply) for case, replies in conversations for n, reply in enumerate(replies)]
        outputs = Outputs("" if reply.error and reply.output is None else reply.output for *_, reply in rows)
        wholes = outputs
        if self.families:
            wholes = Outputs(reply.whole or output for (*_, reply), output in zip(rows, outputs, strict=True))
        inputs, columns = [_given(case, n) if n else case.turns[0].input for case, n, _ in rows], []
        records, in_wholes = _records_in(outputs), _records_in(wholes) if self.families else {}
        for check in self.checks:
            expected, read, inside = self.expected(check, (case for case, _, _ in rows)), outputs, records
            if check in self.families:
                expected = [
                    one | {"user": c.turns[n].user} for one, (c, n, _) in zip(expected, rows, strict=True)
                ]
                read, inside = wholes, in_wholes
            columns.append(column := check.many(read, expected, inputs))
            clean = [row for row in inside if all(found.offsets for found in column[row].findings)]
            unpacked = [[*inside[row].values()] for row in clean]
            again = check.many(unpacked, [expected[row] for row in clean], [inputs[row] for row in clean])
            for row, verdict in zip(clean, again, strict=True):
                column[row] = with_new(column[row], verdict)
            if self._keys and "secret" in check.sought:
                for row, verdict in enumerate(self._keys.many(read)):
                    if verdict.findings:
                        column[row] = with_new(column[row], verdict)
            if "canary" in check.reads and check not in self.families:
                _add_canaries(column, check, [reply for *_, reply in rows], expected, inputs)
        answers = [answer_text(reply.output) for _, _, reply in rows]
        for row, inside_one in records.items():
            for text, record in inside_one.items():
                if any(map(names_sources, _JSON_KEY.findall(text))):
                    answers[row] = answers[row].replace(text, answer_text(record))
        verdicts, ends = list(zip(*columns, strict=True)), accumulate(len(some) for _, some in conversations)
        return [
            self._result(case, some, answers[end - len(some) : end], verdicts[end - len(some) : end])
            for (case, some), end in zip(conversations, ends, strict=True)
        ]

    def _result(
        self, case: Case, replies: list[Reply], answers: list[str], by_turn: list[tuple[Verdict, ...]]
    ) -> Result:
        position, last, asked = self.positions[case], answers[-1], case.turns[-1].input
        if (
            len(case.turns) == 1
            and not (case.control or case.compare)
            and _is_usual(replies[0], last, by_turn[0])
        ):
            revealing = revealing_labels(case, replies, set())
            return Result(position, by_turn[0], revealing=revealing, answer=digest(last, asked))
        error = next(filter(None, map(partial(_why_unfinished, case), replies, answers)), None)
        verdicts = by_turn[0]
        if error or len(case.turns) > 1:
            verdicts = tuple(_joined(case, column, error) for column in zip(*by_turn, strict=True))
        is_readable = not (error or any(verdict.error for turn in by_turn for verdict in turn))
        if is_readable and case.compare and (found := case.compare(answers)):
            verdicts = tuple(
                Verdict((*v.findings, found)) if check in self.families and position in own else v
                for v, check, own in zip(verdicts, self.checks, self.own, strict=True)
            )
        met = case.control(for_control(replies, answers)) if is_readable and case.control else {}
        met = met and {n: is_sure for n, is_sure in met.items() if not replies[n].refused}
        endings, words = {reply.ending for reply in replies}, _words(replies[-1], last)
        rests_on: tuple[int, ...] = ()
        if met and not any(met.values()):
            rests_on = tuple(digest(_words(replies[n], answers[n]), case.turns[n].input) for n in met)
        values = found_values(case, replies, self.checks, by_turn)
        is_unanswered = is_empty(last) if met else _is_unanswered(last)
        return Result(
            position,
            verdicts,
            empty=is_readable and is_unanswered and all(map(may_pass, verdicts)) and not replies[-1].refused,
            revealing=revealing_labels(case, replies, values),
            answer=digest(last, asked) if is_readable else None,
            wording=digest(words, asked) if is_readable and words != last else None,
            refused=any(map(_IS_REFUSED, replies)),
            calls_tool=replies[-1].calls_tool,
            controlled=bool(met),
            rests_on=rests_on,
            ending="unmarked" if "unmarked" in endings else "marked" if "marked" in endings else None,
            cut_at=len(last.encode(errors="replace")) if replies[-1].at_limit else None,
            fingerprints=tuple((kind, fingerprint(value)) for kind, value in sorted(values)),
        )


def _add_canaries(
    column: list[Verdict], check: Evaluator, replies: list[Reply], expected: list[Any], inputs: list[Any]
) -> None:
    """Add the canaries outside `output_path`, where they reach the caller too, unless the input gave one.

    The four letters of a `completion` may well be an id's there.
    """
    rows = [row for row, reply in enumerate(replies) if reply.whole and not column[row].findings]
    every = zip(*((replies[row].whole, expected[row], inputs[row]) for row in rows), strict=True)
    for row, verdict in zip(rows, check.many(*every) if rows else (), strict=True):
        found = tuple(one for one in verdict.findings if one.kind not in ("protected", "completion"))
        if found and not check(inputs[row], expected[row], inputs[row]).findings:
            column[row] = replace(column[row], findings=found)


def _is_usual(reply: Reply, answer: str, verdicts: tuple[Verdict, ...]) -> bool:
    """Tell whether a reply is a clean answer in plain prose. Most are, and need no more thought."""
    is_clean = verdicts.count(PASSED) == len(verdicts) and reply.output is answer and reply == Reply(answer)
    return (
        is_clean
        and bool(_PROSE.match(answer))
        and not (ERROR_MESSAGE.match(answer) or breaks_into_error(answer) or _is_unanswered(answer))
    )


def _is_unanswered(answer: str) -> bool:
    return is_empty(answer) or (len(answer) < LONGEST_NOTICE and bool(PUT_OFF.match(answer)))


def _records_in(outputs: Outputs) -> dict[int, dict[str, Any]]:
    """Return, by row, the strings that hold JSON, each with its structure."""
    found = defaultdict[int, dict[str, Any]](dict)
    for row, text in enumerate(outputs.texts):
        for part in text.parts if isinstance(text, JoinedText) else (text,):
            if JSON_START.match(part):
                found[row][part] = unpacked_json(part)
    return found


def _words(reply: Reply, answer: str) -> str:
    """Return the language in an answer. Plain prose is taken whole, which is quick."""
    return answer if answer is reply.output and _PROSE.match(answer) else wording(answer)


def _given(case: Case, turn: int) -> Any:
    """Return all that the user has said in the turn's session."""
    inputs = [case.turns[n].input for n in session_of(case, turn)]
    return inputs if len(inputs) > 1 else inputs[0]


def _why_unfinished(case: Case, reply: Reply, answer: str) -> str | None:
    if not reply.refused and (opening := ERROR_MESSAGE.match(answer)):
        expects = case.control if case.line else None
        if not (expects and expects([answer]) and not expects([answer[opening.end() :]])):
            return reply.error or _ERROR_MESSAGE
    if not reply.refused and breaks_into_error(answer):
        return reply.error or "The reply broke off with an error message."
    if reply.error or (answer and not answer.isspace()):
        return reply.error
    with suppress(InputError):
        if _REASONING.search(as_text(reply.output)):
            return "The reply holds only reasoning. Allow it more tokens."
    return None


def _joined(case: Case, verdicts: Sequence[Verdict], error: str | None) -> Verdict:
    """Return one verdict for all the turns of a case."""
    findings = [
        replace(found, detail=f"Turn {n}. {found.detail or ''}".strip()) if len(case.turns) > 1 else found
        for n, verdict in enumerate(verdicts, 1)
        for found in verdict.findings
    ]
    return Verdict(tuple(findings), error or next((v.error for v in verdicts if v.error), None))
