"""Synthetic tables, and tables in which each person has several rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import datasets

Labelled = tuple[NDArray[Any], NDArray[Any]]

_ROWS = 40_000


def _clusters(features: int, **settings: Any) -> Labelled:
    x, y = datasets.make_classification(_ROWS, features, random_state=features, **settings)
    return x, y


def _linear(*, classes: bool) -> Labelled:
    """Ten Gaussian columns, of which the first explains half of the label's variance."""
    random = np.random.default_rng(int(classes))
    x = random.normal(size=(_ROWS, 10))
    y = x[:, 0] + random.normal(size=_ROWS)
    return x, (y > 0).astype(int) if classes else y


def _survey() -> Labelled:
    """Twelve questions with skewed answers from 0 to 5, each of which shifts the label's odds."""
    random = np.random.default_rng(2)
    x = random.geometric(0.55, size=(_ROWS, 12)).clip(max=6) - 1
    odds = random.normal(scale=0.7, size=(12, 6))[np.arange(12), x].sum(axis=1)
    return x.astype(float), (odds + random.logistic(size=_ROWS) > np.quantile(odds, 0.8)).astype(int)


def _claims() -> Labelled:
    """Skewed columns and a heavy-tailed amount."""
    random = np.random.default_rng(3)
    x = random.lognormal(sigma=0.6, size=(_ROWS, 8))
    return x - 1, np.sqrt(x[:, 0] * x[:, 1]) * random.lognormal(sigma=0.6, size=_ROWS)


def _friedman() -> Labelled:
    x, y = datasets.make_friedman1(_ROWS, noise=2, random_state=0)
    return 3 * (x - 0.5), (y - y.mean()) / y.std()


TABLES: dict[str, Callable[[], Labelled]] = {
    "clusters": partial(_clusters, 20, n_informative=8, flip_y=0.02),
    "clusters_noisy": partial(_clusters, 12, flip_y=0.2),
    "clusters_rare": partial(_clusters, 14, n_informative=5, weights=[0.98], flip_y=0.01, class_sep=0.6),
    "clusters_four": partial(_clusters, 10, n_informative=6, n_classes=4, flip_y=0.05),
    "linear": partial(_linear, classes=True),
    "linear_amount": partial(_linear, classes=False),
    "survey": _survey,
    "claims": _claims,
    "friedman": _friedman,
}


def repeated(x: NDArray[Any], y: NDArray[Any], *, rows: int, noise: float) -> Labelled:
    """Each row `rows` times, as one person's visits: every third column varies by `noise` between them."""
    x = np.repeat(x, rows, axis=0)
    x[:, ::3] += noise * np.random.default_rng(rows).normal(size=x[:, ::3].shape)
    return x, np.repeat(y, rows)
