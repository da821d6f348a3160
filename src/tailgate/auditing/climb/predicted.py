"""The first rung: what losses and token scores show, with no reference model."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace

from tailgate.auditing.climb.parts import PEOPLE, Part
from tailgate.auditing.evidence import Evidence, Question
from tailgate.errors import InputError
from tailgate.frameworks.protocol import select
from tailgate.gate.measurement import CONCLUSIVE_REFERENCES, Measurement, OperatingPoint
from tailgate.gate.metric import Metric
from tailgate.gate.risk import Family, Risk
from tailgate.membership.attacks.base_model import base_attacks
from tailgate.membership.attacks.results import attack_result, records_each, widened
from tailgate.membership.estimator.calibration import law_key
from tailgate.membership.estimator.mistakes import refuse_mistakes, unexplained_difference
from tailgate.membership.estimator.prediction import Prediction, predict
from tailgate.membership.estimator.statistics import LossStatistics
from tailgate.membership.losses import HIGHEST_LOSS, Floats, Ints
from tailgate.membership.roc import count_at_rate
from tailgate.membership.tokens.attacks import token_attacks
from tailgate.membership.tokens.prediction import predict_from_tokens
from tailgate.membership.tokens.scores import TokenScores
from tailgate.membership.values import as_names

PartScores = tuple[Sequence[Floats], Sequence[TokenScores]]

_MOST_IN_NULL = 20_000  # records on each side; with more, the calibration's own error is all that is left
FEWEST_IN_PART = 10  # records on each side; fewer show nothing without reference models

_MEASURE = (
    "Measure it with reference models: give `tailgate.audit` the model, `max_tpr` and, for a torch module or "
    "a function, `train=`. With files of losses, add `references`."
)
_TOO_RARE = (
    f"It has too few records for a prediction. {_MEASURE} Or limit the average alone with `scope: overall`."
)
_UNTRAINED = (
    "The model fits its members no better than the shares of the classes would, so it may be untrained, "
    f"or get other inputs than in training. {_MEASURE}"
)
_ON_BOTH_SIDES = (
    "Some people have records among both the members and the non-members, which hides the risk. Leave their "
    "held-out records out, or split the data by person and train again."
)
_WEAK = (
    "The attacks that were run use no reference models. Those that do can identify a hundred times as many "
    "records, so these can fail a rule and never pass one."
)


def blank_risk(evidence: Evidence, question: Question, fpr: float, sizes: tuple[int, int]) -> Risk:
    """Return a risk of which nothing is known yet."""
    return Risk(
        tpr=fpr,
        lower=0.0,
        upper=1.0,
        fpr=fpr,
        confidence=question.confidence,
        basis="predicted",
        method=question.method,
        calibration=question.calibration.name,
        family=evidence.family,
        loss=evidence.loss,
        comparable=evidence.comparable,
        members=sizes[0],
        non_members=sizes[1],
    )


class Predictor:
    """Predicts the risk of all the records, and of their parts, at one FPR."""

    def __init__(self, evidence: Evidence, question: Question, fpr: float) -> None:
        self._evidence, self._question, self._fpr = evidence, question, fpr
        self._family: Family | None = evidence.family or question.calibration.family
        fitted, papers = question.calibration, question.method == "paper"
        self._tokens: list[TokenScores] = []
        if evidence.tokens and evidence.base_tokens and not (papers or fitted.loss):
            self._tokens = [*evidence.tokens, *evidence.base_tokens]
        if fitted.loss and (papers or (self._family, evidence.loss) != (fitted.family, fitted.loss)):
            raise InputError(
                f"the calibration {fitted.name!r} is for the default method, {fitted.loss} losses and "
                f"{fitted.family or 'no'} family. Use the same here, or leave the calibration out."
            )

    def risk(self, parts: Sequence[Part], people: Ints | None) -> tuple[Risk, float]:
        """Return the predicted risk, and the TPR that some attack is proved to reach."""
        evidence = self._evidence
        losses = self._statistics(*evidence.losses)
        if not evidence.doubt:  # near-duplicates can have equal losses
            # Some models do fit their members worse. Reference models can tell that from swapped sets.
            refuse_mistakes(losses, comparable=evidence.comparable and not evidence.references)
        measurement = self._attacks()
        risk, proved = self._assess(losses, self._tokens, measurement, records_each(people))
        notes = [_WEAK] if measurement and not measurement.references else []
        if risk.family != self._family:
            notes.append(f"The losses contradict the family {self._family}, so it was not used.")
        if risk.basis == "predicted" and _no_better_than_prior(evidence):
            risk = replace(risk, doubt=_UNTRAINED)
        cause = evidence.description.unpredictable
        if not (cause or risk.doubt or self._tokens):
            cause = unexplained_difference(losses, records_each(people))
        if cause and risk.basis == "predicted" and not self._question.calibration.loss:
            risk = replace(risk, doubt=f"{cause} {_MEASURE}")
        if people is not None and np.isin(people[risk.members :], people[: risk.members]).any():
            risk = replace(risk, doubt=_ON_BOTH_SIDES)
        smallest = self._smallest_leak(risk) if self._question.rules else None
        risk = replace(risk, notes=notes, smallest_leak=smallest)
        return self._with_parts(risk, parts, people) if parts or people is not None else risk, proved

    def _smallest_leak(self, risk: Risk) -> float | None:
        """The upper bound that these records would give a model whose members looked like its non-members."""
        outside, random = self._evidence.losses[1], np.random.default_rng(0)
        rows = [random.integers(len(outside), size=min(size, _MOST_IN_NULL)) for size in self._evidence.sizes]
        tokens = [own.select(side) for own in self._tokens[1::2] for side in rows]
        upper = self._predict(self._statistics(*(outside[side] for side in rows)), tokens, None, 0).upper
        return min(upper, risk.upper) if upper < 1 else None

    def _statistics(self, members: Floats, non_members: Floats) -> LossStatistics:
        return LossStatistics(members=members, non_members=non_members, loss=self._evidence.loss)

    def _attacks(self) -> Measurement | None:
        """The attacks that need no reference model, after any that the user ran."""
        evidence, confidence = self._evidence, self._question.confidence
        measurement, scores = evidence.measurement, dict(evidence.attacks)
        if evidence.tokens:
            by_set = list(map(token_attacks, evidence.tokens, evidence.base_tokens or (None, None)))
            scores |= {name: [own[name] for own in by_set] for name in by_set[0]}
        if evidence.base is not None:
            scores |= base_attacks(evidence.losses, evidence.base, evidence.loss)
        if not scores:
            return measurement
        measurement = measurement or Measurement(references=0, conclusive=False, attacks=[])
        ran = {attack.name for attack in measurement.attacks}
        result = partial(attack_result, fprs=[self._fpr], confidence=confidence, among=len(ran | {*scores}))
        more = [result(name, members=a, non_members=b) for name, (a, b) in scores.items() if name not in ran]
        return replace(measurement, attacks=[*measurement.attacks, *more])

    def _assess(
        self,
        losses: LossStatistics,
        tokens: Sequence[TokenScores],
        measurement: Measurement | None = None,
        records_each: float = 1,
    ) -> tuple[Risk, float]:
        question, fpr = self._question, self._fpr
        on_losses = losses.roc.point(fpr, question.confidence)
        attacked = measurement.strongest(fpr) if measurement else None
        proved = max(widened(on_losses.tpr, on_losses.lower, records_each), proof_of(attacked, records_each))
        found = self._predict(losses, tokens, measurement, proved)
        tpr, lower, upper, doubt = found.tpr, found.lower, found.upper, found.doubt
        conclusive = bool(measurement and measurement.conclusive)
        if attacked and conclusive:
            tpr, lower, upper, doubt = attacked.estimate or 0, proved, attacked.upper or 1, None
        elif attacked and question.method != "paper":
            tpr = max(tpr, attacked.estimate or 0)
        tpr = max(tpr, lower)
        risk = replace(
            blank_risk(self._evidence, question, fpr, losses.sizes),
            tpr=tpr,
            lower=lower,
            upper=max(upper, tpr, on_losses.upper),
            basis="measured" if conclusive else "predicted",
            family=found.family,
            familiar=doubt is None,
            doubt=doubt,
            loss_tnr=losses.roc.tnr(fpr),
            loss_auc=losses.roc.auc,
            ks=losses.ks,
            regime=losses.regime,
            ks_distance=losses.roc.ks_distance,
            loss_gap=losses.loss_gap,
            loss_ratio=losses.loss_ratio,
            measurement=measurement,
            histogram=losses.histogram(fpr),
            roc=losses.roc.curve(),
            next_step=attacked.next_step if attacked and conclusive else self._next_step(measurement),
        )
        return risk, proved

    def _predict(
        self,
        losses: LossStatistics,
        tokens: Sequence[TokenScores],
        measurement: Measurement | None,
        proved: float,
    ) -> Prediction:
        """`tokens` are the model's on the two sets, then the base's; or none."""
        question, fpr = self._question, self._fpr
        if tokens:
            found = predict_from_tokens(
                tokens[:2], tokens[2:], fpr=fpr, confidence=question.confidence, tuning=self._evidence.tuning
            )
            # An attack that beats the prediction shows that the prediction does not hold for this model.
            upper = 1.0 if proved > found.tpr else found.upper
            return found._replace(lower=max(found.lower, proved), upper=upper)
        takes_rmia = law_key(ranks=True, family=self._family, rmia=True) in question.calibration.laws
        rmia = _rmia(measurement, losses, fpr) if takes_rmia else None
        aucs = {attack.name: attack.auc for attack in measurement.attacks} if measurement else {}
        found = predict(
            losses,
            question.calibration,
            fpr=fpr,
            family=self._family,
            family_is_certain=self._evidence.family_is_certain,
            held_out_is_certain=self._evidence.description.trained_on == self._evidence.sizes[0],
            method=question.method,
            rmia=rmia,
            base_auc=aucs.get("base"),
            proved=proved,
            confidence=question.confidence,
        )
        # RMIA with more references is stronger than the calibration expects, which suits only the top.
        return found._replace(lower=proved) if rmia and measurement and measurement.references > 2 else found

    def _next_step(self, measurement: Measurement | None) -> str:
        if measurement and not measurement.comparable and measurement.next_step:
            return measurement.next_step
        if measurement and measurement.references:
            return (
                f"Give the signals to `tailgate attack`, or run the attacks with {CONCLUSIVE_REFERENCES} "
                "reference models."
            )
        named = self._family or self._question.method == "paper"
        return _MEASURE if named else f"Name the `family` to narrow it. {_MEASURE}"

    def scores_of(self, part: Part) -> PartScores | None:
        """Return the scores of a part's records; None if they are too few."""
        members = self._evidence.sizes[0]
        rows = part.records[part.records < members], part.records[part.records >= members] - members
        if min(map(len, rows)) < FEWEST_IN_PART:
            return None
        return select(self._evidence.losses, rows), list(map(TokenScores.select, self._tokens, 2 * rows))

    def scores_of_people(self, people: Ints) -> PartScores | None:
        """Return the scores of people, each on all of their records; None if they are too few."""
        owners = [
            np.unique(side, return_inverse=True)[1] for side in np.split(people, self._evidence.sizes[:1])
        ]
        if min(side.max(initial=0) + 1 for side in owners) < FEWEST_IN_PART:
            return None
        sides = zip(owners, self._evidence.losses, strict=True)
        means = [np.bincount(side, own) / np.bincount(side) for side, own in sides]
        return means, list(map(_joined, self._tokens, 2 * owners))

    def tpr(self, losses: Sequence[Floats], tokens: Sequence[TokenScores]) -> float:
        """Return the TPR that these scores predict."""
        return self._assess(self._statistics(*losses), tokens)[0].tpr

    def _with_parts(self, risk: Risk, parts: Sequence[Part], people: Ints | None) -> Risk:
        """A part's prediction can hold back a PASS. Only an attack on it can prove a FAIL."""
        figures = {part.name: own for part in parts if (own := self.scores_of(part))}
        if people is not None and (own := self.scores_of_people(people)):
            figures[PEOPLE] = own
        risks, metrics, resolved, each = {}, {}, set(), records_each(people)
        for name, (losses, tokens) in figures.items():
            statistics = self._statistics(*losses)
            risks[name] = found = self._assess(statistics, tokens)[0]
            point = statistics.roc.point(self._fpr, 1 - (1 - risk.confidence) / len(figures))
            lower = widened(point.tpr, point.lower, 1 if name == PEOPLE else each)
            metrics[name] = Metric(estimate=found.tpr, lower=lower, upper=found.upper, next_step=_MEASURE)
            if count_at_rate(self._fpr, min(statistics.sizes)):
                resolved.add(name)
        # A rare part is often the most exposed, and its prediction is rough, so its whole interval counts.
        largest = max((len(part.records) for part in parts), default=0)
        for part in parts:
            if part.name not in resolved and len(part.records) < largest / 3:
                unknown = Metric(estimate=None, lower=0.0, upper=1.0)
                metrics[part.name] = replace(metrics.get(part.name, unknown), doubt=_TOO_RARE)
        slices = {part.key: risks[part.name] for part in parts if part.name in resolved}
        notes = risk.notes
        if small := len(parts) - len(slices):
            needed = f"the {1 / self._fpr:,.0f} records a side that FPR {self._fpr:g} needs"
            notes = [*notes, f"{small:,} of {len(parts):,} classes and slices have fewer than {needed}."]
        return replace(risk, slices=slices, people=risks.get(PEOPLE), parts=metrics, notes=notes)


