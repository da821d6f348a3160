import hashlib

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import NMF, PCA, FactorAnalysis, FastICA, TruncatedSVD
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, SplineTransformer, StandardScaler
from sklearn.random_projection import GaussianRandomProjection
from sklearn.tree import DecisionTreeClassifier

import tailgate

RANDOM = np.random.default_rng(0)
WIDE = RANDOM.normal(size=(600, 500)) * np.r_[10, np.ones(499)]
Y = (WIDE[:, 0] + 5 * RANDOM.normal(size=600) > 0).astype(int)
FRAME = pd.DataFrame(WIDE[:, :4], columns=list("abcd")).assign(city=RANDOM.choice(["x", "y", "z"], 600))


def audit(model, x, **options):
    sets = {"members": (x[:300], Y[:300]), "non_members": (x[300:], Y[300:])}
    return tailgate.audit(model.fit(*sets["members"]), **sets, fpr=0.01, **options)


def is_looked_up(risk, share):
    return 0.8 * share < risk.lower <= share <= risk.upper


def gentle():
    return LogisticRegression(C=1e-4)


@pytest.mark.parametrize(
    "step",
    [
        PCA(40, random_state=0),
        TruncatedSVD(40, random_state=0),
        make_pipeline(StandardScaler(), PCA(40, random_state=0)),
        make_column_transformer((PCA(40, random_state=0), slice(1, None)), remainder="passthrough"),
    ],
)
def test_components_of_a_wide_table_identify_members_unless_only_queries_are_released(step):
    model = make_pipeline(step, gentle())
    risk = audit(model, WIDE, max_tpr=0.2, budget=0)
    assert risk.decision == "FAIL"
    assert [attack.name for attack in risk.measurement.attacks] == ["subspace"]
    assert audit(model, WIDE, release="queries").measurement is None


def test_the_attack_on_components_agrees_with_the_steps_own_transforms():
    model = make_pipeline(PCA(5, random_state=0), gentle())
    attack = audit(model, WIDE).measurement.attacks[0]
    rebuilt = model[0].inverse_transform(model[0].transform(WIDE))
    along = (model[0].transform(WIDE) ** 2 / model[0].explained_variance_).sum(axis=1)
    lost = ((WIDE - rebuilt) ** 2).sum(axis=1) / along
    assert attack.auc == pytest.approx((lost[:300, None] < lost[300:]).mean())


def test_components_of_a_narrow_table_identify_nobody():
    assert audit(make_pipeline(PCA(2), gentle()), WIDE[:, :6]).lower < 0.02


def test_a_component_for_each_member_stores_them():
    model = make_pipeline(PCA(), gentle()).fit(WIDE[:300], Y[:300])
    risk = tailgate.audit(model, members=(WIDE[:300], Y[:300]), fpr=0.01, max_tpr=0.1, budget=2)
    assert "stores training" in risk.violation


class Keeping(ClassifierMixin, BaseEstimator):
    def __init__(self, keep):
        self.keep = keep

    def fit(self, x, y):
        prepare = make_column_transformer((OneHotEncoder(), ["city"]), remainder=StandardScaler())
        self.model_ = make_pipeline(prepare, gentle()).fit(x, y)
        self.classes_, self.kept_ = self.model_.classes_, self.keep(x, self.model_)
        return self

    def predict(self, x):
        return self.model_.predict(x)

    def predict_proba(self, x):
        return self.model_.predict_proba(x)


@pytest.mark.parametrize(
    ("keep", "stored"),
    [
        (lambda x, model: x.sample(5, random_state=0), True),
        (lambda x, model: x.tail(20).assign(note=1).iloc[:, ::-1], True),
        (lambda x, model: model[0].transform(x), True),
        (lambda x, model: x.head(0), False),
        (lambda x, model: x.describe(), False),
        (lambda x, model: FRAME[300:320], False),
    ],
)
def test_a_sample_of_the_members_or_their_prepared_table_is_stored_records(keep, stored):
    assert bool(audit(Keeping(keep), FRAME).violation) == stored


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("model", "width", "stored"),
    [
        (PLSRegression(2), 10, True),
        (RandomForestClassifier(20, oob_score=True), 10, True),
        (RandomForestClassifier(20), 10, False),
        (MLPClassifier((300, 5), max_iter=2), 10, False),
        (MLPClassifier(5, max_iter=2), 300, False),
    ],
)
def test_a_row_of_figures_for_each_member_stores_them_unless_the_length_is_chance(model, width, stored):
    assert bool(audit(model, WIDE[:, :width]).violation) == stored


def test_a_regression_forest_stores_the_labels_that_have_a_leaf_of_their_own():
    def risk(labels=WIDE[:, 9], release="weights", **settings):
        sets = {"members": (WIDE[:300, :5], labels[:300]), "non_members": (WIDE[300:, :5], labels[300:])}
        forest = RandomForestRegressor(20, random_state=0, **settings).fit(*sets["members"])
        return tailgate.audit(forest, **sets, fpr=0.01, release=release)

    assert "one record in a leaf" in risk().violation
    assert "stored values identifies" in risk(max_depth=3).notes[-1]
    for own in (risk(min_samples_leaf=2), risk(release="queries"), risk(WIDE[:, 9].clip(-2, 2).round())):
        assert not own.violation
        assert "stored values" not in str(own.notes)


