"""The paper's two tables, on the zoo: `python -m calibration.tables`.

As in the paper, the target is online LiRA's TPR at FPR 0.001 with 64 reference models, and each predictor
is mapped to it by a single slope. Predictors are means over the three models that a set-up keeps.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from benchmarks.timing import print_table
from calibration import zoo
from tailgate.gate.measurement import CONCLUSIVE_REFERENCES
from tailgate.membership.estimator.paper import paper_rows, paper_tpr
from tailgate.membership.estimator.statistics import LossStatistics
from tailgate.membership.roc import Roc

FPR = 0.001
PREDICTORS = ("LOSS TNR", "RMIA", "LT-IQR AUC", "LOSS AUC", "KS distance", "accuracy gap", "loss gap")

_SWITCH = ["heavy-tailed TNR", "symmetric AUC"]
_HELD_OUT = ("data", "arch")
_FEWEST_TO_RANK = 5
_BASE_FPRS = (0.001, 0.01)
_BASE_ATTACKS = {"loss": "LOSS", "base": "Base", "rmia2": "RMIA-2", "tpr": "Strongest"}

Rows = list[list[object]]
Predict = Callable[[pd.DataFrame, pd.DataFrame], zoo.Floats]  # from fitted and held-out set-ups


def predictors(setups: Sequence[zoo.Setup]) -> pd.DataFrame:
    """A row for each set-up with 64 references. A predictor is 0 with no leak, and NaN if undefined."""
    full = [setup for setup in setups if int(setup.row["references"]) >= CONCLUSIVE_REFERENCES]
    return pd.DataFrame([_predictors(setup) for setup in full])


def _predictors(setup: zoo.Setup) -> dict[str, object]:
    def column(name: str) -> float:
        return float(setup.row.get(name) or "nan")

    models = [
        LossStatistics(members=members, non_members=non_members, loss=setup.loss)
        for members, non_members in zip(setup.members, setup.non_members, strict=True)
    ]
    switched = np.mean([paper_rows(losses, FPR)[1] for losses in models], axis=0)
    return {
        **{label: setup.row[label] for label in ("family", "data", "arch", "defence")},
        **dict(zip(_SWITCH, switched, strict=True)),
        "lira": setup.tpr(FPR, "lira"),
        "LOSS TNR": np.mean([losses.roc.tnr(FPR) for losses in models]) - FPR,
        "RMIA": setup.rmia2_tpr[:, zoo.FPRS.index(FPR)].mean() - FPR,
        "LT-IQR AUC": column("lt_iqr_auc") - 0.5,
        "LOSS AUC": np.mean([losses.roc.auc for losses in models]) - 0.5,
        "KS distance": np.mean([losses.roc.ks_distance for losses in models]),
        "accuracy gap": column("member_acc") - column("non_member_acc"),
        "loss gap": np.mean([losses.loss_gap for losses in models]),
    }


def slopes(fitted: pd.DataFrame, columns: list[str]) -> zoo.Floats:
    """The least-squares slopes of LiRA's TPR above the FPR."""
    return np.asarray(np.linalg.lstsq(fitted[columns], fitted["lira"] - FPR)[0])


def linear(*columns: str) -> Predict:
    """The paper's map from these columns."""
    return lambda fitted, held: paper_tpr(held[[*columns]].to_numpy(), slopes(fitted, [*columns]), FPR)


def better_of_two(fitted: pd.DataFrame, held: pd.DataFrame) -> zoo.Floats:
    """Whichever of the switch's two maps comes nearer to the truth: a bound, not a usable rule."""
    rows = held[["LOSS TNR", "LOSS AUC"]].to_numpy()
    by_tnr, by_auc = (paper_tpr(rows, alone, FPR) for alone in np.diag(slopes(fitted, _SWITCH)))
    return np.where(abs(by_tnr - held["lira"]) <= abs(by_auc - held["lira"]), by_tnr, by_auc)


RULES = {
    "always TNR": linear("LOSS TNR"),
    "always AUC": linear("LOSS AUC"),
    "the switch": linear(*_SWITCH),
    "the better of the two": better_of_two,
}


