import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score, roc_curve

from tailgate import InputError, tpr_at_fpr
from tailgate.membership.estimator.statistics import LossStatistics
from tailgate.membership.roc import Roc

tied = st.lists(st.sampled_from([0, 0.1, 0.5, 1, 3, np.inf]) | st.floats(0, 5), min_size=1, max_size=40)


@settings(derandomize=True, deadline=None)
@given(tied, tied, st.sampled_from([0, 0.05, 0.25, 0.5]))
def test_rank_statistics_equal_brute_force(members, non_members, rate):
    roc = LossStatistics(members=np.array(members, float), non_members=np.array(non_members, float)).roc
    m, n = len(members), len(non_members)
    pairs = [(a < b) + (a == b) / 2 for a in members for b in non_members]
    gaps = [
        sum(a <= t for a in members) / m - sum(b <= t for b in non_members) / n for t in members + non_members
    ]
    assert roc.auc == pytest.approx(np.mean(pairs))
    assert roc.ks_distance == pytest.approx(max(map(abs, gaps)))
    assert roc.tpr(rate) == sum(a < sorted(non_members)[int(rate * n)] for a in members) / m
    assert roc.tnr(rate) == sum(b > sorted(members, reverse=True)[int(rate * m)] for b in non_members) / n


@pytest.mark.parametrize("decimals", [0, 2, 9])
@pytest.mark.parametrize(
    ("scale", "m", "n"), [(0.02, 70_000, 9000), (0.9, 20_000, 50_000), (1.1, 5000, 5000)]
)
def test_statistics_equal_scikit_learn_and_scipy(decimals, scale, m, n):
    random = np.random.default_rng(decimals)
    members, non_members = random.gamma(2, scale, m).round(decimals), random.gamma(2, 1, n).round(decimals)
    losses = LossStatistics(members=members, non_members=non_members)
    truth, scores = np.r_[np.ones(m), np.zeros(n)], -np.r_[members, non_members]
    fprs, tprs, _ = roc_curve(truth, scores, drop_intermediate=False)
    gaussian = stats.norm(non_members.mean(), max(members.std(), 1e-12))
    assert losses.roc.auc == pytest.approx(roc_auc_score(truth, scores))
    assert losses.roc.tpr(0.001) == pytest.approx(tprs[fprs <= 0.001].max())
    assert losses.roc.ks_distance == pytest.approx(
        stats.ks_2samp(members, non_members, method="asymp").statistic
    )
    assert losses.ks == pytest.approx(stats.ks_1samp(non_members, gaussian.cdf, method="asymp").statistic)
    assert losses.loss_gap == pytest.approx(non_members.mean() - members.mean())
    histogram = losses.histogram(0.001)
    assert histogram.members == pytest.approx(
        np.histogram(members, [-np.inf, *histogram.edges[1:-1], np.inf])[0] / m
    )


def test_an_infinite_loss_is_the_highest_and_keeps_means_finite():
    losses = LossStatistics(members=np.array([0.0, 50.0]), non_members=np.array([np.inf, np.inf]))
    assert (losses.roc.auc, losses.loss_gap, losses.loss_ratio) == (1, 25, 2)
    losses = LossStatistics(members=np.zeros(2), non_members=np.array([0, np.inf]))
    assert (losses.loss_gap, losses.loss_ratio) == (pytest.approx(-np.log(1e-15) / 2), None)


def test_a_shift_of_the_mean_is_symmetric_and_a_collapse_is_heavy_tailed():
    random = np.random.default_rng(0)
    shifted = LossStatistics(members=random.normal(3, 0.3, 5000), non_members=random.normal(5, 0.3, 5000))
    collapsed = LossStatistics(
        members=random.exponential(0.01, 5000), non_members=random.exponential(1, 5000)
    )
    assert (shifted.regime, collapsed.regime) == ("symmetric", "heavy_tailed")


def test_ties_count_against_the_attack_in_any_order():
    for order in itertools.permutations(zip([9, 9, 5, 5], [1, 0, 1, 0], strict=True)):
        roc = Roc.of(members=[s for s, m in order if m], non_members=[s for s, m in order if not m])
        assert (roc.auc, roc.tpr(0)) == (0.5, 0)


def test_an_outlier_and_steps_do_not_move_the_threshold():
    assert (
        tpr_at_fpr(members=[1e9, *np.linspace(2, 3, 99)], non_members=np.linspace(0, 1, 100), fpr=0.01) == 1
    )
    members = [9] * 100 + [7] * 400 + [0] * 500
    assert tpr_at_fpr(members=members, non_members=[8] + [1] * 999, fpr=0.001) == 0.5


def test_an_fpr_that_cannot_be_resolved_says_what_would():
    with pytest.raises(InputError, match=r"needs 1,000 records on each side.*support an FPR of 0\.01"):
        tpr_at_fpr(members=range(5000), non_members=range(500), fpr=0.001)


@pytest.mark.parametrize(
    ("m", "n", "fpr", "shift"),
    [
        (1000, 1000, 0.001, 2),
        (20_000, 2000, 0.01, 1),
        (300, 20_000, 0.01, 1),
        (2000, 2000, 0.01, 0),
        (5000, 5000, 0.001, 4),
    ],
)
def test_the_interval_covers_the_true_tpr_with_the_thresholds_noise(m, n, fpr, shift):
    random, truth = np.random.default_rng(0), stats.norm.cdf(shift + stats.norm.ppf(fpr))
    draws = (
        Roc.of(members=random.normal(shift, 1, m), non_members=random.normal(0, 1, n)) for _ in range(400)
    )
    points = [roc.point(fpr) for roc in draws]
    assert np.mean([point.lower > truth for point in points]) <= 0.04
    assert np.mean([point.upper < truth for point in points]) <= 0.04
