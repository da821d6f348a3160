from typing import get_args

import numpy as np
import pandas as pd
import pytest
import torch

from calibration import zoo
from tailgate import InputError, Report, estimate, losses_from_logits
from tailgate.gate.risk import Family
from tailgate.membership.attacks import measure
from tailgate.membership.estimator.calibration import PAPER, shipped
from tailgate.membership.estimator.features import RISING
from tailgate.membership.losses import losses_from_signals

FAMILIES = [None, *get_args(Family)]
SETUPS = {setup.name: setup for setup in zoo.load()}


def real(name):
    return {"members": SETUPS[name].members[0], "non_members": SETUPS[name].non_members[0]}


def drawn(m=5000, n=5000, scale=0.6, seed=0):
    random = np.random.default_rng(seed)
    return {"members": random.exponential(scale, m), "non_members": random.exponential(1, n)}


def width(risk):
    return risk.upper / risk.lower


@pytest.mark.parametrize(
    ("name", "regime"), [("cifar10-vit128-plain-e20", "heavy_tailed"), ("brown-gpt128-len16-e5", "symmetric")]
)
@pytest.mark.parametrize("fpr", [0.0001, 0.001, 0.003, 0.1])
def test_the_papers_method_is_its_one_parameter_maps(name, regime, fpr):
    risk = estimate(**real(name), method="paper", fpr=fpr)
    on_tnr, on_auc = shipped().law(PAPER, fpr).weights
    expected = on_tnr * (risk.loss_tnr - fpr) if regime == "heavy_tailed" else on_auc * (risk.loss_auc - 0.5)
    assert (risk.regime, risk.tpr) == (regime, pytest.approx(fpr + expected))
    assert risk.lower < risk.tpr < risk.upper


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("name", ["cifar10-vgg32-aug-e32", "brown-gpt128-finetune-e1", "adult-forest-full"])
def test_two_samples_of_one_distribution_give_about_the_fpr(family, name):
    random, pool = np.random.default_rng(1), real(name)["non_members"]
    draws = (random.choice(pool, (2, 10_000)) for _ in range(15))
    risks = [estimate(members=a, non_members=b, family=family) for a, b in draws]
    assert 0.001 <= np.median([risk.tpr for risk in risks]) < 0.002
    assert max(risk.lower for risk in risks) < 0.003


@pytest.mark.parametrize("loss", ["cross_entropy", "squared", "other"])
@pytest.mark.parametrize("family", FAMILIES)
def test_risk_rises_smoothly_as_members_losses_fall(family, loss):
    random = np.random.default_rng(2)
    for name in ("mnist-mlp64-narrow-e4", "brown-gpt128-len16-e1", "mnist-tree-depth12"):
        members, non_members = (side[::5] for side in real(name).values())
        tprs = []
        for _ in range(25):
            tprs.append(estimate(members=members, non_members=non_members, family=family, loss=loss).tpr)
            members = members * random.uniform(0.995, 1, len(members))
        assert (np.diff(tprs) >= 0).all()
        assert "tree" in name or (np.diff(np.log(tprs)) < 0.7).all()


def test_no_law_lets_risk_fall_with_more_evidence():
    assert all(
        min(law.weights[RISING]) >= 0 for key, laws in shipped().laws.items() if key != PAPER for law in laws
    )


def test_unequal_sets_agree_and_fewer_records_widen_the_interval():
    risks = [estimate(**drawn(m, n), fpr=0.01) for m, n in ((50_000, 50_000), (50_000, 10_000), (300, 300))]
    assert risks[1].tpr == pytest.approx(risks[0].tpr, rel=0.1)
    assert width(risks[2]) > 1.1 * width(risks[0])
    assert width(estimate(**drawn(), confidence=0.99)) > width(estimate(**drawn()))


@pytest.mark.parametrize("method", ["tailgate", "paper"])
@pytest.mark.parametrize("unit", [1e-20, 1e3, 1e200])
def test_a_squared_error_has_no_units(method, unit):
    plain = estimate(**drawn(), loss="squared", method=method)
    scaled = estimate(
        **{side: unit * losses for side, losses in drawn().items()}, loss="squared", method=method
    )
    assert (scaled.tpr, scaled.lower, scaled.upper) == pytest.approx((plain.tpr, plain.lower, plain.upper))


@pytest.mark.parametrize("method", ["tailgate", "paper"])
def test_another_loss_is_judged_on_ranks_with_a_wider_interval(method):
    plain = estimate(**drawn(), loss="other", method=method)
    bent = estimate(**{side: np.log(losses) for side, losses in drawn().items()}, loss="other", method=method)
    assert (bent.tpr, bent.lower, bent.upper) == (plain.tpr, plain.lower, plain.upper)
    assert width(plain) > width(estimate(**drawn(), method=method))


