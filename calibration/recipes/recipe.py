"""What a recipe says, and what training it gives."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from tailgate.errors import InputError
from tailgate.gate.risk import LossKind
from tailgate.membership.attacks.signals import Flags
from tailgate.membership.losses import Floats
from tailgate.references.halves import Halves

MEASURED = Path(__file__).parent / "recipes.jsonl"
PLANNED = Path(__file__).parent / "missing.jsonl"

Count = Annotated[int, msgspec.Meta(gt=0)]
Share = Annotated[float, msgspec.Meta(ge=0, lt=1)]


class Recipe(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A line of `recipes.jsonl` or `missing.jsonl`. calibration/README.md describes the fields."""

    name: Annotated[str, msgspec.Meta(pattern=r"^\w[\w.-]*$")] = msgspec.field(name="recipe")
    data: str
    arch: str
    pool: Annotated[int, msgspec.Meta(ge=100, multiple_of=2)]
    seed: Annotated[int, msgspec.Meta(ge=0)]
    models: Annotated[int, msgspec.Meta(ge=6, multiple_of=2)] = 66
    features: Literal["minilm", "resnet18"] | None = None
    params: dict[str, Any] = {}
    positive: tuple[int, ...] = ()
    rows_a_person: Count = 1
    visit_noise: float = 1.0

    width: Count = 64
    depth: Count | None = None
    tanh: bool = False
    dropout: Share = 0.0
    length: Count = 32
    pretrain: str | None = None

    epochs: Count = 1
    stops: tuple[int, ...] = ()
    batch: Count = 256
    opt: Literal["adam", "sgd"] = "adam"
    lr: float | None = None
    wd: float | None = None
    constant: bool = False
    augment: bool = False
    smoothing: Share = 0.0
    relax: float = 0.0
    label_noise: Share = 0.0

    h100_seconds: int | None = None

    @property
    def loss(self) -> LossKind:
        return "squared" if self.arch.endswith("_reg") else "cross_entropy"

    def halves(self) -> Flags:
        """The records that each model trains on. A person's rows stay together."""
        halves = Halves(self.pool, seed=self.seed, units=np.arange(self.pool) // self.rows_a_person)
        return np.array([halves.member(model) for model in range(self.models)])

    def stops_at(self, epoch: int) -> bool:
        """Whether the models after this epoch make a set-up."""
        return epoch in self.stops or epoch == self.epochs

    def pooled(self, records: Any) -> Any:
        """The first `pool` of `records`."""
        if len(records) < self.pool:
            raise InputError(
                f"{self.name}: pool is {self.pool:,}, but {self.data} has {len(records):,} records."
            )
        return records[: self.pool]


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """Every model of a recipe at one moment. Arrays are [models, records] unless said.

    Attributes:
        correct: Whether the likeliest class was the label; None where there are no classes.
        traces: The first records' losses after each epoch so far, [epochs, models, traced records].
        base_loss: The losses of the model that fine-tuning began from, [records].
    """

    member: Flags
    signal: Floats
    loss: Floats
    correct: Flags | None = None
    epoch: int | None = None
    traces: Floats | None = None
    base_loss: Floats | None = None

    def name(self, recipe: Recipe) -> str:
        """The name of the set-up that this makes."""
        return recipe.name if self.epoch is None else f"{recipe.name}-e{self.epoch}"


def read_recipes(*paths: Path) -> dict[str, Recipe]:
    """The recipes in these files, by name."""
    recipes = {}
    for path in paths:
        for number, line in enumerate(path.read_text("utf-8-sig").splitlines(), 1):
            if not line.strip():
                continue
            try:
                recipe = msgspec.json.decode(line, type=Recipe, strict=False)
            except msgspec.DecodeError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
            recipes[recipe.name] = recipe
    return recipes
