"""Refusing losses that were evidently handed over by mistake, since most such mistakes would pass."""

import math

import numpy as np

from tailgate.errors import InputError
from tailgate.membership.estimator.features import Features
from tailgate.membership.estimator.statistics import LossStatistics
from tailgate.membership.losses import ROUNDING, Floats, signals_from_losses
from tailgate.membership.roc import Roc

_SIGNIFICANT = 4.0  # standard errors: chance gets this far about once in 30,000 tries
_LARGE = 0.05  # standard deviations
_NO_ERROR = 1e-20  # a squared error that is rounding alone
_PROBES = 1000
_WRONG, _RIGHT, _MANY = 5.0, 0.1, 0.15  # two losses, and a share of the members
_CLEAR_GAP = 3.0  # standard errors
_KS_SIGNIFICANT, _KS_LARGE = 2.3, 0.05  # the first is as rare by chance as `_SIGNIFICANT`
_SAME_LOSS = 1e-4
_UNSURE = 1.2  # in logits; a trained model of many classes that is right half the time spreads wider
_SYMMETRIC = 0.06  # a Kolmogorov-Smirnov distance: two standard errors of a share, in `_PROBES` records

_OWN_LABELS = (
    "The model is often unsure of the non-members and hardly ever wrong, as if the labels were its own "
    "predictions. Use the true labels, or give `tailgate.audit` the model and `max_tpr`, so that it measures "
    "the risk."
)


def refuse_mistakes(losses: LossStatistics, *, comparable: bool = True) -> None:
    """Raise an InputError for log-probabilities, the same data twice, or comparable sets swapped."""
    _refuse_negative(losses)
    _refuse_same_data(losses)
    if comparable:
        _refuse_reversal(losses)


