"""Causal language models and text classifiers from transformers, with or without PEFT."""

import os
from collections.abc import Sequence
from typing import Any

from tailgate.frameworks.protocol import Reading, Sets, derives_from

PRECEDENCE = 2


def takes(model: Any) -> bool:
    if not derives_from(model, "torch", "Module"):
        return isinstance(model, str | os.PathLike)
    from tailgate.frameworks.transformers.texts import text_task

    return text_task(model) is not None


def read(model: Any, data: Sequence[Any], reading: Reading) -> Sets:
    from tailgate.frameworks.torch.modules import Tensors
    from tailgate.frameworks.torch.state import random_state_kept
    from tailgate.frameworks.transformers.loading import load_model
    from tailgate.frameworks.transformers.texts import Texts, text_task

    if isinstance(model, str | os.PathLike):
        model, saved = load_model(model)
        reading = reading._replace(tokenizer=saved if reading.tokenizer is None else reading.tokenizer)
    with random_state_kept(model):
        return Texts(model, data, reading) if text_task(model) else Tensors(model, data, reading)
