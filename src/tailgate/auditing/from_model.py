"""The record of evidence, filled from a model and its records."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from tailgate.auditing.climb.ladder import climb
from tailgate.auditing.columns import Column, named_people, per_record
from tailgate.auditing.comparability.check import Comparability, comparability, oversampling_doubt
from tailgate.auditing.evidence import Evidence, Question
from tailgate.auditing.retrained import retrained
from tailgate.errors import InputError
from tailgate.frameworks.protocol import NAMES, CannotRetrain, Description, Reading, Scores, Sets, select
from tailgate.frameworks.registry import sets_for
from tailgate.gate.decisions import judge, severity
from tailgate.gate.risk import Family, Risk
from tailgate.gate.subject import Subject
from tailgate.membership.losses import Ints
from tailgate.membership.tokens.prediction import Tuning
from tailgate.membership.tokens.scores import TokenScores
from tailgate.membership.values import as_names, as_vector
from tailgate.runtime.progress import progress
from tailgate.runtime.revision import code_revision

_NO_RECIPE = (
    "train: this model cannot say how it was trained, so reference models need `train=`: a function "
    "`fit(records, seed)` that returns a new model, or a dict of training settings."
)
_NO_NON_MEMBERS = (
    "non_members: are missing. Give held-out records, or `max_tpr` or `references` to measure on the "
    "members alone."
)


class Given(NamedTuple):
    """A model and its records, as `tailgate.audit` takes them."""

    model: Any
    members: Any
    non_members: Any
    reading: Reading = Reading()
    groups: Column = None
    slices: Column = None
    base: Any = None
    train: Any = None
    family: Family | None = None

    def read(self, *, weights_released: bool = True) -> Sets:
        """Return the records in the form that the model's framework takes."""
        beside = [column for column in (self.groups, self.slices) if isinstance(column, str)]
        reading = self.reading._replace(beside=beside, weights_released=weights_released)
        return sets_for(self.model, (self.members, self.non_members), **reading._asdict())


def audited(given: Given, question: Question, folder: Path = Path()) -> Risk:
    """Return the risk of a model. `folder` holds the code whose revision the result names."""
    notes = []
    try:
        sets = given.read(weights_released=question.release == "weights")
        if given.groups is None and question.rules and (named := named_people(sets)):
            given, notes = given._replace(groups=named[0]), [named[1]]
        risk = _worst(given, sets, _evidence(given, sets, question, folder), question, folder)
        return msgspec.structs.replace(risk, notes=[*notes, *risk.notes])
    except InputError as error:
        if not notes:
            raise
        raise InputError(f"{error} {notes[0]}") from None
    except CannotRetrain as cause:  # not even the members can be read again
        return _untested(str(cause), question)


def _worst(given: Given, sets: Sets, evidence: Evidence, question: Question, folder: Path) -> Risk:
    """The worst risk that `evidence` or another view of `sets` shows."""
    risk = climb(evidence, question)
    with sets.undisturbed():
        for about, view, inside in sets.views():
            if _badness(risk, question)[0] == severity("FAIL"):
                break
            own = (Given(view.model, None, None) if inside else given)._replace(
                groups=per_record(sets, given.groups, "groups"),
                slices=per_record(sets, given.slices, "slices"),
            )
            try:
                seen = _evidence(own, view, question, folder)
                told = seen.description._replace(remedy=f"{about} {seen.description.remedy or ''}".strip())
                seen = replace(seen, subject=evidence.subject, description=told, notes=[about, *seen.notes])
                found = _worst(own, view, seen, question, folder)
            except (InputError, CannotRetrain) as cause:
                found = _untested(f"{about} It could not be tested: {cause}", question, evidence.subject)
            risk = max(risk, found, key=lambda own: _badness(own, question))
    return risk


def _untested(cause: str, question: Question, subject: Subject | None = None) -> Risk:
    if not question.rules:
        raise InputError(cause) from None
    return climb(Evidence([np.empty(0)], doubt=cause, subject=subject), question)


def _badness(risk: Risk, question: Question) -> tuple[int, bool, float]:
    metrics = risk.metrics()
    decisions = [
        judge(rule, metrics[rule.metric]).decision for rule in question.rules if rule.metric in metrics
    ]
    return max(map(severity, decisions), default=0), bool(risk.doubt), risk.upper


