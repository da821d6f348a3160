import numpy as np
import pytest
from scipy.stats import norm

from tailgate import InputError
from tailgate.membership.pooled import pooled_risk
from tailgate.membership.pooled.reading import COLUMNS, read
from tailgate.membership.pooled.scores import ATTACKS, attack_scores, paired
from tests.membership.attacks.simulation import MATRICES, halves


def learner(shift, *, models=8, records=4000, rows=1, seed=0):
    """Signals that rise by `shift` for a member. A person's `rows` share 80% of their noise."""
    random = np.random.default_rng(seed)
    member = halves(random, models, records // rows).repeat(rows, axis=1)
    shared = random.normal(size=(models, records // rows)).repeat(rows, axis=1)
    noise = 0.8**0.5 * shared + 0.2**0.5 * random.normal(size=member.shape)
    return 2 * random.normal(size=records) + noise + shift * member, member


def risk_of(signal, member, **options):
    return pooled_risk(signal, member, **{"fpr": 0.01, "confidence": 0.95, "loss": "cross_entropy"} | options)


def best_tpr(shift, fpr=0.01):
    return norm.sf(norm.isf(fpr) - shift)


def holds(metric, truth):
    return metric.lower <= truth <= metric.upper


def test_pairs_match_a_record_by_record_oracle():
    random = np.random.default_rng(0)
    signal, member = random.normal(size=(12, 200)), random.random((12, 200)) < 0.5
    (inside, outside), kept = paired(signal, member)
    assert (len(inside), kept.mean() >= 0.75) == (4, True)
    for column, record in enumerate(np.flatnonzero(kept)):
        assert inside[:, column].tolist() == signal[member[:, record], record][:4].tolist()
        assert outside[:, column].tolist() == signal[~member[:, record], record][:4].tolist()


def test_rmia_leaves_out_the_attacked_models_whole_pair():
    signals = paired(*learner(1, models=6, records=50))[0]
    chance = 1 / (1 + np.exp(-signals))
    expected = np.log(chance[:, 0] / chance[:, 1:].mean(axis=(0, 1)))
    assert attack_scores(signals, "cross_entropy")[0, :, 0] == pytest.approx(expected, abs=1e-5)


def test_the_standard_error_is_that_of_resampling_people():
    random, people = np.random.default_rng(0), np.arange(6000) // 20
    shared = random.normal(size=(2, 1, 300))[..., people]
    scores = shared + 0.5 * random.normal(size=(2, 2, 6000)) + np.array([1, 0])[:, None, None]

    def reading(drawn):
        own = scores.reshape(2, 2, 300, 20)[:, :, drawn].reshape(2, 2, -1)
        return dict(zip(COLUMNS, read([np.array([own] * len(ATTACKS))], own, 0.1, people), strict=True))

    bootstrap = np.std([reading(random.integers(300, size=300))["rmia@0"] for _ in range(150)])
    assert reading(np.arange(300))["error"] == pytest.approx(bootstrap, rel=0.25)


@pytest.mark.parametrize("models", [2, 4, 8, 16, 22])
def test_the_interval_holds_the_best_possible_tpr(models):
    shifts = np.linspace(0.2, 3, 15)
    found = [risk_of(*learner(shift, models=models, seed=seed)).overall for seed, shift in enumerate(shifts)]
    assert sum(map(holds, found, best_tpr(shifts))) >= 13


def test_more_models_and_less_confidence_narrow_the_interval():
    found = [risk_of(*learner(1, models=models)).overall for models in (2, 8, 64)]
    assert found[0].upper / found[0].lower > found[1].upper / found[1].lower > found[2].upper / found[2].lower
    assert found[0].smallest_leak > found[2].smallest_leak > 0.01
    assert risk_of(*learner(1), confidence=0.99).overall.upper > found[1].upper


def test_the_extremes():
    assert 0.001 <= risk_of(*learner(0, models=4), fpr=0.001).overall.upper < 0.01
    exposed = risk_of(*learner(30, models=4), fpr=0.001).overall
    assert (exposed.lower > 0.8, exposed.upper) == (True, 1)


@pytest.mark.parametrize("members_only", [False, True])
@pytest.mark.parametrize("models", [2, 4, 8])
def test_a_few_records_that_are_memorised_outright_do_not_pass(models, members_only):
    arrays = learner(10 * (np.arange(4000) < 240), models=models)
    assert holds(risk_of(*arrays, fpr=0.001, members_only=members_only).overall, 0.061)


def test_eight_models_measure_a_real_forest():
    with np.load(MATRICES / "mammography-forest-full.npz") as file:
        found = risk_of(file["signal"][:8], file["member"][:8], fpr=0.001)
    assert (holds(found.overall, 0.022), found.attack) == (True, "rmia")
    assert found.overall.upper < min(0.05, 3 * found.overall.lower)


def test_only_records_that_differ_in_risk_make_a_limit_undecidable():
    uneven = risk_of(*learner(8 * (np.arange(4000) < 200), models=16))
    (low, high), even = uneven.undecidable, risk_of(*learner(0.7, models=16)).undecidable
    assert uneven.overall.lower < low < uneven.overall.estimate < high < uneven.overall.upper
    assert high / low > even[1] / even[0]


def test_on_the_members_alone_the_model_may_leak_twice_as_much_as_its_references():
    found = risk_of(*learner(1, models=64), members_only=True)
    assert found.overall.upper >= found.undecidable[1] == 2 * found.overall.estimate > 0.1


def test_halves_that_are_not_complementary():
    random = np.random.default_rng(0)
    member = random.random((15, 4000)) < 0.5
    found = risk_of(random.normal(size=member.shape) + 1.5 * member, member).overall
    assert holds(found, best_tpr(1.5))
    assert found.upper < 0.4


def test_a_rare_part_shows_what_the_average_hides():
    rare = np.arange(8000) < 200
    found = risk_of(*learner(4 * rare, records=8000), fpr=0.001, parts={"rare": rare, "rest": ~rare})
    assert found.parts["rest"].upper < found.overall.estimate < 0.05 < found.parts["rare"].lower
    assert holds(found.parts["rare"], best_tpr(4, 0.001))


def test_tiny_parts_get_wide_bounds_that_hold_for_all_at_once():
    signal, member = learner(1)
    parts = {str(at): np.arange(4000) // 10 == at for at in range(60)}
    found = risk_of(signal, member, parts=parts | {"none": np.zeros(4000, bool)}).parts
    assert (found["none"].estimate, found.pop("none").upper) == (None, 1)
    assert all(holds(part, best_tpr(1)) for part in found.values())
    assert np.median([part.estimate for part in found.values()]) == pytest.approx(best_tpr(1), rel=0.5)
    assert risk_of(signal, member, parts={"0": parts["0"]}).parts["0"].upper < found["0"].upper


def test_intervals_hold_with_twenty_rows_a_person():
    people = np.arange(4000) // 20
    found = [risk_of(*learner(1, rows=20, seed=seed), people=people) for seed in range(40)]
    assert np.mean([holds(each.overall, best_tpr(1)) for each in found]) >= 0.9
    assert np.mean([holds(each.people, best_tpr(1 / (0.8 + 0.2 / 20) ** 0.5)) for each in found]) >= 0.9


def test_a_person_gives_away_more_than_each_of_their_records():
    random, people = np.random.default_rng(0), np.arange(8000) // 20
    member = halves(random, 8, 400)[:, people]
    found = risk_of(random.normal(size=member.shape) + 0.5 * member, member, people=7 * people)
    assert found.overall.upper < 0.1 < found.people.lower


def test_references_that_split_a_person_are_doubted():
    found = risk_of(*learner(1), people=np.arange(4000) // 20)
    assert "half of the people" in found.overall.doubt
    assert found.people.upper == 1


def test_records_that_are_in_every_model_count_as_identified():
    signal, member = learner(0)
    member[:, :400] = True
    assert risk_of(signal, member).overall.upper > 0.09
    assert risk_of(signal, np.zeros_like(member)).overall.upper == 1


@pytest.mark.parametrize(("loss", "scale", "offset"), [("squared", 1, 9), ("other", 1e-6, 3)])
def test_the_units_of_a_loss_do_not_matter(loss, scale, offset):
    signal, member = learner(1)
    before, after = (risk_of(each, member, loss=loss).overall for each in (signal, signal * scale + offset))
    assert after.upper == pytest.approx(before.upper, rel=0.01)


@pytest.mark.filterwarnings("error")
def test_infinite_and_constant_signals_give_finite_bounds_and_nan_is_refused():
    signal, member = learner(1)
    signal[:, :50], signal[1, 50:99] = np.inf, -np.inf
    assert 0 < risk_of(signal, member).overall.upper < 1
    assert risk_of(np.zeros_like(signal), member).overall.upper < 0.03
    signal[3, 7] = np.nan
    with pytest.raises(InputError, match="model 3 has a NaN"):
        risk_of(signal, member)
