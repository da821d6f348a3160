"""Finding a table's losses: as they stand, by token, or from logits or probabilities."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tailgate.auditing.loss_files.names import BASE, INDEX, LABEL, LOSS, MEMBERSHIP, find
from tailgate.errors import InputError
from tailgate.files.tables import Table, plain_name
from tailgate.membership.losses import Floats, losses_from_logits, losses_from_probabilities
from tailgate.membership.values import as_names, as_vector

_LIKE_A_LOSS = re.compile(r"(.*_)?(\w*loss(es)?|nll|b?ce|xent|cross_entropy|mse|squared_error)(_.*)?")
_NO_LOSS = re.compile(r".*_(weight|scale|mask|ratio|rank|count)s?")
_UNNAMED = re.compile(r"values?(_\d+)?|(arr_|v)?\d+|x")  # what NumPy, pandas and R call an unnamed column
_SCORES = re.compile(r"(?:y_|pred_)?(?:(logits?)|probabilit(?:y|ies)|prob[as]?(?![a-z])|p(?=_|\d))_?(.*)")
_BINARY = {"false": 0, "no": 0, "true": 1, "yes": 1}
_OUTPUTS = ("predictions", "preds", "outputs", "scores")


class Losses(NamedTuple):
    """Each record's loss, the column that gave it, and the tokens' losses end to end if it holds them."""

    column: str
    values: Floats
    tokens: Floats | None = None
    lengths: NDArray[np.int64] | None = None


def losses_in(table: Table, *, column: str | None, labelled: bool, tokens: bool) -> Losses:
    """Return the losses of the named `column`, or of the one that can hold nothing else.

    `labelled` says that labels were given for the table, so that its unnamed numbers are no losses.
    """
    if name := find(table, LOSS, column):
        return column_losses(table, name, tokens=tokens, is_named=column is not None)
    others, named = _candidates(table)
    if not named and (scores := _scores_in(table, others, labelled)):
        return scores
    candidates = named or list(filter(_UNNAMED.fullmatch, others))
    if not named and candidates[1:]:
        candidates = [name for name in candidates if _has_fractions(table.columns[name])]
    if len(candidates) != 1:
        listed = ", ".join(list(table.shown.values())[:12]) or "it has none"
        raise InputError(
            f"{table.path}: cannot tell which column holds the losses ({listed}). "
            "Call it `loss`, or set `column`."
        )
    return column_losses(table, candidates[0], tokens=tokens)


def rivals_in(table: Table, used: Losses) -> list[Losses]:
    """Return what else could be the losses: other columns named so, or those of the classes' scores."""
    others, named = _candidates(table)
    readers: list[Callable[[], Losses | None]] = [
        partial(column_losses, table, name, tokens=False)
        for name in named
        if table.shown[name] != used.column
    ]
    if named:
        readers.append(partial(_scores_in, table, others, False))
    rivals = []
    for read in readers:
        with suppress(InputError):  # then it holds no losses
            rivals.append(read())
    return [own for own in rivals if own and len(own.values) == len(used.values)]


def _candidates(table: Table) -> tuple[list[str], list[str]]:
    """Return the columns that have no other role, and those of them that are named like a loss."""
    others = [n for n in table.columns if n not in (*BASE, *LABEL, *MEMBERSHIP) and not INDEX.fullmatch(n)]
    return others, [name for name in others if _LIKE_A_LOSS.fullmatch(name) and not _NO_LOSS.fullmatch(name)]


def _has_fractions(column: NDArray[Any]) -> bool:
    if column.dtype == object:
        return any(isinstance(cell, float) or re.fullmatch(r"\d*[.,]\d+", str(cell)) for cell in column[:50])
    return column.dtype.kind == "f" and bool((column != column.round()).any())


