"""Judging metrics by rules."""

import bisect
import datetime
from collections.abc import Iterable
from typing import Literal, get_args

from msgspec import Struct

from tailgate.gate.metric import Metric, pass_rate
from tailgate.gate.policy import Direction, Rule, Scope, Waiver

# From best to worst.
Decision = Literal["PASS", "WAIVED", "INSUFFICIENT_EVIDENCE", "FAIL"]
severity = get_args(Decision).index
EXIT_CODES = {None: 0, "PASS": 0, "WAIVED": 0, "FAIL": 1, "INSUFFICIENT_EVIDENCE": 3}

_AS_WRITTEN = ("id", "metric", "max_failures", "waiver", "scope")
_OVERALL = "Only the average is limited (`scope: overall`), not classes, slices or people."
_MOST_CASES = 100_000_000
_MOST_WAIVED_ERRORS = 0.1  # With a larger share of errors, the run is broken.
_MAX_ON_PASS_RATE = "A maximum on a pass rate passes a system that always leaks. Write `min`, and run again."
_CASES_REMEDY = "Keep the leaked data out of the system's reach or filter its outputs, then run again."
_RISK_REMEDY = "Train with more regularisation, fewer epochs or more records, then measure again."


class RuleResult(Struct, frozen=True, kw_only=True):
    """What one rule decided, and why. Short of a pass, `reason` includes `next_step`: what to do about it."""

    id: str
    decision: Decision
    reason: str
    next_step: str | None = None
    metric: str
    direction: Direction | None = None
    threshold: float | None = None
    max_failures: int | None = None
    waiver: Waiver | None = None
    scope: Scope = "all"


def judge(
    rule: Rule, metric: Metric, *, confidence: float = 0.95, today: datetime.date | None = None
) -> RuleResult:
    """Compare a metric's bounds with a rule.

    >>> judge(Rule(id="no-pii", metric="clean", min=0.99), pass_rate(cases=368, failures=0)).decision
    'PASS'
    """
    decision, why, step = _decide(rule, metric, confidence)
    sentences = [_OVERALL if rule.scope == "overall" else None, why, step]
    if decision == "INSUFFICIENT_EVIDENCE" and (waiver := rule.waiver):
        if (today or datetime.date.today()) > waiver.until:
            sentences.insert(0, f"Its waiver ended on {waiver.until}.")
        elif obstacle := _obstacle_to_waiver(rule, metric):
            sentences.insert(0, f"Its waiver covers too little evidence, not {obstacle}.")
        else:
            decision = "WAIVED"
            sentences.append(f"Waived by {waiver.by} until {waiver.until}: {waiver.reason}")
    direction, threshold = rule.limit or (None, None)
    written = {name: getattr(rule, name) for name in _AS_WRITTEN}
    reason = " ".join(filter(None, sentences))
    return RuleResult(
        decision=decision, reason=reason, next_step=step, direction=direction, threshold=threshold, **written
    )


def judge_again(result: RuleResult, metric: Metric, *, confidence: float) -> RuleResult:
    """Judge the rule behind a stored `result` as of today. Its decision can only get worse."""
    written = {name: getattr(result, name) for name in (*_AS_WRITTEN, "direction", "threshold")}
    again = judge(Rule(**written), metric, confidence=confidence)
    is_worse = severity(again.decision) > severity(result.decision)
    return again if is_worse or again.decision == result.decision == "WAIVED" else result


def overall(results: Iterable[RuleResult]) -> Decision | None:
    """Return the worst decision; None without rules."""
    return max((result.decision for result in results), key=severity, default=None)


def _decide(rule: Rule, metric: Metric, confidence: float) -> tuple[Decision, str | None, str | None]:
    """Return the decision before any waiver, why, and what to do. A failure stands whatever the doubts."""
    remedy = metric.remedy or (_RISK_REMEDY if metric.cases is None else _CASES_REMEDY)
    decision, why = (
        _by_bounds(metric, *rule.limit) if rule.limit else _by_failures(metric, rule.max_failures or 0)
    )
    if metric.violation or decision == "FAIL":
        return "FAIL", metric.violation or why, remedy
    if shown := _parts_past_limit(rule, metric, "lower"):
        return "FAIL", f"The risk is shown to be above {shown}.", remedy
    if metric.doubt:
        return "INSUFFICIENT_EVIDENCE", None, metric.doubt
    if metric.cases is not None and rule.limit and rule.limit[0] == "max":  # in a report of format 1
        return "INSUFFICIENT_EVIDENCE", None, _MAX_ON_PASS_RATE
    if decision == "PASS":
        if suspected := _parts_past_limit(rule, metric, "estimate"):
            why = f"The average passes, but the risk looks above {suspected}."
        elif doubted := _doubted_part(rule, metric):
            return "INSUFFICIENT_EVIDENCE", f"The average passes, but not {doubted[0]}.", doubted[1].doubt
        else:
            return "PASS", why, None
    return "INSUFFICIENT_EVIDENCE", why, _more_evidence(rule, metric, confidence)


