"""Attacks that use the base model, or an earlier checkpoint, as a reference that costs no training."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from tailgate.errors import InputError
from tailgate.gate.risk import LossKind
from tailgate.membership.losses import ROUNDING, Floats, signals_from_losses
from tailgate.membership.roc import Roc
from tailgate.membership.values import as_vector


def base_attacks(losses: Sequence[Floats], base: Any, loss: LossKind) -> dict[str, list[Floats]]:
    """Return each set's scores under the attacks that compare a record's loss with the base model's."""
    target, reference = np.concatenate(losses), _pooled(base, losses, loss)

    def lift(kind: LossKind) -> Floats:
        return signals_from_losses(target, kind) - signals_from_losses(reference, kind)

    scores = {"base": lift(loss)}
    if loss == "cross_entropy":  # a squared error's signal is its logarithm, which gives the losses' ratio
        scores["base_ratio"] = lift("squared")
    return {name: np.split(own, [len(losses[0])]) for name, own in (scores | {"loss": -target}).items()}


def tells_members(base: Sequence[Floats]) -> bool:
    """Tell whether a base model's own losses already set the members apart from the non-members."""
    roc = Roc.of(members=-base[0], non_members=-base[1])
    return roc.auc > 0.5 + max(0.02, 4 * roc.auc_error)


def _pooled(base: Any, losses: Sequence[Floats], loss: LossKind) -> Floats:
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
