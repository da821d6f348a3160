import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, MinMaxScaler, QuantileTransformer, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC

import tailgate
from tailgate.frameworks.sklearn.weights.numbers import on_margin, stored_labels, stored_numbers

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(2002, 8))
Y = (X[:, 0] + RANDOM.normal(size=2002) > 0).astype(int)
HALF = 1001


def trees(**settings):
    return xgboost.XGBClassifier(n_estimators=60, max_depth=3, learning_rate=0.1, n_jobs=1, **settings)


def audit(model, x=X, y=Y, **options):
    sets = {"members": (x[:HALF], y[:HALF]), "non_members": (x[HALF:], y[HALF:])}
    return tailgate.audit(model.fit(*sets["members"]), **sets, fpr=0.005, **options)


def at_split_points(booster, table):
    """The rows with a cell at which some tree splits, read from the library's own listing."""
    splits = booster.trees_to_dataframe().dropna(subset="Split")
    points = {(int(name[1:]), np.float32(at)) for name, at in zip(splits.Feature, splits.Split, strict=True)}
    return sum(any(cell in points for cell in enumerate(row)) for row in table.astype(np.float32))


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix, np.ndarray.tolist])
@pytest.mark.parametrize("booster", ["gbtree", "dart"])
def test_xgboost_splits_at_members_values_and_at_no_others(form, booster):
    model = trees(booster=booster).fit(X[:HALF], Y[:HALF])
    found = stored_numbers(model, form(X[:HALF])).members
    assert found == at_split_points(model.get_booster(), X[:HALF]) > 30
    assert stored_numbers(model.get_booster(), form(X[:HALF])).members == found
    assert at_split_points(model.get_booster(), X[HALF:]) == 0


def test_split_points_are_found_after_a_scaler():
    model = make_pipeline(StandardScaler(), trees()).fit(pd.DataFrame(X), Y)
    expected = at_split_points(model[1].get_booster(), model[0].transform(X))
    assert stored_numbers(model, pd.DataFrame(X)).members == expected > 30


def test_split_points_count_only_in_a_released_file_and_the_remedies_work():
    risk = audit(trees())
    assert "Looking records up" in " ".join(risk.notes)
    assert "`max_bin`" in risk.remedy
    for safer in audit(trees(), release="queries"), audit(trees(), X.round(1)), audit(trees(max_bin=4)):
        assert safer.tpr < risk.tpr / 2


@pytest.mark.parametrize("categorical", [None, [7]])
def test_histogram_boosting_keeps_members_values_as_the_edges_of_its_bins(categorical):
    x = np.c_[X[:, :7], X[:, 7] > 0]
    model = HistGradientBoostingClassifier(max_iter=5, max_depth=2, categorical_features=categorical)
    assert audit(model, x, max_tpr=0.2).decision == "FAIL"
    edges = np.concatenate([own for own in model._bin_mapper.bin_thresholds_ if len(own) > 2])
    members, others = np.split(np.isin(x, edges).any(axis=1), [HALF])
    assert (stored_numbers(model, x[:HALF]).members, others.sum()) == (members.sum(), 0)
    assert audit(model.set_params(max_bins=8), x, max_tpr=0.2).decision == "PASS"


@pytest.mark.parametrize("inner", [LogisticRegression(), GaussianNB()])
@pytest.mark.parametrize("y", [Y, Y + (X[:, 1] > 0)])
def test_isotonic_calibration_keeps_members_scores(inner, y):
    risk = audit(model := CalibratedClassifierCV(inner, method="isotonic"), y=y, max_tpr=0.05)
    assert risk.decision != "PASS"
    assert "sigmoid" in risk.rule.reason
    assert stored_numbers(model, X[HALF:]).members < 3
    assert audit(CalibratedClassifierCV(inner), y=y, max_tpr=0.05).decision == "PASS"


