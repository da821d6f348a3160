"""Membership risk and measured attacks, in words."""

import itertools
from collections.abc import Iterator, Sequence

from tailgate.gate.measurement import AttackResult, Curve, Measurement
from tailgate.gate.metric import MEMBERSHIP_TPR, Metric
from tailgate.gate.risk import Risk
from tailgate.views.document import Block, Climb, Curves, Figure, Notes, Paragraph, Section, Table
from tailgate.views.wording import MOST_ROWS, among, counted, crowd, interval, interval_name, number

_PRIMER = (
    "A membership attack takes one record and guesses whether the model was trained on it. That alone can "
    "disclose something: a place in a cancer study's data implies a diagnosis. An attack is judged by the "
    "share of training records (members) that it identifies, its true-positive rate or TPR, while it "
    "accuses almost none of the records that were held out (non-members), its false-positive rate or FPR."
)
_BASES = {
    "predicted": "The strongest attacks need the model to be trained again, so their result is predicted "
    "here, from a calibration: other models on which they were really run.",
    "measured": "It was measured here with reference models: copies trained the same way on other samples.",
}
_MARKS_CAPTION = (
    "Each mark stands for a thousandth of the training set, and for no record in particular. "
    "Rings reach to the upper end of the interval."
)
_ZOO_CAPTION = (
    "The zoo is a collection of small models whose risk was measured with the strongest attacks. "
    "Each dot is one of them, and the band is this model's interval."
)
_ATTACK_PRIMER = (
    "These attacks were really run. The strongest, such as LiRA and RMIA, compare the model with reference "
    "models: copies trained the same way on other samples, which show how each record looks when it is left "
    "out. AUC is the chance that a member is ranked above a non-member, where 0.5 is a coin toss."
)


def risk_sentence(risk: Risk) -> str:
    """Put the risk in one sentence, never without its interval and its source."""
    tpr = risk.metrics()[MEMBERSHIP_TPR]
    if tpr.estimate is None:
        return "No conclusion: members and non-members differ by more than membership."
    source = f"calibration {risk.calibration}"
    if risk.basis == "measured" and risk.measurement:
        source = counted(risk.measurement.references, "reference model")
    meaning = _identified(tpr, fpr=risk.fpr, confidence=risk.confidence, source=source)
    return f"{risk.basis.capitalize()}: {meaning}"


def exposed_parts(risk: Risk) -> list[tuple[str, int | None, Metric]]:
    """Return the name, number of members and TPR of each class, each slice and people, worst first."""
    own = risk.slices | ({"people": risk.people} if risk.people else {})
    sizes = {name: part.members for name, part in own.items()}
    tprs = risk.parts or {name: part.metrics()[MEMBERSHIP_TPR] for name, part in own.items()}
    parts = [(name, sizes.get(name) or sizes.get(name.partition(" ")[2]), tpr) for name, tpr in tprs.items()]
    return sorted(parts, key=lambda part: -(part[2].estimate or 0))


def risk_blocks(risk: Risk, limits: Sequence[float]) -> Iterator[Block]:
    """Say what the estimate means, for whom, and what it rests on. `limits` are those of its rules."""
    tpr = risk.metrics()[MEMBERSHIP_TPR]
    yield Paragraph(risk_sentence(risk), "finding")
    yield Paragraph(
        f"Guessing would identify {among(risk.fpr, risk.fpr)} of {crowd(risk.fpr):,}. The evidence is from "
        f"{counted(risk.members, 'member')} and {counted(risk.non_members, 'non-member')}."
    )
    if not risk.familiar and risk.basis == "predicted":
        yield Paragraph("These losses are unlike any in the calibration, so the interval is wide.")
    if sampled := risk.extraction:
        yield Paragraph(
            f"Extraction: given the start of a member, sampling gives its continuation with a chance of "
            f"{number(sampled.estimate)} ({interval_name(risk.confidence)}: {interval(sampled)})."
        )
    yield Paragraph(f"{_PRIMER} {_BASES[risk.basis]}", "primer")
    if (parts := exposed_parts(risk)) and tpr.estimate is not None:
        rows = [([name, f"{size:,}" if size else ""], part) for name, size, part in parts[:MOST_ROWS]]
        note = f"These are the most exposed of {len(parts):,}. " if len(parts) > MOST_ROWS else ""
        if risk.parts:
            note += "Each is taken at its own FPR, and its interval is widened because there are several."
        rows.insert(0, (["all records", f"{risk.members:,}"], tpr))
        yield Table.of_metrics(["Who", "Members", "TPR"], rows, risk.confidence, note.strip())
    yield from _figures(risk, tpr, limits)
    if risk.notes:
        yield Notes(risk.notes)


def _figures(risk: Risk, tpr: Metric, limits: Sequence[float]) -> Iterator[Figure]:
    predicted = tpr if risk.basis == "predicted" and tpr.estimate is not None else None
    if tpr.estimate is not None:
        yield Figure("Records that an attacker could identify", _MARKS_CAPTION, tpr)
    if risk.measurement and len(rungs := risk.measurement.rungs) > 1:
        steps = (f"{number(r.lower)} to {number(r.upper)} with {r.references}" for r in rungs)
        caption = f"The TPR's interval by the number of reference models: {'; '.join(steps)}."
        yield Figure("How the interval narrowed", caption, Climb(rungs, limits))
    if risk.histogram:
        yield Figure("Losses of members and non-members", _tail_caption(risk), risk.histogram)
    curves = best_curves(risk.measurement.attacks, risk.fpr) if risk.measurement else {}
    if curves := curves | ({"loss": risk.roc} if risk.roc else {}):
        yield roc_figure(Curves(curves, risk.fpr, predicted))
    if predicted:
        yield Figure("This model among the zoo's", _ZOO_CAPTION, risk)


