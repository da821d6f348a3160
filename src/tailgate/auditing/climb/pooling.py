"""The recipe's risk, for all records and for each part, from its pooled reference models."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from tailgate.auditing.climb.parts import PEOPLE, Part
from tailgate.auditing.evidence import Evidence
from tailgate.gate.metric import Metric
from tailgate.membership.attacks.signals import Flags, Signals
from tailgate.membership.losses import Floats, Ints
from tailgate.membership.pooled import PooledRisk, pooled_risk
from tailgate.membership.tokens.references import measured_from_references

MOST_POOLED = 100_000  # records; more would narrow the interval by less than the next rung does

_MOST_POOLED_MODELS = 64
_HALF_SIZED = 0.6  # references that see less than this share of the model's records count as half its size
_FEWEST_COMPARED = 30  # members of a part, and non-members

_UNLIKE = (
    "The model favours its members there far more than the reference models favour theirs, as sample weights "
    "would make it. Give a `train=` that repeats the whole recipe."
)


def pooled(
    evidence: Evidence,
    signals: Signals,
    parts: Sequence[Part],
    people: Ints | None,
    fpr: float,
    confidence: float,
) -> PooledRisk:
    """Return the risk of all the records, and as its `parts` that of each part and of people."""
    source = evidence.references
    assert source
    share = MOST_POOLED / signals.records if source.stored else 1
    chosen = np.random.default_rng(0).random(signals.records) < share
    signal, member = _tables(signals, chosen)
    records, target = source.records[chosen], signals.target[chosen]
    is_member, lengths = records < evidence.sizes[0], evidence.token_counts
    masks = {part.name: mask for part in parts if (mask := np.isin(records, part.records)).any()}

    def options(columns: Any) -> dict[str, Any]:
        owners = None if people is None else np.unique(people[records[columns]], return_inverse=True)[1]
        return {"signal": signal[:, columns], "member": member[:, columns], "people": owners, "fpr": fpr}

    def of_texts(columns: Any, confidence: float) -> Metric:
        """A language model's noise depends on each text's length, and has a calibration of its own."""
        assert lengths is not None
        own = target[columns], is_member[columns]
        return measured_from_references(
            *own, **options(columns), lengths=lengths[records[columns]], confidence=confidence
        )

    half_sized = member[0].mean() < _HALF_SIZED * is_member.mean() or source.members_only
    settings: dict[str, Any] = {"confidence": confidence, "loss": evidence.loss, "members_only": half_sized}
    whole = by_part = pooled_risk(**options(slice(None)), **settings, parts=masks)
    if source.typical is not None:
        whole = pooled_risk(**options(source.typical), **settings)
    overall, found = whole.overall, dict(by_part.parts)
    if lengths is not None:
        overall = of_texts(slice(None) if source.typical is None else source.typical, confidence)
        by_text = {name: of_texts(mask, 1 - (1 - confidence) / len(masks)) for name, mask in masks.items()}
        found |= {name: own for name, own in by_text.items() if own.estimate is not None}
    for name, mask in masks.items():
        if people is None and _lifted_more(target[mask], is_member[mask], signal[:, mask], member[:, mask]):
            found[name] = replace(found[name], upper=1.0, doubt=_UNLIKE)
    found |= {PEOPLE: whole.people} if whole.people else {}
    undecidable = whole.undecidable if lengths is None else (0, 0)
    return whole._replace(overall=overall, parts=found, undecidable=undecidable)


def _lifted_more(target: Floats, is_member: Flags, signal: Floats, member: Flags) -> bool:
    """Whether training lifts these records' signals clearly more in the model than in its references."""
    if min(is_member.sum(), (~is_member).sum()) < _FEWEST_COMPARED:
        return False
    inside, outside = ((signal * side).sum(axis=0) / side.sum(axis=0).clip(1) for side in (member, ~member))
    members, non_members = (target - inside)[is_member], (target - outside)[~is_member]
    noise = np.sqrt(members.var() / len(members) + non_members.var() / len(non_members))
    return bool(members.mean() - non_members.mean() > abs((inside - outside).mean()) / 2 + 5 * noise)


def _tables(signals: Signals, chosen: Flags) -> tuple[Floats, Flags]:
    blocks = [
        (signal[:_MOST_POOLED_MODELS, chosen[at]], member[:_MOST_POOLED_MODELS, chosen[at]])
        for at, signal, member in signals.blocks()
    ]
    return np.hstack([signal for signal, _ in blocks]), np.hstack([member for _, member in blocks])
