"""Features that were computed from the members' labels before training, as by target encoding."""

import math

import numpy as np
from numpy.typing import NDArray

from tailgate.auditing.comparability.blind import blind_auc, clearly_differ
from tailgate.membership.losses import Floats

_DEVIATIONS = 5
_NEARLY_1 = 0.9  # correlations are compared by Fisher's z, which would stretch higher ones too far
_PILE = 0.1  # of the non-members


def has_encoded_labels(cells: Floats, is_member: NDArray[np.bool_]) -> bool:
    """Tell whether a column looks like the members' mean label in each category, or a model of them.

    Such a column follows the label, which is the last of `cells`, among members far more than among others.
    Many others also have one filler in it, for the categories that no member had. An earlier model's
    probabilities have no filler, but the sets differ in nothing else, as they would after a split by time.
    """
    inside, outside = cells[is_member], cells[~is_member]
    noise = _DEVIATIONS * math.sqrt(1 / len(inside) + 1 / len(outside))
    own, usual = _correlations(inside), _correlations(outside)
    closer = np.flatnonzero(
        np.arctanh(own.clip(max=_NEARLY_1)) > np.arctanh(usual.clip(max=_NEARLY_1)) + noise
    )
    if any(_has_filler(inside[:, at], outside[:, at]) for at in closer if own[at] > 2 * usual[at]):
        return True
    if not (len(closer) and own.argmax() in closer and (np.abs(cells[:, own.argmax()] - 0.5) <= 0.5).all()):
        return False
    auc = blind_auc(np.delete(cells, closer, axis=1), [np.empty(0, np.int64)] * len(cells), is_member)
    return not clearly_differ(auc, members=len(inside), non_members=len(outside))


def _correlations(cells: Floats) -> Floats:
    """The size of each feature's rank correlation with the label."""
    from scipy.stats import rankdata  # slow to import, and seldom needed

    ranks = rankdata(np.nan_to_num(cells, nan=-np.inf), axis=0) - (len(cells) + 1) / 2
    ranks /= np.linalg.norm(ranks, axis=0).clip(min=1e-9)
    return np.asarray(np.abs(ranks[:, -1] @ ranks[:, :-1]))


def _has_filler(inside: Floats, outside: Floats) -> bool:
    """Whether non-members pile up on NaN, or on one value in the members' range, unlike a later date."""
    values, counts = np.unique(outside, return_counts=True)
    values, counts = values[counts > _PILE * len(outside)], counts[counts > _PILE * len(outside)]
    shares = np.array([np.isclose(inside, value, equal_nan=True).mean() for value in values])
    within = ~((values < np.nanmin(inside)) | (values > np.nanmax(inside)))
    return bool((within & (counts / len(outside) > shares + _PILE)).any()) and len(np.unique(inside)) > 2
