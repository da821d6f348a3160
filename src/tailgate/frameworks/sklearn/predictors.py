"""Native boosters and predict functions, given the interface of a scikit-learn estimator."""

import copy
import json
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from tailgate.errors import InputError, import_extra, unknown
from tailgate.frameworks.protocol import Loss, derives_from
from tailgate.frameworks.sklearn.cells import take
from tailgate.frameworks.sklearn.estimators import innermost
from tailgate.membership.losses import Floats
from tailgate.membership.values import as_array

_LOOKED_AT = 2000  # records whose predictions show what a function returns
_MOST_CLASSES = 20  # whole numbers with more values than this may well be counts
# How the names of CatBoost's settings for early stopping, the number of trees, the seed and logging begin.
_CATBOOST_REPLACED = (
    *("od_", "early_", "use_best", "n_estimators", "num_boost", "num_trees", "eta", "random_state"),
    *("verbose", "silent", "logging_level", "metric_period", "save_snapshot"),
)
_XGBOOST_BLOCKS = ("learner_train_param", "tree_train_param", "dart_train_param", "gblinear_train_param")


def as_estimator(model: Any, x: Any, y: NDArray[Any], *, loss: Loss = None) -> Any:
    """Return `model` with an estimator's methods. `x` and `y` are records that it trained on."""
    if derives_from(model, "lightgbm", "Booster"):
        return _LightBooster(model, x, y, loss)
    if derives_from(model, "xgboost", "Booster"):
        return _ExtremeBooster(model, x, y, loss)
    if type(model).__name__ == "CatBoost":
        return _CatBooster(model, x, y, loss)
    if hasattr(model, "get_params"):
        return model
    if not callable(function := getattr(model, "predict_proba", getattr(model, "predict", model))):
        raise InputError(
            f"train: must return a model or a predict function, but gave a {type(model).__name__}."
        )
    return Predictor(function, x, y, loss)


def with_all_trees(model: Any) -> Any:
    """Return `model`, or a copy that also uses the trees that XGBoost saves after stopping early."""
    if not (
        derives_from(innermost(model), "xgboost", "XGBModel") and hasattr(innermost(model), "best_iteration")
    ):
        return model
    model = copy.deepcopy(model)
    innermost(model).get_booster().set_attr(best_iteration=None, best_score=None)
    return model


def feature_names(model: Any) -> list[str]:
    """Return the names of the columns that `model` was fitted on, where it keeps them."""
    for attribute in ("feature_names_in_", "feature_names_", "feature_names", "feature_name"):
        if (names := getattr(model, attribute, None)) is not None:
            return list(names() if callable(names) else names)
    return []


def booster_settings(booster: Any) -> dict[str, Any]:
    """Return the settings that train a native LightGBM or XGBoost booster again, with no early stopping."""
    if hasattr(booster, "model_to_string"):
        # The text holds every setting under one name, and only the trees that early stopping kept.
        saved = type(booster)(model_str=booster.model_to_string())
        settings = {name: value for name, value in saved.params.items() if "early_stopping" not in name}
        return settings | {"num_iterations": saved.current_iteration()}
    learner = json.loads(booster.save_config())["learner"]
    trees = learner["gradient_booster"].get("gbtree", learner["gradient_booster"])
    blocks = learner | learner["gradient_booster"] | trees
    own = [block for block in learner["objective"].values() if isinstance(block, dict)]
    settings = {
        k: v for block in (*(blocks.get(n, {}) for n in _XGBOOST_BLOCKS), *own) for k, v in block.items()
    }
    settings |= {
        "num_boost_round": booster.num_boosted_rounds(),
        "device": learner["generic_param"]["device"],
    }
    if "gbtree_train_param" in trees:
        settings["tree_method"] = trees["gbtree_train_param"]["tree_method"]
        settings["num_parallel_tree"] = trees["gbtree_model_param"]["num_parallel_tree"]
    return {name: value for name, value in settings.items() if value not in ("", "()")}


