import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

from calibration import zoo
from tailgate import InputError, estimate, losses_from_probabilities
from tailgate.gate.policy import Policy
from tailgate.project.membership import MembershipConfig, ReferencesConfig, measure_membership

N = 20_000
ROW = np.arange(2 * N)
MEMBER, RARE = ROW < N, ROW % 40 == 0
LOSS = np.random.default_rng(0).exponential(size=2 * N)
EXPOSED = np.where(RARE & MEMBER, LOSS / 20, LOSS)
RECIPE = """
import numpy as np
HARD, RARE = np.random.default_rng(0).normal(size=8000), np.arange(8000) % 40 == 0

def train(indices, seed):
    signal = HARD + np.random.default_rng(seed).normal(size=8000) / 2
    signal[indices] += 0.1 + 1.5 * RARE[indices]
    return signal
"""


def judged(folder, columns, *, scope="all", **options):
    pd.DataFrame({"member": MEMBER} | columns).to_csv(folder / "t.csv", index=False)
    policy = Policy.with_max_tpr(0.05, 0.95, scope)
    config = MembershipConfig(losses="t.csv", family="dense", **options)
    return measure_membership(config, folder=folder, policy=policy).judged(policy)


@pytest.mark.parametrize(("name", "shown"), [("diagnosis", "`diagnosis`"), ("Ann Lee", "`column 3`")])
def test_an_exposed_value_of_an_unnamed_column_does_not_pass_and_is_not_shown(tmp_path, name, shown):
    columns = {"loss": EXPOSED, name: np.where(RARE, "leukaemia", "healthy")}
    report = judged(tmp_path, columns)
    assert report.decision == "INSUFFICIENT_EVIDENCE"
    assert shown in report.rules[0].reason
    assert "--slice-by" in report.rules[0].reason
    report.save(tmp_path / "report.json")
    assert not any(word in (tmp_path / "report.json").read_text() for word in ("leukaemia", "healthy", "Lee"))
    assert judged(tmp_path, columns, scope="overall").decision == "PASS"


def test_reference_models_measure_unnamed_columns_too(tmp_path):
    (tmp_path / "rare_recipe.py").write_text(RECIPE)
    exec(RECIPE, recipe := {})
    columns = {
        "member": np.arange(8000) < 4000,
        "loss": np.logaddexp(0, -recipe["train"](np.arange(4000), 1)),
    }
    options = {"references": ReferencesConfig(train="rare_recipe:train", jobs=1, budget=8), "fpr": 0.01}
    assert judged(tmp_path, columns | {"site": np.arange(8000) % 7}, **options).decision == "PASS"
    assert (
        "value of `site`" in judged(tmp_path, columns | {"site": recipe["RARE"]}, **options).rules[0].reason
    )


