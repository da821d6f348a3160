"""The pooled risk for all records, for each part of them, and for people."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from tailgate.gate.metric import Metric
from tailgate.gate.risk import LossKind
from tailgate.membership.attacks.signals import Flags, Signals, as_table
from tailgate.membership.losses import Floats, Ints
from tailgate.membership.pooled.laws import GROWTH_WITH_RECORDS, law_for, record_margin
from tailgate.membership.pooled.reading import read
from tailgate.membership.pooled.scores import attack_scores, paired, scores_of_people

_NARROW = "More reference models, or more records, would narrow it."
_HALVES = "Train each reference model on a random half of the {}, and its partner on the other half."
_UNSCORED = f"Many records are in every reference model or in none. {_HALVES.format('records')}"
_SPLIT = f"A person's records are on both sides of a split, which hides risk. {_HALVES.format('people')}"


class PooledRisk(NamedTuple):
    """The risk for all records, for each part and for people.

    Attributes:
        attack: `rmia` or `lira`, whichever leads.
        undecidable: The limits that more than 8 reference models will seldom decide: those within the
            records' own noise of the overall estimate or, on the members alone, under twice the estimate.
    """

    overall: Metric
    parts: dict[str, Metric]
    people: Metric | None
    attack: str
    undecidable: tuple[float, float] = (0.0, 0.0)


class Pool:
    """Reference models, each attacked with the others. The arguments are those of `pooled_risk`."""

    def __init__(self, signal: Floats, member: Flags, loss: LossKind, people: Ints | None = None) -> None:
        self.loss = loss
        self.signals, self.kept = paired(signal, member)
        self.scores = attack_scores(self.signals, loss)
        self.people = None if people is None else np.unique(people[self.kept], return_inverse=True)[1]

    def read_records(self, fpr: float, part: Flags | None = None) -> Floats:
        """The reading of all the records, or of a part of them at its own thresholds."""
        at = slice(None) if part is None else np.flatnonzero(part[self.kept])
        people = None if self.people is None else self.people[at]
        return read([self.scores[..., at]], self.signals[..., at], fpr, people)

    def read_people(self, fpr: float) -> Floats:
        """The reading of people, each scored on all of their records."""
        assert self.people is not None
        return read(scores_of_people(self.signals, self.scores, self.people, self.loss), self.signals, fpr)


def pooled_risk(
    signal: ArrayLike,
    member: ArrayLike,
    *,
    fpr: float,
    confidence: float,
    loss: LossKind,
    parts: Mapping[str, Flags] = {},
    people: Ints | None = None,
    members_only: bool = False,
) -> PooledRisk:
    """Estimate the TPR that the strongest attack would reach with 64 reference models, from any number.

    Args:
        signal: Each reference model's signal for each record, [k, n].
        member: Whether it trained on that record, [k, n]. Complementary halves give the narrowest interval.
        parts: The records of each class or slice, [n]. Each is attacked at its own threshold.
        people: Whose each record is, [n]. The models must have been halved by person.
        members_only: The records are a model's members, so the references saw half as many as it did.

    Returns:
        The risks. The intervals of the parts and of people hold at `confidence` for all of them at once.

    >>> random = np.random.default_rng(0)
    >>> member = np.repeat(random.random((4, 5000)) < 0.5, 2, axis=0) ^ (np.arange(8) % 2 == 1)[:, None]
    >>> signal = random.normal(size=(8, 5000)) + 2 * member
    >>> risk = pooled_risk(signal, member, fpr=0.01, confidence=0.95, loss="cross_entropy").overall
    >>> risk.lower < 0.372 < risk.upper  # Phi(2 + probit(0.01))
    True
    """
    table = np.atleast_2d(as_table(signal, "signal"))
    blocks = list(Signals(target=table[0], references=table, membership=member, loss=loss).blocks())
    flags = np.hstack([block[2] for block in blocks])
    one_sided = np.isin(flags.sum(axis=0), (0, len(flags)))
    unknown = Metric(estimate=None, lower=0.0, upper=1.0, doubt=_UNSCORED, next_step=_UNSCORED)
    if one_sided.all():
        return PooledRisk(unknown, dict.fromkeys(parts, unknown), None if people is None else unknown, "rmia")
    pool = Pool(np.hstack([block[1] for block in blocks]), flags, loss, people)
    law = law_for(pairs=pool.signals.shape[1], fpr=fpr, members_only=members_only)
    jointly = 1 - (1 - confidence) / max(1, len(parts) + (people is not None))

    def metric(reading: Floats, confidence: float, unscored: Flags) -> Metric:
        lower, tpr, upper, least = map(float, law.tprs(reading[None], fpr, confidence)[:, 0])
        # Records that no attack could score count as identified, beyond the few that random halves leave.
        upper = min(1.0, upper + max(0.0, float(unscored.mean()) - 3 * 0.5 ** len(flags)))
        found = Metric(estimate=tpr, lower=lower, upper=upper, smallest_leak=least, next_step=_NARROW)
        return replace(found, doubt=_UNSCORED) if unscored.mean() > 0.25 + 3 * 0.5 ** len(flags) else found

    reading = pool.read_records(fpr)
    overall, of_people = metric(reading, confidence, one_sided), None
    of_parts = {
        name: metric(pool.read_records(fpr, part), jointly, one_sided[part])
        if part[pool.kept].any()
        else unknown
        for name, part in parts.items()
    }
    if people is not None:
        _, first, owner = np.unique(people, return_index=True, return_inverse=True)
        if (flags == flags[:, first[owner]]).all():
            of_people = metric(pool.read_people(fpr), jointly, one_sided[first])
        else:
            overall = replace(overall, doubt=_SPLIT)
            of_people = replace(unknown, doubt=_SPLIT, next_step=_SPLIT)
    leader = law.separations(reading[None])[0].argmax()
    margin = record_margin(reading, confidence) * np.array([-1, 1])
    low, high = ndtr(ndtri(overall.estimate or fpr) + margin).tolist()
    high = max(high, GROWTH_WITH_RECORDS * (overall.estimate or 0)) if members_only else high
    return PooledRisk(overall, of_parts, of_people, ("rmia", "lira")[leader], (low, high))
