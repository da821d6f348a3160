import numpy as np
import pytest
from scipy.special import ndtr, ndtri

from tailgate.membership.losses import signals_from_losses
from tailgate.membership.tokens.references import measured_from_references

RECORDS = 3000


def measured(gap, references=2, *, members=RECORDS // 2, drift=0.0, fpr=0.01, **options):
    """Losses that fall by `gap` deviations of their noise in training. `drift` sets the target apart."""
    random = np.random.default_rng(references)
    lengths, difficulty = random.integers(10, 200, RECORDS), random.uniform(3, 5, RECORDS)
    halves = np.array([random.permutation(RECORDS) % 2 == 0 for _ in range(references // 2)])
    member = np.vstack([np.arange(RECORDS) < members, np.stack([halves, ~halves], 1).reshape(-1, RECORDS)])
    moved = random.normal(size=member.shape) - gap * member
    moved[0] += drift * random.normal(size=RECORDS)
    signal = signals_from_losses(difficulty + 0.3 * moved / np.sqrt(lengths))
    return measured_from_references(
        signal[0], member[0], signal[1:], member[1:], lengths=lengths, fpr=fpr, **options
    )


def best_tpr(gap, fpr=0.01, references=8):
    """What so many references reach when all records have one gap and one noise."""
    return ndtr(gap / np.sqrt(1 + 1 / references) + ndtri(fpr))


@pytest.mark.parametrize("references", [2, 4, 6, 8, 16])
@pytest.mark.parametrize(("gap", "fpr"), [(0.3, 0.01), (1.2, 0.01), (2.5, 0.01), (1.2, 0.1), (2, 0.003)])
def test_the_interval_covers_the_closed_form(gap, fpr, references):
    metric = measured(gap, references, fpr=fpr)
    assert metric.lower < best_tpr(gap, fpr, 64 if references > 8 else 8) < metric.upper
    assert metric.upper < (3 if fpr >= 0.01 else 6) * metric.lower


@pytest.mark.parametrize(("members", "drift"), [(RECORDS, 0), (RECORDS - 100, 3), (RECORDS // 2, 3)])
def test_a_target_that_trained_otherwise_does_not_pass_for_noise(members, drift):
    metric = measured(1.5, members=members, drift=drift)
    assert metric.lower < best_tpr(1.5) < metric.upper


@pytest.mark.parametrize("references", [2, 4])
def test_a_risk_that_few_records_carry_is_not_averaged_away(references):
    assert measured(5.0 * (np.arange(RECORDS) % 8 == 0), references).upper > 0.125


def test_no_leak_passes_and_says_what_it_could_have_seen():
    metric = measured(0)
    assert metric.upper < 0.025 and 0.01 < metric.smallest_leak < 0.025


def test_records_of_one_person_and_a_higher_confidence_widen_the_interval():
    people = np.arange(RECORDS) // 100
    gap = np.random.default_rng(0).uniform(0, 2, 30)[people]
    plain = measured(gap)
    assert (
        measured(gap, people=people).upper > 1.1 * plain.upper < 1.1 * measured(gap, confidence=0.999).upper
    )


def test_references_that_do_not_differ_prove_nothing():
    member, signal = np.arange(100) % 2 == 0, np.linspace(-3, -1, 100)
    metric = measured_from_references(
        signal, member, [signal] * 2, [member, ~member], lengths=[9] * 100, fpr=0.1
    )
    assert (metric.upper, bool(metric.doubt)) == (1, True)
