"""The `membership:` block of a project file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import astuple, replace

from tailgate.errors import InputError
from tailgate.files.opening import file_digest
from tailgate.gate.measurement import CONCLUSIVE_REFERENCES
from tailgate.gate.metric import EXTRACTION, MEASURED_TPR, MEMBERSHIP_TPR, Metric
from tailgate.gate.policy import Policy
from tailgate.gate.report import Report
from tailgate.gate.risk import Family, LossKind, Method, Risk
from tailgate.gate.subject import Release
from tailgate.project.model_losses import ModelConfig

if TYPE_CHECKING:
    from tailgate.auditing.evidence import Question

_FOR_FILES = "losses", "labels", "column", "membership_column", "slice_by", "groups", "base", "references"
_NOT_MEASURED = "This evidence does not give it. It takes reference models, or a language model and its base."


class FilePair(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A file for the members and one for the non-members, each in the order of their losses."""

    members: str
    non_members: str


class ReferencesConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How to train reference models for files of losses.

    Attributes:
        train: `module:function`, which takes `(indices, seed)`, trains on those records and returns every
            record's signal. Records are numbered in the order of the files, members' file first.
        returns: `losses` if the function returns those in place of signals.
        budget, max_seconds: The most reference models to train, and the most time to spend on them.
        folder, depends_on, jobs, backend, gpus: As for `tailgate.train_references`.
    """

    train: str
    returns: Literal["signals", "losses"] = "signals"
    budget: Annotated[int, Meta(ge=0, multiple_of=2)] = CONCLUSIVE_REFERENCES
    max_seconds: Annotated[float, Meta(gt=0)] | None = None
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
        column, membership_column, slice_by, groups: The columns of the losses, membership, slices and people.
        model: A model to compute the losses with.
        family, fpr, loss, method, tuning, tries, base, calibration: As for `tailgate.estimate`.
        release: As for `tailgate.audit`.
    """

    members: str | None = None
    non_members: str | None = None
    losses: str | None = None
    column: str | None = None
    membership_column: str | None = None
    slice_by: str | None = None
    groups: str | None = None
    model: str | ModelConfig | None = None
    family: Family | None = None
    fpr: float | None = None
    loss: LossKind = "cross_entropy"
    method: Method = "tailgate"
    tuning: Literal["full", "lora", "dp_sgd"] | None = None
    tries: Annotated[int, Meta(ge=1)] = 100
    release: Release = "weights"
    labels: FilePair | tuple[str, str] | None = None
    base: FilePair | tuple[str, str] | None = None
    calibration: str | None = None
    references: ReferencesConfig | None = None

    def __post_init__(self) -> None:
        if self.model:
            given = [key for key in _FOR_FILES if getattr(self, key)]
            if given or self.loss != "cross_entropy":
                key = given[0] if given else "loss"
                raise InputError(f"`{key}` here is for files of losses. Remove it, or set it under `model`.")
        elif not (bool(self.members) == bool(self.non_members) != bool(self.losses)):
            raise InputError("give `members` and `non_members`, or one table as `losses`, or a `model`.")
        elif self.labels and (self.losses or self.loss != "cross_entropy"):
            raise InputError(
                "`labels` is for two files of a classifier's logits or probabilities. Remove it."
            )

    def metric_names(self) -> list[str]:
        """Return the metrics that a rule can name."""
        attacked = [MEASURED_TPR] if self.model or self.base or self.references else []
        by_token = [EXTRACTION] if self.model or self.family == "finetuned_language" else []
        return [MEMBERSHIP_TPR, *attacked, *by_token]


def measure_membership(config: MembershipConfig, *, folder: Path, policy: Policy) -> Report:
    """Return the membership risk, on the fewest reference models that decide `policy`, not yet judged."""
    # The imports in these functions load NumPy and SciPy, which a project without this block has no need of.
    from tailgate.auditing.evidence import Question

    rules = [rule for rule in policy.rules if rule.metric in (MEMBERSHIP_TPR, MEASURED_TPR, EXTRACTION)]
    model = ModelConfig.of(config.model, folder) if config.model else None
    limits = model or config.references
    question = Question.of(
        fpr=config.fpr,
        confidence=policy.confidence,
        calibration=config.calibration and folder / config.calibration,
        rules=rules,
        method=config.method,
        release=config.release,
        tries=config.tries,
        references=model.references if model else 0,
        budget=limits.budget if limits else None,
        max_seconds=limits.max_seconds if limits else None,
    )
    if model:
        from tailgate.auditing.from_model import audited

        given, inputs = model.given(config.members, config.non_members, folder)
        risk = audited(given._replace(family=config.family), question, folder)
    else:
        risk, inputs = _from_files(config, folder, question)
    if config.calibration:
        inputs[config.calibration] = file_digest(folder / config.calibration)
    unmeasured = Metric(estimate=None, lower=None, upper=None, next_step=_NOT_MEASURED)
    return Report(
        subject=risk.subject,
        membership=replace(risk, rule=None),
        metrics=dict.fromkeys((rule.metric for rule in rules), unmeasured) | risk.metrics(),
        inputs=inputs,
        confidence=policy.confidence,
    )


def _from_files(config: MembershipConfig, folder: Path, question: "Question") -> tuple[Risk, dict[str, str]]:
    """The risk, and the digest of each file that was read."""
    from tailgate.auditing.climb.ladder import climb
    from tailgate.auditing.from_files import file_evidence, function_references
    from tailgate.auditing.loss_files.pool import read_pool

    files = [name for name in (config.members, config.non_members, config.losses) if name]
    label_files, base_files = _names(config.labels), _names(config.base)
    labels, bases = ([folder / name for name in names] for names in (label_files, base_files))
    tokens = config.family == "finetuned_language"
    try:
        pool = read_pool(
            [folder / name for name in files],
            labels=labels,
            column=config.column,
            membership=config.membership_column,
            slice_by=config.slice_by,
            groups=config.groups,
            tokens=tokens,
            members_only=bool(config.references and question.wants_references),
        )
        base = read_pool(bases, labels=labels, tokens=tokens) if bases else None
    except MemoryError:
        raise InputError(
            f"{files[0]}: the records do not fit in memory. Give only their losses, as .npy files, or a "
            "random sample of them."
        ) from None
    references = None
    if own := config.references:
        references = function_references(
            own.train,
            folder,
            pool,
            loss=config.loss,
            returns_losses=own.returns == "losses",
            folder=folder / own.folder,
            depends_on=own.depends_on and [folder / name for name in own.depends_on],
            jobs=own.jobs,
            backend=own.backend,
            gpus=own.gpus,
        )
    try:
        evidence = file_evidence(
            pool, base, references, loss=config.loss, family=config.family, tuning=config.tuning
        )
        risk = climb(evidence, question)
    except InputError as error:
        raise InputError(f"{' and '.join(files)}: {error}") from None
    read = [*files, *label_files, *base_files]
    return risk, {name: file_digest(folder / name) for name in read if (folder / name).is_file()}


def _names(pair: FilePair | tuple[str, str] | None) -> tuple[str, ...]:
    return astuple(pair) if isinstance(pair, FilePair) else pair or ()
