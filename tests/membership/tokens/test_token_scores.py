import numpy as np
import pandas as pd
import pytest

from tailgate.errors import InputError
from tailgate.membership.tokens.scores import TokenScores

RAGGED = [[1.0, 3.0], [0.5], [2.0, 4.0, 0.0]]
PADDED = [[1.0, 3.0, np.nan], [None, 0.5, np.nan], [2.0, 4.0, 0.0]]


@pytest.mark.parametrize(
    "records", [RAGGED, PADDED, np.array(PADDED, float), pd.Series(RAGGED, [7, 8, 9]), pd.DataFrame(PADDED)]
)
def test_token_losses_are_read_as_users_hold_them(records):
    scores = TokenScores.from_losses(records, "members")
    assert scores.lengths.tolist() == [2, 1, 3]
    assert scores.losses.tolist() == [2.0, 0.5, 2.0]


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([], "an array of token losses"),
        ([1.0, 2.0], "an array of token losses"),
        ([[1.0], []], "index 1 has no token losses"),
        ([[1.0], [1.0, np.nan, 1.0]], "index 1 has NaN between"),
        ([[1.0], [1.0], [-2.0]], "index 2 has a negative"),
        ([["a"]], "must be numbers"),
    ],
)
def test_bad_token_losses_are_refused(records, message):
    with pytest.raises(InputError, match=f"members: .*{message}"):
        TokenScores.from_losses(records, "members")


def test_selecting_and_joining_keep_each_record_whole():
    scores = TokenScores(np.array([2, 1, 3]), -np.arange(6.0), np.arange(6) % 2 == 0)
    joined = TokenScores.concatenate([scores.select([2, 0]), scores.select([False, True, False])])
    assert joined.lengths.tolist() == [3, 2, 1]
    assert joined.log_probability.tolist() == [-3, -4, -5, 0, -1, -2]
    assert joined.likeliest.tolist() == [False, True, False, True, False, True]
    assert TokenScores.concatenate([scores, TokenScores.from_losses(RAGGED, "")]).likeliest is None
