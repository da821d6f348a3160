import shutil
import stat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from tailgate import InputError, train_references
from tailgate.attacks import attack_file
from tailgate.frameworks.sklearn.estimators import estimator_signals, loss_kind
from tailgate.references.store import Store

X, Y = make_classification(400, 8, flip_y=0.2, random_state=0)


def noisy(indices, seed):
    return np.random.default_rng(seed).normal(size=21) + 100 * np.isin(np.arange(21), indices)


def saved(train, folder, **options):
    data = {"x": X, "y": Y} if hasattr(train, "fit") else {"records": 21}
    return train_references(train, folder=folder, **{"models": 4, "jobs": 1, **data, **options})


def test_splits_are_complementary_and_each_model_has_its_own_seed():
    found = train_references(noisy, records=21, models=6, jobs=1)
    np.testing.assert_array_equal(found.member[::2], ~found.member[1::2])
    np.testing.assert_array_equal(found.signal > 50, found.member)
    assert found.member.sum(axis=1).tolist() == [10, 11] * 3
    assert len(np.unique(found.member, axis=0)) == len(np.unique((found.signal[:, 0] % 1).round(9))) == 6


def test_a_model_is_the_same_however_many_train_and_wherever():
    few = train_references(noisy, records=21, models=2, jobs=1)
    np.testing.assert_array_equal(
        train_references(noisy, records=21, models=8, jobs=2).signal[:2], few.signal
    )
    assert (train_references(noisy, records=21, models=2, jobs=1, seed=1).member != few.member).any()


@pytest.mark.parametrize("container", [np.asarray, sparse.coo_matrix, pd.DataFrame, np.ndarray.tolist])
def test_an_estimator_is_trained_on_each_half(container, tmp_path):
    estimator, labels = LogisticRegression(), pd.Series(np.array(["no", "yes"])[Y], index=range(400, 0, -1))
    found = saved(estimator, tmp_path, x=container(X), y=labels)
    fitted = clone(estimator).fit(X[found.member[3]], Y[found.member[3]])
    np.testing.assert_allclose(found.signal[3], estimator_signals(fitted, X, Y), atol=1e-6)
    assert not hasattr(estimator, "coef_")
    assert saved(estimator, tmp_path, x=container(X), y=labels).reused == 4


def test_an_unseeded_estimator_in_a_pipeline_gives_the_same_models_each_time():
    first, second = (saved(make_pipeline(ExtraTreeClassifier()), None).signal for _ in range(2))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(("depth", "exposed"), [(1, False), (None, True)])
def test_from_an_estimator_to_a_measurement(depth, exposed, tmp_path):
    is_member = np.arange(400) % 4 > 0
    target = DecisionTreeClassifier(max_depth=depth, random_state=0).fit(X[is_member], Y[is_member])
    references = train_references(target, x=X, y=Y, jobs=1)
    references.save(tmp_path / "scores.npz", target=estimator_signals(target, X, Y), is_member=is_member)
    report = attack_file(tmp_path / "scores.npz", fpr=0.1)
    assert report.measurement.conclusive
    assert (report.metrics["membership_tpr"].lower > 0.1) == exposed


@pytest.mark.parametrize("estimator", [LogisticRegression(), Ridge(), RidgeClassifier()])
def test_the_scores_file_names_an_estimators_kind_of_loss(estimator, tmp_path):
    saved(estimator, None).save(tmp_path / "scores.npz", target=Y, is_member=Y)
    with np.load(tmp_path / "scores.npz") as arrays:
        assert arrays["loss"] == loss_kind(clone(estimator).fit(X, Y))


def test_a_crashed_run_resumes_where_it_stopped(tmp_path):
    log = tmp_path / "log"

    def train(indices, seed):
        with log.open("a") as file:
            file.write("x")
        if log.read_text() == "xxxxx":
            raise MemoryError
        return noisy(indices, seed)

    with pytest.raises(MemoryError):
        saved(train, tmp_path, models=8, depends_on=[])
    resumed = saved(train, tmp_path, models=8, depends_on=[])
    assert (resumed.reused, len(log.read_text())) == (4, 9)
    np.testing.assert_array_equal(resumed.signal, saved(noisy, None, models=8).signal)


