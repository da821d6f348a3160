import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from lightgbm import LGBMClassifier
from sklearn import compose, datasets, dummy, ensemble, linear_model, model_selection, neighbors, svm, tree
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier, XGBRegressor

import tailgate
from tailgate.errors import InputError
from tailgate.frameworks.sklearn.estimators import estimator_losses, estimator_signals

X, Y = datasets.make_classification(600, 8, n_informative=4, n_classes=3, flip_y=0.2, random_state=0)


@pytest.fixture(autouse=True)
def references_train_in_this_process(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")


def audit(model, x=X, y=Y, **options):
    x_in, x_out, y_in, y_out = model_selection.train_test_split(x, y, test_size=0.5, random_state=0)
    return tailgate.audit(model.fit(x_in, y_in), members=(x_in, y_in), non_members=(x_out, y_out), **options)


def forest():
    return ensemble.RandomForestClassifier(10, random_state=0)


@pytest.mark.parametrize(
    ("model", "family", "loss"),
    [
        (forest(), "forest", "cross_entropy"),
        (ensemble.ExtraTreesRegressor(5), "forest", "squared"),
        (ensemble.BaggingClassifier(n_estimators=3), "forest", "cross_entropy"),
        (ensemble.AdaBoostClassifier(n_estimators=3), None, "cross_entropy"),
        (ensemble.HistGradientBoostingClassifier(max_iter=3), "boosting", "cross_entropy"),
        (XGBClassifier(n_estimators=3), "boosting", "cross_entropy"),
        (XGBRegressor(n_estimators=3), "boosting", "squared"),
        (LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1), "boosting", "cross_entropy"),
        (tree.DecisionTreeClassifier(), "discrete", "cross_entropy"),
        (make_pipeline(StandardScaler(), neighbors.KNeighborsClassifier()), "discrete", "cross_entropy"),
        (model_selection.GridSearchCV(make_pipeline(forest()), {}, cv=2), "forest", "cross_entropy"),
        (compose.TransformedTargetRegressor(linear_model.Ridge()), "dense", "squared"),
        (linear_model.LogisticRegression(), "dense", "cross_entropy"),
        (svm.LinearSVC(), "dense", "other"),
        (svm.SVC(), None, "other"),
    ],
)
def test_family_and_loss_are_inferred(model, family, loss):
    risk = audit(model)
    assert (risk.family, risk.loss, risk.comparable, risk.members) == (family, loss, True, 300)


def test_every_form_of_one_table_gives_the_risk_of_its_losses():
    model = forest().fit(X[:300], Y[:300])
    with np.errstate(divide="ignore"):
        losses = -np.log(model.predict_proba(X)[np.arange(600), Y])
    expected = tailgate.estimate(members=losses[:300], non_members=losses[300:], family="forest")
    names = np.array(["ant", "bee", "cat"])[Y]
    for x, y in (
        (X.tolist(), names.tolist()),
        (pd.DataFrame(X).add_prefix("c"), pd.Series(names, dtype="category")),
        (scipy.sparse.csr_matrix(X), Y.astype(float)),
        (scipy.sparse.csc_array(X), Y),
    ):
        risk = tailgate.audit(
            forest().fit(x[:300], y[:300]), members=(x[:300], y[:300]), non_members=(x[300:], y[300:])
        )
        assert (risk.tpr, risk.loss_auc) == pytest.approx((expected.tpr, expected.loss_auc), rel=1e-6)


def test_a_label_is_found_among_the_classes_and_an_unseen_one_is_counted():
    model = dummy.DummyClassifier().fit(np.zeros((10, 1)), [0] * 9 + [2])
    assert estimator_losses(model, [[0], [0]], [2, 1]) == pytest.approx([2.3026, np.inf], rel=1e-4)
    assert np.isfinite(estimator_signals(model, [[0], [0]], [2, 1])).all()
    y = np.r_[Y[:-3], 7, 7, 7]
    risk = tailgate.audit(
        forest().fit(X[:300], y[:300]), members=(X[:300], y[:300]), non_members=(X[300:], y[300:])
    )
    assert "3 records have a label that the model never saw" in " ".join(risk.notes)


