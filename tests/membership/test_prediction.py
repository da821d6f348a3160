from typing import get_args

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

from calibration import zoo
from tailgate import losses_from_probabilities
from tailgate.gate.risk import Family
from tailgate.membership.estimator.calibration import shipped
from tailgate.membership.estimator.prediction import predict
from tailgate.membership.estimator.statistics import LossStatistics

SETUPS = {setup.name: setup for setup in zoo.load()}
RANDOM = np.random.default_rng(0)


def predicted(members, non_members, **options):
    losses = LossStatistics(members=np.asarray(members, float), non_members=np.asarray(non_members, float))
    return predict(losses, shipped(), fpr=0.001, **options)


def of_zoo(name, **options):
    return predicted(SETUPS[name].members[0], SETUPS[name].non_members[0], **options)


@pytest.mark.parametrize("family", get_args(Family))
@pytest.mark.parametrize(
    "name", ["agnews-distilgpt2-gentle-e2", "brown-gpt128-finetune-e1", "income-forest-leaf5"]
)
def test_no_family_lets_a_risky_model_pass(name, family):
    assert min(SETUPS[name].tpr(0.001), of_zoo(name, family=family).upper) > 0.05


def test_a_family_that_the_losses_contradict_is_dropped_unless_it_is_the_models_own():
    name = "brown-gpt128-finetune-e1"
    assert of_zoo(name, family="discrete") == of_zoo(name)
    assert of_zoo(name, family="finetuned_language").family == "finetuned_language"
    assert of_zoo(name, family="discrete", family_is_certain=True).family == "discrete"


def test_a_model_that_was_refitted_on_both_sets_is_doubted():
    x, y = make_classification(3000, 8, flip_y=0.2, random_state=0)

    def doubt(rows):
        model = RandomForestClassifier(20, random_state=0).fit(x[:rows], y[:rows])
        return predicted(*np.split(losses_from_probabilities(model.predict_proba(x), y), [2000])).doubt

    assert doubt(2000) is None
    assert "trained on both" in doubt(3000)


@pytest.mark.parametrize(
    ("losses", "cause"),
    [
        (np.full((2, 2000), 2.3026), "are equal"),
        (np.full((2, 2000), np.inf), "are equal"),
        (np.zeros((2, 2000)), "are equal"),
        (RANDOM.integers(0, 10, (2, 2000)), "whole numbers"),
        (RANDOM.exponential([[0.01], [0.3]], (2, 2000)).round(), "whole numbers"),
        ([np.arange(2000), np.arange(2000) + 0.5], "whole numbers"),
    ],
)
def test_values_that_are_no_losses_are_doubted(losses, cause):
    found = predicted(*losses, family="vision")
    assert found.doubt
    assert cause in found.doubt


def test_a_full_trees_zeros_and_infinities_are_losses():
    assert not predicted(np.zeros(2000), np.repeat([0, np.inf], [1700, 300]), family="discrete").doubt


def test_a_fine_tune_that_is_called_a_language_model_keeps_its_own_upper_end():
    name = "agnews-distilgpt2-gentle-e1"
    own = of_zoo(name, family="finetuned_language", family_is_certain=True)
    assert of_zoo(name, family="language").upper >= own.upper
