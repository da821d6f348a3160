"""Climbing from losses alone to 2 reference models, then 64, until the rules are decided."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import astuple, replace

from tailgate.auditing.estimate import estimate
from tailgate.auditing.loss_files.pool import Pool, read_pool
from tailgate.errors import InputError
from tailgate.files.opening import file_digest
from tailgate.gate.decisions import judge, overall
from tailgate.gate.measurement import CONCLUSIVE_REFERENCES, Measurement
from tailgate.gate.policy import Policy
from tailgate.gate.risk import LossKind, Risk
from tailgate.membership.attacks import measure
from tailgate.membership.estimator.calibration import Calibration
from tailgate.membership.losses import beside_losses, signals_from_losses
from tailgate.runtime.importing import describe_exception, import_object

if TYPE_CHECKING:
    from tailgate.project.membership import FilePair, MembershipConfig, ReferencesConfig


def risk_from_files(
    config: "MembershipConfig", *, folder: Path, fpr: float | None, calibration: Calibration, policy: Policy
) -> tuple[Risk, dict[str, str]]:
    """The risk, and the digest of each file that was read."""
    files = [name for name in (config.members, config.non_members, config.losses) if name]
    label_files, base_files = _names(config.labels), _names(config.base)
    labels = [folder / name for name in label_files]
    pool = read_pool(
        [folder / name for name in files],
        labels=labels,
        column=config.column,
        membership=config.membership_column,
        slice_by=config.slice_by,
    )
    base = None if pool.base is None else pool.sides(pool.base)
    if base_files:
        base_pool = read_pool([folder / name for name in base_files], labels=labels)
        base = base_pool.sides(base_pool.losses)
    members, non_members = pool.sides(pool.losses)
    assess = partial(
        estimate,
        members=members,
        non_members=non_members,
        fpr=fpr,
        family=config.family,
        loss=config.loss,
        method=config.method,
        base=base,
        slices=None if pool.slices is None else pool.sides(pool.slices),
        calibration=calibration,
        confidence=policy.confidence,
    )
    try:
        risk = assess()
    except InputError as error:
        raise InputError(f"{' and '.join(files)}: {error}") from None
    if config.references:
        stages = _measurements(config.references, folder, pool, risk.fpr, config.loss, policy.confidence)
        while not _decided(risk, policy) and (measurement := next(stages, None)):
            risk = assess(measurement=measurement)
    read = [*files, *label_files, *base_files, *filter(None, [config.calibration])]
    return risk, {name: file_digest(folder / name) for name in read if (folder / name).is_file()}


def _names(pair: "FilePair | tuple[str, str] | None") -> tuple[str, ...]:
    return (pair or ()) if pair is None or isinstance(pair, tuple) else astuple(pair)


def _decided(risk: Risk, policy: Policy) -> bool:
    """A waiver is for when evidence cannot be had, so it stops no climb."""
    metrics = risk.metrics()
    results = [judge(replace(r, waiver=None), metrics[r.metric]) for r in policy.rules if r.metric in metrics]
    decision = overall(results)
    return decision == "FAIL" or (decision != "INSUFFICIENT_EVIDENCE" and len(results) == len(policy.rules))


def _measurements(
    config: "ReferencesConfig", folder: Path, pool: Pool, fpr: float, loss: LossKind, confidence: float
) -> Iterator[Measurement]:
    """The attacks with 2 reference models, then with as many as are allowed or needed."""
    from tailgate.auditing.reference_models import train_references

    train = import_object(config.train, folder)
    for models in sorted({min(config.budget, stage) for stage in (2, CONCLUSIVE_REFERENCES)} - {0}):
        try:
            references = train_references(
                train,
                records=len(pool.losses),
                models=models,
                folder=folder / config.folder,
                depends_on=config.depends_on and [folder / name for name in config.depends_on],
                jobs=config.jobs,
                backend=config.backend,
                gpus=config.gpus,
            )
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"{config.train}: raised {describe_exception(error)}. Call it in Python to see more."
            ) from None
        returned = references.signal
        signals = beside_losses(
            pool.losses, signals_from_losses(returned, loss) if config.returns == "losses" else returned, loss
        )
        yield measure(
            target=signals[0],
            is_member=pool.is_member,
            references=signals[1:],
            membership=references.member,
            fprs=[fpr],
            loss=loss,
            confidence=confidence,
        )
