"""Membership risk from a model and its two sets."""

import os
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from tailgate.auditing.columns import Column, per_record
from tailgate.auditing.comparability.check import comparability
from tailgate.auditing.estimate import estimate
from tailgate.errors import InputError
from tailgate.frameworks.protocol import Loss, Scores, Sets, select
from tailgate.frameworks.registry import sets_for
from tailgate.frameworks.sklearn.estimators import estimator_signals
from tailgate.frameworks.sklearn.tables import Tables
from tailgate.gate.measurement import Measurement
from tailgate.gate.risk import Family, Method, Risk
from tailgate.membership.attacks import attack_result, measure
from tailgate.membership.estimator.calibration import Calibration
from tailgate.membership.losses import Ints
from tailgate.runtime.progress import progress


def audit(
    model: Any,
    *,
    members: Any,
    non_members: Any,
    fpr: float | None = None,
    family: Family | None = None,
    loss: Loss = None,
    tokenizer: Any = None,
    max_length: int | None = None,
    base: Any | Literal[False] = None,
    groups: Column = None,
    slices: Column = None,
    references: int = 0,
    batch_size: int | None = None,
    method: Method = "tailgate",
    calibration: Calibration | str | os.PathLike[str] | None = None,
    confidence: float = 0.95,
) -> Risk:
    """The share of a model's training records that a strong attack would identify.

    The model runs where it lies, in evaluation mode, and is left as it was found. Records that are on both
    sides are left out and counted in `notes`. If the two sets can be told apart without the model, the
    result is not `comparable`, and no rule is decided on it.

    Args:
        model: A torch module, a scikit-learn estimator or pipeline, or a transformers model; the last also
            as a folder or hub name.
        members: The training records, without augmentation: a pair `(x, y)`, a loader, a data set or, for
            a transformers model, texts, conversations or token ids.
        non_members: Held-out records from the same source, in the same form.
        family: By default, it is inferred from the model.
        loss: For a torch module: `cross_entropy`, `squared`, or a function of outputs and labels. By
            default, it is inferred from the outputs and labels.
        tokenizer: By default, the one saved beside the model.
        max_length: The tokens to read of each text. Give the length that training cut texts to.
        base: The model before it met the members; for transformers, also a folder or hub name. A causal
            language model with a PEFT adapter is its own base, unless this is False.
        groups: Whose each record is: a column's name, or a pair of sequences in the order of the data sets.
            Groups that are on both sides are left out.
        slices: Given as `groups` is. The risk of each slice is reported too.
        references: For a scikit-learn estimator, how many reference models to train. 2 narrow the
            interval, and 64 measure the risk rather than predict it.
        batch_size: By default, the loader's, or one that suits the size of the records.
        fpr, method, calibration, confidence: As for `estimate`.

    >>> from sklearn.datasets import make_classification
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> x, y = make_classification(2000, flip_y=0.2, random_state=0)
    >>> forest = RandomForestClassifier(20, random_state=0).fit(x[:1000], y[:1000])
    >>> risk = audit(forest, members=(x[:1000], y[:1000]), non_members=(x[1000:], y[1000:]))
    >>> risk.family, risk.comparable, risk.lower > risk.fpr
    ('forest', True, True)
    """
    beside = [column for column in (groups, slices) if isinstance(column, str)]
    sets = sets_for(
        model,
        (members, non_members),
        loss=loss,
        tokenizer=tokenizer,
        max_length=max_length,
        batch_size=batch_size,
        beside=beside,
    )
    model = sets.model
    with sets.undisturbed():
        by_group, by_slice = per_record(sets, groups, "groups"), per_record(sets, slices, "slices")
    if references and not isinstance(sets, Tables):
        raise InputError(
            "references: only a scikit-learn estimator can be trained again from the model alone. "
            "Give a training function to `tailgate.train_references`."
        )
    scores = _scores(sets, model, "Losses", attacks=True)
    found = comparability(sets.surveys(), by_group)
    scores = scores._replace(
        losses=select(scores.losses, found.rows),
        attacks={n: select(s, found.rows) for n, s in scores.attacks.items()},
    )
    based = sets.base_scores(base, lambda records: None)
    notes = based.notes if based else []
    if family is None and not (calibration and getattr(calibration, "loss", True)):
        family = sets.family(model)  # a user's own calibration brings its family with it
        family = "finetuned_language" if family == "language" and based else family

    def assess(measurement: Measurement | None) -> Risk:
        return estimate(
            members=scores.losses[0],
            non_members=scores.losses[1],
            fpr=fpr,
            family=family,
            loss=scores.kind,
            method=method,
            base=select(based.losses, found.rows) if based else None,
            slices=select(by_slice, found.rows) if by_slice else None,
            measurement=measurement,
            calibration=calibration,
            confidence=confidence,
            comparable=found.comparable,
        )

    # The first assessment settles the FPR, and refuses bad options before any reference model is trained.
    risk = assess(None)
    if references and isinstance(sets, Tables):
        risk = assess(_with_references(sets, model, found.rows, references, risk))
    elif scores.attacks:
        risk = assess(_without_references(scores, risk))
    return found.noted(risk, [*scores.notes, *notes])


def _scores(sets: Sets, model: Any, label: str, *, attacks: bool = False) -> Scores:
    total = None if None in sets.sizes else sum(size or 0 for size in sets.sizes)
    with progress(label, total) as advance:
        return sets.scores(model, advance, attacks=attacks)


def _without_references(scores: Scores, risk: Risk) -> Measurement:
    attacks = [
        attack_result(
            name,
            members=members,
            non_members=non_members,
            fprs=[risk.fpr],
            confidence=risk.confidence,
            among=len(scores.attacks),
        )
        for name, (members, non_members) in scores.attacks.items()
    ]
    return Measurement(references=0, conclusive=False, attacks=attacks)


def _with_references(sets: Tables, model: Any, rows: Sequence[Ints], models: int, risk: Risk) -> Measurement:
    from tailgate.auditing.reference_models import train_references

    x, y = sets.pool(rows)
    try:
        trained = train_references(model, x=x, y=y, models=models)
    except InputError:
        raise
    except (ValueError, TypeError) as error:  # their texts can quote a cell
        raise InputError(
            f"references: `fit(x, y)` raised {type(error).__name__} on half of the records. If it needs more "
            "arguments, as early stopping does, give a training function to `tailgate.train_references`."
        ) from None
    return measure(
        target=estimator_signals(model, x, y),
        is_member=np.arange(len(y)) < len(rows[0]),
        references=trained.signal,
        membership=trained.member,
        fprs=[risk.fpr],
        loss=risk.loss,
        confidence=risk.confidence,
    )
