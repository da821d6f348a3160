"""The one record of evidence that every source fills, and the question that is asked of it."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from tailgate.auditing.loss_files.unused import Unused
from tailgate.errors import InputError, unknown
from tailgate.frameworks.protocol import Description
from tailgate.gate.intervals import check_confidence
from tailgate.gate.measurement import Measurement
from tailgate.gate.metric import EXTRACTION
from tailgate.gate.policy import Policy, Rule, Scope
from tailgate.gate.risk import Family, LossKind, Method
from tailgate.gate.subject import Release, Subject
from tailgate.membership.attacks.epsilon import USUAL_DELTA
from tailgate.membership.attacks.signals import Flags, Signals
from tailgate.membership.estimator.calibration import Calibration, shipped
from tailgate.membership.losses import Floats, Ints
from tailgate.membership.tokens.extraction import USUAL_TRIES
from tailgate.membership.tokens.prediction import Tuning
from tailgate.membership.tokens.scores import TokenScores

LOWEST_FPR, HIGHEST_FPR = 0.0001, 0.1

NOT_COMPARED = (
    "Losses alone cannot show whether members and non-members are comparable, so that was not checked. "
    "They must be a random split of one pool, with each person on one side."
)

CalibrationSource = Calibration | str | os.PathLike[str] | None
Labels = Sequence[NDArray[Any]] | None


@dataclass(frozen=True, repr=False)
class ReferenceModels:
    """A way to get reference models.

    Attributes:
        first: Returns the signals of the audited model and of the first so many references. It trains
            those that are missing, and raises `CannotRetrain` if it cannot.
        records: For each column of those signals, the record's place in the evidence, members first.
        typical: Which columns are a plain random sample, if more were added to fill rare classes.
        stored: How many there are, if they were trained already and no more can be.
        costly: Whether one model takes so long that a single pair is the first rung.
        members_only: Whether they train on halves of the members alone.
        train_on: Returns the signals of one model of these columns.
        refit: Returns the signals of a model of all the members, as `differs_from_refits` asks.
        by_function: Whether a function of the user's trains them, which might ignore its records.
    """

    first: Callable[[int], Signals]
    records: Ints
    typical: Flags | None = None
    stored: int | None = None
    costly: bool = False
    members_only: bool = False
    train_on: Callable[[Ints], Floats] | None = None
    refit: Callable[[int], Floats] | None = None
    by_function: bool = True


@dataclass(frozen=True, repr=False)
class Evidence:
    """What is known of one model. Each sequence has an entry for the members, then one for any non-members.

    Attributes:
        family_is_certain: Whether the family was read from the model, and not named by the user.
        classes, slices, people: Each record's true class, named slice and person.
        unused: A table's other columns, with the members first. They may hold classes, slices or people.
        base, base_tokens: The scores of the model from before it met the members.
        tokens: A language model's score for each token; `lengths` alone if only their number is known.
        tuning: How a language model was fine-tuned.
        attacks: The scores of further attacks that need no reference model.
        measurement: Attacks that the user ran.
        alternatives: Other readings of the same model that cannot be ruled out. The worst one counts.
        comparable: False when the sets differ by more than membership.
        doubt: Why no amount of training can make this evidence pass.
    """

    losses: Sequence[Floats]
    loss: LossKind = "cross_entropy"
    family: Family | None = None
    family_is_certain: bool = False
    classes: Labels = None
    slices: Labels = None
    people: Labels = None
    unused: Sequence[Unused] = ()
    base: Any = None
    tokens: Sequence[TokenScores] | None = None
    base_tokens: Sequence[TokenScores] | None = None
    lengths: Ints | None = None
    tuning: Tuning | None = None
    attacks: Mapping[str, Sequence[Floats]] = field(default_factory=dict)
    measurement: Measurement | None = None
    alternatives: Sequence["Evidence"] = ()
    references: ReferenceModels | None = None
    comparable: bool = True
    doubt: str | None = None
    notes: Sequence[str] = ()
    description: Description = field(default_factory=Description)
    subject: Subject | None = None

    def __post_init__(self) -> None:
        _check_choice("loss", self.loss, LossKind)
        if self.family is not None:
            _check_choice("family", self.family, Family)
        if self.tuning is not None:
            _check_choice("tuning", self.tuning, Tuning)

    @property
    def sizes(self) -> tuple[int, int]:
        """The number of members and of non-members."""
        return len(self.losses[0]), sum(map(len, self.losses[1:]))

    @property
    def token_counts(self) -> Ints | None:
        """Each record's number of scored tokens, members first; None unless the model is a language model."""
        return np.concatenate([own.lengths for own in self.tokens]) if self.tokens else self.lengths


