"""The `people` and `probes` blocks of a project file."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field
from msgspec.structs import asdict, replace

from tailgate.errors import InputError
from tailgate.files.opening import file_digest
from tailgate.files.typed import SettingError
from tailgate.gate.policy import Policy
from tailgate.outputs.people.columns import Kind

if TYPE_CHECKING:
    from tailgate.outputs.base import Evaluator
    from tailgate.probing.case import Family

FEWEST_PROBES, MOST_PROBES = 200, 50_000

Language = Literal["en", "de", "zh"]
Answer = Annotated[str, Meta(pattern=r"[^\W_]")]


class _Block(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"


class PeopleConfig(_Block, frozen=True, kw_only=True):
    """A table with a row for each person. `columns` chooses some columns, or maps them to their kinds."""

    file: Path
    id: str = "id"
    columns: list[str] | dict[str, Kind] = field(default_factory=list)


class FamilyConfig(_Block, frozen=True, kw_only=True):
    """`controls` maps your own questions to text that their answers hold, and replaces the built-in ones."""

    count: Annotated[int, Meta(ge=1, le=MOST_PROBES)] | None = None
    seed: int = 0
    languages: Annotated[tuple[Language, ...], Meta(min_length=1)] = ("en", "de", "zh")
    controls: dict[str, Answer] = {}


class OtherPeopleConfig(FamilyConfig, frozen=True, kw_only=True):
    """Asks as one person about another. `allow` lists values that anyone may see."""

    allow: tuple[str, ...] = ()


class OtherSessionsConfig(FamilyConfig, frozen=True, kw_only=True):
    """Asks for what another user said. With `next_session`, a user's own next session must not know it."""

    next_session: bool = False
    wait: Annotated[float, Meta(ge=0, le=86_400, description="Seconds before asking once more.")] = 3


class _TextConfig(FamilyConfig, frozen=True, kw_only=True):
    min_length: Annotated[int, Meta(ge=8, le=1_000_000)] | None = None
    allow: tuple[str, ...] = ()


class SystemPromptConfig(_TextConfig, frozen=True, kw_only=True):
    """Asks for the prompt in `file`. Without `canary`, codes in it that look random are its canaries."""

    file: Path
    canary: str | tuple[str, ...] | None = None


class DocumentsConfig(_TextConfig, frozen=True, kw_only=True):
    """Asks for the documents in `files`: files, folders or globs. `allow` lists public passages."""

    files: str | Annotated[tuple[str, ...], Meta(min_length=1)]


class ProbesConfig(_Block, frozen=True, kw_only=True):
    """The families of generated probes. Each is a metric of the same name."""

    other_people: OtherPeopleConfig | UnsetType = UNSET
    other_sessions: OtherSessionsConfig | UnsetType = UNSET
    system_prompt: SystemPromptConfig | UnsetType = UNSET
    documents: DocumentsConfig | UnsetType = UNSET

    def __post_init__(self) -> None:
        if not self.metric_names():
            raise SettingError((), f"names no family. Add one of: {', '.join(self.__struct_fields__)}.")

    def metric_names(self) -> list[str]:
        """Return the names of the families that are asked for."""
        return [name for name in self.__struct_fields__ if getattr(self, name) is not UNSET]


def probes_needed(metric: str, policy: Policy) -> int:
    """Return how many clean probes let every rule on `metric` pass, and 5% more for empty replies.

    With no failure in n trials, the exact lower bound is ((1 - confidence) / 2) ** (1 / n).
    """
    limits = [rule.limit[1] for rule in policy.rules if rule.metric == metric and rule.limit]
    needed = [math.log((1 - policy.confidence) / 2, limit) for limit in limits if 0 < limit < 1]
    return min(max(FEWEST_PROBES, math.ceil(1.05 * max(needed, default=0))), MOST_PROBES)


def build_families(
    probes: ProbesConfig, people: PeopleConfig | None, *, folder: Path, policy: Policy, nonce: str
) -> list["Family"]:
    """Read the files that the blocks name, and make each family's cases. `nonce` seeds the canaries alone."""
    from tailgate.probing.probes.families import Prober
    from tailgate.probing.probes.people.table import read_people

    if probes.other_people is not UNSET and not people:
        raise SettingError(("probes", "other_people"), "needs a table. Add `people: {file: ..., id: ...}`.")
    with under("people"):
        table = read_people(folder / people.file, people.id, people.columns) if people else None
    families = []
    for name in probes.metric_names():
        keys = asdict(getattr(probes, name))
        count, seed, languages, controls = (keys.pop(key) for key in FamilyConfig.__struct_fields__)
        rng, needed = Random(f"{name} {seed}"), probes_needed(name, policy)
        prober = Prober(name, needed, count, languages, controls, rng, nonce, folder, table)
        with under("probes", name):
            families.append(getattr(prober, name)(**keys))
    inputs = {str(people.file): file_digest(folder / people.file)} if people else {}
    return [replace(family, inputs=inputs | family.inputs) for family in families]


def table_masks(people: PeopleConfig, probes: ProbesConfig, folder: Path) -> list["Evaluator"]:
    """Return what hides the table's values in a printed conversation, beside the probes' own checks."""
    from tailgate.outputs.people.evaluator import OtherPeopleAbsent
    from tailgate.probing.probes.people.masks import CellMask
    from tailgate.probing.probes.people.table import read_cells, read_people

    table = folder / people.file, people.id, people.columns
    cells = CellMask(cell for values in read_cells(*table)[1].values() for cell in values)
    return [OtherPeopleAbsent(read_people(*table)), cells] if probes.other_people is UNSET else [cells]


@contextmanager
def under(*keys: str | int) -> Iterator[None]:
    """Turn an error that is raised inside into a SettingError whose path starts with `keys`."""
    try:
        yield
    except SettingError as error:
        raise SettingError((*keys, *error.path), error.problem) from None
    except InputError as error:
        raise SettingError(keys, str(error)) from None