def held_out_rmse(frame: pd.DataFrame, predict: Predict, by: str) -> float:
    """The error with each value of the column `by` left out of the fit in turn; NaN if there is only one."""
    if frame[by].nunique() < 2:
        return np.nan
    errors = [predict(frame[frame[by] != value], held) - held["lira"] for value, held in frame.groupby(by)]
    return float(np.sqrt(np.mean(np.concatenate(errors) ** 2)))


def predictor_rows(frame: pd.DataFrame) -> Rows:
    """The first table: each predictor's fit, on the set-ups that have it."""
    rows: Rows = []
    for name in PREDICTORS:
        known, predict = frame.dropna(subset=name), linear(name)
        if len(known) >= _FEWEST_TO_RANK:
            errors = predict(known, known) - known["lira"]
            square = np.mean(errors**2)
            fit = 1 - square / known["lira"].var(ddof=0), square**0.5, errors.abs().mean()
            rows.append([name, len(known), *fit, *(held_out_rmse(known, predict, by) for by in _HELD_OUT)])
    return rows


def rule_rows(frame: pd.DataFrame) -> Rows:
    """The second table: each way of choosing between LOSS TNR and LOSS AUC."""
    return [[name, *(held_out_rmse(frame, rule, by) for by in _HELD_OUT)] for name, rule in RULES.items()]


def spearman_rows(frame: pd.DataFrame) -> Rows:
    """How well each predictor ranks the set-ups of one data set."""

    def correlation(known: pd.DataFrame) -> float:
        rankable = len(known) >= _FEWEST_TO_RANK and known.nunique().min() > 1
        return float(spearmanr(known).statistic) if rankable else np.nan

    return [
        [data, len(own), *(correlation(own[[name, "lira"]].dropna()) for name in PREDICTORS)]
        for data, own in frame.groupby("data")
        if len(own) >= _FEWEST_TO_RANK
    ]


def base_model_row(setup: zoo.Setup) -> list[object]:
    """LOSS beside the attack calibrated on the base model. The AUCs are the first model's."""
    member = setup.extras["record_member"].astype(bool)
    loss, base = (setup.extras[name].astype(float) for name in ("record_loss", "record_base_loss"))
    aucs = [Roc.of(members=score[member], non_members=score[~member]).auc for score in (-loss, base - loss)]
    tprs = [setup.tpr(fpr, attack) for fpr in _BASE_FPRS for attack in _BASE_ATTACKS]
    return [setup.name, setup.row["references"], *aucs, *tprs]


def _show(title: str, header: Sequence[str], rows: Rows) -> None:
    def text(cell: object) -> object:
        return ("" if np.isnan(cell) else f"{cell:.3f}") if isinstance(cell, float) else cell

    print(f"## {title}\n")
    print_table(header, [[text(cell) for cell in row] for row in rows])


def main() -> None:
    """Print every table as Markdown."""
    setups = zoo.load()
    frame = predictors(setups)
    images = frame[(frame["family"] == "vision") & (frame["defence"] == "")]
    language = frame[frame["family"].str.endswith("language")]
    relaxed = frame[frame["defence"] == "relaxloss"]
    held_out = ["RMSE, data set held out", "RMSE, architecture held out"]

    for title, chosen in (("image networks", images), ("language models", language), ("all set-ups", frame)):
        header = ["Predictor", "Set-ups", "R²", "RMSE", "MAE", *held_out]
        _show(f"Predictors: {title}", header, predictor_rows(chosen))
    for title, chosen in (
        ("image and RelaxLoss", pd.concat([images, relaxed])),
        ("image, RelaxLoss and language", pd.concat([images, relaxed, language])),
        ("all", frame),
    ):
        _show(f"Selection rules: {title} ({len(chosen)} set-ups)", ["Rule", *held_out], rule_rows(chosen))
    for title, chosen in (("image networks", images), ("all set-ups", frame)):
        _show(f"Spearman within a data set: {title}", ["Data", "Set-ups", *PREDICTORS], spearman_rows(chosen))
    tprs = [f"{attack} @{fpr:g}" for fpr in _BASE_FPRS for attack in _BASE_ATTACKS.values()]
    rows = [base_model_row(setup) for setup in setups if setup.row.get(f"base@{FPR:g}")]
    _show("The base model as a reference", ["Set-up", "References", "LOSS AUC", "Base AUC", *tprs], rows)


if __name__ == "__main__":
    main()
