"""Reports for the views to show."""

import datetime
import functools

import numpy as np
from msgspec.structs import replace

import tailgate
from tailgate.gate.checks import CaseError, Check, Location, OutputChecks
from tailgate.gate.exposure import CanaryExposure, Exposure
from tailgate.gate.measurement import Measurement, Rung
from tailgate.gate.metric import Metric, pass_rate
from tailgate.gate.policy import Policy, Rule, Waiver
from tailgate.gate.report import Report
from tailgate.gate.subject import Subject
from tailgate.membership.attacks import attack_result

HOSTILE = (
    "<script>alert(1)</script><img src=x onerror=alert(1)>\"'&amp;]]> | **b** _i_ `c` [l](x) ~~s~~ $\\frac{$ "
    "[bold]r[/x] {{7*7}} \\ \x1b[2J\x9b\x07\x00\ufffe\u202e\u2066\r\n# h"
)
CONTROLS = "\x1b\x9b\x07\x00\ufffe\u202e\u2066\r"


@functools.cache
def _estimated():
    rng = np.random.default_rng(0)
    return tailgate.estimate(members=rng.lognormal(-3, 1.5, 5000), non_members=rng.lognormal(-2.5, 2, 4000))


def risk(**changes):
    """Real losses' statistics, under a fixed estimate."""
    fixed = {"tpr": 0.027, "lower": 0.012, "upper": 0.061, "calibration": "zoo-test", "notes": []}
    return replace(_estimated(), **fixed | changes)


def measurement(name="lira", fprs=(0.001,)):
    rng = np.random.default_rng(0)
    scores = {"members": rng.normal(1, 1, 8000), "non_members": rng.normal(0, 1, 8000)}
    return Measurement(references=64, conclusive=True, attacks=[attack_result(name, **scores, fprs=fprs)])


def measured(**changes):
    """A climb that found the average low, and one class high."""
    rungs = [
        Rung(references=references, tpr=tpr, lower=lower, upper=upper, seconds=1)
        for references, tpr, lower, upper in [
            (0, 0.04, 0.01, 0.15),
            (4, 0.02, 0.01, 0.045),
            (8, 0.02, 0.014, 0.03),
        ]
    ]
    parts = {
        "class 0": Metric(estimate=0.01, lower=0.005, upper=0.02),
        "class 1": Metric(estimate=0.25, lower=0.15, upper=0.4),
        "people": Metric(estimate=0.03, lower=0.02, upper=0.045),
    }
    fields = {
        "basis": "measured",
        "tpr": 0.02,
        "lower": 0.014,
        "upper": 0.03,
        "measurement": replace(measurement(), references=8, rungs=rungs),
        "parts": parts,
        "slices": {"0": risk(members=4900), "1": risk(members=100)},
        "people": risk(members=250),
        "remedy": "Raise `min_samples_leaf` from 1 to 10.",
        "control": "Reference models behaved like this model.",
        "smallest_leak": 0.004,
        "subject": Subject(
            model="ab" * 32, members="cd" * 32, recipe={"max_depth": "None"}, revision="1234abc"
        ),
    }
    return Report.of(risk(**fields | changes)).judged(Policy.with_max_tpr(0.05))


def waiver(text="agreed"):
    return Waiver(by=text, reason=text, until=datetime.date(2999, 1, 1))


def membership_report(limit=None, *, waived=False, **changes):
    estimated = risk(**changes)
    rule = Rule(id="low-risk", metric="membership_tpr", max=limit or 1, waiver=waiver() if waived else None)
    return Report(membership=estimated, metrics=estimated.metrics()).judged(
        Policy(rules=[rule] if limit else [])
    )


def decided(decision):
    limit = {"PASS": 0.1, "FAIL": 0.01, None: None}.get(decision, 0.05)
    return membership_report(limit, waived=decision == "WAIVED")


def full_report(text="x"):
    """Every section and every decision, with `text` wherever users choose the words."""
    estimated = risk(calibration=text, slices={text: risk()}, notes=[text], measurement=measurement(text))
    bits = Metric(estimate=12.5, lower=11.0, upper=14.0)
    check = Check(
        criterion=text,
        type="personal_data_absent",
        version=text,
        counts={text: 2},
        findings=[
            Location(kind=text, start=3, end=9, case=text, detail=text),
            Location(kind=text, start=0, end=4, file=text, line=7),
        ],
        errors=[CaseError(case=text, reason=text)],
        slices={text: {text: pass_rate(cases=100, failures=2)}},
    )
    rules = [
        Rule(id=f"{text}-pass", metric=text, min=0.9),
        Rule(id=f"{text}-fail", metric=text, max_failures=0),
        Rule(id=f"{text}-open", metric="canary_exposure", max=12),
        Rule(id=f"{text}-waived", metric="membership_tpr", max=0.05, waiver=waiver(text)),
    ]
    return Report(
        name=text,
        subject=Subject(model=text, recipe={text: text}, revision=text),
        metrics=estimated.metrics()
        | {text: pass_rate(cases=400, failures=2, errors=1), "canary_exposure": bits},
        membership=estimated,
        outputs=OutputChecks(system=text, cases=405, empty=3, repeated=2, checks=[check]),
        canaries=Exposure(
            candidates=4096,
            highest=bits,
            canaries=[CanaryExposure(id=text, repetitions=8, exposure=bits, extracted=True)],
            extraction={8: Metric(estimate=1.0, lower=0.025, upper=1.0)},
        ),
        not_checked=[text],
        inputs={text: "sha256:" + "ab" * 32},
    ).judged(Policy(rules=rules))
