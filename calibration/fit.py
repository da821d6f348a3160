"""Refit the calibration that the package ships: `python -m calibration.fit`."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast, get_args

import msgspec
import numpy as np
from scipy.special import ndtri

from calibration import zoo
from tailgate.gate.measurement import OperatingPoint
from tailgate.gate.risk import Family
from tailgate.membership.estimator.calibration import PAPER, SHIPPED, Calibration, Law, Peer, law_key
from tailgate.membership.estimator.features import COLUMNS, RISING, Features, strength
from tailgate.membership.estimator.paper import paper_rows, paper_tpr
from tailgate.membership.estimator.prediction import RANKS_WIDER, is_informative, presence
from tailgate.membership.estimator.statistics import LossStatistics
from tailgate.membership.losses import Floats, Ints
from tailgate.membership.roc import count_at_rate

FAMILIES: tuple[Family, ...] = get_args(Family)

_RIDGE = 0.7
_FREE_CONSTANT = 100  # a column this large escapes the ridge
_HUBER, _ROUNDS = 0.12, 6  # an error past this counts by its size rather than its square
# How freely a family's weights depart, together, from the common ones.
_FAMILY_SLOPE = np.array([0.15 * (column in ("gap", "tail_1", "tail_10")) for column in COLUMNS])
_POOLED_DATA = 2  # a family's error is drawn towards everyone's as if by this many more data sets
_MISSED = (0.03, 0.015)  # the shares of held-out set-ups left below and above the interval
_MISSED_IN_A_FAMILY = (0.04, 0.02)
_INNER_FOLDS = 8
_Z = float(ndtri(0.975))


@dataclass(frozen=True)
class Model:
    """One of a set-up's models, with what the laws read from it at each FPR that it can resolve."""

    setup: zoo.Setup
    losses: LossStatistics
    values: Features
    rmia: dict[float, OperatingPoint]
    proved: dict[float, float]
    rows: dict[tuple[str, float], Floats]

    @classmethod
    def of(cls, setup: zoo.Setup, index: int) -> "Model":
        losses = LossStatistics(
            members=setup.members[index],
            non_members=setup.non_members[index],
            loss=setup.loss,
        )
        features = {False: Features.of(losses), True: Features.of_ranks(losses)}
        rmia, rows = {}, {}
        for fpr, tpr in zip(zoo.FPRS, setup.rmia2_tpr[index], strict=True):
            if count_at_rate(fpr, min(losses.sizes)):
                rmia[fpr] = point = _point(tpr, fpr, *losses.sizes)
                measured = strength([point.lower, point.tpr, point.upper], fpr)
                rows[PAPER, fpr] = paper_rows(losses, fpr)
                for ranks, known in itertools.product((False, True), repeat=2):
                    key = law_key(ranks=ranks, family=None, rmia=known)
                    rows[key, fpr] = features[ranks].rows(_Z, measured * known)
        proved = {fpr: losses.roc.point(fpr).lower for fpr in rmia}
        return cls(setup, losses, features[False], rmia, proved, rows)

    @property
    def family(self) -> Family:
        return cast("Family", self.setup.row["family"])

    @property
    def data(self) -> str:
        return self.setup.row["data"]


def _point(tpr: float, fpr: float, members: int, non_members: int) -> OperatingPoint:
    """The zoo keeps RMIA's TPR without its scores, so its interval here is that of a Gaussian ROC curve."""
    z_tpr, z_fpr = ndtri(np.clip([tpr, fpr], fpr, 1 - 1e-4))
    threshold_noise = np.exp((z_fpr**2 - z_tpr**2) / 2) ** 2 * fpr * (1 - fpr) / non_members
    error = _Z * float(np.sqrt(tpr * (1 - tpr) / members + threshold_noise))
    return OperatingPoint(
        fpr=fpr, reached_fpr=fpr, tpr=tpr, lower=max(0, tpr - error), upper=min(1, tpr + error)
    )


def models_of(setups: Sequence[zoo.Setup]) -> list[Model]:
    return [Model.of(setup, index) for setup in setups for index in range(len(setup.members))]


