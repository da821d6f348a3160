import pytest
from typer.testing import CliRunner

import tailgate
from tailgate.cli import app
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
