"""A rung with reference models: attack the model itself, check that it behaves like them, and pool them."""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec.structs import replace

from tailgate.auditing.climb.parts import Part
from tailgate.auditing.climb.pooling import pooled
from tailgate.auditing.climb.predicted import blank_risk, proof_of
from tailgate.auditing.evidence import Evidence, Question, ReferenceModels
from tailgate.frameworks.protocol import CannotRetrain
from tailgate.gate.measurement import Measurement
from tailgate.gate.metric import Metric
from tailgate.gate.risk import Risk
from tailgate.membership.attacks.likeness import (
    ignores_records,
    nearly_agree,
    outgrows_references,
    unlikeness,
)
from tailgate.membership.attacks.refits import differs_from_refits
from tailgate.membership.attacks.results import records_each
from tailgate.membership.attacks.signals import Flags, Signals
from tailgate.membership.attacks.suite import Suite
from tailgate.membership.losses import Floats, Ints, losses_from_signals
from tailgate.membership.roc import USUAL_FPRS, Roc, count_at_rate

_IGNORED = (
    "The training function gives much the same model for a few records as for half of them, so it seems to "
    "ignore them. Train each model on the records that the function is given, and on no others."
)
_OUTGROWN = (
    "The model has moved far further from its base than the reference models do. Give a `train=` that "
    "repeats all of its training, with every stage and the right learning rate."
)
_TWICE = "If the recipe is right, twice the records may be the cause: give comparable `non_members`."
_IDENTICAL = (
    "Two reference models gave the same signals, so nothing shows that each learnt from its own half. "
    "Train each anew, on the records that it is given alone."
)
_NOT_REPEATED = (
    "Training again on the members gives another model, so this one had other records or another recipe. "
    "Give as `members` exactly the rows that it was fitted on, and not those of a new split. If they are "
    "right, give a `train=` that repeats all of its training, with the same scaling, weights and stages."
)
_LOST_SETTINGS = (
    "If the model was trained with weights on records or classes, or loaded from a file that lacks its "
    "training settings, give a `train=` that repeats its training."
)


