"""The membership section of a report."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from tailgate.gate.decisions import Decision, RuleResult
from tailgate.gate.measurement import Curve, Measurement
from tailgate.gate.metric import EXTRACTION, MEASURED_TPR, MEMBERSHIP_TPR, Metric
from tailgate.gate.notebook import Savable
from tailgate.gate.subject import Subject

Family = Literal["vision", "dense", "boosting", "forest", "discrete", "language", "finetuned_language"]
LossKind = Literal["cross_entropy", "squared", "other"]
Method = Literal["tailgate", "paper"]
Regime = Literal["heavy_tailed", "symmetric"]

_WEAK_ATTACKS = "These attacks can fail a rule and never pass one. Measure the risk with reference models."
_NOT_COMPARABLE = (
    "Members and non-members differ by more than membership. Split one pool at random, or give "
    "`tailgate.audit` a way to train and `max_tpr`, so that it measures on the members alone."
)


class Histogram(Struct, frozen=True, kw_only=True):
    """The share of each set's losses between `edges`; the outer bins also hold all that lies beyond.

    Members' losses lie above `tail` at a rate of the FPR. The non-members' there are the tail that moved.
    """

    edges: list[float]
    logarithmic: bool
    members: list[float]
    non_members: list[float]
    tail: float


class Risk(Struct, Savable, frozen=True, kw_only=True):
    """How exposed a model is to membership inference.

    Attributes:
        tpr: The share of members that the strongest attack identifies at `fpr`.
        lower, upper: Its interval at `confidence`.
        fpr_loosened: Whether `fpr` was raised to suit a small set, so that no limit can be judged at it.
        basis: `predicted` from `calibration`, or `measured` with reference models.
        familiar: False when the losses are unlike any in the calibration; the interval is then wide.
        comparable: False when members and non-members differ by more than membership. Unless the risk
            was measured on the members alone, the metrics then have no bounds.
        members, non_members: The number of records in each set.
        loss_tnr, loss_auc, ks, regime: The paper's two statistics, and its diagnostic between them.
            These and the other figures of the losses are None without non-members.
        ks_distance, loss_gap, loss_ratio: Baselines: the two sets' Kolmogorov-Smirnov distance, and the
            non-members' mean loss less, and over, the members'.
        measurement: The attacks that were really run, beyond the one on the losses themselves.
        roc: The curve of the attack on the losses themselves.
        slices: The same figures for each class and each named slice.
        people: The same figures for people, each scored on all of their records.
        extraction: For a language model, the chance that sampling gives a member's continuation.
        notes: What a reader should know about this evidence, a sentence each.
        next_step, remedy, control, doubt, violation, smallest_leak, parts: As in `Metric`.
        rule: How the limit `max_tpr` was decided; None without one.
        subject: Which model this is about, where that is known.
    """

    tpr: float
    lower: float
    upper: float
    fpr: float
    fpr_loosened: bool = False
    confidence: float
    basis: Literal["predicted", "measured"]
    method: Method
    calibration: str
    family: Family | None
    loss: LossKind
    familiar: bool = True
    comparable: bool = True
    members: int
    non_members: int
    loss_tnr: float | None = None
    loss_auc: float | None = None
    ks: float | None = None
    regime: Regime | None = None
    ks_distance: float | None = None
    loss_gap: float | None = None
    loss_ratio: float | None = None
    measurement: Measurement | None = None
    histogram: Histogram | None = None
    roc: Curve | None = None
    slices: dict[str, "Risk"] = {}
    people: "Risk | None" = None
    extraction: Metric | None = None
    notes: list[str] = []
    next_step: str | None = None
    remedy: str | None = None
    control: str | None = None
    doubt: str | None = None
    violation: str | None = None
    smallest_leak: float | None = None
    parts: dict[str, Metric] = {}
    rule: RuleResult | None = None
    subject: Subject | None = None

    @property
    def decision(self) -> Decision | None:
        """PASS, FAIL or INSUFFICIENT_EVIDENCE under the limit `max_tpr`; None without one."""
        return self.rule.decision if self.rule else None

    @property
    def measured_tpr(self) -> float | None:
        """The highest TPR among the attacks that were really run; None when there were none."""
        return self.measurement.strongest(self.fpr).estimate if self.measurement else None

    def metrics(self) -> dict[str, Metric]:
        """The metrics that a rule can name."""
        # The bounds and the sentences have the same names in both records.
        shared = {name: getattr(self, name) for name in Metric.__struct_fields__ if hasattr(self, name)}
        metric = Metric(estimate=self.tpr, **shared)
        metrics, found = {MEMBERSHIP_TPR: metric}, self.measurement
        if found:
            attacked = found.strongest(self.fpr)
            # What weak attacks miss proves nothing, so they pass no sooner than the strongest would.
            upper = max(attacked.upper or 1, self.upper) if self.basis == "measured" else attacked.upper
            doubt = self.doubt or (None if self.basis == "measured" else _WEAK_ATTACKS)
            bounds = {"estimate": attacked.estimate, "lower": attacked.lower, "upper": upper}
            metrics[MEASURED_TPR] = replace(metric, **bounds, doubt=doubt)
        if not (self.comparable or (found and found.members_only)):
            unknown = Metric(
                estimate=None, lower=None, upper=None, next_step=_NOT_COMPARABLE, violation=self.violation
            )
            metrics = dict.fromkeys(metrics, unknown)
        return metrics | ({EXTRACTION: self.extraction} if self.extraction else {})

    def __repr__(self) -> str:
        source = f"calibration {self.calibration}" if self.basis == "predicted" else "measured"
        interval = f"{self.confidence * 100:g}% interval {self.lower:.3g} to {self.upper:.3g}"
        return f"<Risk: TPR {self.tpr:.3g} ({interval}) at FPR {self.fpr:g}, {source}>"
