"""Attacks that use the base model, or an earlier checkpoint, as a reference that costs no training."""

from collections.abc import Collection
from typing import Any

import numpy as np
from msgspec.structs import replace

from tailgate.errors import InputError
from tailgate.gate.measurement import Measurement
from tailgate.gate.risk import LossKind
from tailgate.membership.attacks.results import attack_result
from tailgate.membership.losses import ROUNDING, Floats, signals_from_losses
from tailgate.membership.values import as_vector


def with_base_attacks(
    measurement: Measurement | None,
    losses: tuple[Floats, Floats],
    base: Any,
    loss: LossKind,
    fpr: float,
    confidence: float,
) -> Measurement:
    """`measurement` with the attacks that compare each record's loss with the base model's."""
    target, reference = np.concatenate(losses), _pooled(base, losses, loss)
    # The signal of a squared error is its logarithm, so that kind gives the ratio of the two losses.
    kinds: dict[str, LossKind] = {"base": loss} | (
        {"base_ratio": "squared"} if loss == "cross_entropy" else {}
    )
    scores = {
        name: signals_from_losses(target, kind) - signals_from_losses(reference, kind)
        for name, kind in kinds.items()
    }
    scores["loss"] = -target
    measurement = measurement or Measurement(references=0, conclusive=False, attacks=[])
    for attack in measurement.attacks:
        scores.pop(attack.name, None)
    members = len(losses[0])
    attacks = [
        attack_result(
            name,
            members=score[:members],
            non_members=score[members:],
            fprs=[fpr],
            confidence=confidence,
            among=len(scores) + len(measurement.attacks),
        )
        for name, score in scores.items()
    ]
    return replace(measurement, attacks=[*measurement.attacks, *attacks])


def _pooled(base: Any, losses: tuple[Floats, Floats], loss: LossKind) -> Floats:
    if not isinstance(base, Collection) or len(base) != 2:
        raise InputError("base: must be a pair, the base model's losses on members and on non-members.")
    sides = [as_vector(side, "base") for side in base]
    if (sizes := list(map(len, sides))) != list(map(len, losses)):
        raise InputError(
            f"base: has {sizes[0]:,} and {sizes[1]:,} losses for {len(losses[0]):,} members and "
            f"{len(losses[1]):,} non-members. Give the same records in the same order."
        )
    pooled = np.concatenate(sides)
    if loss != "other" and pooled.min() < -ROUNDING:
        raise InputError("base: holds negative values. If they are log-probabilities, negate them.")
    return pooled
