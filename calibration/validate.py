"""The prediction's accuracy on unseen data sets: `python -m calibration.validate [PLOT.png]`.

Every fold refits the weights and, by leaving data sets out again within the fold, the intervals.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import spearmanr

import tailgate
from benchmarks.timing import print_table
from calibration import zoo
from calibration.fit import FAMILIES, Model, fit, folds, models_of
from tailgate.membership.estimator.calibration import Calibration
from tailgate.membership.estimator.prediction import predict
from tailgate.membership.estimator.statistics import LossStatistics

FPRS = (0.001, 0.01)
LIMIT = 0.05
SUBSAMPLES = ((300, 300, 0.01), (1000, 1000, 0.01), (1000, 1000, 0.001), (10_000, 2000, 0.001))
PAPER, HINTED, BASE = "paper", "the model's own family", "family and base model"
NAMED, MISNAMED = "a named family", "each wrong family"

_BY_FAMILY = (HINTED, NAMED)


class Outcome(NamedTuple):
    family: str
    truth: float
    tpr: float
    lower: float
    upper: float


Outcomes = dict[tuple[float, str], list[Outcome]]


def held_out(models: Sequence[Model], count: int = 10) -> Outcomes:
    """Each estimator's outcome on each model, by FPR, from a calibration without the model's data set."""
    outcomes: Outcomes = defaultdict(list)
    random = np.random.default_rng(0)
    dealt = list(zip(models, folds(models, count), strict=True))
    for fold in range(count):
        calibration = fit([model for model, own in dealt if own != fold])
        for model in (model for model, own in dealt if own == fold):
            for fpr, name, predicted in _predictions(model, calibration, random):
                outcomes[fpr, name].append(
                    Outcome(model.family, max(fpr, model.setup.tpr(fpr)), *predicted[:3])
                )
    return outcomes


def _predictions(
    model: Model, calibration: Calibration, random: np.random.Generator
) -> Iterator[tuple[float, str, Sequence[Any]]]:
    losses, family = model.losses, model.family
    for fpr in (fpr for fpr in FPRS if fpr in model.rmia):
        rmia = model.rmia[fpr]
        predicted = partial(predict, losses, calibration, fpr=fpr, proved=model.proved[fpr])
        known = partial(predicted, family=family, family_is_certain=True)
        yield fpr, PAPER, predicted(method="paper")
        yield fpr, "losses alone", predicted()
        yield fpr, HINTED, known()
        yield fpr, NAMED, predicted(family=family)
        yield fpr, "family and 2 references", known(rmia=rmia, proved=max(model.proved[fpr], rmia.lower))
        if fpr == FPRS[0] and model.setup.tpr(fpr) > LIMIT:
            yield from ((fpr, MISNAMED, predicted(family=wrong)) for wrong in FAMILIES if wrong != family)
        if "record_base_loss" in (extras := model.setup.extras):
            member, loss, base = (extras[f"record_{name}"] for name in ("member", "loss", "base_loss"))
            risk = tailgate.estimate(
                members=loss[member],
                non_members=loss[~member],
                base=(base[member], base[~member]),
                fpr=fpr,
                family=family,
                calibration=calibration,
            )
            yield fpr, BASE, (risk.tpr, risk.lower, risk.upper)
    for m, n, fpr in SUBSAMPLES:
        if m <= losses.sizes[0]:
            few = LossStatistics(
                members=-random.choice(losses.roc.members, m, replace=False),
                non_members=-random.choice(losses.roc.non_members, n, replace=False),
                loss=losses.loss,
            )
            proved = few.roc.point(fpr).lower
            of_few = predict(few, calibration, fpr=fpr, family=family, family_is_certain=True, proved=proved)
            yield fpr, f"family, {m:,} and {n:,} records", of_few


HEADER = [
    "Models",
    "MAE",
    "Within 2x",
    "Spearman",
    "Covered",
    "Above",
    "Upper/lower",
    "Decided",
    "False PASS",
]


def figures(outcomes: Sequence[Outcome]) -> list[str]:
    """The columns of `HEADER`. The last two are for the rule `max: 0.05`."""
    truth, tpr, lower, upper = np.array([outcome[1:] for outcome in outcomes]).T
    return [
        str(len(truth)),
        f"{np.abs(tpr - truth).mean():.3f}",
        f"{(np.abs(np.log2(tpr / truth)) <= 1).mean():.0%}",
        f"{spearmanr(tpr, truth).statistic:.3f}",
        f"{((lower <= truth) & (truth <= upper)).mean():.1%}",
        f"{(truth > upper).mean():.1%}",
        f"{np.median(upper / lower):.1f}",
        f"{((upper <= LIMIT) | (lower > LIMIT)).mean():.0%}",
        str(((upper <= LIMIT) & (truth > LIMIT)).sum()),
    ]


def report(outcomes: Outcomes) -> None:
    for fpr in FPRS:
        print(f"FPR {fpr}\n")
        estimators = {name: found for (rate, name), found in outcomes.items() if rate == fpr}
        print_table(["Estimator", *HEADER], [[name, *figures(found)] for name, found in estimators.items()])
        rows = [
            [family, name, *figures(own)]
            for family in FAMILIES
            for name, found in estimators.items()
            if name in _BY_FAMILY and (own := [outcome for outcome in found if outcome.family == family])
        ]
        print_table(["Family", "Estimator", *HEADER], rows)


def plot(outcomes: Outcomes, path: str) -> None:
    """Predicted against measured at FPR 0.001; the band is a factor of 2."""
    figure, ends = Figure(figsize=(12, 4.3), layout="constrained"), np.array([8e-4, 1.2])
    names = (PAPER, HINTED, "family and 2 references")
    for axes, name in zip(figure.subplots(1, 3, sharey=True), names, strict=True):
        axes.fill_between(ends, ends / 2, ends * 2, color="0.92")
        for family, marker in zip(FAMILIES, "osD^vP*", strict=True):
            own = [(o.truth, o.tpr) for o in outcomes[FPRS[0], name] if o.family == family]
            axes.loglog(*zip(*own, strict=True), marker, markersize=3.5, alpha=0.7, label=family)
        axes.set(title=name, xlabel="measured TPR", xlim=ends, ylim=ends)
    figure.axes[0].set_ylabel("predicted TPR, data set held out")
    figure.axes[-1].legend(frameon=False, fontsize=8)
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    results = held_out(models_of(zoo.load()))
    report(results)
    if sys.argv[1:]:
        plot(results, sys.argv[1])
