"""Training reference models in parallel, and picking up where a run stopped."""

import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tailgate.membership.attacks.signals import Flags
from tailgate.membership.losses import Floats
from tailgate.references.fingerprint import contents, fingerprint
from tailgate.references.recipes import Recipe
from tailgate.references.store import Store
from tailgate.runtime.parallel import parallel_map

_log = logging.getLogger(__name__)


class Training:
    """The models of one recipe. The arguments are those of `tailgate.train_references`.

    Attributes:
        reused: How many models were read from the folder rather than trained.
    """

    def __init__(
        self,
        recipe: Recipe,
        *,
        folder: str | os.PathLike[str] | None = None,
        depends_on: Iterable[str | os.PathLike[str]] | None = None,
        **workers: Any,
    ) -> None:
        self._recipe, self._signals, self.reused = recipe, dict[int, Floats](), 0
        self._workers = workers
        self._store = None if folder is None else self._open(Path(folder), depends_on)

    def first(self, models: int) -> tuple[Floats, Flags]:
        """Return the signals and membership of the first `models` models, training those that are missing."""
        member = np.stack(list(map(self._recipe.halves.member, range(models))))
        for model in sorted(set(range(models)) - self._signals.keys()):
            if self._store and (saved := self._store.load(model, member[model])) is not None:
                self._signals[model] = saved
                self.reused += 1
        for model, signal in self._run(sorted(set(range(models)) - self._signals.keys())):
            self._signals[model] = signal
            if self._store:
                self._store.save(model, signal, member[model])
        return np.stack([self._signals[model] for model in range(models)]), member

    def _run(self, models: list[int]) -> Iterator[tuple[int, Floats]]:
        return parallel_map(self._recipe, models, ordered=False, label="Reference models", **self._workers)

    def _open(self, folder: Path, depends_on: Any) -> Store:
        """Find this recipe's saved models. Unless all that it reads is known, its first model tells."""
        paths = [depends_on] if isinstance(depends_on, str | os.PathLike) else depends_on or []
        digest, complete = fingerprint(self._recipe, [contents(Path(path)) for path in paths])
        if depends_on is None or not complete:
            self._signals.update(self._run([0]))
        store = Store(folder, fingerprint(digest, self._signals)[0])
        if store.only_other_recipes:
            hint = (
                " Training that is not deterministic resumes only with depends_on." if self._signals else ""
            )
            _log.warning(
                "%s: the data or the recipe has changed, so no saved model is reused.%s", folder, hint
            )
        for model, signal in self._signals.items():
            store.save(model, signal, self._recipe.halves.member(model))
        return store
