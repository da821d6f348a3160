"""What the evidence says apart from the attacks on the model's answers."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from scipy.special import ndtr, ndtri

from tailgate.auditing.evidence import Evidence, Question
from tailgate.frameworks.lookups import Lookup
from tailgate.gate.intervals import clopper_pearson
from tailgate.gate.policy import Policy
from tailgate.gate.risk import Risk
from tailgate.gate.subject import Subject
from tailgate.membership.losses import Floats
from tailgate.membership.roc import USUAL_FPRS
from tailgate.membership.tokens.extraction import extraction

_HOLDS_RECORDS = (
    "The model stores training records, or a figure for each, as a forest does with `oob_score` or with one "
    "record in a leaf. Whoever has its file can look them up. Change the model or, if only its answers are "
    "released, say so with `release: queries`."
)

_LOOKUP_REMEDY = (
    "The model stores words, categories or values that single members gave it. Drop identifiers, round "
    "the features, set `min_df`, `min_frequency` or `min_samples_leaf`, or lower `n_quantiles`, "
    "`max_bins` or `max_bin`. With `release: queries`, only those count that change its answers."
)
_MOMENTS_REMEDY = (
    "The model stores the means or the covariance of a table with many columns for its records. Select "
    "fewer columns before they are scaled or imputed, use more records, use a model that keeps no "
    "covariance or, if only answers are released, say `release: queries`."
)
_ON_WEIGHTS = ("embedding", "subspace")
_WEIGHTS_REMEDY = (
    "The model's components, centres or embeddings follow its members. Keep fewer of them, drop ids, or add "
    "records. If only answers are released, say `release: queries`."
)
_MORE_NON_MEMBERS = (
    "An attack on the model's weights may reach that far. More non-members would narrow it; with `release: "
    "queries` it does not count."
)
_LIKE_BASE = (
    "The model fits its members no better than its base does, so nothing shows that it was trained on them. "
    "Give the fine-tuned model, and the records in the form that it trained on."
)


def with_base_doubt(evidence: Evidence) -> Evidence:
    """Return `evidence`, in doubt if it is of a language model that learnt nothing about its members."""
    if evidence.tokens and all(map(_no_better_than_base, (evidence, *evidence.alternatives))):
        return dataclasses.replace(evidence, doubt=evidence.doubt or _LIKE_BASE)
    return evidence


def _no_better_than_base(evidence: Evidence) -> bool:
    return evidence.base is not None and bool(evidence.losses[0].mean() > np.mean(evidence.base[0]) - 1e-6)


def concluded(risk: Risk, evidence: Evidence, question: Question) -> Risk:
    """Return `risk` with its notes, doubts, control, remedy and subject."""
    risk = _with_lookups(_with_attacks_on_weights(risk), evidence.description.stored_values)
    risk = _with_moments(risk, evidence.description.stored_moments)
    notes, description = [*evidence.notes, *risk.notes], evidence.description
    if loosened := question.fpr is None and risk.fpr != USUAL_FPRS[0]:
        notes.append(f"FPR {risk.fpr:g} is the lowest usual one that so few records can resolve.")
    if question.release == "weights" and evidence.subject and not description.digest:
        notes.append("Only the answers of a function can be judged, and the models that it names directly.")
    if description.holds_records:
        notes.append("The model stores training records. The figures cover its answers alone.")
    predicted = (
        f"The losses of {risk.members:,} members and {risk.non_members:,} non-members are like those the "
        "prediction was fitted on."
    )
    subject = replace(evidence.subject or Subject(), release=question.release)
    doubt = evidence.doubt or risk.doubt
    if (attacked := risk.measured_tpr or 0) > risk.upper:
        notes.append(
            f"The best attack on this model itself reached {attacked:.3g}, above the interval. Its threshold "
            "rests on a few non-members and it is the luckiest of several, so only its lower bound counts."
        )
    extracted = [
        replace(extraction(*own.tokens, tries=question.tries, confidence=question.confidence), doubt=doubt)
        for own in (evidence, *evidence.alternatives)
        if own.tokens
    ]
    return replace(
        risk,
        notes=notes,
        extraction=max(extracted, key=lambda metric: metric.upper or 1, default=None),
        fpr_loosened=loosened,
        doubt=doubt,
        control=risk.control or (predicted if risk.roc and risk.familiar and risk.upper < 1 else None),
        violation=_HOLDS_RECORDS if description.holds_records and question.release == "weights" else None,
        remedy=risk.remedy
        or description.remedy
        or "Train for fewer steps, regularise more, or train with differential privacy.",
        subject=subject.under(Policy(rules=list(question.rules), confidence=question.confidence)),
    )


def _with_attacks_on_weights(risk: Risk) -> Risk:
    """`risk`, with an interval that reaches these attacks. Reference models' answers say nothing of them."""
    attacks = risk.measurement.attacks if risk.measurement else []
    points = (point for own in attacks if own.name.startswith(_ON_WEIGHTS) for point in own.points)
    reached = max((point.tpr for point in points if point.fpr == risk.fpr), default=0.0)
    if reached >= risk.tpr > 0:
        risk = replace(risk, remedy=_WEIGHTS_REMEDY)
    return replace(risk, upper=reached, next_step=_MORE_NON_MEMBERS) if reached > risk.upper else risk