def suspected_mistake(losses: LossStatistics, features: Features, *, held_out_is_certain: bool) -> str | None:
    """Why these may not be one model's losses on members and non-members, with the fix; else None."""
    sides = losses.roc.members, losses.roc.non_members
    probes = [np.nan_to_num(side[:: 1 + len(side) // _PROBES], posinf=0, neginf=0) for side in sides]
    check = "Check that they are each record's own loss, at full precision."
    if all(side[0] == side[-1] for side in sides):
        return f"All the losses of a set are equal, so they show nothing. {check}"
    if any(values.any() and (values == values.round()).all() for values in probes):
        return f"The losses are whole numbers, like class labels, row numbers or rounded values. {check}"
    sure_and_wrong, sure_and_right = (-sides[0] > _WRONG).mean(), (-sides[0] < _RIGHT).mean()
    if losses.loss == "cross_entropy" and min(sure_and_wrong, sure_and_right) > _MANY:
        return f"The model is sure of a wrong class for many members, as if the labels were shuffled. {check}"
    if held_out_is_certain:
        return None
    if features.clarity >= _CLEAR_GAP:
        counts = (_errors(-sides[1], sure) for sure in (0.7, 0.9) if losses.loss == "cross_entropy")
        is_never_wrong = any(errors + 1 < implied / 30 for errors, implied in counts)
        return _OWN_LABELS if is_never_wrong else None
    if losses.loss == "cross_entropy" and _is_coin_toss(probes[0]):
        return (
            "The model is wrong about its members as often and as surely as it is right, so it may be "
            "untrained. Score the checkpoint that you release, with each record's own label."
        )
    exact = losses.loss == "squared" and -sides[1][len(sides[1]) // 10] < _NO_ERROR
    errors, implied = _errors(-sides[1], 0.7)
    if exact or (losses.loss == "cross_entropy" and errors <= implied / 5):
        return (
            "The model makes fewer errors on the non-members than new records would cause: it may have "
            "trained on both sets, or be underconfident. Give records that it never saw, or give "
            "`tailgate.audit` the model and `max_tpr`, so that it measures the risk."
        )
    return None


def unexplained_difference(losses: LossStatistics, records_each: float) -> str | None:
    """Say so if the two sets' losses clearly differ, but not by the gap that a prediction rests on."""
    m, n = losses.sizes
    least = max(_KS_LARGE, _KS_SIGNIFICANT * math.sqrt(records_each * (1 / m + 1 / n)))
    differ = losses.roc.ks_distance > least or (records_each == 1 and _take_other_values(losses))
    if not differ or Features.of(losses).clarity >= _CLEAR_GAP:
        return None
    return (
        "The members' losses are distributed unlike the non-members' without being lower on average, which "
        "no prediction covers. Score both sets alike, never out of bag, and give `groups` if people have "
        "several records."
    )


def _is_coin_toss(scores: Floats) -> bool:
    """Whether these negated losses are no better than a coin's, and alike with the labels flipped."""
    if -scores.mean() < math.log(2):
        return False
    signals = signals_from_losses(-scores)
    mirrored = Roc.of(members=signals, non_members=-signals)
    return bool(signals.std() < _UNSURE) and mirrored.ks_distance < _SYMMETRIC


def _take_other_values(losses: LossStatistics) -> bool:
    """Whether the non-members' losses have few values, as counted votes do, and most members' have others."""
    members, others = (
        side[:: 1 + len(side) // (10 * _PROBES)] for side in (losses.roc.members, losses.roc.non_members)
    )
    if (_occurrences(others, others) == 1).mean() > 0.1:
        return False
    near = np.searchsorted(others, members + _SAME_LOSS, "right") > np.searchsorted(
        others, members - _SAME_LOSS
    )
    return bool(near.mean() < 0.5)


def _errors(losses: Floats, sure: float) -> tuple[int, float]:
    """Count the clear errors, and those of a calibrated model: (1 - p) / p for each record with p > sure."""
    implied = np.expm1(losses[losses < -math.log(sure)]).sum()
    return int(np.count_nonzero(losses > -math.log(1 - sure))), float(implied)


def _refuse_negative(losses: LossStatistics) -> None:
    if losses.loss == "other":
        return
    rounding = ROUNDING if losses.loss == "cross_entropy" else 0
    for name, scores in (("members", losses.roc.members), ("non_members", losses.roc.non_members)):
        if negative := len(scores) - int(np.searchsorted(scores, rounding, "right")):
            raise InputError(
                f"{name}: {negative:,} of {len(scores):,} values are negative, which a {losses.loss} loss "
                "never is. If they are log-probabilities, negate them; if logits, give them with their "
                "labels; if another kind of loss, set `loss` to `other`."
            )


def _refuse_same_data(losses: LossStatistics) -> None:
    small, large = sorted((losses.roc.members, losses.roc.non_members), key=len)
    ranks = np.arange(1, len(small) - 1, max(1, len(small) // _PROBES))
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.diff(small[ranks + np.arange(-1, 2)[:, None]], axis=0)
    # Evenly spaced values, such as quantiles, coincide without being the same records.
    probes = small[ranks[steps.max(axis=0) / 3 > steps.min(axis=0)]]
    # However coarsely losses are rounded, chance makes at most 1/e of them occur just once in each set.
    shared = ((_occurrences(small, probes) == 1) & (_occurrences(large, probes) == 1)).sum()
    if _are_copies(small, large) or shared > max(50, len(probes) / 2):
        raise InputError(
            "members and non_members hold the same losses, so the same records were given twice. "
            "Give the losses of the training set, and of records that the model never trained on."
        )


def _are_copies(first: Floats, second: Floats) -> bool:
    """Whether two sorted sets differ by rounding at most, as two passes over the same records do."""
    n = len(first)
    if n != len(second) or first[0] == first[-1]:
        return False
    # Two samples of one distribution lie about spread / sqrt(n) apart, and further in the tails.
    spread = float(first[3 * n // 4]) - float(first[n // 4])
    rounding = spread / math.sqrt(n) / 100 if math.isfinite(spread) else 0
    with np.errstate(over="ignore"):
        steps = (1 + n // _PROBES, 1)  # the quick look nearly always settles it
        return all(np.allclose(first[::step], second[::step], rtol=0, atol=rounding) for step in steps)


def _occurrences(ascending: Floats, values: Floats) -> np.ndarray:
    return np.searchsorted(ascending, values, "right") - np.searchsorted(ascending, values)


def _refuse_reversal(losses: LossStatistics) -> None:
    m, n = losses.sizes
    auc = losses.roc.auc
    reversal = (0.5 - auc) * math.sqrt(12)  # in standard deviations of the ranks
    if losses.loss != "other":
        # A model can fit its hardest records alone, which moves the mean and leaves the AUC near 0.5.
        members, non_members = losses.capped_moments
        spread = max(members.deviation, non_members.deviation)
        reversal = max(reversal, (members.mean - non_members.mean) / spread)
    if reversal > max(_LARGE, _SIGNIFICANT * math.sqrt(1 / m + 1 / n)):
        raise InputError(
            "members have clearly higher losses than non_members, by rank or in the mean, so the two look "
            "swapped: members are the training set. If they are not, check that these are losses (lower is "
            "a better fit), computed in evaluation mode and without augmentation."
        )
