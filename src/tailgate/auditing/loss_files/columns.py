"""Finding the losses, the membership and the groups among a table's columns."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tailgate.errors import InputError, unknown
from tailgate.files.tables import Table, plain_name
from tailgate.membership.losses import Floats, losses_from_logits, losses_from_probabilities
from tailgate.membership.values import as_names, as_vector

LOSS = ("loss", "losses", "nll", "cross_entropy", "log_loss")
BASE = ("base_loss", "base_losses")
LABEL = ("label", "labels", "y", "y_true", "true_label", "label_ids", "target", "targets", "class")
SLICE = ("group", "groups", "slice", "class", "label", "labels")
MEMBERSHIP = (
    *("member", "is_member", "membership", "in_train", "is_train", "in_training", "is_training", "train"),
    *("in_training_set", "split", "set", "subset", "partition", "phase", "dataset"),
)

_MEMBER_WORDS = ("1", "true", "t", "yes", "y", "in", "member", "members", "train", "training")
_NON_MEMBER_WORDS = (
    *("0", "false", "f", "no", "n", "out", "non_member", "non_members", "nonmember", "nonmembers"),
    *("test", "val", "valid", "validation", "eval", "dev", "holdout", "hold_out", "heldout", "held_out"),
)
_SIDE_WORDS = "|".join(
    sorted((word for word in (*_MEMBER_WORDS, *_NON_MEMBER_WORDS) if len(word) > 1), key=len, reverse=True)
)
_SIDED = (
    re.compile(rf"(?P<side>{_SIDE_WORDS})(_(?P<rest>.+))?"),
    re.compile(rf"(?P<rest>.+?)_(?P<side>{_SIDE_WORDS})"),
)
_SCORES = re.compile(r"(?:y_|pred_)?(?:(logits?)|probabilit(?:y|ies)|prob[as]?(?![a-z])|p(?=_|\d))_?(.*)")
_OUTPUTS = ("predictions", "preds", "outputs", "scores")
_NO_LOSS = re.compile(
    r"(.*_)?(conf|confidence|acc|accuracy|correct|score|pred|prediction|perplexity|ppl|weight|margin)s?"
)
_INDEX = re.compile(r"|unnamed_\d+|(.*_)?(id|ids|idx|index|row|line)|index_level_\d+")


def is_name(name: str) -> bool:
    """Whether a cell is the name of a column that is looked for."""
    return name in (*LOSS, *LABEL, "is_member", "membership", "split")


def find(table: Table, names: Iterable[str], chosen: str | None = None) -> str | None:
    """The column that the user chose, or else the first of `names` that the table has."""
    if chosen is None:
        return next((name for name in names if name in table.columns), None)
    if plain_name(chosen) not in table.columns:
        raise InputError(f"{table.path}: {unknown('column', chosen, _listed(table.columns))}")
    return plain_name(chosen)


def _listed(names: Iterable[str]) -> list[str]:
    return [name[:40] for name in names if name][:12]


def losses_in(
    table: Table, *, column: str | None = None, besides: Iterable[str | None] = (), labelled: bool = False
) -> Floats:
    """The table's losses: as they stand, or from its logits or probabilities and labels.

    `labelled` says that labels were given for it, so that its unnamed numbers are no losses.
    """
    if name := find(table, LOSS, column):
        return vector(table, name)
    taken = {*BASE, *LABEL, *SLICE, *MEMBERSHIP, *besides}
    others = [name for name in table.columns if name not in taken and not _INDEX.fullmatch(name)]
    candidates = [name for name in others if not _NO_LOSS.fullmatch(name)]
    if named := [name for name in candidates if "loss" in name]:
        return vector(table, _only(table, named))
    if scores := [match for name in others if (match := _SCORES.fullmatch(name))]:
        scores = [match for match in scores if match[1]] or scores
        classes = {match[0]: match[2].removeprefix("class_") for match in scores}
        return _from_scores(table, classes, logits=bool(scores[0][1]))
    if labelled and others:
        return _from_scores(table, {name: name if others[1:] else "" for name in others})
    if find(table, LABEL):
        if (name := find(table, _OUTPUTS)) and table.columns[name].shape[1:] > (1,):
            return _from_scores(table, {name: ""})
        if others[1:] and others == list(map(str, range(len(others)))):  # a data frame of `predict_proba`
            return _from_scores(table, {name: name for name in others}, logits=False)
    return vector(table, _only(table, candidates))


def vector(table: Table, name: str) -> Floats:
    values = table.numbers(name)
    if values.size != max(values.shape):
        raise InputError(
            f"{table.path}: `{name}` has the shape {values.shape}, but a record has one loss. If these are "
            "logits or probabilities, give their `labels`: in the same file, or as files of their own."
        )
    return as_vector(values, str(table.path))


def with_labels(table: Table, labels: Table) -> Table:
    """`table` with the labels that were saved in a file of their own."""
    names = [name for name in labels.columns if not _INDEX.fullmatch(name)]
    if not (name := find(labels, LABEL) or (len(names) == 1 and names[0])):
        raise InputError(f"{labels.path}: cannot tell which column holds the labels. Call it `label`.")
    return Table(table.path, {**table.columns, LABEL[0]: labels.columns[name]}, table.lines)


def _only(table: Table, candidates: list[str]) -> str:
    if len(candidates) > 1:
        candidates = [name for name in candidates if _could_be_losses(table.columns[name])]
    if len(candidates) != 1:
        raise InputError(
            f"{table.path}: cannot tell which column holds the losses "
            f"({', '.join(_listed(table.columns)) or 'it has none'}). Call it `loss`, or set `column`."
        )
    return candidates[0]


def _could_be_losses(column: NDArray[Any]) -> bool:
    """Not a column of text, nor of whole numbers, as ids and labels are."""
    if column.dtype == object:
        return any(isinstance(cell, float) or re.fullmatch(r"\d*[.,]\d+", str(cell)) for cell in column[:50])
    return column.dtype.kind == "f" and bool((column != column.round()).any())


def _from_scores(table: Table, classes: dict[str, str], *, logits: bool | None = None) -> Floats:
    """Losses from one array of logits or probabilities, or from `classes`: each column's class."""
    (first, own), *rest = classes.items()
    if (label := find(table, LABEL)) is None:
        raise InputError(f"{table.path}: `{first}` gives no loss without labels. Add a column `label`.")
    columns = [table.numbers(name) for name in classes]
    if len(set(map(len, columns))) > 1:
        raise InputError(f"{table.path}: the classes' columns differ in length. Give each a value a record.")
    values = np.column_stack(columns) if rest else columns[0]
    positions = {name: position for position, name in enumerate(classes.values())}
    words, codes = _words(table.columns[label])
    if rest and len(codes) == len(values) and set(words) <= positions.keys():
        labels = np.array([positions[word] for word in words])[codes]
    elif not rest and own not in ("", "1", "pos", "positive"):
        raise InputError(f"{table.path}: `{first}` is the only class. Give a column for each class.")
    else:
        labels = table.numbers(label)
    try:
        logits = _are_logits(values) if logits is None else logits
        return (losses_from_logits if logits else losses_from_probabilities)(values, labels)
    except InputError as error:
        raise InputError(f"{table.path}: {error}") from None


