import json

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from tailgate import InputError, tpr_at_fpr
from tailgate.attacks import measure
from tests.membership.attacks.simulation import MATRICES, shifted

EXPECTED = json.loads((MATRICES / "expected.json").read_text())


def by_name(measurement):
    return {attack.name: attack for attack in measurement.attacks}


def from_zoo(name="mammography-forest-full.npz", models=64):
    with np.load(MATRICES / name) as file:
        signal, member = file["signal"].astype(float), file["member"]
    rows = slice(2, 2 + models)
    return {
        "target": signal[0],
        "is_member": member[0],
        "references": signal[rows],
        "membership": member[rows],
    }


@pytest.mark.parametrize("name", EXPECTED)
def test_the_zoos_tprs_are_reproduced(name):
    found = measure(**from_zoo(name), fprs=[0.001, 0.01, 0.1])
    assert found.conclusive
    for attack, tprs in EXPECTED[name].items():
        points = by_name(found)[attack.removesuffix("64")].points
        assert {str(point.fpr): point.tpr for point in points} == pytest.approx(tprs, abs=0.0005), attack


def test_two_references_give_the_plain_ratio_of_probabilities():
    arrays = shifted(models=2)
    losses = [np.logaddexp(0, -arrays[name]) for name in ("target", "references")]
    scores, is_member = -losses[0] - logsumexp(-losses[1], axis=0), arrays["is_member"]
    found = measure(**arrays, fprs=[0.01])
    expected = tpr_at_fpr(members=scores[is_member], non_members=scores[~is_member], fpr=0.01)
    assert by_name(found)["rmia"].points[0].tpr == expected
    assert "lira" not in by_name(found)


def test_the_interval_holds_the_best_possible_tpr():
    found = measure(**shifted(1.5, records=10_000), fprs=[0.01]).strongest(0.01)
    assert found.lower < norm.sf(norm.isf(0.01) - 1.5) < found.upper < found.lower + 0.12


def test_the_luckiest_attack_rarely_accuses_a_model_that_leaks_nothing():
    found = [measure(**shifted(0, models=8, records=600, seed=seed), fprs=[0.1]) for seed in range(150)]
    assert np.mean([each.strongest(0.1).lower > 0.1 for each in found]) <= 0.025
    assert np.mean([max(attack.epsilon for attack in each.attacks) > 0 for each in found]) <= 0.05
    assert all(each.comparable for each in found)


@pytest.mark.parametrize("models", [2, 62])
def test_few_references_bound_the_risk_from_below_only(models):
    found = measure(**shifted(3, models=models), fprs=[0.01])
    assert (found.conclusive, found.strongest(0.01).lower > 0.1) == (False, True)
    assert found.next_step.endswith("train 64.")


def test_copies_of_a_reference_model_count_once():
    arrays = shifted(models=16)
    copied = {name: np.tile(arrays[name], (4, 1)) for name in ("references", "membership")}
    found = measure(**arrays | copied, fprs=[0.01])
    assert not found.conclusive
    assert "only 16 different splits" in found.next_step


def test_the_target_cannot_be_its_own_reference():
    arrays = shifted(models=4)
    arrays["membership"][3] = arrays["is_member"]
    with pytest.raises(InputError, match="model 3 trained on exactly the target's members"):
        measure(**arrays, fprs=[0.01])


def test_references_that_trained_on_none_of_the_records_allow_the_offline_attacks():
    arrays = shifted(2)
    arrays["references"] -= 2 * arrays["membership"]
    arrays["membership"][:] = False
    found = measure(**arrays, fprs=[0.01])
    assert all(name in ("loss", "attack_r") or "offline" in name for name in by_name(found))
    assert (found.comparable, found.conclusive) == (True, False)
    assert found.strongest(0.01).lower > 0.1


def test_references_that_trained_on_nearly_everything_are_not_conclusive():
    arrays, random = shifted(0), np.random.default_rng(1)
    found = measure(**arrays | {"membership": random.random((64, 2000)) < 0.9}, fprs=[0.01])
    assert not found.conclusive
    assert "records lack 16 reference models" in found.next_step


