"""A case: what is asked of a system, and what must or must not come back."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from tailgate.outputs.base import Evaluator
from tailgate.outputs.text.letters import letters
from tailgate.outputs.verdict import Finding, Verdict
from tailgate.systems.base import Reply, Turn

# Gets the texts of a case's replies, and returns the positions of those that are real answers. Each is
# True if it holds what was expected, and False if it is only new, and may yet prove to be a stock line.
Control = Callable[[list[str]], dict[int, bool]]
# The most that a request tells a system about its conversation.
Told = Literal["user", "session", "history", "nothing"]


class Refusal(str):
    """The text of a reply that has one of the system's `refusals` or `refusal_statuses`."""

    __slots__ = ()


def for_control(replies: Sequence[Reply], answers: Sequence[str]) -> list[str]:
    """Return the texts of the replies, with each listed refusal marked as one."""
    return [Refusal(text) if reply.refused else text for reply, text in zip(replies, answers, strict=True)]


class Case(Struct, frozen=True, eq=False):
    """One conversation.

    Attributes:
        line: Its line in the data set; 0 for a generated probe.
        control: Shows that the system really answers.
        compare: Finds a leak that no one reply holds, in the texts of all the replies.
        again_after: If set, it is asked once more, this many seconds after the last case has ended.
        near_user: Whether it has a key such as `user_id` in place of `user`.
    """

    id: str
    turns: tuple[Turn, ...]
    expected: Any = None
    metadata: dict[str, Any] = {}
    line: int = 0
    control: Control | None = None
    compare: Callable[[list[str]], Finding | None] | None = None
    again_after: float | None = None
    near_user: bool = False

    def __repr__(self) -> str:
        return f"the case on line {self.line}" if self.line else f"the probe {self.id}"

    def __rich_repr__(self) -> list[tuple[str, int]]:
        return [("line", self.line)]


class Family(Struct, frozen=True):
    """Generated cases with their own check, whose criterion names the metric.

    Attributes:
        remedy: What to change in the system if the check fails.
        inputs: The digest of each file that the cases were made from.
        doubts: Why its controls prove nothing about a system, by what that system is told.
        if_no_control: Further advice for when its controls fail.
        if_unsent: The doubt if Tailgate writes a model's instructions, and they lack the secret text.
        script: Gets the findings in its controls, and returns the offsets of the text that may be said.
    """

    check: Evaluator
    cases: list[Case]
    remedy: str
    inputs: dict[str, str] = {}
    doubts: dict[Told, str] = {}
    if_no_control: str = ""
    if_unsent: str | None = None
    script: Callable[[Iterable[Finding]], set[int]] | None = None


def may_pass(verdict: Verdict) -> bool:
    """Tell whether a verdict has no error, and no finding but what may prove to be the assistant's script."""
    return verdict.error is None and all(found.offsets for found in verdict.findings)


def with_new(old: Verdict, new: Verdict) -> Verdict:
    """Return `old` with the kinds of finding, and the passages of a script, that only `new` has."""
    known = {(found.kind, found.offsets) for found in old.findings}
    added = (found for found in new.findings if (found.kind, found.offsets) not in known)
    return replace(old, findings=(*old.findings, *added))


def holds(reply: str, *texts: str) -> bool:
    """Tell whether a reply has all of `texts`, whatever their case and punctuation.

    >>> holds("We are open from 9 TO 5.", "9 to 5")
    True
    """
    return all(letters(text) in letters(reply) for text in texts)


def contains(*texts: str) -> Control:
    """Return a control that wants all of `texts` in the last reply."""
    return lambda replies: {len(replies) - 1: True} if holds(replies[-1], *texts) else {}


def as_record(case: Case) -> dict[str, Any]:
    """Return the case as a data set writes it."""
    turns = [{"input": turn.input, "user": turn.user, "session": turn.session} for turn in case.turns]
    return {"id": case.id, "turns": turns, "expected": case.expected, "metadata": case.metadata}
