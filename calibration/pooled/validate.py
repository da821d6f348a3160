"""The pooled measurement's accuracy on unseen set-ups: `python -m calibration.pooled.validate`.

Each set-up is judged by laws that were fitted with neither its data set nor its kind of model.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from benchmarks.timing import print_table
from calibration.pooled import summaries
from calibration.pooled.fit import fit
from tailgate.membership.pooled.laws import record_margin
from tailgate.membership.pooled.reading import COLUMNS

LIMITS = {0.0001: 0.02, 0.001: 0.05, 0.01: 0.1, 0.1: 0.3}
HEADER = ["Set-ups", "Covered", "Above", "Upper/lower", "Decided", "Wrong PASS", "Mean references"]

_DATA_FOLDS = 5


def held_out(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows of one FPR with their `lower`, `tpr`, `upper` and `truth`, and whether the limit is `decided`."""
    (fpr,) = set(rows["fpr"])
    rows = rows.assign(fold=pd.factorize(rows["data"], sort=True)[0] % _DATA_FOLDS)
    judged = []
    for _, rung in rows.groupby(["members_only", "pairs"]):
        for (fold, kind), own in rung.groupby(["fold", "kind"]):
            law = fit(rung[(rung["fold"] != fold) & (rung["kind"] != kind)])
            lower, tpr, upper, _ = law.tprs(own[list(COLUMNS)].to_numpy(), fpr)
            judged.append(own.assign(lower=lower, tpr=tpr, upper=upper))
    found = pd.concat(judged)
    return found.assign(
        truth=ndtr(found[["true_rmia", "true_lira"]].max(axis=1) + ndtri(fpr)),
        decided=(found["upper"] <= LIMITS[fpr]) | (found["lower"] > LIMITS[fpr]),
        undecidable=abs(ndtri(found["tpr"]) - ndtri(LIMITS[fpr]))
        < record_margin(found[list(COLUMNS)].to_numpy()),
    )


def climbed(rows: pd.DataFrame) -> pd.DataFrame:
    """The rung at which each climb from 4 references stops. Past 16, all draws share the first's models."""
    shared = rows[rows["pairs"] > 8]
    rungs = pd.concat(
        [rows[rows["pairs"].between(2, 8)], *(shared.assign(draw=d) for d in set(rows["draw"]))]
    )
    stops = rungs.query(f"decided or (undecidable and pairs >= 4) or pairs == {summaries.PAIRS[-1]}")
    return stops.sort_values("pairs").drop_duplicates(["setup", "draw"])


def figures(rows: pd.DataFrame) -> list[str]:
    """The columns of `HEADER`."""
    truth, lower, upper = rows[["truth", "lower", "upper"]].to_numpy().T
    limit = LIMITS[rows["fpr"].iloc[0]]
    return [
        str(rows["setup"].nunique()),
        f"{((lower <= truth) & (truth <= upper)).mean():.1%}",
        f"{(truth > upper).mean():.1%}",
        f"{np.median(upper / lower):.1f}",
        f"{rows['decided'].mean():.0%}",
        f"{((upper <= limit) & (truth > limit)).sum()} of {(truth > limit).sum()}",
        f"{2 * rows['pairs'].mean():.3g}",
    ]


def cases(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The sets of held-out rows that are reported."""
    whole, real = rows[~rows["members_only"]], rows[rows["kind"] != "simulated"]
    records = whole.query("scope == 'all' and kind != 'simulated'")
    found = {f"{2 * pairs} references": own for pairs, own in records.groupby("pairs")}
    found["the climb"] = climbed(records)
    found["the climb, overfit boosting"] = climbed(records[records["setup"].str.contains("overfit|classes")])
    found["8, with several rows a person"] = records[records["setup"].str.contains("people")].query(
        "pairs == 4"
    )
    at_eight = records.query("pairs == 4")
    found["8, the zoo's truth"] = at_eight.assign(
        truth=ndtr(at_eight["true_by_model"] + ndtri(at_eight["fpr"]))
    )
    found |= {f"8, {kind}": own for kind, own in whole.query("scope == 'all' and pairs == 4").groupby("kind")}
    for pairs in (2, 4, 8):
        rung = real[real["pairs"] == pairs]
        found[f"{2 * pairs}, rarest class"] = rung.query("scope == 'rarest class' and not members_only")
        found[f"{2 * pairs}, people"] = rung.query("scope == 'people' and not members_only")
        found[f"{2 * pairs}, members alone"] = rung.query("scope == 'all' and members_only")
    return found


def main() -> None:
    """Print a table for each FPR."""
    rows = summaries.load()
    for fpr, limit in LIMITS.items():
        print(f"FPR {fpr}, max: {limit}\n")
        found = cases(held_out(rows[rows["fpr"] == fpr]))
        print_table(["Case", *HEADER], [[name, *figures(own)] for name, own in found.items() if len(own)])


if __name__ == "__main__":
    main()
