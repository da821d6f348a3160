"""Whether a training loop gives its model the records that a monitor scores."""

import logging
from typing import Any

import numpy as np

from tailgate.frameworks.torch.batched import BatchedSets
from tailgate.frameworks.torch.first_layer import ENOUGH, FEWEST, FirstLayer, FirstLayers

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

    def __init__(self, *, of_tokens: bool) -> None:
        self._trained = None if of_tokens else FirstLayers()
        self._is_first = True
        self.found: str | None = None

    def doubt(self, model: Any, sets: BatchedSets[Any]) -> str | None:
        """Compare the inputs since the last comparison with the members of `sets`."""
        watched, asked = self._trained, FirstLayer()
        if watched is None or not any(own.is_over or own.records >= FEWEST for own in watched.samples()):
            return self.found
        watched.stop()
        mine = watched.samples(model)
        if not (mine and all(own.is_over and not own.records for own in mine)):  # else it takes token ids
            some = np.random.default_rng(0).permutation(sets.sizes[0] or 0)[:ENOUGH]
            with asked.watching(after_a_step=False):
                sets.subset([np.sort(some)]).scores(model)
        # A moving average never trains itself. The latest model like it stands in.
        own = watched.own(asked)
        alike = [one for one in (watched.samples() if own is None else own) if one.is_like(asked)]
        is_settled = asked.records < FEWEST
        if alike:
            # Training may not have reached these members yet, so they are not looked for one by one.
            is_changed = alike[-1].was_changed_from(asked, records=0)
            if is_changed and not self.found:
                _log.warning(self.CHANGED)
            self.found = self.CHANGED if is_changed else None
            is_settled = not (is_changed or (own is None and self._is_first))
        self._trained, self._is_first = None if is_settled else FirstLayers(asked.of_same_layer()), False
        return self.found
