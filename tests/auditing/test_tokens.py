"""A language model's evidence through each source, on a simulated fine-tune."""

import json

import numpy as np
import pytest

import tailgate
from tailgate.gate.policy import Policy


def fine_tune(lift, records=1500):
    """Token losses of the base and of the model on members, then non-members."""
    random = np.random.default_rng(0)
    base = [random.gamma(4, 1, length) + 1.5 for length in random.integers(20, 60, 2 * records)]
    tuned = [
        (own - 0.2 - lift * (place < records) + random.normal(0, 0.3, len(own))).clip(0)
        for place, own in enumerate(base)
    ]
    return {
        "members": tuned[:records],
        "non_members": tuned[records:],
        "base": (base[:records], base[records:]),
    }


def test_token_losses_give_a_prediction_attacks_and_extraction():
    options = {"family": "finetuned_language", "fpr": 0.01, "max_tpr": 0.1, "tuning": "lora"}
    safe, risky = (tailgate.estimate(**fine_tune(lift), **options) for lift in (0, 0.3))
    assert (safe.decision, risky.decision) == ("PASS", "FAIL")
    assert {"ez_mia", "wbc", "base"} <= {attack.name for attack in risky.measurement.attacks}
    assert risky.extraction.upper < 0.01


def test_a_file_of_token_losses_gives_the_same_risk(tmp_path):
    given = fine_tune(0.02, 300)
    rows = zip(given["members"] + given["non_members"], given["base"][0] + given["base"][1], strict=True)
    lines = [
        json.dumps(
            {"loss": own.tolist(), "base_loss": base.tolist(), "member": place < 300, "who": place // 2}
        )
        for place, (own, base) in enumerate(rows)
    ]
    (tmp_path / "tokens.jsonl").write_text("\n".join(lines))
    block = {"losses": "tokens.jsonl", "family": "finetuned_language", "fpr": 0.01, "groups": "who"}
    rules = [{"id": "recital", "metric": "extraction", "max": 0.05}]
    (tmp_path / "tailgate.yaml").write_text(json.dumps({"membership": block, "policy": {"rules": rules}}))
    report = tailgate.run(tmp_path)
    assert (report.decision, report.membership.people.members) == ("PASS", 150)
    assert report.membership.tpr == pytest.approx(tailgate.estimate(**given, family="finetuned_language").tpr)


@pytest.mark.parametrize(("lift", "decision"), [(0.002, "PASS"), (0.3, "FAIL")])
def test_lengths_let_one_pair_decide_a_scores_file(tmp_path, lift, decision):
    random = np.random.default_rng(0)
    lengths, half = random.integers(20, 60, 4000), random.random((2, 4000)) < 0.5
    member = np.stack([half[0], half[1], ~half[1]])
    losses = (
        3 + random.normal(0, 0.5, 4000) - lift * member + random.normal(0, 0.3, member.shape) / lengths**0.5
    )
    signal = tailgate.signals_from_losses(losses)
    tailgate.attacks.save_scores(
        tmp_path / "scores.npz",
        target=signal[0],
        is_member=member[0],
        references=signal[1:],
        membership=member[1:],
        lengths=lengths,
    )
    report = tailgate.attacks.attack_file(tmp_path / "scores.npz", fpr=0.01)
    assert report.judged(Policy.with_max_tpr(0.1)).decision == decision


def test_a_model_that_equals_its_base_passes_no_rule():
    base = fine_tune(0, 300)["base"]
    risk = tailgate.estimate(members=base[0], non_members=base[1], base=base, family="finetuned_language")
    assert all("no better than its base" in metric.doubt for metric in risk.metrics().values())
    assert "extraction" in risk.metrics()
