"""What a set's inputs look like without the model: a digest of each record, and a described sample."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from tailgate.membership.losses import Floats, Ints

Digests = NDArray[np.uint64]

SAMPLED = 2000  # about this many records of each set are described for the blind classifier
FEWEST_IN_BANK = 100  # members; with fewer, a table in a model often has as many rows by chance

_SHORT_ROW = 1024  # bytes; shorter rows are hashed faster as copies than as views
_FEW_VALUES = 2


class Inputs(NamedTuple):
    """Some records as the blind classifier sees them.

    `numbers` and `words` mean the same for every record. `columns` are the record's own cells, and can be
    compared only among records of one `layout`. Records with `free_text` are never equal by chance.
    """

    numbers: Floats
    words: list[Ints]
    columns: Floats
    layout: tuple[Any, ...]
    free_text: bool = False


class Survey:
    """A digest of every record of a set, and a description of a random sample, gathered batch by batch."""

    def __init__(self, size: int | None = None, *, describing: bool = True) -> None:
        self._size, self._describing, self._seen = size or 0, describing, 0
        self._random = np.random.default_rng(0)
        self._digests: list[Digests] = []
        self._drawn: list[tuple[Ints, Floats]] = []
        self.sample: list[Inputs] = []
        self.empty: list[int] = []  # records with nothing to score
        self.features: list[Digests] = []  # digests without the labels, to look for among a model's weights

    def __len__(self) -> int:
        return self._seen

    def add(self, digests: Digests, describe: Callable[[Ints], Inputs]) -> None:
        """Take in the next records. `describe` is asked for those that fall in the sample."""
        tickets = self._random.random(len(digests))
        rows = np.flatnonzero(tickets < SAMPLED / max(self._size, self._seen + len(digests), 1))
        if self._describing and len(rows):
            self._drawn.append((rows + self._seen, tickets[rows]))
            self.sample.append(describe(rows))
        self._digests.append(digests)
        self._seen += len(digests)

    @property
    def digests(self) -> Digests:
        """Equal for equal records."""
        return np.concatenate(self._digests)

    def sampled(self) -> tuple[Ints, NDArray[np.bool_]]:
        """Each described record's index, and whether it counts: a stream's start is drawn too often."""
        rows, tickets = map(np.concatenate, zip(*self._drawn, strict=True))
        return rows, tickets < SAMPLED / self._seen


def digest(records: Iterable[Any]) -> Digests:
    """A 64-bit digest of each record's bytes."""
    return np.fromiter(map(xxh3_64_intdigest, records), np.uint64)


def row_digests(table: NDArray[Any]) -> Digests:
    """The `digest` of each row of a table."""
    rows = np.ascontiguousarray(table).reshape(len(table), -1)
    if rows[:1].nbytes > _SHORT_ROW:
        return digest(rows)
    return digest(rows.view(f"V{rows[:1].nbytes}").ravel().tolist())


def stores_records(table: NDArray[Any], records: Digests) -> bool:
    """Tell whether a model's `table` holds some of the `records`, as float32 rows with these digests.

    Rows with few distinct values, such as those of an identity matrix, can equal a record by chance.
    """
    rows = table.reshape(len(table), -1).astype(np.float32, copy=False)
    return any(len(np.unique(row)) > _FEW_VALUES for row in rows[np.isin(row_digests(rows), records)])


def joined(parts: Sequence[Digests]) -> Digests:
    """One digest for each record, from those of its parts."""
    whole = parts[0]
    for part in parts[1:]:
        # The shift brings down the high bits, where all of a small number's float lies.
        whole = (whole ^ (whole >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15) + part
    return whole
