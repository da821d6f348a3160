"""Members and non-members of a model that predicts from rows: arrays, frames, sparse matrices or texts."""

import copy
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from tailgate.errors import InputError, unknown
from tailgate.files.tables import plain_name
from tailgate.frameworks.protocol import (
    Advance,
    Description,
    Pool,
    Reading,
    Retraining,
    Scores,
    Sets,
    View,
    given_sets,
    inner_view,
)
from tailgate.frameworks.scales import Scale, closest_outputs, misfit, other_scales
from tailgate.frameworks.sklearn.cells import stacked, survey_of, take
from tailgate.frameworks.sklearn.description import called_models, describe, is_model, rows_trained_on
from tailgate.frameworks.sklearn.estimators import (
    OWN_SIGNALS,
    Scored,
    check_fitted,
    estimator_family,
    estimator_losses,
    estimator_signals,
    loss_kind,
    squared_errors,
    unseen_labels,
)
from tailgate.frameworks.sklearn.features import members_columns, preparation_doubt, rare_features
from tailgate.frameworks.sklearn.likelihoods import likelihood_readings
from tailgate.frameworks.sklearn.predictors import as_estimator, feature_names, with_all_trees
from tailgate.frameworks.sklearn.retraining import Refitting
from tailgate.frameworks.sklearn.steps import steps_with
from tailgate.frameworks.sklearn.views import inner_models
from tailgate.frameworks.sklearn.weights.components import subspace_scores
from tailgate.frameworks.sklearn.weights.moments import separations
from tailgate.frameworks.sklearn.weights.numbers import on_margin, stored_labels, stored_numbers
from tailgate.frameworks.sklearn.weights.quantiles import near_quantiles
from tailgate.frameworks.sklearn.weights.vocabularies import stored_values
from tailgate.frameworks.survey import Survey
from tailgate.gate.risk import Family
from tailgate.membership.losses import Floats, Ints

_TRIED = 5000  # members that show whether a regressor predicts its labels
_ORDERING = re.compile(r"cox|rank|xendcg|pairlogit|lambdamart")  # objectives that learn an order alone
_NO_LABEL = f"A ranker or a Cox model predicts no label, so its errors show little. {OWN_SIGNALS}"


