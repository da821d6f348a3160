"""The blind classifier: can members be told from non-members without the model?"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from tailgate.membership.losses import Floats, Ints
from tailgate.membership.roc import Roc

ALIKE_AUC = 0.55

_FOLDS = 5
_BINS = 8
_LEAST_SCORES = (0, 2, 3.5)  # a classifier for each: it uses the features whose standard score is higher
_WIDEST_LINEAR = 256


# Not scikit-learn's classifiers: they take 4 to 9 times as long, which every audit and callback would pay.
def blind_auc(numbers: Floats, words: Sequence[Ints], is_member: NDArray[np.bool_]) -> float:
    """The cross-validated AUC of the best of a few classifiers on the records' inputs.

    Naive Bayes on words and binned numbers sees a change in any one feature's distribution, and a linear
    discriminant sees a small shift that is spread over many. Both are fitted from sums, so that all the
    folds together cost about as much as one fit. With too few records to fill the folds it is 0.5.
    """
    if min(is_member.sum(), (~is_member).sum()) < 2 * _FOLDS:
        return 0.5
    folds = np.empty(len(is_member), dtype=int)
    for side in (is_member, ~is_member):
        folds[side] = np.random.default_rng(0).permutation(int(side.sum())) % _FOLDS
    lengths = np.fromiter(map(len, words), int)
    numbers = np.column_stack([numbers, lengths])
    numbers = np.nan_to_num(numbers, nan=-1e30, posinf=1e30, neginf=-1e30)
    numbers = numbers[:, (numbers != numbers[0]).any(axis=0)]
    ascending = np.sort(numbers, axis=0)
    scores = [*_naive_bayes(_indicators(numbers, ascending, words, lengths), is_member, folds)]
    if 0 < numbers.shape[1] <= _WIDEST_LINEAR:
        trimmed = len(numbers) // 50
        scores.append(
            _discriminant(numbers.clip(ascending[trimmed], ascending[-1 - trimmed]), is_member, folds)
        )

    def auc(score: Floats, fold: int) -> float:
        held = folds == fold
        return Roc.of(members=score[held & is_member], non_members=score[held & ~is_member]).auc

    return max(sum(auc(score, fold) for fold in range(_FOLDS)) / _FOLDS for score in scores)


def clearly_differ(auc: float, *, members: int, non_members: int) -> bool:
    """Whether `auc` is above 0.55 by more than its own noise, and beyond what a random split reaches.

    >>> [clearly_differ(0.62, members=n, non_members=n) for n in (100, 2000)]
    [False, True]
    """
    noise = math.sqrt((members + non_members + 1) / (12 * max(members * non_members, 1)))
    return auc > max(ALIKE_AUC + 2 * noise, 0.5 + 5 * noise)


def _indicators(numbers: Floats, ascending: Floats, words: Sequence[Ints], lengths: Ints) -> csr_array:
    """A row for each record: 1 for the bin that each of its numbers falls in, and for each of its words."""
    records, width = numbers.shape
    bins = np.zeros(numbers.shape, dtype=np.int8)
    for edge in ascending[np.arange(1, _BINS) * records // _BINS]:
        bins += numbers > edge
    bins += numbers > ascending[0]
    bins += numbers == ascending[-1]  # a rare 0 or 1 gets a bin of its own, which no quantile gives it
    places = (bins + (_BINS + 2) * np.arange(width)).ravel()
    _, known = np.unique(np.concatenate(words), return_inverse=True)
    return hstack([_ones(places, np.full(records, width)), _ones(known, lengths)], format="csr")


def _ones(columns: Ints, lengths: Ints) -> csr_array:
    """A table with a 1 in `columns`, which are listed row after row."""
    shape = len(lengths), columns.max(initial=0) + 1
    table = csr_array((np.ones(len(columns)), columns, np.append(0, lengths.cumsum())), shape=shape)
    table.sum_duplicates()
    table.data[:] = 1
    return table


def _training_means(table: Floats | csr_array, side: NDArray[np.bool_], folds: Ints) -> Floats:
    """For each fold, the mean row of one side's records outside it."""
    training = side[:, None] & (folds[:, None] != np.arange(_FOLDS))
    return np.asarray(table.T @ (training / training.sum(axis=0)))


def _naive_bayes(table: csr_array, is_member: NDArray[np.bool_], folds: Ints) -> Iterator[Floats]:
    inside, outside = (_training_means(table, side, folds) for side in (is_member, ~is_member))
    share = is_member.mean()
    rate = share * inside + (1 - share) * outside
    effective = len(folds) * (1 - 1 / _FOLDS) * share * (1 - share)
    variance = rate * (1 - rate) + 1 / effective
    standard = np.abs(inside - outside) * np.sqrt(effective / variance)
    for least in _LEAST_SCORES:
        weights = (inside - outside) / variance * (standard > least)
        yield (table @ weights)[np.arange(len(folds)), folds]


def _discriminant(numbers: Floats, is_member: NDArray[np.bool_], folds: Ints) -> Floats:
    spread = numbers.std(axis=0)
    table = (numbers - numbers.mean(axis=0)) / np.where(spread > 0, spread, 1)
    # The covariance uses no label, so every fold can share it.
    covariance = table.T @ table / len(table) + 0.05 * np.eye(table.shape[1])
    shift = _training_means(table, is_member, folds) - _training_means(table, ~is_member, folds)
    return np.asarray((table @ np.linalg.solve(covariance, shift))[np.arange(len(folds)), folds])
