"""Language models and text classifiers from transformers, with or without PEFT, and their trainers."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from tailgate.errors import InputError, import_extra
from tailgate.frameworks.protocol import Reading, Sets, derives_from

PRECEDENCE = 2


def takes(model: Any) -> bool:
    if not derives_from(model, "torch", "Module"):
        return isinstance(model, str | os.PathLike) or derives_from(model, "transformers", "Trainer")
    from tailgate.frameworks.transformers.encoding import text_body, text_task

    return text_task(model) is not None or text_body(model) is not None


def digest(model: Any) -> str:
    return [*digests(model)][-1]


def digests(model: Any, tokenizer: Any = None, precision: str | None = None) -> dict[str, str | None]:
    """Return each digest that stands for the model, with what it leaves out. The fullest is last."""
    _check_installed()
    from tailgate.frameworks.torch.weights.digests import module_digests
    from tailgate.frameworks.transformers.encoding import text_task
    from tailgate.frameworks.transformers.folders import loaded_tokenizer
    from tailgate.frameworks.transformers.loading import as_module, load_tokenizer
    from tailgate.frameworks.transformers.trainers import tokenizer_of
    from tailgate.frameworks.transformers.weights import model_digests

    if not text_task(module := as_module(model)):
        return {} if precision else module_digests(module)
    if tokenizer is None:
        is_trainer = derives_from(model, "transformers", "Trainer")
        tokenizer = tokenizer_of(model) if is_trainer else loaded_tokenizer(module)
    if tokenizer is None:
        with suppress(InputError):  # an audit of texts finds this one too
            tokenizer = load_tokenizer(module.config.name_or_path, local_files_only=True)
    return model_digests(module, tokenizer, precision)


def read(model: Any, data: Sequence[Any], reading: Reading) -> Sets:
    _check_installed()
    from tailgate.frameworks.torch.state import random_state_kept
    from tailgate.frameworks.transformers.encoding import text_task
    from tailgate.frameworks.transformers.loading import load_model
    from tailgate.frameworks.transformers.pretrained import Pretrained
    from tailgate.frameworks.transformers.texts import Texts
    from tailgate.frameworks.transformers.trainers import trainer_sets

    if derives_from(model, "transformers", "Trainer"):
        with random_state_kept(model.model):
            return trainer_sets(model, data, reading)
    if isinstance(model, str | os.PathLike):
        model = load_model(model)[0]
    own_loss = text_task(model) == "encoder_decoder" and callable(reading.loss)
    with random_state_kept(model):
        return (
            Texts(model, data, reading)
            if text_task(model) and not own_loss
            else Pretrained(model, data, reading)
        )


def _check_installed() -> None:
    for module in ("torch", "transformers"):
        import_extra(module, extra="transformers")
