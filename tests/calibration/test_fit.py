import numpy as np
import pytest

from calibration import zoo
from calibration.fit import fit, models_of
from calibration.validate import HINTED, LIMIT, MISNAMED, PAPER, held_out
from tailgate.membership.estimator.calibration import shipped
from tailgate.membership.estimator.statistics import LossStatistics


@pytest.fixture(scope="module")
def models():
    return models_of(zoo.load())


def test_the_shipped_calibration_is_the_fit_to_the_zoo(models):
    fitted = fit(models)
    assert len(fitted.setups) == len(shipped().setups)
    for key, laws in shipped().laws.items():
        for law, refitted in zip(laws, fitted.laws[key], strict=True):
            numbers = [*refitted.weights, refitted.below, refitted.above]
            assert numbers == pytest.approx([*law.weights, law.below, law.above], abs=1e-3)


def test_on_unseen_data_sets_the_error_is_half_the_papers_and_the_interval_holds(models):
    outcomes = held_out(models, count=5)
    for (fpr, name), found in outcomes.items():
        truth, tpr, lower, upper = np.array([outcome[1:] for outcome in found]).T
        covered = (lower <= truth) & (truth <= upper)
        if name == MISNAMED:
            assert (upper <= LIMIT).mean() < 0.01
            continue
        assert covered.mean() >= 0.93, (fpr, name)
        if name == HINTED:
            families = np.array([outcome.family for outcome in found])
            assert min(covered[families == family].mean() for family in set(families)) >= 0.85
            papers = np.mean([abs(outcome.tpr - outcome.truth) for outcome in outcomes[fpr, PAPER]])
            assert np.abs(tpr - truth).mean() <= 0.5 * papers
        if name != PAPER:
            fine_tuned = np.array([outcome.family == "finetuned_language" for outcome in found])
            assert not (fine_tuned & (upper <= LIMIT) & (truth > LIMIT)).any()


def test_the_compact_form_keeps_tails_ties_and_statistics(tmp_path):
    random = np.random.default_rng(0)
    members = np.sort(np.r_[np.zeros(3000), random.exponential(0.3, 17_000)])
    non_members = np.sort(np.r_[np.full(2000, 0.5), random.exponential(1, 18_000)])
    setup = zoo.Setup(
        row={"name": "a"}, members=members[None], non_members=non_members[None], rmia2_tpr=np.zeros((1, 4))
    )
    zoo.save(setup, tmp_path)
    (read,) = zoo.load(tmp_path)
    assert (read.members[0] == 0).sum() == 3000
    assert read.non_members[0, -150:] == pytest.approx(non_members[-150:], rel=2**-12)
    before = LossStatistics(members=members, non_members=non_members)
    after = LossStatistics(members=read.members[0], non_members=read.non_members[0])
    assert (after.roc.auc, after.loss_gap) == pytest.approx((before.roc.auc, before.loss_gap), abs=1e-3)


def test_the_zoo_is_under_5_mb():
    assert sum(path.stat().st_size for path in zoo.FOLDER.iterdir()) < 5_000_000