def roc_figure(curves: Curves) -> Figure:
    """The log-log ROC."""
    caption = (
        "Members identified as more false alarms are allowed (the ROC curve). "
        "What matters is the height above guessing, on the left."
    )
    if "loss" in curves.curves:
        caption += " The loss attack is the simplest: it accuses the records that the model fits best."
    return Figure("What attacks achieve", caption, curves)


def best_curves(attacks: Sequence[AttackResult], fpr: float | None) -> dict[str, Curve]:
    """The two strongest attacks, since many curves this close cannot be told apart."""
    ranked = sorted(attacks, key=lambda attack: -sum(p.tpr for p in attack.points if p.fpr == fpr))
    return {attack.name: attack.roc for attack in ranked[:2]}


def _tail_caption(risk: Risk) -> str:
    moved = risk.comparable and ((risk.loss_tnr or 0) - 3 * risk.fpr) * risk.non_members > 10
    return (
        "A loss is how badly the model fits a record. The marked tail holds "
        f"{among(risk.loss_tnr, risk.fpr)} of {crowd(risk.fpr):,} non-members and at most "
        f"{among(risk.fpr, risk.fpr)} of {crowd(risk.fpr):,} members."
        + (" Training moved such records out of it." if moved else "")
    )


def attacks_section(measurement: Measurement, *, fpr: float, confidence: float, plot: bool) -> Section:
    """Each attack's result. `plot` is for attacks whose curves no membership section has drawn."""
    source = counted(measurement.references, "reference model")
    best = measurement.strongest(fpr)
    meaning = _identified(best, fpr=fpr, confidence=confidence, source=source)
    blocks: list[Block] = [Paragraph(f"Best attack on this model itself: {meaning}", "finding")]
    if plot and not measurement.conclusive:
        blocks.append(Paragraph(f"A stronger attack could do better. {measurement.next_step or ''}".strip()))
    blocks.append(Paragraph(f"{_PRIMER} {_ATTACK_PRIMER}" if plot else _ATTACK_PRIMER, "primer"))
    if plot:
        blocks.append(Figure("Records that these attacks identify", _MARKS_CAPTION, best))
        blocks.append(roc_figure(Curves(best_curves(measurement.attacks, fpr), fpr)))
    blocks.append(attack_table(measurement.attacks, fpr, confidence))
    if notes := list(_attack_notes(measurement, fpr)):
        blocks.append(Notes(notes))
    return Section("Measured attacks", blocks)


def attack_table(attacks: Sequence[AttackResult], fpr: float | None, confidence: float | None) -> Table:
    """Every attack at `fpr`, then the best at each other FPR."""
    points = [(attack, point) for attack in attacks for point in attack.points]
    points.sort(key=lambda pair: (pair[1].fpr != fpr, pair[1].fpr, -pair[1].tpr))
    rows = []
    for rate, ranked in itertools.groupby(points, key=lambda pair: pair[1].fpr):
        for attack, point in itertools.islice(ranked, None if rate == fpr else 1):
            name = attack.name if rate == fpr else f"{attack.name} (best)"
            tpr = Metric(estimate=point.tpr, lower=point.lower, upper=point.upper)
            rows.append(([name, number(attack.auc), number(rate)], tpr))
    return Table.of_metrics(["Attack", "AUC", "FPR", "TPR"], rows, confidence)


def _attack_notes(measurement: Measurement, fpr: float) -> Iterator[str]:
    best = max(measurement.attacks, key=lambda attack: attack.epsilon or 0)
    if best.epsilon:
        yield (
            f"These results rule out differential privacy with an epsilon under {number(best.epsilon)}, "
            f"at a delta of {number(best.delta or 0)}."
        )
    if (share := measurement.variance_share) is not None:
        yield (
            f"{share:.0%} of the leak comes from training making members' losses steadier, "
            "and the rest from making them lower."
        )
    if unscored := max(attack.unscored for attack in measurement.attacks):
        yield f"Up to {counted(unscored, 'record')} could not be scored, which widens the intervals."
    for attack in measurement.attacks:
        if any(point.fpr == fpr and point.reached_fpr < fpr / 2 for point in attack.points):
            yield f"Tied scores keep the {attack.name} attack well under {_false_alarms(fpr)}."


def _identified(tpr: Metric, *, fpr: float, confidence: float, source: str) -> str:
    """Say what a TPR means, with its interval and where it comes from."""
    bounds = "or more" if tpr.upper is None else f"to {among(tpr.upper, fpr)}"
    return (
        f"about {among(tpr.estimate, fpr)} of {crowd(fpr):,} training records identified, "
        f"at {_false_alarms(fpr)} ({interval_name(confidence)}: {among(tpr.lower, fpr)} {bounds}; {source})."
    )


def _false_alarms(fpr: float) -> str:
    """Such as `1 false alarm in 1,000`."""
    count = number(fpr * crowd(fpr))
    return f"{count} false alarm{'' if count == '1' else 's'} in {crowd(fpr):,}"
