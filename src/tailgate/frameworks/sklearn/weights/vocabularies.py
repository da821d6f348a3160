"""Vocabularies and category lists, in which anyone with the model's file can look a record up."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice, product
from typing import Any

import numpy as np
import scipy.sparse

from tailgate.files.tables import plain_name
from tailgate.frameworks.lookups import RARE, Lookup, by_rare_values
from tailgate.frameworks.protocol import IDENTIFIER, PERSON, derives_from
from tailgate.frameworks.sklearn.cells import take
from tailgate.frameworks.sklearn.steps import all_parts
from tailgate.frameworks.sklearn.weights.numbers import among
from tailgate.frameworks.sklearn.weights.saved import Saved
from tailgate.frameworks.survey import FEWEST_IN_BANK
from tailgate.membership.losses import Ints

_TRIED = 50  # records that show whether a list was made from a column
_SELDOM, _NEARLY_ALL = 0.05, 0.9
_LIBRARIES = ("sklearn", "lightgbm", "xgboost", "catboost")  # what they store is known
_FEWEST_IDS, _MOST_MATCHES = 20, 64
_DATE = re.compile(r"(19|20)\d\d(\W|[01]\d([0-3]\d)?$)|\d\d?\W\d\d?\W\d")
_WORD = re.compile(r"[\w.+-]+@[\w.-]*\w|\w+")

_COPY = (
    "The model keeps a copy of its training rows, which may be rounded, rescaled or written as text. Remove "
    "it before the model is saved or, if only answers are released, say `release: queries`."
)


def stored_values(
    model: Any, tables: list[Any], people: Ints, answer: Callable[[Any], Any] | None = None
) -> list[Lookup]:
    """Return how well each vocabulary, category list or other text in `model` tells members from others.

    Every value of a member is in the list. All values of a new record are, about as often as a member has no
    value that one person alone contributed. Records with a long number or an address are also counted apart,
    and so are those with a rare value: an attacker knows which values are common, and leaves those out.

    Args:
        tables: The members' features, then any non-members'.
        answer: The function that answers queries. With it, only values that change its answers count.
    """
    members, *non_members = tables
    if scipy.sparse.issparse(members):
        return []
    parts, columns = list(all_parts(model)), _columns(members)
    lists = [own for part in parts for own in _lists(part, members)]
    saved = None if answer else Saved(model, len(people))
    found = [among((own, own) for own in columns if saved and own.dtype.kind == "f" and saved.holds(own))]
    if saved:
        found += [Lookup(saved.rows_held(columns), shared=0), *_keyed_by_members(parts, columns, people)]
        if any(map(_is_users_own, parts)) and saved.follows(columns):
            found.append(Lookup(len(people), shared=0, remedy=_COPY))
    if not lists and all(own.dtype.kind in "fb" for own in columns):
        return found
    outside = _columns(non_members[0]) if non_members and (lists or saved) else [()] * len(columns)
    names = [plain_name(str(name)) for name in getattr(members, "columns", range(len(columns)))]
    for place, (column, others) in enumerate(zip(columns, outside, strict=True)):
        made = [own for own in lists if _known_share(column[:_TRIED], *own) > _NEARLY_ALL]
        # Other text that holds every non-member's value too is a public list, such as of postal codes.
        for own in [(saved.texts, _whole_cell), (saved.texts, _identifiers)] if saved and not made else ():
            if _known_share(column[:_TRIED], *own) > _NEARLY_ALL and _known_share(others, *own) < 1:
                made.append(own)
        for known, split in made:
            shown = partial(_changes_answers, answer, members, place, column) if answer else bool
            records, is_named = [set(split(cell)) for cell in column], bool(PERSON.fullmatch(names[place]))
            found += _lookups(records, known, people, map(split, others), shown, is_named=is_named)
    return found


def _keyed_by_members(parts: list[Any], columns: list[Any], people: Ints) -> Iterator[Lookup]:
    """Yield what the keys in a step of the user's own give away: all, if it has one for each row or id."""
    own = filter(_is_users_own, parts)
    held = [value for part in own for value in vars(part).values()]
    held += [inner for value in held if isinstance(value, dict) for inner in value.values()]
    encoders = [value for value in held if derives_from(value, "sklearn", "LabelEncoder")]
    held += [set(getattr(encoder, "classes_", ())) for encoder in encoders]
    for value in held:
        is_indexed = derives_from(value, "pandas", "NDFrame")
        if (is_indexed or isinstance(value, dict | set | frozenset)) and len(value) >= FEWEST_IN_BANK:
            yield from _by_keys(value.index if is_indexed else value, columns, people) or _by_counts(
                value, len(people)
            )
    sizes = {
        len(value) for value in held if isinstance(value, dict | set | frozenset) or _has_text_keys(value)
    }
    if records := len(columns[0]) if max(sizes, default=0) >= FEWEST_IN_BANK else 0:
        ids = {len(set(map(str, column))) for column in columns if column.dtype.kind != "f"}
        yield from (
            [Lookup(records, shared=0)] if any(2 * size > records for size in sizes & {records, *ids}) else []
        )


