"""The record of evidence, filled from files of losses."""

import math
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from tailgate.auditing.comparability.tables import split_doubt
from tailgate.auditing.evidence import NOT_COMPARED, Evidence, ReferenceModels, members_first
from tailgate.auditing.loss_files.pool import Pool
from tailgate.errors import InputError
from tailgate.frameworks.protocol import NAMES, Description
from tailgate.gate.risk import LossKind
from tailgate.membership.attacks.signals import Signals
from tailgate.membership.losses import Floats, Ints, signals_from_losses, stack_signals
from tailgate.membership.roc import Roc
from tailgate.membership.tokens.scores import TokenScores
from tailgate.membership.values import as_names, as_vector
from tailgate.references.recipes import GroupedRecipe, Recipe
from tailgate.runtime.importing import describe_exception, import_object

_WORSE_THAN_MEAN = (
    "The model fits its members no better than their labels' mean would, so it may be untrained, or predict "
    "on another scale than the labels', which hides the risk."
)
_RIVAL = (
    "`{rival}` tells members from non-members better than `{used}`, which was used and may be an earlier "
    "model's. Keep only the released model's columns, or set `column` to its losses."
)


def file_evidence(
    pool: Pool, base: Pool | None, references: ReferenceModels | None, *, loss: LossKind, **known: Any
) -> Evidence:
    """Return the evidence in `pool`. `known` are the fields of `Evidence` that files do not hold."""

    both = not pool.is_member.all()

    def sides(values: Any, own: Pool = pool) -> Any:
        return None if values is None else own.sides(values)[: 1 + both]

    def tokens(own: Pool, losses: Floats | None) -> list[TokenScores] | None:
        if losses is None:
            return None
        named = zip(own.token_sides(losses)[: 1 + both], NAMES, strict=False)
        return [TokenScores.from_losses(side, name) for side, name in named]

    used = ", ".join(f"`{column}` for the {role}" for role, column in pool.columns.items())
    evidence = Evidence(
        losses=sides(pool.losses),
        loss=loss,
        base=sides(base.losses, base) if base else sides(pool.base),
        classes=sides(pool.classes),
        slices=sides(pool.slices),
        people=sides(pool.people),
        unused=[own._replace(cells=np.concatenate(sides(own.cells))) for own in pool.unused],
        tokens=tokens(pool, pool.token_losses),
        base_tokens=tokens(base, base.token_losses) if base else tokens(pool, pool.token_base),
        references=references,
        notes=[*([NOT_COMPARED] if both else []), *([f"Columns used: {used}."] if used else [])],
        **known,
    )
    targets = sides(pool.targets) if loss == "squared" else None
    if targets and 0 < targets[0].var() < evidence.losses[0].mean():
        evidence = replace(evidence, description=Description(unpredictable=_WORSE_THAN_MEAN))
    return replace(evidence, doubt=split_doubt(evidence, targets) or (_rival_doubt(pool) if both else None))


def _rival_doubt(pool: Pool) -> str | None:
    """Say so if other losses in the files tell the sets apart clearly better than those that were used."""

    def roc(losses: Floats) -> Roc:
        members, non_members = pool.sides(-losses)
        return Roc.of(members=members, non_members=non_members)

    for rival in pool.rivals:
        used, other = roc(pool.losses), roc(rival.cells)
        if other.auc - used.auc > 3 * math.hypot(used.auc_error, other.auc_error):
            return _RIVAL.format(rival=rival.shown, used=pool.columns["loss"])
    return None


def function_references(
    reference: str, project: Path, pool: Pool, *, loss: LossKind, returns_losses: bool, **options: Any
) -> ReferenceModels:
    """Return reference models from the user's `train(indices, seed)`, which numbers records as the files do.

    `options` are those of `references.training.Training`.
    """
    train = import_object(reference, project)
    recipe = Recipe(train, len(pool.losses), 0)
    if pool.people is not None:
        recipe = GroupedRecipe(train, len(pool.losses), 0, as_names(pool.people)[1])

    @cache
    def training() -> Any:
        from tailgate.references.training import Training

        return Training(recipe, **options)

    def stacked(returned: Any) -> Floats:
        return stack_signals(
            pool.losses, signals_from_losses(returned, loss) if returns_losses else returned, loss
        )

    def train_on(indices: Ints) -> Floats:
        returned = train(indices, recipe.halves.training_seed(0))
        return np.asarray(stacked(as_vector(returned, reference))[1])

    def first(models: int) -> Signals:
        try:
            returned, member = training().first(models)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"{reference}: raised {describe_exception(error)}. Call it in Python to see more."
            ) from None
        signals = stacked(returned)
        return Signals(target=signals[0], references=signals[1:], membership=member, loss=loss)

    members_only = bool(pool.is_member.all())
    return ReferenceModels(first, members_first(pool.is_member), members_only=members_only, train_on=train_on)
