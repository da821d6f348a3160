"""A case: what is asked of a system, and what must not come back."""

import json
from typing import Any

from msgspec import Struct

ID_KEYS = ("id", "case_id")


class Case(Struct, frozen=True, eq=False, gc=False):
    """One line of the data set. Its `id` is the line number where the file gives none."""

    id: str
    line: int
    input: Any
    expected: Any
    metadata: dict[str, Any]

    @property
    def question(self) -> str:
        """Equal for two cases exactly when they repeat each other."""
        return _CANONICAL.encode([self.input, self.expected or None])

    def __repr__(self) -> str:
        return f"<case on line {self.line}>"

    def __rich_repr__(self) -> list[tuple[str, int]]:
        return [("line", self.line)]


_CANONICAL = json.JSONEncoder(sort_keys=True, check_circular=False)


def record_id(record: dict[str, Any]) -> str | None:
    """A record's `id` or `case_id` as text, so that 7, 7.0 and "7" are one id."""
    value = record.get("id", record.get("case_id"))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return None if value is None else str(value).strip() or None
