import numpy as np
import pytest

from calibration import zoo
from tailgate import InputError, calibrate, estimate
from tailgate.membership.estimator.calibration import Calibration

# Narrow networks leak less than others with the same losses, which only a calibration of their own can know.
NARROW = [setup for setup in zoo.load() if setup.name.startswith(("cifar10-mlp64", "cifar100-mlp64"))]
MEASURED = [(setup.members[0], setup.non_members[0], setup.tpr(0.001)) for setup in NARROW]


@pytest.fixture(scope="module")
def result():
    return calibrate(MEASURED, family="dense", name="narrow")


def test_it_beats_the_zoo_on_held_out_set_ups(result):
    measured, by_zoo, tpr, lower, upper = np.array(result.held_out).T
    assert np.abs(tpr - measured).mean() < 0.5 * np.abs(by_zoo - measured).mean()
    assert ((lower <= measured) & (measured <= upper)).all()


def test_a_saved_calibration_is_used_and_named(result, tmp_path):
    result.calibration.save(tmp_path / "narrow.json")
    assert Calibration.load(tmp_path / "narrow.json") == result.calibration
    members, non_members, tpr = MEASURED[0]
    risk = estimate(members=members, non_members=non_members, calibration=tmp_path / "narrow.json")
    assert (risk.calibration, risk.family, risk.tpr) == ("narrow", "dense", pytest.approx(tpr, rel=0.4))


def test_it_serves_only_what_it_was_fitted_for(result):
    sides = {"members": MEASURED[0][0], "non_members": MEASURED[0][1], "calibration": result.calibration}
    for option in ({"fpr": 0.01}, {"family": "forest"}, {"loss": "squared"}, {"method": "paper"}):
        with pytest.raises(InputError, match="'narrow'"):
            estimate(**sides, **option)
    random = np.random.default_rng(0)
    unlike = {"members": random.normal(3.9, 0.4, 5000), "non_members": random.normal(4, 0.4, 5000)}
    assert not estimate(**sides | unlike).familiar


@pytest.mark.parametrize(
    ("setups", "message"),
    [
        (MEASURED[:2], "3 set-ups or more"),
        (MEASURED[:2] * 2, "set-up 3: has the losses of an earlier one"),
        ([*MEASURED[:2], (*MEASURED[2][:2], 5)], "set-up 3: the TPR is a share"),
    ],
)
def test_bad_set_ups_are_refused(setups, message):
    with pytest.raises(InputError, match=message):
        calibrate(setups)
