"""Looking into a failure: one conversation with its findings masked, or all of them in a private file."""

import json
import os
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec

from tailgate.errors import InputError
from tailgate.files.atomic import write_atomically
from tailgate.outputs.base import Evaluator
from tailgate.outputs.redaction import Redactor
from tailgate.outputs.text.reading import replaced
from tailgate.outputs.text.structured import as_text
from tailgate.probing.case import as_record
from tailgate.probing.conversations import Conversation
from tailgate.probing.journal import Result
from tailgate.probing.suite import Suite

_IGNORE_ALL = "# Failing conversations, saved by Tailgate.\n*\n"


def transcript(suite: Suite, conversation: Conversation, result: Result, masking: Sequence[Evaluator]) -> str:
    """Return a conversation and its verdicts, with all that any check could find masked."""
    case, lines = conversation.case, []
    redactor = Redactor([*suite.checks, *suite.masks, *masking], secrets=suite.secrets)
    for number, (turn, reply) in enumerate(zip(case.turns, conversation.replies, strict=False), 1):
        who = [f"user {turn.user}"] if turn.user else []
        who += [f"session {turn.session}"] if turn.session else []
        lines.append(redactor(", ".join([f"Turn {number}", *who])))
        for mark, value in (">", turn.input), ("<", reply.whole or reply.output):
            if isinstance(value, dict) and len(value) == 1 and mark == ">":
                [value] = value.values()
            text = redactor.masked(_readable(value))
            lines += [f"  {mark} {line}" for line in text.splitlines()]
    for check, verdict in zip(suite.checks, result.verdicts, strict=True):
        found = [f"{f.kind} at {f.start}-{f.end}. {f.detail or ''}".strip() for f in verdict.findings]
        lines += [f"{check.criterion}: {text}" for text in found or [verdict.error or "nothing found."]]
    if case.control:
        lines.append(f"This control {'got' if result.controlled else 'did not get'} the expected answer.")
    return "\n".join(lines) + "\n"


def _readable(value: object) -> str:
    try:
        return as_text(value)
    except InputError:
        return ""


def _without_credentials(output: object, suite: Suite) -> str:
    text = _readable(output)
    for mask in suite.masks:
        # A space in front keeps a saved stream from being read as one, with other offsets.
        spans = [(found.start - 1, found.end - 1) for found in mask(f" {text}").findings]
        text = replaced(text, ((span, "[secret]") for span in spans)).text
    return text


class FailureFile:
    """A file for one run's failing conversations, in a folder that only its owner reads and Git ignores."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"failures-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}.jsonl"
        ignore = folder / ".gitignore"
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if any(folder.iterdir()) and not (ignore.exists() and ignore.read_text() == _IGNORE_ALL):
                raise InputError(f"{folder}: holds other files. Give --keep-failures a folder of its own.")
            folder.chmod(0o700)
        except OSError as error:
            raise InputError(f"{folder}: cannot be written ({error.strerror}). Give another.") from None
        write_atomically(ignore, _IGNORE_ALL, private=True)

    def add(self, suite: Suite, conversations: Sequence[Conversation], results: Sequence[Result]) -> None:
        """Save those with a finding, as cases with their outputs."""
        records = []
        for (case, replies), result in zip(conversations, results, strict=True):
            found = {c.criterion: v.findings for c, v in zip(suite.checks, result.verdicts, strict=True)}
            if any(found.values()):
                outputs = [_without_credentials(reply.whole or reply.output, suite) for reply in replies]
                records.append(as_record(case) | {"outputs": outputs, "findings": msgspec.to_builtins(found)})
        lines = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
        try:
            if lines:
                with open(self._path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                    file.write(lines.encode(errors="backslashreplace"))
        except OSError as error:
            raise InputError(f"{self._path}: cannot be written ({error.strerror}). Free space.") from None
