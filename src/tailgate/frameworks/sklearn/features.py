"""Features that give members away or hide them: rare ones, encoded labels and made-up rows."""

import math
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse

from tailgate.frameworks.lookups import RARE, Lookup, by_rare_values
from tailgate.frameworks.preparation import (
    ENCODED,
    INTERPOLATED,
    has_rows_in_line,
    is_mean_label,
    without_derived,
)
from tailgate.frameworks.sklearn.cells import as_cells, take
from tailgate.frameworks.sklearn.estimators import innermost
from tailgate.membership.losses import Floats, Ints

_TRIED = 200  # records that show whether a table is mostly zeros
_MOSTLY_ZEROS = 0.75
_VARYING = 5  # filled cells by which rows of words differ, and rows of categories do not
_STATISTICS = {"idf_", "var_", "variances_", "max_abs_", "scores_"}  # that a step keeps of each feature
_SCREENED, _MOST_CLASSES = 1000, 20
_MOST_ROWS, _MOST_COLUMNS = 20_000, 12  # of a class, in which to look for rows in line

_FITTED_OUTSIDE = (
    "Many columns are filled by one member alone and hardly any by none, as when a vectorizer or encoder was "
    "fitted on the members. Its list gives them away: audit it with the model, as one pipeline, and set "
    "`min_df` or `min_frequency`."
)


def rare_features(model: Any, members: Any, people: Ints, *, weights_released: bool) -> list[Lookup]:
    """Return how well the rare features of a sparse table tell members from other records.

    A linear model's weight stays at 0 unless a member has the feature, whether it is a word, a category or a
    hash of either. A file also holds a scaler's or a selector's statistics, and the columns' names.
    """
    model, last = getattr(model, "best_estimator_", model), innermost(model)
    weights: Any = getattr(last, "feature_count_", getattr(last, "coef_", None))
    steps = [step for _, step in getattr(model, "steps", ())[:-1] if hasattr(step, "transform")]
    # A vectorizer makes the features, and `stored_values` looks at its own list of them.
    counting = [
        at
        for at, step in enumerate(steps)
        if weights_released and vars(step).keys() & _STATISTICS and (at or not hasattr(step, "vocabulary_"))
    ]
    if counting and (found := _by_columns(steps[: counting[0]], members, people, shows_unused=True)):
        return found
    if weights_released and hasattr(members, "columns") and not steps:
        return _by_columns(steps, members, people)
    if weights is None:
        return []
    weights = weights.toarray() if scipy.sparse.issparse(weights) else weights
    return _by_columns(steps, members, people, np.atleast_2d(weights).any(axis=0))


def members_columns(members: Any, people: Ints, *, weights_released: bool) -> list[Lookup]:
    """Return what a vectorizer or encoder outside the model gives away, if it made columns for members alone.

    Without the file, only fractions count: a word that scales its row, as in TF-IDF, changes the answers.
    """
    fractions = SimpleNamespace(transform=lambda x: x - (x.rint() if scipy.sparse.issparse(x) else x.round()))
    found = _by_columns([] if weights_released else [fractions], members, people, unseen=True)
    return [own._replace(remedy=_FITTED_OUTSIDE, proved=False) for own in found]


def _by_columns(
    steps: list[Any],
    members: Any,
    people: Ints,
    stored: Any = None,
    *,
    shows_unused: bool = False,
    unseen: bool = False,
) -> list[Lookup]:
    """The look-ups in the `stored` columns, or all, of the table that these steps make, if it is sparse.

    Where a text's words are `unseen`, any that one member alone has may be an identifier.
    """
    if (
        _as_sparse(steps, take(members, slice(_TRIED))) is None
        or (table := _as_sparse(steps, members)) is None
    ):
        return []
    stored = np.ones(table.shape[1], bool) if stored is None else stored
    if len(stored) != table.shape[1]:
        return []
    by_person = scipy.sparse.csr_array((np.ones(len(people)), (people, np.arange(len(people))))) @ table
    holders = np.bincount(by_person.indices, minlength=len(stored))
    rare, alone = (table @ (stored & own) for own in (holders <= RARE, holders == 1))
    # Names may have been made for other records too. A statistic shows that no member had the feature.
    unused = 0 if shows_unused else int((stored & (holders == 0)).sum())
    found = by_rare_values(rare, alone > 0, by_chance=unused)
    is_text = not hasattr(members, "columns") and np.ptp(np.diff(table.indptr)) > _VARYING
    return [*found, Lookup(int((alone > 0).sum()), shared=0)] if unseen and is_text and not unused else found


def _as_sparse(steps: list[Any], x: Any) -> Any:
    """Whether each cell that the last step gets is other than 0; None unless they are mostly 0."""
    try:
        for step in steps:
            x = step.transform(x)
        table = scipy.sparse.csr_array((x if scipy.sparse.issparse(x) else np.asarray(x, float)) != 0)
    except Exception:  # they are no table of numbers, or a predict function prepares them first
        return None
    is_sparse = table.ndim == 2 and table.nnz < (1 - _MOSTLY_ZEROS) * math.prod(table.shape)
    return table.astype(np.float32) if is_sparse else None


def preparation_doubt(members: Any, labels: Any, people: Ints) -> str | None:
    """Return a doubt if the members were prepared in a way that reference models would not repeat."""
    if scipy.sparse.issparse(members) or labels.ndim > 1 or len(getattr(members, "shape", ())) != 2:
        return None
    rows = slice(None, None, 1 + len(labels) // _SCREENED)
    cells, texts = as_cells(take(members, rows))
    cells = np.nan_to_num(cells, posinf=0, neginf=0)
    places = np.setdiff1d(np.flatnonzero((cells != cells.round()).any(axis=0)), list(texts))
    cells, names = cells[:, places], list(dict.fromkeys(labels[rows].tolist()))
    classes = [labels == name for name in names] if len(names) <= _MOST_CLASSES else []

    def columns(chosen: Any) -> Floats:
        some = members.iloc[:, chosen] if hasattr(members, "iloc") else members[:, chosen.tolist()]
        return as_cells(some)[0]

    for target in (*classes, *([labels] if labels.dtype.kind in "iuf" and len(names) > 2 else [])):
        # The label rises with its own mean at a slope of 1 or more, which a sample is enough to check.
        values = target.astype(float)
        lifts = cells - values.mean()
        steep = 2 * (values[rows] - values.mean()) @ lifts > np.einsum("nd,nd->d", lifts, lifts)
        if any(is_mean_label(columns(place)[:, 0], values) for place in places[steep, None]):
            return ENCODED
    distinct = (np.diff(np.sort(cells[:, : 20 * _MOST_COLUMNS], axis=0), axis=0) > 0).sum(axis=0)
    varied = places[np.argsort(-distinct, kind="stable")[:_MOST_COLUMNS]]
    if not (len(varied) and classes):
        return None
    table, alone = without_derived(columns(varied)), np.zeros(len(labels), bool)
    alone[np.unique(people, return_index=True)[1]] = True  # one person's records may well follow a line
    samples = (np.flatnonzero(own & alone) for own in classes)
    made_up = any(has_rows_in_line(table[own[:: 1 + len(own) // _MOST_ROWS]]) for own in samples)
    return INTERPOLATED if made_up else None
