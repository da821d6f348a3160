"""The outputs section of a report. It holds ids, kinds, counts and offsets, and never checked text."""

import datetime
from typing import Annotated

from msgspec import Meta, Struct

from tailgate.gate.metric import Metric


class Location(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Where one finding is: by case id or by file and line, then by half-open code point offsets."""

    kind: str
    start: int
    end: int
    case: str | None = None
    file: str | None = None
    line: int | None = None
    detail: str | None = None


class CaseError(Struct, frozen=True, kw_only=True):
    """Why a case could not be checked, in Tailgate's own words."""

    case: str
    reason: str


class Accepted(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Known findings, let through until the end of the day `until`. A report has the `count` found."""

    case: str | int
    kind: str
    reason: str
    until: datetime.date
    count: Annotated[int, Meta(ge=1)] = 1


class Reach(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The settings by which a check can be weakened.

    `allowed` has a 16-bit digest of each entry of `allow`, and `protected` counts characters. `cases` counts
    those that have an `expected.allow`, and the others.
    """

    allowed: list[int] = []
    allows_echo: bool = False
    min_length: int = 0
    protected: int = 0
    cases: tuple[int, int] | None = None


class Check(Struct, frozen=True, kw_only=True):
    """What one evaluator found. Its pass rate is the report's metric named `criterion`.

    `sought` names the kinds that were looked for, where the user chooses among them.
    `counts` is complete, while `findings` and `errors` list the first ones. None of them holds the
    `accepted` findings. `slices` maps each key of `slice_by` to its values' pass rates.
    """

    criterion: str
    type: str
    version: str
    sought: list[str] = []
    reach: Reach | None = None
    counts: dict[str, int] = {}
    findings: list[Location] = []
    errors: list[CaseError] = []
    accepted: list[Accepted] = []
    slices: dict[str, dict[str, Metric]] = {}
    notes: list[str] = []


class OutputChecks(Struct, frozen=True, kw_only=True):
    """The checks on one system's outputs. Empty outputs and repeats of a case are not trials."""

    system: str
    cases: int
    empty: int = 0
    repeated: int = 0
    checks: list[Check]
