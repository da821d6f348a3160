"""Where intervals and thresholds lie along the page's gauges, in per cent of a gauge's width."""

import math
from collections.abc import Sequence

from msgspec import Struct

from tailgate.gate.metric import Metric
from tailgate.views.document import Ruling
from tailgate.views.wording import interval, number


class Bar(Struct, frozen=True):
    """An interval. An `open` one has no upper bound, and runs off the end."""

    left: float
    right: float
    estimate: float | None
    open: bool


class Gauge(Struct, frozen=True):
    """A rule's interval against its threshold. `bar` is None when there is no interval."""

    bar: Bar | None
    reading: str
    threshold: float
    limit: str
    allows_less: bool


class Scale(Struct, frozen=True):
    """The intervals of a table's rows, between two labelled ends."""

    low: str
    high: str
    bars: list[Bar | None]


def gauge(ruling: Ruling) -> Gauge | None:
    """Return a rule's gauge: in failed cases for `max_failures`, and of the worst part past the limit."""
    rule, metric, whose = ruling.rule, ruling.metric, ""
    if metric is None or metric.violation or (metric.doubt and rule.decision != "FAIL"):
        return None  # the interval did not decide
    for name, part in metric.parts.items() if rule.scope == "all" else ():
        if (part.estimate or 0) > max(metric.estimate or 0, rule.threshold or 0):
            metric, whose = part, f"{name[:16]}: "
    if rule.threshold is None:
        failures, errors = metric.failures or 0, metric.errors or 0
        threshold = (rule.max_failures or 0) + 0.5
        limit = f"{rule.max_failures or 0:,} allowed"
        reading = f"{failures:,} failed" + (f", {errors:,} not checked" if errors else "")
        counted = Metric(estimate=failures, lower=failures, upper=failures + errors)
        high = max(threshold * 2, (failures + errors) * 1.15)
        low = -high / 10
        bar = _bar(counted, low, high) if metric.cases else None
    else:
        threshold, limit = rule.threshold, f"{rule.direction}imum {rule.threshold:.15g}"
        reading = f"{whose}{number(metric.estimate)} ({interval(metric)})"
        low, high = _span([metric], threshold)
        bar = _bar(metric, low, high) if metric.cases != 0 else None
    place = _place(threshold, low, high)
    return Gauge(bar, reading if bar else "no evidence", place, limit, allows_less=rule.direction != "min")


def scale(metrics: Sequence[Metric | None]) -> Scale:
    """Several intervals on one scale."""
    low, high = _span([metric for metric in metrics if metric])
    return Scale(number(low), number(high), [_bar(m, low, high) if m else None for m in metrics])


def _span(metrics: Sequence[Metric], *others: float) -> tuple[float, float]:
    """A scale with room around the values. Pass rates crowd up to 1, and risks start from 0."""
    values = [*others, *(x for m in metrics for x in (m.lower, m.estimate, m.upper) if x is not None)]
    if all(metric.cases is not None for metric in metrics):
        return max(0, 1 - _round_up(1 - min(values, default=0))), 1
    highest = max(values, default=0)
    return 0, _round_up(highest) if highest > 1 else min(1, _round_up(highest))


def _round_up(value: float) -> float:
    """A round number a little above `value`."""
    if value <= 0:
        return 1
    unit = 10.0 ** math.floor(math.log10(value))
    return next(step * unit for step in (1.5, 2, 3, 4, 5, 6, 8, 10, 15) if step * unit >= value * 1.1)


def _bar(metric: Metric, low: float, high: float) -> Bar | None:
    if metric.lower is None:
        return None
    return Bar(
        left=_place(metric.lower, low, high),
        right=_place(high if metric.upper is None else metric.upper, low, high),
        estimate=None if metric.estimate is None else _place(metric.estimate, low, high),
        open=metric.upper is None,
    )


def _place(value: float, low: float, high: float) -> float:
    return round(min(100, max(0, 100 * (value - low) / (high - low))), 2)