class Tables(Sets):
    """An `(x, y)` pair for each set. Columns that name groups or slices need not be features."""

    def __init__(self, model: Any, data: Sequence[Any], reading: Reading) -> None:
        check_fitted(model)
        self.model, self._loss, self._released = model, reading.loss, reading.weights_released
        self._given = {name: _checked(pair, name) for name, pair in given_sets(data).items()}
        self.pairs = {name: (_features(model, x, reading.beside), y) for name, (x, y) in self._given.items()}
        self._estimator = self._wrapped(with_all_trees(model) if reading.weights_released else model)
        self._scale: Scale | None = None
        self._scorer: Callable[[Any], Scored] | None = None
        self._inner = (
            False  # its features then come from earlier steps, which the whole model's audit repeats
        )

    def _wrapped(self, model: Any) -> Any:
        return as_estimator(model, *self.pairs["members"], loss=self._loss)

    @property
    def sizes(self) -> Sequence[int | None]:
        return [len(y) for _, y in self.pairs.values()]

    def family(self, model: Any) -> Family | None:
        return estimator_family(self._estimator)

    def scores(self, model: Any, advance: Advance = lambda records: None, *, attacks: bool = False) -> Scores:
        estimator = self._estimator if model is self.model else self._wrapped(model)
        losses, unseen = [], 0
        for name, (x, y) in self.pairs.items():
            if (own := unseen_labels(estimator, y)) == len(y):
                raise InputError(f"{name}: the model knows none of these labels. Encode them as for `fit`.")
            like = self._scaled(estimator, *self.pairs["members"])[2]
            losses.append(_losses(*self._scaled(estimator, x, y), name, like=like))
            unseen += own
            advance(len(y))
        note = (
            f"{unseen:,} records have a label that the model never saw. They count as having the highest "
            "loss."
        )
        on_weights = attacks and self._released and len(self.pairs) > 1
        others = subspace_scores(model, [x for x, _ in self.pairs.values()]) if on_weights else {}
        kind = "other" if self._scorer else loss_kind(estimator)
        return Scores(losses, kind, others, [note] if unseen else [])

    def surveys(self) -> Sequence[Survey]:
        return [survey_of(x, y) for x, y in self.pairs.values()]

    def column(self, name: str) -> Sequence[Any]:
        for x, _ in self._given.values():
            if not hasattr(x, "columns"):
                return super().column(name)
            if name not in x.columns:
                raise unknown("column", name, map(str, x.columns))
        return [x[name] for x, _ in self._given.values()]

    def named_columns(self, names: re.Pattern[str]) -> Iterator[tuple[str, Sequence[Any]]]:
        tables = [x for x, _ in self._given.values()]
        for name in getattr(tables[0], "columns", ()):
            if names.fullmatch(plain := plain_name(str(name))) and all(name in x.columns for x in tables):
                yield plain, self.column(name)
        for name in getattr(getattr(tables[0], "index", None), "names", ()):
            if names.fullmatch(plain := plain_name(str(name))) and all(name in x.index.names for x in tables):
                yield plain, [x.index.get_level_values(name) for x in tables]

    def classes(self) -> Sequence[Any] | None:
        return [y for _, y in self.pairs.values()]

    def describe(self, people: Ints | None = None) -> Description:
        (members, labels), tables = self.pairs["members"], [x for x, _ in self.pairs.values()]
        found = describe(self.model, members)._replace(trained_on=rows_trained_on(self.model))
        called, people = called_models(self.model), np.arange(len(labels)) if people is None else people
        lookups, shifts = [], []
        for model in filter(is_model, (self.model, *called)):
            lookups += stored_values(model, tables, people, None if self._released else self._answer)
            lookups += rare_features(model, members, people, weights_released=self._released)
            # A function may change the features before it gives them to a model that it names.
            with suppress(*(() if model is self.model else (Exception,))):
                lookups += [stored_numbers(model, members)] if self._released else []
                lookups += near_quantiles(model, members) if self._released else []
                lookups += on_margin(model, list(self.pairs.values()))
                shifts += separations(model, members, people, weights_released=self._released)
        lookups += members_columns(members, people, weights_released=self._released)
        # An earlier step may have cleaned the values, so that the stored ones are not those of the records.
        for step, received, follows in steps_with(self.model, tables, "vocabulary_", "categories_"):
            lookups += stored_values(step, received, people) if follows else []
        holds_records = found.holds_records or any(describe(own, members).holds_records for own in called)
        if self._released and (in_leaves := stored_labels(self.model, labels)).members:
            most = 2 * in_leaves.members > len(labels)
            holds_records, lookups = holds_records or most, lookups if most else [*lookups, in_leaves]
        if loss_kind(self._estimator) == "squared":
            rows = slice(None, None, 1 + len(labels) // _TRIED)
            found = found._replace(**misfit(self._estimator.predict(take(members, rows)), labels[rows]))
        if not self._inner and (doubt := preparation_doubt(members, labels, people)):
            found = found._replace(doubt=doubt)
        if _ORDERING.search(str([found.recipe.get(name) for name in ("objective", "loss_function")]).lower()):
            found = found._replace(doubt=_NO_LABEL)
        return found._replace(holds_records=holds_records, stored_values=lookups, stored_moments=shifts)

    def views(self) -> Iterator[View]:
        if self._scale or self._scorer:
            return
        for about, scorer in likelihood_readings(self._estimator, weights_released=self._released):
            scored = copy.copy(self)
            scored._scorer = scorer
            yield View(about, scored, inside=False)
        tables, labels = map(list, zip(*self.pairs.values(), strict=True))
        for about, scale in self._other_scales() if loss_kind(self._estimator) == "squared" else ():
            scaled = copy.copy(self)
            scaled._scale = scale
            yield View(about, scaled, inside=False)
        for inner, xs, ys in inner_models(self.model, tables, labels) if self._released else ():
            within = Tables(inner, list(zip(xs, ys, strict=True)), Reading())
            within._inner = True
            yield inner_view(within)

    def _other_scales(self) -> Iterator[tuple[str, Scale]]:
        labels = self.pairs["members"][1]
        yield from other_scales(labels)
        if labels.size > len(labels):
            inside, *outside = (squared_errors(self._estimator, *own).mean(0) for own in self.pairs.values())
            yield from closest_outputs(inside, outside[0] if outside else labels.astype(float).var(axis=0))

    def _scaled(self, estimator: Any, x: Any, y: Any) -> tuple[Any, Any, Any]:
        if not (scale := self._scale):
            return self._scorer(estimator) if self._scorer else estimator, x, y
        return SimpleNamespace(predict=lambda x: scale(estimator.predict(x))), x, scale(y)

    def _answer(self, x: Any) -> Any:
        return estimator_signals(self._estimator, x, self.pairs["members"][1][: len(x)])

    def retraining(self, pool: Pool, train: Any) -> Retraining | None:
        if train is None and not (
            hasattr(self._estimator, "get_params") or hasattr(self._estimator, "fit_again")
        ):
            return None
        if train is not None and not callable(train):
            raise InputError("train: must be a function `fit(records, seed)` that returns a model.")
        pairs = list(zip(self.pairs.values(), pool.rows, strict=False))
        x = stacked([x if len(rows) == len(y) else take(x, rows) for (x, y), rows in pairs])
        y = np.concatenate([y[rows] for (_, y), rows in pairs])
        again = Refitting(
            self._estimator, x, y, scored=pool.scored, fit=train, loss=self._loss, scale=self._scaled
        )
        if not (self._inner or self._scale or self._scorer):  # the whole model's refit serves its views
            again.refit = cache(partial(again.on_members, *self.pairs["members"]))
        return again


def _checked(pair: Any, name: str) -> tuple[Any, NDArray[Any]]:
    if not isinstance(pair, tuple | list) or len(pair) != 2 or not np.ndim(pair[1]):
        raise InputError(f"{name}: must be a pair `(x, y)` of features and labels, as `fit` takes them.")
    x, y = pair[0].tocsr() if scipy.sparse.issparse(pair[0]) else pair[0], np.asarray(pair[1])
    records = x.shape[0] if hasattr(x, "shape") else len(x)
    if records != len(y) or not records:
        raise InputError(f"{name}: has {records:,} rows and {len(y):,} labels. Give a label for each row.")
    if (
        isinstance(x, list | tuple)
        and isinstance(x[0], list | tuple | np.ndarray)
        and len({*map(len, x)}) > 1
    ):
        x = np.fromiter(x, object)  # lists of tokens: each is one cell
    return x, y


def _features(model: Any, x: Any, beside: Sequence[str]) -> Any:
    """`x` without the columns in `beside` that the model was not fitted on."""
    fitted = feature_names(model)
    if not hasattr(x, "columns") or getattr(model, "n_features_in_", None) == x.shape[1]:
        return x
    return x[[column for column in x.columns if column in fitted or column not in beside]]


def _losses(model: Any, x: Any, y: NDArray[Any], name: str, *, like: NDArray[Any]) -> Floats:
    try:
        return estimator_losses(model, x, y, like=like)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except Exception as error:  # each library has its own, and their texts quote the cell at fault
        raise InputError(
            f"{name}: the model raised {type(error).__name__} on these features. Give them as `fit` took "
            "them; `model.predict(x)` shows more."
        ) from None
