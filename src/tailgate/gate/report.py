"""The report: metrics and decisions as one versioned record."""

import datetime
import json
import os
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tailgate.errors import InputError
from tailgate.files.atomic import write_atomically
from tailgate.files.stored import read_stored
from tailgate.gate.checks import Check, OutputChecks
from tailgate.gate.decisions import EXIT_CODES, Decision, RuleResult, judge, judge_again, overall
from tailgate.gate.exposure import Exposure
from tailgate.gate.measurement import Measurement
from tailgate.gate.metric import MEASURED_TPR, Metric
from tailgate.gate.notebook import Displayable
from tailgate.gate.policy import Policy
from tailgate.gate.risk import Risk
from tailgate.gate.subject import Subject
from tailgate.version import VERSION

FORMAT = 2


class Report(Struct, Displayable, frozen=True, kw_only=True):
    """Everything that one run measured and decided. Every view shows this record and nothing else.

    `inputs` maps each file that was read to its digest. `measurement` holds attacks that were run with
    no estimate beside them. `decision` is None without rules.
    """

    format: int = FORMAT
    decision: Decision | None = None
    name: str = ""
    subject: Subject | None = None
    metrics: dict[str, Metric] = {}
    rules: list[RuleResult] = []
    confidence: float = 0.95
    membership: Risk | None = None
    measurement: Measurement | None = None
    outputs: OutputChecks | None = None
    canaries: Exposure | None = None
    not_checked: list[str] = []
    inputs: dict[str, str] = {}
    version: str = VERSION
    created: datetime.datetime = msgspec.field(
        default_factory=lambda: datetime.datetime.now(datetime.UTC).replace(microsecond=0)
    )

    @classmethod
    def of(cls, risk: Risk) -> "Report":
        """Return the report on one membership risk, with the decision that it carries, if any."""
        return cls(
            decision=risk.decision,
            rules=[risk.rule] if risk.rule else [],
            subject=risk.subject,
            metrics=risk.metrics(),
            confidence=risk.confidence,
            membership=risk,
        )

    def judged(self, policy: Policy) -> "Report":
        """This report with the decisions that `policy` draws from its metrics."""
        policy.check_metrics(self.metrics)
        rules = [judge(r, self.metrics[r.metric], confidence=policy.confidence) for r in policy.rules]
        subject = (self.subject or Subject()).under(policy)
        return replace(
            self, rules=rules, decision=overall(rules), confidence=policy.confidence, subject=subject
        )

    def as_of_today(self) -> "Report":
        """This report with its rules judged again, since a waiver or an accepted finding may have ended."""
        metrics = dict(self.metrics)
        for check in self.checks:
            if ended := [known.until for known in check.accepted if known.until < datetime.date.today()]:
                doubt = f"A finding was accepted only until {min(ended)}. Fix it or renew it, and run again."
                metrics[check.criterion] = replace(metrics[check.criterion], doubt=doubt)
        rules = [judge_again(rule, metrics[rule.metric], confidence=self.confidence) for rule in self.rules]
        return replace(self, metrics=metrics, rules=rules, decision=overall(rules) or self.decision)

    @property
    def exit_code(self) -> int:
        """As of today: 1 when a rule fails, 3 when none does but evidence is insufficient, otherwise 0."""
        return EXIT_CODES[self.as_of_today().decision]

    @property
    def checks(self) -> list[Check]:
        """What each evaluator found; empty without outputs."""
        return self.outputs.checks if self.outputs else []

    @property
    def attacked(self) -> Measurement | None:
        """The attacks that were run, with or without an estimate beside them."""
        return self.membership.measurement if self.membership else self.measurement

    @property
    def fpr(self) -> float | None:
        """The FPR at which the TPR metrics were taken."""
        if self.membership:
            return self.membership.fpr
        if not ((found := self.measurement) and (judged := self.metrics.get(MEASURED_TPR))):
            return None
        fprs = [point.fpr for attack in found.attacks for point in attack.points]
        return min(fprs, key=lambda fpr: found.strongest(fpr).estimate != judged.estimate, default=None)

    def to_json(self) -> str:
        """Strict JSON, with null for what is undefined."""
        text = json.dumps(msgspec.to_builtins(self), ensure_ascii=False)
        # A file name that is not UTF-8 arrives with lone surrogates, which strict JSON cannot hold.
        strict = msgspec.json.encode(json.loads(text.encode(errors="replace")))
        return msgspec.json.format(strict).decode() + "\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report as JSON."""
        write_atomically(path, self.to_json())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Report":
        """Read a report that `save` or `--json` wrote."""
        report = read_stored(Path(path), cls, what="report", newest=FORMAT)
        # Every field has a default, so any other stored file would read as an empty report.
        if not report.metrics or report.decision != overall(report.rules):
            raise InputError(f"{path}: is not a Tailgate report, or was edited. Give the file as written.")
        return report
