"""Summarise saved matrices for the fit: `python -m calibration.pooled.summaries FOLDER`.

`python -m calibration.add --matrices FOLDER` saves them. They are too large to keep, so `summaries.npz`
holds a row for each reading of a few of their models, beside the truth from all 66.
"""

import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from calibration.pooled import simulated
from calibration.recipes import truth
from calibration.recipes.recipe import MEASURED, read_recipes
from tailgate.files.atomic import atomic_writer
from tailgate.gate.risk import LossKind
from tailgate.membership.losses import Floats
from tailgate.membership.pooled.laws import FPRS
from tailgate.membership.pooled.reading import COLUMNS, separation
from tailgate.membership.pooled.risk import Pool
from tailgate.membership.pooled.scores import paired, summed_by_person
from tailgate.membership.roc import Roc, count_at_rate

FILE = Path(__file__).with_name("summaries.npz")
PAIRS = (1, 2, 4, 8, 16, 32)
TRUTHS = ("true_rmia", "true_lira", "true_by_model")
KINDS = {
    "boosting": "boost|lightgbm",
    "forests": "forest|extra_trees",
    "trees and neighbours": "tree|knn",
    "networks": "mlp",
    "linear": "",
}

_DRAWS, _DRAWN_PAIRS = 3, 8  # up to this many pairs, a set-up gives so many readings that share no model
_FEWEST_IN_A_PART = 100
_STEP = 0.005  # of the stored numbers


def load(path: Path = FILE) -> pd.DataFrame:
    """A row for each reading. The truths are separations, and `true_by_model` is the zoo's kind of mean."""
    with np.load(path) as file:
        table = pd.DataFrame(dict(file))
    table[[*COLUMNS, *TRUTHS]] *= _STEP
    return table


def save(table: pd.DataFrame, path: Path = FILE) -> None:
    """Write what `load` reads."""
    arrays = {name: np.array(table[name].tolist()) for name in table}
    arrays |= {name: (arrays[name] / _STEP).round().astype(np.int16) for name in (*COLUMNS, *TRUTHS)}
    with atomic_writer(path) as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def summarise(matrices: Mapping[str, Any], loss: LossKind) -> Iterator[dict[str, Any]]:
    """The rows of one set-up: for all records, its rarest and commonest class, and people."""
    people = matrices["people"] if matrices["people"][1] == 0 else None
    parts = _classes(matrices.get("labels")) if loss == "cross_entropy" else {}
    truths = _truths(matrices["signal"].astype(float), matrices["member"], loss, parts, people)
    for prefix in ("", "half_") if "half_signal" in matrices else ("",):
        signal, member = matrices[f"{prefix}signal"].astype(float), matrices[f"{prefix}member"]
        records = signal.shape[1]
        for pairs in (pairs for pairs in PAIRS if 2 * pairs <= len(signal)):
            for draw in range(max(1, min(_DRAWS, len(signal) // 16)) if pairs <= _DRAWN_PAIRS else 1):
                rows = slice(2 * _DRAWN_PAIRS * draw, 2 * (_DRAWN_PAIRS * draw + pairs))
                pool = Pool(signal[rows], member[rows], loss, None if people is None else people[:records])
                for (scope, fpr), true in truths.items():
                    if scope in parts and (draw or not parts[scope][:records].any()):
                        continue
                    part = parts[scope][:records] if scope in parts else None
                    reading = pool.read_people(fpr) if scope == "people" else pool.read_records(fpr, part)
                    row = {
                        "scope": scope,
                        "members_only": bool(prefix),
                        "fpr": fpr,
                        "pairs": pairs,
                        "draw": draw,
                    }
                    yield row | dict(zip((*COLUMNS, *TRUTHS), (*reading, *true), strict=True))


def _classes(labels: Any) -> dict[str, Any]:
    if labels is None:
        return {}
    counts = np.bincount(labels)
    rarest = np.where(counts >= _FEWEST_IN_A_PART, counts, np.inf).argmin()
    return {"rarest class": labels == rarest, "commonest class": labels == counts.argmax()}


def _truths(
    signal: Floats, member: Any, loss: LossKind, parts: dict[str, Any], people: Any
) -> dict[tuple[str, float], list[float]]:
    """`TRUTHS` for each scope, at each FPR that leaves all the models three false alarms."""
    signals = paired(signal, member)[0]
    scores = truth.attack_scores(signals, loss)
    scopes = {"all": list(scores.items())}
    scopes |= {name: [(a, each[..., part]) for a, each in scores.items()] for name, part in parts.items()}
    if people is not None:
        means = summed_by_person(signals, people) / np.bincount(people)
        scopes["people"] = [(a, summed_by_person(each, people)) for a, each in scores.items()]
        scopes["people"] += truth.attack_scores(means, loss).items()
    by_model = np.max([tprs.mean(axis=0) for tprs in truth.tprs_by_model(scores, member).values()], axis=0)
    truths = {}
    for scope, attacks in scopes.items():
        rocs = [(a, Roc(members=np.sort(s[0], None), non_members=np.sort(s[1], None))) for a, s in attacks]
        for fpr, mean in zip(FPRS, by_model, strict=True):
            if count_at_rate(fpr, len(rocs[0][1].members)) >= 3:
                rmia = max(roc.tpr(fpr) for attack, roc in rocs if "rmia" in attack)
                lira = max(roc.tpr(fpr) for attack, roc in rocs if "rmia" not in attack)
                resolved = scope == "all" and people is None and count_at_rate(fpr, signal.shape[1] // 2)
                tprs = [rmia, lira, mean if resolved else max(rmia, lira)]
                truths[scope, fpr] = separation(tprs, fpr).clip(0).tolist()
    return truths


def sources(folder: Path) -> Iterator[tuple[dict[str, str], Mapping[str, Any], LossKind]]:
    """Each set-up's labels, matrices and kind of loss: those in `folder`, and then the simulated ones."""
    recipes = read_recipes(MEASURED)
    for path in sorted(folder.glob("*.npz")):
        if recipe := recipes.get(re.sub(r"-e\d+$", "", path.stem)):
            kind = next(kind for kind, pattern in KINDS.items() if re.search(pattern, recipe.arch))
            with np.load(path) as file:
                matrices = dict(file, people=np.arange(recipe.pool) // recipe.rows_a_person)
            yield {"setup": path.stem, "data": recipe.data, "kind": kind}, matrices, recipe.loss
    for seed in range(simulated.COUNT):
        labels = {"setup": f"simulated-{seed}", "data": "simulated", "kind": "simulated"}
        yield labels, simulated.simulated(seed), "cross_entropy"


def main(folder: Path) -> None:
    """Add the set-ups that the file lacks. Delete it first if the readings have changed."""
    tables = [load()] if FILE.exists() else []
    known = set(tables[0]["setup"]) if tables else set()
    try:
        for labels, matrices, loss in sources(folder):
            if labels["setup"] not in known:
                tables.append(pd.DataFrame([labels | row for row in summarise(matrices, loss)]))
    finally:
        save(pd.concat(tables))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