def test_unscored_members_count_as_identified_for_the_upper_bound_and_missed_for_the_lower():
    arrays = shifted(0)
    arrays["membership"][:, np.flatnonzero(arrays["is_member"])[:200]] = True
    found = measure(**arrays, fprs=[0.01])
    assert {name: attack.unscored for name, attack in by_name(found).items() if attack.unscored != 200} == {
        "loss": 0
    }
    assert found.strongest(0.01).lower < 0.01 < 0.2 < found.strongest(0.01).upper


def test_unscored_non_members_do_not_flatter_an_attack():
    arrays = shifted(0)
    arrays["membership"][:, np.flatnonzero(~arrays["is_member"])[:800]] = True
    assert measure(**arrays, fprs=[0.1]).strongest(0.1).lower < 0.1


RANDOM = np.random.default_rng(5)
ORDER = RANDOM.permutation(11_000)
MISTAKES = {
    "records in another order": lambda a: {name: a[name][:, ORDER] for name in ("references", "membership")},
    "signals in another order": lambda a: {"references": a["references"][:, ORDER]},
    "membership in another order": lambda a: {"membership": a["membership"][:, ORDER]},
    "is_member in another order": lambda a: {"is_member": a["is_member"][ORDER]},
    "a loader that shuffles": lambda a: {n: RANDOM.permuted(a[n], axis=-1) for n in ("target", "references")},
    "membership swapped": lambda a: {"membership": ~a["membership"]},
    "is_member swapped": lambda a: {"is_member": ~a["is_member"]},
    "losses for signals": lambda a: {name: np.logaddexp(0, -a[name]) for name in ("target", "references")},
    "a gentler recipe": lambda a: {"references": a["references"] / 2},
    "a harsher recipe": lambda a: {"references": a["references"] * 2},
}


@pytest.mark.parametrize("models", [2, 64])
@pytest.mark.parametrize("mistake", MISTAKES)
def test_references_unlike_the_target_give_no_upper_bound(mistake, models):
    arrays = from_zoo(models=models)
    found = measure(**arrays | MISTAKES[mistake](arrays), fprs=[0.01])
    assert (found.comparable, found.conclusive) == (False, False)
    assert found.strongest(0.01).upper == 1
    assert "reference models" in found.strongest(0.01).next_step


@pytest.mark.parametrize("seed", range(5))
def test_two_references_in_another_order_are_noticed_among_few_records(seed):
    arrays = shifted(0.3, models=2, records=200, seed=seed)
    assert measure(**arrays, fprs=[0.1]).comparable
    reversed_order = {name: arrays[name][:, ::-1] for name in ("references", "membership")}
    assert not measure(**arrays | reversed_order, fprs=[0.1]).comparable


@pytest.mark.parametrize(
    ("loss", "convert"), [("squared", lambda s: s + 9), ("other", lambda s: s * 1e-6 + 3)]
)
def test_the_units_of_a_loss_do_not_matter(loss, convert):
    arrays = shifted(models=8)
    converted = arrays | {name: convert(arrays[name]) for name in ("target", "references")}
    before, after = (measure(**given, fprs=[0.01], loss=loss) for given in (arrays, converted))
    assert [attack.points for attack in before.attacks] == [attack.points for attack in after.attacks]


@pytest.mark.filterwarnings("error")
def test_a_model_that_ignores_its_data_is_measured_as_safe():
    arrays = shifted() | {"target": np.zeros(2000), "references": np.zeros((64, 2000))}
    found = measure(**arrays, fprs=[0.01])
    assert found.conclusive
    assert found.strongest(0.01).upper < 0.02


def test_references_that_all_trained_on_every_record_never_pass():
    arrays = shifted(models=4)
    found = measure(**arrays | {"membership": np.ones_like(arrays["membership"])}, fprs=[0.01])
    assert not found.comparable
    assert "in all the reference models" in found.next_step


def test_an_unknown_kind_of_loss_is_refused():
    with pytest.raises(InputError, match="cross_entropy"):
        measure(**shifted(models=2), fprs=[0.01], loss="entropy")


def test_a_row_that_was_never_filled_in_is_named():
    random = np.random.default_rng(0)
    member = random.random((9, 1000)) < 0.5
    signal = random.normal(size=1000) + random.normal(size=(9, 1000)) + member
    signal[5:] = 0
    found = measure(
        target=signal[0], is_member=member[0], references=signal[1:], membership=member[1:], fprs=[0.1]
    )
    assert not found.comparable and "Reference model 4 " in found.next_step
