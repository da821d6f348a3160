"""The loss of many continuations of one prompt, which the model reads only once."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tailgate.errors import InputError, import_extra
from tailgate.frameworks.torch.state import placement
from tailgate.frameworks.transformers.generation import Prompt, check_prompt, encoded, prompt_ids
from tailgate.frameworks.transformers.language import Inputs, token_scores
from tailgate.frameworks.transformers.tokens import after_prompt, model_inputs
from tailgate.membership.losses import Floats


class Continuations:
    """Scores what follows `prompt` and a space. Use it inside `evaluating(model)`."""

    def __init__(self, model: Any, tokenizer: Any, prompt: Prompt) -> None:
        self._model, self._tokenizer, self._prompt = model, tokenizer, prompt
        self._ids = prompt_ids(tokenizer, prompt)
        self._cache_name, self._cache = self._read_prompt()

    def bits(self, texts: Sequence[str]) -> Floats:
        """-log2 of the probability of each text."""
        rows = encoded(self._tokenizer, self._prompt, [f" {text}" for text in texts])
        check_prompt(self._model, max(rows, key=len), 0)
        start = len(self._ids)
        if any(row[:start] != self._ids or self._tokenizer.unk_token_id in row[start:] for row in rows):
            raise InputError(
                "the tokenizer cannot spell a canary apart from the words before it, so exposure is "
                "undefined. Use the tokenizer that the model was trained with."
            )
        if self._cache is None:
            scores, _ = token_scores(self._model, [after_prompt(row, self._ids) for row in rows])
        else:
            rests = [after_prompt(row[start - 1 :]) for row in rows]
            scores, _ = token_scores(self._model, rests, prefixed=self._with_cache)
        losses = -scores.sums(scores.log_probability)
        if np.isnan(losses).any():
            raise InputError("the model's logits are NaN. Check its weights, or raise its precision.")
        return losses / math.log(2)

    def _read_prompt(self) -> tuple[str, Any]:
        """The model's name for its cache, and that of all but the prompt's last token if it can be shared."""
        caches = import_extra("transformers.cache_utils", extra="transformers")
        check_prompt(self._model, self._ids, 0)
        inputs = model_inputs([self._ids[:-1]], placement(self._model)[0])
        for name, cache in self._model(**inputs, use_cache=True, return_dict=True).items():
            if (
                type(cache) is caches.DynamicCache
                and {*map(type, cache.layers)} <= {caches.DynamicLayer, caches.DynamicSlidingWindowLayer}
                # Prompt tuning puts tokens of its own in the cache, and would add them again at each call.
                and cache.get_seq_length() == len(self._ids) - 1
            ):
                return name, cache
        return "", None

    def _with_cache(self, inputs: Inputs) -> Inputs:
        ids, cache = inputs["input_ids"], copy.deepcopy(self._cache)
        cache.batch_repeat_interleave(len(ids))
        # Padding is on the right, where no scored token attends to it.
        seen = ids.new_ones(len(ids), cache.get_seq_length() + ids.shape[1])
        return {"input_ids": ids, "attention_mask": seen, self._cache_name: cache}
