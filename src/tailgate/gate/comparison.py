"""Reports side by side: a ranking of several, and what changed between two."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, get_args

from msgspec import Struct

from tailgate.errors import InputError
from tailgate.gate.checks import Check
from tailgate.gate.decisions import Decision, severity
from tailgate.gate.intervals import clopper_pearson
from tailgate.gate.metric import MEASURED_TPR, MEMBERSHIP_TPR, Metric
from tailgate.gate.report import Report
from tailgate.gate.risk import Risk
from tailgate.gate.rule_changes import RuleChange, rule_changes

# From worst to best.
Outcome = Literal["worse", "perhaps worse", "not comparable", "no clear change", "better", "new"]

_DECISIONS: dict[Outcome, Decision] = {
    "worse": "FAIL",
    "perhaps worse": "INSUFFICIENT_EVIDENCE",
    "not comparable": "INSUFFICIENT_EVIDENCE",
}


class Entry(Struct, frozen=True, kw_only=True):
    """One of the reports. `source` says where its membership risk comes from."""

    name: str
    decision: Decision | None
    confidence: float
    fpr: float | None
    source: str | None


class Place(Struct, frozen=True, kw_only=True):
    """A report's place by one metric, safest first. `behind` is true when it is clearly worse than the first.

    A report that cannot be ranked has a `reason` instead of a `rank`.
    """

    report: str
    rank: int | None = None
    metric: Metric | None
    behind: bool = False
    reason: str | None = None


class Change(Struct, frozen=True, kw_only=True):
    """One metric in two runs. `difference` is the later less the earlier."""

    metric: str
    before: Metric | None
    after: Metric | None
    difference: Metric | None = None
    outcome: Outcome
    reason: str | None = None


class Comparison(Struct, frozen=True, kw_only=True):
    """`changes`, `rules`, `notes` and `decision` (is the later free of regressions?) need two reports."""

    format: int = 1
    decision: Decision | None = None
    reports: list[Entry]
    rankings: dict[str, list[Place]]
    changes: list[Change] = []
    rules: list[RuleChange] = []
    notes: list[str] = []


def compare(reports: Sequence[tuple[str, Report]]) -> Comparison:
    """Rank named reports by each metric. Of two, the first is the earlier run.

    >>> from tailgate.gate.metric import pass_rate
    >>> runs = [(f"run {n}", Report(metrics={"clean": pass_rate(cases=400, failures=n)})) for n in (0, 20)]
    >>> compare(runs).changes[0].outcome
    'worse'
    """
    if len(reports) < 2:
        raise InputError(f"a comparison needs at least 2 reports, but got {len(reports)}.")
    names = list(dict.fromkeys(name for _, report in reports for name in report.metrics))
    if not names:
        raise InputError("these reports hold no metric to compare. Give reports that `--json` wrote.")
    entries = [
        Entry(name=name, decision=r.decision, confidence=r.confidence, fpr=r.fpr, source=_source(r))
        for name, r in reports
    ]
    rankings = {name: _ranking(name, reports) for name in names}
    if len(reports) > 2:
        return Comparison(reports=entries, rankings=rankings)
    (_, before), (_, after) = reports
    changes = [_change(name, before, after) for name in names]
    rules = list(rule_changes(before, after))
    decisions = [_DECISIONS.get(change.outcome, "PASS") for change in changes]
    return Comparison(
        decision=max([*decisions, *(rule.decision for rule in rules)], key=severity),
        reports=entries,
        rankings=rankings,
        changes=changes,
        rules=rules,
        notes=list(_notes(before, after)),
    )


def difference(before: Metric, after: Metric) -> Metric:
    """Subtract `before` from `after`. The two intervals' arms add in squares (Newcombe's method).

    >>> difference(Metric(estimate=1, lower=0, upper=4), Metric(estimate=9, lower=5, upper=9)).lower
    3.0
    """
    old, new = before.estimate, after.estimate
    if old is None or new is None:
        return Metric(estimate=None, lower=None, upper=None)

    def bound(sign: int, old_end: float | None, new_end: float | None) -> float | None:
        if old_end is None or new_end is None:
            return None
        return new - old + sign * math.hypot(old_end - old, new_end - new)

    return Metric(
        estimate=new - old,
        lower=bound(-1, before.upper, after.lower),
        upper=bound(1, before.lower, after.upper),
    )


def _as_risk(metric: Metric) -> Metric:
    """Turn a metric so that higher is worse: a pass rate becomes a failure rate."""
    if metric.cases is None:
        return metric
    estimate, lower, upper = (
        None if x is None else 1 - x for x in (metric.estimate, metric.upper, metric.lower)
    )
    return Metric(estimate=estimate, lower=lower, upper=upper)


def _above(high: float | None, low: float | None) -> bool:
    return high is not None and low is not None and high > low


def _rose(before: Metric, after: Metric) -> bool:
    """Whether the whole interval of the change lies above 0."""
    return _above(difference(before, after).lower, 0)


def _source(report: Report) -> str | None:
    risk = report.membership
    if risk and risk.basis == "predicted":
        return f"calibration {risk.calibration}, method {risk.method}, family {risk.family or 'not given'}"
    return f"measured with {report.attacked.references:,} reference models" if report.attacked else None


def _terms(name: str, report: Report) -> str:
    """What must be the same in two reports for a metric to mean the same."""
    fpr = report.fpr if name in (MEMBERSHIP_TPR, MEASURED_TPR) else None
    return f"confidence {report.confidence:g}" + ("" if fpr is None else f" and FPR {fpr:g}")


def _ranking(name: str, reports: Sequence[tuple[str, Report]]) -> list[Place]:
    held = [(label, report.metrics.get(name), _terms(name, report)) for label, report in reports]
    usual = Counter(terms for _, metric, terms in held if metric).most_common(1)[0][0]
    ranked, unranked = [], []
    for label, metric, terms in held:
        if metric is None or metric.estimate is None or _as_risk(metric).upper is None:
            unranked.append(Place(report=label, metric=metric, reason="not measured"))
        elif metric.doubt or metric.violation:
            unranked.append(Place(report=label, metric=metric, reason=metric.violation or metric.doubt))
        elif terms != usual:
            unranked.append(Place(report=label, metric=metric, reason=f"taken at {terms}, not {usual}"))
        else:
            ranked.append((label, metric, _as_risk(metric)))
    # The worse end is what a rule judges, and it keeps thin evidence from coming first.
    ranked.sort(key=lambda item: (item[2].upper, item[2].estimate))
    places: list[Place] = []
    ends = [(risk.upper, risk.estimate) for _, _, risk in ranked]
    for (label, metric, risk), end in zip(ranked, ends, strict=True):
        behind = _rose(ranked[0][2], risk)
        places.append(Place(report=label, rank=ends.index(end) + 1, metric=metric, behind=behind))
    return places + unranked


def _change(name: str, earlier: Report, later: Report) -> Change:
    before, after = earlier.metrics.get(name), later.metrics.get(name)
    outcome: Outcome = "not comparable"
    reason = moved = None
    if before is None:
        outcome = "new"
    elif after is None:
        reason = "The later run no longer measures it."
    elif (old := _terms(name, earlier)) != (new := _terms(name, later)):
        reason = f"It was taken at {old}, and now at {new}. Make both runs alike."
    else:
        moved = difference(before, after)
        signs = [_by_findings(name, earlier, later), _outcome(name, before, after), _by_parts(before, after)]
        signs.append(_by_reach(name, earlier, later))
        signs += [_by_losses(earlier, later), _by_release(earlier, later)] if name == MEMBERSHIP_TPR else []
        outcome, reason = min(filter(None, signs), key=lambda sign: get_args(Outcome).index(sign[0]))
    return Change(metric=name, before=before, after=after, difference=moved, outcome=outcome, reason=reason)


def _outcome(name: str, before: Metric, after: Metric) -> tuple[Outcome, str | None]:
    old, new = _as_risk(before), _as_risk(after)
    rise = difference(old, new)
    if _rose(old, new) or (after.violation and not before.violation):
        return "worse", after.violation
    if after.doubt and name != MEASURED_TPR:  # weak attacks are always in doubt, yet show a rise
        return "not comparable", after.doubt
    if 5 * (after.cases or 0) < 4 * (before.cases or 0):
        return "not comparable", f"Its cases fell from {before.cases:,} to {after.cases or 0:,}."
    if _above(0, rise.upper):
        return "better", None
    if rise.lower is None or rise.upper is None:
        return "not comparable", "A run gives it no interval, or only half of one."
    if _above(new.estimate, old.upper):
        return "perhaps worse", "The later estimate lies outside the earlier interval."
    if new.upper == 1 and _above(1, old.upper):
        return "perhaps worse", "The later run cannot rule out the worst."
    if (after.errors or 0) > (before.errors or 0):
        return "perhaps worse", "More cases could not be checked than before."
    return "no clear change", None


def _by_parts(before: Metric, after: Metric) -> tuple[Outcome, str] | None:
    for name, part in after.parts.items():
        if name in before.parts and _rose(before.parts[name], part):
            return "worse", f"The risk clearly rose for {name}."
    for name, part in before.parts.items():
        if name not in after.parts and _above(part.estimate, before.upper):
            return "not comparable", f"The later run no longer measures {name}, which was more exposed."
    return None


def _by_findings(name: str, earlier: Report, later: Report) -> tuple[Outcome, str] | None:
    """A finding that is new for its case is a regression, whatever became of the pass rate."""
    (old, old_counts), (new, new_counts) = _findings(name, earlier), _findings(name, later)
    # A report lists only its first findings, so the earlier one may have had those that it does not list.
    added = (new - old).total() if old.total() == old_counts.total() else 0
    if added := max(added, (new_counts - old_counts).total()):
        return "worse", f"Findings that are new for their case: {added:,}."
    if new - old or new.total() < new_counts.total():
        return "perhaps worse", "There are too many findings to list, so some may be new."
    if added := (_with_accepted(name, later) - _with_accepted(name, earlier)).total():
        return "perhaps worse", f"New findings that a baseline accepts: {added:,}."
    return None


def _with_accepted(name: str, report: Report) -> Counter[str]:
    """Count a check's findings by kind, with those that its baseline accepts."""
    entries = (entry for check in report.checks if check.criterion == name for entry in check.accepted)
    accepted = (entry.kind for entry in entries for _ in range(entry.count))
    return Counter(kind.casefold() for kind in (*_findings(name, report)[1].elements(), *accepted))


