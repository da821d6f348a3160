"""Vocabularies, category lists and quantiles, in which anyone with the model's file can look a record up."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import scipy.sparse

from tailgate.frameworks.protocol import IDENTIFIER, Lookup, derives_from
from tailgate.frameworks.sklearn.cells import take

_TRIED = 50  # records that show whether a list was made from a column
_SELDOM = 0.05


def stored_values(model: Any, members: Any, answer: Callable[[Any], Any] | None = None) -> list[Lookup]:
    """Return how well each vocabulary or category list in `model` tells members from other records.

    Every value of a member is in the list. All values of a new record are, about as often as a member has no
    value that it alone contributed. Records with a long number or an address are also counted apart, and so
    are those with a rare value: an attacker knows which values are common, and leaves those out.
    Given the function that `answer`s queries, only values that change its answers count.
    """
    parts = list(_parts(model))
    lists = [own for part in parts for own in _lists(part, members)]
    quantiles = [part.quantiles_ for part in parts if hasattr(part, "quantiles_") and not answer]
    if not (lists or quantiles) or scipy.sparse.issparse(members):
        return []
    found = []
    for place, column in enumerate(_columns(members)):
        if column.dtype.kind in "fiu":
            found += [_among_quantiles(column, own) for own in quantiles]
        for known, split in lists:
            if not _all_known(column[:_TRIED], known, split):
                continue
            records = [set(split(cell)) for cell in column]
            counts = Counter(chain.from_iterable(records))
            alone = {value for value, count in counts.items() if count == 1 and value in known}
            if answer and alone and not _changes_answers(answer, members, place, column, alone):
                continue
            marked = set(filter(IDENTIFIER.search, counts))
            rare = {value for value, count in counts.items() if count <= 2 and value in known}
            apart = ([own for own in records if not values.isdisjoint(own)] for values in (marked, rare))
            for some in filter(None, (records, *apart)):
                found.append(Lookup(len(some), shared=sum(map(alone.isdisjoint, some))))
    return found


def _changes_answers(
    answer: Callable[[Any], Any], members: Any, place: int, column: Any, alone: set[str]
) -> bool:
    """Whether these stored values often get another answer in this column than a new value does."""
    stored: list[Any] = sorted(alone)[:: 1 + len(alone) // _TRIED]
    new: Any = "qzxjvk"
    if column.dtype.kind in "fiu":
        stored, new = np.array(stored, float).astype(column.dtype).tolist(), column.max() + 1

    def answers(values: list[Any]) -> Any:
        rows = take(members, np.arange(len(values)))
        if hasattr(rows, "columns"):
            kind = "category" if str(rows.dtypes.iloc[place]) == "category" else None
            rows = rows.copy()
            rows.isetitem(place, type(rows.iloc[:, 0])(values, rows.index, kind))
        elif np.ndim(rows) == 1:
            rows = values
        else:
            rows = np.array(rows, dtype=None if column.dtype.kind in "fiu" else object)
            rows[:, place] = values
        return np.reshape(answer(rows), (len(values), -1))

    try:
        return bool((answers(stored) != answers([new] * len(stored))).any(axis=1).mean() > _SELDOM)
    except Exception:  # an error for a new value tells it from a stored one too
        return True


def _lists(model: Any, members: Any) -> Iterator[tuple[Any, Callable[[Any], list[str]]]]:
    """Each stored list of values, with the function that gives a cell's values."""
    if hasattr(model, "vocabulary_") and getattr(model, "fixed_vocabulary_", None) is False:
        analyze = model.build_analyzer()
        yield model.vocabulary_, lambda cell: analyze(cell) if isinstance(cell, str) else []
    if hasattr(model, "vocabulary_") and (separator := getattr(model, "separator", None)):  # DictVectorizer
        yield (
            model.vocabulary_,
            lambda cell: [f"{k}{separator}{v}" for k, v in _items(cell) if isinstance(v, str)],
        )
    own = getattr(model, "__dict__", {})
    booster = own.get("_Booster", model)
    lists = [*own.get("categories_", ()), *(getattr(booster, "pandas_categorical", None) or ())]
    if hasattr(booster, "get_categories"):  # XGBoost keeps the categories of the frame that it was given
        columns = [members[name] for name in getattr(members, "columns", ())]
        lists += [column.cat.categories for column in columns if str(column.dtype) == "category"]
    if derives_from(model, "catboost", "CatBoost"):
        lists += _counted_categories(model, members)
    for categories in lists:
        yield set(map(_spelt, categories)), lambda cell: [_spelt(cell)]


def _counted_categories(model: Any, members: Any) -> list[Any]:
    """The members' columns that CatBoost splits on as categories. It saves a hash of each of their values."""
    used = [at for at in model.get_cat_feature_indices() if model.feature_importances_[at] > 0]
    names = list(map(str, getattr(members, "columns", range(np.shape(members)[-1])))) if used else []
    columns = dict(zip(names, _columns(members), strict=False)) if used else {}
    named = (columns.get(model.feature_names_[at]) for at in used)
    return [column for column in named if column is not None and column.dtype.kind != "f"]


def _parts(model: Any) -> Iterator[Any]:
    """`model`, and every step and estimator inside it."""
    steps = (
        step[1]
        for name in ("steps", "transformers_", "transformer_list")
        for step in getattr(model, name, ())
    )
    inner = (getattr(model, name, None) for name in ("best_estimator_", "regressor_", "estimator_"))
    calibrated = (own.estimator for own in getattr(model, "calibrated_classifiers_", ()))
    yield model
    for part in chain(steps, inner, calibrated, getattr(model, "named_estimators_", {}).values()):
        if part is not None:
            yield from _parts(part)


def _among_quantiles(column: Any, quantiles: Any) -> Lookup:
    """The members whose own value, which no other has, is one of a quantile transformer's."""
    values, counts = np.unique(column.astype(np.float32), return_counts=True)
    return Lookup(int(np.isin(values[counts == 1], quantiles.astype(np.float32)).sum()), shared=0)


def _items(cell: Any) -> Any:
    return cell.items() if isinstance(cell, dict) else ()


def _spelt(cell: Any) -> str:
    return str(cell).removesuffix(".0")


def _all_known(cells: Any, known: Any, split: Callable[[Any], list[str]]) -> bool:
    values = [value for cell in cells for value in split(cell)]
    return bool(values) and sum(value in known for value in values) > 0.9 * len(values)


def _columns(x: Any) -> list[Any]:
    if hasattr(x, "columns"):
        return [np.asarray(x[name]) for name in x.columns]
    return list(np.asarray(x, dtype=None if isinstance(x, np.ndarray) else object).reshape(len(x), -1).T)
