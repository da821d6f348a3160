"""A metric: the estimate and bounds that every measurement ends as."""

from msgspec import Struct

from tailgate.gate.intervals import clopper_pearson

MEMBERSHIP_TPR = "membership_tpr"
MEASURED_TPR = "measured_tpr"
EXTRACTION = "extraction"
CANARY_EXPOSURE = "canary_exposure"


class Metric(Struct, frozen=True, kw_only=True):
    """An estimate with its bounds. None is undefined, and no rule is decided on an undefined bound.

    Attributes:
        cases, failures, errors: Set for a pass rate alone.
        next_step: A sentence that says which evidence would narrow the bounds.
        remedy: A sentence that says what to change in the model or system if a rule fails.
        control: A sentence that says what shows that the test reached its subject.
        doubt: Why the bounds cannot be trusted to pass a rule, with the fix. They can still fail one.
        violation: Why every rule on this metric fails, whatever its bounds.
        smallest_leak: The lowest true risk, in the metric's units, that this test would have shown.
        parts: The same metric for each class, each slice and for people. A limit holds for these too.
    """

    estimate: float | None
    lower: float | None
    upper: float | None
    cases: int | None = None
    failures: int | None = None
    errors: int | None = None
    next_step: str | None = None
    remedy: str | None = None
    control: str | None = None
    doubt: str | None = None
    violation: str | None = None
    smallest_leak: float | None = None
    parts: dict[str, "Metric"] = {}

    @property
    def worked(self) -> bool:
        """Whether the test gave an estimate that is not in doubt."""
        return self.estimate is not None and not self.doubt


def pass_rate(*, cases: int, failures: int, errors: int = 0, confidence: float = 0.95) -> Metric:
    """The share of `cases` that passed. An error fails for the lower bound and passes for the upper.

    >>> round(pass_rate(cases=400, failures=0).lower, 5)
    0.99082
    """
    passed = cases - failures - errors
    return Metric(
        estimate=passed / (passed + failures) if passed + failures else None,
        lower=clopper_pearson(passed, cases, confidence)[0],
        upper=clopper_pearson(passed + errors, cases, confidence)[1],
        cases=cases,
        failures=failures,
        errors=errors,
    )
