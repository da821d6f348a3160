"""Telling which rows of a table are members."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tailgate.auditing.loss_files.losses import words_in
from tailgate.auditing.loss_files.names import LABEL, LOSS, MEMBERSHIP, find
from tailgate.errors import InputError
from tailgate.files.tables import Table, plain_name

_MEMBER_WORDS = ("1", "true", "t", "yes", "y", "in", "member", "members", "train", "training")
_NON_MEMBER_WORDS = (
    *("0", "false", "f", "no", "n", "out", "non_member", "non_members", "nonmember", "nonmembers"),
    *("test", "val", "valid", "validation", "eval", "dev", "holdout", "hold_out", "heldout", "held_out"),
)
_WORDS = (*_MEMBER_WORDS, *_NON_MEMBER_WORDS)
_SPLITS = ("train", "training", "test", "val", "valid", "validation", "holdout")
_HELD_OUT_FLAGS = ("is_test", "in_test", "is_holdout", "is_held_out")
_SIDE_WORDS = "|".join(sorted((word for word in _WORDS if len(word) > 1), key=len, reverse=True))
_SIDED = (
    re.compile(rf"(?P<side>{_SIDE_WORDS})(_(?P<rest>.+))?"),
    re.compile(rf"(?P<rest>.+?)_(?P<side>{_SIDE_WORDS})"),
)


def members_in(table: Table, chosen: str | None) -> tuple[str, NDArray[np.bool_]] | None:
    """Return the column of 1 and 0, true and false, or train and test, and whether each row is a member."""
    marks = {}
    named = find(table, (), chosen)
    for name in [named] if named else [name for name in MEMBERSHIP if name in table.columns]:
        words, codes = words_in(table.columns[name])
        if not (chosen or set(words).intersection(_WORDS)):  # it is about something else
            continue
        if (other := ~np.isin(words, _WORDS)[codes]).any():
            raise InputError(
                f"{table.place(int(other.argmax()))}: `{table.shown[name]}` is neither member nor "
                "non-member. Write 1 or 0, true or false, or train or test, or set `membership_column`."
            )
        marks[name] = np.isin(words, _MEMBER_WORDS)[codes]
    marks = {name: mark for name, mark in marks.items() if mark.any() and not mark.all()} or marks
    if marks and not chosen:  # a column `is_member` may be about a club
        marks |= {name: mark for name, mark in _other_splits(table) if name not in marks}
    if len({mark.tobytes() for mark in marks.values()}) > 1:
        columns = " and ".join(f"`{table.shown[name]}`" for name in marks)
        raise InputError(
            f"{table.path}: the columns {columns} disagree on who is a member. Name the one that tells what "
            "the model was trained on, with `membership_column`."
        )
    return next(iter(marks.items()), None)


def _other_splits(table: Table) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    """Yield the columns of any name that tell training rows from others, as `is_test` or the words do."""
    for name, column in table.columns.items():
        is_flag = name in _HELD_OUT_FLAGS
        if column.ndim == 1 and (is_flag or any(plain_name(str(cell)) in _SPLITS for cell in column[:1])):
            words, codes = words_in(column)
            mark = np.isin(words, _MEMBER_WORDS)[codes] != is_flag
            if set(words) <= set(_WORDS) and mark.any() and not mark.all():
                yield name, mark


def sides_in(table: Table) -> list[Table] | None:
    """Return the two parts of a table with columns such as `train_loss` and `test_loss`."""
    parts: dict[str, dict[str, str]] = {}
    for name in table.columns:
        if match := _SIDED[0].fullmatch(name) or _SIDED[1].fullmatch(name):
            parts.setdefault(match["side"], {})[name] = match["rest"] or "loss"
    # `y_true` and `y_train` name a side too, and hold nothing to compute a loss from.
    scored = [
        side for side, own in parts.items() if any(re.search("loss|nll|logit|prob", n) for n in own.values())
    ]
    found = [[side for side in scored if side in words] for words in (_MEMBER_WORDS, _NON_MEMBER_WORDS)]
    are_classes = find(table, LABEL) and set(scored) <= {"yes", "no", "true", "false"}
    if list(map(len, found)) != [1, 1] or find(table, LOSS) or are_classes:
        return None
    return [table.part(parts[side]) for (side,) in found]
