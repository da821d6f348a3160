"""Texts as tokens, and tokens in batches of similar length."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tailgate.errors import InputError, import_extra
from tailgate.membership.losses import Ints

LONGEST_TEXT = 4096  # tokens, unless `max_length` says otherwise
SHAREGPT_ROLES = {"human": "user", "gpt": "assistant"}

_TEXTS_AT_ONCE = 1024
_MOST_PADDING = 0.1  # of a batch
_SMALL_BATCH = 256  # tokens; below this, a further call of the model costs more than padding does


class Tokens(NamedTuple):
    """One text as a model reads it.

    Attributes:
        scored: Which tokens count. Nothing predicts the first, so it never does.
        types: The segment ids of a classifier's pair of texts.
        source: What an encoder-decoder model's encoder reads. `ids` are then a placeholder and the target.
    """

    ids: Ints
    scored: NDArray[np.bool_]
    types: Ints | None = None
    source: Ints | None = None

    @property
    def size(self) -> int:
        return len(self.ids) + (0 if self.source is None else len(self.source))

    def first(self, length: int) -> "Tokens":
        """Return this text, cut to `length` tokens."""
        return Tokens(*(None if part is None else part[:length] for part in self))  # type: ignore[arg-type]


def context_length(model: Any, tokenizer: Any = None) -> int:
    """How many tokens of a text are read by default."""
    limits = (
        getattr(model.config.get_text_config(), "max_position_embeddings", None),
        getattr(tokenizer, "model_max_length", None),
    )
    return min([LONGEST_TEXT, *(int(limit) for limit in limits if limit and limit > 0)])


def after_prompt(ids: Sequence[int], prompt: Sequence[int] = ()) -> Tokens:
    """`ids`, scored from where they stop matching `prompt`: a token that spans the join is scored."""
    whole = np.asarray(ids, dtype=np.int64)
    shared = min(len(whole), len(prompt))
    differing = np.flatnonzero(whole[:shared] != np.asarray(prompt[:shared]))
    return Tokens(whole, np.arange(len(whole)) >= max(1, differing[0] if len(differing) else shared))


def check_vocabulary(model: Any, records: Sequence[Tokens]) -> None:
    """Refuse tokens that the model has no embedding for; on a GPU they would end the process."""
    parts = (part for own in records for part in (own.ids, own.source) if part is not None)
    ids, vocabulary = np.concatenate([[0], *parts]), model.config.get_text_config().vocab_size
    if not 0 <= ids.min() <= ids.max() < vocabulary:
        raise InputError(
            f"some tokens lie outside the model's vocabulary of {vocabulary:,}. Use its own tokenizer."
        )


def readable(text: str) -> str:
    """`text` without lone surrogates, which JSON can hold and a tokenizer cannot."""
    return text.encode(errors="replace").decode()


def is_turn(value: Any) -> bool:
    """Whether `value` is a turn of a conversation: `role` and `content`, or ShareGPT's `from` and `value`."""
    return isinstance(value, Mapping) and ("role" in value or "from" in value)


def plain_turn(turn: Mapping[str, Any]) -> dict[str, Any]:
    """A turn of any style as a role and its text."""
    role, content = str(turn.get("role", turn.get("from"))), turn.get("content", turn.get("value"))
    if isinstance(content, list):
        content = "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    return {"role": SHAREGPT_ROLES.get(role, role), "content": content if isinstance(content, str) else ""}


def rendered(tokenizer: Any, messages: list[dict[str, Any]], **options: bool) -> str:
    """A conversation as the tokenizer's chat template writes it."""
    if not tokenizer.chat_template:
        raise InputError(
            "the tokenizer has no chat template, so it cannot read a conversation. "
            "Save it with the template that the model was trained with."
        )
    try:
        return str(tokenizer.apply_chat_template(messages, tokenize=False, **options))
    except Exception as error:  # a template can raise anything, and its message can quote the conversation
        failure = type(error).__name__
    raise InputError(
        f"the chat template refused the conversation ({failure}). "
        "Give turns with a `role` and `content`, in an order that the model accepts."
    )


def tokenize(tokenizer: Any, texts: Sequence[str], prompts: Sequence[str] | None = None) -> list[Tokens]:
    """Each text in full, after its prompt if there are prompts."""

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
    lengths: Sequence[int], *, most_tokens: int, most_records: int | None = None
) -> Iterator[list[int]]:
    """Indices in batches with little padding, longest first, so that a lack of memory shows at once.

    >>> list(batches_by_length([5, 300, 6, 290], most_tokens=1000))
    [[1, 3], [2, 0]]
    """
    batch: list[int] = []
    used = 0
    for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        if batch:
            size = (len(batch) + 1) * lengths[batch[0]]
            wasteful = size > _SMALL_BATCH and used + lengths[index] < (1 - _MOST_PADDING) * size
            if size > most_tokens or wasteful or len(batch) == most_records:
                yield batch
                batch, used = [], 0
        batch.append(index)
        used += lengths[index]
    if batch:
        yield batch


def padded(rows: Sequence[Any], fill: int = 0, side: str = "right") -> Any:
    """Arrays as one tensor. Filling on the right leaves every token at its own position."""
    torch = import_extra("torch", extra="transformers")
    return torch.nn.utils.rnn.pad_sequence([*map(torch.tensor, rows)], True, fill, side)


def model_inputs(rows: Sequence[Any], device: Any, *, pad: int = 0, side: str = "right") -> dict[str, Any]:
    """Texts' token ids as a transformers model takes them."""
    seen = padded([np.ones_like(row) for row in rows], 0, side)
    return {"input_ids": padded(rows, pad, side).to(device), "attention_mask": seen.to(device)}
