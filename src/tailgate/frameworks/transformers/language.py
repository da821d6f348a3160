"""The log-probability that a language model gives to each scored token of a text."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tailgate.errors import import_extra
from tailgate.frameworks.torch.predictions import IGNORED
from tailgate.frameworks.torch.state import placement
from tailgate.frameworks.transformers.tokens import (
    Tokens,
    batches_by_length,
    check_vocabulary,
    model_inputs,
    padded,
    short_context,
)
from tailgate.membership.losses import Floats
from tailgate.membership.tokens.scores import LOWEST_LOG_PROBABILITY, TokenScores

Inputs = dict[str, Any]

# On the CPU and on an accelerator: tokens in a batch, logits in a batch, logits in float32 at once.
_CPU_LIMITS = (1024, 7 << 20, 1 << 18)  # under 32 MB, the C library reuses memory rather than map more
_ACCELERATOR_LIMITS = (16384, 1 << 29, 1 << 26)
_FEWEST_TOKENS = 256  # in a batch, however large the vocabulary; a narrow model does as well with its width


def tokens_in_batch(model: Any) -> int:
    """Return how many tokens a language model is given at once."""
    (most_tokens, most_logits, _), config = _limits(model), model.config.get_text_config()
    fewest = min(_FEWEST_TOKENS, getattr(config, "hidden_size", _FEWEST_TOKENS))
    return min(most_tokens, max(fewest, most_logits // config.vocab_size))


def token_scores(
    model: Any,
    records: Sequence[Tokens],
    *,
    standardised: bool = False,
    batch_size: int | None = None,
    advance: Callable[[int], None] = lambda records: None,
    prefixed: Callable[[Inputs], Inputs] = dict,
) -> tuple[TokenScores, Floats]:
    """Score tokenized texts, inside `evaluating(model)`. A text with nothing to score gets one NaN.

    Args:
        standardised: Also give each token's standard score under the model's own distribution. That costs
            more passes over the logits.
        prefixed: Adds to a batch's inputs the cache of a prompt that all the texts follow.

    Returns:
        The scores, and the standard scores, which mean nothing unless they were asked for.
    """
    check_vocabulary(model, records)
    found = [np.full((3, 1), np.nan)] * len(records)
    usable = [index for index, record in enumerate(records) if record.scored.any()]
    sizes = [records[index].size for index in usable]
    most, short = tokens_in_batch(model), short_context(model)
    for places in batches_by_length(sizes, most_tokens=most, most_records=batch_size, short=short):
        batch = [records[usable[place]] for place in places]
        table = _statistics(*scored_logits(model, batch, prefixed), _limits(model)[2], standardised)
        ends = np.cumsum([np.count_nonzero(record.scored) for record in batch])
        for place, own in zip(places, np.split(table, ends[:-1], axis=1), strict=True):
            found[usable[place]] = own
        advance(len(batch))
    log_probability, standard, likeliest = np.hstack(found)
    lengths = np.array([own.shape[1] for own in found])
    return TokenScores(lengths, log_probability.clip(min=LOWEST_LOG_PROBABILITY), likeliest == 1), standard


def scored_logits(
    model: Any, batch: Sequence[Tokens], prefixed: Callable[[Inputs], Inputs] = dict
) -> tuple[Any, Any]:
    """Return the logits that predict the batch's scored tokens, a row for each, and those tokens.

    The output layer, which costs a small model most of its time, is spared padding and prompts.
    """
    device = placement(model)[0]
    labels = padded([np.where(own.scored, own.ids, IGNORED)[1:] for own in batch], IGNORED).to(device)
    scored, spared = labels != IGNORED, False
    if not model.config.is_encoder_decoder:
        inputs = model_inputs([own.ids[:-1] for own in batch], device)
    else:
        inputs = model_inputs([own.source for own in batch], device)
        inputs["decoder_input_ids"] = _decoder_inputs(model, labels)

    def select(states: Any) -> Any:
        # Counted from the end, since prompt tuning puts tokens of its own in front.
        return states[:, -scored.shape[1] :][scored.to(states.device)]

    def spare(_: Any, given: tuple[Any, ...]) -> Any:
        nonlocal spared
        spared = True
        return select(given[0])[None], *given[1:]

    head = model.get_output_embeddings()
    hook = head.register_forward_pre_hook(spare) if head is not None else None
    try:
        logits = model(**prefixed({**inputs, "use_cache": False}), return_dict=True).logits
    finally:
        if hook:
            hook.remove()
    return logits.squeeze(0) if spared else select(logits), labels[scored].to(logits.device)


def _decoder_inputs(model: Any, labels: Any) -> Any:
    if hasattr(model, "prepare_decoder_input_ids_from_labels"):
        return model.prepare_decoder_input_ids_from_labels(labels=labels)
    shifted = labels.clamp(min=0).roll(1, dims=1)
    shifted[:, 0] = model.config.decoder_start_token_id
    return shifted


def _limits(model: Any) -> tuple[int, int, int]:
    return _CPU_LIMITS if placement(model)[0].type == "cpu" else _ACCELERATOR_LIMITS


def _statistics(logits: Any, targets: Any, at_once: int, standardised: bool) -> Floats:
    """Return three rows: each token's log-probability, its standard score, and 1 if it was the likeliest."""
    torch = import_extra("torch", extra="transformers")
    # For each token: its own logit less the highest, then the softmax's sum, and its first two moments.
    sums = torch.zeros(len(logits), 4, device=logits.device)
    rows = max(1, at_once // logits.shape[1])
    for some, wanted, own in zip(logits.split(rows), targets.split(rows), sums.split(rows), strict=True):
        shifted = some.float().sub_(some.amax(dim=1, keepdim=True))
        own[:, :1] = shifted.gather(1, wanted[:, None])
        # Below -70 a token adds nothing to any sum, and its share would be a slow denormal.
        shares = shifted.clamp_(min=-70).exp()
        own[:, 1] = shares.sum(dim=1)
        for moment in (2, 3) if standardised else ():
            own[:, moment] = shares.mul_(shifted).sum(dim=1)
    chosen, total, first, second = sums.cpu().numpy().astype(np.float64).T
    mean = first / total
    deviation = np.sqrt(np.maximum(second / total - mean**2, 1e-12))
    return np.stack([chosen - np.log(total), (chosen - mean) / deviation, chosen == 0])
