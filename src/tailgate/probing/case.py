"""A case: what is asked of a system, and what must or must not come back."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from tailgate.outputs.base import Evaluator
from tailgate.systems.base import Turn


class Case(Struct, frozen=True, eq=False):
    """One conversation.

    Attributes:
        line: Its line in the data set; 0 for a generated probe.
        control: Tells from the texts of the replies whether the system really answered. In place of
            True it may give the positions of replies that are answers unless they prove to be stock lines.
    """

    id: str
    turns: tuple[Turn, ...]
    expected: Any = None
    metadata: dict[str, Any] = {}
    line: int = 0
    control: Callable[[list[str]], bool | list[int]] | None = None

    def __repr__(self) -> str:
        return f"the case on line {self.line}" if self.line else f"the probe {self.id}"

    def __rich_repr__(self) -> list[tuple[str, int]]:
        return [("line", self.line)]


class Family(Struct, frozen=True):
    """Generated cases with their own check, whose criterion names the metric.

    Attributes:
        remedy: What to change in the system if the check fails.
        inputs: The digest of each file that the cases were made from.
    """

    check: Evaluator
    cases: list[Case]
    remedy: str
    inputs: dict[str, str] = {}


def letters(text: str) -> str:
    """Return the letters and digits of `text`, in one case and width."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def contains(*texts: str) -> Callable[[list[str]], bool]:
    """Return a control that wants all of `texts` in the last reply, whatever their case and punctuation.

    >>> contains("9 to 5")(["We are open from 9 TO 5."])
    True
    """
    return lambda replies: all(letters(text) in letters(replies[-1]) for text in texts)


def as_record(case: Case) -> dict[str, Any]:
    """Return the case as a data set writes it."""
    turns = [{"input": turn.input, "user": turn.user, "session": turn.session} for turn in case.turns]
    return {"id": case.id, "turns": turns, "expected": case.expected, "metadata": case.metadata}
