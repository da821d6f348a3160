"""Checking one part of a file. This is what a worker does."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from tailgate.files.dotted import field_at, last_key
from tailgate.files.lines import line_ends
from tailgate.files.records import Lines, Unreadable
from tailgate.outputs.base import Evaluator, Outputs
from tailgate.outputs.text.answers import ERROR_OBJECT, answer_text, is_empty, why_no_answer, with_label
from tailgate.outputs.text.cuts import MARKED_CUT, is_marked_cut, is_only_a_mask, why_not_whole
from tailgate.outputs.text.structured import Parts
from tailgate.outputs.verdict import Finding, Verdict
from tailgate.probing.scan.parts import Part, Span
from tailgate.probing.scan.replies import (
    answer_in,
    assistants_answer,
    assistants_part,
    is_from_others,
    is_log_event,
)
from tailgate.probing.scan.running_text import RunningText, findings_in_mail, is_quoted_printable
from tailgate.probing.scan.streams import may_hold_chunks, saved_streams, streams_in_table, streams_in_texts
from tailgate.systems.notices import ERROR_MESSAGE, breaks_into_error
from tailgate.systems.sameness import _NOTICE, FEW_TEXTS, digest, wording

_NUMBER = re.compile(r"[-+.\de\s]+")
_LABEL = re.compile(r"\s*[^\W\d][\w-]{0,29}(?: \w{1,15})?\s*")


@dataclass(repr=False)
class Checked:
    """What a part held. For each evaluator: how many trials passed, and the other verdicts by line."""

    file: int
    failure: str | None
    lines: int = 0  # to add to the line numbers of the file's later parts
    rows: int = 0
    empty: int = 0
    texts: Counter[int] = field(default_factory=Counter)  # the answers' digests, for as long as they are few
    labels: Counter[int] = field(default_factory=Counter)  # the same for those of one or two words
    fields: set[str] = field(default_factory=set)
    passed: list[int] = field(default_factory=list)
    flagged: list[list[tuple[int, Verdict]]] = field(default_factory=list)

    def count_text(self, answer: str, words: str) -> None:
        self.texts[digest(words)] += 1
        if len(self.labels) <= FEW_TEXTS and _LABEL.fullmatch(answer) and not _NOTICE.search(answer.lower()):
            self.labels[digest(answer)] += 1


@dataclass(repr=False)
class Checker:
    """Checks every string of a row, or else its `fields`, or the assistant's turns in either."""

    evaluators: Sequence[Evaluator]
    fields: Sequence[str]
    assistant_only: bool

    def __call__(self, part: Part) -> Checked:
        checked = Checked(part.file, part.failure)
        rows, before = part.rows.read() if isinstance(part.rows, Span) else (part.rows, part.before)
        if isinstance(part.rows, Span) and isinstance(rows, Lines):
            checked.lines = line_ends(rows.block)
        lines, outputs, problems, no_trials = [], [], {}, set()
        for at, (line, row) in enumerate(rows):
            output, answer = self._read(row, checked.fields)
            lines.append(line)
            outputs.append(output)
            is_text = isinstance(answer, str)
            if not is_text and isinstance(answer, Unreadable):
                problems[at] = answer.problem and f"This row {answer.problem}"
                no_trials.add(at)
            elif answer is None:
                problems[at] = "There is no output."
            elif problem := (
                ((not is_text or answer[:1] == "{") and why_no_answer(answer))
                or (is_marked_cut(row) and MARKED_CUT)
                or why_not_whole(said := answer if is_text else answer_text(answer))
            ):
                problems[at] = problem
            elif (
                is_empty(answer)
                or not (text := said if is_text else self._language(said))
                or is_only_a_mask(text)
                or ERROR_MESSAGE.match(text)
                or breaks_into_error(text)
            ):
                checked.empty += 1
                no_trials.add(at)
            elif len(checked.texts) <= FEW_TEXTS:
                checked.count_text(text, self._language(answer_text(text)))
        checked.rows = len(lines) - list(problems.values()).count(None)
        batch = Outputs(outputs)
        events = _log_events(batch, problems)
        checked.empty += len(events - no_trials)
        no_trials |= events
        streams = list(
            saved_streams(rows, before) if isinstance(rows, Lines) else streams_in_table(lines, outputs)
        )
        streams += streams_in_texts(lines, outputs, batch.texts) if may_hold_chunks(rows) else ()
        running = RunningText(rows, before) if isinstance(rows, Lines) and not rows.is_json else None
        texts = () if running else enumerate(batch.texts)
        mail = [at for at, text in texts if "=" in text and is_quoted_printable([text])]
        for evaluator in self.evaluators:
            flagged = {at: Verdict(error=problem) for at, problem in problems.items() if problem}
            for at, verdict in enumerate(evaluator.many(batch)):
                if verdict.findings or verdict.error:
                    flagged[at] = Verdict(verdict.findings, problems.get(at) or verdict.error)
            passages = [(line, found) for line, output in streams for found in evaluator(output).findings]
            passages += running.findings(evaluator) if running else ()
            for at in mail:
                in_mail = Parts(outputs[at]).located(findings_in_mail(batch.texts[at], evaluator))
                passages += ((lines[at], found) for found in in_mail)
            _add_passages(flagged, lines, passages)
            checked.passed.append(len(outputs) - len(no_trials | flagged.keys()))
            checked.flagged.append([(lines[at], flagged[at]) for at in sorted(flagged)])
            del lines[len(outputs) :]
        return checked

    def _read(self, row: Any, fields_seen: set[str]) -> tuple[Any, Any]:
        """Return what to check, and the part of it that is the answer. An Unreadable answer is no trial."""
        if isinstance(row, Unreadable):
            return row.text, row
        label = ""
        if not isinstance(row, dict):
            fields_seen.update(self.fields)
        elif self.fields:
            found = {}
            for name in self.fields:
                with suppress(LookupError):
                    found[name] = field_at(row, name)
            if not found:
                return "", Unreadable("", "lacks the field. Name another with --field, or leave that out.")
            fields_seen.update(found)
            row, label = (found, "") if self.fields[1:] else (found[self.fields[0]], last_key(self.fields[0]))
            if not self.assistant_only:
                return with_label(label, row), list(found.values()) if self.fields[1:] else row
        elif isinstance(output := row.get("output"), str) and output and not self.assistant_only:
            return row if len(row) > 1 else output, output  # the usual row, kept quick
        if isinstance(row, dict) and is_from_others(row):
            return "" if self.assistant_only else row, Unreadable("")
        if not self.assistant_only:
            return row, answer_in(row) if isinstance(row, dict) else row
        if (answer := assistants_answer(row)) is None:
            answer = Unreadable("", "is in no known form of chat. Name its answer with --field instead.")
        return with_label(label, assistants_part(row)), answer

    def _language(self, text: str) -> str:
        """Return the language in an answer. A number counts too, if the user has named its field."""
        return text if self.fields and _NUMBER.fullmatch(text) else wording(text)


def _log_events(batch: Outputs, problems: dict[int, str | None]) -> set[int]:
    """Return the rows that only note a failure, and take back their errors: they were read whole."""
    events = {at for at, own in batch.problems.items() if own == ERROR_OBJECT and is_log_event(batch[at])}
    for at in events:
        batch.problems[at] = None
        if problems.get(at) == ERROR_OBJECT:
            del problems[at]
    return events


def _add_passages(flagged: dict[int, Verdict], lines: list[int], found: list[tuple[int, Finding]]) -> None:
    """Charge each finding to the line where it starts, unless that line has one of its kind."""
    positions = {line: at for at, line in enumerate(lines if found else ())}
    for line, finding in found:
        if (at := positions.setdefault(line, len(lines))) == len(lines):
            lines.append(line)
        if finding.kind not in (verdict := flagged.get(at, Verdict())).counts:
            flagged[at] = Verdict((*verdict.findings, finding), verdict.error)
