"""Fit the laws of language models on the zoo, and ship them: `python -m calibration.language.fit`.

A law is a least-squares line for the truth's `strength`. Its errors come from leaving each data set out.
"""

from collections.abc import Sequence
from typing import NamedTuple, get_args

import msgspec
import numpy as np
from scipy.special import stdtrit

from calibration.language import zoo
from tailgate.files.atomic import write_atomically
from tailgate.membership.estimator.calibration import Law
from tailgate.membership.estimator.features import strength
from tailgate.membership.estimator.widths import normal_errors
from tailgate.membership.losses import Floats
from tailgate.membership.roc import USUAL_FPRS
from tailgate.membership.tokens.laws import SHIPPED, Laws
from tailgate.membership.tokens.prediction import Gains, Tuning
from tailgate.membership.tokens.references import RUNGS, scaled_losses, separation

TUNINGS = get_args(Tuning)

_SATURATED = 0.99  # a higher TPR no longer tells strengths apart
_USUAL_ERROR = 0.12  # of a law, in strength
_PRIOR_SETUPS = 3  # in a kind of fine-tune's error, that of all kinds counts as this many set-ups


class Sample(NamedTuple):
    """One look at a set-up: a law's columns between their sampling bounds, [3, columns]."""

    setup: zoo.Setup
    rows: Floats


Samples = dict[str, list[Sample]]  # by the kind of evidence


def draws(setup: zoo.Setup, references: int) -> list[tuple[int, list[int]]]:
    """List each model as the target, with so many references from the pairs that follow its own."""
    models = len(setup.member)
    starts = [(target, target // 2 * 2 + 2) for target in range(models)] if references < models else []
    return [(target, [(start + step) % models for step in range(references)]) for target, start in starts]


def samples_of(setups: Sequence[zoo.Setup]) -> Samples:
    errors = normal_errors(0.95)
    found = {"tokens": [Sample(own, Gains.of(own.tokens, own.base_tokens).rows(errors)) for own in setups]}
    for setup in setups:
        scaled = scaled_losses(setup.signal, setup.lengths)
        for target, rows in (draw for rung in RUNGS for draw in draws(setup, rung)):
            # With every record a member, a pair has to do without the audited model.
            for is_member in [
                setup.member[target],
                *([np.ones(len(setup.lengths), bool)] if len(rows) == 2 else []),
            ]:
                look = separation(scaled[[target, *rows]], is_member, setup.member[rows], 0.01)
                found.setdefault(look.law, []).append(Sample(setup, look.rows(errors)))
    return found


def fit(samples: Samples, without: str | None = None) -> Laws:
    """Return every law, fitted on all but one data set."""
    laws: Laws = {}
    for fpr in USUAL_FPRS:
        for evidence, some in samples.items():
            used = [
                s for s in some if s.setup.recipe.data != without and s.setup.tpr.get(fpr, 1) < _SATURATED
            ]
            if evidence == "tokens":
                found = _laws(used, fpr, [None], predicted=True) + _laws(used, fpr, TUNINGS, predicted=True)
                named = dict(zip((f"tokens/{kind}" for kind in ("any", *TUNINGS)), found, strict=True))
            else:
                named = {evidence: _laws(used, fpr, [None], predicted=False)[0]}
            for name, law in named.items():
                laws.setdefault(name, {})[fpr] = law
    return laws


def _laws(
    samples: Sequence[Sample], fpr: float, kinds: Sequence[str | None], *, predicted: bool
) -> list[Law]:
    """Return a law for each kind of fine-tune. They share their slopes, and each has its own constant."""
    truth = strength([own.setup.tpr[fpr] for own in samples], fpr)
    data, names = np.array([(own.setup.recipe.data, own.setup.name) for own in samples]).T
    of_kind = np.array([[kind in (None, own.setup.recipe.tuning) for kind in kinds] for own in samples])
    rows = np.array([own.rows for own in samples]).swapaxes(0, 1)
    low, middle, high = (np.hstack([of_kind, part[:, 1:]]) for part in rows)

    # A set-up counts for less the more its few records blur the first column after the constant.
    counts = 1 / np.sqrt(_USUAL_ERROR**2 + ((rows[2, :, 1] - rows[0, :, 1]) / 2 / normal_errors(0.95)) ** 2)
    counts /= counts.mean()

    def weights(chosen: np.ndarray) -> Floats:
        # A kind with no set-up in a fold takes the constant of all.
        prior = np.eye(len(kinds), middle.shape[1]) - np.eye(len(kinds), middle.shape[1]).mean(axis=0)
        columns = np.vstack([(middle * counts[:, None])[chosen], 0.1 * prior])
        return np.linalg.lstsq(columns, np.append((truth * counts)[chosen], np.zeros(len(kinds))))[0]

    without = {name: weights(data != name) for name in set(data)}
    held_out = np.array([without[name] for name in data])
    squares = (truth - np.vecdot(middle, held_out)) ** 2
    sampling = (np.vecdot(high - low, held_out) / 2 / normal_errors(0.95)) ** 2
    # The truth of a small pool is noisy itself, and that is no error of the law's.
    records = np.array([own.setup.recipe.pool for own in samples])
    fitted, laws = weights(np.ones(len(samples), bool)), []
    for index, own in enumerate(of_kind.T):
        count = len(set(names[own]))
        share = count / (count + _PRIOR_SETUPS)
        counted = share * own * records / max(own @ records, 1) + (1 - share) * records / records.sum()
        # Sampling noise is added again for the records at hand, but never explains the whole error.
        # References score the same records as the truth does, so their errors hold little of it.
        variance = max(counted @ (squares - sampling), counted @ squares / (4 if predicted else 1))
        width = round(float(stdtrit(count + _PRIOR_SETUPS, 0.975) * np.sqrt(variance)), 4)
        law = [fitted[index], *fitted[len(kinds) :]]
        laws.append(Law(weights=np.round(law, 4).tolist(), below=width, above=width))
    return laws


if __name__ == "__main__":
    write_atomically(SHIPPED, msgspec.json.encode(fit(samples_of(zoo.load()))) + b"\n")
