"""Whether two sets differ by membership alone, and which of their records can be used."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tailgate.auditing.comparability.blind import ALIKE_AUC, blind_auc, clearly_differ
from tailgate.auditing.comparability.encodings import has_encoded_labels
from tailgate.auditing.comparability.overlap import (
    are_copied,
    beyond_chance,
    group_keys,
    on_both_sides,
    rows_identify,
)
from tailgate.auditing.comparability.similar import many_near_duplicates
from tailgate.errors import InputError
from tailgate.frameworks.preparation import ENCODED
from tailgate.frameworks.protocol import select
from tailgate.frameworks.survey import Digests, Survey
from tailgate.membership.losses import Floats, Ints
from tailgate.membership.values import as_names

_FEWEST = 10  # records in a set
_NAMES = ("members", "non-members")
_WHOSE = (
    "Many records are near-duplicates of others, as one person's often are, and that hides the risk. "
    "Whose are they? Say so with `groups`; if each record is a different person's, give each its own group."
)
_MOST_CLASSES, _DEVIATIONS, _GROWTH = 20, 2, 1.5
_OVERSAMPLED = (
    "A class is far more common among the members than among the non-members. If it was oversampled, give "
    "the real rows as `members`, and a `train=` that oversamples. If every member is real, leave "
    "`non_members` out."
)


class Comparability(NamedTuple):
    """Which records can be used, and what a reader should know.

    Attributes:
        rows: The usable rows of each set. A set of non-members with too few of them is left out.
        units: For each of those rows, a key that a person's records, or a record's copies, share.
        comparable: Whether the sets differ by membership alone.
        doubt: Why a PASS on these records could not be trusted.
    """

    rows: Sequence[Ints]
    units: Sequence[Digests] | None
    comparable: bool
    doubt: str | None
    notes: list[str]


class _Kept:
    """The records that are still usable, with a note on each kind that was left out."""

    def __init__(self, surveys: Sequence[Survey]) -> None:
        self.flags = [np.ones(len(survey), dtype=bool) for survey in surveys]
        self.notes: list[str] = []

    def leave_out(self, unusable: Sequence[NDArray[np.bool_]], reason: str, fix: str | None) -> None:
        """Without a `fix`, it is no error if too few are left."""
        counts = [int((out & keep).sum()) for out, keep in zip(unusable, self.flags, strict=True)]
        for out, keep in zip(unusable, self.flags, strict=True):
            keep &= ~out
        counted = " and ".join(f"{count:,} {name}" for count, name in zip(counts, _NAMES, strict=False))
        left = min(keep.sum() for keep in self.flags)
        if fix and (left < _FEWEST <= min(counts) or not left):
            raise InputError(f"too few records are left once {counted} are left out: {reason}. {fix}")
        if any(counts):
            self.notes.append(f"Left out {counted}: {reason}.")


def comparability(
    surveys: Sequence[Survey], groups: Sequence[NDArray[Any]] | None = None, *, members_suffice: bool = False
) -> Comparability:
    """Leave out the records and groups that are on both sides, and run the blind classifier on the rest.

    With `members_suffice`, a person who is on both sides stays a member, and loses their held-out records.
    """
    kept, digests = _Kept(surveys), [survey.digests for survey in surveys]
    empty = [np.isin(np.arange(len(survey)), survey.empty) for survey in surveys]
    kept.leave_out(empty, "they have no token to score", "Give longer texts, or raise `max_length`.")
    numbers, columns = _tables(surveys)
    free_text = any(inputs.free_text for inputs in surveys[0].sample)
    described, pairs = len(surveys[0].sampled()[0]), len(digests[0]) * len(digests[-1])
    identify = free_text or columns is None or rows_identify(columns[:described], pairs=pairs)
    units = group_keys(groups) if groups is not None else digests if identify else None
    if len(surveys) == 2:
        _leave_out_shared(kept, digests, identify=identify)
        if groups is not None and units is not None:
            inside, outside = on_both_sides(units)
            fix = None if members_suffice else "Split the data by group and train again, or set `max_tpr`."
            kept.leave_out(
                [inside & bool(fix), outside], "their group is on both sides, which hides leakage", fix
            )

    # Copies of a row must stay in one half, even where each was given a group of its own.
    is_row_each = units is None or (groups is not None and np.diff(np.sort(units[0])).all())
    if is_row_each and columns is not None and are_copied(digests, columns[:described]):
        units = digests

    chosen, is_member = _blind_sample(surveys, kept.flags, units)
    words = [some for survey in surveys for inputs in survey.sample for some in inputs.words]
    words = _unpadded(words) if columns is None else words
    words, cells = [words[row] for row in chosen], None if columns is None else columns[chosen]
    auc = blind_auc(
        numbers[chosen] if cells is None else np.hstack([numbers[chosen], cells]), words, is_member
    )
    differ = clearly_differ(auc, members=int(is_member.sum()), non_members=int((~is_member).sum()))
    if differ:
        kept.notes.insert(
            0,
            f"Members and non-members are not comparable: a blind classifier tells them apart without the "
            f"model, with a cross-validated AUC of {auc:.2f} (above {ALIKE_AUC}). A difference in date, "
            "source or preparation looks like leakage, so no rule is decided on their losses. "
            "If a vectorizer or vocabulary was fitted on the members, it gives them away too: audit it with "
            "the model, as one pipeline.",
        )
    encoded = differ and cells is not None and cells.shape[1] > 1 and has_encoded_labels(cells, is_member)
    sampled = len(chosen) / sum(map(len, digests))
    unowned = groups is None and identify and many_near_duplicates(cells, words, sampled=sampled)
    rows = [np.flatnonzero(keep) for keep in kept.flags]
    rows = rows[:1] if members_suffice and len(rows[-1]) < _FEWEST else rows
    # Where no two records share a unit, halving by unit is halving by record.
    repeats = units is not None and not all(np.diff(np.sort(own)).all() for own in units)
    kept_units = select(units, rows) if units is not None and repeats else None
    doubt = ENCODED if encoded else _WHOSE if unowned else None
    return Comparability(rows, kept_units, not differ, doubt, kept.notes)


def oversampling_doubt(classes: Sequence[Any] | None) -> str | None:
    """Return a doubt if a class is far more common among the members. Made-up rows would hide real ones."""
    if not classes or len(classes) < 2 or np.ndim(classes[0]) > 1:
        return None
    sizes, (names, codes) = np.array([*map(len, classes)]), as_names(np.concatenate(classes))
    if len(names) > _MOST_CLASSES:
        return None
    inside, outside = (np.bincount(own, minlength=len(names)) for own in np.split(codes, sizes[:1]))
    usual = (outside + _DEVIATIONS * np.sqrt(outside + 1)) * sizes[0] / sizes[1]
    return (
        _OVERSAMPLED
        if ((outside > 0) & (inside - _DEVIATIONS * np.sqrt(inside) > _GROWTH * usual)).any()
        else None
    )


def _leave_out_shared(kept: _Kept, digests: Sequence[Digests], *, identify: bool) -> None:
    shared = on_both_sides(digests)
    if identify or (shared[0].any() and beyond_chance(digests)):
        fix = "Give non-members that were held out of training."
        kept.leave_out(shared, "the same record is on both sides, which hides leakage", fix)
    elif shared[1].any():
        kept.notes.append(
            f"Kept {shared[1].sum():,} non-members that equal a member: these rows take so few values that "
            "a random split gives as many. If they are the same people, name them with `groups`."
        )


def _tables(surveys: Sequence[Survey]) -> tuple[Floats, Floats | None]:
    """The numbers of all the described records, and their columns if they share a layout."""
    parts = [inputs for survey in surveys for inputs in survey.sample]
    if len({inputs.numbers.shape[1] for inputs in parts}) > 1:
        raise InputError("members and non_members: their records have different parts. Give both one form.")
    numbers = np.concatenate([inputs.numbers for inputs in parts])
    if any(inputs.layout != parts[0].layout for inputs in parts):
        return numbers, None
    return numbers, np.concatenate([inputs.columns for inputs in parts])


def _unpadded(words: list[Ints]) -> list[Ints]:
    """`words` without those that many records end in: the two sets' loaders may pad to different lengths."""
    last, counts = np.unique(np.concatenate([some[-1:] for some in words]), return_counts=True)
    padding = last[counts > len(words) / 10]
    return [some[(some[:, None] != padding).all(axis=1)] for some in words]


def _blind_sample(
    surveys: Sequence[Survey], kept: Sequence[NDArray[np.bool_]], units: Sequence[Digests] | None
) -> tuple[Ints, NDArray[np.bool_]]:
    """The described records to classify, and which are members.

    One record stands for each unit: its copies, or the rest of its group, would give its side away.
    """
    chosen, start = [], 0
    for side, survey in enumerate(surveys):
        rows, counts = survey.sampled()
        usable = np.flatnonzero(counts & kept[side][rows])
        if units is not None:
            usable = usable[np.sort(np.unique(units[side][rows[usable]], return_index=True)[1])]
        chosen.append(usable + start)
        start += len(rows)
    return np.concatenate(chosen), np.arange(sum(map(len, chosen))) < len(chosen[0])
