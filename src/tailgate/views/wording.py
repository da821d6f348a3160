"""Numbers and names as every view words them."""

import math
import re
from collections.abc import Sequence

from tailgate.gate.metric import Metric

MOST_ROWS = 20
# Splits a sentence into prose and `code` by turns. Code holds nothing that a Markdown table would act on.
split_code = re.compile(r"(?<!`)`([^`|\\<>]+)`(?!`)").split


def number(value: float | None) -> str:
    """Three significant digits, and more where a share would round up to 1.

    >>> [number(value) for value in (0.02714, 0.99982, 0.00001, 1234.5, None)]
    ['0.0271', '0.9998', '0.00001', '1,234', 'undefined']
    """
    if value is None or math.isnan(value):
        return "undefined"
    if not 1e-9 < abs(value) < 1e9:
        return f"{value + 0.0:.3g}"
    places = 2 - math.floor(math.log10(abs(value)))
    if 0.99 < value < 1:
        places = max(4, -math.floor(math.log10(1 - value)))
    return f"{value:,.{places}f}".rstrip("0").rstrip(".") if places > 0 else f"{value:,.0f}"


def interval(metric: Metric) -> str:
    """Both bounds, or that there are none."""
    if metric.lower is None:
        return "none" if metric.upper is None else f"{number(metric.upper)} or less"
    return f"{number(metric.lower)} {'or more' if metric.upper is None else f'to {number(metric.upper)}'}"


def interval_name(confidence: float | None) -> str:
    """Such as `95% interval`."""
    return f"{confidence * 100:g}% interval" if confidence else "Interval"


def counted(count: int, noun: str) -> str:
    """Such as `1 rule` and `1,200 cases`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 5) -> str:
    """Names in a sentence.

    >>> listed(["a", "b", "c"]), listed(["a", "b", "c"], most=1)
    ('a, b and c', 'a and 2 more')
    """
    *first, last = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most else names
    return f"{', '.join(first)} and {last}" if first else last


def crowd(fpr: float) -> int:
    """The round number of records among which `fpr` is at least one false alarm."""
    return int(10 ** max(3, math.ceil(-math.log10(fpr) - 1e-9))) if fpr > 0 else 1000


def among(share: float | None, fpr: float) -> str:
    """A share as a count of `crowd(fpr)` records, with a decimal where a whole one would mislead."""
    if share is None:
        return number(None)
    count = share * crowd(fpr)
    return f"{count:,.0f}" if count >= 9.95 else f"{count:.2g}"


def label(decision: str | None) -> str:
    """A decision as it is shown."""
    return decision.replace("_", " ") if decision else "NO DECISION"
