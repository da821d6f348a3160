"""What the attacks that were really run achieved."""

from msgspec import Struct

from tailgate.errors import InputError
from tailgate.gate.metric import Metric
from tailgate.gate.notebook import Displayable

CONCLUSIVE_REFERENCES = 64


class Curve(Struct, frozen=True, kw_only=True):
    """Points of an ROC curve, spaced for logarithmic axes."""

    fpr: list[float]
    tpr: list[float]


class OperatingPoint(Struct, frozen=True, kw_only=True):
    """An attack's TPR, with its interval, at the FPR asked for. Ties can keep `reached_fpr` below it."""

    fpr: float
    reached_fpr: float
    tpr: float
    lower: float
    upper: float


class AttackResult(Struct, Displayable, frozen=True, kw_only=True):
    """One attack on one model. `epsilon` is a lower bound at `delta`; `unscored` records widen intervals."""

    name: str
    auc: float
    points: list[OperatingPoint]
    roc: Curve
    epsilon: float | None = None
    delta: float | None = None
    unscored: int = 0


class Rung(Struct, frozen=True, kw_only=True):
    """The risk as it stood with so many reference models, and the `seconds` that this step took."""

    references: int
    tpr: float
    lower: float
    upper: float
    seconds: float


class Measurement(Struct, Displayable, frozen=True, kw_only=True):
    """Attacks on one model.

    Attributes:
        references: The number of reference models.
        conclusive: Unless true, the attacks only bound the strongest one from below.
        comparable: False when the reference models are evidently unlike the target. What the attacks found
            stands, but what they missed says nothing, so the upper bound is 1.
        variance_share: How the model leaks: from 0, by shifting its members' signals, to 1, by collapsing
            their variance. None without an evident leak, or with too few reference models.
        next_step: Why the measurement is not conclusive, and what would make it so.
        pooled: The recipe's risk, from attacking each reference model with the others.
        members_only: Whether the reference models were trained on halves of the members alone.
        rungs: Each step of the climb so far; the one with 0 reference models is the prediction.
    """

    references: int
    conclusive: bool
    comparable: bool = True
    attacks: list[AttackResult]
    variance_share: float | None = None
    next_step: str | None = None
    pooled: Metric | None = None
    members_only: bool = False
    rungs: list[Rung] = []

    def strongest(self, fpr: float) -> Metric:
        """The highest TPR at `fpr` among the attacks, and the highest of each bound."""
        if not self.attacks:
            return Metric(estimate=None, lower=None, upper=None, next_step="Give more non-members to attack.")
        points = [point for attack in self.attacks for point in attack.points if point.fpr == fpr]
        if not points:
            raise InputError(f"the attacks were not measured at FPR {fpr:g}. Add it to their `fprs`.")
        narrow = "More members and non-members would narrow it."
        if unscored := max(attack.unscored for attack in self.attacks):
            narrow = (
                f"{unscored:,} records are in every reference model or in none: use complementary halves."
            )
        return Metric(
            estimate=max(point.tpr for point in points),
            lower=max(point.lower for point in points),
            upper=max(point.upper for point in points) if self.comparable else 1.0,
            next_step=narrow if self.comparable else self.next_step,
        )
