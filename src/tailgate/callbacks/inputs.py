"""Whether a training loop gives its model the records that a monitor scores."""

import logging
from typing import Any

import numpy as np

from tailgate.frameworks.torch.batched import BatchedSets
from tailgate.frameworks.torch.first_layer import ENOUGH, FEWEST, FirstLayer

_log = logging.getLogger(__name__)


class InputCheck:
    """Watches training from now on, until its inputs are seen to be the members.

    Attributes:
        found: The doubt that the latest comparison raised, if any.
    """

    CHANGED = (
        "Training rescales or otherwise changes the records before the model gets them, so the monitor "
        "scores other inputs than were trained. Give it the records as the model takes them, or move that "
        "step into `forward`."
    )

    def __init__(self) -> None:
        self._trained: FirstLayer | None = FirstLayer().start()
        self.found: str | None = None

    def doubt(self, model: Any, sets: BatchedSets[Any]) -> str | None:
        """Compare the inputs since the last comparison with the members of `sets`."""
        trained, asked = self._trained, FirstLayer()
        if trained is None or trained.records < FEWEST:
            return self.found
        trained.stop()
        some = np.random.default_rng(0).permutation(sets.sizes[0] or 0)[:ENOUGH]
        with asked.watching(after_a_step=False):
            sets.subset([np.sort(some)]).scores(model)
        if not trained.is_like(asked):  # another model ran first, or the first layers are frozen
            self._trained = asked.of_same_layer().start() if asked.records >= FEWEST else None
        # Training may not have reached these members yet, so they are not looked for one by one.
        elif trained.was_changed_from(asked, records=0):
            if not self.found:
                _log.warning(self.CHANGED)
            self._trained, self.found = FirstLayer().start(), self.CHANGED
        else:
            self._trained = self.found = None
        return self.found