def test_climbing_from_two_models_reuses_them(tmp_path):
    saved(LogisticRegression(), tmp_path, models=2)
    assert saved(LogisticRegression(), tmp_path, models=6).reused == 2


EDITED = X.copy()
EDITED[123, 4] += 1e-9


@pytest.mark.parametrize(
    ("estimator", "change"),
    [
        (LogisticRegression(), {"x": X[::-1], "y": Y[::-1]}),
        (LogisticRegression(), {"x": EDITED}),
        (LogisticRegression(), {"y": 1 - Y}),
        (LogisticRegression(), {"seed": 1}),
        (LogisticRegression(C=2), {}),
    ],
)
def test_nothing_is_reused_once_the_data_or_the_estimator_changes(estimator, change, tmp_path, caplog):
    saved(LogisticRegression(), tmp_path)
    assert saved(estimator, tmp_path, **change).reused == 0
    assert "no saved model is reused" in caplog.text
    assert saved(LogisticRegression(), tmp_path).reused == 4


def test_a_function_in_a_pipeline_is_part_of_the_recipe(tmp_path):
    steps = (lambda x: x * 2, lambda x: x * 2, lambda x: x * 3)
    pipelines = [make_pipeline(FunctionTransformer(step), LogisticRegression()) for step in steps]
    assert [saved(pipeline, tmp_path).reused for pipeline in pipelines] == [0, 4, 0]


@pytest.mark.parametrize(("declared", "reusable"), [(False, 3), (True, 4)])
def test_a_change_in_a_file_that_the_function_reads_is_noticed(tmp_path, declared, reusable):
    data = tmp_path / "data" / "part" / "offset.txt"
    data.parent.mkdir(parents=True)

    def train(indices, seed):
        return noisy(indices, seed) + float(data.read_text())

    def reused(text):
        data.write_text(text)
        return saved(train, tmp_path / "saved", depends_on=[tmp_path / "data"] if declared else None).reused

    assert [reused("1"), reused("1"), reused("2")] == [0, reusable, 0]


def test_training_that_is_not_deterministic_resumes_only_once_its_files_are_named(tmp_path):
    def train(indices, seed):
        return np.random.default_rng().normal(size=21)

    assert [saved(train, tmp_path).reused for _ in range(2)] == [0, 0]
    assert [saved(train, tmp_path, depends_on=[]).reused for _ in range(2)] == [0, 4]
    with pytest.raises(InputError, match=r"mistyped\.csv: cannot be read"):
        saved(train, tmp_path, depends_on="mistyped.csv")


def test_saved_models_are_private_hold_no_pickle_and_are_trained_again_if_damaged(tmp_path):
    first = saved(noisy, tmp_path, depends_on=[])
    files = sorted(tmp_path.glob("*/*"))
    assert [stat.S_IMODE(file.stat().st_mode) for file in files] == [0o600] * 4
    with np.load(files[0], allow_pickle=False) as arrays:
        np.testing.assert_array_equal(arrays["signal"], first.signal[0])
    files[1].write_bytes(files[1].read_bytes()[:200])
    shutil.copy(files[0], files[2])
    again = saved(noisy, tmp_path, depends_on=[])
    assert again.reused == 2
    np.testing.assert_array_equal(again.signal, first.signal)


def test_a_saved_model_of_format_1_still_opens():
    loaded = Store(Path(__file__).parent, "format-1").load(0, np.array([True, False]))
    assert loaded.tolist() == [1.5, -0.5]


@pytest.mark.parametrize(
    ("train", "options", "message"),
    [
        (noisy, {}, "give either a function"),
        (noisy, {"records": 21, "models": 3}, "models must be even"),
        (noisy, {"records": 1}, "records must be 2 or more"),
        (lambda indices, seed: indices, {"records": 20}, "gave 10 signals for 20 records"),
        (lambda indices, seed: [np.nan] * 2, {"records": 2}, "reference model 0: 2 of 2 values are NaN"),
        (LogisticRegression(), {"records": 400}, "an estimator needs its data"),
        (LogisticRegression(), {"x": X, "y": Y[1:]}, "x has 400 records, but y has 399"),
    ],
)
def test_bad_usage_is_named(train, options, message):
    with pytest.raises(InputError, match=message):
        train_references(train, jobs=1, **options)
