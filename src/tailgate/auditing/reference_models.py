"""Reference models that the user trains and keeps, apart from any audit."""

import operator
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from tailgate.auditing.scores.file import save_scores
from tailgate.errors import InputError
from tailgate.frameworks.sklearn.retraining import EstimatorTraining
from tailgate.gate.measurement import CONCLUSIVE_REFERENCES
from tailgate.gate.risk import LossKind
from tailgate.membership.attacks.signals import Flags
from tailgate.membership.losses import Floats
from tailgate.membership.values import as_names
from tailgate.references.recipes import GroupedRecipe, Recipe
from tailgate.references.training import Training
from tailgate.runtime.parallel import Backend


@dataclass(frozen=True)
class References:
    """Trained reference models.

    Attributes:
        signal: Each model's signal for each record, [models, records].
        member: Whether each model trained on each record, [models, records].
        reused: How many of the models were read from the folder rather than trained.
        loss: The kind of loss behind an estimator's signals. A function's are taken to be cross-entropy.
    """

    signal: Floats
    member: Flags
    reused: int = 0
    loss: LossKind = "cross_entropy"

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        target: ArrayLike,
        is_member: ArrayLike,
        loss: LossKind | None = None,
        **columns: ArrayLike | None,
    ) -> None:
        """Write the file that `tailgate attack` reads. The arguments are those of `attacks.save_scores`."""
        save_scores(
            path,
            target=target,
            is_member=is_member,
            references=self.signal,
            membership=self.member,
            loss=loss or self.loss,
            **columns,
        )

    def __repr__(self) -> str:
        return "<References: {:,} models by {:,} records>".format(*self.signal.shape)


def train_references(
    train: Any,
    *,
    records: int | None = None,
    x: Any = None,
    y: Any = None,
    groups: ArrayLike | None = None,
    models: int = CONCLUSIVE_REFERENCES,
    seed: int = 0,
    folder: str | os.PathLike[str] | None = None,
    depends_on: Iterable[str | os.PathLike[str]] | None = None,
    jobs: int | None = None,
    backend: Backend = "local",
    gpus: float = 0,
) -> References:
    """Train reference models on complementary random halves of the records.

    Args:
        train: A function `train(indices, seed)` that trains a new model on those records and returns its
            signal for every record; or a scikit-learn estimator, of which unfitted copies are trained.
        records: With a function, the number of records: the target's members and non-members together.
        x, y: With an estimator, those records and their labels.
        groups: Whose each record is. One person's records then stay together.
        models: How many to train, in pairs. Model i is the same whatever this is.
        seed: Decides the splits, and the seed that each model is given.
        folder: Saves each model's signals as it finishes. A later call reuses them if the data and the recipe
            are unchanged. A function might read its data from anywhere, so its first model is always trained
            again, and the others are reused only if that one comes out exactly as before.
        depends_on: Every file and folder that the function reads; `[]` for none. Their contents are compared
            in place of the first model, which lets training that is not deterministic resume.
        jobs: How many models train at once; by default, one on each core. With 1, they train in this process.
        backend: `ray` trains on the Ray cluster that this process has joined, or the one at `RAY_ADDRESS`.
        gpus: With Ray, the GPUs set aside for each model.

    Returns:
        Each model's signals and half.

    >>> import numpy as np
    >>> def train(indices, seed):
    ...     return np.isin(np.arange(6), indices) * 2.0
    >>> references = train_references(train, records=6, models=4, jobs=1)
    >>> references, references.member.sum(axis=0).tolist()
    (<References: 4 models by 6 records>, [2, 2, 2, 2, 2, 2])
    """
    recipe = _recipe(train, records, x, y, seed, groups)
    if operator.index(models) < 2 or models % 2:
        raise InputError(
            f"models must be even and at least 2, since they train in pairs, but it is {models}."
        )
    own = recipe.train if isinstance(recipe.train, EstimatorTraining) else None
    depends_on = [] if own and depends_on is None else depends_on  # an estimator reads no file
    training = Training(recipe, folder=folder, depends_on=depends_on, jobs=jobs, backend=backend, gpus=gpus)
    return References(
        *training.first(models), reused=training.reused, loss=own.loss if own else "cross_entropy"
    )


def _recipe(train: Any, records: int | None, x: Any, y: Any, seed: int, groups: ArrayLike | None) -> Recipe:
    if hasattr(train, "get_params"):
        train = EstimatorTraining.of(train, x, y)
        if records not in (None, len(y)):
            raise InputError(f"records is {records:,}, but x and y hold {len(y):,}. Leave records out.")
        records = len(y)
    elif not callable(train) or records is None or x is not None or y is not None:
        raise InputError(
            "give either a function train(indices, seed) with records, or an estimator with x and y."
        )
    if operator.index(records) < 2 or operator.index(seed) < 0:
        raise InputError(f"records must be 2 or more and seed 0 or more, but they are {records} and {seed}.")
    if groups is None:
        return Recipe(train, int(records), int(seed))
    if len(people := as_names(groups)[1]) != records:
        raise InputError(f"groups: has {len(people):,} values for {records:,} records. Give one for each.")
    return GroupedRecipe(train, int(records), int(seed), people)
