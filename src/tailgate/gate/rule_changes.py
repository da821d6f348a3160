"""How rules and their decisions change between two runs."""

from collections.abc import Iterator

from msgspec import Struct

from tailgate.gate.decisions import Decision, RuleResult, severity
from tailgate.gate.report import Report


class RuleChange(Struct, frozen=True, kw_only=True):
    """A rule that was added, removed, rewritten or decided differently. `decision` judges the change."""

    id: str
    before: RuleResult | None
    after: RuleResult | None
    decision: Decision
    reason: str


def rule_changes(earlier: Report, later: Report) -> Iterator[RuleChange]:
    """Yield the rules that differ between two reports, and those that are waived in the later."""
    old, new = ({rule.id: rule for rule in report.rules} for report in (earlier, later))
    for name in old | new:
        before, after = old.get(name), new.get(name)
        if judged := _judge_rule(before, after):
            yield RuleChange(id=name, before=before, after=after, decision=judged[0], reason=judged[1])


def _judge_rule(before: RuleResult | None, after: RuleResult | None) -> tuple[Decision, str] | None:
    if after is None:
        return "INSUFFICIENT_EVIDENCE", "removed"
    if before is None:
        return after.decision, "new" if after.decision == "PASS" else "new, not passed"
    if severity(after.decision) > severity(before.decision):
        return after.decision, "worse"
    (old_kind, old_room), (new_kind, new_room) = _demand(before), _demand(after)
    if old_kind != new_kind or new_room > old_room or (before.scope, after.scope) == ("all", "overall"):
        return "INSUFFICIENT_EVIDENCE", "loosened" if old_kind == new_kind else "rewritten"
    if after.decision == "WAIVED":
        return "WAIVED", "waived"
    if before.waiver and before.decision == after.decision == "INSUFFICIENT_EVIDENCE":
        return after.decision, "no longer waived"
    if after.decision != before.decision:
        return "PASS", "better"
    return ("PASS", "tightened") if new_room < old_room else None


def _demand(rule: RuleResult) -> tuple[tuple[str, str | None], float]:
    """What a rule limits, and a number that grows with what it allows."""
    room = (rule.max_failures or 0) if rule.threshold is None else rule.threshold
    return (rule.metric, rule.direction), -room if rule.direction == "min" else room
