"""Whether reference models behave like the target. Attacks that lean on unlike ones understate the risk.

If they share the target's recipe and records, the target is just one more of them. So three figures are
computed for every model, with the target's first, and the target's must not stand out.
"""

import math
from collections.abc import Callable

import numpy as np

from tailgate.membership.attacks.signals import Flags, Signals
from tailgate.membership.losses import Floats, Ints, losses_from_signals

_SAMPLE_CELLS = 1 << 21
_DEVIATIONS = 5
_SIDED_MODELS = 8  # from here on, there are enough models to treat the in and the out ones apart
_TINY = 1e-9
_MOST_GROWTH, _LEAST_GAIN = 2.5, 0.001  # the second is a share of the base's loss
_FEW, _FEWEST_MOVED = 16, 30  # records
_SEED_SHIFT = 0.5  # of the mean signal
_FAINT = 0.5  # the most that any record's signal differs from the target's
_AS_ACCURATE = 0.9  # a ratio of accuracies
_UNRELATED = 0.1  # a correlation
_SURE_SIGNAL = 10


def unlikeness(signals: Signals, is_member: Flags, *, leaks: bool, people: Ints | None = None) -> str | None:
    """Say what sets the target apart from the reference models, with the fix; None if nothing does.

    Args:
        is_member: Whether the target trained on each record. It may be true for all of them.
        leaks: Whether an attack has already shown that the signals bear on membership.
        people: Whose each record is, where a person has several.
    """
    values, member = _sample(signals, is_member, people)
    if (blank := np.flatnonzero(np.ptp(values, axis=1) == 0)).size and blank[0]:
        return (
            f"Reference model {blank[0] - 1} gives every record the same signal, as a row that was never "
            "filled in does. Train it again, or leave its pair out."
        )
    advantages = _advantages(values, member)
    if _never_retrained(values, member, advantages[1]):
        return (
            "The reference models do not depend on their halves: they give the same signals, or all favour "
            "the target's members. Train every part of each anew, with none frozen or fitted beforehand."
        )
    # A perceptron's last few updates decide which records it finds hard, so it may disagree by luck.
    may_disagree = not signals.by_user and signals.loss == "other" and _is_as_accurate(values)
    # In a nearly constant model, the luck of the intercept decides every figure but the members' lift.
    faint = signals.reproduced and nearly_agree(signals)
    problem = _difference(values, member, advantages, leaks=leaks, may_disagree=may_disagree, faint=faint)
    if problem:
        return (
            f"The reference models are unlike the target: {problem}. Check that they share its recipe, "
            "kind of signal and order of records, and that membership is true for training records."
        )
    if not signals.by_user:
        return None
    if _lifts_other_records(values[1:17], member[1:17]):
        return (
            "Each reference model lifts the signals of some records, and they are not those that it trained "
            "on. Return the signals in the order in which the records are numbered. If they are in that "
            "order, train 8 reference models or more."
        )
    if _lowers_many(values[1:17], member[1:17]):
        return (
            "Training on a record lowers the signal of many records. A signal must be the logit of the "
            "record's own class, and not that of class 1: compute it with `tailgate.signals_from_logits`."
        )
    return None


def outgrows_references(signals: Signals, base: Floats) -> bool:
    """Tell whether the target moved its members' losses from `base` far more than the references did.

    It trained on all the records and they on half, so twice as far is in order.
    """
    inside = (losses_from_signals(signals.references) * signals.membership).sum(
        axis=0
    ) / signals.models_in.clip(1)
    own, usual = base - losses_from_signals(signals.target), base - inside
    least = _LEAST_GAIN * base.mean()
    return bool(
        max(own.mean() - _MOST_GROWTH * abs(usual.mean()), own.std() - _MOST_GROWTH * usual.std()) > least
    )


def ignores_records(signals: Signals, train_on: Callable[[Ints], Floats]) -> bool:
    """Tell whether a training function gives much the same model whatever records it gets.

    If the first pair favours neither half, a model of the few hardest records must come out far from both.
    If the seed fixes the model, a smaller distance is enough. `train_on` trains with the first one's seed,
    and returns the signals.
    """
    first, second = squeezed(signals.references[:2])
    lifts = np.where(signals.membership[0], first - second, second - first)
    if lifts.mean() > _DEVIATIONS * lifts.std() / math.sqrt(len(lifts)):
        return False
    hardest = np.sort(np.argsort(first + second)[:_FEW])
    try:
        few = train_on(hardest)
    except Exception:  # it cannot train on these, so it does use them
        return False
    distance, usual = (np.abs(own - first).mean() for own in (squeezed(few), second))
    has_learnt = (second - first).std() < first.std()  # or else its seed decides more than any records do
    if distance >= usual * (2 if has_learnt else 0.01):
        return False
    return bool(distance < usual / 2 or not np.allclose(train_on(hardest), few))


