"""Membership risk from losses."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from numpy.typing import ArrayLike

from tailgate.auditing.climb.ladder import climb
from tailgate.auditing.evidence import NOT_COMPARED, CalibrationSource, Evidence, Question
from tailgate.frameworks.protocol import NAMES
from tailgate.gate.measurement import Measurement
from tailgate.gate.policy import Scope
from tailgate.gate.risk import Family, LossKind, Method, Risk
from tailgate.membership.tokens.extraction import USUAL_TRIES
from tailgate.membership.tokens.prediction import Tuning
from tailgate.membership.tokens.scores import TokenScores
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
    tries: int = USUAL_TRIES,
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
        tries: With token losses, how many samples the result's `extraction` allows.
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
        fpr=fpr,
        max_tpr=max_tpr,
        scope=scope,
        tries=tries,
        method=method,
        calibration=calibration,
        confidence=confidence,
    )
    sides, tokens, base_tokens = (members, non_members), None, None
    if family == "finetuned_language" and _holds_tokens(members):
        tokens = list(map(TokenScores.from_losses, sides, NAMES))
        sides = tokens[0].losses, tokens[1].losses
        if isinstance(base, Sequence) and len(base) == 2 and _holds_tokens(base[0]):
            base_tokens = [TokenScores.from_losses(side, "base") for side in base]
            base = base_tokens[0].losses, base_tokens[1].losses
    evidence = Evidence(
        losses=list(map(as_vector, sides, NAMES)),
        tokens=tokens,
        base_tokens=base_tokens,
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


def _holds_tokens(records: Any) -> bool:
    """Whether each record is an array of losses. A column of single losses is not."""
    first = list(islice(records, 100)) if isinstance(records, Iterable) else []
    return any(hasattr(own, "__len__") and getattr(own, "ndim", 1) and len(own) > 1 for own in first)