def folds(models: Sequence[Model], count: int) -> Ints:
    """Each model's fold. A data set is in one fold, and those of the rarest families are dealt out first."""
    sizes = Counter(model.family for model in models)
    in_order = dict.fromkeys(model.data for model in sorted(models, key=lambda m: (sizes[m.family], m.data)))
    fold = {data: position % count for position, data in enumerate(in_order)}
    return np.array([fold[model.data] for model in models])


def fit(models: Sequence[Model]) -> Calibration:
    """Every law, with its errors on data sets that were left out."""
    laws: dict[str, list[Law]] = {}
    for fpr in zoo.FPRS:
        resolved = [model for model in models if fpr in model.rmia]
        fits = {
            False: _Fit(resolved, fpr),
            True: _Fit([m for m in resolved if is_informative(m.rmia[fpr])], fpr, rmia=True),
        }
        fitted = {PAPER: fits[False].paper()}
        for rmia, hinted, ranks in itertools.product((False, True), repeat=3):
            for family, law in fits[rmia].laws(ranks=ranks, rmia=rmia, hinted=hinted).items():
                if ranks:
                    on_values = fitted[law_key(ranks=False, family=family, rmia=rmia)]
                    below, above = on_values.below * RANKS_WIDER, on_values.above * RANKS_WIDER
                    law = Law(weights=law.weights, below=max(law.below, below), above=max(law.above, above))
                fitted[law_key(ranks=ranks, family=family, rmia=rmia)] = law
        for key, law in fitted.items():
            laws.setdefault(key, []).append(_rounded(law))
    peers = {
        model.setup.name: Peer(
            family=model.family,
            level=round(model.values.level, 2),
            spread=round(model.values.spread, 2),
            tied=model.values.tied,
            squared=model.values.squared,
            tprs=[model.setup.tpr(fpr) if fpr in model.rmia else None for fpr in zoo.FPRS],
        )
        for model in models
    }
    digest = hashlib.sha256(msgspec.json.encode(laws)).hexdigest()[:6]
    return Calibration(
        name=f"zoo-{len(peers)}-{digest}", fprs=list(zoo.FPRS), laws=laws, setups=list(peers.values())
    )


def _rounded(law: Law) -> Law:
    *weights, below, above = (round(float(value), 4) + 0.0 for value in (*law.weights, law.below, law.above))
    return Law(weights=weights, below=below, above=above)


