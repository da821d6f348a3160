"""Modules that take batches of tensors and hold a pretrained text model, such as a token classifier."""

from typing import Any

import numpy as np

from tailgate.errors import InputError
from tailgate.frameworks.protocol import Advance, Description, Scores
from tailgate.frameworks.torch.modules import Tensors
from tailgate.frameworks.torch.weights.stored import as_numpy
from tailgate.frameworks.transformers.encoding import text_body
from tailgate.frameworks.transformers.loading import load_body
from tailgate.frameworks.transformers.tokens import Tokens
from tailgate.frameworks.transformers.traces import moved_embeddings
from tailgate.membership.losses import Ints


class Pretrained(Tensors):
    """Tensors whose model's input embeddings are compared with those that it started from."""

    _base: Any = None

    def base_scores(self, base: Any, advance: Advance) -> Scores | None:
        self._base = text_body(base) if hasattr(base, "modules") else None
        return super().base_scores(base, advance)

    def describe(self, people: Ints | None = None) -> Description:
        found, body = super().describe(people), text_body(self.model)
        try:
            if body is None or not self._released or _has_frozen_embeddings(body):
                return found
            base = self._base or load_body(body)
        except (InputError, NotImplementedError):  # its base is gone, or it has no single table of tokens
            return found
        members = []
        for call in self._read(self._sources[0]):
            whole = (own for own in call.inputs() if own.ndim == 2 and not own.is_floating_point())
            if (ids := call.named.get("input_ids", next(whole, None))) is None:
                return found
            members += [Tokens(row, np.empty(0, bool)) for row in as_numpy(ids).reshape(len(ids), -1)]
        return found._replace(stored_values=moved_embeddings(body, base, members, people))


def _has_frozen_embeddings(body: Any) -> bool:
    """Whether other weights train and these do not. In a model that was loaded to serve, none does."""
    trains = (
        any(own.requires_grad for own in part.parameters()) for part in (body, body.get_input_embeddings())
    )
    return next(trains) and not next(trains)
