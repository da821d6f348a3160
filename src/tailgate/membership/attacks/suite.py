"""Running every attack that the reference models allow."""

import hashlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tailgate.errors import InputError
from tailgate.gate.measurement import CONCLUSIVE_REFERENCES, Measurement
from tailgate.gate.risk import LossKind
from tailgate.membership.attacks.attack_r import smoothed_ranks
from tailgate.membership.attacks.decomposition import Decomposition
from tailgate.membership.attacks.epsilon import USUAL_DELTA
from tailgate.membership.attacks.likeness import unlikeness
from tailgate.membership.attacks.lira import Gaussians
from tailgate.membership.attacks.results import attack_result, check_settings
from tailgate.membership.attacks.rmia import probability_ratios
from tailgate.membership.attacks.signals import Flags, Signals, as_members
from tailgate.membership.losses import Floats, Ints
from tailgate.membership.roc import count_at_rate
from tailgate.membership.values import as_names

_MODELS_A_SIDE = CONCLUSIVE_REFERENCES // 4
_WELL_COVERED = 0.99


class Attack(NamedTuple):
    """How to score the records, and which of them that works for."""

    scores: Callable[[], Floats]
    scorable: Flags


class Suite:
    """The attacks on one model, which share their passes over the reference models."""

    def __init__(self, signals: Signals, is_member: ArrayLike, people: Ints | None = None) -> None:
        self.signals, self.is_member, self.people = signals, as_members(is_member, signals.records), people
        self.distinct = _distinct_splits(signals, self.is_member)
        self.gaussians = gaussians = Gaussians(signals)
        self.attacks = {"loss": Attack(lambda: signals.target, np.ones(signals.records, bool))}
        for suffix, offline in (("", False), ("_offline", True)):
            scorable, lira = signals.scorable(offline=offline), partial(gaussians.scores, offline=offline)
            # With one model on a side there is no variance, and the three kinds of LiRA are the same.
            if signals.scorable(offline=offline, least=2).any():
                self.attacks[f"lira{suffix}"] = Attack(partial(lira, "per_record"), scorable)
                self.attacks[f"lira{suffix}_shrunk"] = Attack(partial(lira, "shrunk"), scorable)
            self.attacks[f"lira{suffix}_fixed"] = Attack(partial(lira, "fixed"), scorable)
            # Ratios order the records as RMIA does at gamma 1, without the ties of a finite population.
            ratios = partial(probability_ratios, signals, offline=offline)
            self.attacks[f"rmia{suffix}"] = Attack(ratios, scorable)
        self.attacks["attack_r"] = Attack(partial(smoothed_ranks, gaussians), signals.scorable(offline=True))

    def measure(
        self, fprs: Sequence[float], confidence: float, delta: float, *, trials: Ints | None = None
    ) -> Measurement:
        """The results of the attacks that can score enough records for every one of `fprs`.

        Records with the same number in `trials` count as one in the intervals.
        """
        sets = (self.is_member, ~self.is_member)
        check_settings(fprs, confidence, delta, members=int(sets[0].sum()), non_members=int(sets[1].sum()))
        attacks = {
            name: attack
            for name, attack in self.attacks.items()
            if all(count_at_rate(min(fprs), int(attack.scorable[records].sum())) for records in sets)
        }
        results = []
        result = partial(attack_result, fprs=fprs, confidence=confidence, delta=delta, among=len(attacks))
        for name, (score, scorable) in attacks.items():
            scores = score()
            members, non_members = (scores[records & scorable] for records in sets)
            unscored = (int((sets[0] & ~scorable).sum()), int((sets[1] & ~scorable).sum()))
            groups = None if trials is None else (trials[sets[0] & scorable], trials[sets[1] & scorable])
            results.append(
                result(name, members=members, non_members=non_members, groups=groups, unscored=unscored)
            )
        leaks = any(point.lower > point.fpr for own in results for point in own.points)
        unlike = self._unlike(len(attacks), leaks)
        shortfall = unlike or self._shortfall("lira" in attacks)
        # Without a leak, the split between the two terms is only noise.
        explained = leaks and "lira" in attacks and not unlike
        share = Decomposition.of(self.gaussians, self.is_member).variance_share if explained else None
        return Measurement(
            references=self.signals.models,
            conclusive=not shortfall,
            comparable=not unlike,
            attacks=results,
            variance_share=share,
            next_step=shortfall,
        )

    def _unlike(self, attacks: int, leaks: bool) -> str | None:
        if not self.signals.models:
            return None
        if attacks == 1:
            return "Nearly every record is in all the reference models: train each on a random half."
        return unlikeness(self.signals, self.is_member, leaks=leaks, people=self.people)

    def _shortfall(self, online: bool) -> str | None:
        enough = f"the attacks give only a lower bound: train {CONCLUSIVE_REFERENCES}."
        if self.signals.models < CONCLUSIVE_REFERENCES:
            return f"With {self.signals.models} reference models, {enough}"
        covered = self.signals.scorable(offline=False, least=_MODELS_A_SIDE)
        if not online or min(covered[self.is_member].mean(), covered[~self.is_member].mean()) < _WELL_COVERED:
            return (
                f"{(~covered).sum():,} records lack {_MODELS_A_SIDE} reference models that trained on them "
                f"and {_MODELS_A_SIDE} that did not: train each on a random half of all the records."
            )
        if self.distinct < CONCLUSIVE_REFERENCES:
            return f"With reference models from only {self.distinct} different splits, {enough}"
        return None


