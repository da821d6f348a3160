"""The estimator of Dodd, Krčo, Shilov, Wicker and de Montjoye (arXiv 2510.19773)."""

import numpy as np

from tailgate.membership.estimator.statistics import LossStatistics
from tailgate.membership.estimator.widths import normal_errors
from tailgate.membership.losses import Floats


def paper_rows(losses: LossStatistics, fpr: float, confidence: float = 0.95) -> Floats:
    """[TNR - FPR, AUC - 0.5] at the lower end of its sampling interval, as observed, and at the upper end.

    The diagnostic switches one of the two off. It needs the losses' values, so on ranks both count half.
    """
    tnr = losses.roc.mirrored().point(fpr, confidence)
    auc_error = normal_errors(confidence) * losses.roc.auc_error
    statistics = np.column_stack(
        [np.array([tnr.lower, tnr.tpr, tnr.upper]) - fpr, losses.roc.auc - 0.5 + auc_error * np.arange(-1, 2)]
    )
    heavy = 0.5 if losses.loss == "other" else float(losses.regime == "heavy_tailed")
    return np.asarray(statistics * [heavy, 1 - heavy])


def paper_tpr(rows: Floats, slopes: Floats, fpr: float) -> Floats:
    """The one-parameter maps: FPR + slope (TNR - FPR), or FPR + slope (AUC - 0.5)."""
    return np.asarray(np.clip(fpr + rows @ slopes, fpr, 1))
