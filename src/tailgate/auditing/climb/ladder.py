"""The one climb: from evidence to a risk, on the fewest reference models that decide the rules."""

import logging
import time

from msgspec.structs import replace

from tailgate.auditing.climb.conclusion import concluded, with_base_doubt
from tailgate.auditing.climb.measured import Measurer, unmeasured
from tailgate.auditing.climb.parts import Part, parts_of, people_of
from tailgate.auditing.climb.predicted import Predictor, blank_risk
from tailgate.auditing.climb.readings import worst_of
from tailgate.auditing.climb.unnamed import with_unnamed
from tailgate.auditing.evidence import Evidence, Question, ReferenceModels
from tailgate.errors import InputError
from tailgate.frameworks.protocol import CannotRetrain
from tailgate.gate.decisions import judge
from tailgate.gate.measurement import Rung
from tailgate.gate.metric import MEASURED_TPR, MEMBERSHIP_TPR
from tailgate.gate.risk import Risk
from tailgate.membership.attacks.refits import MOST_REFITS
from tailgate.membership.losses import Ints
from tailgate.membership.roc import count_at_rate, resolvable_fpr

RUNGS = (2, 4, 8, 16, 32, 64)
COSTLY_BUDGET = 16  # reference models, by default, where one takes as long as a fine-tune

_WORTH_A_WARNING = 60  # seconds
_ENOUGH_TO_GIVE_UP, _SURE = 8, 16  # reference models
_NEAR = 1.25  # a prediction this near to the limit will not be decided by 4 models

_MORE_HELD_OUT = "More held-out records from the members' source would let the references train at full size."

_log = logging.getLogger("tailgate")


def climb(evidence: Evidence, question: Question) -> Risk:
    """Return the risk that `evidence` shows, training reference models until the rules are decided.

    With rules and a way to train, the prediction decides nothing. With one rule, the risk carries its result.
    """
    evidence = with_base_doubt(evidence)
    source = evidence.references if question.wants_references or not question.predicting else None
    fpr = _fpr(evidence, question, source)
    parts, people = parts_of(evidence), people_of(evidence)
    risk, proved = _first_rung(evidence, question, fpr, parts, people)
    measure = None
    if source:
        measurer = Measurer(evidence, question, parts, people)
        risk = _Climb(evidence, question, source, measurer).up(risk, proved)
        measure = measurer.of_parts if risk.measurement and risk.measurement.pooled else None
    risk = concluded(with_unnamed(risk, evidence, question, measure), evidence, question)
    if len(question.rules) == 1 and (metric := risk.metrics().get(question.rules[0].metric)):
        risk = replace(risk, rule=judge(question.rules[0], metric, confidence=question.confidence))
    return risk


def _fpr(evidence: Evidence, question: Question, source: ReferenceModels | None) -> float:
    """The FPR asked for if the records can resolve it. Reference models bring non-members of their own."""
    members, non_members = evidence.sizes
    if not members and question.fpr:
        return question.fpr
    if source and source.stored is None and (question.fpr or source.members_only):
        members = non_members = len(source.records) // 2
    return resolvable_fpr(question.fpr, members=members, non_members=non_members)


def _first_rung(
    evidence: Evidence, question: Question, fpr: float, parts: list[Part], people: Ints | None
) -> tuple[Risk, float]:
    if not (question.predicting and count_at_rate(fpr, min(evidence.sizes))):
        return blank_risk(evidence, question, fpr, evidence.sizes), 0.0
    found = [Predictor(own, question, fpr).risk(parts, people) for own in (evidence, *evidence.alternatives)]
    worst = worst_of([risk for risk, _ in found])
    # What losses show of sets that differ anyway proves nothing.
    return worst, max(proved for _, proved in found) if evidence.comparable else 0.0


def _rung(risk: Risk, models: int, seconds: float) -> Rung:
    return Rung(
        references=models, tpr=risk.tpr, lower=risk.lower, upper=risk.upper, seconds=round(seconds, 3)
    )


