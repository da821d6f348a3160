"""Membership risk from losses."""

import os
from typing import get_args

from msgspec.structs import replace
from numpy.typing import ArrayLike

from tailgate.auditing.slices import with_slices
from tailgate.errors import InputError, unknown
from tailgate.gate.intervals import check_confidence
from tailgate.gate.measurement import CONCLUSIVE_REFERENCES, Measurement, OperatingPoint
from tailgate.gate.risk import Family, LossKind, Method, Risk
from tailgate.membership.attacks.base_model import with_base_attacks
from tailgate.membership.estimator.calibration import Calibration, law_key, shipped
from tailgate.membership.estimator.mistakes import refuse_mistakes
from tailgate.membership.estimator.prediction import predict
from tailgate.membership.estimator.statistics import LossStatistics
from tailgate.membership.roc import USUAL_FPRS, resolvable_fpr
from tailgate.membership.values import as_vector

LOWEST_FPR, HIGHEST_FPR = 0.0001, 0.1


def estimate(
    *,
    members: ArrayLike,
    non_members: ArrayLike,
    fpr: float | None = None,
    family: Family | None = None,
    loss: LossKind = "cross_entropy",
    method: Method = "tailgate",
    base: tuple[ArrayLike, ArrayLike] | None = None,
    slices: tuple[ArrayLike, ArrayLike] | None = None,
    measurement: Measurement | None = None,
    calibration: Calibration | str | os.PathLike[str] | None = None,
    confidence: float = 0.95,
    comparable: bool = True,
) -> Risk:
    """The share of a model's training records that a strong attack would identify, from its losses.

    Args:
        members: The model's loss on each training record, in evaluation mode.
        non_members: Its loss on each held-out record from the same source.
        fpr: The attack's false-positive rate, from 0.0001 to 0.1. By default, the lowest of 0.001, 0.01
            and 0.1 that the number of records supports.
        family: The kind of model, which narrows the interval.
        loss: `cross_entropy`, `squared`, or `other`, which is judged on ranks alone.
        method: `paper` gives the published estimator in place of Tailgate's own.
        base: The base model's, or an earlier checkpoint's, losses on the same members and non-members in
            the same order. The attack calibrated on them is reported as `measured_tpr`.
        slices: A group or class for each member and each non-member.
        measurement: Attacks that were run on this model. Two reference models narrow the interval, and
            64 replace the prediction.
        calibration: What `tailgate calibrate` fitted, in place of the zoo's calibration.
        confidence: Of the interval.
        comparable: False when the sets are known to differ by more than membership. No rule is then decided.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> risk = estimate(members=rng.exponential(0.4, 20_000), non_members=rng.exponential(0.6, 5_000))
    >>> risk.fpr < risk.lower < risk.tpr < risk.upper
    True
    """
    fitted = _calibration(calibration)
    family = family or fitted.family
    fpr, confidence = None if fpr is None else _number(fpr, "fpr"), _number(confidence, "confidence")
    _check_options(fpr=fpr, family=family, loss=loss, method=method, confidence=confidence, fitted=fitted)
    inside, outside = as_vector(members, "members"), as_vector(non_members, "non_members")
    losses = LossStatistics(members=inside, non_members=outside, loss=loss)
    refuse_mistakes(losses, comparable=comparable)
    if fpr is None and len(fitted.fprs) == 1:
        fpr = fitted.usual_fpr
    rate = resolvable_fpr(fpr, members=len(inside), non_members=len(outside))
    if base is not None:
        measurement = with_base_attacks(measurement, (inside, outside), base, loss, rate, confidence)

    def assess(losses: LossStatistics, measurement: Measurement | None = None) -> Risk:
        risk = _assess(losses, measurement, fitted, rate, family, method, confidence)
        return replace(risk, comparable=comparable)

    risk = assess(losses, measurement)
    notes = []
    if fpr is None and rate != USUAL_FPRS[0]:
        notes.append(f"FPR {rate:g} is the lowest usual one that {min(losses.sizes):,} records can resolve.")
    if measurement and not measurement.references:
        notes.append(
            "The attacks that were run use no reference models. Those that do can identify a hundred times "
            "as many records, so a low measured rate is weak evidence."
        )
    risk = replace(risk, notes=notes)
    return risk if slices is None else with_slices(risk, (inside, outside), slices, assess)


def _calibration(given: Calibration | str | os.PathLike[str] | None) -> Calibration:
    if given is None:
        return shipped()
    return given if isinstance(given, Calibration) else Calibration.load(given)


