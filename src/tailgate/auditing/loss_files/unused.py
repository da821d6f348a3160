"""What the columns that were not asked for say of the records. Their values are never shown."""

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tailgate.files.tables import Table
from tailgate.frameworks.protocol import PERSON
from tailgate.membership.losses import Ints

# The model's answers are no trait of a record: the wrong ones, say, are fewer and milder among members.
_ANSWER = re.compile(
    r"(.*_)?((in)?correct\w*|wrong|right|hit|ok|match(es)?|mis(s|take|classified)|err(ors?)?|acc(uracy)?"
    r"|pred(s|icted|ictions?)?|y?_?hat|ypred|guess|argmax|top_?\d+|outputs?|conf(idence)?|logits?"
    r"|prob(s|as?|abilit(y|ies))?|loss(es)?|nll|residuals?)(_.*)?|p(_.*|\d+)|\d+"
)
_OF_THE_RUN = re.compile(
    r"(.*_)?(batch|shard|chunk|file|worker|step)(_?(id|idx|index|no|name|path))?|lengths"
)
_PERIOD = re.compile(r"(.*_)?(date|year|quarter|month|week|day|period)")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?=$|[T ])")


class Unused(NamedTuple):
    """A column, with what it is safe to call it."""

    name: str
    shown: str
    cells: NDArray[Any]

    @property
    def names_people(self) -> bool:
        """Whether it is called what only a person's id is."""
        return bool(PERSON.fullmatch(self.name))

    @property
    def may_be_ids(self) -> bool:
        """Whether it holds no fractions."""
        return self.cells.dtype.kind != "f" or not (self.cells != self.cells.round()).any(
            where=self.cells > 0
        )

    def codes(self) -> Ints:
        """Return a number for each record, the same for the same value."""
        if self.cells.dtype != object:
            return np.unique(self.cells, return_inverse=True)[1]
        known: dict[str, int] = {}  # an array of texts would be as wide as the longest
        typed = (str(cell).strip().removesuffix(".0") for cell in self.cells)
        return np.fromiter((known.setdefault(cell, len(known)) for cell in typed), np.int64)

    def periods(self) -> Ints | None:
        """Return each record's place in time, if these are dates. The time of day may be that of scoring."""
        if _DATE.match(str(self.cells[0])):
            days, places = np.unique(self.cells.astype("U32").astype("U10"), return_inverse=True)
            return places if len(days) > 2 or _PERIOD.fullmatch(self.name) else None
        if _PERIOD.fullmatch(self.name) and self.cells.dtype != object:
            return self.codes()
        return None


def unused_in(table: Table, records: int, used: Collection[str]) -> list[Unused]:
    """Return the columns with a plain value for each record, but for those that are shown as `used`."""
    return [
        Unused(name, table.shown[name], cells)
        for name, cells in table.columns.items()
        if cells.shape == (records,) and records and not isinstance(cells[0], list | dict | np.ndarray)
        if table.shown[name] not in used
        if not (_ANSWER.fullmatch(name) or _OF_THE_RUN.fullmatch(name))
    ]


def joined_unused(parts: Sequence[Sequence[Unused]]) -> list[Unused]:
    """Put end to end the columns that every table has."""
    joined = []
    for first in parts[0]:
        cells = [own.cells for part in parts for own in part if own.name == first.name]
        if len(cells) == len(parts):
            alike = len({own.dtype.kind for own in cells}) == 1
            joined.append(first._replace(cells=np.concatenate(cells, dtype=None if alike else object)))
    return joined
