import copy

import pandas as pd
import pytest
import torch
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from typer.testing import CliRunner

import tailgate
from tailgate.auditing.subject import model_digests
from tailgate.cli import app
from tailgate.frameworks.torch.weights.digests import weights_digest
from tailgate.runtime.importing import import_object
from tests.views.samples import decided

CANDIDATE = """
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

x, y = make_classification(600, random_state=0)

def load(depth=3):
    model = DecisionTreeClassifier(max_depth=depth, random_state=0).fit(x[:300], y[:300])
    return model, (x[:300], y[:300]), (x[300:], y[300:])

def deeper():
    return load(4)
"""


def test_a_report_belongs_to_its_own_model_and_no_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "verified.py").write_text(CANDIDATE)
    model, members, non_members = import_object("verified:load", tmp_path)()
    tailgate.Report.of(tailgate.audit(model, members=members, non_members=non_members)).save("report.json")
    for function, code, words in (("load", 0, "about this model"), ("deeper", 1, "about another model")):
        result = CliRunner().invoke(app, ["verify", "report.json", f"verified:{function}"])
        assert (result.exit_code, words in result.stdout) == (code, True)


def test_a_report_from_losses_belongs_to_no_model(tmp_path):
    decided("PASS").save(path := tmp_path / "report.json")
    with pytest.raises(tailgate.InputError, match="names no model"):
        CliRunner().invoke(app, ["verify", str(path), "model"], catch_exceptions=False)


class Scaled(torch.nn.Module):
    def __init__(self, activation=torch.nn.ReLU, scale=1.0, shift=0.0, heat=1.0, kept=0.0, dropout=0.1):
        super().__init__()
        torch.manual_seed(0)
        self.layers = torch.nn.Sequential(torch.nn.Linear(4, 2), activation(), torch.nn.Dropout(dropout))
        self.scale, self.heat, self.kept = [torch.tensor(scale)], heat, torch.tensor(kept)
        self.register_buffer("shift", torch.tensor(shift), persistent=False)
        self.last, self.seen, self.by_size = None, [], {}

    def forward(self, x):
        return self.features(x) / self.heat

    def features(self, x):
        self.last = self.layers(x * self.scale[0] + self.shift)
        self.seen.append(x)
        size = len(x)
        self.by_size[size] = x
        return self.last


@pytest.mark.parametrize(
    ("options", "same"),
    [
        ({}, True),
        ({"dropout": 0.0}, True),
        ({"activation": torch.nn.Tanh}, False),
        *(({name: 2.0}, False) for name in ("scale", "shift", "heat", "kept")),
    ],
)
def test_a_module_s_digest_covers_its_attributes_but_not_its_caches(options, same):
    model, x = Scaled(), torch.randn(400, 4)
    members, non_members = ((own, (own[:, 0] > 0).long()) for own in x.split(200))
    judged = tailgate.audit(model, members=members, non_members=non_members).subject.model
    assert (judged in model_digests(Scaled(**options))) == same
    assert weights_digest(model) in model_digests(Scaled())  # as earlier releases stored it


def test_a_pipeline_with_a_frames_own_columns_keeps_its_digest_when_saved():
    x = pd.DataFrame({"a": [1.0, 2, 3, 4], "b": [0.0, 1, 1, 0]})

    def fitted(columns):
        scaler = make_column_transformer((StandardScaler(), columns))
        return make_pipeline(scaler, LogisticRegression()).fit(x, [0, 0, 1, 1])

    model = fitted(x.columns)
    assert model_digests(model) == model_digests(copy.deepcopy(model)) != model_digests(fitted(x.columns[:1]))
