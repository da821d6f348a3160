"""From a scores file to a report."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from tailgate.auditing.climb.ladder import climb
from tailgate.auditing.evidence import Evidence, Question, ReferenceModels, members_first
from tailgate.auditing.scores.at_risk import write_at_risk
from tailgate.auditing.scores.file import Scores, scores_in
from tailgate.errors import InputError
from tailgate.files.arrays import read_arrays
from tailgate.files.opening import file_digest
from tailgate.gate.measurement import Measurement
from tailgate.gate.report import Report
from tailgate.membership.attacks.epsilon import USUAL_DELTA
from tailgate.membership.attacks.suite import Suite
from tailgate.membership.attacks.traces import lt_iqr
from tailgate.membership.losses import Floats, losses_from_signals

_TOO_FEW = "Any FPR below {:g}, the lowest usual one that so few members and non-members can resolve."


def attack_file(
    path: str | os.PathLike[str],
    *,
    fpr: float | None = None,
    references: int | None = None,
    target: int | None = None,
    confidence: float = 0.95,
    delta: float = USUAL_DELTA,
    at_risk: str | os.PathLike[str] | None = None,
    top: int = 100,
) -> Report:
    """Run every attack on a scores file, as `tailgate attack` does. The report is not yet judged.

    Args:
        fpr: The FPR of the report's metrics; by default the lowest usual one that the records resolve.
            Each attack's points begin with it, and go on with the usual ones above it.
        references: Use only the first so many reference models.
        target: In a file that stacks all the models, the row to attack; 0 by default.
        confidence, delta: As for `measure`.
        at_risk: Where to write, as CSV that only its owner can read, the `top` members most at risk.
    """
    path = Path(path)
    if top < 1:
        raise InputError(f"top must be 1 or more, but it is {top}.")
    if fpr is not None and not 0 < fpr < 1:
        raise InputError(f"the FPR must lie between 0 and 1 (0.001 for 0.1%), but it is {fpr}.")
    if at_risk is not None and Path(at_risk).resolve() == path.resolve():
        raise InputError(f"{at_risk}: is the scores file itself. Give the list of records another path.")
    question = Question.of(fpr=fpr, confidence=confidence, delta=delta, predicting=False)
    arrays = read_arrays(path, memory_map=True)
    try:
        scores = scores_in(arrays, target=target, references=references)
        risk = climb(_evidence(scores), question)
        traced = {} if scores.traces is None else {"lt_iqr": lt_iqr(scores.traces)}
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if at_risk is not None:
        assert risk.measurement
        columns = _rankings(Suite(scores.signals, scores.is_member), risk.measurement, traced)
        write_at_risk(Path(at_risk), scores=columns, is_member=scores.is_member, ids=scores.ids, top=top)
    return Report(
        name=path.stem,
        metrics=risk.metrics(),
        confidence=confidence,
        measurement=risk.measurement,
        not_checked=[_TOO_FEW.format(risk.fpr)] if risk.fpr_loosened else [],
        inputs={str(path): file_digest(path)},
    )


def _evidence(scores: Scores) -> Evidence:
    signals, is_member = scores.signals, scores.is_member
    losses = losses_from_signals(signals.target, signals.loss)
    references = ReferenceModels(lambda models: signals, members_first(is_member), stored=signals.models)

    def sides(values: Any) -> Any:
        return None if values is None else [values[is_member], values[~is_member]]

    return Evidence(
        sides(losses),
        loss=signals.loss,
        classes=sides(scores.classes),
        people=sides(scores.groups),
        lengths=None if scores.lengths is None else np.concatenate(sides(scores.lengths)),
        references=references,
    )


def _rankings(suite: Suite, measurement: Measurement, traced: dict[str, Floats]) -> dict[str, Floats]:
    """The scores to list records by, best first. A low loss alone marks easy records, not exposed ones."""
    best = max(measurement.attacks, key=lambda attack: (attack.name != "loss", attack.points[0].tpr)).name
    score, scorable = suite.attacks[best]
    # A member that could not be scored might be the most exposed of all.
    attacked = {best: np.where(scorable, score(), np.inf)}
    return traced | attacked if best == "loss" else attacked | traced
