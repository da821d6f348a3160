import msgspec
import numpy as np
import pandas as pd

from calibration.pooled import summaries, validate
from calibration.pooled.fit import fit_all
from calibration.pooled.simulated import simulated
from tailgate.membership.pooled.laws import SHIPPED, Table

ROWS = summaries.load()


def test_the_shipped_laws_are_the_fit_to_the_summaries():
    shipped, fitted = msgspec.json.decode(SHIPPED.read_bytes(), type=Table), fit_all(ROWS)
    for pool, by_pairs in fitted.items():
        for pairs, fields in by_pairs.items():
            for stored, field in zip(shipped[pool][pairs], fields, strict=True):
                np.testing.assert_allclose(stored, field, atol=1e-3)


def test_the_stored_summaries_are_what_the_code_reads_today():
    rows = pd.DataFrame(summaries.summarise(simulated(1), "cross_entropy")).select_dtypes(float)
    stored = ROWS.loc[ROWS["setup"] == "simulated-1", rows.columns]
    assert np.mean(np.abs(rows.to_numpy() - stored.to_numpy()) < 0.01) > 0.99


def test_the_interval_holds_on_unseen_data_sets_and_kinds_of_model():
    cases = validate.cases(validate.held_out(ROWS.query("fpr == 0.001 and pairs > 1 and not members_only")))
    widest = {"4 references": 4.5, "8 references": 2.8, "16 references": 2, "the climb": 4.5, "8, people": 20}
    for name, ratio in widest.items():
        rows = cases[name]
        assert rows["truth"].between(rows["lower"], rows["upper"]).mean() >= 0.93, name
        assert (rows["upper"] / rows["lower"]).median() < ratio, name
    assert cases["the climb, overfit boosting"].query("upper <= 0.05 < truth").empty


def test_a_climb_stops_at_the_first_rung_that_decides():
    pairs = [1, 2, 4, 8, 16, 32]
    rows = pd.DataFrame({"setup": np.repeat(["a", "b", "c"], 6), "draw": 0, "pairs": pairs * 3})
    rows["decided"] = [True, False, True, False, True, True] + [False] * 12
    rows["undecidable"] = rows["setup"] == "c"
    assert dict(validate.climbed(rows)[["setup", "pairs"]].to_numpy()) == {"a": 4, "b": 32, "c": 4}
