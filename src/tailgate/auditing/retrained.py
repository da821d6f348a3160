"""Reference models for a model that a framework can train again."""

from dataclasses import replace
from typing import Any

import numpy as np

from tailgate.auditing.climb.parts import parts_of
from tailgate.auditing.climb.pooling import MOST_POOLED
from tailgate.auditing.comparability.check import Comparability
from tailgate.auditing.evidence import Evidence, ReferenceModels
from tailgate.frameworks.protocol import CannotRetrain, Pool, Retraining, Sets
from tailgate.membership.attacks.base_model import tells_members
from tailgate.membership.attacks.signals import Flags, Signals
from tailgate.membership.losses import Floats, Ints
from tailgate.references.halves import Halves
from tailgate.runtime.progress import progress

_FEWEST_SCORED_IN_PART = 5000

_BASE_MET_MEMBERS = (
    "The base model already tells members from non-members, and references that start from it would hide "
    "that. Give as `base` the model from before it met the members."
)
_FROZEN = (
    "Part of the model is frozen, and on the members alone nothing shows that it never trained on them. Give "
    "comparable `non_members`, or give as `base` the model from before it met the members."
)
_MEMBERS_ONLY = (
    "Reference models trained on halves of the members alone, so they saw half as many records as the model."
)


def retrained(evidence: Evidence, sets: Sets, found: Comparability, train: Any, seed: int) -> Evidence:
    """Return `evidence` with a way to get reference models, if the model or `train` gives one."""
    members, non_members = evidence.sizes
    members_only = not (non_members and evidence.comparable)
    # Halves of the pool must be no larger than the training set.
    kept = np.sort(np.random.default_rng(0).permutation(non_members)[: 0 if members_only else members])
    rows = [found.rows[0]] if members_only else [found.rows[0], found.rows[1][kept]]
    records = np.concatenate([np.arange(members), members + kept])
    units = None if found.units is None else np.concatenate(found.units)[records]
    scored, typical = _sample(evidence, records, units)
    try:
        retraining = sets.retraining(Pool(rows, scored), train)
    except CannotRetrain as cause:
        message = str(cause)

        def refuse(models: int) -> Signals:
            raise CannotRetrain(message)

        return replace(evidence, references=ReferenceModels(refuse, records[scored]))
    if retraining is None:
        return evidence
    training = _Training(retraining, sets, Halves(len(records), seed=seed, units=units), scored, evidence)
    source = ReferenceModels(
        training.first,
        records[scored],
        typical,
        costly=retraining.costly,
        members_only=members_only,
        train_on=training.train_on,
        refit=retraining.refit,
        by_function=retraining.by_function,
    )
    notes = [*evidence.notes, *retraining.notes, *([_MEMBERS_ONLY] if members_only else [])]
    if retraining.costly and evidence.base and not members_only and tells_members(evidence.base):
        evidence = replace(evidence, doubt=evidence.doubt or _BASE_MET_MEMBERS)
    if retraining.inherits and members_only and not evidence.base:
        evidence = replace(evidence, doubt=evidence.doubt or _FROZEN)
    return replace(evidence, references=source, notes=notes)


def _sample(evidence: Evidence, records: Ints, units: Any) -> tuple[Ints, Flags | None]:
    """Which records of a large pool to score: a random sample of people, and more of each rare part."""
    if len(records) <= MOST_POOLED:
        return np.arange(len(records)), None
    codes = np.arange(len(records)) if units is None else np.unique(units, return_inverse=True)[1]
    tickets = np.random.default_rng(0).random(len(records))[codes]
    typical = tickets < MOST_POOLED / len(records)
    chosen, parts = typical.copy(), parts_of(evidence)
    for part in parts:
        wanted = min(_FEWEST_SCORED_IN_PART, MOST_POOLED / len(parts))
        chosen |= np.isin(records, part.records) & (tickets < wanted / len(part.records))
    return np.flatnonzero(chosen), None if (chosen == typical).all() else typical[chosen]


class _Training:
    """Keeps the signals of the models trained so far, so that each rung builds on the last."""

    def __init__(
        self, retraining: Retraining, sets: Sets, halves: Halves, scored: Ints, evidence: Evidence
    ) -> None:
        self._retraining, self._sets, self._halves, self._scored = retraining, sets, halves, scored
        self._loss = evidence.loss
        self._target: Floats | None = None
        self._signal: list[Floats] = []
        self._member: list[Flags] = []

    def train_on(self, columns: Ints) -> Floats:
        with self._sets.undisturbed():
            return self._retraining(self._scored[columns], self._halves.training_seed(0))

    def first(self, models: int) -> Signals:
        wanted = range(len(self._signal), models)
        halves = [self._halves.member(model) for model in wanted]
        seeds = [self._halves.training_seed(model) for model in wanted]
        with self._sets.undisturbed(), progress(f"Reference models, up to {models}", len(wanted)) as advance:
            trained = self._retraining.many([np.flatnonzero(half) for half in halves], seeds)
            for half, signal in zip(halves, trained, strict=True):
                if np.isnan(signal).any():
                    raise CannotRetrain("A reference model's losses are NaN. Check that training converges.")
                self._signal.append(signal)
                self._member.append(half[self._scored])
                advance(1)
            if self._target is None:  # after the first pair, which may settle how records are scored
                self._target = self._retraining.signals(self._sets.model)
        references, membership = np.stack(self._signal), np.stack(self._member)
        return Signals(
            target=self._target, references=references, membership=membership, loss=self._loss, by_user=False
        )
