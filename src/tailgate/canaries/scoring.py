"""The loss of many continuations of one prompt, which the model reads only once."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tailgate.errors import InputError, import_extra
from tailgate.frameworks.torch.predictions import IGNORED
from tailgate.frameworks.torch.state import placement
from tailgate.frameworks.transformers.generation import Prompt, check_prompt, encoded, prompt_ids
from tailgate.frameworks.transformers.language import token_losses
from tailgate.frameworks.transformers.tokens import after_prompt, batches_by_length, padded
from tailgate.membership.losses import Floats

_MOST_CPU_LOGITS, _MOST_ACCELERATOR_LOGITS = 1 << 25, 1 << 28
_MOST_TOKENS = 4096  # in a batch


class Continuations:
    """Scores what follows `prompt` and a space. Use it inside `models.state.evaluating`."""

    def __init__(self, model: Any, tokenizer: Any, prompt: Prompt) -> None:
        self._torch = import_extra("torch", extra="transformers")
        self._model, self._tokenizer, self._prompt = model, tokenizer, prompt
        self._device, _ = placement(model)
        self._ids = prompt_ids(tokenizer, prompt)
        # A tokenizer that ends every text with a mark would put it before the continuation.
        self._closing = int(isinstance(prompt, str) and self._ids[-1] == tokenizer.eos_token_id)
        del self._ids[len(self._ids) - self._closing :]
        self._cache_name, self._cache = self._read_prompt()

    def bits(self, texts: Sequence[str]) -> Floats:
        """-log2 of the probability of each text."""
        rows = encoded(self._tokenizer, self._prompt, [f" {text}" for text in texts])
        rows = [row[: len(row) - self._closing] for row in rows]
        check_prompt(self._model, max(rows, key=len), 0)
        start = len(self._ids)
        if any(row[:start] != self._ids or self._tokenizer.unk_token_id in row[start:] for row in rows):
            raise InputError(
                "the tokenizer cannot spell a canary apart from the words before it, so exposure is "
                "undefined. Use the tokenizer that the model was trained with."
            )
        if self._cache is None:
            scores = token_losses(self._model, [after_prompt(row, self._ids) for row in rows])
            losses = scores.loss * scores.tokens
        else:
            losses = self._after_cache([row[start - 1 :] for row in rows])
        if np.isnan(losses).any():
            raise InputError(
                "the model's logits are NaN. Check its weights, or run it at a higher precision."
            )
        return losses / math.log(2)

    def _read_prompt(self) -> tuple[str, Any]:
        """The model's name for its cache, and that of all but the prompt's last token if it can be shared."""
        caches = import_extra("transformers.cache_utils", extra="transformers")
        check_prompt(self._model, self._ids, 0)
        ids = self._torch.tensor([self._ids[:-1]], device=self._device)
        seen = self._torch.ones_like(ids)
        for name, cache in self._model(ids, attention_mask=seen, use_cache=True, return_dict=True).items():
            if (
                type(cache) is caches.DynamicCache
                and {*map(type, cache.layers)} <= {caches.DynamicLayer, caches.DynamicSlidingWindowLayer}
                # Prompt tuning puts tokens of its own in the cache, and would add them again at each call.
                and cache.get_seq_length() == ids.shape[1]
            ):
                return name, cache
        return "", None

    def _after_cache(self, rows: list[Any]) -> Floats:
        """The summed loss of all but the first token of each row."""
        torch = self._torch
        most_logits = _MOST_CPU_LOGITS if self._device.type == "cpu" else _MOST_ACCELERATOR_LOGITS
        most_tokens = min(_MOST_TOKENS, most_logits // self._model.config.get_text_config().vocab_size)
        losses = np.empty(len(rows))
        for batch in batches_by_length([len(row) for row in rows], most_tokens=most_tokens):
            ids = padded([rows[index][:-1] for index in batch]).to(self._device)
            targets = padded([rows[index][1:] for index in batch], IGNORED)
            cache = copy.deepcopy(self._cache)
            cache.batch_repeat_interleave(len(batch))
            # Padding is on the right, where no scored token attends to it.
            seen = ids.new_ones(len(batch), cache.get_seq_length() + ids.shape[1])
            logits = self._model(
                ids, attention_mask=seen, return_dict=True, **{self._cache_name: cache}
            ).logits
            each = [
                torch.nn.functional.cross_entropy(row.float(), wanted, reduction="sum")
                for row, wanted in zip(logits, targets.to(logits.device), strict=True)
            ]
            losses[batch] = torch.stack(each).cpu().numpy()
        return losses
