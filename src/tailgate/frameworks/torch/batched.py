"""Sets that are read batch by batch: surveyed on the first pass, and checked for augmentation."""

import copy
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Generic, Self, TypeVar

import numpy as np

from tailgate.errors import InputError
from tailgate.frameworks.protocol import Sets
from tailgate.frameworks.survey import Digests, Survey
from tailgate.frameworks.torch.forms import joined_records
from tailgate.frameworks.torch.queries import Query
from tailgate.frameworks.torch.sources import Source
from tailgate.frameworks.torch.state import random_state_kept
from tailgate.membership.losses import Ints

Chunk = TypeVar("Chunk")

_READ_TWICE = 64  # records of each set


class BatchedSets(Sets, Generic[Chunk]):
    """A source for each set. A subclass turns their batches into chunks: what its models take at once."""

    def __init__(self, model: Any, sources: Sequence[Source]) -> None:
        self.model, self._sources = model, sources
        self._surveys: dict[str, Survey] = {}
        self._is_sample, self._query = False, Query()
        self.image_size: tuple[int, ...] = ()  # the height and width of inputs that are images

    @property
    def sizes(self) -> Sequence[int | None]:
        return [source.size for source in self._sources]

    @abstractmethod
    def _chunks(self, name: str, batches: Iterable[Any], *, eager: bool = False) -> Iterator[Chunk]:
        """Yield the records of `batches`; when `eager`, each batch is a chunk of its own."""

    @abstractmethod
    def _survey(self, chunk: Chunk, survey: Survey) -> None:
        """Add `chunk` to `survey`."""

    def doubts(self) -> dict[str, Any]:
        """Return the `doubt` and `unpredictable` of a `Description`, once `scores` has run."""
        return {}

    def undisturbed(self) -> AbstractContextManager[None]:
        return random_state_kept(self.model)

    def surveys(self) -> Sequence[Survey]:
        for source in self._sources:
            if source.name not in self._surveys:
                for _ in self._read(source.in_bulk()):
                    pass
        return [self._surveys[source.name] for source in self._sources]

    def subset(self, rows: Sequence[Ints]) -> Self:
        """Return these rows of each set, to be scored again and again with no further survey."""
        some = copy.copy(self)
        some._sources = [source.subset(own) for source, own in zip(self._sources, rows, strict=False)]
        some._is_sample = True
        return some

    def asked(self, query: Query) -> Self:
        """Return these sets, with their images moved by `query` before they are scored."""
        moved = copy.copy(self)
        moved._query = query
        return moved

    def records(self, rows: Sequence[Ints]) -> Any:
        """Return these rows of each set as one set, in the form that the user gave the members in."""
        return joined_records(self._sources, rows)

    def chunks(self) -> Iterator[Chunk]:
        """Yield the chunks of every set, in order."""
        for source in self._sources:
            yield from self._read(source)

    def column(self, name: str) -> Sequence[Any]:
        columns = [source.column(name) for source in self._sources]
        return super().column(name) if any(column is None for column in columns) else columns

    def _read(self, source: Source) -> Iterator[Chunk]:
        """Yield the chunks of `source`, and on the first pass survey it and check it for augmentation."""
        earlier = self._surveys.get(source.name)
        if self._is_sample or (earlier and source.size):
            yield from self._chunks(source.name, source)
            return
        survey, unchecked = Survey(source.size), self._first_digests(source)
        for chunk in self._chunks(source.name, source):
            self._survey(chunk, survey)
            # A stream may shuffle itself, so its first records can turn up anywhere.
            if source.size and 0 < len(unchecked) <= len(survey):
                _check_unchanged(source.name, unchecked, survey, missing=0)
                unchecked = unchecked[:0]
            yield chunk
        if not len(survey):
            raise InputError(f"{source.name}: can be read only once. Give a data set, or a loader over one.")
        # A stream that also drops its last batch leaves out other records on each pass.
        _check_unchanged(source.name, unchecked, survey, missing=len(unchecked) // 3)
        if earlier and not np.array_equal(earlier.digests, survey.digests):
            raise InputError(f"{source.name}: comes in a new order on each pass. Switch its shuffling off.")
        self._surveys[source.name] = survey

    def _first_digests(self, source: Source) -> Digests:
        survey = Survey(describing=False)
        for chunk in self._chunks(source.name, source.start(), eager=True):
            self._survey(chunk, survey)
            if len(survey) >= _READ_TWICE:
                break
        if not len(survey):
            raise InputError(f"{source.name}: holds no records.")
        return survey.digests


def _check_unchanged(name: str, digests: Digests, survey: Survey, *, missing: int) -> None:
    if len(digests) and (changed := int((~np.isin(digests, survey.digests)).sum())) > missing:
        raise InputError(
            f"{name}: {changed} of {len(digests)} records changed when read again, so the same record gives "
            "two losses. Training-time augmentation hides the risk: give the same records with the "
            "evaluation transform (no random crop, flip, noise, mixing or masking)."
        )
