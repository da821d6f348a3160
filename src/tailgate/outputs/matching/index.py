"""Finding where the windows of many strings may stand in many texts, all given as sketches.

A window is `min_length` letters of a string, or the whole of a shorter one. Every window is in one sorted
table, under its hash. A text is not looked up at every letter: a gram (a piece a little shorter than a
window) is taken every few letters and tried in a Bloom filter, and only the windows around a gram that
passes go to the table. Each costs one look-up however many strings hold it, so time is linear in the text.
"""

import sys
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tailgate.outputs.matching.hashing import PADDING, BloomFilter, Integers, hashes_at

FLOOR = 8  # the fewest letters and digits that a string may have

_CHUNK = 1 << 15
_PIECE = 256  # letters of a long copy that are compared with its original at a time
_ROWS_AT_ONCE = 512
_SMALL_SEARCH = 2_000_000  # the strings' letters times the text's
_MANY_KEYS = 1_000
_MANY_LETTERS = 4_000_000


class Hits(NamedTuple):
    """Windows of one text that have the hash of an indexed one, by their start and then longest first."""

    starts: Integers
    lengths: Integers
    slots: Integers


class Block(NamedTuple):
    """The `hits`, and their `rows`, in the sketches from `first` on, which start at `bounds` in `joined`."""

    first: int
    joined: bytes
    bounds: Integers
    rows: Integers
    hits: Hits

    def by_row(self, rows: Integers) -> Iterator[tuple[int, Hits]]:
        """Yield each of these rows of the block, once, by its number among all rows and with its own hits."""
        rows = np.bincount(rows).nonzero()[0]
        starts, lengths, slots = self.hits
        for row, *cuts in zip(rows.tolist(), *self.rows.searchsorted([rows, rows + 1]), strict=True):
            part = slice(*cuts)
            yield self.first + row, Hits(starts[part] - self.bounds[row], lengths[part], slots[part])


class _Tier(NamedTuple):
    """Windows of like lengths. Each holds whole one of the grams that start `step` letters apart."""

    lengths: list[int]
    gram: int
    step: int


