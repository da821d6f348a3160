"""The same figures for each group of records."""

from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec.structs import replace

from tailgate.errors import InputError
from tailgate.gate.risk import Risk
from tailgate.membership.estimator.statistics import LossStatistics
from tailgate.membership.losses import Floats
from tailgate.membership.roc import allowed
from tailgate.membership.values import as_names


def with_slices(
    risk: Risk,
    losses: tuple[Floats, Floats],
    labels: tuple[Any, Any],
    assess: Callable[[LossStatistics], Risk],
) -> Risk:
    """`risk` with each slice that can resolve its FPR, and a note of how many cannot."""
    inside, outside = (_grouped(side, own) for side, own in zip(losses, labels, strict=True))
    slices = {
        name: assess(LossStatistics(members=members, non_members=outside[name], loss=risk.loss))
        for name, members in inside.items()
        if allowed(risk.fpr, min(len(members), len(outside.get(name, ()))))
    }
    notes, groups = risk.notes, len(inside.keys() | outside.keys())
    if small := groups - len(slices):
        needed = f"the {1 / risk.fpr:,.0f} records a side that FPR {risk.fpr:g} needs"
        notes = [*notes, f"{small:,} of {groups:,} slices are not shown, having fewer than {needed}."]
    return replace(risk, slices=slices, notes=notes)


def _grouped(losses: Floats, labels: Any) -> dict[str, Floats]:
    names, codes = as_names(labels)
    if len(codes) != len(losses):
        raise InputError(
            f"slices: {len(codes):,} labels do not fit {len(losses):,} losses. Give one for each."
        )
    groups = np.split(losses[np.argsort(codes)], np.bincount(codes).cumsum()[:-1])
    return dict(zip(names, groups, strict=True))
