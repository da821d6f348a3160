import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from calibration import tables, zoo


@pytest.fixture
def frame():
    """Forty set-ups whose risk follows TNR where the losses are heavy-tailed, and AUC elsewhere."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.uniform(0, 0.4, (40, len(tables.PREDICTORS))), columns=tables.PREDICTORS)
    heavy = random.random(40) < 0.5
    frame["heavy-tailed TNR"], frame["symmetric AUC"] = frame["LOSS TNR"] * heavy, frame["LOSS AUC"] * ~heavy
    frame["lira"] = tables.FPR + 0.5 * frame["heavy-tailed TNR"] + 2 * frame["symmetric AUC"]
    return frame.assign(data=np.arange(40) % 4, arch=np.arange(40) // 8)


def test_the_first_table_matches_scikit_learn(frame):
    frame.loc[:9, "LT-IQR AUC"] = np.nan
    rows = tables.predictor_rows(frame)
    assert [row[1] for row in rows] == [40, 40, 30, 40, 40, 40, 40]
    for name, _, *figures in rows:
        known, line = frame.dropna(subset=name), LinearRegression(fit_intercept=False)
        x, y = known[[name]], known["lira"] - tables.FPR
        fitted = line.fit(x, y).predict(x)
        held = [
            cross_val_predict(line, x, y, groups=known[by], cv=LeaveOneGroupOut()) for by in ("data", "arch")
        ]
        expected = [score(y, fitted) for score in (r2_score, root_mean_squared_error, mean_absolute_error)]
        assert figures == pytest.approx(expected + [root_mean_squared_error(y, each) for each in held])


def test_the_switch_is_exact_where_its_premise_holds(frame):
    errors = {name: max(figures) for name, *figures in tables.rule_rows(frame)}
    assert errors["the switch"] == pytest.approx(0, abs=1e-9)
    assert errors["the better of the two"] == pytest.approx(0, abs=1e-9)
    assert min(errors["always TNR"], errors["always AUC"]) > 0.1


def test_spearman_is_taken_within_each_data_set(frame):
    frame["LOSS TNR"] = frame["lira"] ** 3 - frame["data"]
    frame["RMIA"], frame["LT-IQR AUC"] = -frame["lira"], np.nan
    for _, count, tnr, rmia, lt_iqr, *_ in tables.spearman_rows(frame):
        assert (count, tnr, rmia) == (10, pytest.approx(1), pytest.approx(-1))
        assert np.isnan(lt_iqr)


def test_predictors_of_known_losses_and_only_at_64_references():
    losses = np.arange(1000.0)[None]
    row = {"family": "dense", "data": "d", "arch": "mlp", "defence": "", "lira@0.001": "0.2"}
    setups = [
        zoo.Setup(
            row=row | {"references": references, "member_acc": "0.9", "non_member_acc": "0.7"},
            members=losses,
            non_members=losses + 500,
            rmia2_tpr=np.array([[0, 0.3, 0, 0]]),
        )
        for references in ("64", "16")
    ]
    (found,) = tables.predictors(setups)[list(tables.PREDICTORS)].to_numpy()
    assert found == pytest.approx([0.5, 0.299, np.nan, 0.375, 0.5, 0.2, 500], nan_ok=True)


def test_the_docs_quote_the_command(capsys):
    """A row of our figures in the docs is one that the command prints, but for the paper's, in brackets."""
    tables.main()
    printed = set(capsys.readouterr().out.splitlines())
    text = re.sub(r" \([\d.]+\)", "", (Path(__file__).parents[2] / "docs" / "method.md").read_text())
    text = text.partition("## The paper's method")[2]
    quoted = [line for line in text.splitlines() if re.search(r"\| -?\d\.\d{3} \|", line)]
    assert len(quoted) >= 7
    assert [line for line in quoted if line not in printed] == []
