"""Each text's loss under a causal language model, with the Min-K% and Min-K%++ signals."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tailgate.errors import InputError, import_extra
from tailgate.frameworks.torch.state import evaluating, placement, unwrapped
from tailgate.frameworks.transformers.tokens import Tokens, batches_by_length, model_inputs, padded
from tailgate.membership.losses import Floats

_LOWEST_SHARE = 0.2

# On the CPU and on an accelerator: tokens in a batch, logits in a batch, logits in float32 at once.
_CPU_LIMITS = (1024, 7 << 20, 1 << 18)  # under 32 MB, the C library reuses memory rather than map more
_ACCELERATOR_LIMITS = (16384, 1 << 29, 1 << 26)
_FEWEST_TOKENS = 256  # in a batch, however large the vocabulary


class TextScores(NamedTuple):
    """For each text: the mean loss of its scored `tokens`, and two signals. NaN where none is scored."""

    loss: Floats
    tokens: Floats
    min_k: Floats
    min_k_plus_plus: Floats


def min_k(values: ArrayLike) -> float:
    """The mean of the lowest 20% of a text's token scores, and of at least one.

    >>> min_k([-1, -2, -3, -4])
    -4.0
    """
    ascending = np.sort(values)
    return float(ascending[: max(1, int(_LOWEST_SHARE * len(ascending)))].mean())


def token_losses(
    model: Any,
    records: Sequence[Tokens],
    *,
    standardised: bool = False,
    batch_size: int | None = None,
    advance: Callable[[int], None] = lambda records: None,
) -> TextScores:
    """Score tokenized texts. Min-K%++ costs more passes over the logits, so it needs `standardised`.

    Nothing predicts a text's first token, so it is never scored. `advance` hears of each batch.
    """
    model = unwrapped(model)
    device, _ = placement(model)
    most_tokens, most_logits, at_once = _CPU_LIMITS if device.type == "cpu" else _ACCELERATOR_LIMITS
    vocabulary = model.config.get_text_config().vocab_size
    check_vocabulary(records, vocabulary)
    scores = np.full((4, len(records)), np.nan)
    scores[1] = [np.count_nonzero(record.scored[1:]) for record in records]
    usable: list[int] = np.flatnonzero(scores[1]).tolist()
    lengths = [len(records[index].ids) for index in usable]
    most_tokens = min(most_tokens, max(_FEWEST_TOKENS, most_logits // vocabulary))
    with evaluating(model):
        for batch in batches_by_length(lengths, most_tokens=most_tokens, most_records=batch_size):
            indices = [usable[place] for place in batch]
            tokens = _token_scores(model, [records[i] for i in indices], device, at_once, standardised)
            ends = scores[1, indices].cumsum().astype(int)
            for index, text in zip(indices, np.split(tokens, ends[:-1], axis=1), strict=True):
                scores[0, index], scores[2, index] = -text[0].mean(), min_k(text[0])
                if standardised:
                    scores[3, index] = min_k(text[1])
            advance(len(batch))
    return TextScores(*scores)


def check_vocabulary(records: Sequence[Tokens], vocabulary: int) -> None:
    """Refuse tokens that the model has no embedding for; on a GPU they would end the process."""
    ids = np.concatenate([[0], *(record.ids for record in records)])
    if not 0 <= ids.min() <= ids.max() < vocabulary:
        raise InputError(
            f"some tokens lie outside the model's vocabulary of {vocabulary:,}. Use its own tokenizer."
        )


def _token_scores(model: Any, batch: list[Tokens], device: Any, at_once: int, standardised: bool) -> Floats:
    """Each scored token's log-probability and, in a second row, its standard score if that is wanted."""
    torch = import_extra("torch", extra="transformers")
    inputs = model_inputs([record.ids for record in batch], device)
    scored = padded([record.scored for record in batch])[:, 1:].to(device)
    logits = _logits_where(model, inputs, scored)
    targets = inputs["input_ids"][:, 1:][scored].to(logits.device)[:, None]
    # For each token: its own logit less the highest, then the softmax's sum, and its first two moments.
    sums = torch.zeros(len(logits), 4, device=logits.device)
    rows = max(1, at_once // logits.shape[1])
    for some, wanted, own in zip(logits.split(rows), targets.split(rows), sums.split(rows), strict=True):
        shifted = some.float().sub_(some.amax(dim=1, keepdim=True))
        own[:, :1] = shifted.gather(1, wanted)
        # Below -70 a token adds nothing to any sum, and its share would be a slow denormal.
        shares = shifted.clamp_(min=-70).exp()
        own[:, 1] = shares.sum(dim=1)
        for moment in (2, 3) if standardised else ():
            own[:, moment] = shares.mul_(shifted).sum(dim=1)
    chosen, total, first, second = sums.cpu().numpy().astype(np.float64).T
    mean = first / total
    deviation = np.sqrt(np.maximum(second / total - mean**2, 1e-12))
    return np.stack([chosen - np.log(total), (chosen - mean) / deviation])


def _logits_where(model: Any, inputs: dict[str, Any], scored: Any) -> Any:
    """The logits that predict the scored tokens. The output layer is spared padding and prompts."""
    spared = False

    def select(states: Any) -> Any:
        # Counted from the end, since prompt tuning puts tokens of its own in front.
        return states[:, -1 - scored.shape[1] : -1][scored.to(states.device)]

    def spare(_: Any, given: tuple[Any, ...]) -> Any:
        nonlocal spared
        spared = True
        return select(given[0])[None], *given[1:]

    head = model.get_output_embeddings()
    hook = head.register_forward_pre_hook(spare) if head is not None else None
    try:
        logits = model(**inputs, use_cache=False, return_dict=True).logits
    finally:
        if hook:
            hook.remove()
    return logits[0] if spared else select(logits)
