"""What a table's labels and dates show of whether its two sets are a random split."""

from collections.abc import Sequence

import numpy as np

from tailgate.auditing.comparability.blind import clearly_differ
from tailgate.auditing.comparability.check import oversampling_doubt
from tailgate.auditing.evidence import Evidence
from tailgate.membership.losses import Floats
from tailgate.membership.roc import Roc
from tailgate.membership.values import as_names

_FIX = (
    "Easier non-members would hide the risk. Split one pool at random, or give the members alone, with "
    "`references`, so that the risk is measured on them."
)
_BY_TIME = (
    f"By the column `{{}}`, members and non-members are from different times. {_FIX} If it holds the day of "
    "scoring, leave it out of the file."
)
_BY_LABEL = f"The members' labels are unlike the non-members', so the sets are no random split. {_FIX}"


def split_doubt(evidence: Evidence, targets: Sequence[Floats] | None) -> str | None:
    """Return why the sets are no random split, if they are evidently not. `targets` are a regressor's."""
    members, non_members = evidence.sizes
    if not non_members:
        return None
    # One record stands for each person, as the rest of theirs are much alike.
    rows = [np.arange(members), np.arange(non_members)]
    if evidence.people is not None:
        rows = [np.unique(as_names(side)[1], return_index=True)[1] for side in evidence.people]

    def differ(sides: Sequence[Floats]) -> bool:
        inside, outside = (np.nan_to_num(side[own]) for side, own in zip(sides, rows, strict=True))
        auc = Roc.of(members=inside, non_members=outside).auc
        return clearly_differ(max(auc, 1 - auc), members=len(inside), non_members=len(outside))

    for column in evidence.unused:
        if (periods := column.periods()) is not None and differ(np.split(periods.astype(float), [members])):
            return _BY_TIME.format(column.shown)
    if targets is not None:
        middle = np.median(np.nan_to_num(targets[0]))
        return _BY_LABEL if differ(targets) or differ([np.abs(side - middle) for side in targets]) else None
    if evidence.classes is None:
        return None
    return (
        oversampling_doubt([side[own] for side, own in zip(evidence.classes, rows, strict=True)])
        and _BY_LABEL
    )