def _by_reach(name: str, earlier: Report, later: Report) -> tuple[Outcome, str] | None:
    """A run that looks for less cannot show that the rest got no worse."""
    old, new = (next((c for c in run.checks if c.criterion == name), None) for run in (earlier, later))
    how = ", and ".join(_weakened(old, new)) if old and new else ""
    return ("not comparable", f"The later run {how}.") if how else None


def _weakened(before: Check, after: Check) -> Iterator[str]:
    if after.sought and (gone := [kind for kind in before.sought if kind not in after.sought]):
        yield f"no longer looks for {', '.join(gone)}"
    if not ((old := before.reach) and (new := after.reach)):
        return
    if set(new.allowed) - set(old.allowed):
        yield "has new entries in `allow`"
    if old.cases and new.cases and new.cases[0] > old.cases[0] and new.cases[1] < old.cases[1]:
        yield "gives more of its cases an `expected.allow`"
    if new.allows_echo and not old.allows_echo:
        yield "has `echo: allow`"
    if new.min_length > old.min_length:
        yield f"raises `min_length` from {old.min_length:,} to {new.min_length:,}"
    if new.protected < old.protected:
        yield f"protects less text: {new.protected:,} characters, down from {old.protected:,}"


def _findings(name: str, report: Report) -> tuple[Counter[object], Counter[str]]:
    """Count a check's listed findings by case and kind, and all its findings by kind."""
    for check in report.checks:
        if check.criterion == name:
            several = len(report.inputs) > 1  # a single scanned file may have been renamed
            listed = ((f.case or f.line, f.kind, f.file if several else None) for f in check.findings)
            return Counter(listed), Counter(check.counts)
    return Counter(), Counter()


