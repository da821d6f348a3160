"""Traces of the members that training again would not show: in the base, the tokenizer and the embeddings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy.special import bdtrc

from tailgate.frameworks.lookups import RARE, Lookup, by_rare_values
from tailgate.frameworks.protocol import IDENTIFIER
from tailgate.frameworks.torch.state import evaluating, placement
from tailgate.frameworks.torch.weights.stored import as_numpy
from tailgate.frameworks.transformers.language import token_scores
from tailgate.frameworks.transformers.tokens import Tokens
from tailgate.membership.losses import Floats, Ints

_TRIED = 64  # members
_EXCESS = 0.2  # deviations over what a model expects of its own text; on new text it is near 0 or below
_LITTLE_GAIN = 0.1  # of the base's loss
_UNUSED = 2000  # rows that show how far an embedding moves without any member
_COMMON = 0.05  # of the records; a token that more hold is surely among the members'
_DIRECTIONS = 64  # in which the output rows of absent tokens drift
_BY_CHANCE = 1e-4  # for each of some 30 thresholds that are tried
_FEWEST_ALONE, _MANY_ALONE = 16, 0.01  # members with a token of their own, and their share

_FREEZE = (
    "Only the embeddings of the members' tokens differ from the base's. Before training, call "
    "`model.get_input_embeddings().requires_grad_(False)`, or leave them out of the adapter. If only answers "
    "are released, say `release: queries`."
)
_FREEZE_OUTPUTS = (
    "The output embeddings show which rare tokens the members held. Before training, call "
    "`model.get_output_embeddings().requires_grad_(False)`, or train an adapter that leaves them out. If "
    "only answers are released, say `release: queries`."
)
_UNMEASURED = f"{_FREEZE_OUTPUTS} Or give `non_members`, so that this risk can be measured."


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
    tokens, holders, counts = _holdings([own for side in sides for own in side], people)
    used, added = np.flatnonzero(np.bincount(tokens)).tolist(), tokenizer.added_tokens_decoder
    words = zip(used, tokenizer.convert_ids_to_tokens(used), strict=True)
    held = np.isin(tokens, [own for own, word in words if own in added or IDENTIFIER.search(word or "")])
    is_member, is_rare = holders < len(sides[0]), counts <= RARE
    rare, alone, others = (
        len(np.unique(holders[held & chosen]))
        for chosen in (is_member & is_rare, is_member & (counts == 1), ~is_member & is_rare)
    )
    by_chance = round(others * len(sides[0]) / len(sides[-1]))
    return [Lookup(rare, shared=min(rare, max(rare - alone, by_chance)))] if rare else []


def moved_embeddings(model: Any, base: Any, members: Sequence[Tokens], people: Ints | None) -> list[Lookup]:
    """Return how well the input embeddings that differ from the base's tell members from other records.

    Unless the output layer shares it, a token's row changes by weight decay alone until a member holds it.
    """
    tokens, holders, counts = _holdings(members, people)
    tables = [own.get_input_embeddings() for own in (model, base)]
    size = min(len(own.weight) for own in tables)
    rare = np.unique(tokens[(counts <= RARE) & (tokens < size)])
    unused = np.flatnonzero(np.bincount(tokens, minlength=size)[:size] == 0)
    if not (len(rare) and len(unused)):
        return []
    ids = torch.as_tensor(np.r_[rare, unused[:: 1 + len(unused) // _UNUSED]])
    with evaluating(model), evaluating(base):
        after, before = (as_numpy(own(ids[None].to(own.weight.device))[0]) for own in tables)
    if after.shape != before.shape:
        return []
    own, usual = (np.linalg.norm(rows, axis=1) for rows in _steps(after, before, len(rare)))
    moved = rare[own > 2 * np.quantile(usual, 0.99)]
    if 2 * len(moved) < len(rare):
        return []
    is_moved = np.isin(tokens, moved)
    held, alone = (
        np.bincount(holders[own], minlength=len(members)) for own in (is_moved, is_moved & (counts == 1))
    )
    return [lookup._replace(remedy=_FREEZE) for lookup in by_rare_values(held, alone > 0)]


def moved_outputs(
    model: Any, base: Any, sides: Sequence[Sequence[Tokens]], people: Ints | None
) -> tuple[list[Lookup], str | None]:
    """Return how well the output embeddings tell members from non-members, or why that cannot be measured.

    Every row moves, but those of tokens that no member holds drift together. A token is scored by how little
    its row follows that drift, and a record by the lowest score among its rarer tokens.
    """
    records = [Tokens(own.ids[own.scored], own.scored[own.scored]) for side in sides for own in side]
    heads, members = [own.get_output_embeddings() for own in (model, base)], len(sides[0])
    if None in heads or heads[0] is heads[1]:
        return [], None
    tokens, holders, counts = _holdings(records, people)
    size = min(own.config.get_text_config().vocab_size for own in (model, base))
    unused = np.flatnonzero(np.bincount(tokens, minlength=size)[:size] == 0)
    kept = (tokens < size) & (counts <= max(RARE, _COMMON * len(records)))
    (used, places), holders, counts = (
        np.unique(tokens[kept], return_inverse=True),
        holders[kept],
        counts[kept],
    )
    if not (len(used) and len(unused)):
        return [], None
    ids = np.r_[used, unused[:: 1 + len(unused) // _UNUSED]]
    with evaluating(model), evaluating(base):
        after, before = (_output_rows(head, ids) for head in heads)
    if after.shape != before.shape or np.array_equal(after, before):
        return [], None
    if len(sides) == 1:
        many = len(np.unique(holders[counts == 1])) >= max(_FEWEST_ALONE, _MANY_ALONE * members)
        return [], _UNMEASURED if many else None
    found = []
    for scores in _departures(*_steps(after, before, len(used))):
        for chosen in (counts <= RARE, counts > 0):
            lowest = np.full(len(records), np.inf)
            np.minimum.at(lowest, holders[chosen], scores[places[chosen]])
            found += _by_thresholds(*np.split(np.where(np.isfinite(lowest), lowest, -np.inf), [members]))
    return found, None


def _output_rows(head: Any, ids: Ints) -> Floats:
    """Read some rows of an output layer by running it, which includes any adapter on it."""
    device, dtype = placement(head)
    units = torch.eye(getattr(head, "in_features", None) or head.weight.shape[1], device=device, dtype=dtype)
    columns = [head(some[None])[0][:, ids.tolist()] for some in units.split(256)]
    return as_numpy(torch.cat(columns).T)


def _steps(after: Floats, before: Floats, used: int) -> list[Floats]:
    """Return how the first `used` rows moved, and how the others did, apart from the others' weight decay."""
    decay = np.median(np.vecdot(after, before)[used:] / np.vecdot(before, before)[used:].clip(1e-30))
    return np.split(after - decay * before, [used])


