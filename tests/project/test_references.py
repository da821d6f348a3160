import json
import sys

import numpy as np
import pytest
from scipy.stats import norm

import tailgate
from tailgate.gate.policy import Policy, Rule

RECORDS = 20_000
TRUTH = norm.cdf(1 + norm.ppf(0.01))
RECIPE = f"""
import numpy as np

def signals(indices, seed):
    difficulty = np.random.default_rng(7).normal(1, 2, {RECORDS})
    return difficulty + np.random.default_rng(seed).normal(0.8 * np.isin(np.arange({RECORDS}), indices), 0.8)

def losses(indices, seed):
    return np.logaddexp(0, -signals(indices, seed))

def broken(indices, seed):
    raise RuntimeError("a patient's name")
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "ladder_recipe.py").write_text(RECIPE)
    exec(RECIPE, recipe := {})
    members, non_members = np.split(recipe["losses"](np.arange(RECORDS // 2), 12345), 2)
    np.savez(tmp_path / "losses.npz", members=members, non_members=non_members)

    def run(limit, metric="membership_tpr", **references):
        membership = {"losses": "losses.npz", "fpr": 0.01, "family": "dense"}
        if references:
            membership["references"] = {"train": "ladder_recipe:signals", "jobs": 1} | references
        rules = [{"id": "low-risk", "metric": metric, "max": float(limit)}]
        (tmp_path / "tailgate.yaml").write_text(
            json.dumps({"membership": membership, "policy": {"rules": rules}})
        )
        return tailgate.run(tmp_path)

    yield run
    sys.modules.pop("ladder_recipe", None)


def references(report):
    return report.membership.measurement.references if report.membership.measurement else 0


def test_it_climbs_only_as_far_as_the_rule_needs(run):
    easy = run(0.9, budget=64)
    assert (easy.decision, references(easy), easy.membership.basis) == ("PASS", 4, "measured")
    assert easy.membership.lower < TRUTH < easy.membership.upper
    close = run(easy.membership.lower * 1.02, budget=64)
    assert (close.decision, references(close) > 4) == ("FAIL", True)


def test_without_the_budget_the_reason_names_the_next_step(run):
    assert "reference models" in run(0.06).rules[0].reason
    short = run(TRUTH, budget=4)
    assert (short.decision, references(short)) == ("INSUFFICIENT_EVIDENCE", 4)
    assert "8 reference models" in short.rules[0].reason


def test_the_function_may_return_losses(run):
    from_losses = run(0.5, "measured_tpr", train="ladder_recipe:losses", returns="losses")
    assert (from_losses.decision, references(from_losses)) == ("PASS", 4)
    assert from_losses.membership.measured_tpr == run(0.5, "measured_tpr", budget=4).membership.measured_tpr


def test_attacks_without_references_never_pass():
    random = np.random.default_rng(0)
    losses, base = random.exponential(size=(2, 2, 2000))
    risk = tailgate.estimate(members=losses[0], non_members=losses[1], base=tuple(base))
    rule = Rule(id="weak", metric="measured_tpr", max=0.5)
    assert tailgate.Report.of(risk).judged(Policy(rules=[rule])).decision == "INSUFFICIENT_EVIDENCE"


def test_losses_taken_for_signals_never_pass(run):
    assert run(0.06, train="ladder_recipe:losses").decision == "INSUFFICIENT_EVIDENCE"


def test_a_failing_function_is_named_without_its_words(run):
    with pytest.raises(tailgate.InputError, match="RuntimeError") as error:
        run(0.06, train="ladder_recipe:broken")
    assert "patient" not in str(error.value)
