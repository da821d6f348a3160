"""Recipes of scikit-learn estimators, and of XGBoost and LightGBM through the same interface."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import calibration, ensemble, linear_model, naive_bayes, neighbors, neural_network, svm, tree
from sklearn.exceptions import ConvergenceWarning

from calibration.recipes.features import vectors
from calibration.recipes.recipe import Checkpoint, Recipe
from tailgate.frameworks.sklearn.estimators import estimator_losses, estimator_signals
from tailgate.membership.attacks.signals import Flags
from tailgate.membership.losses import HIGHEST_LOSS, Floats


def _lightgbm(**params: Any) -> Any:
    from lightgbm import LGBMClassifier

    return LGBMClassifier(n_jobs=1, verbose=-1, **params)


def _lightgbm_reg(**params: Any) -> Any:
    from lightgbm import LGBMRegressor

    return LGBMRegressor(n_jobs=1, verbose=-1, **params)


def _xgboost(**params: Any) -> Any:
    from xgboost import XGBClassifier

    return XGBClassifier(n_jobs=1, **params)


def _svm(**params: Any) -> Any:
    return calibration.CalibratedClassifierCV(svm.SVC(**params), cv=2, ensemble=False)


ESTIMATORS: dict[str, dict[str, Any]] = {  # family, then architecture; `_reg` marks regression
    "boosting": {
        "boosting": partial(ensemble.HistGradientBoostingClassifier, early_stopping=False),
        "boosting_reg": partial(ensemble.HistGradientBoostingRegressor, early_stopping=False),
        "lightgbm": _lightgbm,
        "lightgbm_reg": _lightgbm_reg,
        "xgboost": _xgboost,
    },
    "dense": {
        "logistic": linear_model.LogisticRegression,
        "naive_bayes": naive_bayes.BernoulliNB,
        "ridge_reg": linear_model.Ridge,
        "sk_mlp": neural_network.MLPClassifier,
        "sk_mlp_reg": neural_network.MLPRegressor,
        "svm": _svm,
    },
    "discrete": {
        "knn": neighbors.KNeighborsClassifier,
        "knn_reg": neighbors.KNeighborsRegressor,
        "tree": tree.DecisionTreeClassifier,
        "tree_reg": tree.DecisionTreeRegressor,
    },
    "forest": {
        "extra_trees": ensemble.ExtraTreesClassifier,
        "extra_trees_reg": ensemble.ExtraTreesRegressor,
        "forest": ensemble.RandomForestClassifier,
        "forest_reg": ensemble.RandomForestRegressor,
    },
}
FAMILIES = {arch: family for family, estimators in ESTIMATORS.items() for arch in estimators}


def train(recipe: Recipe, member: Flags, folder: Path) -> Iterator[Checkpoint]:
    """Fit one estimator to each row of `member`."""
    x, y = vectors(recipe, folder)
    signal, loss, correct = [], [], []
    for k, rows in enumerate(member):
        model = fit(recipe, x[rows], y[rows], seed=recipe.seed + k)
        signal.append(estimator_signals(model, x, y))
        loss.append(estimator_losses(model, x, y))
        correct.append(model.predict(x) == y)
    if recipe.loss == "squared":
        yield Checkpoint(member=member, signal=np.array(signal), loss=np.array(loss))
    else:
        finite = np.minimum(loss, HIGHEST_LOSS)
        yield Checkpoint(member=member, signal=np.array(signal), loss=finite, correct=np.array(correct))


def fit(recipe: Recipe, x: Floats, y: Floats, *, seed: int) -> Any:
    model = ESTIMATORS[FAMILIES[recipe.arch]][recipe.arch](**recipe.params)
    if "random_state" in model.get_params():
        model.set_params(random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # recipes stop on purpose
        return model.fit(x, y)
