import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Perceptron
from sklearn.tree import DecisionTreeClassifier

from tailgate import audit, estimator_signals
from tailgate.membership.attacks.likeness import unlikeness
from tailgate.membership.attacks.signals import Signals
from tests.membership.attacks.simulation import halves

X, Y = make_classification(2000, 5, flip_y=0.2, random_state=0)
LINEAR, TREE = LogisticRegression(), DecisionTreeClassifier(min_samples_leaf=3, random_state=0)


def trained(model, rows):
    return estimator_signals(model.fit(X[rows], Y[rows]), X, Y)


def problem(target, is_member, references, membership, people=None):
    signals = Signals(target=target, references=references, membership=membership)
    return unlikeness(signals, is_member, leaks=False, people=people)


@pytest.mark.parametrize("share", [0.5, 0.8, 1])
@pytest.mark.parametrize("model", [LINEAR, TREE])
def test_an_honest_first_pair_is_alike(model, share):
    random = np.random.default_rng(0)
    for _ in range(10):
        pair, is_member = halves(random, 2, 2000), random.random(2000) < share
        assert not problem(
            trained(model, is_member), is_member, [trained(model, half) for half in pair], pair
        )


@pytest.mark.parametrize("share", [0.8, 1])
def test_references_of_a_gentler_kind_are_unlike(share):
    random = np.random.default_rng(0)
    pair, is_member = halves(random, 2, 2000), random.random(2000) < share
    found = problem(trained(TREE, is_member), is_member, [trained(LINEAR, half) for half in pair], pair)
    assert "unlike the target" in found


@pytest.mark.parametrize("recalibrated", [[1, 1], [0.98, 1.03]])
def test_references_around_a_frozen_model_are_unlike(recalibrated):
    pair, is_member = halves(np.random.default_rng(0), 2, 2000), np.arange(2000) < 1000
    target = trained(TREE, is_member)
    assert "do not depend on their halves" in problem(target, is_member, np.outer(recalibrated, target), pair)


def test_a_persons_rows_count_once():
    random, people = np.random.default_rng(0), np.arange(10_000) // 100

    def alarms(known):
        member = halves(random, 4, 100)[1:, people]
        signal = (3 * random.normal(size=100) + random.normal(size=(3, 100)))[:, people]
        return bool(problem(signal[0], member[0], signal[1:], member[1:], known))

    assert sum(alarms(people) for _ in range(20)) == 0 < sum(alarms(None) for _ in range(20))


@pytest.mark.parametrize("models", [4, 16])
@pytest.mark.parametrize("order", [np.arange(2000), np.random.default_rng(1).permutation(2000)])
def test_signals_that_are_all_in_one_wrong_order_are_unlike(order, models):
    member = halves(np.random.default_rng(0), models + 2, 2000)[1:]
    signal = np.array([trained(TREE, half)[order] for half in member])
    found = problem(signal[0], member[0], signal[1:], member[1:])
    assert found is None if order[1] == 1 else "in the order in which the records are numbered" in found


@pytest.mark.parametrize(("shift", "alike"), [(0.1, True), (-0.1, True), (2, False)])
def test_a_seed_may_move_all_signals_a_little(shift, alike):
    random = np.random.default_rng(0)
    pair, is_member = halves(random, 2, 2000), np.arange(2000) < 1000
    target, *references = random.normal(-5, 0.04, 2000) + random.normal(0, 0.005, (3, 2000))
    assert (problem(target + shift, is_member, references, pair) is None) == alike


def test_a_perceptron_may_disagree_with_its_references_on_what_is_hard():
    x, y = make_classification(4000, 20, n_informative=6, flip_y=0.1, random_state=7)
    sets = {"members": (x[:2000], y[:2000]), "non_members": (x[2000:], y[2000:])}
    model = Perceptron(random_state=7).fit(*sets["members"])
    assert audit(model, **sets, max_tpr=0.1, fpr=0.01).decision == "PASS"