def nearly_agree(signals: Signals) -> bool:
    """Tell whether every reference model gives every record nearly the target's signal."""
    return all(np.abs(signals.prepared(own) - signals.target).max() < _FAINT for own in signals.references)


def squeezed(signals: Floats) -> Floats:
    """Return signals between -1 and 1, so that a few large ones cannot rule a mean."""
    return np.tanh(signals / _SURE_SIGNAL)


def _is_as_accurate(margins: Floats) -> bool:
    """Whether the target classifies nearly as many records rightly as the worst reference model, or more."""
    own, *others = (margins > 0).mean(axis=1)
    return bool(own > _AS_ACCURATE * min(others) > 0)


def _never_retrained(values: Floats, member: Flags, advantage: float) -> bool:
    """Whether the references repeat one model, or favour the target's members far more than their own."""
    references, is_member = values[1:], member[0]
    if (member[1:] != member[1]).any() and np.ptp(references, axis=0).max() < _TINY < references.std():
        return True
    if is_member.all() or not is_member.any():
        return False
    # Halves that were drawn without regard to the target leave both of its sets in as many of them.
    usual = (references - advantage * member[1:]).mean(axis=0)
    favour, own = (row[is_member].mean() - row[~is_member].mean() for row in (usual, values[0]))
    noise = _DEVIATIONS * usual.std() * math.sqrt(1 / is_member.sum() + 1 / (~is_member).sum())
    return bool(favour > max(noise, 2 * advantage, own / 2))


def _lifts_other_records(values: Floats, member: Flags) -> bool:
    """Whether complementary pairs differ record by record, as if they memorised, yet not by their membership.

    Pairs that differ by their seeds are no further apart than other models. Pairs that differ in a few
    weights move many records together, and so their differences correlate with each other.
    """
    if len(values) < 4 or len(values) % 2 or (member[::2] == member[1::2]).any():
        return False
    values = squeezed(values)
    within, across = values[::2] - values[1::2], values - np.roll(values, 2, axis=0)
    lifts = np.where(member[::2], within, -within).mean(axis=0)
    # The lift that would set each pair so much further apart than other models.
    hidden = math.sqrt(2 * max(0.0, float(np.mean(within**2) - np.mean(across**2))))
    if lifts.mean() > 3 * lifts.std() / math.sqrt(len(lifts)) or hidden <= values.mean(axis=0).std() / 2:
        return False
    # Many records must differ, or else the correlations are near 0 by chance.
    squares = within**2 + _TINY**2
    spread = squares.sum(axis=1) ** 2 / (squares**2).sum(axis=1)
    unit = within / np.sqrt(squares.sum(axis=1, keepdims=True))
    correlations = (unit @ unit.T)[np.triu_indices(len(unit), 1)]
    return bool(spread.min() > _FEWEST_MOVED and np.mean(correlations**2) < _UNRELATED**2)


