"""Rules as users write them."""

import datetime
import math
from collections import Counter
from collections.abc import Collection
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from tailgate.errors import InputError, unknown
from tailgate.gate.metric import CANARY_EXPOSURE, EXTRACTION, MEASURED_TPR, MEMBERSHIP_TPR

Direction = Literal["min", "max"]
Scope = Literal["all", "overall"]
Text = Annotated[str, Meta(min_length=1)]

_RISKS = (MEMBERSHIP_TPR, MEASURED_TPR, EXTRACTION, CANARY_EXPOSURE)


class Waiver(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Lets insufficient evidence through until the end of the day `until`. It never covers a failure."""

    by: Text
    reason: Text
    until: datetime.date


class Rule(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """A limit on one metric: `direction` with `threshold`, or `min`, or `max`, or `max_failures`."""

    id: Text
    metric: str
    direction: Direction | None = None
    threshold: float | None = None
    min: float | None = None
    max: float | None = None
    max_failures: Annotated[int, Meta(ge=0)] | None = None
    waiver: Waiver | None = None
    scope: Scope = "all"

    def __post_init__(self) -> None:
        given = sum(limit is not None for limit in (self.threshold, self.min, self.max, self.max_failures))
        if given != 1 or (self.direction is None) != (self.threshold is None):
            self._refuse("give exactly one of `min`, `max`, `max_failures`, or `direction` with `threshold`")
        direction, threshold = self.limit or (None, 0)
        if self.metric in _RISKS and direction != "max":
            self._refuse(f"{self.metric} is a risk, so it takes an upper limit: write `max:`")
        if self.scope not in get_args(Scope):
            self._refuse(f"`scope` is `all` or `overall`, but it is {self.scope!r}")
        if self.scope != "all" and self.metric not in (MEMBERSHIP_TPR, MEASURED_TPR):
            self._refuse(f"`scope` is only for {MEMBERSHIP_TPR} and {MEASURED_TPR}: remove it")
        if self.metric == CANARY_EXPOSURE:
            if not 0 <= threshold < math.inf:
                self._refuse(f"the threshold is a number of bits, 0 or more, but it is {threshold}")
        elif not 0 <= threshold <= 1:
            self._refuse(f"the threshold is a share from 0 to 1 (0.05 for 5%), but it is {threshold}")

    def _refuse(self, fix: str) -> None:
        raise InputError(f"rule {self.id!r}: {fix}.")

    @property
    def limit(self) -> tuple[Direction, float] | None:
        """The direction and threshold in whichever form they were written; None for `max_failures`."""
        if self.min is not None:
            return "min", self.min
        if self.max is not None:
            return "max", self.max
        if self.direction is not None and self.threshold is not None:
            return self.direction, self.threshold
        return None


class Policy(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The rules of a release, and the confidence of the intervals that they are judged on."""

    rules: list[Rule] = []
    confidence: Annotated[float, Meta(ge=0.5, lt=1)] = 0.95

    def __post_init__(self) -> None:
        for name, uses in Counter(rule.id for rule in self.rules).items():
            if uses > 1:
                raise InputError(f"{uses} rules have the id {name!r}. Give each its own.")

    @classmethod
    def with_max_tpr(cls, limit: float | None, confidence: float = 0.95, scope: Scope = "all") -> "Policy":
        """The policy of `--max-tpr`: one limit on `membership_tpr`, or no rule for None."""
        rules = [] if limit is None else [Rule(id="max-tpr", metric=MEMBERSHIP_TPR, max=limit, scope=scope)]
        return cls(rules=rules, confidence=confidence)

    def check_metrics(self, available: Collection[str]) -> None:
        """Refuse a rule on a metric that is not among `available`, and an upper limit on a pass rate."""
        for rule in self.rules:
            if rule.metric not in available:
                raise InputError(f"rule {rule.id!r}: {unknown('metric', rule.metric, available)}")
            direction, threshold = rule.limit or (None, 0)
            if direction == "max" and rule.metric not in _RISKS:
                least = max(threshold, 1 - threshold)
                meant = "max_failures: 0" if least == 1 else f"min: {least:.12g}"
                raise InputError(
                    f"rule {rule.id!r}: {rule.metric} is the share of cases that pass, so `max` would pass"
                    f" a system that always leaks. To allow leaks in at most {(1 - least) * 100:.9g}% of"
                    f" cases, write `{meant}`."
                )
