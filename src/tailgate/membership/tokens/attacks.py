"""Attacks on token scores that need no reference model. They can show a risk, but never rule one out."""

import math

import numpy as np

from tailgate.membership.losses import Floats
from tailgate.membership.tokens.scores import TokenScores

_WINDOWS = (2, 3, 4, 6, 9, 13, 18, 25, 32, 40)
_LOWEST_SHARE = 0.2


def token_attacks(model: TokenScores, base: TokenScores | None) -> dict[str, Floats]:
    """Score each record by each attack; a higher score means member. Only Min-K% works without a `base`.

    With d the gain in a token's log-probability over the base:

    - `mean_gain` is the record's mean d.
    - `ez_mia` is sum(d) / sum(|d|) over the tokens that were not the model's first choice (arXiv 2601.12104).
    - `wbc` is the share of windows whose sum of d is positive, averaged over widths (arXiv 2601.02751).
    - `min_k` is the mean of the record's lowest 20% of log-probabilities (arXiv 2310.16789).
    """
    scores = {"min_k": lowest_mean(model, model.log_probability)}
    if base is None:
        return scores
    gain = model.gain_over(base)
    mean_gain = model.sums(gain) / model.lengths
    tie_break = 1e-9 * np.tanh(mean_gain)
    scores |= {"ez_mia": _error_zone(model, gain) + tie_break, "wbc": _windows(model, gain) + tie_break}
    return scores | {"mean_gain": mean_gain}


def lowest_mean(tokens: TokenScores, values: Floats) -> Floats:
    """Average the lowest 20% of each record's `values`, and at least one."""
    ascending = np.concatenate([np.sort(own) for own in np.split(values, tokens.starts[1:])])
    counts = np.maximum(1, (_LOWEST_SHARE * tokens.lengths).astype(int))
    return np.asarray(tokens.sums(np.where(tokens.positions < tokens.spread(counts), ascending, 0)) / counts)


def _error_zone(model: TokenScores, gain: Floats) -> Floats:
    # Where the first choices are not known, a token with over half of the probability must be one.
    wrong = model.log_probability <= math.log(0.5) if model.likeliest is None else ~model.likeliest
    errors = np.where(wrong, gain, 0)
    return np.where(model.sums(wrong) > 0, model.sums(errors) / model.sums(np.abs(errors)).clip(1e-300), 1)


def _windows(model: TokenScores, gain: Floats) -> Floats:
    running, left = np.append(0, np.cumsum(gain)), model.spread(model.lengths) - model.positions
    shares, widths = np.zeros(len(model)), np.zeros(len(model))
    for width in _WINDOWS:
        positive = np.zeros(len(gain), bool)
        positive[: max(len(running) - width, 0)] = running[width:] > running[:-width]
        shares += model.sums(positive & (left >= width)) / (model.lengths - width + 1).clip(1)
        widths += model.lengths >= width
    return np.where(widths > 0, shares / widths.clip(1), model.sums(gain) > 0)
