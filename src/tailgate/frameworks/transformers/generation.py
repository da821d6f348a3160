"""Text from a transformers language model, in batches."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

from tailgate.errors import InputError, import_extra
from tailgate.frameworks.torch.state import evaluating, placement, under_adapter, unwrapped
from tailgate.frameworks.transformers.chat import rendered
from tailgate.frameworks.transformers.tokens import (
    after_prompt,
    check_vocabulary,
    context_of,
    model_inputs,
    readable,
    short_context,
)

# Text to continue as it stands, or a conversation.
Prompt = str | list[dict[str, Any]]


class Unfinished(str):
    """A continuation that stopped at `max_new_tokens`, and not at the end of the model's text."""


def prompt_ids(tokenizer: Any, prompt: Prompt) -> list[int]:
    """Return a prompt's tokens. A conversation asks for the assistant's turn, or continues a last one."""
    return encoded(tokenizer, prompt, [""])[0]


def encoded(tokenizer: Any, prompt: Prompt, continuations: Sequence[str]) -> list[list[int]]:
    """Return the tokens of `prompt` followed by each of `continuations`, with no mark that ends a text."""
    plain = isinstance(prompt, str)
    if not isinstance(prompt, str):
        last = prompt[-1]["role"] == "assistant"
        prompt = rendered(tokenizer, prompt, continue_final_message=last, add_generation_prompt=not last)
    texts = [readable(prompt + continuation) for continuation in continuations]
    # A chat template writes its own special tokens.
    rows = tokenizer(texts, add_special_tokens=plain, return_attention_mask=False, verbose=False)["input_ids"]
    closing = len(_closing(tokenizer)) if plain else 0
    return [row[: len(row) - closing] for row in rows]


def _closing(tokenizer: Any) -> list[int]:
    """Return the tokens that the tokenizer puts after every text."""
    marked = tokenizer("a", return_special_tokens_mask=True)
    count = [*marked["special_tokens_mask"][::-1], 0].index(0)
    return list(marked["input_ids"][len(marked["input_ids"]) - count :])


def check_prompt(model: Any, ids: Sequence[int], max_new_tokens: int) -> None:
    """Refuse a prompt that the model cannot continue. Cutting it short would test another prompt."""
    model = unwrapped(model)
    room = context_of(model)
    if not ids:
        raise InputError("the prompt is empty. Give it some text.")
    if len(ids) + (0 if model.config.is_encoder_decoder else max_new_tokens) > room:
        raise InputError(
            f"the prompt's {len(ids):,} tokens and {max_new_tokens:,} new ones do not fit in the model's "
            f"context of {room:,}. Shorten it, or lower `max_new_tokens`."
        )
    check_vocabulary(model, [after_prompt(ids)])


def generate(
    model: Any,
    tokenizer: Any,
    prompts: Sequence[Sequence[int]],
    *,
    max_new_tokens: int,
    batch_size: int = 32,
    temperature: float = 0.0,
) -> Iterator[dict[int, str]]:
    """Yield the continuations of tokenized prompts by position, a batch at a time, longest prompts first.

    Decoding is greedy unless `temperature` is above 0.
    """
    torch = import_extra("torch", extra="transformers")
    model = unwrapped(model)
    causal, closing = not model.config.is_encoder_decoder, _closing(tokenizer)
    sampling = {"do_sample": True, "temperature": temperature, "top_k": 0} if temperature else {}
    for batch in _batches([*map(len, prompts)], batch_size, max_new_tokens, short_context(model)):
        rows = [prompts[index] if causal else [*prompts[index], *closing] for index in batch]
        inputs = model_inputs(rows, placement(model)[0], side="left" if causal else "right")
        with evaluating(model), _plain_decoding(model, tokenizer) as ends:
            torch.manual_seed(int.from_bytes(os.urandom(4)))  # or every batch would draw the same numbers
            written = model.generate(**inputs, max_new_tokens=max_new_tokens, **sampling)
        new = written[:, len(rows[0]) if causal else 1 :].tolist()
        texts = tokenizer.batch_decode(new, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        outputs = (text if ends & {*row} else Unfinished(text) for row, text in zip(new, texts, strict=True))
        yield dict(zip(batch, outputs, strict=True))


def _batches(lengths: list[int], size: int, new_tokens: int, short: int) -> Iterator[list[int]]:
    """Yield indices, longest first. The prompts of a batch outgrow the `short` context at the same step."""
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    for _, group in groupby(order, lambda index: min(max(short - lengths[index], -1), new_tokens)):
        alike = list(group)
        yield from (alike[start : start + size] for start in range(0, len(alike), size))


@contextmanager
def _plain_decoding(model: Any, tokenizer: Any) -> Iterator[set[int]]:
    """Set aside the model's saved generation settings, and yield the tokens that end a text.

    Banned words, penalties and stop strings could hide a recital, and whoever holds the model can switch
    them off. Only the special tokens that start and end a text are kept.
    """
    holders = [part for part in (model, under_adapter(model)) if "generation_config" in vars(part)]
    saved, special = [part.generation_config for part in holders], tokenizer.added_tokens_decoder
    named = saved[0].eos_token_id
    ends = {tokenizer.eos_token_id, *(named if isinstance(named, list) else [named])} & {*special}
    first = getattr(saved[0], "forced_bos_token_id", None)
    plain = import_extra("transformers", extra="transformers").GenerationConfig(
        bos_token_id=saved[0].bos_token_id,
        decoder_start_token_id=saved[0].decoder_start_token_id,
        forced_bos_token_id=first if first in special else None,
        eos_token_id=sorted(ends) or None,
        pad_token_id=min(ends, default=None),
    )
    try:
        for part in holders:
            part.generation_config = plain
        yield ends
    finally:
        for part, own in zip(holders, saved, strict=True):
            part.generation_config = own
