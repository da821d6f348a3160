"""Running a sequence classifier on tokenized texts."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tailgate.errors import InputError
from tailgate.frameworks.protocol import Loss
from tailgate.frameworks.torch.predictions import Predictions
from tailgate.frameworks.torch.state import placement
from tailgate.frameworks.transformers.tokens import (
    Tokens,
    batches_by_length,
    check_vocabulary,
    model_inputs,
    padded,
    short_context,
)
from tailgate.gate.risk import LossKind
from tailgate.membership.losses import Floats

_CPU_TOKENS, _ACCELERATOR_TOKENS = 2048, 16384  # in a batch


def has_classes(model: Any, record: Tokens) -> bool:
    """Tell whether a record's label is the index of one class."""
    config = model.config
    return len(record.label) == 1 and config.num_labels > 1 and config.problem_type != "regression"


def tokens_in_batch(model: Any) -> int:
    """Return how many tokens a classifier is given at once."""
    # A decoder finds a text's last token by the padding id, and without one takes a text at a time.
    if getattr(model.config.get_text_config(), "pad_token_id", None) is None:
        return 0
    return _CPU_TOKENS if placement(model)[0].type == "cpu" else _ACCELERATOR_TOKENS


def labelled_inputs(model: Any, batch: Sequence[Tokens]) -> tuple[dict[str, Any], Any]:
    """Return the classifier's arguments for a batch, and its labels."""
    device, pad = placement(model)[0], getattr(model.config.get_text_config(), "pad_token_id", None)
    inputs = model_inputs([own.ids for own in batch], device, pad=pad or 0)
    if all(own.types is not None for own in batch):
        inputs["token_type_ids"] = padded([own.types for own in batch]).to(device)
    labels = padded([own.label for own in batch]).squeeze(1)
    return inputs, (labels.long() if has_classes(model, batch[0]) else labels.float()).to(device)


def class_losses(
    model: Any, records: Sequence[Tokens], loss: Loss, batch_size: int | None, advance: Callable[[int], None]
) -> tuple[Floats, LossKind]:
    """Return each record's loss, and their kind. Call it inside `evaluating(model)`."""
    check_vocabulary(model, records)
    sizes, order = [own.size for own in records], []
    if not all(sizes):
        raise InputError("a text has no tokens, so the classifier cannot read it. Leave empty texts out.")
    regression = loss is None and model.config.problem_type == "regression"
    predictions = Predictions("squared" if regression else loss, placement(model)[0])
    most, short = tokens_in_batch(model), short_context(model)
    for batch in batches_by_length(sizes, most_tokens=most, most_records=batch_size, short=short):
        inputs, labels = labelled_inputs(model, [records[index] for index in batch])
        predictions.add(model(**inputs).logits, labels)
        order += batch
        advance(len(batch))
    return predictions.losses()[np.argsort(order)], predictions.kind
