"""A PASS is for the model that these members and this recipe make."""

import json

import lightgbm
import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from tailgate import InputError, audit
from tailgate.auditing.comparability.overlap import are_copied
from tailgate.frameworks.preparation import has_rows_in_line
from tailgate.frameworks.sklearn.cells import survey_of

X, Y = make_classification(3000, 20, n_informative=6, flip_y=0.2, random_state=0)
MEMBERS, HELD_OUT = (X[:1000], Y[:1000]), (X[1000:2000], Y[1000:2000])
LIMIT = {"max_tpr": 0.1, "fpr": 0.01}
SHUFFLED = np.random.default_rng(99).permutation(2000)


def boosting(rounds=10):
    return lightgbm.LGBMClassifier(n_estimators=rounds, verbose=-1, n_jobs=1)


@pytest.mark.parametrize("non_members", [HELD_OUT, None])
@pytest.mark.parametrize("rows", [np.arange(2000, 3000), SHUFFLED[:1000]], ids=["other file", "new split"])
def test_a_model_of_other_records_does_not_pass(rows, non_members):
    model = LogisticRegression().fit(X[rows], Y[rows])
    risk = audit(model, members=MEMBERS, non_members=non_members, **LIMIT)
    assert (risk.decision, risk.control) == ("INSUFFICIENT_EVIDENCE", None)
    assert "exactly the rows" in risk.rule.reason


@pytest.mark.parametrize("non_members", [HELD_OUT, None])
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        LinearSVC(),
        SGDClassifier(loss="log_loss", alpha=0.1, random_state=3),
        RandomForestClassifier(10, min_samples_leaf=50, random_state=3),
    ],
)
def test_members_in_another_order_pass(model, non_members):
    rows = SHUFFLED[SHUFFLED < 1000]
    model.fit(X[rows], Y[rows])
    assert audit(model, members=MEMBERS, non_members=non_members, **LIMIT).decision == "PASS"


@pytest.mark.parametrize(("rescales", "decision"), [(True, "INSUFFICIENT_EVIDENCE"), (False, "PASS")])
def test_train_must_scale_as_the_model_does(rescales, decision):
    def fit(records, seed):
        scaler = StandardScaler() if rescales else "passthrough"
        return make_pipeline(scaler, LogisticRegression(C=0.01)).fit(*records)

    model = LogisticRegression(C=0.01).fit(*MEMBERS)
    assert audit(model, members=MEMBERS, non_members=HELD_OUT, train=fit, **LIMIT).decision == decision


def test_a_nearly_constant_model_passes():
    for seed in range(12):
        x, y = make_classification(4000, 20, flip_y=0.1, random_state=seed)
        sets = {"members": (x[:2000], y[:2000]), "non_members": (x[2000:], y[2000:])}
        assert audit(LogisticRegression(C=1e-6).fit(*sets["members"]), **sets, **LIMIT).decision == "PASS"


@pytest.mark.parametrize("earlier", [True, False])
def test_an_earlier_stage_of_the_same_members_is_doubted(earlier):
    first = RandomForestClassifier(30, min_samples_leaf=3, random_state=0)
    first.fit(*(MEMBERS if earlier else (X[2000:], Y[2000:])))
    x = np.column_stack([X[:, :5], first.predict_proba(X)[:, 1]])
    sets = {"members": (x[:1000], Y[:1000]), "non_members": (x[1000:2000], Y[1000:2000])}
    risk = audit(LogisticRegression().fit(*sets["members"]), **sets, **LIMIT)
    assert "an earlier model" in risk.doubt if earlier else risk.decision == "PASS"


@pytest.mark.parametrize("groups", [None, (np.arange(4000), np.arange(4000, 5000))])
def test_copies_of_a_row_stay_in_one_half(groups):
    x, rows = X[:, :8].round(), np.repeat(np.arange(1000), 4)
    sets = {"members": (x[rows], Y[rows]), "non_members": (x[1000:2000], Y[1000:2000])}
    model = boosting(40).fit(*sets["members"])
    assert audit(model, **sets, groups=groups, references=4, fpr=0.01, release="queries").tpr > 0.1