def test_harmless_columns_and_the_models_answers_change_nothing(tmp_path):
    random = np.random.default_rng(1)
    columns = {f"feature_{values}": random.integers(values, size=2 * N) for values in (2, 10, 300)}
    columns |= {"correct": ~RARE, "y_pred": RARE, "batch": ROW // 32, "index": ROW % N, "owner": ROW // 4}
    columns |= {"source": np.where(MEMBER, "a", "b"), "year": 2020 + ROW % 3}
    columns["scored"] = pd.Timestamp("2026-01-01 20:00") + pd.to_timedelta(ROW, "s")
    assert judged(tmp_path, {"loss": EXPOSED} | columns).decision == "PASS"


def test_unnamed_people_do_not_pass(tmp_path):
    loss = np.where(MEMBER, 0.95 * LOSS, LOSS)
    assert judged(tmp_path, {"loss": loss}).decision == "PASS"
    assert "--groups" in judged(tmp_path, {"loss": loss, "mrn": ROW // 400}).rules[0].reason
    assert "both the members and" in judged(tmp_path, {"loss": loss, "patient_id": ROW % 999}).rules[0].reason


@pytest.mark.parametrize(
    ("columns", "loss", "cause"),
    [
        ({"year": 2022 - MEMBER}, "cross_entropy", "different times"),
        (
            {"seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(ROW, "h")},
            "cross_entropy",
            "different times",
        ),
        ({"label": ROW % np.where(MEMBER, 2, 10) == 0}, "cross_entropy", "labels are unlike"),
        ({"y": 5 * np.sin(ROW) + 3 * MEMBER}, "squared", "labels are unlike"),
        ({"y": np.sin(ROW)}, "squared", "labels' mean"),
    ],
)
def test_dates_and_labels_show_a_bad_split_or_a_model_that_misses(tmp_path, columns, loss, cause):
    assert cause in judged(tmp_path, {"loss": LOSS} | columns, loss=loss).rules[0].reason


def test_out_of_bag_losses_are_doubted():
    x, y = make_classification(3000, 8, flip_y=0.2, random_state=0)
    forest = RandomForestClassifier(50, oob_score=True, random_state=0).fit(x[:1500], y[:1500])
    members = losses_from_probabilities(forest.oob_decision_function_, y[:1500])
    non_members = losses_from_probabilities(forest.predict_proba(x[1500:]), y[1500:])
    assert "out of bag" in estimate(members=members, non_members=non_members).doubt


def test_a_margin_that_moves_losses_both_ways_does_not_pass():
    setup = next(own for own in zoo.load() if own.name == "spam-svm-default")
    for members, non_members in zip(setup.members, setup.non_members, strict=True):
        assert (
            estimate(members=members, non_members=non_members, family="dense", max_tpr=0.05).decision
            != "PASS"
        )


def test_no_value_among_many_rare_ones_stands_out_by_chance(tmp_path):
    random = np.random.default_rng(2)
    columns = {f"code_{at}": random.integers(1000, size=2 * N) for at in range(3)}
    rows = {"loss": LOSS, "member": MEMBER} | columns
    assert judged(tmp_path, {name: own[N // 2 : -N // 2] for name, own in rows.items()}).decision == "PASS"


LEAKY = np.where(MEMBER, LOSS / 2, LOSS)


@pytest.mark.parametrize(
    ("newer", "shown"),
    [
        ({"loss_new": LEAKY}, "`loss_new`"),
        ({"nll": LEAKY}, "`nll`"),
        ({"label": ROW % 2, "prob": np.abs(1 - ROW % 2 - np.exp(-LEAKY))}, "`prob`"),
    ],
)
def test_a_stale_loss_column_does_not_pass_beside_one_that_leaks(tmp_path, newer, shown):
    columns = {"loss": LOSS / 2} | newer
    assert f"{shown} tells members from non-members" in judged(tmp_path, columns).rules[0].reason
    assert judged(tmp_path, columns, column="loss").decision == "PASS"


def test_other_losses_that_leak_no_more_change_nothing(tmp_path):
    others = {"aux_loss": LOSS[::-1], "scaled_loss": 3 * LOSS, "loss_name": "hinge"}
    assert judged(tmp_path, {"loss": LOSS} | others).decision == "PASS"


@pytest.mark.parametrize("scale", [0.1, 0.3, 1])
def test_the_bare_losses_of_an_untrained_model_of_two_classes_do_not_pass(scale):
    members, non_members = np.logaddexp(0, np.random.default_rng(0).normal(0, scale, (2, 8000)))
    risk = estimate(members=members, non_members=non_members, fpr=0.01, max_tpr=0.1)
    assert risk.decision == "INSUFFICIENT_EVIDENCE"
    assert "untrained" in risk.doubt


@pytest.mark.parametrize("split", [{"is_test": ~MEMBER}, {"data_part": np.where(MEMBER, "Train", "Test")}])
def test_a_column_of_a_clubs_members_is_not_taken_for_the_training_set(tmp_path, split):
    assert judged(tmp_path, {"loss": LOSS} | split).decision == "PASS"
    with pytest.raises(InputError, match="disagree on who is a member"):
        judged(tmp_path, {"loss": LEAKY, "member": ROW % 2} | split)


@pytest.mark.parametrize(
    "scores",
    [
        lambda yes, p: {"label": np.where(yes, "Yes", "No"), "prob_No": 1 - p, "prob_Yes": p},
        lambda yes, p: {"label": yes, "prob_False": 1 - p, "prob_True": p},
        lambda yes, p: {"label": yes, "probability": p},
    ],
)
def test_labels_may_be_words_for_true_and_false(tmp_path, scores):
    yes = ROW % 2 == 1
    p = np.abs(1 - yes - np.exp(-LEAKY / 2))
    expected = judged(tmp_path, {"label": 1 * yes, "probability": p}).metrics["membership_tpr"].estimate
    assert judged(tmp_path, scores(yes, p)).metrics["membership_tpr"].estimate == pytest.approx(expected)


def test_a_first_record_without_its_loss_is_not_shown_as_a_header(tmp_path):
    (tmp_path / "t.csv").write_text("diabetes,train,\n" + "asthma,test,0.5\ndiabetes,train,0.25\n" * 9)
    with pytest.raises(InputError) as error:
        measure_membership(MembershipConfig(losses="t.csv", column="loss"), folder=tmp_path, policy=Policy())
    assert "diabetes" not in str(error.value)
