"""Exact intervals for rates."""

import math

from tailgate.errors import InputError


def check_confidence(confidence: float) -> None:
    """Refuse a confidence under 0.5, or one so near to 1 that its tails round to nothing."""
    if not (confidence >= 0.5 and (1 + confidence) / 2 < 1):
        raise InputError(f"confidence must be at least 0.5 and under 1, but it is {confidence:g}.")


def clopper_pearson(successes: int, trials: int, confidence: float = 0.95) -> tuple[float, float]:
    """Return the two-sided Clopper-Pearson interval of a rate; [0, 1] without trials.

    >>> [round(bound, 5) for bound in clopper_pearson(400, 400)]
    [0.99082, 1.0]
    """
    hits, misses, tail = int(successes), int(trials - successes), (1 - confidence) / 2
    return 1 / (1 + _upper_odds(misses, hits, tail)), 1 / (1 + 1 / _upper_odds(hits, misses, tail))


def _upper_odds(hits: int, misses: int, tail: float) -> float:
    """Solve P(at most `hits` hits) = `tail` for the odds of a hit, by Newton's method on both logarithms."""
    # SciPy's betaincinv does the same, but importing it takes longer than a whole run on recorded cases.
    if not misses:
        return math.inf
    trials = hits + misses
    log_ways = math.lgamma(trials + 1) - math.lgamma(hits + 1) - math.lgamma(misses + 1)
    odds, step = (hits + 1) / misses * math.exp(2 * math.sqrt(1 / (hits + 1) + 1 / misses)), 1.0
    while abs(step) > 1e-8:
        total = term = 1.0  # the binomial's terms from `hits` down, as multiples of the first
        for count in range(hits, 0, -1):
            term *= count / ((trials - count + 1) * odds)
            total += term
            if term < 1e-13:
                break
        log_first = log_ways - hits * math.log1p(1 / odds) - misses * math.log1p(odds)
        step = (log_first + math.log(total / tail)) * total * (1 + 1 / odds) / misses
        odds *= math.exp(step)
    return odds
