"""Any torch module."""

from collections.abc import Sequence
from typing import Any

from tailgate.frameworks.protocol import Reading, Sets, derives_from

PRECEDENCE = 1


def takes(model: Any) -> bool:
    return derives_from(model, "torch", "Module")


def read(model: Any, data: Sequence[Any], reading: Reading) -> Sets:
    from tailgate.frameworks.torch.modules import Tensors
    from tailgate.frameworks.torch.state import random_state_kept

    reading.refuse_text_options()
    with random_state_kept(model):
        return Tensors(model, data, reading)