def _by_keys(keys: Any, columns: list[Any], people: Ints) -> list[Lookup]:
    """The look-ups in `keys`, if they are the members' values in one column or in several together."""
    known = {tuple(map(_spelt, key if isinstance(key, tuple) else [key])) for key in keys}

    def are_taken_from(stored: set[Any], values: set[Any]) -> bool:
        return stored <= values and 2 * len(stored) > len(values)

    def source(level: set[str], column: Any) -> bool:
        return not level.isdisjoint(map(_spelt, column[:_TRIED])) and are_taken_from(
            level, {*map(_spelt, column)}
        )

    sources = [
        [own for own in columns if source(level, own)] for level in map(set, zip(*known, strict=False))
    ]
    for chosen in islice(product(*sources), _MOST_MATCHES):
        rows = list(zip(*(map(_spelt, own) for own in chosen), strict=True))
        if are_taken_from(known, set(rows)):
            return _lookups(
                [{str(row)} for row in rows], set(map(str, known)), people, (), bool, is_named=False
            )
    return []


def _by_counts(table: Any, records: int) -> list[Lookup]:
    """The look-ups in counts or shares that add up to the members, however their keys are derived."""
    values = list(table.values() if isinstance(table, dict) else getattr(table, "array", ()))
    if not all(isinstance(value, int | float | np.number) and value >= 0 for value in values):
        return []
    counts = np.array(values, float) * (records if np.isclose(sum(values), 1) else 1)
    if round(counts.sum()) != records or not np.allclose(counts, whole := counts.round().astype(int)):
        return []
    holders = np.repeat(whole, whole)
    return by_rare_values((holders <= RARE).astype(int), holders == 1)


def _is_users_own(part: Any) -> bool:
    return hasattr(part, "__dict__") and type(part).__module__.partition(".")[0] not in _LIBRARIES


def _has_text_keys(value: Any) -> bool:
    """Whether `value` is a pandas series with texts as its index, as from `value_counts`."""
    return derives_from(value, "pandas", "Series") and value.index.dtype.kind == "O"


def _lookups(
    records: list[set[str]],
    known: Any,
    people: Ints,
    others: Iterable[list[str]],
    is_shown: Callable[[set[str]], bool],
    *,
    is_named: bool,
) -> list[Lookup]:
    """What the members' values give away in one list.

    `others` are the non-members' values, and `is_named` says that the column is called a person's id.
    """
    held = {(value, person) for own, person in zip(records, people.tolist(), strict=True) for value in own}
    holders = Counter(value for value, _ in held if value in known)
    alone = {value for value, count in holders.items() if count == 1}
    marked, outside = set(filter(IDENTIFIER.search, holders)), Counter(chain.from_iterable(others))
    if outside:  # an address is one person's, however many rows they have
        alone |= {value for value in marked if "@" in value} - outside.keys()
    marked_outside = {value: count for value, count in outside.items() if IDENTIFIER.search(value)}
    for stored, met in (marked, marked_outside), (set(holders), outside):
        if _are_ids(stored, met, is_named):
            alone |= stored - outside.keys()
    if not (alone and is_shown(alone)):
        return []
    rare = {value for value, count in holders.items() if count <= RARE}
    is_alone = np.array([not alone.isdisjoint(own) for own in records])
    groups = is_alone, is_alone[[not marked.isdisjoint(own) for own in records]]
    found = [Lookup(len(own), shared=int((~own).sum())) for own in groups if len(own)]
    return found + by_rare_values(np.array([len(rare & own) for own in records]), is_alone)


def _are_ids(stored: set[str], outside: dict[str, int], is_named: bool) -> bool:
    """Whether values belong to people: non-members have others or, with no non-members, the name says so."""
    if len(stored) < _FEWEST_IDS or all(map(_DATE.match, stored)):
        return False
    new = sum(count for value, count in outside.items() if value not in stored)
    return new > _NEARLY_ALL * sum(outside.values()) if outside else is_named


def _whole_cell(cell: Any) -> list[str]:
    return [_spelt(cell).strip().lower()]


def _identifiers(cell: Any) -> list[str]:
    return list(filter(IDENTIFIER.search, _WORD.findall(cell.lower()))) if isinstance(cell, str) else []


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
            rows = values if isinstance(column[0], str) else [[value] for value in values]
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
        yield model.vocabulary_, partial(_terms, model.build_analyzer())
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
    used = [at for at in model.get_cat_feature_indices() if model.get_feature_importance()[at] > 0]
    names = list(map(str, getattr(members, "columns", range(np.shape(members)[-1])))) if used else []
    columns = dict(zip(names, _columns(members), strict=False)) if used else {}
    named = (columns.get(model.feature_names_[at]) for at in used)
    return [column for column in named if column is not None and column.dtype.kind != "f"]


def _terms(analyze: Callable[[Any], Any], cell: Any) -> list[str]:
    """A vectorizer's terms in a text or a list of tokens, and none in a cell that it does not take."""
    with suppress(AttributeError, TypeError):
        return list(analyze(cell)) if isinstance(cell, str | list | tuple | np.ndarray) else []
    return []


def _items(cell: Any) -> Any:
    return cell.items() if isinstance(cell, dict) else ()


def _spelt(cell: Any) -> str:
    return str(cell).removesuffix(".0")


def _known_share(cells: Any, known: Any, split: Callable[[Any], list[str]]) -> float:
    values = [value for cell in cells for value in split(cell)]
    return sum(value in known for value in values) / max(len(values), 1)


def _columns(x: Any) -> list[Any]:
    if hasattr(x, "columns"):
        return [np.asarray(x[name]) for name in x.columns]
    return list(np.asarray(x, dtype=None if isinstance(x, np.ndarray) else object).reshape(len(x), -1).T)
