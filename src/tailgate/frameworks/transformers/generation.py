"""Text from a transformers language model, in batches."""

import math
import os
from collections.abc import Iterator, Sequence
from typing import Any

from tailgate.errors import InputError, import_extra
from tailgate.frameworks.torch.state import evaluating, placement, unwrapped
from tailgate.frameworks.transformers.tokens import (
    after_prompt,
    check_vocabulary,
    model_inputs,
    readable,
    rendered,
)

# Text to continue as it stands, or a conversation.
Prompt = str | list[dict[str, Any]]


def prompt_ids(tokenizer: Any, prompt: Prompt) -> list[int]:
    """A prompt's tokens. A conversation asks for the assistant's turn, or continues it if it comes last."""
    return encoded(tokenizer, prompt, [""])[0]


def encoded(tokenizer: Any, prompt: Prompt, continuations: Sequence[str]) -> list[list[int]]:
    """The tokens of `prompt` followed by each of `continuations`."""
    text = prompt if isinstance(prompt, str) else _rendered(tokenizer, prompt)
    ids: list[list[int]] = tokenizer(
        [readable(text + continuation) for continuation in continuations],
        add_special_tokens=isinstance(prompt, str),  # a chat template writes its own
        return_attention_mask=False,
        verbose=False,
    )["input_ids"]
    return ids


def _rendered(tokenizer: Any, turns: list[dict[str, Any]]) -> str:
    continued = turns[-1]["role"] == "assistant"
    return rendered(tokenizer, turns, continue_final_message=continued, add_generation_prompt=not continued)


def check_prompt(model: Any, ids: Sequence[int], max_new_tokens: int) -> None:
    """Refuse a prompt that the model cannot continue. Cutting it short would test another prompt."""
    config = unwrapped(model).config
    room = getattr(config.get_text_config(), "max_position_embeddings", None) or math.inf
    if not ids:
        raise InputError("the prompt is empty. Give it some text.")
    if len(ids) + (0 if config.is_encoder_decoder else max_new_tokens) > room > 0:
        raise InputError(
            f"the prompt's {len(ids):,} tokens and {max_new_tokens:,} new ones do not fit in the model's "
            f"context of {room:,}. Shorten it, or lower `max_new_tokens`."
        )
    check_vocabulary(unwrapped(model), [after_prompt(ids)])


def generate(
    model: Any,
    tokenizer: Any,
    prompts: Sequence[Sequence[int]],
    *,
    max_new_tokens: int,
    batch_size: int = 32,
    temperature: float = 0.0,
) -> Iterator[dict[int, str]]:
    """The continuations of tokenized prompts by position, a batch at a time, longest prompts first.

    Decoding is greedy unless `temperature` is above 0. The model's saved penalties on repetition are
    switched off, since whoever holds the model can do the same, and they would hide a recital.
    """
    torch = import_extra("torch", extra="transformers")
    model = unwrapped(model)
    device, _ = placement(model)
    sampling = {"temperature": temperature, "top_k": 0, "top_p": 1.0} if temperature else {}
    side = "right" if model.config.is_encoder_decoder else "left"  # a causal model continues the last column
    pad = tokenizer.eos_token_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id
    order = sorted(range(len(prompts)), key=lambda index: -len(prompts[index]))
    for start in range(0, len(order), batch_size):
        batch = order[start : start + batch_size]
        inputs = model_inputs([prompts[index] for index in batch], device, side=side)
        with evaluating(model):
            torch.manual_seed(int.from_bytes(os.urandom(4)))  # or every batch would draw the same numbers
            written = model.generate(
                **inputs,
                max_new_tokens=max_new_tokens,
                max_length=None,
                do_sample=bool(temperature),
                num_beams=1,
                num_return_sequences=1,
                repetition_penalty=1.0,
                no_repeat_ngram_size=0,
                use_cache=True,
                return_dict_in_generate=False,
                pad_token_id=pad,
                **sampling,
            )
        new = written if model.config.is_encoder_decoder else written[:, len(prompts[batch[0]]) :]
        texts = tokenizer.batch_decode(new, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        yield dict(zip(batch, texts, strict=True))