def _number(value: object, name: str) -> float:
    """A plain float, which a report can hold. By way of text, a float32 0.01 stays 0.01."""
    try:
        return float(str(value))
    except ValueError:
        raise InputError(f"{name} must be a number, but it is a {type(value).__name__}.") from None


def _check_options(
    *, fpr: float | None, family: str | None, loss: str, method: str, confidence: float, fitted: Calibration
) -> None:
    for what, name, kind in (
        ("family", family, Family),
        ("loss", loss, LossKind),
        ("method", method, Method),
    ):
        if name not in get_args(kind) and (what, name) != ("family", None):
            raise unknown(what, str(name), get_args(kind))
    if fpr is not None and not LOWEST_FPR <= fpr <= HIGHEST_FPR:
        raise InputError(f"fpr must be from {LOWEST_FPR:g} to {HIGHEST_FPR:g}, but it is {fpr:g}.")
    check_confidence(confidence)
    if fitted.loss and (family, loss, method) != (fitted.family, fitted.loss, "tailgate"):
        raise InputError(
            f"the calibration {fitted.name!r} is for the default method, {fitted.loss} losses and "
            f"{fitted.family or 'no'} family. Use the same here, or leave the calibration out."
        )


def _assess(
    losses: LossStatistics,
    measurement: Measurement | None,
    calibration: Calibration,
    fpr: float,
    family: Family | None,
    method: Method,
    confidence: float,
) -> Risk:
    on_losses = losses.roc.point(fpr, confidence)
    attacked = measurement.strongest(fpr) if measurement else None
    proved = max(on_losses.lower, (attacked and attacked.lower) or 0)
    takes_rmia = law_key(ranks=True, family=family, rmia=True) in calibration.laws
    rmia = _rmia(measurement, losses, fpr) if takes_rmia else None
    aucs = {attack.name: attack.auc for attack in measurement.attacks} if measurement else {}
    tpr, lower, upper, familiar = predict(
        losses,
        calibration,
        fpr=fpr,
        family=family,
        method=method,
        rmia=rmia,
        base_auc=aucs.get("base"),
        proved=proved,
        confidence=confidence,
    )
    conclusive = bool(measurement and measurement.conclusive)
    if attacked and conclusive:
        tpr, lower, upper, familiar = attacked.estimate or 0, proved, attacked.upper or 1, True
    elif attacked and method != "paper":
        tpr = max(tpr, attacked.estimate or 0)
    if rmia and measurement and measurement.references > 2:
        lower = proved  # RMIA is then stronger than the calibration expects, which suits only the upper end
    tpr = max(tpr, lower)
    return Risk(
        tpr=tpr,
        lower=lower,
        upper=max(upper, tpr, on_losses.upper),
        fpr=fpr,
        confidence=confidence,
        basis="measured" if conclusive else "predicted",
        method=method,
        calibration=calibration.name,
        family=family,
        loss=losses.loss,
        familiar=familiar,
        members=losses.sizes[0],
        non_members=losses.sizes[1],
        loss_tnr=losses.roc.tnr(fpr),
        loss_auc=losses.roc.auc,
        ks=losses.ks,
        regime=losses.regime,
        ks_distance=losses.roc.ks_distance,
        loss_gap=losses.loss_gap,
        loss_ratio=losses.loss_ratio,
        measurement=measurement,
        histogram=losses.histogram(fpr),
        roc=losses.roc.curve(),
        next_step=attacked.next_step if attacked and conclusive else _next_step(measurement, family, method),
    )


def _rmia(measurement: Measurement | None, losses: LossStatistics, fpr: float) -> OperatingPoint | None:
    """RMIA's result, if its reference models can be relied on."""
    if not (measurement and measurement.comparable and measurement.references >= 2):
        return None
    # References in another order than the target add only noise, which leaves RMIA behind the bare losses.
    least_auc = losses.roc.auc - 2 * losses.roc.auc_error
    usable = (a for a in measurement.attacks if a.name == "rmia" and not a.unscored and a.auc >= least_auc)
    return next((point for attack in usable for point in attack.points if point.fpr == fpr), None)


def _next_step(measurement: Measurement | None, family: Family | None, method: Method) -> str:
    if measurement and not measurement.comparable and measurement.next_step:
        return measurement.next_step
    if method == "paper" or (measurement and measurement.references >= 2):
        return f"Run the attacks with {CONCLUSIVE_REFERENCES} reference models to measure it."
    first = (
        "Run RMIA with 2 reference models"
        if family
        else "Name the `family`, or run RMIA with 2 reference models,"
    )
    return f"{first} to narrow it; all the attacks with {CONCLUSIVE_REFERENCES} would measure it."