class Measurer:
    """Turns the `first` rung's risk, and what it `proved`, into the risk that reference models measure."""

    def __init__(
        self, evidence: Evidence, question: Question, parts: Sequence[Part], people: Ints | None
    ) -> None:
        assert evidence.references
        self._evidence, self._question, self._people = evidence, question, people
        self._source: ReferenceModels = evidence.references
        self._is_member = self._source.records < evidence.sizes[0]
        self.undecidable = (0.0, 0.0)  # limits too near the latest estimate for more models to decide
        self._unchecked = self._source.by_function
        self._parts = {part.name: part for part in parts}
        self._pooled: tuple[Signals, float] | None = None  # the latest signals that were pooled, and the FPR

    def attack(self, signals: Signals, fpr: float) -> Measurement:
        """Run every attack on the model itself. `comparable` says whether it behaves like its references."""
        found = self._attacks(signals, fpr)
        refit = self._source.refit
        may_be_constant = not found.comparable and nearly_agree(signals)
        if may_be_constant and refit and _same(signals.prepared(refit(0)), signals.target):
            signals.reproduced = True
            found = self._attacks(signals, fpr)
        pair, train = signals.references[:2], self._source.train_on
        if len(pair) == 2 and _same(pair[0], pair[1]):
            if self._source.by_function or not (train and _is_exact_rule(signals, train)):
                return replace(found, comparable=False, conclusive=False, next_step=_IDENTICAL)
            return replace(found, comparable=True, next_step=None)
        unchecked, self._unchecked = self._unchecked, False  # one look is enough
        if found.comparable and train and unchecked and ignores_records(signals, train):
            return replace(found, comparable=False, conclusive=False, next_step=_IGNORED)
        if self._outgrows(signals):
            return replace(found, comparable=False, conclusive=False, next_step=_OUTGROWN)
        if found.comparable:
            return found
        hints = {
            _TWICE: self._source.members_only,
            _LOST_SETTINGS: self._evidence.description.recipe and not self._evidence.tokens,
        }
        return replace(found, next_step=" ".join([str(found.next_step), *filter(hints.get, hints)]))

    def _outgrows(self, signals: Signals) -> bool:
        """Whether a language model, measured on its members alone, learnt far more than its references."""
        readings = [own for own in (self._evidence, *self._evidence.alternatives) if own.tokens and own.base]
        if not (readings and self._source.members_only):
            return False
        records, losses = self._source.records, losses_from_signals(signals.target)
        scored = min(readings, key=lambda own: np.abs(own.losses[0][records] - losses).mean())
        return outgrows_references(signals, np.asarray(scored.base[0])[records])

    def _attacks(self, signals: Signals, fpr: float) -> Measurement:
        question, is_member = self._question, self._is_member
        people = None if self._people is None else self._people[self._source.records]
        if (typical := self._source.typical) is not None:
            signals, is_member = _columns(signals, typical), is_member[typical]
            people = None if people is None else people[typical]
        fewest = min(is_member.sum(), (~is_member).sum())
        fprs = [rate for rate in sorted({fpr, *USUAL_FPRS}) if rate >= fpr and count_at_rate(rate, fewest)]
        if not fprs:
            unlike = unlikeness(signals, is_member, leaks=False, people=people)
            nothing = Measurement(references=signals.models, conclusive=False, attacks=[])
            return replace(nothing, comparable=not unlike, next_step=unlike)
        found = Suite(signals, is_member, people=people).measure(
            fprs[:1] if question.predicting else fprs, question.confidence, question.delta
        )
        # With too few non-members for this FPR, the attacks at a higher one served only for the check.
        return found if fprs[0] == fpr else replace(found, attacks=[], conclusive=False, variance_share=None)

    def risk(self, first: Risk, proved: float, signals: Signals, found: Measurement) -> Risk:
        """Return the risk with these reference models. What `attack` `found` on the model is a floor."""
        earlier = first.measurement.attacks if first.measurement and found.attacks else []
        names = {attack.name for attack in found.attacks}
        attacks = [*found.attacks, *(attack for attack in earlier if attack.name not in names)]
        found = replace(found, attacks=attacks, members_only=self._source.members_only)
        attacked = found.strongest(first.fpr)
        proved = max(proved, proof_of(attacked, records_each(self._people)))
        risk = replace(first, measurement=found, next_step=found.next_step)
        if not (found.comparable and _poolable(signals)):
            tpr = max(first.tpr if self._question.predicting else 0, attacked.estimate or 0)
            return unmeasured(replace(risk, tpr=tpr), proved, None if found.comparable else found.next_step)
        control = f"The model behaves like its {signals.models} reference models, whose members are known."
        risk = replace(risk, basis="measured", familiar=True, doubt=None, control=control, notes=[])
        if found.conclusive and self._source.stored and not self._parts and self._people is None:
            even = np.linspace(0, 1, first.members), np.linspace(0, 1, first.non_members)
            guessing = Roc(members=even[0], non_members=even[1])
            overall = replace(attacked, smallest_leak=guessing.point(first.fpr, first.confidence).upper)
        else:
            overall, parts, _, _, self.undecidable = pooled(
                self._evidence, signals, list(self._parts.values()), self._people, first.fpr, first.confidence
            )
            self._pooled = signals, first.fpr
            risk = self._with_parts(replace(risk, measurement=replace(found, pooled=overall)), parts)
        tpr = max(overall.estimate or 0, proved)
        # A model that is proved worse than its recipe gets at least its own attack's upper bound.
        upper = max(overall.upper or 1, tpr, (attacked.upper or 1) if proved > (overall.estimate or 0) else 0)
        return replace(
            risk,
            tpr=tpr,
            lower=max(overall.lower or 0, proved),
            upper=upper,
            doubt=overall.doubt,
            smallest_leak=overall.smallest_leak,
            next_step=overall.next_step,
        )

    def refit_doubt(self, signals: Signals) -> str | None:
        """Return a doubt if the model is not what its recipe makes of its members."""
        refit = self._source.refit
        return _NOT_REPEATED if refit and differs_from_refits(signals, self._is_member, refit) else None

    def of_parts(self, parts: Sequence[Part]) -> dict[str, Metric]:
        """Return the risks of further parts, from the reference models that `risk` pooled last."""
        assert self._pooled
        signals, fpr = self._pooled
        return pooled(self._evidence, signals, parts, self._people, fpr, self._question.confidence).parts

    def _with_parts(self, risk: Risk, metrics: dict[str, Metric]) -> Risk:
        def measured(own: Risk | None, metric: Metric, sizes: tuple[int, int]) -> Risk:
            own = own or blank_risk(self._evidence, self._question, risk.fpr, sizes)
            own = replace(
                own, tpr=metric.estimate or 0.0, lower=metric.lower or 0.0, upper=metric.upper or 1.0
            )
            return replace(own, basis="measured", familiar=True, doubt=None, next_step=metric.next_step)

        slices, people = {}, None
        for name, metric in metrics.items():
            if part := self._parts.get(name):
                members = int((part.records < risk.members).sum())
                sizes = members, len(part.records) - members
                slices[part.key] = measured(risk.slices.get(part.key), metric, sizes)
            elif self._people is not None:
                inside, outside = (len(np.unique(side)) for side in np.split(self._people, [risk.members]))
                people = measured(risk.people, metric, (inside, outside))
        return replace(risk, slices=slices, people=people, parts=metrics)


def unmeasured(risk: Risk, proved: float, cause: str | None) -> Risk:
    """Return `risk` for when a measurement was wanted and could not be had: only what was proved stands."""
    parts = {name: replace(part, upper=1.0) for name, part in risk.parts.items()}
    risk = replace(risk, tpr=max(risk.tpr, proved), lower=proved, upper=1.0, parts=parts)
    return replace(risk, smallest_leak=None, doubt=cause, next_step=cause or risk.next_step)


def _same(signals: Floats, others: Floats) -> bool:
    return np.allclose(signals, others, rtol=0, atol=1e-9)


def _is_exact_rule(signals: Signals, train_on: Callable[[Ints], Floats]) -> bool:
    """Whether every half teaches the model's own answers, while a single record does not."""
    try:
        return _same(signals.references, signals.target) and not _same(train_on(np.arange(1)), signals.target)
    except CannotRetrain:  # so it does use its records
        return True


def _poolable(signals: Signals) -> bool:
    """Whether nearly every record was in some reference model and out of another."""
    return signals.models >= 2 and bool(signals.scorable(offline=False).mean() > 0.8)


def _columns(signals: Signals, chosen: Flags) -> Signals:
    references, membership = signals.references[:, chosen], signals.membership[:, chosen]
    some = Signals(
        target=signals.target[chosen],
        references=references,
        membership=membership,
        loss=signals.loss,
        by_user=signals.by_user,
    )
    some.reproduced = signals.reproduced
    return some