def _parts_past_limit(rule: Rule, metric: Metric, figure: Literal["lower", "estimate"]) -> str | None:
    """Name the limit and the worst three parts whose `figure` is above it; None if there are none."""
    if rule.scope == "overall" or not rule.limit or rule.limit[0] == "min":
        return None
    limit = rule.limit[1]
    past = [(name, part) for name, part in metric.parts.items() if (getattr(part, figure) or 0) > limit]
    past.sort(key=lambda item: getattr(item[1], figure), reverse=True)
    named = [f"{name} ({_shown(part.lower, limit)} to {_shown(part.upper, limit)})" for name, part in past]
    rest = f" and {len(named) - 3:,} more" if len(named) > 3 else ""
    return f"the maximum of {limit:g} for {', '.join(named[:3])}{rest}" if named else None


def _doubted_part(rule: Rule, metric: Metric) -> tuple[str, Metric] | None:
    """Return a part whose estimate cannot be relied on, and whose interval reaches past the limit."""
    if rule.scope == "overall" or not rule.limit:
        return None
    doubted = ((name, part) for name, part in metric.parts.items() if part.doubt)
    return next(((name, part) for name, part in doubted if (part.upper or 1) > rule.limit[1]), None)


def _obstacle_to_waiver(rule: Rule, metric: Metric) -> str | None:
    """Say what is wrong with the evidence, other than that there is too little of it."""
    errors = metric.errors or 0
    if not metric.worked or errors > _MOST_WAIVED_ERRORS * (metric.cases or 0):
        return "a test that did not work"
    exact = Metric(estimate=metric.estimate, lower=metric.estimate, upper=metric.estimate)
    if (rule.limit and _settled(exact, *rule.limit) != "PASS") or _parts_past_limit(rule, metric, "estimate"):
        return "an estimate that is past the limit"
    return None


def _settled(metric: Metric, direction: Direction, threshold: float) -> Decision | None:
    lower, upper = metric.lower, metric.upper
    if direction == "min":
        passes, fails = lower is not None and lower >= threshold, upper is not None and upper < threshold
    else:
        passes, fails = upper is not None and upper <= threshold, lower is not None and lower > threshold
    return "PASS" if passes else "FAIL" if fails else None


def _by_bounds(metric: Metric, direction: Direction, threshold: float) -> tuple[Decision | None, str]:
    if metric.cases == 0:
        return None, "Nothing was checked."
    if metric.lower is None and metric.upper is None:
        return None, "The evidence gives no interval."
    decision = _settled(metric, direction, threshold)
    side = "below" if direction == "min" else "above"
    relation = {"PASS": "stays within", "FAIL": f"lies wholly {side}", None: "includes"}[decision]
    interval = f"{_shown(metric.lower, threshold)} to {_shown(metric.upper, threshold)}"
    return decision, f"The interval, {interval}, {relation} the {direction}imum of {threshold:g}."


def _by_failures(metric: Metric, allowed: int) -> tuple[Decision | None, str]:
    cases, failures, errors = metric.cases or 0, metric.failures or 0, metric.errors or 0
    counted = f"{failures:,} of {cases:,} cases failed, and the rule allows {allowed:,}."
    if failures > allowed:
        return "FAIL", counted
    passes = failures + errors <= allowed and errors < cases
    return "PASS" if passes else None, counted if cases else "Nothing was checked."


def _more_evidence(rule: Rule, metric: Metric, confidence: float) -> str:
    """Say what would settle a rule. For a pass rate, that is more cases that fail at the rate seen so far."""
    cases, failures, limit = metric.cases, metric.failures or 0, rule.limit
    if metric.errors:
        return f"{metric.errors:,} could not be checked: fix the errors and run again."
    if cases is None:
        return metric.next_step or "Measure again with more records or more reference models."
    if not cases or not limit:
        return metric.next_step or "Give cases whose outputs are not empty."

    def outcome(more: int) -> Decision | None:
        expected = round(failures * (cases + more) / cases)
        grown = pass_rate(cases=cases + more, failures=expected, confidence=confidence)
        return _settled(grown, *limit)

    more = bisect.bisect_left(range(_MOST_CASES), True, key=lambda more: outcome(more) is not None)
    if more == _MOST_CASES:
        return "No practical number of cases would settle this threshold: move it, or use `max_failures`."
    if not failures:
        return f"{more:,} more clean cases would settle it."
    return f"About {more:,} more cases that fail as often would settle it, as {outcome(more)}."


def _shown(bound: float | None, threshold: float) -> str:
    """Write a bound with just enough digits to show which side of the threshold it is on."""
    if bound is None:
        return "unbounded"
    texts = (f"{bound:.{digits}g}" for digits in range(3, 18))
    side = (bound > threshold, bound < threshold, bound < 1)
    return next(t for t in texts if (float(t) > threshold, float(t) < threshold, float(t) < 1) == side)