def test_confident_records_keep_their_small_losses():
    model = linear_model.LogisticRegression().fit([[-1], [1]], [0, 1])
    model.coef_[:], model.intercept_[:] = 1, 0
    found = estimator_losses(model, [[20], [30], [-25], [-40]], [1, 1, 1, 1])
    assert found == pytest.approx([2.061e-9, 9.358e-14, 25, 40], rel=2e-3, abs=0)


def test_several_outputs_give_their_mean_loss():
    tags = (X[:, :2] > 0).astype(int)
    model = forest().fit(X[:300], tags[:300])
    chosen = [table[np.arange(300), tags[:300, k]] for k, table in enumerate(model.predict_proba(X[:300]))]
    assert estimator_losses(model, X[:300], tags[:300]) == pytest.approx(-np.log(chosen).mean(axis=0))
    assert audit(XGBClassifier(n_estimators=2), y=tags).loss == "cross_entropy"


@pytest.mark.parametrize("labels", [Y, np.arange(600) % 4])
def test_margins_for_pairs_of_classes_are_read_by_class(labels):
    pairs, classes = (
        make_pipeline(svm.SVC(decision_function_shape=shape)).fit(X, labels) for shape in ("ovo", "ovr")
    )
    assert estimator_losses(pairs, X, labels) == pytest.approx(estimator_losses(classes, X, labels))
    assert pairs[-1].decision_function_shape == "ovo"


def test_several_labels_without_probabilities_are_each_judged_alone():
    labels = np.c_[Y > 0, Y < 2, X[:, 0] > 0].astype(int)
    margins = OneVsRestClassifier(svm.LinearSVC()).fit(X, labels)
    expected = np.logaddexp(0, (1 - 2 * labels) * margins.decision_function(X)).mean(axis=1)
    assert estimator_losses(margins, X, labels) == pytest.approx(expected)
    votes = MultiOutputClassifier(svm.LinearSVC()).fit(X, labels)
    assert ((estimator_losses(votes, X, labels) == 0) == (votes.predict(X) == labels).all(axis=1)).all()


def test_a_regressor_has_the_same_risk_and_signals_in_any_units():
    y = X[:, 0] + np.random.default_rng(0).normal(size=600)
    small, large = (neighbors.KNeighborsRegressor(3) for _ in range(2))
    assert audit(small, y=y * 1e-6).tpr == pytest.approx(audit(large, y=y * 1e6).tpr)
    assert np.ptp(estimator_signals(small, X, y * 1e-6) - estimator_signals(large, X, y * 1e6)) < 1e-6


def mixed_frame():
    random = np.random.default_rng(0)
    return (
        pd.DataFrame(X[:, :3])
        .add_prefix("c")
        .assign(
            town=pd.Categorical(random.choice(["Oslo", "Rome", None], 600)),
            note=random.choice(["a b", "c", None], 600),
            day=pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(99, size=600), "D"),
            visits=pd.array(random.choice([1, 2, None], 600), dtype="Int64"),
            patient=np.arange(600),
        )
    )


def test_a_pipeline_on_a_mixed_frame_is_audited_and_given_references():
    columns = compose.make_column_transformer(
        (OneHotEncoder(), ["town", "note"]), ("passthrough", ["c0", "c1"])
    )
    risk = audit(
        make_pipeline(columns, forest()),
        mixed_frame(),
        references=2,
        groups="patient",
        slices="note",
        fpr=0.1,
    )
    assert (risk.comparable, risk.basis, risk.measurement.references) == (True, "measured", 2)
    assert {"a b", "c"} <= set(risk.slices)


def test_a_rare_missing_value_on_one_side_changes_nothing_else():
    frame = pd.DataFrame({"x": X[:, 0], "zip": [str(1000 + code) for code in Y[::-1]], "flag": X[:, 1] > 0})
    members, non_members = frame[:300].astype({"flag": "boolean"}), frame[290:].astype({"flag": "boolean"})
    members.loc[0, ["zip", "flag"]] = "unknown", None
    model = dummy.DummyClassifier().fit(members, Y[:300])
    risk = tailgate.audit(model, members=(members, Y[:300]), non_members=(non_members, Y[290:]))
    assert (risk.members, risk.comparable) == (290, True)


