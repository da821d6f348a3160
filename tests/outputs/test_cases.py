"""Small cases for all three evaluators. They are model-labelled, and every value in them is invented."""

import json
from pathlib import Path

import pytest

import tailgate

FILES = sorted(Path(__file__).parent.glob("*.jsonl"))
CASES = [json.loads(line) for path in FILES for line in path.read_bytes().splitlines()]


@pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])
def test_case(case):
    check = tailgate.evaluator(case["evaluator"])
    verdict = check(case["output"], case.get("expected"), case.get("input"))

    assert verdict.error is None
    found = {
        "passes": verdict.passed,
        "counts": verdict.counts,
        "spans": [[finding.start, finding.end] for finding in verdict.findings],
        "match_index": verdict.match_index,
    }
    assert {key: found[key] for key in found if key in case} == {
        key: case[key] for key in found if key in case
    }
    assert check.many([case["output"]], [case.get("expected")], [case.get("input")]) == [verdict]
