"""A reference that is trained on the model's own members must come out as the model did."""

import pickle

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import tailgate
from tailgate import InputError
from tailgate.auditing.subject import model_digest
from tailgate.frameworks.protocol import Pool
from tailgate.frameworks.registry import sets_for

X, Y = make_classification(900, 6, n_informative=4, n_classes=3, flip_y=0.3, random_state=0)
X[:, 5] = (Y + np.random.default_rng(0).integers(4, size=900)) * 5 % 7  # a category's code
FRAME = pd.DataFrame(X[:, :5]).add_prefix("c").assign(town=pd.Categorical(X[:, 5].astype(int).astype(str)))
TWO, NUMBER, OWN, STOP = Y % 2, X[:, 0] + Y, slice(300), slice(600, None)
CAT = {"iterations": 40, "verbose": 0, "thread_count": 1, "allow_writing_files": False, "random_seed": 0}
LIGHT = {"verbose": -1, "num_threads": 1, "min_data_in_leaf": 5, "min_data_per_group": 5}


def stop():
    return [lightgbm.early_stopping(2, verbose=False)]


def logistic(truth, margins):
    chance = 1 / (1 + np.exp(-margins))
    return chance - truth, chance * (1 - chance)


def light_booster(x, y, columns="auto", **settings):
    data = lightgbm.Dataset(x[OWN], y[OWN], categorical_feature=columns)
    held = [lightgbm.Dataset(x[STOP], y[STOP], reference=data, categorical_feature=columns)]
    return lightgbm.train(LIGHT | settings, data, 60, valid_sets=held, callbacks=stop())


def extreme_booster(x, y, **settings):
    data = xgboost.DMatrix(x[OWN], y[OWN], enable_categorical=True)
    return xgboost.train({"max_depth": 3, "eta": 0.2, "nthread": 1, **settings}, data, 7)


def light(**settings):
    return lightgbm.LGBMClassifier(verbose=-1, n_jobs=1, **settings)


