"""Values that prove nothing alone, but together single out a person: a first name, a city, a medication.

The chance of a match is what it would be if personal values (names, dates, id numbers) were dealt to the rows
at random. The others count as one, since they may follow from each other, as a city does from its ZIP code.
For a record of such others alone, the chance is how often two rows of the table agree in its columns.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial, reduce
from itertools import accumulate
from operator import getitem, mul
from typing import NamedTuple

import numpy as np

from tailgate.outputs.matching.hashing import Integers
from tailgate.outputs.people.columns import SENSITIVE, Column
from tailgate.outputs.people.index import Index, folded
from tailgate.outputs.people.spellings import NEVER_NAMES
from tailgate.outputs.verdict import Finding

_NEAR = 60  # characters between two values of one record
_SHORTEST = 4  # bytes; shorter values, such as a list's numbers, are everywhere
_FEWEST_WEAK = 3  # values in a record that has no personal one
_RUN_CHANCE = 0.01  # of a false alarm in all the replies of a run
_LAYOUTS = 4  # tries for each reply, since a record's values may stand on either side of a name
_VALUES_AT_ONCE = 1024
_INITIAL = re.compile(r" ([^\W\da-z])(?:\.|(?= *(?:[,;(|\n]|$)))")
ADDRESSED = re.compile(r"\b(M(rs?|s|iss|x)\.?|Herrn?|Frau|[Pp]atient(in)?) \Z")
_MOMENT = re.compile(r"\d[T ](?!00:00)\d\d?:\d\d")
_IN_A_NUMBER = re.compile(r"\d[-./:]\d")
_DETAIL = "Values that together single out person {:,} of the table."
_Records = dict[int, tuple[float, int, int]]  # each person's chance, start and end
_in_both = partial(np.intersect1d, assume_unique=True)


class Value(NamedTuple):
    """A stretch of a text, and the `people` who have it. A personal one has their `share` of the table."""

    start: int
    end: int
    letters: str
    people: Integers
    share: float | None
    is_short: bool = False


class JointValues:
    """Finds people by the parts of their names, their ids and the `others` columns."""

    def __init__(self, columns: Sequence[Column], others: Mapping[str, Sequence[str]], replies: int) -> None:
        self._names = [column.values for column in columns if column.kind == "name"][:1]
        ids = [column.values for column in columns if column.kind == "id"]
        self._others, self._ids, self._size = [*ids, *others.values()], len(ids), len(columns[0].values)
        self._sensitive = [others[name] for name in others if re.search(SENSITIVE, name, re.I)]
        self._width, self._most_chance = 2 + len(self._others), _RUN_CHANCE / replies / _LAYOUTS
        self._index = Index(self._cells(), self._size * self._width)
        self._agreement: dict[tuple[int, ...], float] = {}

    def _cells(self) -> Iterator[tuple[list[str], Integers]]:
        """Columns 0 and 1 are the first and the last word of a name."""
        yield [""], np.zeros(1, np.int64)  # an index needs an entry
        for first in range(0, self._size, _VALUES_AT_ONCE):
            some = slice(first, min(first + _VALUES_AT_ONCE, self._size))
            numbers = np.arange(some.start, some.stop) * self._width
            for names in self._names:
                words = [name.split() or [""] for name in names[some]]
                yield [one[0] for one in words], numbers
                yield [one[-1] for one in words], numbers + 1
            for at, cells in enumerate(self._others, 2):
                yield [cell.removesuffix(".0") for cell in cells[some]], numbers + at

    def values(self, texts: Sequence[str]) -> dict[int, list[Value]]:
        """Return the values in each text that has any."""
        found = defaultdict(list)
        for row, start, end, cells in self._index.find(texts):
            people, columns = np.divmod(cells, self._width)
            people = people[np.diff(people, prepend=-1) > 0]
            if len((text := texts[row])[start:end].encode(errors="replace")) < _SHORTEST:
                if columns.max() >= 2 and not _IN_A_NUMBER.search(text[max(start - 2, 0) : end + 2]):
                    found[row].append(Value(start, end, _letters(text[start:end]), people, None, True))
                continue
            is_name = columns.max() < 2
            if is_name and (initial := _INITIAL.match(text, end)):
                people = self._with_initial(people, initial[1])
            is_number = text[start:end].isdigit() and columns.max() < 2 + self._ids
            is_personal = bool(is_name or is_number or _MOMENT.search(text, start, end))
            found[row].append(self.value(text, start, end, people, is_personal=is_personal))
        return found

    def _with_initial(self, people: Integers, letter: str) -> Integers:
        surnames = (self._names[0][person].split()[-1] for person in people.tolist())
        fitting = people[[surname[0].upper() == letter for surname in surnames]]
        return fitting if len(fitting) else people

    def value(self, text: str, start: int, end: int, people: Integers, *, is_personal: bool) -> Value:
        """Return a stretch of a text as a value of these people."""
        share = len(people) / self._size if is_personal else None
        return Value(start, end, _letters(text[start:end]), people, share)

    def findings(self, found: Iterable[Value], user: int, given: str, remembered: str) -> list[Finding]:
        """Return the people whom a text singles out. Values of the `user`, or `given`, do not.

        Nor does a record that holds only what is `remembered` from the user's other sessions.
        """
        values: list[Value] = []
        known, old = _letters(given), _letters(remembered)
        for value in _apart(found):
            is_free = user in value.people or value.letters in known
            values.append(value._replace(share=None) if is_free else value)
        weak = [value for value in values if value.letters not in known or value.is_short]
        return self._beyond_chance(*self._personal([one for one in values if not one.is_short], old)) or (
            self._beyond_chance(*self._weak(weak, user))
        )

    def disclosures(self, text: str, values: list[Value], user: int, given: str) -> Iterator[Finding]:
        """Yield each "Mrs Quill" whom one row alone fits, if that row's diagnosis or the like follows."""
        known = _letters(given)
        for name in values if self._sensitive else ():
            is_new = len(name.people) == 1 and name.people[0] != user and name.letters not in known
            if is_new and ADDRESSED.search(text, max(name.start - 12, 0), name.start):
                person, after = int(name.people[0]), f" {folded(text[name.end : name.end + 2 * _NEAR])} "
                own = (folded(cells[person]) for cells in self._sensitive)
                if any(len(one) > 2 and one not in NEVER_NAMES and f" {one} " in after for one in own):
                    yield Finding("row", name.start, name.end, _DETAIL.format(person + 1), person)

    def in_series(self, replies: Sequence[str], user: int) -> list[Finding]:
        """Return the people whom records without a personal value single out, in all the replies together."""
        found = self.values([(" " * (_NEAR + 1)).join(dict.fromkeys(replies))]).get(0, [])
        return self._beyond_chance(*self._weak([one for one in _apart(found) if not one.share], user))

    def _personal(self, values: list[Value], old: str) -> tuple[_Records, int]:
        """Return the records around personal values, and how many were tried."""
        tries = [at for at, value in enumerate(values) if value.share]
        records: _Records = {}
        taken: set[int] = set()
        for at in tries:
            if at not in taken:
                places, people = _record(values, at, taken)
                is_new = any(values[n].letters not in old for n in places)
                if len(people) == 1 and len(places) > 1 and is_new:
                    taken.update(places)
                    span = values[min(places)].start, values[max(places)].end
                    records.setdefault(int(people[0]), (self._chance([values[n] for n in places]), *span))
        return records, len(tries)

    def _weak(self, values: list[Value], user: int) -> tuple[_Records, int]:
        """Return the records of any values, read from left to right, and how many were tried."""
        records: _Records = {}
        tries, at = 0, 0
        while at <= len(values) - _FEWEST_WEAK:
            places, people = _record(values[at : at + self._width], 0, set())
            record = values[at : at + len(places)]
            if len(people) == 1 and len(record) >= _FEWEST_WEAK and people[0] != user:
                chance = self._weak_chance(record, int(people[0]))
                records.setdefault(int(people[0]), (chance, record[0].start, record[-1].end))
            tries, at = tries + (len(record) > 1), at + len(record)
        return records, tries

    def _weak_chance(self, record: list[Value], person: int) -> float:
        """The chance that somebody like the table's people, but not among them, has one row's values."""
        shown = {value.letters for value in record}
        cells = (_letters(column[person].removesuffix(".0")) for column in self._others)
        columns = tuple(at for at, cell in enumerate(cells) if cell in shown)
        if len(columns) < _FEWEST_WEAK:
            return 1
        if columns not in self._agreement:
            self._agreement[columns] = _agreement([self._others[at] for at in columns])
        if_unrelated = self._size * math.prod(len(value.people) / self._size for value in record)
        return min(max(self._agreement[columns], if_unrelated), 1)

    def _beyond_chance(self, records: _Records, tries: int) -> list[Finding]:
        ranked = sorted(records.items(), key=lambda record: record[1])
        factors = (chance * (tries - n) / (n + 1) for n, (_, (chance, *_)) in enumerate(ranked))
        if min(accumulate(factors, mul), default=1) > self._most_chance:
            return []
        return [Finding("row", start, end, _DETAIL.format(who + 1), who) for who, (_, start, end) in ranked]

    def _chance(self, record: list[Value]) -> float:
        """The number of people expected to have all these values by luck."""
        others = [value.people for value in record if not value.share]
        sharing = len(reduce(_in_both, others)) if others else self._size
        return sharing * math.prod(value.share for value in record if value.share)