def _distinct_splits(signals: Signals, is_member: Flags) -> int:
    """How many different training sets the reference models had. None may be the target's own."""
    digests = [hashlib.sha256() for _ in range(signals.models)]
    same = np.ones(signals.models, bool)
    for columns, member in signals.member_blocks():
        same &= (member == is_member[columns]).all(axis=1)
        for digest, bits in zip(digests, np.packbits(member, axis=1), strict=True):
            digest.update(bits.tobytes())
    if same.any():
        raise InputError(
            f"references: model {same.argmax()} trained on exactly the target's members, which no attacker "
            "could arrange. Leave it out."
        )
    return len({digest.digest() for digest in digests})


def measure(
    *,
    target: ArrayLike,
    is_member: ArrayLike,
    references: ArrayLike,
    membership: ArrayLike,
    fprs: Sequence[float],
    groups: ArrayLike | None = None,
    loss: LossKind = "cross_entropy",
    confidence: float = 0.95,
    delta: float = USUAL_DELTA,
) -> Measurement:
    """Run every attack that the reference models allow.

    Args:
        target, references, membership: As for `lira`.
        is_member: Whether the target trained on each record, [n].
        fprs: The false-positive rates to give each attack's TPR at.
        groups: Whose each record is, [n]. A person's records then count as one trial.
        loss: The kind of loss that the signals came from.
        confidence: Of the intervals. The lower bounds hold for all the attacks at once.
        delta: The delta of the lower bounds on epsilon.

    Returns:
        Each attack's result. They are `conclusive` only with 64 or more reference models that behave like
        the target, 16 of them on each side of nearly every record. Otherwise they bound the risk from below.

    >>> random = np.random.default_rng(0)
    >>> member = random.random((65, 2000)) < 0.5
    >>> signal = random.normal(size=(65, 2000)) + 2 * member
    >>> found = measure(
    ...     target=signal[0], is_member=member[0], references=signal[1:], membership=member[1:], fprs=[0.1]
    ... )
    >>> found.conclusive, round(found.strongest(0.1).estimate, 1)
    (True, 0.8)
    """
    signals = Signals(target=target, references=references, membership=membership, loss=loss)
    people = None if groups is None else as_names(groups)[1]
    if people is not None and len(people) != signals.records:
        raise InputError(
            f"groups: has {len(people):,} values for {signals.records:,} records. Give one for each."
        )
    return Suite(signals, is_member, people).measure(fprs, confidence, delta, trials=people)
