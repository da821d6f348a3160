"""Whether two sets differ by membership alone, and which of their records can be used."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from tailgate.auditing.comparability.blind import ALIKE_AUC, blind_auc, clearly_differ
from tailgate.auditing.comparability.overlap import beyond_chance, group_keys, on_both_sides, rows_identify
from tailgate.errors import InputError
from tailgate.frameworks.survey import Digests, Survey
from tailgate.gate.risk import Risk
from tailgate.membership.losses import Floats, Ints


class Comparability(NamedTuple):
    """The `rows` of each set to use, whether those are `comparable`, and what a reader should know."""

    rows: Sequence[Ints]
    comparable: bool
    notes: list[str]

    def noted(self, risk: Risk, notes: Sequence[str]) -> Risk:
        """`risk`, with these notes and `notes` ahead of its own."""
        return replace(risk, notes=[*self.notes, *notes, *risk.notes])


def comparability(surveys: Sequence[Survey], groups: Sequence[NDArray[Any]] | None = None) -> Comparability:
    """Leave out the records and groups that are on both sides, and run the blind classifier on the rest."""
    digests = [survey.digests for survey in surveys]
    kept = [np.ones(len(survey), dtype=bool) for survey in surveys]
    notes = []

    def leave_out(unusable: Sequence[NDArray[np.bool_]], reason: str, fix: str) -> None:
        members, non_members = (int((out & keep).sum()) for out, keep in zip(unusable, kept, strict=True))
        for out, keep in zip(unusable, kept, strict=True):
            keep &= ~out
        counted = f"{members:,} members and {non_members:,} non-members"
        if min(keep.sum() for keep in kept) < 10 <= min(members, non_members) or not all(map(np.any, kept)):
            raise InputError(f"too few records are left once {counted} are left out: {reason}. {fix}")
        if members or non_members:
            notes.append(f"Left out {counted}: {reason}.")

    empty = [np.isin(np.arange(len(survey)), survey.empty) for survey in surveys]
    leave_out(empty, "they have no token to score", "Give longer texts, or raise `max_length`.")

    numbers, columns = _tables(surveys)
    shared = on_both_sides(digests)
    pairs = len(digests[0]) * len(digests[1])
    free_text = any(inputs.free_text for inputs in surveys[0].sample)
    described = len(surveys[0].sampled()[0])
    identify = free_text or columns is None or rows_identify(columns[:described], pairs=pairs)
    if identify or (shared[0].any() and beyond_chance(digests)):
        fix = "Give non-members that were held out of training."
        leave_out(shared, "the same record is on both sides, which hides leakage", fix)
    elif shared[1].any():
        notes.append(
            f"Kept {shared[1].sum():,} non-members that equal a member: these rows take so few values that "
            "a random split gives as many. If they are the same people, name them with `groups`."
        )
    units = digests if identify else None
    if groups is not None:
        units = group_keys(groups)
        fix = "Split the data by group, and train again."
        leave_out(on_both_sides(units), "their group is on both sides, which hides leakage", fix)

    chosen, is_member = _blind_sample(surveys, kept, units)
    table = numbers if columns is None else np.hstack([numbers, columns])
    words = [some for survey in surveys for inputs in survey.sample for some in inputs.words]
    words = _unpadded(words) if columns is None else words
    auc = blind_auc(table[chosen], [words[row] for row in chosen], is_member)
    differ = clearly_differ(auc, members=int(is_member.sum()), non_members=int((~is_member).sum()))
    if differ:
        notes.insert(
            0,
            f"Members and non-members are not comparable: a blind classifier tells them apart without the "
            f"model, with a cross-validated AUC of {auc:.2f} (above {ALIKE_AUC}). A difference in date, "
            "source or preparation looks like leakage, so no rule is decided on this. "
            "Split one pool at random. If a vectorizer or vocabulary was fitted on the members, it gives "
            "them away too: audit it with the model, as one pipeline.",
        )
    return Comparability([np.flatnonzero(keep) for keep in kept], not differ, notes)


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
    return np.concatenate(chosen), np.repeat([True, False], [len(some) for some in chosen])
