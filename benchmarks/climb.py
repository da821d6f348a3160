"""From a trained model to a decision: the climb against LiRA with 64 reference models, on the same cores.

`--million` measures the memory of an audit of a million training rows instead.
"""

import resource
import sys
import time
import warnings

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier

import tailgate
from benchmarks.timing import print_table

MODELS = {
    "Random forest": RandomForestClassifier(50, min_samples_leaf=3, random_state=0),
    "LightGBM": LGBMClassifier(n_estimators=200, verbose=-1, n_jobs=1),
    "MLP": MLPClassifier((64,), max_iter=60, random_state=0),
}


def fixed_lira(model, x, y, is_member):
    references = tailgate.train_references(model, x=x, y=y, models=64)
    target = tailgate.estimator_signals(model, x, y)
    scores = tailgate.attacks.lira(target=target, references=references.signal, membership=references.member)
    return tailgate.tpr_at_fpr(members=scores[is_member], non_members=scores[~is_member], fpr=0.001)


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def row(name, model, records=10_000):
    x, y = make_classification(records, 20, n_informative=8, flip_y=0.1, random_state=1)
    is_member = np.arange(records) % 2 == 0
    sets = {"members": (x[is_member], y[is_member]), "non_members": (x[~is_member], y[~is_member])}
    model.fit(*sets["members"])
    risk, ours = timed(lambda: tailgate.audit(model, **sets, max_tpr=0.05))
    _, theirs = timed(lambda: fixed_lira(model, x, y, is_member))
    return (
        name,
        risk.decision,
        risk.measurement.references,
        f"{ours:.1f} s",
        f"{theirs:.1f} s",
        f"{theirs / ours:.1f}x",
    )


def million():
    x, y = make_classification(1_200_000, 20, weights=[0.998], flip_y=0.002, random_state=1)
    model = LGBMClassifier(n_estimators=40, verbose=-1).fit(x[:1_000_000], y[:1_000_000])
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    sets = {"members": (x[:1_000_000], y[:1_000_000]), "non_members": (x[1_000_000:], y[1_000_000:])}
    risk, seconds = timed(lambda: tailgate.audit(model, **sets, references=8))
    more = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    print_table(
        ["A million rows", "Time", "Memory beyond training"], [[risk, f"{seconds:.0f} s", f"{more:.0f} MB"]]
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if "--million" in sys.argv:
        million()
    else:
        header = ["Model", "Decision", "References", "Tailgate", "LiRA, 64 models", "Ratio"]
        print_table(header, [row(name, model) for name, model in MODELS.items()])