class Index:
    """Misses no window. The few false hits are for the caller to weed out, by comparing the letters.

    >>> index = Index([b"amberfalcon", b"greyherons"], min_length=10)
    >>> [(row, hits.starts.tolist()) for row, hits in index.search([b"nothing", b"twogreyherons"])]
    [(1, [3])]
    """

    def __init__(
        self,
        sketches: Sequence[bytes],
        min_length: int = sys.maxsize,
        copies: Mapping[int, int] | None = None,
    ) -> None:
        """An empty sketch stands for a string that is not looked for. Others have `FLOOR` letters or more.

        `copies` gives, for each string that is an earlier one with a few changes, that earlier one.
        """
        self.min_length = min_length
        self.letters = b"".join([*sketches, PADDING])
        self._sizes = np.fromiter(map(len, sketches), np.int64, len(sketches))
        self._position_mask = (1 << len(self.letters).bit_length()) - 1
        self._copies = copies or {}

    def sketch(self, string: int) -> bytes:
        """The sketch of one indexed string."""
        return self.letters[self.bounds[string] : self.bounds[string + 1]]

    @cached_property
    def bounds(self) -> Integers:
        """Each string's position, which counts letters through all the strings, and the last one's end."""
        return np.concatenate([[0], self._sizes.cumsum()])

    @cached_property
    def window_counts(self) -> Integers:
        """How many windows each string has, or 1 for an empty one."""
        return np.maximum(self._sizes - self.min_length + 1, 1)

    def build(self) -> None:
        """Make the tables now, and not when a search first needs them."""
        _ = self._filter, self._table

    def search(self, rows: Sequence[bytes]) -> Iterator[tuple[int, Hits]]:
        """Yield each row that has hits, in order."""
        for block in self.search_blocks(rows):
            yield from block.by_row(block.rows)

    def search_blocks(self, rows: Sequence[bytes]) -> Iterator[Block]:
        """Yield the same hits, for some hundred rows at a time."""
        if self.letters == PADDING or (len(rows) == 1 and self._plainly_absent(rows[0])):
            return
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[first : first + _ROWS_AT_ONCE]
            joined = b" ".join([PADDING, *some, PADDING])
            if found := [hits for tier in self._tiers for hits in self._search_tier(joined, tier)]:
                starts, lengths, slots = np.concatenate(found, axis=1)
                order = np.argsort(starts * (lengths.max() + 1) - lengths, kind="stable")
                bounds = np.cumsum([len(PADDING) + 1, *(len(row) + 1 for row in some)])
                hits = Hits(starts[order], lengths[order], slots[order])
                yield Block(first, joined, bounds, bounds.searchsorted(hits.starts, "right") - 1, hits)

    def first_positions(self, slots: Integers) -> Integers:
        """Return the position of the first of each slot's `places`."""
        return self._table.take(slots) & self._position_mask

    def places(self, slot: int) -> Iterator[tuple[int, int]]:
        """The string and the offset of each window with the hash at `slot`, first strings first."""
        table, mask = self._table, self._position_mask
        key = table.item(slot) | mask
        while slot < len(table) and table.item(slot) <= key:
            position = table.item(slot) & mask
            string = bisect_right(self.bounds.data, position) - 1
            yield string, position - self.bounds.item(string)
            slot += 1

    def repeated(self, times: int) -> Iterator[tuple[Integers, Integers]]:
        """The hashes and positions of windows that may occur `times` times or more, equal ones together."""
        table, mask, start = self._table, self._position_mask, 0
        while start < len(table):
            end = int(table.searchsorted(table[min(start + 8 * _CHUNK, len(table)) - 1] | mask, "right"))
            counts = np.unique_counts(table[start:end] | mask).counts
            positions = table[start:end][np.repeat(counts >= times, counts)] & mask
            positions = positions[positions + self.min_length <= self.bounds[self.strings_at(positions) + 1]]
            if len(positions):
                yield hashes_at(self.letters, self.min_length, positions), positions
            start = end

    def strings_at(self, positions: Integers) -> Integers:
        """The string that each position is in."""
        return self.bounds.searchsorted(positions, "right") - 1

    def leave_out(self, unwanted: NDArray[np.bool_]) -> None:
        """Stop looking for the windows at each position where `unwanted` is true."""
        kept = 0
        for part in _chunks(self._table):
            part = part[~unwanted[part & self._position_mask]]
            self._table[kept : kept + len(part)] = part
            kept += len(part)
        self._table = self._table[:kept]
        vars(self).pop("_directory", None)

    def _plainly_absent(self, row: bytes) -> bool:
        """Whether a plain search rules the row out, which spares a case's few strings the tables."""
        is_small = len(self.letters) * max(len(row), 500) < _SMALL_SEARCH
        return is_small and not any(map(row.__contains__, self._blocks))

    @cached_property
    def _blocks(self) -> list[bytes]:
        """Pieces of the strings, such that each window holds one whole."""
        blocks, end, half = [], 0, (self.min_length + 1) // 2
        for size in filter(None, self._sizes.tolist()):
            start, end = end, end + size
            length = size if size <= self.min_length else half
            blocks += [self.letters[at : at + length] for at in range(start, end - length + 1, length)]
        return blocks

    @cached_property
    def _tiers(self) -> list[_Tier]:
        tiers: list[_Tier] = []
        for length in self._by_length:
            if tiers and length < 2 * tiers[-1].lengths[0] and length != self.min_length:
                tiers[-1].lengths.append(length)
            else:
                # Among many strings, short grams are too common to rule much out.
                step = (length - 2) // 3 if len(self.letters) > _MANY_LETTERS else max(length - FLOOR + 1, 3)
                step = min(step, 24)
                tiers.append(_Tier([length], min(length - step + 1, 64), step))
        return tiers

    @cached_property
    def _by_length(self) -> dict[int, Integers]:
        """For each length of window, shortest first: the start and size of each stretch that is indexed."""
        stretches = np.stack([self.bounds[:-1], self._sizes], axis=1)
        long = [copy for copy in self._copies if self._sizes.item(copy) > max(16 * _PIECE, self.min_length)]
        stretches[long, 1] = 0
        changed = [piece for copy in long for piece in self._changed(copy)]
        stretches = np.concatenate([stretches, np.array(changed, np.int64).reshape(-1, 2)])
        lengths = np.minimum(stretches[:, 1], self.min_length)
        order = lengths.argsort(kind="stable")
        distinct, firsts = np.unique(lengths[order], return_index=True)
        groups = zip(distinct.tolist(), np.split(stretches[order], firsts[1:]), strict=True)
        return {length: group for length, group in groups if length}

    def _changed(self, copy: int) -> Iterator[tuple[int, int]]:
        """The start and size of each piece of a copy that the original does not have near the same place."""
        text, original, at = self.sketch(copy), self.sketch(self._copies[copy]), 0
        for start in range(0, self.window_counts[copy], _PIECE):
            piece = text[start : start + _PIECE + self.min_length - 1]
            if not original.startswith(piece, at):
                found = original.find(piece, max(at - _PIECE, 0), at + 8 * _PIECE + len(piece))
                if found < 0:
                    yield self.bounds.item(copy) + start, len(piece)
                at = at if found < 0 else found
            at += _PIECE

    @cached_property
    def _table(self) -> Integers:
        """For each window, its hash in the upper bits and its position in the lower."""
        table = np.empty(
            sum((group[:, 1] - length + 1).sum() for length, group in self._by_length.items()), np.int64
        )
        end = 0
        for length, group in self._by_length.items():
            for part in _positions(group[:, 0], group[:, 1] - length + 1):
                start, end = end, end + len(part)
                table[start:end] = hashes_at(self.letters, length, part) & ~self._position_mask | part
        table.sort()
        return table

    @cached_property
    def _filter(self) -> BloomFilter:
        grams = BloomFilter(int(sum(group[:, 1].sum() for group in self._by_length.values())))
        for lengths, gram, step in self._tiers:
            starts, sizes = np.concatenate([self._by_length[length] for length in lengths]).T
            order = starts.argsort()
            for part in _positions(starts[order], np.maximum(sizes[order] - self.min_length, 0) + step):
                grams.add(hashes_at(self.letters, gram, part))
        return grams

    def _search_tier(self, text: bytes, tier: _Tier) -> Iterator[Integers]:
        end, stride = len(text) - len(PADDING), _CHUNK * tier.step
        for first in range(0, end - tier.gram + 1, stride):
            grams = hashes_at(text, tier.gram, slice(first, first + stride, tier.step))
            passed = self._filter.find(grams)
            if not len(passed) or not len(self._table):
                continue
            around = (first + passed[:, None] * tier.step + np.arange(1 - tier.step, 1)).ravel()
            around = around[(around >= 0) & (around <= end - tier.lengths[0])]
            for offset in 0, tier.step - 1:  # a window's first and last grams are in the filter too
                if len(around):
                    around = around[self._filter.find(hashes_at(text, tier.gram, around + offset))]
            for length in tier.lengths:
                starts = around[: around.searchsorted(end - length, "right")]
                if not len(starts):
                    break
                keys = hashes_at(text, length, starts) & ~self._position_mask
                slots = self._slots(keys)
                found = self._table.take(slots, mode="clip") & ~self._position_mask == keys
                if found.any():
                    yield np.stack([starts[found], np.full(found.sum(), length), slots[found]])

    def _slots(self, keys: Integers) -> Integers:
        """Each key's place in the table. Binary searches that run side by side wait for memory together."""
        table = self._table
        if len(keys) < _MANY_KEYS or len(table) < _CHUNK:
            return table.searchsorted(keys)
        count = len(self._directory)
        slots: Integers = self._directory[(keys >> 65 - count.bit_length()) + count // 2]
        for bit in range(5, -1, -1):
            slots += (table[(1 << bit) - 1 :].take(slots, mode="clip") < keys).astype(np.int64) << bit
        behind = np.flatnonzero(table.take(slots, mode="clip") < keys)
        slots[behind] = table.searchsorted(keys[behind])
        return slots

    @cached_property
    def _directory(self) -> Integers:
        """The first slot for each value of a key's upper bits, which 16 to 32 slots share."""
        bits = len(self._table).bit_length() - 5
        return self._table.searchsorted(np.arange(-1 << bits - 1, 1 << bits - 1) << 64 - bits)


def _chunks(values: Integers) -> Iterator[Integers]:
    return (values[start : start + _CHUNK] for start in range(0, len(values), _CHUNK))


def _positions(starts: Integers, counts: Integers) -> Iterator[Integers]:
    """Yield `counts` positions in a row from each of `starts`, a chunk at a time."""
    ends = counts.cumsum()
    for first in range(0, ends[-1], _CHUNK):
        last = min(first + _CHUNK, ends[-1])
        some = slice(ends.searchsorted(first, "right"), ends.searchsorted(last) + 1)
        taken = np.diff(np.minimum(ends[some], last), prepend=first)
        yield np.arange(first, last) + np.repeat(starts[some] + counts[some] - ends[some], taken)
