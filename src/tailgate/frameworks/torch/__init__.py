"""Any torch module."""

from collections.abc import Sequence
from typing import Any

from tailgate.frameworks.protocol import Reading, Sets, derives_from
from tailgate.frameworks.torch.state import random_state_kept
from tailgate.frameworks.torch.weights.digests import module_digest

PRECEDENCE = 1


def takes(model: Any) -> bool:
    return derives_from(model, "torch", "Module")


def digest(model: Any) -> str:
    return module_digest(model)


def read(model: Any, data: Sequence[Any], reading: Reading) -> Sets:
    from tailgate.frameworks.torch.modules import Tensors

    reading.refuse_text_options()
    with random_state_kept(model):
        return Tensors(model, data, reading)