def _departures(steps: Floats, usual: Floats) -> tuple[Floats, Floats]:
    """Return how far each step lags along the `usual` steps' mean, and its share outside their directions."""
    own, others = (rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-30) for rows in (steps, usual))
    directions = np.linalg.svd(others, full_matrices=False).Vh[: min(_DIRECTIONS, steps.shape[1] // 2)]
    return -steps @ usual.mean(axis=0), np.vecdot(own, own) - np.square(own @ directions.T).sum(axis=1)


def _by_thresholds(members: Floats, others: Floats) -> list[Lookup]:
    """Return the look-ups that accept each score above all the `others`, all but 1, all but 3, and so on."""
    highest, ratio = np.sort(others)[::-1], len(members) / len(others)
    found = []
    for wrong in (2**power - 1 for power in range((len(others) // 4).bit_length())):
        # Where non-members are the fewer, each stands for several, and so does the next one down.
        shared = round(max(wrong * ratio, (wrong + 1) * ratio - 1))
        count = int((members > highest[wrong]).sum())
        if count > 2 * shared and bdtrc(count - 1, count + wrong, ratio / (1 + ratio)) < _BY_CHANCE:
            found.append(Lookup(count, shared, _FREEZE_OUTPUTS))
    return found


def _holdings(records: Sequence[Tokens], people: Ints | None) -> tuple[Ints, Ints, Ints]:
    """Each pair of a token and a record that holds it, and how many people hold that token.

    `people` are those of the first records. Each further record is another person's.
    """
    texts = [own.ids if own.source is None else np.append(own.source, own.ids) for own in records]
    ids, numbers = np.concatenate(texts).astype(np.int64), np.arange(len(texts))
    tokens, holders = np.divmod(np.unique(ids * len(texts) + numbers.repeat([*map(len, texts)])), len(texts))
    if people is None:
        return tokens, holders, np.bincount(tokens)[tokens]
    owners = np.r_[people, numbers[len(people) :]][holders]
    return tokens, holders, np.bincount(np.unique(tokens * len(texts) + owners) // len(texts))[tokens]
