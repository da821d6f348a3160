"""Training reference models in parallel, and picking up where a run stopped."""

import logging
import operator
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tailgate.auditing.scores.file import save_scores
from tailgate.errors import InputError
from tailgate.gate.measurement import CONCLUSIVE_REFERENCES
from tailgate.gate.risk import LossKind
from tailgate.membership.attacks.signals import Flags
from tailgate.membership.losses import Floats
from tailgate.references.fingerprint import contents, fingerprint
from tailgate.references.recipes import EstimatorTraining, Recipe
from tailgate.references.store import Store
from tailgate.runtime.parallel import Backend, parallel_map

_log = logging.getLogger(__name__)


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
        ids: ArrayLike | None = None,
        traces: ArrayLike | None = None,
    ) -> None:
        """Write the file that `tailgate attack` reads. The arguments are those of `attacks.save_scores`."""
        save_scores(
            path,
            target=target,
            is_member=is_member,
            references=self.signal,
            membership=self.member,
            loss=loss or self.loss,
            ids=ids,
            traces=traces,
        )

    def __repr__(self) -> str:
        return "<References: {:,} models by {:,} records>".format(*self.signal.shape)


def train_references(
    train: Any,
    *,
    records: int | None = None,
    x: Any = None,
    y: Any = None,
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

    >>> def train(indices, seed):
    ...     return np.isin(np.arange(6), indices) * 2.0
    >>> references = train_references(train, records=6, models=4, jobs=1)
    >>> references, references.member.sum(axis=0).tolist()
    (<References: 4 models by 6 records>, [2, 2, 2, 2, 2, 2])
    """
    recipe = _recipe(train, records, x, y, seed)
    if operator.index(models) < 2 or models % 2:
        raise InputError(
            f"models must be even and at least 2, since they train in pairs, but it is {models}."
        )
    run = partial(
        parallel_map, recipe, jobs=jobs, backend=backend, gpus=gpus, ordered=False, label="Reference models"
    )
    member = np.stack([recipe.member(model) for model in range(models)])
    signal = np.empty(member.shape)
    store, trained = _store(Path(folder), recipe, depends_on, run) if folder is not None else (None, {})
    missing = []
    for model in range(models):
        saved = trained.get(model, store.load(model, member[model]) if store else None)
        if saved is None:
            missing.append(model)
        else:
            signal[model] = saved
    for model, values in run(missing):
        signal[model] = values
        if store:
            store.save(model, values, member[model])
    loss = recipe.train.loss if isinstance(recipe.train, EstimatorTraining) else "cross_entropy"
    return References(signal, member, reused=models - len(missing) - len(trained), loss=loss)


def _recipe(train: Any, records: int | None, x: Any, y: Any, seed: int) -> Recipe:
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
    return Recipe(train, int(records), int(seed))


def _store(
    folder: Path, recipe: Recipe, depends_on: Any, run: Callable[[list[int]], Iterator[tuple[int, Floats]]]
) -> tuple[Store, dict[int, Floats]]:
    """Where this recipe's models are saved, and any that had to be trained to tell."""
    paths = [depends_on] if isinstance(depends_on, str | os.PathLike) else depends_on or []
    digest, complete = fingerprint(recipe, [contents(Path(path)) for path in paths])
    declared = depends_on is not None or isinstance(recipe.train, EstimatorTraining)
    trained = {} if complete and declared else dict(run([0]))
    store = Store(folder, fingerprint(digest, trained)[0])
    if store.only_other_recipes:
        hint = " Training that is not deterministic resumes only with depends_on." if trained else ""
        _log.warning("%s: the data or the recipe has changed, so no saved model is reused.%s", folder, hint)
    for model, signal in trained.items():
        store.save(model, signal, recipe.member(model))
    return store, trained