def test_unfamiliar_losses_get_a_wide_interval_that_says_so():
    random = np.random.default_rng(0)
    risk = estimate(members=random.normal(400, 30, 9000), non_members=random.normal(401, 30, 9000))
    assert not risk.familiar
    assert risk.upper > 0.5
    assert estimate(**real("cifar10-vgg32-aug-e32"), family="vision").familiar


def test_the_lower_end_is_what_the_losses_prove():
    losses = drawn(20_000, 20_000, scale=1)
    losses["members"][:2000] = 0
    risk = estimate(**losses, family="discrete")
    assert 0.09 < risk.lower <= risk.tpr
    assert risk.upper > 0.15


def test_zeros_ties_and_infinities_are_kept():
    members = np.r_[np.zeros(1900), np.full(100, 0.69)].astype(np.float32)
    non_members = np.r_[np.zeros(1500), np.full(300, 0.69), np.full(200, np.inf)].astype(np.float32)
    risk = estimate(members=members, non_members=non_members)
    assert (risk.non_members, risk.loss_tnr) == (2000, 0.1)
    assert 0.001 < risk.tpr < risk.upper <= 1


@pytest.mark.parametrize(
    "form",
    [
        list,
        pd.Series,
        pd.DataFrame,
        lambda values: torch.tensor(values, requires_grad=True),
        lambda values: list(torch.tensor(values).split(64)),
    ],
)
def test_values_as_people_hold_them(form):
    assert estimate(**{side: form(losses) for side, losses in drawn().items()}) == estimate(**drawn())


def test_the_callers_arrays_are_untouched():
    losses = drawn()
    estimate(**losses)
    np.testing.assert_equal(losses, drawn())


def test_few_records_lower_the_default_fpr_and_refuse_a_named_one():
    risk = estimate(**drawn(2400, 600))
    assert risk.fpr == 0.01
    assert risk.fpr_loosened
    assert "FPR 0.01" in risk.notes[-1]
    with pytest.raises(InputError, match="needs 1,000 records"):
        estimate(**drawn(2400, 600), max_tpr=0.5)
    with pytest.raises(InputError, match="needs 1,000 records"):
        estimate(**drawn(2400, 600), fpr=0.001)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda a, b: (np.r_[a, np.nan], b), "members: 1 of 5,001 values are NaN"),
        (lambda a, b: (a, []), "non_members: is empty"),
        (lambda a, b: (-a, -b), "log-probabilities"),
        (lambda a, b: (a, a[::-1]), "given twice"),
        (lambda a, b: (a.round(), a.round()), "given twice"),
        (lambda a, b: (a, np.r_[a, b]), "given twice"),
        (lambda a, b: (b, a), "swapped"),
        (lambda a, b: (np.exp(-a), np.exp(-b)), "swapped"),
        (lambda a, b: (a.reshape(-1, 10), b), "one value for each record"),
        (lambda a, b: (["high"], b), "must be numbers"),
        (lambda a, b: (a[:5], b), "needs 10 records"),
    ],
)
def test_bad_input_never_passes(spoil, message):
    members, non_members = spoil(*drawn().values())
    with pytest.raises(InputError, match=message):
        estimate(members=members, non_members=non_members)


def test_swapped_sets_are_caught_where_the_auc_hardly_moves():
    members, non_members = real("mnist-mlp64-narrow-e30").values()
    assert estimate(members=members, non_members=non_members).loss_auc < 0.52
    with pytest.raises(InputError, match="swapped"):
        estimate(members=non_members, non_members=members)


def test_no_real_model_and_no_chance_reversal_is_refused():
    familiar = [estimate(**real(setup.name), loss=setup.loss).familiar for setup in SETUPS.values()]
    assert np.mean(familiar) > 0.95
    assert min(estimate(**drawn(300, 300, 1, seed)).loss_auc for seed in range(200)) < 0.46


@pytest.mark.parametrize(
    ("option", "message"),
    [({"family": "forrest"}, "'forest'"), ({"fpr": 0.5}, "0.0001 to 0.1"), ({"confidence": 95}, "under 1")],
)
def test_bad_options_name_the_fix(option, message):
    with pytest.raises(InputError, match=message):
        estimate(**drawn(), **option)


def test_a_slice_has_the_figures_of_its_own_records():
    losses, labels = drawn(), np.repeat([0, 1, 2], [2500, 2000, 500])
    risk = estimate(**losses, slices=(labels, labels.astype(float)))
    alone = estimate(**{side: values[labels == 1] for side, values in losses.items()})
    assert [(own.tpr, own.upper, own.roc) for own in (risk.slices["1"], alone)] == [
        (alone.tpr, alone.upper, alone.roc)
    ] * 2
    assert list(risk.slices) == ["0", "1"]
    assert "1 of 3 classes and slices" in risk.notes[1]
    assert list(risk.parts) == ["slice 0", "slice 1", "slice 2"]