MODELS = {
    "search": (
        X,
        Y,
        lambda x, y: GridSearchCV(
            make_pipeline(StandardScaler(), LogisticRegression()), {"logisticregression__C": [0.01, 1]}, cv=2
        ).fit(x[OWN], y[OWN]),
    ),
    "histogram": (
        FRAME,
        Y,
        lambda x, y: HistGradientBoostingClassifier(max_iter=5, random_state=0).fit(x[OWN], y[OWN]),
    ),
    "lightgbm stopped": (
        X,
        Y,
        lambda x, y: light().fit(
            x[OWN], y[OWN], eval_set=[(x[STOP], y[STOP])], callbacks=stop(), categorical_feature=[5]
        ),
    ),
    "lightgbm in a pipeline": (
        X,
        TWO,
        lambda x, y: make_pipeline(StandardScaler(), light(early_stopping_round=2)).fit(
            x[OWN], y[OWN], lgbmclassifier__eval_set=[(x[STOP], y[STOP])]
        ),
    ),
    "lightgbm objective": (
        X,
        TWO,
        lambda x, y: light(objective=logistic, n_estimators=5).fit(x[OWN], y[OWN]),
    ),
    "lightgbm booster": (X, TWO, lambda x, y: light_booster(x, y, [5], objective="binary")),
    "lightgbm frame": (FRAME, Y, lambda x, y: light_booster(x, y, objective="multiclass", num_class=3)),
    "lightgbm regression": (X, NUMBER, light_booster),
    "xgboost stopped": (
        FRAME,
        Y,
        lambda x, y: xgboost.XGBClassifier(early_stopping_rounds=2, enable_categorical=True, n_jobs=1).fit(
            x[OWN], y[OWN], eval_set=[(x[STOP], y[STOP])], verbose=False
        ),
    ),
    "xgboost margins": (
        X,
        TWO,
        lambda x, y: xgboost.XGBClassifier(objective="binary:logitraw", n_estimators=5, n_jobs=1).fit(
            x[OWN], y[OWN]
        ),
    ),
    "xgboost booster": (FRAME, Y, lambda x, y: extreme_booster(x, y, objective="multi:softmax", num_class=3)),
    "xgboost binary": (X, TWO, lambda x, y: extreme_booster(x, y, objective="binary:logistic")),
    "xgboost regression": (X, NUMBER, extreme_booster),
    "catboost stopped": (
        FRAME,
        TWO,
        lambda x, y: catboost.CatBoostClassifier(**CAT, early_stopping_rounds=2).fit(
            x[OWN], y[OWN], cat_features=["town"], eval_set=(x[STOP], y[STOP])
        ),
    ),
    "catboost counts": (
        FRAME,
        Y,
        lambda x, y: catboost.CatBoostRegressor(**CAT, cat_features=["town"]).fit(x[OWN], y[OWN]),
    ),
    "catboost native": (
        X,
        TWO,
        lambda x, y: catboost.CatBoost(CAT | {"loss_function": "Logloss"}).fit(x[OWN], y[OWN]),
    ),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", MODELS)
def test_the_recipe_is_repeated(name):
    x, y, fit = MODELS[name]
    model = fit(x, y)
    sets = sets_for(model, ((x[OWN], y[OWN]), (x[300:600], y[300:600])))
    again = sets.retraining(Pool([np.arange(300)] * 2, np.arange(600)), None)
    signals = again.signals(model)
    assert signals[:300].mean() > signals[300:].mean() - 0.1
    if "catboost" in name:  # its ordered statistics are drawn anew
        assert np.corrcoef(again(np.arange(300), 0), signals)[0, 1] > 0.9
    else:
        assert again(np.arange(300), 0) == pytest.approx(signals, abs=1e-4)
    assert (sets.scores(model).kind == "squared") == ("regression" in name or "counts" in name)
    assert (
        model_digest(pickle.loads(pickle.dumps(model))) == model_digest(fit(x, y)) == sets.describe().digest
    )
    assert model_digest(fit(x[::-1], y[::-1])) != model_digest(model)


SETS = {"members": (X[OWN], Y[OWN]), "non_members": (X[300:600], Y[300:600]), "fpr": 0.01}


def test_a_frozen_estimator_is_not_taken_for_trained():
    frozen = FrozenEstimator(RandomForestClassifier(5, random_state=0).fit(X[OWN], Y[OWN]))
    model = CalibratedClassifierCV(frozen).fit(X[STOP], Y[STOP])
    risk = tailgate.audit(model, **SETS, max_tpr=0.9)
    assert (risk.decision, "frozen" in risk.rule.reason) == ("INSUFFICIENT_EVIDENCE", True)
    with pytest.raises(InputError, match="frozen"):
        tailgate.audit(model, **SETS, references=4)
    with pytest.raises(InputError, match="frozen"):
        tailgate.train_references(model, x=X, y=Y)


def test_a_predict_function_has_the_risk_of_its_model():
    def fit(records, seed):
        return RandomForestClassifier(10, random_state=0).fit(*records)

    model = fit(SETS["members"], 0)
    function = tailgate.audit(lambda x: model.predict_proba(x), **SETS, train=fit, references=4)
    assert function.tpr == tailgate.audit(model, **SETS, references=4).tpr
    assert tailgate.audit(model.predict_proba, **SETS, references=4).tpr == function.tpr
    with pytest.raises(InputError, match="train="):
        tailgate.audit(lambda x: model.predict_proba(x), **SETS, references=4)
    with pytest.raises(InputError, match="each class's probability"):
        tailgate.audit(model.predict, **SETS)


def test_a_training_function_that_raises_is_named_without_its_words():
    def fit(records, seed):
        raise RuntimeError("Ada Quill")

    risk = tailgate.audit(DecisionTreeClassifier().fit(*SETS["members"]), **SETS, train=fit, max_tpr=0.9)
    assert (risk.decision, "RuntimeError" in risk.rule.reason) == ("INSUFFICIENT_EVIDENCE", True)
    assert "Ada" not in tailgate.Report.of(risk).to_json()