def column_losses(table: Table, name: str, *, tokens: bool, is_named: bool = False) -> Losses:
    """Read a column of losses. With `tokens`, rows of equal length are each record's tokens."""
    column, where = table.columns[name], f"{table.path}: `{table.shown[name]}`"
    lengths = _lengths(table)
    is_ragged = column.dtype == object and all(isinstance(cell, list | np.ndarray) for cell in column[:1])
    is_by_token = is_ragged or (column.ndim == 2 and (tokens or "token" in name or lengths is not None))
    if column.size and is_by_token:
        rows = [as_vector(row, f"{table.place(at)}: its tokens' losses") for at, row in enumerate(column)]
        values, own = np.concatenate(rows), np.array(list(map(len, rows)))
        is_padded = not is_ragged and np.mean((column[:, 0] == 0) | (column[:, -1] == 0)) > 0.5
        if is_padded or (lengths is not None and not np.array_equal(own, lengths)):
            raise InputError(f"{where} is padded, or differs from `lengths`. Give the scored tokens alone.")
        lengths = own
    elif (values := table.numbers(name)).size != max(values.shape):
        raise InputError(
            f"{where} has the shape {values.shape}, but a record has one loss. For logits or probabilities, "
            "give their `labels`. For tokens' losses, set `family` to finetuned_language."
        )
    values = as_vector(values, where)
    finite = values[:10_000][np.isfinite(values[:10_000])]
    is_counted = finite.any() and (not _has_fractions(finite) or (np.diff(finite) == 1).all())
    if is_counted and len(finite) >= 10 and not is_named:
        raise InputError(
            f"{where} holds whole or consecutive numbers, as labels, row numbers and rounded losses are. "
            f"Save the losses unrounded. If these are the losses, set `column` to {table.shown[name]}."
        )
    if lengths is None or (len(lengths) == len(values) and lengths.sum() > len(values)):
        return Losses(table.shown[name], values, lengths=lengths)
    if lengths.sum() != len(values):
        raise InputError(f"{where} has {len(values):,} values, but `lengths` adds up to {lengths.sum():,}.")
    means = np.add.reduceat(values, np.cumsum(lengths) - lengths) / lengths
    return Losses(table.shown[name], means, values, lengths)


def _lengths(table: Table) -> NDArray[np.int64] | None:
    if "lengths" not in table.columns:
        return None
    lengths = table.numbers("lengths").ravel()
    if _has_fractions(lengths) or not 1 <= lengths.min() <= lengths.max() < 1 << 31:
        raise InputError(f"{table.path}: `lengths` counts each record's tokens. Give whole numbers from 1.")
    return lengths.astype(np.int64)


def _scores_in(table: Table, others: list[str], labelled: bool) -> Losses | None:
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
    return None


def _from_scores(table: Table, classes: dict[str, str], *, logits: bool | None = None) -> Losses:
    """Compute losses from one array of logits or probabilities, or from `classes`: each column's class."""
    (first, own), *rest = classes.items()
    where = f"{table.path}: `{table.shown[first]}`"
    if (label := find(table, LABEL)) is None:
        raise InputError(f"{where} gives no loss without labels. Add a column `label`.")
    columns = [table.numbers(name) for name in classes]
    if len(set(map(len, columns))) > 1:
        raise InputError(f"{table.path}: the classes' columns differ in length. Give each a value a record.")
    values = np.column_stack(columns) if rest else columns[0]
    positions = {name: position for position, name in enumerate(classes.values())}
    words, codes = words_in(table.columns[label])
    if rest and len(codes) == len(values) and set(words) <= positions.keys():
        labels = np.array([positions[word] for word in words])[codes]
    elif not rest and own not in ("", "1", "pos", "positive"):
        raise InputError(f"{where} is the only class. Give a column for each class.")
    elif not rest and set(words) <= _BINARY.keys():
        labels = np.array([_BINARY[word] for word in words])[codes]
    else:
        labels = table.numbers(label)
    try:
        logits = _are_logits(values) if logits is None else logits
        losses = (losses_from_logits if logits else losses_from_probabilities)(values, labels)
    except InputError as error:
        raise InputError(f"{table.path}: {error}") from None
    return Losses(table.shown[first] + (f" and {len(rest)} more" if rest else ""), losses)


def _are_logits(scores: NDArray[Any]) -> bool:
    """Log-probabilities serve as logits too, but not a lone one for each record."""
    low, high = scores.min(), scores.max()
    if low >= 0 and high <= 1:
        return False
    if low >= 0 or (high <= 0 and scores.size == len(scores)):
        raise InputError("holds neither probabilities nor logits of both signs. Losses need no labels.")
    return True


def words_in(column: NDArray[Any]) -> tuple[list[str], NDArray[np.intp]]:
    """Return a column's distinct values as plain words, and each row's position among them."""
    names, codes = as_names(column)
    return [name if re.fullmatch(r"-\d+", name) else plain_name(name) for name in names], codes