def _evidence(given: Given, sets: Sets, question: Question, folder: Path) -> Evidence:
    """Score the model and its base, check that the sets are comparable, and find a way to train again."""
    with sets.undisturbed():
        people, slices = per_record(sets, given.groups, "groups"), per_record(sets, given.slices, "slices")
        total = None if None in sets.sizes else sum(size or 0 for size in sets.sizes)
        with progress("Losses", total) as advance:
            scores = sets.scores(sets.model, advance, attacks=True)
        surveys = sets.surveys()
        found = comparability(surveys, people, members_suffice=question.wants_references)
        with progress("Base model's losses", total) as advance:
            base = sets.base_scores(given.base, advance)
        description, classes = sets.describe(as_names(people[0])[1] if people else None), sets.classes()
    doubt = oversampling_doubt(classes) or found.doubt or description.doubt
    own = None if question.calibration.loss else sets.family(sets.model)  # a user's calibration has its own
    evidence = replace(
        scored(scores, base, found, own=own, named=given.family, tuning=description.tuning),
        classes=classes and select(classes, found.rows),
        slices=slices and select(slices, found.rows),
        people=people and select(people, found.rows),
        doubt=_unlisted_members(description, sets, question, given.train) or doubt,
        description=description,
        subject=Subject(
            model=description.digest,
            members=hashlib.sha256(np.sort(surveys[0].digests).data).hexdigest(),
            recipe=dict(description.recipe),
            revision=code_revision(folder),
        ),
    )
    if question.wants_references:
        evidence = retrained(evidence, sets, found, given.train, question.seed)
    if not evidence.references and (question.references or len(found.rows) == 1):
        raise InputError(_NO_RECIPE if question.wants_references else _NO_NON_MEMBERS)
    return evidence


def scored(
    scores: Scores,
    base: Scores | None,
    found: Comparability,
    *,
    own: Family | None,
    named: Family | None,
    tuning: Tuning | None,
) -> Evidence:
    """Return the evidence that these scores give on the usable records, with each other way to read them.

    `own` is the family that was read from the model, and `named` the one that the user gave.
    """
    own = "finetuned_language" if own == "language" and base else own

    def tokens(of: Scores | None) -> list[TokenScores] | None:
        return list(map(TokenScores.select, of.tokens, found.rows)) if of and of.tokens else None

    def reading(scores: Scores, base: Scores | None) -> Evidence:
        return Evidence(
            losses=list(map(as_vector, select(scores.losses, found.rows), NAMES)),
            loss=scores.kind,
            family=named or own,
            family_is_certain=named in (None, own),
            base=base and select(base.losses, found.rows),
            tokens=tokens(scores),
            base_tokens=tokens(base),
            tuning=tuning,
            attacks={name: select(sides, found.rows) for name, sides in scores.attacks.items()},
            comparable=found.comparable,
            doubt=found.doubt,
            notes=[*found.notes, *scores.notes, *(base.notes if base else ())],
        )

    evidence = reading(scores, base)
    others = [reading(scores.alternative, base and base.alternative)] if scores.alternative else []
    if own and evidence.family != own:
        others.append(replace(evidence, family=own, family_is_certain=True))
        note = f"The model's own family is {own}, not {named}. The worse of the two predictions counts."
        evidence = replace(evidence, notes=[*evidence.notes, note])
    return replace(evidence, alternatives=others)


def _unlisted_members(description: Description, sets: Sets, question: Question, train: Any) -> str | None:
    """Refuse, or doubt, a model that says it trained on more records than the members."""
    resampled = train is not None and question.wants_references  # the references then show any mismatch
    sizes: Ints = np.array([size or 0 for size in sets.sizes])
    if (description.trained_on or 0) <= sizes[0] or (resampled and description.trained_on != sizes.sum()):
        return None
    problem = (
        f"The model was fitted on {description.trained_on:,} rows, but there are {sizes[0]:,} members. "
        "If rows were oversampled, give a `train=` that does the same. If it was refitted on everything, "
        "leave `non_members` out and set `max_tpr`. Otherwise give all of the rows as `members`."
    )
    if question.wants_references or description.trained_on == sizes.sum():
        raise InputError(f"members: {problem}")
    return problem
