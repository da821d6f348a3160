"""The gate as an assertion, for a test suite."""

import warnings

from tailgate.errors import InputError
from tailgate.gate.policy import Policy
from tailgate.gate.report import Report
from tailgate.gate.risk import Risk
from tailgate.views.printable import printable
from tailgate.views.sections.presentable import presentable
from tailgate.views.sections.report import report_document
from tailgate.views.terminal import to_text
from tailgate.views.wording import label


def assert_passes(result: Report | Risk, *, max_tpr: float | None = None) -> None:
    """Raise `AssertionError`, with the whole report, unless every rule passes or is waived.

    Insufficient evidence does not pass, and neither does a report without rules. A waiver gives a warning.

    Args:
        result: A report from `tailgate.run`, or a risk from `tailgate.estimate` or `tailgate.audit`.
        max_tpr: For a risk, the limit that its whole interval must stay within; by default, its audit's.

    >>> from tailgate.gate.metric import pass_rate
    >>> from tailgate.gate.policy import Rule
    >>> report = Report(metrics={"clean": pass_rate(cases=400, failures=0)})
    >>> assert_passes(report.judged(Policy(rules=[Rule(id="no-pii", metric="clean", min=0.99)])))
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    report = presentable(_judged(result, max_tpr))
    document = report_document(report)
    verdict = printable(f"{label(report.decision)}: {document.summary}")
    if report.decision == "WAIVED":
        warnings.warn(verdict, stacklevel=2)
    elif report.decision != "PASS":
        raise AssertionError(f"{verdict}\n\n{to_text(document)}")


def _judged(result: Report | Risk, max_tpr: float | None) -> Report:
    if isinstance(result, Report) and max_tpr is None:
        return result
    if isinstance(result, Risk) and max_tpr is None and result.rule:
        return Report.of(result)
    if isinstance(result, Risk) and max_tpr is not None:
        if result.fpr_loosened:
            raise InputError(
                f"a limit is a TPR at an FPR of 0.001, but the records were too few for it, so this risk is "
                f"at {result.fpr:g}. Give more records, or choose the FPR with `fpr={result.fpr:g}`."
            )
        scope = result.rule.scope if result.rule else "all"
        return Report.of(result).judged(Policy.with_max_tpr(max_tpr, result.confidence, scope))
    raise InputError(
        "assert_passes takes a Report, which has its own rules, or a Risk with `max_tpr=`, "
        f"but got a {type(result).__name__} {'without' if max_tpr is None else 'with'} `max_tpr`."
    )
