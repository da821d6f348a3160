"""How a model was fine-tuned: the user's `train` settings, and what a reference model needs of them."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, NamedTuple

import msgspec
import torch
import transformers
from msgspec import Meta, Struct

from tailgate.errors import InputError
from tailgate.files.typed import unknown_name
from tailgate.frameworks.protocol import CannotRetrain

OWN_FUNCTION = "Give `train=`, a function `fit(records, seed)` that trains a new model."

_Size = Annotated[float, Meta(ge=0, le=1e9)]
_Count = Annotated[int, Meta(ge=1)]


class Settings(Struct, frozen=True, kw_only=True):
    """The arguments that decide what a model learns, with `TrainingArguments`' names and defaults.

    The last three are those of TRL's `SFTConfig`.
    """

    learning_rate: _Size = 5e-5
    num_train_epochs: _Size = 3
    max_steps: int = -1
    per_device_train_batch_size: _Count = 8
    gradient_accumulation_steps: _Count = 1
    lr_scheduler_type: str = "linear"
    lr_scheduler_kwargs: Any = None
    warmup_steps: _Size = 0
    warmup_ratio: _Size | None = None
    optim: str = "adamw_torch_fused"
    optim_args: str | None = None
    weight_decay: _Size = 0
    adam_beta1: _Size = 0.9
    adam_beta2: _Size = 0.999
    adam_epsilon: _Size = 1e-8
    max_grad_norm: float | None = 1.0
    label_smoothing_factor: Annotated[float, Meta(ge=0, le=1)] = 0
    neftune_noise_alpha: _Size | None = None
    bf16: bool = False
    fp16: bool = False
    max_length: Annotated[int, Meta(ge=2)] | None = None
    assistant_only_loss: bool | None = None
    completion_only_loss: bool | None = None

    @classmethod
    def of(cls, train: Any) -> "Settings":
        """Read a dict or `TrainingArguments`. Arguments such as those for logging are ignored."""
        if isinstance(train, transformers.TrainingArguments):
            train = {key: value for key, value in train.to_dict().items() if key in cls.__struct_fields__}
        if not isinstance(train, Mapping):
            raise InputError(
                "train: must be a dict of training arguments, or a function `fit(records, seed)`."
            )
        others = {field.name for field in dataclasses.fields(transformers.TrainingArguments)}
        for key in train.keys() - others - {*cls.__struct_fields__}:
            raise InputError(f"train: {unknown_name('setting', key, cls.__struct_fields__)}")
        try:
            return msgspec.convert(train, cls, strict=False)  # YAML reads 2e-4 as text
        except msgspec.ValidationError as error:
            raise InputError(f"train: {error}.") from None


class Recipe(NamedTuple):
    """Training, in terms that hold for any number of records.

    Attributes:
        epochs: How often the model met each record.
        step_size: The records in one step of the optimiser.
        steps: The steps that the audited model took.
        optimiser: Makes the optimiser of a new model.
        schedules: For each group of weights, or for all, the learning rate's factor at each of those steps.
        loss: A classifier's own `compute_loss(model, inputs)`.
    """

    settings: Settings
    epochs: float
    step_size: int
    steps: int
    optimiser: Callable[[Any], Any]
    schedules: Sequence[Callable[[int], float]]
    loss: Callable[..., Any] | None = None

    def steps_for(self, records: int) -> int:
        return math.ceil(self.epochs * math.ceil(records / self.step_size) - 1e-6)


def recipe_of(settings: Settings, members: int) -> Recipe:
    """Return the recipe that a `Trainer` follows on this many records."""
    size = settings.per_device_train_batch_size * settings.gradient_accumulation_steps
    in_epoch = math.ceil(members / size)
    steps = settings.max_steps if settings.max_steps > 0 else math.ceil(settings.num_train_epochs * in_epoch)
    if steps < in_epoch:
        raise CannotRetrain(
            "With these settings training ends within its first epoch, so some members were never met. "
            "Give as `members` only those that were."
        )
    warmup = settings.warmup_steps or settings.warmup_ratio or 0
    warmup = int(warmup) if warmup >= 1 else math.ceil(warmup * steps)

    def optimiser(model: Any) -> Any:
        kind, options = transformers.Trainer.get_optimizer_cls_and_kwargs(settings, model)
        decaying = set(transformers.Trainer.get_decay_parameter_names(None, model))
        groups: dict[bool, list[Any]] = {}
        for name, weight in model.named_parameters():
            if weight.requires_grad:
                groups.setdefault(name in decaying, []).append(weight)
        rates = {True: settings.weight_decay, False: 0.0}
        return kind([{"params": own, "weight_decay": rates[key]} for key, own in groups.items()], **options)

    try:
        kind, options = settings.lr_scheduler_type, settings.lr_scheduler_kwargs
        schedule = transformers.get_scheduler(kind, optimiser(torch.nn.Linear(1, 1)), warmup, steps, options)
    except (ValueError, TypeError, AttributeError, ImportError) as error:
        raise InputError(f"train: its `optim` or `lr_scheduler_type` cannot be made ({error}).") from None
    return Recipe(settings, steps / in_epoch, size, steps, optimiser, schedules_of(schedule)[:1])


def schedules_of(scheduler: Any) -> Sequence[Callable[[int], float]]:
    """Return a scheduler's factors as functions of the step."""
    if not hasattr(scheduler := getattr(scheduler, "scheduler", scheduler), "lr_lambdas"):
        raise CannotRetrain(f"A {type(scheduler).__name__} cannot be repeated. {OWN_FUNCTION}")
    return list(scheduler.lr_lambdas)
