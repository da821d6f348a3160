"""Training an estimator again, as it was trained the first time."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray

from tailgate.errors import InputError, import_extra
from tailgate.frameworks.protocol import CannotRetrain, Loss, Retraining, derives_from
from tailgate.frameworks.sklearn.cells import take
from tailgate.frameworks.sklearn.description import rows_trained_on
from tailgate.frameworks.sklearn.estimators import estimator_signals, innermost
from tailgate.frameworks.sklearn.predictors import as_estimator, booster_settings, catboost_settings
from tailgate.gate.risk import LossKind
from tailgate.membership.losses import Floats, Ints
from tailgate.runtime.importing import describe_exception

_GIVE_TRAIN = "Give `train=`, a function `fit(records, seed)` that trains a new model on `(x, y)`."
_LEFT_OUT = 50  # one member in so many, which shows how far any small change moves a model
_THREADED_ROWS = (
    250_000  # a larger table keeps every core busy with one model, and two would double the memory
)


def unfitted(model: Any) -> Any:
    """Return an unfitted copy that repeats the fit of `model`.

    A search gives its winner, and a booster that stopped early gets the number of rounds that it kept.
    """
    if hasattr(model, "best_estimator_"):
        return unfitted(model.best_estimator_)
    if derives_from(model, "catboost", "CatBoost") and model.is_fitted():
        return type(model)(**catboost_settings(model))
    clone = import_extra("sklearn.base", extra="sklearn").clone
    if hasattr(model, "steps"):
        steps = [(name, unfitted(step) if hasattr(step, "fit") else step) for name, step in model.steps]
        return type(model)(**model.get_params(deep=False) | {"steps": steps})
    parts = [model, *model.get_params().values()]
    if any(
        part == "prefit" if isinstance(part, str) else type(part).__name__ == "FrozenEstimator"
        for part in parts
    ):
        raise CannotRetrain(
            f"Part of this model is frozen, so a copy would not learn from its half. {_GIVE_TRAIN}"
        )
    copy = type(model)(**model.get_params()) if derives_from(model, "catboost", "CatBoost") else clone(model)
    if derives_from(model, "lightgbm", "LGBMModel") and model.__sklearn_is_fitted__():
        saved = booster_settings(model.booster_)
        stopping = {
            name: None
            for name in model.get_params()
            if "early_stopping" in name or name == "n_iter_no_change"
        }
        columns = (
            {"categorical_column": saved["categorical_feature"]} if "categorical_feature" in saved else {}
        )
        copy.set_params(**stopping, **columns, n_estimators=saved["num_iterations"])
    if derives_from(model, "xgboost", "XGBModel") and model.__sklearn_is_fitted__():
        rounds = getattr(model, "best_iteration", model.get_booster().num_boosted_rounds() - 1) + 1
        copy.set_params(early_stopping_rounds=None, callbacks=None)
        if "XGBRF" not in type(model).__name__:  # a forest's `n_estimators` are the trees of its one round
            copy.set_params(n_estimators=rounds)
    return copy


def fitted_copy(model: Any, x: Any, y: Any, seed: int, threads: int | None = None) -> Any:
    """Fit a copy of `model`. A seed that the user fixed is kept: it ships inside the released model."""
    copy = unfitted(model)
    for name, value in copy.get_params().items():
        last = name.rpartition("__")[2]
        if last == "random_state" and value is None:
            copy.set_params(**{name: seed})
        elif last == "n_jobs" and threads:
            copy.set_params(**{name: threads})
    copy.fit(x, y)
    return copy


@cache
def _thread_pools(kind: str) -> Any:
    """Finding the loaded libraries is slow, so it is done once for each kind of model."""
    return import_extra("threadpoolctl", extra="sklearn").ThreadpoolController()


class Refitting(Retraining):
    """References for an estimator, from its own settings or from the user's `fit(records, seed)`.

    Its own are trained in threads: these libraries release Python's lock, and a thread starts at once and
    needs no copy of the data. The user's function may set global seeds, so it runs once at a time.
    """

    def __init__(
        self,
        estimator: Any,
        x: Any,
        y: NDArray[Any],
        *,
        scored: Ints,
        fit: Callable[..., Any] | None,
        loss: Loss,
        scale: Callable[[Any, Any, Any], tuple[Any, Any, Any]],
    ) -> None:
        self._scale = scale
        self._estimator, self._x, self._y, self._fit, self._loss = estimator, x, y, fit, loss
        self._scored = (x, y) if len(scored) == len(y) else (take(x, scored), y[scored])
        self._threads, self.by_function = joblib.cpu_count(), fit is not None
        if fit is None and hasattr(estimator, "get_params"):
            unfitted(estimator)

    def signals(self, model: Any) -> Floats:
        return estimator_signals(*self._scale(self._estimator, *self._scored))

    def __call__(self, indices: Ints, seed: int) -> Floats:
        return self._trained(take(self._x, indices), self._y[indices], seed)

    def on_members(self, x: Any, y: NDArray[Any], number: int) -> Floats:
        """Return the signals of a refit. All but refit 0 shuffle the members, and leave a few out."""
        rows = np.random.default_rng(number).permutation(len(y))[len(y) // _LEFT_OUT :]
        rows = rows if number else np.arange(len(y))
        self._threads = joblib.cpu_count()
        with warnings.catch_warnings(action="ignore"):
            return self._trained(take(x, rows), y[rows], number)

    def _trained(self, x: Any, y: NDArray[Any], seed: int) -> Floats:
        try:
            if self._fit:
                trained = self._fit((x, y), seed)
                if rows_trained_on(getattr(trained, "__self__", trained)) == len(self._y) > len(y):
                    raise InputError(
                        "train: fitted a model on all the records. Fit it on those that it is given."
                    )
                model = as_estimator(trained, x, y, loss=self._loss)
            elif hasattr(self._estimator, "fit_again"):
                model = self._estimator.fit_again(x, y, seed, self._threads)
            else:
                model = fitted_copy(self._estimator, x, y, seed, self._threads)
            return estimator_signals(*self._scale(model, *self._scored), like=self._estimator)
        except InputError:
            raise
        except Exception as error:  # its text can quote a cell
            fix = "Call it in Python to see more." if self._fit else _GIVE_TRAIN
            settings: Any = getattr(self._estimator, "get_params", dict)().items()
            if not self._fit and any(k.endswith("handle_unknown") and v == "error" for k, v in settings):
                fix = "A half may lack a rare category: set the encoder's `handle_unknown`, or give `train=`."
            raise CannotRetrain(
                f"Training on half of the records raised {describe_exception(error)}. {fix}"
            ) from None

    def many(self, halves: Sequence[Ints], seeds: Sequence[int]) -> Iterator[Floats]:
        if self._fit:
            yield from map(self, halves, seeds)
            return
        cores = joblib.cpu_count()
        large = len(self._y) > _THREADED_ROWS and hasattr(self._estimator, "n_jobs")
        jobs = 1 if large else min(cores, len(halves))
        self._threads = cores // jobs
        limit = _thread_pools(type(innermost(self._estimator)).__module__).limit

        def train(indices: Ints, seed: int) -> Floats:
            with limit(limits=self._threads, user_api="openmp"):  # each thread has its own limit
                return self(indices, seed)

        quiet = warnings.catch_warnings(action="ignore")
        with limit(limits=self._threads, user_api="blas"), quiet, ThreadPoolExecutor(jobs) as threads:
            yield from threads.map(train, halves, seeds)


@dataclass(frozen=True)
class EstimatorTraining:
    """The training function that `tailgate.train_references` makes of an estimator and its data."""

    estimator: Any
    x: Any
    y: Any

    @classmethod
    def of(cls, estimator: Any, x: Any, y: Any) -> "EstimatorTraining":
        if x is None or y is None:
            raise InputError(
                "an estimator needs its data: give x and y, for members and non-members together."
            )
        rows = x.shape[0] if hasattr(x, "shape") else len(x)
        if rows != len(y):
            raise InputError(f"x has {rows:,} records, but y has {len(y):,}. Give a label for each record.")
        try:
            return cls(unfitted(estimator), x.tocsr() if hasattr(x, "tocsr") else x, y)
        except CannotRetrain:
            raise InputError(
                "part of this estimator is frozen. Give a function `train(indices, seed)`."
            ) from None

    @property
    def loss(self) -> LossKind:
        """The kind of loss that the estimator will have once it is fitted."""
        if import_extra("sklearn.base", extra="sklearn").is_regressor(self.estimator):
            return "squared"
        return "cross_entropy" if hasattr(self.estimator, "predict_proba") else "other"

    def __call__(self, indices: Ints, seed: int) -> Floats:
        model = fitted_copy(self.estimator, take(self.x, indices), np.asarray(self.y)[indices], seed)
        return estimator_signals(model, self.x, self.y)