def _lowers_many(values: Floats, member: Flags) -> bool:
    """Whether the quarter of the records that half of the pairs lower most are lowered by the others too."""
    lifts = []
    for half in (np.arange(len(values)) // 2 % 2 == parity for parity in (0, 1)):
        sides = [own[half] for own in (member, ~member)]
        with np.errstate(invalid="ignore"):
            inside, outside = (np.einsum("kn,kn->n", values[half], own) / own.sum(axis=0) for own in sides)
        lifts.append(inside - outside)
    first, second = np.array(lifts)[:, ~np.isnan(lifts).any(axis=0)]
    if len(first) < 100:
        return False
    low, *_, high = np.array_split(second[np.argsort(first)], 4)
    return bool(-low.mean() > max(_DEVIATIONS * low.std() / math.sqrt(len(low)), high.mean() / 4))


def _difference(
    values: Floats,
    member: Flags,
    advantages: tuple[float, float, float],
    *,
    leaks: bool,
    may_disagree: bool,
    faint: bool,
) -> str | None:
    (own, usual, noise), models = advantages, len(values) - 1
    chance = _DEVIATIONS / math.sqrt(values.shape[1])
    if usual < -noise:
        return "they do worse on the records that they are said to have trained on"
    if member[0].all():
        lift = values[0] - values[1:].mean(axis=0)
        if not faint and lift.mean() > 1.5 * abs(usual) + noise + values[1:].std() / 2:
            return "the target fits its members far more closely than they fit theirs"
    else:
        # A record's pull on a model can fall in proportion to the size of its training set.
        ratio = member[1:].mean() / member[0].mean()
        if own > 1.5 * (max(ratio, 1) * usual + noise):
            return "the target favours its members far more than they favour theirs"
        if own < min(ratio, 1) * usual / 1.5 - noise:
            return "the target favours its members far less than they favour theirs"
    if models == 1 or faint:
        return None
    agreement = _agreements(values, member)
    # A few models narrow an estimate without settling it, so doubt about them costs little and is heeded.
    few, least = models < _SIDED_MODELS, agreement[1:].min()
    disagrees = agreement[0] < least / 2 - chance or (few and agreement[0] < min(chance, least - chance))
    if disagrees and not may_disagree:
        return "they agree on which records are hard, and the target does not"
    varied = np.ptp(np.quantile(values[0], [0.01, 0.99])) > _TINY
    unrelated = varied and np.abs(agreement).mean() < chance / 2 and abs(usual) < noise
    if unrelated and (few or not leaks):
        return "no model's signals bear on another's or on membership, as if the records had been shuffled"
    # A seed can move all of a fine-tune's signals together, and a few models cannot show by how much.
    levels = values.mean(axis=1, keepdims=True) - values[1:].mean()
    misfit = _misfits(values - levels.clip(-_SEED_SHIFT, _SEED_SHIFT) if few else values, member)
    # A target that trained on most of the records varies less than models of half do, and about another mean.
    size = np.sqrt(member[0].sum() / max(1, (~member[0]).sum())).clip(1, 3)
    margin = (1.3 + 2 / models + chance) * size
    # A stable model varies in few directions, so its distance is a matter of luck unless it is large.
    slack = values[1:].mean(axis=0).std() / 5 + 1e-3
    nearest = 0 if few else misfit[1:].min() / margin - slack
    if not nearest <= misfit[0] <= misfit[1:].max() * margin + slack:
        return "the target's signals lie much further from their mean than theirs do, or much nearer"
    return None


def _sample(signals: Signals, is_member: Flags, people: Ints | None) -> tuple[Floats, Flags]:
    """The signals and membership of random records, at most one a person, with the target's in row 0."""
    candidates = np.arange(signals.records) if people is None else np.unique(people, return_index=True)[1]
    drawn = np.random.default_rng(0).random(len(candidates))
    chosen = np.zeros(signals.records, bool)
    chosen[candidates[drawn < _SAMPLE_CELLS / (signals.models * len(candidates))]] = True
    values = np.empty((signals.models + 1, chosen.sum()))
    member, end = np.empty(values.shape, bool), 0
    values[0], member[0] = signals.target[chosen], is_member[chosen]
    for at, block, trained in signals.blocks():
        start, end = end, end + chosen[at].sum()
        for sample, table in ((values, block), (member, trained)):
            sample[1:, start:end] = table.compress(chosen[at], axis=1)
    return values, member


# The figures are computed a model at a time, which keeps their temporary arrays in the processor's cache.


def _advantages(values: Floats, member: Flags) -> tuple[float, float, float]:
    """How far training on a record lifts its signal: in the target, in the others, and by chance at most."""
    usual_signal, usual_share = values[1:].mean(axis=0), member[1:].mean(axis=0)

    def fit(model: int) -> tuple[float, float] | None:
        trained, lift = member[model] - usual_share, values[model] - usual_signal
        trained -= trained.mean()
        lift -= lift.mean()
        if not (weight := trained @ trained):
            return None
        slope = trained @ lift / weight
        return slope, np.linalg.norm(trained * (lift - slope * trained)) / weight

    own, others = fit(0), list(filter(None, map(fit, range(1, len(values)))))
    if not others:
        return 0.0, 0.0, 0.0
    slopes, errors = np.array(others).T
    own = own or (slopes.mean(), 0.0)
    sampling = math.sqrt(own[1] ** 2 + 2 * np.mean(errors**2) / len(errors))
    return own[0], slopes.mean(), _DEVIATIONS * max(sampling, slopes.std()) + _TINY


def _agreements(values: Floats, member: Flags) -> Floats:
    """Each model's mean correlation with the other reference models, once membership is taken out."""
    standard = np.empty_like(values)
    for scaled, signal, trained in zip(standard, values, member, strict=True):
        for side in filter(len, (np.flatnonzero(trained), np.flatnonzero(~trained))):
            centred = signal[side] - signal[side].mean()
            scaled[side] = centred / (math.sqrt(centred @ centred / len(side)) + _TINY)
    products = standard @ standard[1:].sum(axis=0)
    products[1:] -= np.einsum("kn,kn->k", standard[1:], standard[1:])
    others = len(values) - 1 - (np.arange(len(values)) > 0)
    return np.asarray(products / values.shape[1] / np.maximum(others, 1))


def _misfits(values: Floats, member: Flags) -> Floats:
    """Each model's mean distance from the reference models that are on its side of each record."""
    sided = len(values) > _SIDED_MODELS and not member[0].all()
    sides = (member, ~member) if sided else (np.ones_like(member),)
    distance = np.zeros(len(values))
    for side in sides:
        count = side[1:].sum(axis=0)
        usable, count = side & (count >= 2), np.maximum(count, 2)
        mean = np.einsum("kn,kn->n", values[1:], side[1:]) / count
        # A reference model is part of the mean that it is compared with, and the target is not.
        shrink = np.sqrt((count - 1) / (count + 1))
        for model, counted in enumerate(usable):
            away = np.abs(values[model] - mean) @ (counted if model else counted * shrink)
            distance[model] += away / max(np.count_nonzero(counted), 1)
    return distance
