import json
import math

import pytest

from tailgate import InputError, Report
from tailgate.gate.metric import Metric


def test_json_is_strict_and_keeps_names():
    report = Report(name="BaNaNa", metrics={"Infinity": Metric(estimate=math.nan, lower=0, upper=math.inf)})
    parsed = json.loads(report.to_json(), parse_constant=pytest.fail)
    assert parsed["name"] == "BaNaNa"
    assert parsed["metrics"]["Infinity"]["estimate"] is parsed["metrics"]["Infinity"]["upper"] is None


def test_a_name_that_is_not_unicode_is_still_saved(tmp_path):
    Report(name="caf\udce9", metrics={"a": Metric(estimate=0, lower=0, upper=1)}).save(
        tmp_path / "report.json"
    )
    assert Report.load(tmp_path / "report.json").name == "caf?"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 99}', "Upgrade"),
        ('{"format": 1}', "not a Tailgate report"),
        ("[" * 100_000, "not a Tailgate report"),
    ],
    ids=["later", "other", "deep"],
)
def test_what_is_no_report_is_refused(tmp_path, text, message):
    (tmp_path / "report.json").write_text(text)
    with pytest.raises(InputError, match=message):
        Report.load(tmp_path / "report.json")