def proof_of(attacked: Metric | None, records_each: float) -> float:
    """Return the TPR that these attacks are proved to reach."""
    return widened(attacked.estimate or 0, attacked.lower or 0, records_each) if attacked else 0.0


def _no_better_than_prior(evidence: Evidence) -> bool:
    if evidence.loss != "cross_entropy" or evidence.classes is None or np.ndim(evidence.classes[0]) > 1:
        return False
    counts = np.bincount(as_names(evidence.classes[0])[1])
    entropy = -np.average(np.log(counts / counts.sum()), weights=counts) if len(counts) > 1 else np.inf
    return bool(evidence.losses[0].clip(max=HIGHEST_LOSS).mean() > 0.995 * entropy)


def _joined(tokens: TokenScores, people: Ints) -> TokenScores:
    """The tokens of all of a person's records as one record."""
    in_order = tokens.select(np.argsort(people, kind="stable"))
    return TokenScores(np.bincount(people, tokens.lengths).astype(np.int64), in_order.log_probability)


def _rmia(measurement: Measurement | None, losses: LossStatistics, fpr: float) -> OperatingPoint | None:
    """RMIA's result, if its reference models can be relied on."""
    if not (measurement and measurement.comparable and measurement.references >= 2):
        return None
    # References in another order than the target add only noise, which leaves RMIA behind the bare losses.
    least_auc = losses.roc.auc - 2 * losses.roc.auc_error
    usable = (a for a in measurement.attacks if a.name == "rmia" and not a.unscored and a.auc >= least_auc)
    return next((point for attack in usable for point in attack.points if point.fpr == fpr), None)