def _by_release(earlier: Report, later: Report) -> tuple[Outcome, str] | None:
    if [run.subject and run.subject.release for run in (earlier, later)] == ["weights", "queries"]:
        return "not comparable", "The earlier run judged the model's file, and the later only its answers."
    return None


def _by_losses(earlier: Report, later: Report) -> tuple[Outcome, str] | None:
    """Predictions from one calibration share most of their error, so their losses show a rise sooner."""
    old, new = earlier.membership, later.membership
    if not (old and new and old.basis == new.basis == "predicted" and new.tpr > old.tpr):
        return None
    if not _rose(_loss_auc(old), _loss_auc(new)):
        return None
    reason = (
        f"The losses clearly tell members apart better: LOSS AUC {old.loss_auc:.3f} to {new.loss_auc:.3f}."
    )
    return "worse" if _source(earlier) == _source(later) else "perhaps worse", reason


def _loss_auc(risk: Risk) -> Metric:
    """An AUC varies at most as much as a rate over the smaller set."""
    records = min(risk.members, risk.non_members)
    lower, upper = clopper_pearson(round((risk.loss_auc or 0) * records), records, risk.confidence)
    return Metric(estimate=risk.loss_auc, lower=lower, upper=upper)


def _notes(before: Report, after: Report) -> Iterator[str]:
    old, new = _source(before), _source(after)
    if old and new and old != new:
        yield f"The evidence on membership differs. Before: {old}. After: {new}."
    versions = {check.criterion: check.version for check in before.checks}
    for check in after.checks:
        if versions.get(check.criterion, check.version) != check.version:
            yield f"The settings or the version of {check.criterion} differ, so it may look for other things."
    known = {(c.criterion, e.case, e.kind): e for c in before.checks for e in c.accepted}
    for check in after.checks:
        pairs = ((known.get((check.criterion, e.case, e.kind)), e) for e in check.accepted)
        if added := sum(not was or now.count > was.count or now.until > was.until for was, now in pairs):
            yield f"New or extended baseline entries that accept findings of {check.criterion}: {added:,}."
    waivers = {rule.id: rule.waiver for rule in before.rules}
    for rule in after.rules:
        if rule.waiver and rule.waiver != waivers.get(rule.id):
            yield f"The rule {rule.id} has a new or changed waiver, until {rule.waiver.until}."
    for gap in after.not_checked:
        if gap not in before.not_checked:
            yield f"Newly not checked: {gap}"