def test_a_base_model_shows_what_the_spread_of_the_losses_hides():
    random = np.random.default_rng(0)
    base = random.normal(4, 0.5, (2, 5000))
    members, non_members = base + random.normal([[-0.2], [0]], 0.04, base.shape)
    risk = estimate(members=members, non_members=non_members, base=tuple(base))
    assert risk.upper >= risk.tpr >= risk.measured_tpr > risk.lower > 0.9
    assert estimate(members=members, non_members=non_members).measured_tpr is None
    with pytest.raises(InputError, match="same records in the same order"):
        estimate(members=members, non_members=non_members, base=(base[0], base[1][:10]))


def test_two_references_narrow_the_interval_and_64_measure():
    random = np.random.default_rng(0)
    halves = random.random((33, 20_000)) < 0.5
    member = np.stack([halves, ~halves], 1).reshape(66, -1)
    signal = random.normal(1, 2, 20_000) + random.normal(0.5 * member, 0.5)
    losses = losses_from_signals(signal[0])
    sides = {"members": losses[member[0]], "non_members": losses[~member[0]], "fpr": 0.01}

    def with_references(count):
        rows = slice(2, 2 + count)
        found = measure(
            target=signal[0],
            is_member=member[0],
            references=signal[rows],
            membership=member[rows],
            fprs=[0.01],
        )
        return estimate(**sides, measurement=found)

    alone, pair, full = estimate(**sides), with_references(2), with_references(64)
    assert width(full) < width(pair) < width(alone)
    assert (pair.basis, full.basis, full.tpr) == ("predicted", "measured", full.measured_tpr)
    assert full.lower < 0.0924 < full.upper  # Phi(1 + probit(0.01)), the optimal attack's TPR


def test_the_base_model_uncovers_light_fine_tuning():
    setup = SETUPS["agnews-distilgpt2-gentle-e1"]
    member, loss, base = (setup.extras[f"record_{name}"] for name in ("member", "loss", "base_loss"))
    sides = {"members": loss[member], "non_members": loss[~member], "family": "finetuned_language"}
    alone, based = estimate(**sides), estimate(**sides, base=(base[member], base[~member]))
    assert based.measured_tpr < 0.02 < based.lower < setup.tpr(0.001) < based.upper
    assert alone.lower < 0.02 < 0.05 < alone.upper


@pytest.mark.parametrize("again", [np.float32, lambda losses: losses.round(5)[::-1]])
def test_the_same_records_in_another_precision_are_refused(again):
    losses = np.random.default_rng(0).exponential(1, 5000)
    with pytest.raises(InputError, match="given twice"):
        estimate(members=losses, non_members=again(losses))


@pytest.mark.parametrize("number", [np.float32, np.float64])
def test_numpy_numbers_as_options_give_a_report_that_can_be_saved(number, tmp_path):
    members, non_members = np.random.default_rng(0).exponential(1, (2, 100))
    risk = estimate(members=members, non_members=non_members, fpr=number(0.01), confidence=number(0.9))
    Report(membership=risk, metrics=risk.metrics()).save(tmp_path / "report.json")
    assert (Report.load(tmp_path / "report.json").membership.fpr, risk.confidence) == (0.01, 0.9)


def test_references_that_only_add_noise_do_not_narrow_the_interval():
    # Only records left out of training differ in difficulty, so a complementary pair agrees on nothing.
    random = np.random.default_rng(0)
    difficulty, halves = random.normal(0, 2, 6000), random.random((2, 6000)) < 0.5
    member = np.vstack([halves, ~halves[1]])
    signal = np.where(member, 2, difficulty) + random.normal(0, 0.5, member.shape)
    losses = losses_from_signals(signal[0])
    sets = {"members": losses[member[0]], "non_members": losses[~member[0]], "fpr": 0.01}

    def upper(order):
        references = {"references": signal[1:, order], "membership": member[1:, order]}
        found = measure(target=signal[0], is_member=member[0], **references, fprs=[0.01])
        return estimate(**sets, measurement=found).upper

    assert upper(slice(None, None, -1)) == estimate(**sets).upper != upper(slice(None))


@pytest.mark.parametrize("shuffled", [True, False])
def test_losses_against_shuffled_labels_do_not_pass(shuffled):
    random = np.random.default_rng(0)
    logits = 6 * random.normal(size=(4000, 4))
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    losses = losses_from_logits(logits, random.permutation(labels) if shuffled else labels)
    risk = estimate(members=losses[:2000], non_members=losses[2000:], family="dense")
    assert ("labels were shuffled" in str(risk.doubt)) == shuffled


@pytest.mark.parametrize("classes", [2, 10])
def test_a_models_own_predictions_are_no_labels(classes):
    random = np.random.default_rng(0)
    sides = [random.normal(size=(5000, classes)) * sureness for sureness in (3.5, 3)]

    def doubt(noise):
        members, others = (losses_from_logits(own, (own + noise).argmax(axis=1)) for own in sides)
        return estimate(members=members, non_members=others, fpr=0.01).doubt or ""

    assert "its own predictions" in doubt(0)
    assert "its own predictions" not in doubt(random.gumbel(size=(5000, classes)))
