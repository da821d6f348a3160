"""A calibration: the fitted numbers behind an estimate, as a versioned file."""

import functools
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import ArrayLike

from tailgate.errors import InputError
from tailgate.files.atomic import write_atomically
from tailgate.files.stored import read_stored
from tailgate.gate.risk import Family, LossKind
from tailgate.membership.estimator.features import COLUMNS, Features
from tailgate.membership.losses import Floats, Ints
from tailgate.membership.roc import USUAL_FPRS

FORMAT = 1
SHIPPED = Path(__file__).with_name("zoo.json")
PAPER = "paper"

Positive = Annotated[float, Meta(gt=0)]


class Law(Struct, frozen=True, kw_only=True):
    """Weights at one FPR, and how far below and above their prediction 95% of held-out set-ups lay."""

    weights: list[float]
    below: Positive
    above: Positive


class Peer(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A set-up that a calibration was fitted on: where its losses lie, and its TPR at each FPR."""

    family: Family | None
    level: float
    spread: float
    tprs: list[float | None]
    tied: float = 0.0
    squared: bool = False


def law_key(*, ranks: bool, family: Family | None, rmia: bool) -> str:
    """The name of the law for this evidence, such as `values/vision` or `ranks/any/rmia`."""
    return f"{'ranks' if ranks else 'values'}/{family or 'any'}{'/rmia' if rmia else ''}"


def at_fpr(fpr: float, fprs: Sequence[float], table: ArrayLike) -> Floats:
    """Interpolate a table with an entry for each of `fprs`, on a logarithmic scale of the FPR."""
    position, entries = np.interp(math.log(fpr), np.log(fprs), range(len(fprs))), np.asarray(table)
    low, high = entries[math.floor(position)], entries[math.ceil(position)]
    return np.asarray(low + position % 1 * (high - low))


class Calibration(Struct, frozen=True, kw_only=True, dict=True):
    """Laws, each at every one of the ascending `fprs`. `family` and `loss` are set on a user's own."""

    format: int = FORMAT
    name: str
    fprs: Annotated[list[Positive], Meta(min_length=1)]
    family: Family | None = None
    loss: LossKind | None = None
    laws: dict[str, list[Law]]
    setups: Annotated[list[Peer], Meta(min_length=1)]

    def __post_init__(self) -> None:
        for key, laws in self.laws.items():
            columns = 2 if key == PAPER else len(COLUMNS)
            if [len(law.weights) for law in laws] != [columns] * len(self.fprs):
                raise ValueError(f"the law {key!r} needs {columns} weights at each FPR")

    @property
    def usual_fpr(self) -> float:
        """0.001, or the nearest FPR that this calibration covers."""
        return min(max(USUAL_FPRS[0], self.fprs[0]), self.fprs[-1])

    def law(self, key: str, fpr: float) -> Law:
        """The law at `fpr`, interpolated on a logarithmic scale between the FPRs that were fitted."""
        if not self.fprs[0] <= fpr <= self.fprs[-1]:
            covered = " to ".join(dict.fromkeys(f"{end:g}" for end in (self.fprs[0], self.fprs[-1])))
            raise InputError(f"fpr must be {covered} for the calibration {self.name!r}, but it is {fpr:g}.")
        if key not in self.laws:
            raise InputError(f"the calibration {self.name!r} has no law {key!r}. Use the shipped one.")
        table = [[*law.weights, law.below, law.above] for law in self.laws[key]]
        *weights, below, above = at_fpr(fpr, self.fprs, table).tolist()
        return Law(weights=weights, below=below, above=above)

    def distances(self, features: Features, *, of_kind: bool = False) -> dict[Family | None, float]:
        """How far losses lie from the nearest set-up's in each family. Past 1, they are unlike them.

        With `of_kind`, ties and the kind of loss count too, which tell families apart.
        """
        places, families = self._places
        apart = np.linalg.norm((places - _place(features))[:, : 4 if of_kind else 2], axis=1)
        return {family: float(apart[own].min()) for family, own in families.items()}

    @functools.cached_property
    def _places(self) -> tuple[Floats, dict[Family | None, Ints]]:
        families = [peer.family for peer in self.setups]
        positions = {
            own: np.flatnonzero([family == own for family in families]) for own in dict.fromkeys(families)
        }
        return np.array([_place(peer) for peer in self.setups]), positions

    def peers(self, fpr: float) -> list[tuple[Family | None, float]]:
        """The family and TPR of each set-up that was measured at, or on both sides of, `fpr`."""
        table = np.log(np.array([peer.tprs for peer in self.setups], float).T + 1e-9)
        tprs = np.exp(at_fpr(fpr, self.fprs, table)).tolist()
        return [
            (peer.family, tpr) for peer, tpr in zip(self.setups, tprs, strict=True) if not math.isnan(tpr)
        ]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the calibration as JSON."""
        write_atomically(path, msgspec.json.encode(self) + b"\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Calibration":
        """Read what `save` or `tailgate calibrate` wrote."""
        return read_stored(Path(path), cls, what="calibration", newest=FORMAT)


def _place(losses: Peer | Features) -> tuple[float, ...]:
    return losses.level, 2 * losses.spread, 1.5 * math.sqrt(losses.tied), 2 * losses.squared


@functools.cache
def shipped() -> Calibration:
    """The calibration that was fitted on the zoo."""
    return Calibration.load(SHIPPED)
