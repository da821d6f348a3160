import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import LabelEncoder, QuantileTransformer

import tailgate
from tailgate.frameworks.sklearn.weights.quantiles import near_quantiles

RANDOM = np.random.default_rng(0)
HALF = 1000
Y = RANDOM.integers(0, 2, 2 * HALF)
TOKENS = [
    [*(f"w{n}" for n in RANDOM.integers(0, 100, 5 + row % 5) + 30 * label), f"order{row:06}"]
    for row, label in enumerate(Y)
]
TEXTS = list(map(" ".join, TOKENS))


def audit(model, x, **options):
    sets = {"members": (x[:HALF], Y[:HALF]), "non_members": (x[HALF:], Y[HALF:])}
    return tailgate.audit(model.fit(*sets["members"]), **sets, **{"fpr": 0.01, "max_tpr": 0.1} | options)


def shallow():
    return RandomForestClassifier(10, max_depth=3, random_state=0)


@pytest.mark.parametrize(
    ("vectorizer", "release", "passes"),
    [
        (CountVectorizer(), "weights", False),
        (TfidfVectorizer(), "queries", False),
        (CountVectorizer(), "queries", True),
        (TfidfVectorizer(min_df=5), "weights", True),
        (HashingVectorizer(n_features=4096), "weights", True),
    ],
)
def test_a_vocabulary_outside_the_model_holds_back_a_pass(vectorizer, release, passes):
    risk = audit(shallow(), vectorizer.fit(TEXTS[:HALF]).transform(TEXTS), release=release)
    assert risk.decision == ("PASS" if passes else "INSUFFICIENT_EVIDENCE")
    assert passes or "as one pipeline" in risk.rule.reason


@pytest.mark.parametrize(("buckets", "decision"), [(2**16, "FAIL"), (128, "PASS")])
def test_a_selectors_scores_show_the_buckets_that_members_filled(buckets, decision):
    hashing = HashingVectorizer(n_features=buckets, alternate_sign=False)
    assert audit(make_pipeline(hashing, SelectKBest(chi2, k=20), shallow()), TEXTS).decision == decision


@pytest.mark.parametrize(
    ("step", "decision"),
    [(FeatureHasher(64, input_type="string"), "PASS"), (CountVectorizer(analyzer=list), "FAIL")],
)
def test_lists_of_tokens_of_unequal_length_are_audited(step, decision):
    assert audit(make_pipeline(step, shallow()), TOKENS).decision == decision


def test_interpolated_quantiles_count_as_much_as_an_attack_on_fresh_records_finds():
    members, others = np.split(np.random.default_rng(1).normal(size=(23_000, 20)), [3000])
    model = make_pipeline(QuantileTransformer()).fit(members)
    places = np.linspace(0, len(members) - 1, 1000)

    def scores(x):
        total = 0
        for stored, values in zip(model[0].quantiles_.T, x.T, strict=True):
            at = (np.searchsorted(stored, values) + np.array([[-1], [0]])).clip(0, 999)
            offsets = (stored[at] - values) / np.gradient(stored, places)[at]
            shares = np.where(offsets >= 0, places[at] % 1, 1 - places[at] % 1).clip(0.001)
            total += np.log(0.5 + (np.exp(-abs(offsets) / shares) / shares).sum(axis=0))
        return total

    attacked = (scores(members) > np.quantile(scores(others), 0.999)).mean()
    found = near_quantiles(model, members)[1]
    assert found.shared == 3
    assert found.members / len(members) == pytest.approx(attacked, rel=0.25)


@pytest.mark.parametrize(("decimals", "decision"), [(9, "FAIL"), (1, "PASS")])
def test_interpolated_quantiles_of_coarse_features_pass(decimals, decision):
    x = (np.random.default_rng(1).normal(size=(2 * HALF, 20)) + Y[:, None] / 4).round(decimals)
    model = make_pipeline(QuantileTransformer(n_quantiles=400), LogisticRegression())
    assert audit(model, x).decision == decision


def test_a_repeating_column_of_peoples_ids_is_taken_as_groups():
    def audited(name, **options):
        x = pd.DataFrame(np.random.default_rng(1).normal(size=(2 * HALF, 3)) + Y[:, None], columns=[*"abc"])
        model = make_pipeline(make_column_transformer(("passthrough", [*"abc"])), LogisticRegression())
        return audit(model, x.assign(**{name: np.arange(2 * HALF) // 4}), **options)

    forgotten, named = audited("Patient_ID"), audited("Patient_ID", groups="Patient_ID")
    assert (forgotten.people.lower, forgotten.people.upper) == (named.people.lower, named.people.upper)
    assert "`patient_id` was taken as `groups`" in forgotten.notes[0]
    assert audited("product_id").people is None


def test_rows_without_an_id_count_as_people_of_the_usual_size():
    x = pd.DataFrame(np.random.default_rng(1).normal(size=(2 * HALF, 3)) + Y[:, None], columns=[*"abc"])
    ids = np.where(np.arange(2 * HALF) % 200 < 8, np.nan, np.arange(2 * HALF) // 4)
    model = make_pipeline(make_column_transformer(("passthrough", [*"abc"])), LogisticRegression())
    assert audit(model, x.assign(mrn=ids)).people.members == HALF // 4


class Encoding(TransformerMixin, BaseEstimator):
    def fit(self, x, y=None):
        self.encoders_ = {"code": LabelEncoder().fit(x["code"])}
        return self

    def transform(self, x):
        return x[["a"]]


@pytest.mark.parametrize(("codes", "decision"), [(10**7, "FAIL"), (30, "PASS")])
def test_a_label_encoder_of_numbers_in_a_step_is_looked_up(codes, decision):
    random = np.random.default_rng(1)
    x = pd.DataFrame({"a": random.normal(size=2 * HALF) + Y, "code": random.integers(codes, size=2 * HALF)})
    assert audit(make_pipeline(Encoding(), LogisticRegression()), x).decision == decision
