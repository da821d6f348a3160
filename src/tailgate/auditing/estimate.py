"""Membership risk from losses."""

from typing import Any

from numpy.typing import ArrayLike

from tailgate.auditing.climb.ladder import climb
from tailgate.auditing.evidence import NOT_COMPARED, CalibrationSource, Evidence, Question
from tailgate.frameworks.protocol import Tuning
from tailgate.gate.measurement import Measurement
from tailgate.gate.policy import Scope
from tailgate.gate.risk import Family, LossKind, Method, Risk
from tailgate.membership.values import as_vector


def estimate(
    *,
    members: ArrayLike,
    non_members: ArrayLike,
    fpr: float | None = None,
    max_tpr: float | None = None,
    scope: Scope = "all",
    family: Family | None = None,
    tuning: Tuning | None = None,
    loss: LossKind = "cross_entropy",
    method: Method = "tailgate",
    base: tuple[ArrayLike, ArrayLike] | None = None,
    slices: tuple[Any, Any] | None = None,
    groups: tuple[Any, Any] | None = None,
    measurement: Measurement | None = None,
    calibration: CalibrationSource = None,
    confidence: float = 0.95,
    comparable: bool = True,
) -> Risk:
    """Predict, from a model's losses, the share of its training records that a strong attack would identify.

    The method builds on Dodd et al., https://arxiv.org/abs/2510.19773.

    Args:
        members: The model's loss on each training record, in evaluation mode. With the family
            `finetuned_language`, a record may be an array of its tokens' losses, of any length.
        non_members: Its loss on each held-out record from the same source.
        fpr: The attack's false-positive rate, from 0.0001 to 0.1. By default 0.001; without `max_tpr`, sets
            that are too small for it get 0.01 or 0.1.
        max_tpr: A limit, whose outcome is the result's `decision`.
        scope: With `all`, the limit also holds for each slice and for people. `overall` limits the average.
        family: The kind of model, which narrows the interval.
        tuning: How a language model was fine-tuned, which narrows a prediction from token losses.
        loss: `cross_entropy`, `squared`, or `other`, which is judged on ranks alone.
        method: `paper` gives the published estimator in place of Tailgate's own.
        base: The base model's, or an earlier checkpoint's, losses on the same members and non-members in
            the same order. The attack calibrated on them is reported as `measured_tpr`.
        slices, groups: The slice or class, and the person, of each member and each non-member.
        measurement: Attacks that were run on this model. Two reference models narrow the interval, and
            64 replace the prediction.
        calibration: What `tailgate calibrate` fitted, in place of the zoo's calibration.
        confidence: Of the interval.
        comparable: False when the sets are known to differ by more than membership. No rule is then decided.

    Returns:
        The risk, with its interval.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> risk = estimate(members=rng.exponential(0.4, 20_000), non_members=rng.exponential(0.6, 5_000))
    >>> risk.fpr < risk.lower < risk.tpr < risk.upper
    True
    """
    question = Question.of(
        fpr=fpr, max_tpr=max_tpr, scope=scope, method=method, calibration=calibration, confidence=confidence
    )
    evidence = Evidence(
        losses=[as_vector(members, "members"), as_vector(non_members, "non_members")],
        loss=loss,
        family=family,
        base=base,
        slices=slices,
        people=groups,
        measurement=measurement,
        comparable=comparable,
        notes=[NOT_COMPARED] if comparable else [],
        tuning=tuning,
    )
    return climb(evidence, question)