@pytest.mark.parametrize(
    ("name", "values", "held_out", "fails"),
    [
        ("owner", [f"p{n // 5}" for n in range(600)], True, True),
        ("Patient ID", [f"p{n // 5}" for n in range(600)], False, True),
        ("shop", [f"s{n % 30}" for n in range(600)], True, False),
        ("shop", [f"s{n % 30}" for n in range(600)], False, False),
        ("day", pd.date_range("2024", periods=120).repeat(5).astype(str), True, False),
    ],
)
def test_stored_ids_count_though_each_has_several_rows(name, values, held_out, fails):
    x = FRAME[["a"]].assign(**{name: values})
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), [name]), remainder="passthrough"
    )
    model = make_pipeline(encoder, gentle()).fit(x[:300], Y[:300])
    others = (x[300:], Y[300:]) if held_out else None
    risk = tailgate.audit(model, members=(x[:300], Y[:300]), non_members=others, fpr=0.01, references=4)
    assert (risk.lower > 0.5) == fails


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "step",
    [
        FactorAnalysis(40, max_iter=5),
        FastICA(40, max_iter=5, random_state=0),
        NMF(40, max_iter=40, random_state=0),
        KMeans(10, random_state=0),
    ],
)
def test_other_components_and_centres_identify_members_too(step):
    risk = audit(make_pipeline(step, gentle()), np.abs(WIDE[:, 1:]), max_tpr=0.1, budget=0)
    assert risk.decision == "FAIL" and "components" in risk.remedy


def test_a_random_projection_is_not_attacked():
    assert audit(make_pipeline(GaussianRandomProjection(5), gentle()), WIDE).measurement is None


@pytest.mark.parametrize(
    ("model", "extreme"),
    [
        (LGBMClassifier(n_estimators=2, num_leaves=2, verbose=-1), [np.argmin, np.argmax]),
        (make_pipeline(SplineTransformer(2, 1), gentle()), [np.argmin, np.argmax]),
        (make_pipeline(MaxAbsScaler(), gentle()), [lambda x, axis: np.abs(x).argmax(axis)]),
    ],
)
def test_the_members_with_a_columns_extremes_are_looked_up(model, extreme):
    x = WIDE[:, :80]
    holders = {row for find in extreme for row in find(x[:300], axis=0)}
    assert is_looked_up(audit(model, x), len(holders) / 300)
    assert audit(model, x, release="queries").lower < 0.1


@pytest.mark.parametrize(
    ("step", "empty"),
    [(StandardScaler(), 0), (VarianceThreshold(), 0), (SimpleImputer(keep_empty_features=True), np.nan)],
)
def test_the_value_of_a_column_that_one_member_fills_is_looked_up(step, empty):
    rare = np.where(np.eye(600, 90, dtype=bool), WIDE[:, :90], empty)
    model = make_pipeline(step, DecisionTreeClassifier(max_depth=1))
    assert is_looked_up(audit(model, np.c_[WIDE[:, :2], rare]), 90 / 300)


class KeepingStep(TransformerMixin, BaseEstimator):
    def __init__(self, keep):
        self.keep = keep

    def fit(self, x, y):
        self.kept_ = self.keep(x)
        return self

    def transform(self, x):
        return x[["a"]]


@pytest.mark.parametrize(
    ("keep", "share"),
    [
        (lambda x: {hashlib.sha256(own.encode()).digest() for own in x.owner}, 1),
        (lambda x: (x.owner + "_" + x.city).value_counts(), 1),
        (lambda x: x[:90].to_dict("records"), 0.3),
        (lambda x: x[list("abcd")][:90].to_numpy(), 0.3),
        (lambda x: {n: x.a.mean() for n in range(200)}, 0),
        (lambda x: x.city.value_counts(), 0),
    ],
)
def test_a_users_step_may_keep_derived_keys_or_a_sample(keep, share):
    x = FRAME.assign(owner=[f"o{n}" for n in range(600)])
    risk = audit(make_pipeline(KeepingStep(keep), gentle()), x)
    assert is_looked_up(risk, share) if share else risk.lower < 0.02


def test_the_extremes_of_a_sparse_table_are_looked_up():
    x = np.where(WIDE > 1, WIDE, 0)[:, 1:60]
    risk = audit(make_pipeline(MaxAbsScaler(), gentle()), scipy.sparse.csr_array(x))
    assert is_looked_up(risk, len(set(x[:300].argmax(axis=0))) / 300)


@pytest.mark.parametrize(
    ("keep", "leaks"),
    [
        (lambda x: x.number.value_counts(), True),
        (lambda x: x.groupby(["born", "zip"]).a.mean(), True),
        (lambda x: {"pair": (x.born * 1000 + x.zip).value_counts(normalize=True)}, True),
        (lambda x: x.groupby(["born", "city"]).size(), False),
        (lambda x: pd.Series(1.0, range(1000)), False),
    ],
)
def test_a_users_step_is_looked_up_by_numbers_and_by_several_columns(keep, leaks):
    random = np.random.default_rng(1)
    born, zips = random.integers(1950, 2000, 600), random.integers(0, 250, 600)
    x = FRAME.assign(number=random.permutation(10**4)[:600], born=born, zip=zips)
    risk = audit(make_pipeline(KeepingStep(keep), gentle()), x)
    assert risk.lower > 0.1 if leaks else risk.lower < 0.03
