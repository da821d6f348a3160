"""The `membership:` block of a project file."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from tailgate.errors import InputError
from tailgate.gate.measurement import CONCLUSIVE_REFERENCES
from tailgate.gate.metric import MEASURED_TPR, MEMBERSHIP_TPR, Metric
from tailgate.gate.policy import Policy
from tailgate.gate.report import Report
from tailgate.gate.risk import Family, LossKind, Method
from tailgate.project.model_losses import ModelConfig, audit_model


class FilePair(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A file for the members and one for the non-members, each in the order of their losses."""

    members: str
    non_members: str


class ReferencesConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How to train reference models when the losses alone leave a rule undecided.

    Attributes:
        train: `module:function`, which takes `(indices, seed)`, trains on those records and returns every
            record's signal. Records are numbered in the order of the files, members' file first.
        returns: `losses` if the function returns those in place of signals.
        budget: The most reference models that may be trained.
        folder, depends_on, jobs, backend, gpus: As for `tailgate.train_references`.
    """

    train: str
    returns: Literal["signals", "losses"] = "signals"
    budget: Annotated[int, Meta(ge=0, multiple_of=2)] = CONCLUSIVE_REFERENCES
    folder: str = ".tailgate/references"
    depends_on: list[str] | None = None
    jobs: Annotated[int, Meta(ge=1)] | None = None
    backend: Literal["local", "ray"] = "local"
    gpus: Annotated[float, Meta(ge=0)] = 0


class MembershipConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Where the losses come from, and how to judge them.

    Attributes:
        members, non_members: Files of losses; with `model`, files of texts.
        losses: One table with a membership column, in place of the two.
        labels: Files of labels, where those two hold logits or probabilities alone.
        column, membership_column, slice_by: The columns of the losses, the membership and the groups.
        model: A model to compute the losses with.
        family, fpr, loss, method, base, calibration: As for `tailgate.estimate`.
    """

    members: str | None = None
    non_members: str | None = None
    losses: str | None = None
    column: str | None = None
    membership_column: str | None = None
    slice_by: str | None = None
    model: str | ModelConfig | None = None
    family: Family | None = None
    fpr: float | None = None
    loss: LossKind = "cross_entropy"
    method: Method = "tailgate"
    labels: FilePair | tuple[str, str] | None = None
    base: FilePair | tuple[str, str] | None = None
    calibration: str | None = None
    references: ReferencesConfig | None = None

    def __post_init__(self) -> None:
        if self.model:
            keys = ("losses", "labels", "column", "membership_column", "slice_by", "base", "references")
            given = [key for key in keys if getattr(self, key)] + ["loss"] * (self.loss != "cross_entropy")
            if given:
                raise InputError(
                    f"`{given[0]}` here is for files of losses. Remove it, or set it under `model`."
                )
        elif not (bool(self.members) == bool(self.non_members) != bool(self.losses)):
            raise InputError("give `members` and `non_members`, or one table as `losses`, or a `model`.")
        elif self.labels and (self.losses or self.loss != "cross_entropy"):
            raise InputError(
                "`labels` is for two files of a classifier's logits or probabilities. Remove it."
            )

    def metric_names(self) -> list[str]:
        """The metrics that a rule can name."""
        return [MEMBERSHIP_TPR, *[MEASURED_TPR] * bool(self.model or self.base or self.references)]


def measure_membership(config: MembershipConfig, *, folder: Path, policy: Policy) -> Report:
    """The membership risk, on the cheapest evidence that decides `policy`. The report is not yet judged."""
    # These load NumPy and SciPy, which a project without this block has no need of.
    from tailgate.membership.estimator.calibration import Calibration, shipped
    from tailgate.project.evidence import risk_from_files

    calibration = Calibration.load(folder / config.calibration) if config.calibration else shipped()
    rules = [rule for rule in policy.rules if rule.metric in (MEMBERSHIP_TPR, MEASURED_TPR)]
    # A threshold means a TPR at one FPR, so under a rule the FPR never bends to the number of records.
    fpr = calibration.usual_fpr if config.fpr is None and rules else config.fpr
    if config.model:
        risk, inputs = audit_model(
            config.model,
            members=config.members,
            non_members=config.non_members,
            folder=folder,
            fpr=fpr,
            family=config.family,
            method=config.method,
            calibration=calibration,
            confidence=policy.confidence,
        )
    else:
        own = Policy(rules=rules, confidence=policy.confidence)
        try:
            risk, inputs = risk_from_files(
                config, folder=folder, fpr=fpr, calibration=calibration, policy=own
            )
        except MemoryError:
            raise InputError(
                f"{config.losses or config.members}: the records do not fit in memory. Give only their "
                "losses, as .npy files, or a random sample of them."
            ) from None
    step = "No attack was run: give a base model, or a budget of reference models."
    unmeasured = dict.fromkeys(
        (r.metric for r in rules), Metric(estimate=None, lower=None, upper=None, next_step=step)
    )
    return Report(
        membership=risk, metrics=unmeasured | risk.metrics(), inputs=inputs, confidence=policy.confidence
    )