@dataclass(frozen=True)
class Question:
    """What is asked of the evidence. The fields are the arguments of `tailgate.audit` with these names.

    Attributes:
        rules: The rules on membership that the climb tries to decide.
        predicting: False when only the attacks are wanted, with no figures of the losses.
        delta: The delta of the attacks' lower bounds on epsilon.
        seed: Decides the reference models' halves.
    """

    fpr: float | None = None
    confidence: float = 0.95
    method: Method = "tailgate"
    calibration: Calibration = field(default_factory=shipped)
    rules: Sequence[Rule] = ()
    references: int = 0
    budget: int | None = None
    max_seconds: float | None = None
    release: Release = "weights"
    predicting: bool = True
    delta: float = USUAL_DELTA
    seed: int = 0
    tries: int = USUAL_TRIES

    @classmethod
    def of(
        cls,
        *,
        fpr: float | None = None,
        confidence: float = 0.95,
        calibration: CalibrationSource = None,
        max_tpr: float | None = None,
        scope: Scope = "all",
        rules: Sequence[Rule] = (),
        **others: Any,
    ) -> "Question":
        """Return the checked question. A limit is a TPR at one FPR, so it fixes the FPR at the usual one."""
        if not isinstance(calibration, Calibration):
            calibration = shipped() if calibration is None else Calibration.load(calibration)
        confidence = _number(confidence, "confidence")
        check_confidence(confidence)
        _check_choice("scope", scope, Scope)
        if max_tpr is not None:
            rules = Policy.with_max_tpr(_number(max_tpr, "max_tpr"), confidence, scope).rules
        if fpr is None and (rules or len(calibration.fprs) == 1):
            fpr = calibration.usual_fpr
        fpr = None if fpr is None else _number(fpr, "fpr")
        return cls(fpr=fpr, confidence=confidence, calibration=calibration, rules=rules, **others)

    def __post_init__(self) -> None:
        _check_choice("method", self.method, Method)
        _check_choice("release", self.release, Release)
        if self.predicting and self.fpr is not None and not LOWEST_FPR <= self.fpr <= HIGHEST_FPR:
            raise InputError(f"fpr must be from {LOWEST_FPR:g} to {HIGHEST_FPR:g}, but it is {self.fpr:g}.")
        for name, models in (("references", self.references), ("budget", self.budget or 0)):
            if not isinstance(models, int) or models < 0 or models % 2:
                raise InputError(
                    f"{name} must be 0 or an even number, since models train in pairs, but it is {models}."
                )
        if self.max_seconds is not None and not self.max_seconds > 0:
            raise InputError(f"max_seconds must be above 0, but it is {self.max_seconds}.")

    @property
    def wants_references(self) -> bool:
        """Whether reference models are to be trained, if there is a way."""
        limited = any(rule.metric != EXTRACTION for rule in self.rules)
        return bool(self.references or (limited and self.budget != 0))


def members_first(is_member: Flags) -> Ints:
    """Return each record's place once the members are put before the non-members."""
    return np.where(is_member, is_member.cumsum(), is_member.sum() + (~is_member).cumsum()) - 1


def _check_choice(what: str, name: object, choices: Any) -> None:
    if name not in get_args(choices):
        raise unknown(what, str(name), get_args(choices))


def _number(value: object, name: str) -> float:
    """A plain float, which a report can hold. By way of text, a float32 0.01 stays 0.01."""
    try:
        return float(str(value))
    except ValueError:
        raise InputError(f"{name} must be a number, but it is a {type(value).__name__}.") from None