def _are_logits(scores: NDArray[Any]) -> bool:
    """Log-probabilities serve as logits too, but not a lone one for each record."""
    low, high = scores.min(), scores.max()
    if low >= 0 and high <= 1:
        return False
    if low >= 0 or (high <= 0 and scores.size == len(scores)):
        raise InputError("holds neither probabilities nor logits of both signs. Losses need no labels.")
    return True


def _words(column: NDArray[Any]) -> tuple[list[str], NDArray[np.intp]]:
    names, codes = as_names(column)
    return [name if re.fullmatch(r"-\d+", name) else plain_name(name) for name in names], codes


def members_in(table: Table, name: str) -> NDArray[np.bool_]:
    """Whether each row is a member, by a column of 1 and 0, true and false, or train and test."""
    words, codes = _words(table.columns[name])
    is_member = np.isin(words, _MEMBER_WORDS)[codes]
    if (other := ~is_member & ~np.isin(words, _NON_MEMBER_WORDS)[codes]).any():
        raise InputError(
            f"{table.place(int(other.argmax()))}: `{name}` is neither member nor non-member. "
            "Write 1 or 0, true or false, or train or test."
        )
    if is_member.all() or not is_member.any():
        absent = "non-member" if is_member.any() else "member"
        raise InputError(f"{table.path}: `{name}` marks no row as a {absent}. Give both sets.")
    return np.asarray(is_member)


def sides_in(table: Table) -> list[Table] | None:
    """The members' and the non-members' part of a table with columns such as `train_loss` and `test_loss`."""
    parts: dict[str, dict[str, str]] = {}
    for name in table.columns:
        if match := _SIDED[0].fullmatch(name) or _SIDED[1].fullmatch(name):
            parts.setdefault(match["side"], {})[name] = match["rest"] or LOSS[0]
    # `y_true` and `y_train` name a side too, and hold nothing to compute a loss from.
    scored = [
        side for side, own in parts.items() if any(re.search("loss|nll|logit|prob", n) for n in own.values())
    ]
    found = [[side for side in scored if side in words] for words in (_MEMBER_WORDS, _NON_MEMBER_WORDS)]
    if list(map(len, found)) != [1, 1] or find(table, LOSS):
        return None
    return [table.part(parts[side]) for (side,) in found]
