"""Classes, slices and people in columns that the user did not name.

A limit holds for them too, but their values may be personal data. So they are judged in silence, and a
column is mentioned only if one of its groups is past the limit by more than chance explains.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from tailgate.auditing.climb.parts import Part
from tailgate.auditing.climb.predicted import FEWEST_IN_PART, PartScores, Predictor
from tailgate.auditing.evidence import Evidence, Question
from tailgate.gate.metric import EXTRACTION, Metric
from tailgate.gate.risk import Risk
from tailgate.membership.estimator.features import Features
from tailgate.membership.estimator.statistics import LossStatistics
from tailgate.membership.estimator.widths import normal_errors
from tailgate.membership.losses import Floats, Ints

Measure = Callable[[Sequence[Part]], dict[str, Metric]]

_MOST_VALUES = 1000
_FEWEST_FOR_TAILS = 100  # records on each side; with fewer, a tail's error is far from Gaussian
_CHANCE = 0.002  # that any group of an honest table stands out

_OVERALL = "To limit the average alone, set `scope: overall`."
_SLICE = (
    "To see which value it is, give the column as `slice_by` (`--slice-by`). If the column comes from the "
    f"model's answers, leave it out of the file. {_OVERALL}"
)
_GROUPS = (
    "The column's values repeat within one set alone, as people's ids do. Give it as `groups` (`--groups`), "
    f"or leave it out of the file if they are no people. {_OVERALL}"
)
_SHARED = (
    "Some have records among both the members and the non-members, which hides the risk. Split the data by "
    f"person and train again, or leave the column out of the file if they are no people. {_OVERALL}"
)


def with_unnamed(risk: Risk, evidence: Evidence, question: Question, measure: Measure | None) -> Risk:
    """Return `risk` with a part for each unused column that hides a group past a limit. None can FAIL it.

    `measure` gives the risks of parts from the reference models, if there are any.
    """
    rules = (rule for rule in question.rules if rule.scope == "all" and rule.metric != EXTRACTION)
    limits = [rule.limit[1] for rule in rules if rule.limit and risk.upper <= rule.limit[1]]
    if not (limits and evidence.unused):
        return risk
    members, predictor = evidence.sizes[0], Predictor(evidence, question, risk.fpr)
    parts: list[Part] = []
    people, found = [], {}
    for column in evidence.unused:
        codes, whose = column.codes(), f"the people in `{column.shown}`"
        parts += _groups(f"one value of `{column.shown}`", codes)
        inside, outside = (
            np.bincount(side, minlength=codes.max() + 1) for side in np.split(codes, [members])
        )
        if evidence.people is not None or inside.max() < 2 or not column.may_be_ids:
            continue
        if not (inside * outside).any():
            people.append((whose, predictor.scores_of_people(codes)))
        elif column.names_people:
            found[whose] = Metric(estimate=None, lower=0.0, upper=1.0, doubt=_SHARED)
    if measure and parts:
        measured = measure(parts)
        own = ((part.key, measured[part.name]) for part in parts if part.name in measured)
        slices = [(name, tpr.estimate or 0) for name, tpr in own if (tpr.lower or 0) > risk.tpr]
    else:
        scores = ((part.key, predictor.scores_of(part)) for part in parts)
        slices = list(_standing_out(risk, evidence, predictor, scores, len(parts)))
    step = None
    for tprs, fix in (
        (_standing_out(risk, evidence, predictor, people, len(people)), _GROUPS),
        (slices, _SLICE),
    ):
        for name, tpr in sorted(tprs):  # a column's highest comes last
            if tpr > min(limits):
                found[name], step = Metric(estimate=tpr, lower=0.0, upper=1.0), fix
    return replace(risk, parts=risk.parts | found, next_step=step or risk.next_step)


def _groups(key: str, codes: Ints) -> Iterator[Part]:
    """A part for each value that is common enough to judge. Its name is never shown."""
    counts = np.bincount(codes)
    common = np.flatnonzero(counts >= 2 * FEWEST_IN_PART) if len(counts) > 1 else counts[:0]
    if 0 < len(common) <= _MOST_VALUES:
        order, ends = np.argsort(codes, kind="stable"), counts.cumsum()
        yield from (Part(key, f"{key} {at}", order[ends[at] - counts[at] : ends[at]]) for at in common)


def _standing_out(
    risk: Risk,
    evidence: Evidence,
    predictor: Predictor,
    groups: Iterable[tuple[str, PartScores | None]],
    among: int,
) -> Iterator[tuple[str, float]]:
    """The predicted TPR of each group whose members stand out clearly more than all the members do."""
    if not (among and evidence.sizes[1]):
        return
    everyone, confidence = _ranked(evidence.losses), 1 - _CHANCE / among
    usual = Features.of_ranks(everyone).tails
    for name, scores in groups:
        if scores:
            losses = _ranked(scores[0])
            excess = [(losses.roc.auc - everyone.roc.auc) / losses.roc.auc_error]
            if min(losses.sizes) >= _FEWEST_FOR_TAILS:
                tails = zip(Features.of_ranks(losses).tails, usual, strict=True)
                excess += [(own.size - whole.size) / own.error for own, whole in tails]
            if (
                max(excess) > normal_errors(confidence)
                or losses.roc.point(risk.fpr, confidence).lower > risk.upper
            ):
                yield name, predictor.tpr(*scores)


def _ranked(losses: Sequence[Floats]) -> LossStatistics:
    return LossStatistics(members=losses[0], non_members=losses[1], loss="other")
