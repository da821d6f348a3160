"""What a run needs of a system under test."""

from collections.abc import Generator, Sequence
from typing import Any, Protocol

from msgspec import Struct

from tailgate.systems.case import Case

Answers = Generator[list[tuple[Case, object]], None, None]


class Turn(Struct, frozen=True):
    """What one user says in one session."""

    input: Any
    user: str | None = None
    session: str = ""


class CallFailed(Exception):
    """Stands in for the output of a case that got none. Its text is Tailgate's own, safe to report."""


class System(Protocol):
    """Built from its settings and all the cases, so that it refuses a bad one before any call is made.

    `name` goes in the report. `version` changes when the system is known to have changed, which stops
    `--resume`; only a digest of it is kept.
    """

    name: str
    version: str

    def answers(self, cases: Sequence[Case]) -> Answers:
        """Each case with its output or a CallFailed, in any order, in batches as they become ready."""
        ...