def test_a_forest_of_medians_keeps_members_labels():
    y = X[:, 0] + X[::-1, 1]
    forest = RandomForestRegressor(20, min_samples_leaf=40, random_state=0)
    assert stored_labels(forest.fit(X[:HALF], y[:HALF]), y[:HALF]).members == 0
    forest.set_params(criterion="absolute_error").fit(X[:HALF], y[:HALF])
    answered = np.any([tree.predict(X[:HALF]) == y[:HALF] for tree in forest.estimators_], axis=0)
    assert stored_labels(forest, y[:HALF]).members >= answered.sum() > 50


@pytest.mark.parametrize(("model", "y"), [(SVC(), Y), (SVR(), X[:, 0] + X[::-1, 1])])
def test_an_svms_free_support_vectors_lie_on_its_margin(model, y):
    risk = audit(model, y=y, release="queries", max_tpr=0.05)
    assert risk.decision != "PASS"
    assert "on the margin" in risk.rule.reason
    free = (np.abs(model.dual_coef_) < model.C).sum()
    [alone] = on_margin(model, [(X[:HALF], y[:HALF])])
    assert alone.members == pytest.approx(free, abs=10)
    assert alone.shared < 10


def test_a_margin_on_which_all_records_lie_gives_none_away():
    rare = (np.arange(len(X)) % 5 == 0).astype(int)
    model = LinearSVC(loss="hinge", max_iter=100_000, C=0.01, random_state=0).fit(X[:HALF] * 0, rare[:HALF])
    [found] = on_margin(model, [(X[:HALF] * 0, rare[:HALF]), (X[HALF:] * 0, rare[HALF:])])
    assert found.members == found.shared == HALF
    assert on_margin(LinearSVC().fit(X, Y), [(X, Y)]) == []


def test_other_models_keep_no_numbers():
    for model in RandomForestClassifier(5), xgboost.XGBClassifier(booster="gblinear", n_jobs=1):
        assert stored_numbers(model.fit(X, Y), X).members == 0


def test_a_scaler_keeps_the_extremes_and_a_discretizer_its_edges():
    columns = make_column_transformer((MinMaxScaler(), [2, 5]), remainder="passthrough")
    extremes = {*X[:, [2, 5]].argmin(axis=0), *X[:, [2, 5]].argmax(axis=0)}
    assert stored_numbers(make_pipeline(columns, LogisticRegression()).fit(X, Y), X).members == len(extremes)
    bins = KBinsDiscretizer(100, quantile_method="inverted_cdf")
    assert stored_numbers(make_pipeline(bins, LogisticRegression()).fit(X, Y), X).members > 600


def test_quantiles_of_the_labels_fail():
    model = TransformedTargetRegressor(Ridge(), transformer=QuantileTransformer(n_quantiles=501))
    assert audit(model, y=X[:, 0] + X[::-1, 1], max_tpr=0.2).decision == "FAIL"


def test_a_function_that_changes_the_features_for_its_booster_is_audited():
    booster = trees().fit(np.hstack([X, X**2])[:HALF], Y[:HALF])
    sets = {"members": (X[:HALF], Y[:HALF]), "non_members": (X[HALF:], Y[HALF:])}
    assert tailgate.audit(lambda x: booster.predict_proba(np.hstack([x, x**2])), **sets, fpr=0.01).tpr < 0.2


class Keeping(ClassifierMixin, BaseEstimator):
    def __init__(self, form=None):
        self.form = form

    def fit(self, x, y):
        self.kept_, self.model_, self.classes_ = self.form(x), LogisticRegression().fit(x, y), np.unique(y)
        return self

    def predict(self, x):
        return self.model_.predict(x)

    def predict_proba(self, x):
        return self.model_.predict_proba(x)


@pytest.mark.parametrize(
    "form",
    [
        np.transpose,
        scipy.sparse.csc_matrix,
        lambda x: dict(enumerate(x.T.copy())),
        lambda x: pd.DataFrame(x).to_records(),
        lambda x: pd.DataFrame(x).to_dict("records"),
    ],
)
def test_a_copy_of_the_members_counts_in_any_form(form):
    assert audit(Keeping(form)).lower > 0.9
