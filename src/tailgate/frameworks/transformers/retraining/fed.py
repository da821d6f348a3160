"""The tokens that a user's function trains on, to tell whether they are the records as the audit reads them.

Cutting, padding, packing, marks at a text's ends and further texts leave a record as it is. A template or
another spelling does not, and hides what the model learnt, from its references too.
"""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from torch.nn.modules.module import register_module_forward_pre_hook

from tailgate.frameworks.torch.first_layer import ignore_hook_warning
from tailgate.frameworks.transformers.tokens import Tokens
from tailgate.membership.losses import Ints

_BREAK, _WIDTH = -1, 4  # what stands for any mark between texts; the bytes of a token
_MARKS = [f"{kind}_token_id" for kind in ("bos", "eos", "pad", "cls", "sep", "decoder_start")]
_MOST_TOKENS, _TRIED = 1 << 25, 128  # the second counts records, or rows of training
_MOST = 0.7  # of the records; training may hold some out
_RUN = 4  # tokens, which place a part of a row in a record
_JOINING = 3  # tokens that may stand between packed records, or change where they meet


class FedTokens:
    """The distinct rows of tokens that reach an input embedding like that of `model` during training."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._size = getattr(model.get_input_embeddings(), "num_embeddings", None)
        marks = (getattr(own, name, None) for own in (tokenizer, model.config) for name in _MARKS)
        self._marks = [int(own) for mark in marks if mark is not None for own in np.ravel(mark)]
        self._noise = [getattr(tokenizer, f"{kind}_token_id", None) or _BREAK for kind in ("mask", "unk")]
        self._special = [*getattr(tokenizer, "added_tokens_decoder", ())]
        self._rows: dict[bytes, None] = {}
        self._tokens = 0

    @contextmanager
    def watching(self) -> Iterator[None]:
        with register_module_forward_pre_hook(self._see), warnings.catch_warnings():
            ignore_hook_warning()
            yield

    def _see(self, layer: Any, inputs: tuple[Any, ...]) -> None:
        if torch.compiler.is_compiling() or not (isinstance(layer, torch.nn.Embedding) and inputs):
            return
        ids, trains = inputs[0], layer.training or torch.is_grad_enabled()
        is_plain = type(ids) is torch.Tensor and not torch._C._are_functorch_transforms_active()
        if trains and is_plain and layer.num_embeddings == self._size and self._tokens < _MOST_TOKENS:
            for row in map(self._plain, np.atleast_2d(ids.numpy(force=True))):
                self._tokens += 0 if row in self._rows else len(row) // _WIDTH
                self._rows[row] = None

    def _plain(self, ids: Ints) -> bytes:
        """Return tokens with one break for each run of marks and none at the ends. Repeats count once."""
        ids = np.r_[_BREAK, np.where(np.isin(ids, self._marks), _BREAK, ids).ravel(), _BREAK]
        return np.asarray(ids[1:][ids[1:] != ids[:-1]][:-1], np.int32).tobytes()

    def differ_from(self, records: Sequence[Tokens]) -> bool:
        """Tell whether training met other texts in place of `records`. If it was not seen, it did not."""
        rows = [*filter(None, self._rows)]
        if not rows:
            return False
        parts = ([own.ids] if own.source is None else [own.source, own.ids[1:]] for own in records)
        texts = [[*map(self._plain, own)] for own in parts]
        return _share_met(texts, rows) < _MOST and self._foreign_tokens(texts, rows) > _JOINING

    def _foreign_tokens(self, texts: list[list[bytes]], rows: list[bytes]) -> float:
        """Return how many tokens that come from no record training met for each record."""
        pieces = [np.frombuffer(own, np.int32) for text in texts for own in text]
        known = np.unique(np.concatenate([*map(_runs, pieces)]))
        foreign = total = 0
        for row in (np.frombuffer(own, np.int32) for own in rows[:: 1 + len(rows) // _TRIED]):
            if len(runs := _runs(row)) and len(known):
                found = known[np.searchsorted(known, runs) % len(known)] == runs
                covered = np.convolve(found, np.ones(_RUN)) > 0
                new = row[~covered & ~np.isin(row, [_BREAK, *self._noise])]
                # One special token may part packed records. Two are a template.
                foreign += len(new) + int(np.isin(new, self._special).sum())
                total += len(row)
        return foreign / max(total, 1) * sum(map(len, pieces)) / len(texts)


def _share_met(texts: list[list[bytes]], rows: list[bytes]) -> float:
    """Return the share of `texts` that follow a break, either whole or as far as a row reaches.

    If most follow the same tokens within a row, those may be a template, such as a system turn.
    """
    mark, row_start = np.int32(_BREAK).tobytes(), np.int32(_BREAK - 1).tobytes()
    stream = b"".join(row_start + mark + row for row in rows)
    last = (np.frombuffer(row, np.int32) for row in rows)
    cut = {*rows, *(own[np.flatnonzero(own == _BREAK).max(initial=-1) + 1 :].tobytes() for own in last)}
    lengths = {len(own) for own in cut if len(own) >= 2 * _RUN * _WIDTH}

    before: Counter[bytes] = Counter()

    def is_met(text: bytes) -> bool:
        if (at := stream.find(mark + text)) < 0:
            return any(text[:length] in cut for length in lengths)
        if not (lead := stream[max(0, at - _RUN * _WIDTH) : at]).endswith(row_start):
            before[lead] += 1
        return True

    met = [all(map(is_met, own)) for own in texts[:: 1 + len(texts) // _TRIED]]
    return 0.0 if max(before.values(), default=0) > _MOST * len(met) else float(np.mean(met))


def _runs(ids: NDArray[np.int32]) -> Ints:
    """Return a number for each run of tokens."""
    if len(ids) < _RUN:
        return np.empty(0, np.int64)
    return np.asarray(sliding_window_view(ids.astype(np.int64), _RUN) @ 1_000_003 ** np.arange(_RUN))
