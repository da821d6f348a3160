"""Membership risk from a model and its records."""

from typing import Any, Literal

from tailgate.auditing.columns import Column
from tailgate.auditing.evidence import CalibrationSource, Question
from tailgate.auditing.from_model import Given, audited
from tailgate.frameworks.protocol import Loss, Reading
from tailgate.gate.policy import Scope
from tailgate.gate.risk import Family, Method, Risk
from tailgate.gate.subject import Release
from tailgate.membership.tokens.extraction import USUAL_TRIES


def audit(
    model: Any,
    *,
    members: Any = None,
    non_members: Any = None,
    max_tpr: float | None = None,
    fpr: float | None = None,
    scope: Scope = "all",
    groups: Column = None,
    slices: Column = None,
    train: Any = None,
    references: int = 0,
    budget: int | None = None,
    max_seconds: float | None = None,
    release: Release = "weights",
    family: Family | None = None,
    loss: Loss = None,
    tokenizer: Any = None,
    max_length: int | None = None,
    base: Any | Literal[False] = None,
    batch_size: int | None = None,
    tries: int = USUAL_TRIES,
    method: Method = "tailgate",
    calibration: CalibrationSource = None,
    confidence: float = 0.95,
) -> Risk:
    """Find the share of a model's training records that a strong attack would identify.

    With `max_tpr` and a way to train the model again, reference models are trained until the limit is
    decided. Otherwise the risk is predicted from the losses. The model runs where it lies, in evaluation
    mode, and is left as it was found.

    Args:
        model: A scikit-learn estimator, a booster, a predict function, a torch module, a transformers model
            (also as a folder or hub name), or a transformers `Trainer`, which brings its own records.
        members: The training records, without augmentation: a pair `(x, y)`, a loader, a data set or, for
            a transformers model, texts, conversations or token ids.
        non_members: Held-out records in the same form. Without them, or if they differ from the members by
            more than membership, reference models train on halves of the members alone.
        max_tpr: A limit, whose outcome is the result's `decision`.
        scope: With `all`, the limit also holds for each class, each slice and people. `overall` limits the
            average alone.
        groups: Whose each record is: a column's name, or a pair of sequences in the order of the data sets.
        slices: Given as `groups` is. The risk of each slice is reported too.
        train: How to train again, where the model cannot say: a function `fit(records, seed)` that returns a
            new model, or a dict of settings for a torch module or a transformers model.
        references: Train exactly this many reference models.
        budget, max_seconds: The most reference models to train, and the most time to spend on them.
        release: `queries` if only the model's answers are handed out, and never its file.
        family: By default, it is inferred from the model.
        loss: For a torch module: `cross_entropy`, `squared`, or a function of outputs and labels. By
            default, it is inferred from the outputs and labels.
        tokenizer: By default, the one saved beside the model.
        max_length: The tokens to read of each text. Give the length that training cut texts to.
        base: The model before it met the members; for transformers, also a folder or hub name. A causal
            language model with a PEFT adapter is its own base, unless this is False.
        batch_size: By default, the loader's, or one that suits the size of the records.
        tries, fpr, method, calibration, confidence: As for `estimate`.

    Returns:
        The risk. Its `basis` says whether it was measured or predicted.

    >>> from sklearn.datasets import make_classification
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> x, y = make_classification(4000, flip_y=0.2, random_state=0)
    >>> forest = RandomForestClassifier(20, random_state=0).fit(x[:2000], y[:2000])
    >>> risk = audit(forest, members=(x[:2000], y[:2000]), non_members=(x[2000:], y[2000:]), max_tpr=0.01)
    >>> risk.decision, risk.basis
    ('FAIL', 'measured')
    """
    question = Question.of(
        fpr=fpr,
        max_tpr=max_tpr,
        scope=scope,
        references=references,
        budget=budget,
        max_seconds=max_seconds,
        release=release,
        tries=tries,
        method=method,
        calibration=calibration,
        confidence=confidence,
    )
    reading = Reading(loss=loss, tokenizer=tokenizer, max_length=max_length, batch_size=batch_size)
    given = Given(
        model,
        members,
        non_members,
        reading,
        groups=groups,
        slices=slices,
        base=base,
        train=train,
        family=family,
    )
    return audited(given, question)
