"""Stored means and covariances, against attacks that are really run."""

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import BayesianRidge, LogisticRegression, Ridge, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tailgate

N = 600


def table(width, rows=2 * N, seed=0):
    """Neighbouring columns are correlated."""
    noise = np.random.default_rng(seed).normal(size=(rows, width + 1))
    return noise[:, 1:] + 0.3 * noise[:, :-1]


def audit(model, x, **options):
    y = np.nan_to_num(np.asarray(x)[:, 0].astype(float)) + np.random.default_rng(1).normal(size=2 * N) > 0
    sets = {"members": (x[:N], y[:N] * 1), "non_members": (x[N:], y[N:] * 1)}
    return tailgate.audit(model.fit(*sets["members"]), **sets, fpr=0.01, max_tpr=0.1, budget=8, **options)


def tpr(scores):
    return tailgate.tpr_at_fpr(members=scores[:N], non_members=scores[N:], fpr=0.01)


def narrowed(*steps):
    return make_pipeline(*steps, SelectKBest(k=1), LogisticRegression())


@pytest.mark.parametrize(("step", "name"), [(StandardScaler(), "mean_"), (SimpleImputer(), "statistics_")])
def test_the_means_of_a_wide_table_identify_members(step, name):
    x, model = table(4000, N + 4000), narrowed(step)
    risk = audit(model, x[: 2 * N])
    assert risk.decision == "FAIL" and "means" in risk.remedy
    assert risk.lower < tpr(x @ getattr(step, name)) == pytest.approx(risk.upper, abs=0.08)
    assert audit(model, x[: 2 * N], release="queries").decision == "PASS"


@pytest.mark.parametrize("model", [LinearDiscriminantAnalysis("lsqr"), BayesianRidge(), narrowed(PCA())])
def test_a_covariance_identifies_members(model):
    x, known = table(80, N + 4000), np.cov(table(80, 50_000, seed=2).T)
    lengths = [np.vecdot(x @ np.linalg.inv(own), x) for own in (known, np.cov(x[:N].T))]
    risk = audit(model, x[: 2 * N])
    assert risk.decision == "FAIL" and risk.lower < tpr(lengths[0] / lengths[1]) < risk.upper
    answers_show_it = isinstance(model, BayesianRidge)
    assert ("covariance" in audit(model, x[: 2 * N], release="queries").remedy) == answers_show_it


def test_columns_that_repeat_each_other_or_are_empty_add_nothing():
    x = np.c_[np.repeat(table(10), 300, axis=1), np.full(2 * N, np.nan), np.ones(2 * N)]
    model = make_pipeline(SimpleImputer(keep_empty_features=True), Ridge(1e5))
    assert audit(model, pd.DataFrame(x)).decision == "PASS"


def test_a_persons_rows_add_up():
    x = table(300)
    assert audit(narrowed(StandardScaler()), x).decision == "PASS"
    people = np.arange(2 * N) // 10
    x = np.c_[x[:, 0], x[people, 1:] + x[:, 1:] / 3]
    risk = audit(narrowed(StandardScaler()), x, groups=(people[:N], people[N:]))
    assert risk.decision == "FAIL" and "means" in risk.remedy


@pytest.mark.parametrize("kept", [False, True])
def test_leave_one_out_errors_are_a_figure_for_each_member(kept):
    assert audit(RidgeCV(store_cv_results=kept), table(3)).decision == ("FAIL" if kept else "PASS")
