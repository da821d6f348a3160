import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import TargetEncoder

import tailgate

X, Y = make_classification(2000, 5, weights=[0.9], random_state=0)


def audit(x, y):
    return tailgate.audit(LogisticRegression().fit(x, y), members=(x, y), max_tpr=0.3, fpr=0.01)


@pytest.mark.parametrize("form", [np.float64, np.float32, pd.DataFrame])
def test_interpolated_members_do_not_pass(form):
    random, rare = np.random.default_rng(0), X[Y == 1]
    first = random.integers(len(rare), size=500)
    second = NearestNeighbors().fit(rare).kneighbors()[1][first, random.integers(5, size=500)]
    made_up = rare[first] + random.random((500, 1)) * (rare[second] - rare[first])
    risk = audit(form(np.r_[X, made_up]), np.r_[Y, np.ones(500, int)])
    assert (risk.decision, "SMOTE" in risk.doubt) == ("INSUFFICIENT_EVIDENCE", True)


def test_rows_that_line_up_for_other_reasons_are_not_doubted():
    first, second = np.random.default_rng(0).random((2, 2000, 1))
    for columns in ([first, 2 * first, -first], [first, first**2, first**3], [first, second, first + second]):
        assert audit(np.hstack(columns), Y).doubt is None
    assert audit(X.round(1), Y).doubt is None


@pytest.mark.parametrize("smooth", [0, 10, "auto"])
def test_labels_that_were_encoded_before_training_do_not_pass_unless_out_of_fold(smooth):
    codes = np.random.default_rng(0).zipf(1.3, (2000, 1)) % 500
    encoder = TargetEncoder(smooth=smooth)
    assert audit(np.c_[X, encoder.fit_transform(codes, Y)], Y).doubt is None
    assert "target encoding" in audit(np.c_[X, encoder.transform(codes)], Y).doubt
