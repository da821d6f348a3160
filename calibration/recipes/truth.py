"""The ground truth of a set-up: each model is attacked with all those outside its own pair."""

import numpy as np

from calibration.recipes.recipe import Checkpoint, Recipe
from calibration.zoo import FPRS, Setup
from tailgate.errors import InputError
from tailgate.gate.risk import LossKind
from tailgate.membership.attacks.lira import LEAST_VARIANCE
from tailgate.membership.attacks.rmia import log_probabilities
from tailgate.membership.attacks.signals import Flags
from tailgate.membership.attacks.traces import lt_iqr
from tailgate.membership.losses import Floats
from tailgate.membership.pooled.scores import gaussian_ratio, paired, without_own
from tailgate.membership.roc import Roc

ATTACKS = ("lira", "lira_fixed", "lira_offline", "rmia64", "rmia2", "loss")

_KEPT_MODELS = [0, 2, 4]


def attack_scores(signals: Floats, loss: LossKind) -> dict[str, Floats]:
    """The scores of `ATTACKS`, for and shaped like `paired` signals."""
    means = without_own(signals)
    variances = np.maximum(without_own(signals**2) - means**2, LEAST_VARIANCE)
    logs = log_probabilities(signals, loss)
    usual = np.exp(logs).mean(axis=0)
    return {
        "lira": gaussian_ratio(signals, means, variances),
        "lira_fixed": gaussian_ratio(signals, means, variances.mean(axis=-1, keepdims=True)),
        "lira_offline": (signals - means[1]) / np.sqrt(variances[1]),
        "rmia64": logs - np.log(without_own(usual).clip(1e-300)),
        "rmia2": logs - np.log(np.roll(usual, -1, axis=0).clip(1e-300)),
        "loss": signals,
    }


def tprs_by_model(scores: dict[str, Floats], member: Flags) -> dict[str, Floats]:
    """From `attack_scores`, each attack's TPR on each model, [models, len(FPRS)]."""
    return {attack: _tprs(np.where(member, *own.repeat(2, axis=1)), member) for attack, own in scores.items()}


def attack_tprs(checkpoint: Checkpoint, loss: LossKind = "cross_entropy") -> dict[str, Floats]:
    """A checkpoint's `tprs_by_model`, with `base` for fine-tuned models."""
    member = checkpoint.member
    tprs = tprs_by_model(attack_scores(paired(checkpoint.signal, member)[0], loss), member)
    if checkpoint.base_loss is not None:
        tprs["base"] = _tprs(checkpoint.base_loss - checkpoint.loss, member)
    return tprs


def _tprs(scores: Floats, member: Flags) -> Floats:
    return np.array([list(map(roc.tpr, FPRS)) for roc in map(_roc, scores, member)])


def measure(recipe: Recipe, checkpoint: Checkpoint, *, family: str) -> Setup:
    """The set-up that a checkpoint makes."""
    name = checkpoint.name(recipe)
    if not (np.isfinite(checkpoint.signal).all() and np.isfinite(checkpoint.loss).all()):
        raise InputError(f"{name}: training diverged. Lower the recipe's learning rate.")
    member, loss, tprs = checkpoint.member, checkpoint.loss, attack_tprs(checkpoint, recipe.loss)
    final = checkpoint.epoch in (None, recipe.epochs)
    row = {
        "name": name,
        "recipe": recipe.name,
        "family": family,
        "data": recipe.data,
        "arch": recipe.arch,
        "records": recipe.pool,
        "epoch": checkpoint.epoch or "",
        "final": final,
        "defence": "relaxloss" if recipe.relax else "smoothing" if recipe.smoothing else "",
        "references": len(member) - 2,
    } | {column: f"{value:.5g}" for column, value in _figures(checkpoint, tprs).items()}

    extras = {}
    if checkpoint.base_loss is not None:
        extras["record_loss"], extras["record_member"] = loss[0].astype(np.float16), member[0]
        extras["record_base_loss"] = checkpoint.base_loss.astype(np.float16)
    if final and checkpoint.traces is not None:
        extras["trace_loss"] = checkpoint.traces[:, 0].astype(np.float16)
        extras["trace_member"] = member[0, : checkpoint.traces.shape[2]]
    return Setup(
        row={column: str(value) for column, value in row.items()},
        members=np.sort([loss[k, member[k]] for k in _KEPT_MODELS]),
        non_members=np.sort([loss[k, ~member[k]] for k in _KEPT_MODELS]),
        rmia2_tpr=tprs["rmia2"][_KEPT_MODELS],
        extras=extras,
    )


def _figures(checkpoint: Checkpoint, tprs: dict[str, Floats]) -> dict[str, float]:
    """The measured columns of a row, each a mean over the models."""
    means = {attack: rows.mean(axis=0) for attack, rows in tprs.items()}
    means["tpr"] = np.max([means[attack] for attack in ATTACKS], axis=0)
    figures = {f"{attack}@{fpr:g}": mean[at] for attack, mean in means.items() for at, fpr in enumerate(FPRS)}
    member, correct, traces = checkpoint.member, checkpoint.correct, checkpoint.traces
    if correct is not None:
        figures |= {"member_acc": correct[member].mean(), "non_member_acc": correct[~member].mean()}
    if traces is not None and len(traces) > 1:
        traced = member[:, : traces.shape[2]]
        figures["lt_iqr_auc"] = np.mean([_roc(lt_iqr(traces[:, k]), own).auc for k, own in enumerate(traced)])
    return figures


def _roc(scores: Floats, is_member: np.ndarray) -> Roc:
    return Roc.of(members=scores[is_member], non_members=scores[~is_member])