@pytest.mark.parametrize(("columns", "values"), [(4, 5), (8, 3), (3, 30)])
def test_rows_that_are_equal_by_chance_are_no_copies(columns, values):
    codes = np.random.default_rng(0).geometric(2 / (values + 1), (3000, columns)).clip(max=values)
    survey = survey_of(np.eye(values + 1)[codes].reshape(3000, -1), Y)
    assert not are_copied([survey.digests], survey.sample[0].columns)


class Keeping(ClassifierMixin, BaseEstimator):
    def __init__(self, form):
        self.form = form

    def fit(self, x, y):
        self.model_, self.kept_, self.classes_ = LogisticRegression().fit(x, y), self.form(x), np.unique(y)
        return self

    def predict(self, x):
        return self.model_.predict(x)

    def predict_proba(self, x):
        return self.model_.predict_proba(x)


@pytest.mark.parametrize(
    ("form", "decision"),
    [
        (lambda x: json.dumps(x.tolist()), "FAIL"),
        (lambda x: x.round(2).tolist(), "FAIL"),
        (lambda x: ((x - x.mean(axis=0)) / x.std(axis=0)).T, "FAIL"),
        (lambda x: (10 * x).astype(np.int8), "FAIL"),
        (lambda x: np.random.default_rng(0).normal(size=(300, 300)), "PASS"),
        (lambda x: json.dumps(x.mean(axis=0).tolist()), "PASS"),
    ],
)
def test_a_copy_of_the_rows_in_another_form_fails(form, decision):
    model, sets = Keeping(form).fit(*MEMBERS), {"members": MEMBERS, "non_members": HELD_OUT}
    assert audit(model, **sets, **LIMIT).decision == decision
    assert audit(model, **sets, **LIMIT, release="queries").decision == "PASS"


def test_a_ranker_and_its_booster_are_told_to_give_signals():
    ranker = lightgbm.LGBMRanker(n_estimators=3, verbose=-1, n_jobs=1).fit(*MEMBERS, group=[20] * 50)
    with pytest.raises(InputError, match="train_references"):
        audit(ranker, members=MEMBERS, non_members=HELD_OUT, **LIMIT)
    assert "train_references" in audit(ranker.booster_, members=MEMBERS, non_members=HELD_OUT, **LIMIT).doubt


@pytest.mark.parametrize(("options", "refits"), [({}, 1), ({"references": 8}, 0), ({"budget": 8}, 0)])
def test_refits_stay_within_the_models_allowed(options, refits):
    calls = []

    def fit(records, seed):
        calls.append(len(records[1]) > 100)  # a trial on a few rows costs nothing
        return LogisticRegression().fit(*records)

    risk = audit(fit(MEMBERS, 0), members=MEMBERS, non_members=HELD_OUT, train=fit, **LIMIT, **options)
    assert (risk.decision, sum(calls) - 1) == ("PASS", risk.measurement.references + refits)


@pytest.mark.parametrize("factors", [(0.2, 1.2), (12, -1)])
def test_columns_that_follow_from_another_are_no_sign_of_duplicates_or_made_up_rows(factors):
    random = np.random.default_rng(0)
    net, others = random.normal(65, 15, 6000).round(2), random.integers(70, size=(6000, 3))
    x = np.column_stack([others, net, *((net * own).round(2) for own in factors), net * others[:, 0]])
    y = (others[:, 0] + random.normal(0, 30, 6000) > 35).astype(int)
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(x[:4000], y[:4000])
    risk = audit(model, members=(x[:4000], y[:4000]), non_members=(x[4000:], y[4000:]), **LIMIT)
    assert risk.decision == "PASS"


def test_copied_rows_are_not_taken_for_interpolated_ones():
    rows = np.random.default_rng(0).integers(1000, size=1000)
    assert not has_rows_in_line(X[rows, :6])
    assert has_rows_in_line(np.vstack([X[:500, :6], X[:500, :6] + 0.01, X[:500, :6] + 0.03]))
