"""Batches of text records, in the forms that people train on, as one dict for each record."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tailgate.errors import InputError
from tailgate.frameworks.torch.predictions import IGNORED
from tailgate.frameworks.torch.sources import Rows
from tailgate.frameworks.transformers.chat import is_turn

Record = Mapping[str, Any]

_PACKING_KEYS = ("position_ids", "seq_idx", "seq_lengths")
_TOKEN_KEYS = ("input_ids", "labels", "completion_mask", "assistant_masks", "token_type_ids")


def records_of(batch: Any, *, generative: bool) -> list[Record]:
    """Return each row of a batch as a dict. For a `generative` model, two strings are prompt and answer."""
    if isinstance(batch, Mapping):
        sized = {key: part for key, part in batch.items() if hasattr(part, "__len__")}
        # A collator's `cu_seq_lens` describe the whole batch.
        keys = [key for key, part in sized.items() if getattr(part, "ndim", 1) and "cu_seq" not in str(key)]
        columns = (sized[key].numpy(force=True) if hasattr(sized[key], "cpu") else sized[key] for key in keys)
        return [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]
    if not (isinstance(batch, Rows) or hasattr(batch, "shape") or isinstance(batch[0], str)):
        first = records_of(batch[0], generative=generative) if isinstance(batch[0], Mapping) else batch[0]
        batch = zip(first, *batch[1:], strict=True)
    return [_record(row, generative) for row in batch]


def _record(row: Any, generative: bool) -> Record:
    if isinstance(row, Mapping):
        return row
    if isinstance(row, str):
        return {"text": row}
    if not (hasattr(row, "__len__") and len(row)):
        return {}
    if hasattr(row, "shape") or isinstance(row[0], int):
        return {"input_ids": row}
    if generative and is_turn(row[0]):
        return {"messages": row}
    if generative and len(row) == 2 and all(isinstance(part, str) for part in row):
        return {"prompt": row[0], "completion": row[1]}
    names = ("text_pair" if isinstance(row[0], str) else "attention_mask", "labels")[-len(row) + 1 :]
    return {**_record(row[0], generative), **dict(zip(names, row[1:], strict=False))}


def is_packed(record: Record) -> bool:
    """Tell whether a row of token ids says where its texts start, and so may hold several."""
    return "input_ids" in record and any(key in record for key in _PACKING_KEYS)


def unpacked(record: Record) -> list[Record]:
    """Return the texts that a collator or TRL packed into one row, without the row's padding."""
    if not is_packed(record):
        return [record]
    if "seq_lengths" in record:
        text = np.repeat(np.arange(len(record["seq_lengths"])), record["seq_lengths"])
    elif "position_ids" in record:
        text = np.cumsum(np.diff(record["position_ids"], prepend=0) < 1)
    else:
        text = np.asarray(record["seq_idx"])
    if text.shape != np.shape(record["input_ids"]):
        raise InputError(f"a packed row's {' or '.join(_PACKING_KEYS)} do not match its input_ids in length.")
    # A mask with more dimensions only keeps the texts apart.
    masked = np.ndim(record.get("attention_mask", 0)) == 1
    places = np.flatnonzero(record["attention_mask"]) if masked else np.arange(len(text))
    columns = {key: np.asarray(record[key]) for key in _TOKEN_KEYS if key in record}
    texts = [
        {"attention_mask": np.ones_like(own), **{key: column[own] for key, column in columns.items()}}
        for own in np.split(places, np.flatnonzero(np.diff(text[places])) + 1)
    ]
    return [own for own in texts if np.any(own.get("labels", 0) != IGNORED)]
