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

_MOST_CASES = 100_000_000
_MOST_WAIVED_ERRORS = 0.1  # With a larger share of errors, the run is broken.
_CASES_REMEDY = "Remove what the findings show from the system's data or filter its outputs, then run again."
_RISK_REMEDY = "Train with more regularisation, fewer epochs or more records, then measure again."


class RuleResult(Struct, frozen=True, kw_only=True):
    """What one rule decided, and why."""

    id: str
    decision: Decision
    reason: str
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
    direction, threshold = rule.limit or (None, None)
    decision, reason = _decide(rule, metric, confidence)
    if rule.scope == "overall":
        reason = f"Only the average is limited (`scope: overall`), not classes, slices or people. {reason}"
    if decision == "FAIL":
        reason += f" {metric.remedy or (_RISK_REMEDY if metric.cases is None else _CASES_REMEDY)}"
    if decision == "INSUFFICIENT_EVIDENCE" and (waiver := rule.waiver):
        if (today or datetime.date.today()) > waiver.until:
            reason = f"Its waiver ended on {waiver.until}. {reason}"
        elif obstacle := _obstacle_to_waiver(rule, metric):
            reason = f"Its waiver covers too little evidence, not {obstacle}. {reason}"
        else:
            decision = "WAIVED"
            reason += f" Waived by {waiver.by} until {waiver.until}: {waiver.reason}"
    return RuleResult(
        id=rule.id,
        decision=decision,
        reason=reason,
        metric=rule.metric,
        direction=direction,
        threshold=threshold,
        max_failures=rule.max_failures,
        waiver=rule.waiver,
        scope=rule.scope,
    )


def overall(results: Iterable[RuleResult]) -> Decision | None:
    """The worst decision; None without rules."""
    return max((result.decision for result in results), key=get_args(Decision).index, default=None)


def _decide(rule: Rule, metric: Metric, confidence: float) -> tuple[Decision, str]:
    """The decision before any waiver. Whatever can fail the rule comes before whatever leaves it open."""
    if metric.violation:
        return "FAIL", metric.violation
    if rule.limit:
        decision, reason = _by_bounds(metric, *rule.limit, confidence)
    else:
        decision, reason = _by_failures(metric, rule.max_failures or 0)
    if decision == "FAIL":
        return decision, reason
    if shown := _parts_past_limit(rule, metric, "lower"):
        return "FAIL", f"The risk is shown to be above {shown}."
    if metric.doubt:
        return "INSUFFICIENT_EVIDENCE", metric.doubt
    if decision == "PASS" and (suspected := _parts_past_limit(rule, metric, "estimate")):
        return "INSUFFICIENT_EVIDENCE", f"The average passes, but the risk looks above {suspected}. " + (
            metric.next_step or "More reference models, or more such records, would settle it."
        )
    return decision, reason


def _parts_past_limit(rule: Rule, metric: Metric, figure: Literal["lower", "estimate"]) -> str | None:
    """Words for the limit and the worst three parts whose `figure` is above it; None if there are none."""
    if rule.scope == "overall" or not rule.limit or rule.limit[0] == "min":
        return None
    limit = rule.limit[1]
    past = [(name, part) for name, part in metric.parts.items() if (getattr(part, figure) or 0) > limit]
    past.sort(key=lambda item: getattr(item[1], figure), reverse=True)
    named = [f"{name} ({_shown(part.lower, limit)} to {_shown(part.upper, limit)})" for name, part in past]
    rest = f" and {len(named) - 3:,} more" if len(named) > 3 else ""
    return f"the maximum of {limit:g} for {', '.join(named[:3])}{rest}" if named else None


def _obstacle_to_waiver(rule: Rule, metric: Metric) -> str | None:
    """What is wrong with the evidence, other than that there is too little of it."""
    errors = metric.errors or 0
    if metric.doubt or metric.estimate is None or errors > _MOST_WAIVED_ERRORS * (metric.cases or 0):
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


def _by_bounds(
    metric: Metric, direction: Direction, threshold: float, confidence: float
) -> tuple[Decision, str]:
    if metric.cases == 0:
        return "INSUFFICIENT_EVIDENCE", _nothing_checked(metric)
    limit = f"the {'minimum' if direction == 'min' else 'maximum'} of {threshold:g}"
    interval = f"The interval, {_shown(metric.lower, threshold)} to {_shown(metric.upper, threshold)},"
    decision = _settled(metric, direction, threshold)
    if decision == "PASS":
        return decision, f"{interval} stays within {limit}."
    if decision == "FAIL":
        return decision, f"{interval} lies wholly {'below' if direction == 'min' else 'above'} {limit}."
    step = metric.next_step or "Measure again with more records or more reference models."
    if metric.lower is None and metric.upper is None:
        return "INSUFFICIENT_EVIDENCE", f"The evidence gives no interval. {step}"
    if metric.cases:
        step = _more_cases(metric, direction, threshold, confidence)
    return "INSUFFICIENT_EVIDENCE", f"{interval} includes {limit}. {step}"


def _by_failures(metric: Metric, allowed: int) -> tuple[Decision, str]:
    cases, failures, errors = metric.cases or 0, metric.failures or 0, metric.errors or 0
    counted = f"{failures:,} of {cases:,} cases failed, and the rule allows {allowed:,}."
    if failures > allowed:
        return "FAIL", counted
    if cases == errors == 0:
        return "INSUFFICIENT_EVIDENCE", _nothing_checked(metric)
    if failures + errors > allowed or errors == cases:
        return "INSUFFICIENT_EVIDENCE", f"{counted} {_fix_errors(errors)}"
    return "PASS", counted


def _nothing_checked(metric: Metric) -> str:
    return f"Nothing was checked. {metric.next_step or 'Give cases whose outputs are not empty.'}"


def _fix_errors(errors: int) -> str:
    return f"{errors:,} could not be checked: fix the errors and run again."


def _more_cases(metric: Metric, direction: Direction, threshold: float, confidence: float) -> str:
    """How many more cases would settle the rule, if they failed at the rate seen so far."""
    cases, failures, errors = metric.cases or 0, metric.failures or 0, metric.errors or 0
    if errors:
        return _fix_errors(errors)

    def outcome(more: int) -> Decision | None:
        expected = round(failures * (cases + more) / cases)
        grown = pass_rate(cases=cases + more, failures=expected, confidence=confidence)
        return _settled(grown, direction, threshold)

    more = bisect.bisect_left(range(_MOST_CASES), True, key=lambda more: outcome(more) is not None)
    if more == _MOST_CASES:
        return "No practical number of cases would settle this threshold: move it, or use `max_failures`."
    if not failures:
        return f"{more:,} more clean cases would settle it."
    return f"About {more:,} more cases that fail as often would settle it, as {outcome(more)}."


def _shown(bound: float | None, threshold: float) -> str:
    """A bound with just enough digits to show which side of the threshold it is on."""
    if bound is None:
        return "unbounded"
    texts = (f"{bound:.{digits}g}" for digits in range(3, 18))
    side = (bound > threshold, bound < threshold, bound < 1)
    return next(t for t in texts if (float(t) > threshold, float(t) < threshold, float(t) < 1) == side)