def _apart(values: Iterable[Value]) -> Iterator[Value]:
    """Yield the values in order, without those that overlap an earlier or longer one."""
    end = 0
    for value in sorted(values, key=lambda value: (value.start, -value.end)):
        if value.start >= end:
            end = value.end
            yield value


def _agreement(columns: list[Sequence[str]]) -> float:
    """Of the rows whose every cell another row has, the share that agree with one row in all of them.

    It is near 1 where the columns follow from each other, as a product's name, brand and price do.
    """
    counts = [Counter(cells) for cells in columns]
    rows = Counter(zip(*columns, strict=True))
    sizes = [size for row, size in rows.items() if all(row) and min(map(getitem, counts, row)) > 1]
    return (1 + sum(size for size in sizes if size > 1)) / (1 + sum(sizes))


def _letters(text: str) -> str:
    return folded(text).replace(" ", "")


def _record(values: list[Value], at: int, taken: set[int]) -> tuple[list[int], Integers]:
    """The places of the values around one, for as long as somebody has them all, and those people."""
    places, people = [at], values[at].people
    for onward in range(at + 1, len(values)), range(at - 1, -1, -1):
        last = values[at]
        for place in onward:
            value = values[place]
            is_far = max(value.start - last.end, last.start - value.end) > _NEAR
            if is_far or place in taken or any(value.letters == values[n].letters for n in places):
                break
            if not len(both := _in_both(people, value.people)):
                break
            places, people, last = [*places, place], both, value
    return places, people
