import numpy as np
import pytest

import tailgate
from tests.views.samples import decided, risk


@pytest.mark.parametrize(
    ("decision", "opening"),
    [
        ("FAIL", "FAIL: The rule low-risk"),
        ("INSUFFICIENT_EVIDENCE", "INSUFFICIENT EVIDENCE"),
        (None, "NO DECISION"),
    ],
)
def test_anything_short_of_a_pass_raises_with_the_report(decision, opening):
    with pytest.raises(AssertionError, match=rf"(?s)^{opening}.*about 27 of 1,000"):
        tailgate.assert_passes(decided(decision))


@pytest.mark.filterwarnings("error")
def test_a_pass_is_silent_and_a_waiver_is_not():
    tailgate.assert_passes(decided("PASS"))
    with pytest.warns(UserWarning, match="WAIVED.*low-risk"):
        tailgate.assert_passes(decided("WAIVED"))


def test_a_risk_passes_on_its_upper_bound():
    tailgate.assert_passes(risk(), max_tpr=0.061)
    for doubtful, limit in ((risk(), 0.06), (risk(comparable=False), 1)):
        with pytest.raises(AssertionError, match="INSUFFICIENT EVIDENCE"):
            tailgate.assert_passes(doubtful, max_tpr=limit)


def test_a_limit_that_is_missing_unused_or_no_share_is_refused():
    for result, limit in (
        (risk(), None),
        (decided("PASS"), 0.01),
        (0.02, 0.05),
        (risk(), 5),
        (risk(), float("nan")),
    ):
        with pytest.raises(tailgate.InputError):
            tailgate.assert_passes(result, max_tpr=limit)


def test_a_limit_pins_the_fpr():
    rng = np.random.default_rng(0)
    losses = {"members": rng.exponential(size=600), "non_members": rng.exponential(size=600)}
    with pytest.raises(tailgate.InputError, match=r"fpr=0\.01"):
        tailgate.assert_passes(tailgate.estimate(**losses), max_tpr=1)
    tailgate.assert_passes(risk(fpr=0.01), max_tpr=1)


def test_a_risk_that_was_audited_under_a_limit_needs_no_other():
    tailgate.assert_passes(risk(rule=decided("PASS").rules[0]))
    with pytest.raises(AssertionError, match="FAIL"):
        tailgate.assert_passes(risk(rule=decided("FAIL").rules[0]))
