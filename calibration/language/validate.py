"""The accuracy for language models, leaving each data set out: `python -m calibration.language.validate`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.timing import print_table
from calibration.language import zoo
from calibration.language.fit import draws, fit, samples_of
from tailgate.membership.estimator.calibration import shipped
from tailgate.membership.estimator.prediction import predict
from tailgate.membership.estimator.statistics import LossStatistics
from tailgate.membership.roc import USUAL_FPRS, Roc
from tailgate.membership.tokens.attacks import token_attacks
from tailgate.membership.tokens.laws import Laws
from tailgate.membership.tokens.prediction import predict_from_tokens
from tailgate.membership.tokens.references import RUNGS, measured_from_references

LIMIT = 0.1
IN_VIEW = 7  # the recipes of recipes.jsonl that had been trained when the features were chosen
PAPER, PAIR = "the paper's method", "2 references"


class Outcome(NamedTuple):
    setup: zoo.Setup
    tpr: float
    lower: float
    upper: float


def held_out(
    setups: Sequence[zoo.Setup], fprs: Sequence[float] = USUAL_FPRS
) -> dict[tuple[float, str], list[Outcome]]:
    """Return the outcomes by FPR and evidence, each from laws that were fitted without its data set."""
    samples, outcomes = samples_of(setups), defaultdict(list)
    laws = {data: fit(samples, without=data) for data in {own.recipe.data for own in setups}}
    for setup in setups:
        for fpr in (fpr for fpr in fprs if fpr in setup.tpr):
            for evidence, *figures in _figures(setup, fpr, laws[setup.recipe.data]):
                outcomes[fpr, evidence].append(Outcome(setup, *figures))
    return outcomes


def _figures(setup: zoo.Setup, fpr: float, laws: Laws) -> Iterator[tuple[str, float, float, float]]:
    losses = LossStatistics(
        members=setup.tokens[0].losses, non_members=setup.tokens[1].losses, loss="cross_entropy"
    )
    yield PAPER, *predict(losses, shipped(), fpr=fpr, method="paper")[:3]
    for evidence, tuning in (("token scores", None), ("token scores and the kind", setup.recipe.tuning)):
        found = predict_from_tokens(setup.tokens, setup.base_tokens, fpr=fpr, tuning=tuning, laws=laws)
        yield evidence, found.tpr, found.lower, 1.0 if found.doubt else found.upper
    for rung in RUNGS:
        for target, rows in draws(setup, rung):
            models = setup.signal[target], setup.member[target], setup.signal[rows], setup.member[rows]
            metric = measured_from_references(*models, lengths=setup.lengths, fpr=fpr, laws=laws)
            yield f"{rung} references", metric.estimate, metric.lower, metric.upper
            if rung == 2:
                models = models[0], np.ones_like(models[1]), *models[2:]
                metric = measured_from_references(*models, lengths=setup.lengths, fpr=fpr, laws=laws)
                yield "2 references, no held-out set", metric.estimate, metric.lower, metric.upper


def summary(outcomes: Sequence[Outcome], fpr: float) -> dict[str, float]:
    truth = np.array([own.setup.tpr[fpr] for own in outcomes])
    tpr, lower, upper = np.array([own[1:] for own in outcomes]).T
    return {
        "Set-ups": len({own.setup.name for own in outcomes}),
        "Mean error": np.abs(tpr - truth).mean(),
        "Covers": np.mean((lower <= truth) & (truth <= upper)),
        "Upper/lower": np.median(upper / lower),
        "Decided": np.mean((upper <= LIMIT) | (lower > LIMIT)),
        "Wrong passes": np.sum((upper <= LIMIT) & (truth > LIMIT)),
        "Wrong fails": np.sum((lower > LIMIT) & (truth <= LIMIT)),
    }


def attack_shares(
    setups: Sequence[zoo.Setup], pair: Sequence[Outcome], fpr: float = 0.01
) -> dict[str, float]:
    """Return the median share of the truth that each attack reaches on the risky set-ups."""
    shares = defaultdict(list)
    for setup in (own for own in setups if own.tpr[fpr] > LIMIT):
        members, non_members = map(token_attacks, setup.tokens, setup.base_tokens)
        for name in members:
            tpr = Roc.of(members=members[name], non_members=non_members[name]).tpr(fpr)
            shares[name].append(tpr / setup.tpr[fpr])
        shares[PAIR].append(next(own.tpr for own in pair if own.setup is setup) / setup.tpr[fpr])
    return {name: float(np.median(values)) for name, values in shares.items()}


if __name__ == "__main__":
    setups = zoo.load()
    found = held_out(setups)
    later = {recipe.name for recipe in zoo.recipes()[IN_VIEW:]}
    selections = {
        "All set-ups": lambda recipe: True,
        "Pools of 2,000": lambda recipe: recipe.pool >= 2000,
        "Trained after the features were chosen": lambda recipe: recipe.name in later,
    }
    for number, (title, selects) in enumerate(selections.items()):
        rows = {
            key: summary(some, key[0])
            for key, outcomes in sorted(found.items(), key=lambda item: item[0][0])
            if (some := [own for own in outcomes if selects(own.setup.recipe)])
            if not number or key[0] == 0.01
        }
        header = [f"{title}: FPR", "Evidence", *next(iter(rows.values()))]
        print_table(
            header, [[*key, *(f"{value:.3g}" for value in row.values())] for key, row in rows.items()]
        )
    shares = attack_shares(setups, found[0.01, PAIR])
    print_table(
        ["Attack", "Median share of the truth"], [[name, f"{share:.2f}"] for name, share in shares.items()]
    )
