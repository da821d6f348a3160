"""Texts as tokens, and tokens in batches of similar length."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tailgate.errors import InputError, import_extra
from tailgate.membership.losses import Ints

_TEXTS_AT_ONCE = 1024
_MOST_PADDING = 0.1  # of a batch
_SMALL_BATCH = 256  # tokens; below this, a further call of the model costs more than padding does


class Tokens(NamedTuple):
    """One text as a model reads it.

    Attributes:
        scored: Which tokens count. Nothing predicts the first, so it never does.
        types: The segment ids of a classifier's pair of texts.
        source: What an encoder-decoder model's encoder reads. `ids` are then a placeholder and the target.
        label: A classifier's label, as an array.
        doubt: Set if training may also have put a loss on the other tokens. It names TRL's setting for that.
    """

    ids: Ints
    scored: NDArray[np.bool_]
    types: Any = None
    source: Any = None
    label: Any = None
    doubt: str | None = None

    @property
    def size(self) -> int:
        return len(self.ids) + (0 if self.source is None else len(self.source))

    def first(self, length: int) -> "Tokens":
        """Return this text, cut to `length` tokens."""
        types, source = (None if part is None else part[:length] for part in (self.types, self.source))
        length += source is not None
        return self._replace(ids=self.ids[:length], scored=self.scored[:length], types=types, source=source)

    def whole(self) -> "Tokens":
        """Return this text, scored on every token."""
        return self._replace(scored=np.arange(len(self.ids)) > 0)


def context_of(model: Any) -> int:
    """Return the most tokens that `model` can read."""
    positions = getattr(model.config.get_text_config(), "max_position_embeddings", None) or 0
    return positions if positions > 0 else sys.maxsize


def short_context(model: Any) -> int:
    """Return the length past which `model` numbers a whole batch's positions differently, as Phi-3 does."""
    rope = getattr(model.config.get_text_config(), "rope_parameters", None) or {}
    is_long = rope.get("rope_type") == "longrope"
    return int(rope["original_max_position_embeddings"]) if is_long else sys.maxsize


def common_start(first: Any, second: Any) -> int:
    """Return the number of tokens at the start of both."""
    shared = min(len(first), len(second))
    return int(np.flatnonzero(np.not_equal(first[:shared], second[:shared])).min(initial=shared))


def after_prompt(ids: Any, prompt: Any = ()) -> Tokens:
    """Return `ids`, scored from where they stop matching `prompt`: a token that spans the join is scored."""
    return Tokens(np.asarray(ids, dtype=np.int64), np.arange(len(ids)) >= max(1, common_start(ids, prompt)))


def check_vocabulary(model: Any, records: Sequence[Tokens]) -> None:
    """Refuse tokens that the model has no embedding for; on a GPU they would end the process."""
    parts = (part for own in records for part in (own.ids, own.source) if part is not None)
    ids, vocabulary = np.concatenate([[0], *parts]), model.config.get_text_config().vocab_size
    if not 0 <= ids.min() <= ids.max() < vocabulary:
        raise InputError(
            f"some tokens lie outside the model's vocabulary of {vocabulary:,}. Use its own tokenizer."
        )


def readable(text: str) -> str:
    """Return `text` without lone surrogates, which JSON can hold and a tokenizer cannot."""
    return text.encode(errors="replace").decode()


def tokenize(tokenizer: Any, texts: Sequence[str], prompts: Sequence[str] | None = None) -> list[Tokens]:
    """Return each text in full, after its prompt if there are prompts."""

    def encode(some: Sequence[str]) -> Any:
        return tokenizer(list(some), return_attention_mask=False, verbose=False)["input_ids"]

    records: list[Tokens] = []
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        some = texts[start : start + _TEXTS_AT_ONCE]
        if prompts is None:
            records += map(after_prompt, encode(some))
        else:
            before = prompts[start : start + _TEXTS_AT_ONCE]
            joined = [prompt + text for prompt, text in zip(before, some, strict=True)]
            records += map(after_prompt, encode(joined), encode(before))
    return records


def batches_by_length(
    lengths: Sequence[int], *, most_tokens: int, most_records: int | None = None, short: int = sys.maxsize
) -> Iterator[list[int]]:
    """Yield indices in batches with little padding, longest first, so that a lack of memory shows at once.

    No batch holds lengths on both sides of `short`.

    >>> list(batches_by_length([5, 300, 6, 290], most_tokens=1000))
    [[1, 3], [2, 0]]
    """
    batch: list[int] = []
    used = 0
    for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        if batch:
            size = (len(batch) + 1) * lengths[batch[0]]
            wasteful = size > _SMALL_BATCH and used + lengths[index] < (1 - _MOST_PADDING) * size
            mixed = lengths[index] <= short < lengths[batch[0]]
            if size > most_tokens or wasteful or mixed or len(batch) == most_records:
                yield batch
                batch, used = [], 0
        batch.append(index)
        used += lengths[index]
    if batch:
        yield batch


def padded(rows: Sequence[Any], fill: int = 0, side: str = "right") -> Any:
    """Return arrays as one tensor. Filling on the right leaves every token at its own position."""
    torch = import_extra("torch", extra="transformers")
    return torch.nn.utils.rnn.pad_sequence([*map(torch.tensor, rows)], True, fill, side)


def model_inputs(rows: Sequence[Any], device: Any, *, pad: int = 0, side: str = "right") -> dict[str, Any]:
    """Return texts' token ids as a transformers model takes them."""
    seen = padded([np.ones_like(row) for row in rows], 0, side)
    return {"input_ids": padded(rows, pad, side).to(device), "attention_mask": seen.to(device)}
