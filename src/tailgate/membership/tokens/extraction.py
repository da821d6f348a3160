"""The chance that sampling from a language model gives a record's continuation (arXiv 2410.19482)."""

import numpy as np

from tailgate.errors import InputError
from tailgate.gate.intervals import clopper_pearson
from tailgate.gate.metric import Metric
from tailgate.membership.losses import Floats
from tailgate.membership.tokens.scores import TokenScores

USUAL_TRIES = 100
_SPAN = 50  # tokens of the prompt, and of the continuation, at most


def extraction_chances(tokens: TokenScores, tries: int = USUAL_TRIES) -> Floats:
    """Return each record's 1 - (1 - p)^tries, with p the probability of its continuation at temperature 1.

    The prompt is the first half of the record's scored tokens, 50 at most, and the continuation is the next
    50 at most. A continuation that is the model's first choice throughout has a chance of 1.

    >>> extraction_chances(TokenScores(np.array([2]), np.log([0.01, 0.5])), tries=2).tolist()
    [0.75]
    """
    if tries < 1:
        raise InputError(f"tries must be 1 or more, but it is {tries}.")
    offsets = tokens.positions - tokens.spread(np.minimum(tokens.lengths // 2, _SPAN))
    continues = (offsets >= 0) & (offsets < _SPAN)
    probability = np.exp(tokens.sums(np.where(continues, tokens.log_probability, 0))).clip(max=1)
    greedy = tokens.log_probability > np.log(0.5) if tokens.likeliest is None else tokens.likeliest
    with np.errstate(divide="ignore"):
        return np.where(tokens.sums(continues & ~greedy) == 0, 1, -np.expm1(tries * np.log1p(-probability)))


def extraction(
    members: TokenScores,
    non_members: TokenScores | None = None,
    *,
    tries: int = USUAL_TRIES,
    confidence: float = 0.95,
) -> Metric:
    """Return the expected share of members whose continuation comes out within `tries` samples.

    Its `control` gives the same share of non-members, since common text is likely under any model.
    """
    chances = extraction_chances(members, tries)
    # A mean of chances varies less than a share of all-or-nothing outcomes, so these bounds are cautious.
    lower = clopper_pearson(int(np.floor(chances.sum())), len(members), confidence)[0]
    upper = clopper_pearson(int(np.ceil(chances.sum() - 1e-3)), len(members), confidence)[1]
    control = f"Within {tries:,} tries, sampling gives the continuation of {chances.mean():.2%} of members"
    if non_members is not None:
        control += f" and of {extraction_chances(non_members, tries).mean():.2%} of non-members"
    return Metric(
        estimate=float(chances.mean()),
        lower=lower,
        upper=upper,
        control=f"{control}.",
        next_step="Score more members.",
        remedy="Remove repeated records, train for fewer epochs or at a lower rate, or use DP-SGD.",
    )
