"""`suggest` against measuring every candidate with 8 reference models, on models that fail `max_tpr=0.05`.

Give the numbers of the data sets to run; by default all.
"""

import sys
import warnings

from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.datasets import make_classification, make_hastie_10_2
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from xgboost import XGBClassifier

import tailgate
from benchmarks.timing import print_table

LIMIT = {"max_tpr": 0.05, "fpr": 0.001}
MODELS = [
    RandomForestClassifier(20, random_state=0),
    ExtraTreesClassifier(20, min_samples_leaf=2, random_state=0),
    LGBMClassifier(verbose=-1, n_jobs=1),
    XGBClassifier(n_jobs=1),
    HistGradientBoostingClassifier(random_state=0),
]
DATA = [
    lambda: make_classification(4000, 12, n_informative=6, flip_y=0.2, random_state=0),
    lambda: make_classification(4000, 10, n_informative=5, weights=[0.85], flip_y=0.08, random_state=1),
    lambda: make_classification(4000, 12, n_informative=8, n_classes=3, flip_y=0.1, random_state=2),
    lambda: make_hastie_10_2(4000, random_state=3),
]


def row(data, model):
    x, y = DATA[data]()
    y = y.clip(0).astype(int)
    sets = {"members": (x[::2], y[::2]), "non_members": (x[1::2], y[1::2])}
    model = clone(model).fit(*sets["members"])
    if tailgate.audit(model, **sets, **LIMIT, references=8).decision != "FAIL":
        return None
    found = tailgate.suggest(model, **sets, **LIMIT)
    best = None
    for candidate in sorted(found.candidates[1:], key=lambda candidate: -candidate.accuracy):
        own = clone(model).set_params(**candidate.settings).fit(*sets["members"])
        if tailgate.audit(own, **sets, **LIMIT, references=8).decision == "PASS":
            best = candidate.accuracy
            break
    accuracies = (found.candidates[0].accuracy, best, found.accuracy)
    share = found.fits / (9 * (len(found.candidates) - 1))
    return data, type(model).__name__, *(f"{a:.3f}" if a else "none" for a in accuracies), f"{share:.2f}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows = [row(data, model) for data in map(int, sys.argv[1:] or range(len(DATA))) for model in MODELS]
    header = ["Data", "Model", "Accuracy as given", "Best that passes", "Suggested", "Share of the fits"]
    print_table(header, list(filter(None, rows)))
