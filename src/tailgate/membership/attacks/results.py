"""From an attack's scores to its result: the ROC, TPRs with their intervals, and epsilon."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tailgate.errors import InputError
from tailgate.gate.intervals import check_confidence
from tailgate.gate.measurement import AttackResult, OperatingPoint
from tailgate.membership.attacks.epsilon import USUAL_DELTA, epsilon_lower_bound
from tailgate.membership.losses import Ints
from tailgate.membership.roc import Roc, resolvable_fpr
from tailgate.membership.values import as_names, as_vector


def attack_result(
    name: str,
    *,
    members: ArrayLike,
    non_members: ArrayLike,
    fprs: Sequence[float],
    groups: tuple[Any, Any] | None = None,
    confidence: float = 0.95,
    delta: float = USUAL_DELTA,
    among: int = 1,
    unscored: tuple[int, int] = (0, 0),
) -> AttackResult:
    """Evaluate any scores as an attack; a higher score means member.

    Args:
        members, non_members: The scores of the two sets.
        fprs: The false-positive rates to give the TPR at.
        groups: The person of each member, and of each non-member. A person's records then count as one
            trial, in the intervals and in epsilon. Without it, records count as independent.
        delta: The delta of the lower bound on epsilon.
        among: How many attacks are run on this model. The lower bounds then hold for all of them at once,
            so that the luckiest one does not overstate the risk.
        unscored: How many more members, and non-members, the attack could not score. The lower bound counts
            those members as missed, and the upper bound as identified.

    Returns:
        The AUC, the ROC curve, the TPR with its interval at each FPR, and a lower bound on epsilon.

    >>> result = attack_result("mine", members=range(50, 150), non_members=range(100), fprs=[0.1])
    >>> result.points[0].tpr, result.epsilon > 0
    (0.6, True)
    """
    roc = Roc.of(members=members, non_members=non_members)
    check_settings(fprs, confidence, delta, members=len(roc.members), non_members=len(roc.non_members))
    joint = 1 - (1 - confidence) / among
    scored = len(roc.members) / (len(roc.members) + unscored[0])
    each, apart = (1.0, roc) if groups is None else _by_person((members, non_members), groups)

    def point(fpr: float) -> OperatingPoint:
        alone = roc.point(fpr, confidence)
        return OperatingPoint(
            fpr=float(fpr),
            reached_fpr=alone.reached_fpr,
            tpr=alone.tpr,
            lower=widened(alone.tpr, roc.point(fpr, joint).lower, each) * scored,
            upper=min(1.0, widened(alone.tpr, alone.upper, each) * scored + (1 - scored)),
        )

    return AttackResult(
        name=name,
        auc=roc.auc,
        points=[point(fpr) for fpr in fprs],
        roc=roc.curve(),
        epsilon=epsilon_lower_bound(apart, delta=delta, confidence=joint),
        delta=delta,
        unscored=sum(unscored),
    )


def records_each(people: Ints | None) -> float:
    """Return how many records the person of a typical record has."""
    return 1.0 if people is None else float(np.bincount(people)[people].mean())


def widened(tpr: float, bound: float, records_each: float) -> float:
    """Return a bound on an attack's TPR, widened as if all of one person's records were a single trial."""
    return bound if records_each == 1 else min(1.0, max(0.0, tpr + (bound - tpr) * math.sqrt(records_each)))


def _by_person(scores: tuple[ArrayLike, ArrayLike], groups: tuple[Any, Any]) -> tuple[float, Roc]:
    """The records of a typical person, and the curve of one random record of each."""
    if isinstance(groups, str) or len(groups) != 2:
        raise InputError("groups: must be a pair: the members' people and the non-members'.")
    each, chosen = 1.0, []
    for name, side, labels in zip(("members", "non_members"), scores, groups, strict=True):
        values, people = as_vector(side, name), as_names(labels)[1]
        if len(people) != len(values):
            raise InputError(
                f"groups: has {len(people):,} values for {len(values):,} {name}. Give one for each."
            )
        order = np.random.default_rng(0).permutation(len(people))
        chosen.append(values[order[np.unique(people[order], return_index=True)[1]]])
        each = max(each, records_each(people))
    return each, Roc.of(members=chosen[0], non_members=chosen[1])


def check_settings(
    fprs: Sequence[float], confidence: float, delta: float, *, members: int, non_members: int
) -> None:
    """Refuse settings that are out of range, or an FPR that so few records cannot resolve."""
    if not len(fprs) or not all(0 < fpr < 1 for fpr in fprs):
        raise InputError(f"each FPR must lie between 0 and 1 (0.001 for 0.1%), but they are {list(fprs)}.")
    check_confidence(confidence)
    if not 0 <= delta < 1:
        raise InputError(f"delta must be at least 0 and below 1, but it is {delta}.")
    resolvable_fpr(min(fprs), members=members, non_members=non_members)
