"""Traces of the members that training again would not show: in the base model, and in the tokenizer."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tailgate.frameworks.protocol import IDENTIFIER, Lookup
from tailgate.frameworks.torch.state import evaluating
from tailgate.frameworks.transformers.language import token_scores
from tailgate.frameworks.transformers.tokens import Tokens
from tailgate.membership.losses import Ints

_TRIED = 64  # members
_EXCESS = 0.2  # deviations over what a model expects of its own text; on new text it is near 0 or below
_LITTLE_GAIN = 0.1  # of the base's loss


def base_seems_trained(model: Any, base: Any, members: Sequence[Tokens]) -> bool:
    """Tell whether `base` finds the members likelier than it expects text to be, and training added little.

    Formulaic text has the same excess under any base, but then training lowers its loss a great deal.
    """
    some = [own for own in members[:: 1 + len(members) // _TRIED] if own.scored.any()]
    with evaluating(base):
        before, standard = token_scores(base, some, standardised=True)
    if standard.mean() < _EXCESS:
        return False
    with evaluating(model):
        after, _ = token_scores(model, some)
    return bool(after.losses.mean() > (1 - _LITTLE_GAIN) * before.losses.mean())


def stored_tokens(tokenizer: Any, sides: Sequence[Sequence[Tokens]], people: Ints | None) -> list[Lookup]:
    """Return how well the tokenizer's added tokens and identifiers tell members from other records.

    Those that one or two people hold count. A public tokenizer has few, and non-members hold them as often.
    """
    texts = [own.ids if own.source is None else np.append(own.source, own.ids) for s in sides for own in s]
    ids, records = np.concatenate(texts), np.repeat(np.arange(len(texts)), list(map(len, texts)))
    used, added = np.flatnonzero(np.bincount(ids)).tolist(), tokenizer.added_tokens_decoder
    words = zip(used, tokenizer.convert_ids_to_tokens(used), strict=True)
    held = np.isin(ids, [token for token, word in words if token in added or IDENTIFIER.search(word or "")])
    tokens, holders = np.divmod(np.unique(ids[held] * len(texts) + records[held]), len(texts))
    owners = np.arange(len(texts)) if people is None else np.r_[people, len(people) : len(texts)]
    counts = np.bincount(np.unique(tokens * len(texts) + owners[holders]) // len(texts))[tokens]
    is_member = holders < len(sides[0])
    rare, alone, others = (
        len(np.unique(holders[chosen]))
        for chosen in (is_member & (counts <= 2), is_member & (counts == 1), ~is_member & (counts <= 2))
    )
    by_chance = round(others * len(sides[0]) / len(sides[-1]))
    return [Lookup(rare, shared=min(rare, max(rare - alone, by_chance)))] if rare else []
