"""The log-probability that a language model gives to each token of each record."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tailgate.errors import InputError
from tailgate.membership.losses import ROUNDING, Floats, Ints
from tailgate.membership.values import as_array

LOWEST_LOG_PROBABILITY = -100.0  # stands for a probability of 0, so that differences stay finite


@dataclass(frozen=True, eq=False)
class TokenScores:
    """The scored tokens of all records, end to end.

    Attributes:
        lengths: Each record's number of scored tokens, at least 1.
        log_probability: Each token's natural log-probability, given the tokens before it.
        likeliest: Whether each token was the model's first choice, where that is known.

    >>> scores = TokenScores.from_losses([[1.0, 3.0], [0.5]], "members")
    >>> scores.losses.tolist(), scores.select([1]).log_probability.tolist()
    ([2.0, 0.5], [-0.5])
    """

    lengths: Ints
    log_probability: Floats
    likeliest: NDArray[np.bool_] | None = None

    @classmethod
    def from_losses(cls, records: Any, name: str) -> "TokenScores":
        """Read a list, array, Series or tensor that holds an array of token losses for each record.

        NaN or None before or after a record's losses is padding, and is left out.
        `name` says in an error which argument or file the records came from.
        """
        rows = [as_array(row, name) for row in (records.to_numpy() if hasattr(records, "iloc") else records)]
        if not rows or any(row.ndim != 1 for row in rows):
            raise InputError(f"{name}: must hold an array of token losses for each record.")
        losses = np.concatenate(rows)
        record = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
        scored = np.flatnonzero(~np.isnan(losses))
        losses, record = losses[scored], record[scored]
        lengths = np.bincount(record, minlength=len(rows))
        gaps = (np.diff(record) == 0) & (np.diff(scored) > 1)
        for at_fault, fault in [
            (np.flatnonzero(lengths == 0), "has no token losses. Leave out records that have no text"),
            (record[1:][gaps], "has NaN between its token losses. Compute them again, without masked tokens"),
            (record[losses < -ROUNDING], "has a negative token loss. Negate log-probabilities"),
        ]:
            if len(at_fault):
                raise InputError(f"{name}: the record at index {at_fault[0]} {fault}.")
        return cls(lengths, np.clip(-losses, LOWEST_LOG_PROBABILITY, 0))

    @classmethod
    def concatenate(cls, parts: Sequence["TokenScores"]) -> "TokenScores":
        """Return the records of all `parts`, in order."""
        known = [part.likeliest for part in parts if part.likeliest is not None]
        return cls(
            np.concatenate([part.lengths for part in parts]),
            np.concatenate([part.log_probability for part in parts]),
            np.concatenate(known) if len(known) == len(parts) else None,
        )

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def starts(self) -> Ints:
        """The position of each record's first token."""
        return np.cumsum(self.lengths, dtype=np.int64) - self.lengths

    @property
    def losses(self) -> Floats:
        """Each record's mean token loss."""
        return -self.sums(self.log_probability) / self.lengths

    def sums(self, values: ArrayLike) -> Floats:
        """Return each record's sum of `values`, which hold one number for each token."""
        return np.add.reduceat(np.asarray(values, np.float64), self.starts)

    def spread(self, values: ArrayLike) -> NDArray[Any]:
        """Repeat each record's value for each of its tokens."""
        return np.repeat(values, self.lengths)

    @property
    def positions(self) -> Ints:
        """Each token's place in its record, from 0."""
        return np.asarray(np.arange(len(self.log_probability)) - self.spread(self.starts))

    def check_base(self, base: "TokenScores") -> None:
        """Refuse a base model's scores that are not of the same tokens."""
        if not np.array_equal(self.lengths, base.lengths):
            raise InputError(
                "base: its records or their numbers of tokens differ from the model's. Score the same "
                "records in the same order, with the same tokenizer."
            )

    def gain_over(self, base: "TokenScores") -> Floats:
        """Return each token's log-probability less the base model's."""
        self.check_base(base)
        own, before = (side.log_probability.clip(LOWEST_LOG_PROBABILITY) for side in (self, base))
        return np.asarray(own - before)

    def select(self, rows: ArrayLike) -> "TokenScores":
        """Return the records that `rows` numbers or masks, in that order."""
        lengths, starts = self.lengths[np.asarray(rows)], self.starts[np.asarray(rows)]
        tokens = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
        likeliest = None if self.likeliest is None else self.likeliest[tokens]
        return TokenScores(lengths, self.log_probability[tokens], likeliest)