class _Climb:
    def __init__(
        self, evidence: Evidence, question: Question, source: ReferenceModels, measurer: Measurer
    ) -> None:
        self._evidence, self._question, self._source, self._measurer = evidence, question, source, measurer
        self._rules = [
            replace(r, waiver=None) for r in question.rules if r.metric in (MEMBERSHIP_TPR, MEASURED_TPR)
        ]
        self._budget = question.budget or (COSTLY_BUDGET if source.costly else RUNGS[-1])
        self._trained, self._seconds, self._hopeless = 0, 0.0, False

    def up(self, first: Risk, proved: float) -> Risk:
        if not self._evidence.comparable:
            first = replace(first, measurement=None, slices={}, people=None, parts={})
        if self._source.costly and not self._question.references and self._fails(proved):
            tpr = max(proved, first.measured_tpr or 0)
            return replace(unmeasured(first, proved, None), basis="measured", tpr=tpr)
        try:
            return self._rungs(first, proved)
        except CannotRetrain as cause:
            if self._question.references:
                raise InputError(f"references: {cause}") from None
            return unmeasured(first, proved, str(cause))

    def _rungs(self, first: Risk, proved: float) -> Risk:
        rungs = [_rung(first, 0, 0)] if first.roc else []
        risk, plan, stopped = first, self._plan(first), None
        for models in plan:
            if stopped := self._out_of_time(models):
                break
            started = time.perf_counter()
            signals = self._source.first(models)
            self._trained, self._seconds = models, self._seconds + time.perf_counter() - started
            # A cheap pair serves only to check, before more are trained, that they behave like the model.
            found = self._measurer.attack(signals, first.fpr)
            if models == 2 and plan[1:] and not self._source.costly and found.comparable:
                continue
            risk = self._measurer.risk(first, proved, signals, found)
            rungs.append(_rung(risk, models, self._seconds - sum(rung.seconds for rung in rungs)))
            if risk.basis != "measured" or self._evidence.doubt or self._decided(risk):
                break
        if risk is first:
            return unmeasured(first, proved, stopped)
        if self._may_pass(risk) and self._can_refit() and (doubt := self._measurer.refit_doubt(signals)):
            risk = unmeasured(replace(risk, basis=first.basis, control=None), proved, doubt)
        assert risk.measurement
        step = risk.next_step if risk.basis != "measured" else stopped or self._next_step(risk)
        parts = {name: replace(part, next_step=step) for name, part in risk.parts.items()}
        return replace(risk, measurement=replace(risk.measurement, rungs=rungs), next_step=step, parts=parts)

    def _plan(self, first: Risk) -> list[int]:
        if self._source.stored is not None or self._question.references:
            return [self._question.references if self._source.stored is None else self._source.stored]
        limits = [rule.limit[1] for rule in self._rules if rule.limit]
        near = any(top / _NEAR < first.tpr < top * _NEAR for top in limits)
        skipped = 4 if near and first.roc and not self._source.costly else None
        return sorted({min(models, self._budget) for models in RUNGS if models != skipped})

    def _out_of_time(self, models: int) -> str | None:
        """Say what the next rung will cost, and return why it is not started if the time is up."""
        if not self._trained:
            return None
        cost = self._cost(models)
        if (limit := self._question.max_seconds) is not None and self._seconds + cost > limit:
            return f"Going on to {models} reference models takes about {cost:,.0f} s: raise `max_seconds`."
        level = logging.WARNING if cost > _WORTH_A_WARNING else logging.INFO
        more = models - self._trained
        _log.log(level, "Training %d more reference models, which takes about %.0f s.", more, cost)
        return None

    def _next_step(self, risk: Risk) -> str:
        if self._hopeless or self._trained >= RUNGS[-1]:
            if self._source.members_only or 5 * risk.non_members < risk.members:
                return _MORE_HELD_OUT
            wanted = f"About {4 * risk.members:,} members would halve its width."
            return f"More reference models would not decide it. {wanted}"
        models = next(rung for rung in RUNGS if rung > self._trained)
        if self._source.stored:
            return f"{models} reference models would narrow it."
        option = "references" if self._question.references else "budget"
        cost = self._cost(models)
        return f"{models} reference models would narrow it, in about {cost:,.0f} s more: raise `{option}`."

    def _cost(self, models: int) -> float:
        """The seconds that going on to so many models would take, at the pace so far."""
        return self._seconds / self._trained * (models - self._trained)

    def _fails(self, proved: float) -> bool:
        return any(rule.limit and proved > rule.limit[1] for rule in self._rules)

    def _may_pass(self, risk: Risk) -> bool:
        """Whether a measurement has neither failed nor been put in doubt."""
        metrics = risk.metrics()
        failed = any(judge(rule, metrics[rule.metric]).decision == "FAIL" for rule in self._rules)
        return bool(self._rules) and risk.basis == "measured" and not (failed or self._evidence.doubt)

    def _can_refit(self) -> bool:
        """Whether the models and the time that the user allows leave room for refits on the members."""
        question, models = self._question, self._trained + MOST_REFITS
        in_time = question.max_seconds is None or self._seconds + self._cost(models) <= question.max_seconds
        return in_time and models <= (question.references or question.budget or models)

    def _decided(self, risk: Risk) -> bool:
        """Whether more models are unlikely to change the outcome. A waiver stops no climb."""
        metrics = risk.metrics()
        settled = True
        for rule in self._rules:
            decision, limit = judge(rule, metrics[rule.metric]).decision, rule.limit[1] if rule.limit else 1
            # A few references can overstate a recipe whose own model shows nothing, such as a shallow tree.
            disputed = risk.measured_tpr is not None and risk.measured_tpr <= limit < risk.lower
            if decision == "FAIL" and (not disputed or self._trained >= _SURE or self._source.costly):
                return True
            parts = risk.parts.values() if rule.scope == "all" else ()
            near = any((part.estimate or 0) * (part.upper or 1) > limit**2 for part in parts)
            low, high = self._measurer.undecidable
            self._hopeless = self._trained >= _ENOUGH_TO_GIVE_UP and low < limit < high
            settled &= self._hopeless or (decision == "PASS" and not near)
        return settled or any(part.doubt for part in risk.parts.values())