class _Fit:
    """The laws at one FPR."""

    def __init__(self, models: Sequence[Model], fpr: float, *, rmia: bool = False) -> None:
        self.models, self.fpr = models, fpr
        self.tprs = np.array([model.setup.tpr(fpr) for model in models])
        self.strengths = strength(self.tprs, fpr)
        self.data = np.array([model.data for model in models])
        self.proved = strength([model.proved[fpr] for model in models], fpr)
        self.presence = np.ones(len(models)) if rmia else presence([m.values.clarity - 1 for m in models])
        self.folds = folds(models, _INNER_FOLDS)
        self.families = np.array([FAMILIES.index(model.family) for model in models])

    def paper(self) -> Law:
        rows = self._rows(PAPER)

        def slopes(kept: Any) -> Floats:
            return np.linalg.lstsq(rows[kept, 1], self.tprs[kept] - self.fpr)[0]

        predicted = self._held_out(lambda kept: strength(paper_tpr(rows, slopes(kept), self.fpr), self.fpr))
        below, above = self._errors(predicted, np.ones(len(rows)))
        return Law(weights=slopes(slice(None)).tolist(), below=below, above=above)

    def laws(self, *, ranks: bool, rmia: bool, hinted: bool) -> dict[Family | None, Law]:
        rows = self._rows(law_key(ranks=ranks, family=None, rmia=rmia))

        def weights(kept: Any) -> Floats:
            return _ridge(rows[kept, 1], self.strengths[kept], self.families[kept], hinted)

        predicted = self._held_out(lambda kept: np.einsum("msc,mc->ms", rows, weights(kept)[self.families]))
        if not hinted:
            below, above = self._errors(predicted, np.ones(len(rows)))
            return {None: Law(weights=weights(slice(None))[0].tolist(), below=below, above=above)}
        scales, laws = self._scales(predicted), {}
        common = np.array(self._errors(predicted, scales[self.families]))
        for at, (family, row) in enumerate(zip(FAMILIES, weights(slice(None)), strict=True)):
            own = self._errors(predicted, np.ones(len(rows)), self.families == at, _MISSED_IN_A_FAMILY)
            # The worst of a few data sets is seldom the worst that there is.
            margin = 1 + 1 / max(1, len(set(self.data[self.families == at])))
            below, above = map(float, np.maximum(common * scales[at], np.multiply(own, (1, margin))))
            laws[family] = Law(weights=row.tolist(), below=below, above=above)
        return laws

    def _rows(self, key: str) -> Floats:
        return np.array([model.rows[key, self.fpr] for model in self.models])

    def _held_out(self, predict: Callable[[Any], Floats]) -> Floats:
        """Each model's three strengths, from a fit that never saw its data set."""
        predicted = np.empty((len(self.models), 3))
        for fold in np.unique(self.folds):
            left_out = self.folds == fold
            predicted[left_out] = predict(~left_out)[left_out]
        return predicted

    def _scales(self, predicted: Floats) -> Floats:
        """Each family's typical error."""
        squares = (self.strengths - np.maximum(predicted[:, 1], self.proved)) ** 2
        variances = []
        for own in self.families == np.arange(len(FAMILIES))[:, None]:
            data_sets = len(set(self.data[own]))
            total = data_sets * squares[own].sum() / max(1, own.sum()) + _POOLED_DATA * squares.mean()
            variances.append(total / (data_sets + _POOLED_DATA))
        return np.sqrt(variances)

    def _errors(
        self,
        predicted: Floats,
        scales: Floats,
        among: Any = slice(None),
        missed: tuple[float, float] = _MISSED,
    ) -> tuple[float, float]:
        """The multiples of `scales` that, with each model's sampling noise, miss only a few set-ups."""
        low, middle, high = predicted.T
        # As in `predict`: an unclear gap draws the lower end down, and a proof lifts the upper end.
        least = strength(self.fpr, self.fpr)
        undamped = least + (self.strengths - least) / self.presence.clip(1e-3)
        sides = ((middle - undamped, middle - low), (self.strengths - middle, high - middle))
        under, over = (np.sqrt((error.clip(0) ** 2 - noise**2).clip(1e-4)) for error, noise in sides)
        needed = under / scales, np.minimum(over, self.strengths - self.proved).clip(0.01) / scales
        below, above = (
            float(np.quantile(np.append(errors[among], 0), 1 - share))
            for errors, share in zip(needed, missed, strict=True)
        )
        return below, above


def _ridge(x: Floats, y: Floats, families: Any, hinted: bool) -> Floats:
    """Each family's weights: the common ones, plus its own constant and slope when `hinted`."""
    count = len(FAMILIES)
    centre, scale = x.mean(axis=0), x.std(axis=0)
    scale[scale < 1e-9] = np.inf
    standard, own = (x - centre) / scale, np.eye(count)[families] * hinted
    design = np.hstack([standard, own, own * (standard @ _FAMILY_SLOPE)[:, None]])
    design[:, 0] = _FREE_CONSTANT
    design[:, COLUMNS.index("averaged")] *= not hinted  # it only stands in for the family
    penalty, trust = _RIDGE * np.eye(design.shape[1]), np.ones((len(y), 1))
    for _ in range(_ROUNDS):
        solved = np.linalg.solve(design.T @ (trust * design) + penalty, (trust * design).T @ y)
        design[:, RISING.start + np.flatnonzero(solved[RISING] < 0)] = 0
        trust = _HUBER / np.abs(y - design @ solved)[:, None].clip(_HUBER)
    common, constants, slopes = np.split(solved, [len(COLUMNS), len(COLUMNS) + count])
    weights = common + np.outer(slopes, _FAMILY_SLOPE)
    weights[:, RISING] = weights[:, RISING].clip(0)
    weights /= scale
    weights[:, 0] = common[0] * _FREE_CONSTANT + constants - weights @ centre
    return weights


if __name__ == "__main__":
    calibration = fit(models_of(zoo.load()))
    calibration.save(SHIPPED)
    print(f"Wrote the calibration {calibration.name}.")
