"""The stored set-ups: each is a recipe stopped at one epoch, trained on complementary halves of one pool.

| Array | Holds |
|---|---|
| `spec` | JSON: the `recipe`, the `epoch`, the truth as `tpr` by FPR, and the `step` of `token_gain` |
| `member`, `gain` | [models, records]: who trained on what, and each record's mean gain over the base |
| `lengths`, `base_loss` | each record's number of tokens, and its mean loss under the base |
| `token_base`, `token_gain`, `likeliest` | the base's log-probabilities in quarters, and model 0's scores |
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from tailgate.files.atomic import atomic_writer
from tailgate.membership.losses import Floats, signals_from_losses
from tailgate.membership.roc import USUAL_FPRS, Roc, count_at_rate
from tailgate.membership.tokens.scores import TokenScores

FOLDER = Path(__file__).with_name("zoo")

_BASE_STEP = 0.25
_PRIOR_MODELS = 8  # in a record's variance, that of all records counts as this many models


class Recipe(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """How `models` copies of a model are fine-tuned on a `pool` of records of up to `length` tokens.

    Attributes:
        stops: The epochs that become set-ups.
        rank, targets, top: For LoRA: its rank, its modules (by default all), and how many of the last layers.
        noise: For DP-SGD, the noise multiplier; each record's gradient is clipped to 1.
    """

    name: str
    data: str
    model: str
    pool: int
    length: int
    lr: float
    stops: list[int]
    batch: int = 16
    models: int = 10
    rank: int = 0
    targets: list[str] = []
    top: int = 0
    noise: float | None = None

    @property
    def tuning(self) -> str:
        return "dp_sgd" if self.noise is not None else "lora" if self.rank else "full"


class Spec(msgspec.Struct):
    recipe: Recipe
    epoch: int
    tpr: dict[float, float]
    step: float


class Setup(NamedTuple):
    """`tokens` and `base_tokens` hold model 0's members, then its non-members."""

    name: str
    recipe: Recipe
    tpr: dict[float, float]
    member: np.ndarray
    signal: Floats
    lengths: np.ndarray
    tokens: list[TokenScores]
    base_tokens: list[TokenScores]


def recipes() -> list[Recipe]:
    """Return the recipes that `grow` can train."""
    return msgspec.json.Decoder(Recipe).decode_lines(Path(__file__).with_name("recipes.jsonl").read_bytes())


def path_of(name: str, epoch: int) -> Path:
    return FOLDER / f"{name}-e{epoch}.npz"


def load() -> list[Setup]:
    return [_read(path) for path in sorted(FOLDER.glob("*.npz"))]


def _read(path: Path) -> Setup:
    with np.load(path) as arrays:
        spec, member = msgspec.json.decode(str(arrays["spec"]), type=Spec), arrays["member"]
        lengths, base = arrays["lengths"].astype(np.int64), arrays["token_base"] * _BASE_STEP
        model = TokenScores(lengths, base + arrays["token_gain"] * spec.step, arrays["likeliest"])
        signal = signals_from_losses(arrays["base_loss"].astype(float) - arrays["gain"])
    sides = [[own.select(member[0]), own.select(~member[0])] for own in (model, TokenScores(lengths, base))]
    return Setup(path.stem, spec.recipe, spec.tpr, member, signal, lengths, *sides)


def add(
    recipe: Recipe, epoch: int, member: np.ndarray, models: Sequence[TokenScores], base: TokenScores
) -> None:
    """Store a set-up, with its truth."""
    gain = np.array([base.losses - model.losses for model in models])
    tpr, token_gain = truth(gain, base.lengths, member), models[0].gain_over(base)
    step = float(f"{np.median(np.abs(token_gain)) / 6:.2g}")
    with atomic_writer(path_of(recipe.name, epoch)) as file:
        np.savez_compressed(
            file,
            spec=msgspec.json.encode(Spec(recipe, epoch, tpr, step)).decode(),
            member=member,
            gain=gain.astype(np.float16),
            lengths=base.lengths.astype(np.int16),
            base_loss=base.losses.astype(np.float32),
            token_base=np.rint(base.log_probability / _BASE_STEP).clip(-127).astype(np.int8),
            token_gain=np.rint(token_gain / step).astype(np.int16),
            likeliest=models[0].likeliest,
        )


def truth(gain: Floats, lengths: np.ndarray, member: np.ndarray) -> dict[float, float]:
    """Return the best attack's TPR, when each model is attacked with those outside its pair.

    All models' scores share one curve, which is read where the threshold of 1,000 non-members would lie.
    """
    scaled, found = (gain - np.average(gain, 1, lengths)[:, None]) * np.sqrt(lengths), []
    for target, own in enumerate(scaled):
        others = np.arange(len(scaled)) // 2 != target // 2
        (mean_in, spread_in), (mean_out, spread_out) = (
            _moments(scaled[others], side) for side in (member[others], ~member[others])
        )
        far_in, far_out = (own - mean_in) ** 2, (own - mean_out) ** 2
        attacks = [
            own,
            own - (mean_in + mean_out) / 2,
            (own - mean_out) / np.sqrt(spread_out),
            far_out - far_in,
            far_out / spread_out - far_in / spread_in + np.log(spread_out / spread_in),
        ]
        found.append(attacks)
    curves = [Roc.of(members=own[member], non_members=own[~member]) for own in np.swapaxes(found, 0, 1)]
    fprs = [fpr for fpr in USUAL_FPRS if count_at_rate(fpr, member.size // 2) >= 4]
    return {fpr: round(max(curve.tpr(fpr + 0.001) for curve in curves), 4) for fpr in fprs}


def _moments(values: Floats, chosen: np.ndarray) -> tuple[Floats, Floats]:
    """Return each record's mean over the chosen models, and its variance, drawn towards that of all."""
    mean, free = values.mean(axis=0, where=chosen), len(values) / 2 - 1
    squares = ((values - mean) ** 2).sum(axis=0, where=chosen)
    return mean, (squares + _PRIOR_MODELS * squares.mean() / free) / (free + _PRIOR_MODELS)
