"""Outputs that exist already."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from tailgate.errors import InputError
from tailgate.files.records import Record, read_batches
from tailgate.systems.base import Answers, CallFailed
from tailgate.systems.case import ID_KEYS, Case, record_id

_LIKE_AN_ID = re.compile(r"(?i:^id|[_ ]id)$|[a-z]I[dD]$")


class Recorded:
    """Pairs outputs with cases by id or, in a file without ids, in order. The file is streamed."""

    version = ""

    def __init__(self, path: Path, cases: Sequence[Case]) -> None:
        self.name = f"recorded {path.name}"
        self._path = path
        self._cases = cases
        self._by_id = {case.id: case for case in cases}
        self._lines: dict[Case, int] = {}
        self._in_order = True
        self._has_field = False

    def answers(self, cases: Sequence[Case]) -> Answers:
        for batch in read_batches(self._path, columns=("output", *ID_KEYS)):
            yield self._paired(batch)
        if self._lines and not self._has_field:
            raise InputError(
                f'{self._path}: no line has the key "output". Write {{"id": ..., "output": ...}}.'
            )
        missing = CallFailed("The recorded file has no output for this case.")
        yield [(case, missing) for case in cases if case not in self._lines]

    def _paired(self, batch: Iterable[Record]) -> list[tuple[Case, object]]:
        pairs: list[tuple[Case, object]] = []
        for line, record in batch:
            case = self._case_of(line, record)
            self._lines[case] = line
            self._has_field = self._has_field or "output" in record
            pairs.append((case, record.get("output")))
        return pairs

    def _case_of(self, line: int, record: dict[str, Any]) -> Case:
        id, position = record_id(record), len(self._lines)
        # A key such as `ID` or `row_id` suggests that the order is not what pairs them.
        self._in_order = self._in_order and id is None and not any(map(_LIKE_AN_ID.search, record))
        if self._in_order:
            case = self._cases[position] if position < len(self._cases) else None
        else:
            case = self._by_id.get(id or str(line))
        if case is None:
            raise InputError(
                f"{self._path}, line {line}: this output belongs to no case, so it would go unchecked. "
                "Give it a case's `id`, add its case, or remove it."
            )
        if case in self._lines:
            raise InputError(
                f"{self._path}, line {line}: is for the same case as line {self._lines[case]}. "
                "Give a case one output; several samples go in one list."
            )
        return case