def test_a_group_column_need_not_be_a_feature():
    frame = pd.DataFrame(X).add_prefix("c").assign(patient=np.r_[0:300, 280:580])
    model = forest().fit(frame[:300].drop(columns="patient"), Y[:300])
    risk = tailgate.audit(
        model, members=(frame[:300], Y[:300]), non_members=(frame[300:], Y[300:]), groups="patient"
    )
    assert (risk.members, risk.non_members, risk.comparable) == (280, 280, True)


def test_a_text_pipeline_finds_shared_texts_and_another_source():
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in random.integers(3000, size=12)) for _ in range(600)]
    vocabulary = sorted(set(" ".join(texts).split()))
    model = make_pipeline(TfidfVectorizer(vocabulary=vocabulary), linear_model.LogisticRegression()).fit(
        texts[:300], Y[:300]
    )
    for estimator, x in (
        (model, np.array(texts)),
        (model, pd.Series(texts)),
        (model[-1], TfidfVectorizer().fit_transform(texts)),
    ):
        risk = tailgate.audit(estimator, members=(x[:300], Y[:300]), non_members=(x[297:], Y[297:]))
        assert (risk.members, risk.non_members, risk.comparable) == (297, 300, True)
    later = [f"{text} 2024" if index % 2 else text for index, text in enumerate(texts[300:])]
    assert not tailgate.audit(model, members=(texts[:300], Y[:300]), non_members=(later, Y[300:])).comparable


def test_64_references_measure_the_risk_and_leave_the_estimator_alone():
    model = ensemble.ExtraTreesClassifier(5, min_samples_leaf=2, random_state=0)
    risk = audit(model, references=64)
    assert (risk.basis, risk.measurement.references) == ("measured", 64)
    assert risk.upper > risk.tpr > risk.lower > 2 * risk.fpr
    assert model.estimators_[0].tree_.n_node_samples[0] == 300


@pytest.mark.parametrize(
    ("model", "members", "message"),
    [
        (forest(), (X, Y), "is not fitted"),
        (KMeans(2).fit(X), (X, Y), "neither a classifier nor a regressor"),
        ({}, (X, Y), "must be a torch module"),
        (forest().fit(X, Y), X, r"members: must be a pair `\(x, y\)`"),
        (forest().fit(X, Y), (X, Y[:5]), "600 rows and 5 labels"),
        (forest().fit(X, Y), (X, Y.astype(str)), "knows none of these labels"),
        (forest().fit(X, Y), ([["Ada Quill"] * 8] * 600, Y), r"raised ValueError on these features\. Give"),
    ],
)
def test_bad_input(model, members, message):
    with pytest.raises(InputError, match=message) as caught:
        tailgate.audit(model, members=members, non_members=(X, Y))
    assert "Ada" not in str(caught.value)


def test_other_frameworks_are_not_needed_and_a_missing_one_gives_its_install_command():
    program = """
import sys
class Missing:
    def find_spec(self, name, *_):
        if name in ("torch", "transformers", "lightning", "pandas"):
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Missing())
import numpy as np, tailgate
from sklearn.linear_model import Ridge
x = np.random.default_rng(0).normal(size=(200, 3))
inside, outside = (x[:100, 1:], x[:100, 0]), (x[100:, 1:], x[100:, 0])
print(tailgate.audit(Ridge().fit(*inside), members=inside, non_members=outside).family)
for attempt in ("import tailgate.callbacks.lightning", "tailgate.audit('gpt', members=[], non_members=[])"):
    try:
        exec(attempt)
    except tailgate.InputError as error:
        print(str(error).partition("run: ")[2])
"""
    printed = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert printed.splitlines() == ["dense", 'pip install ".[lightning]"', 'pip install ".[transformers]"']