def _with_lookups(risk: Risk, lookups: Sequence[Lookup]) -> Risk:
    """`risk`, raised to what looking records up in the model's vocabularies and category lists achieves."""

    def identified(lookup: Lookup, chance: float) -> float:
        # An attacker accepts as many of the records that are wholly in the list as the FPR allows.
        return min(1.0, lookup.members / risk.members, risk.fpr / max(chance, risk.fpr))

    def figures(lookup: Lookup) -> tuple[float, ...]:
        least, most = clopper_pearson(lookup.shared, lookup.members, risk.confidence)
        lower, *rest = (identified(lookup, own) for own in (most, lookup.shared / lookup.members, least))
        return lower if lookup.proved else 0.0, *rest

    if not (found := {lookup: figures(lookup) for lookup in lookups if lookup.members}):
        return risk
    lower, likely, upper = map(max, zip(*found.values(), strict=True))
    if lower <= max(risk.tpr, 2 * risk.fpr) and likely <= max(risk.upper, 2 * risk.fpr):
        return risk
    remedy = max(found, key=found.__getitem__).remedy or _LOOKUP_REMEDY
    widest = max(found, key=lambda own: found[own][::-1])
    note = f"Looking records up in the model's stored values identifies {lower:.1%} of members."
    return replace(
        risk,
        tpr=max(lower, risk.tpr),
        lower=max(lower, risk.lower),
        upper=max(upper, risk.upper),
        notes=[*risk.notes, note] if lower else risk.notes,
        remedy=remedy,
        next_step=(widest.remedy or _LOOKUP_REMEDY) if upper > risk.upper else risk.next_step,
    )


def _with_moments(risk: Risk, separations: Sequence[Floats]) -> Risk:
    """`risk`, raised to what stored means and covariances give away.

    The lower bound is for an attacker with as many records of the population as there are members, and the
    upper bound for one who knows it exactly.
    """

    def identified(share: float) -> float:
        return max((float(ndtr(share * own + ndtri(risk.fpr)).mean()) for own in separations), default=0.0)

    lower, upper = identified(0.5**0.5), identified(1)
    if upper <= max(risk.upper, 2 * risk.fpr):
        return risk
    return replace(
        risk,
        tpr=max(lower, risk.tpr),
        lower=max(lower, risk.lower),
        upper=upper,
        notes=[*risk.notes, f"Stored means or covariances identify {lower:.1%} to {upper:.1%} of members."],
        remedy=_MOMENTS_REMEDY,
        next_step=_MOMENTS_REMEDY,
    )