class Predictor:
    """A function from features to probabilities, logits or numbers. Its output on members tells which."""

    def __init__(self, function: Callable[[Any], Any], x: Any, y: NDArray[Any], loss: Loss) -> None:
        if loss not in (None, "cross_entropy", "squared"):
            raise unknown("loss", str(loss), ("cross_entropy", "squared"))
        self.predict = function
        try:
            output = np.asarray(function(take(x, slice(_LOOKED_AT))))
        except Exception as error:  # its text may quote a cell
            raise InputError(
                f"members: the model raised {type(error).__name__} on these features. Give them as it "
                "takes them."
            ) from None
        output, classes = output.reshape(len(output), -1), np.unique(y)
        width, whole = output.shape[1], y.dtype.kind != "f" or bool((classes == classes.round()).all())
        if loss == "squared" or y.size > len(y) or not whole:
            return
        if width == 1 and len(classes) > _MOST_CLASSES and y.dtype.kind in "iuf" and not loss:
            return
        numeric = output.dtype.kind == "f"
        self._shares = numeric and output.min() >= 0 and output.max() <= 1
        if not numeric or (
            width == 1 and (len(classes) != 2 or np.isin(output, classes).all() or not (self._shares or loss))
        ):
            raise InputError(
                "model: must return each class's probability, since labels alone hide the risk. If it "
                "returns "
                'one logit, give `loss="cross_entropy"`; if it predicts a number, give `loss="squared"`.'
            )
        indexed = width > 1 and y.dtype.kind in "iuf" and classes.min() >= 0 and classes.max() < width
        self.classes_ = np.arange(width) if indexed else classes
        if len(self.classes_) != max(width, 2):
            raise InputError(
                f"model: returns {width} columns for {len(classes)} classes. Give the labels as column "
                "numbers."
            )
        self.gives_exact_zeros = self._shares and bool((output == 0).mean() > 0.01)

    def predict_proba(self, x: Any) -> Floats:
        output = as_array(self.predict(x), "predictions")
        output = output.reshape(len(output), -1)
        if output.shape[1] > 1:
            return output if self._shares else softmax(output, axis=1)
        return np.hstack([1 - output, output] if self._shares else [expit(-output), expit(output)])


class _LightBooster(Predictor):
    def __init__(self, booster: Any, x: Any, y: NDArray[Any], loss: Loss) -> None:
        self._settings, self._loss = booster_settings(booster), loss
        objective = self._settings["objective"]
        self.boosting_type = self._settings["boosting"]
        if objective != "custom":
            loss = (
                "cross_entropy"
                if objective.startswith(("binary", "multiclass", "cross_entropy"))
                else "squared"
            )
        super().__init__(booster.predict, x, y, loss)
        self.gives_exact_zeros = False

    def fit_again(self, x: Any, y: NDArray[Any], seed: int, threads: int) -> Predictor:
        lightgbm = import_extra("lightgbm", extra="sklearn")
        settings = self._settings | {"seed": seed, "num_threads": threads, "verbosity": -1}
        data = lightgbm.Dataset(x, y, categorical_feature=settings.pop("categorical_feature", "auto"))
        return _LightBooster(lightgbm.train(settings, data), x, y, self._loss)


class _ExtremeBooster(Predictor):
    def __init__(self, booster: Any, x: Any, y: NDArray[Any], loss: Loss) -> None:
        self._xgboost, self._booster = import_extra("xgboost", extra="sklearn"), booster
        objective = booster_settings(booster)["objective"]
        classifies = objective.startswith(("binary", "multi", "reg:logistic"))
        self._loss = loss or ("cross_entropy" if classifies else "squared")
        super().__init__(
            lambda x: booster.predict(self._matrix(x), output_margin=classifies), x, y, self._loss
        )
        self._shares = False

    def _matrix(self, x: Any, y: Any = None) -> Any:
        known = {"feature_names": self._booster.feature_names, "feature_types": self._booster.feature_types}
        return self._xgboost.DMatrix(
            x, y, enable_categorical=True, **({} if hasattr(x, "columns") else known)
        )

    def fit_again(self, x: Any, y: NDArray[Any], seed: int, threads: int) -> Predictor:
        settings = booster_settings(self._booster) | {"seed": seed, "nthread": threads}
        rounds = settings.pop("num_boost_round")
        return _ExtremeBooster(self._xgboost.train(settings, self._matrix(x, y), rounds), x, y, self._loss)


class _CatBooster(Predictor):
    def __init__(self, model: Any, x: Any, y: NDArray[Any], loss: Loss) -> None:
        self._model, classifies = model, bool(len(model.classes_))
        kind = {"prediction_type": "Probability"} if classifies else {}
        super().__init__(
            lambda x: model.predict(x, **kind), x, y, "cross_entropy" if classifies else "squared"
        )
        self.classes_ = model.classes_

    def fit_again(self, x: Any, y: NDArray[Any], seed: int, threads: int) -> Predictor:
        settings = catboost_settings(self._model) | {"random_seed": seed, "thread_count": threads}
        return _CatBooster(type(self._model)(settings).fit(x, y), x, y, None)


def catboost_settings(model: Any) -> dict[str, Any]:
    """Return the settings that would train a fitted CatBoost model again, without early stopping or files."""
    settings = {
        name: value for name, value in model.get_params().items() if not name.startswith(_CATBOOST_REPLACED)
    }
    columns = {
        "cat_features": model.get_cat_feature_indices(),
        "text_features": model.get_text_feature_indices(),
    }
    # Left unset, the learning rate would be chosen anew from the number of trees.
    settings |= {"iterations": model.tree_count_, "learning_rate": model.learning_rate_}
    settings |= {"logging_level": "Silent", "allow_writing_files": False}
    return settings | {name: places for name, places in columns.items() if places}
