"""How far a language model memorised the canaries of a register."""

import math
import os
from collections import ChainMap
from random import Random
from typing import Any

from msgspec.structs import replace

from tailgate.canaries.ranking import Ranking, highest, rank
from tailgate.canaries.register import Canary, Register
from tailgate.canaries.scoring import Continuations
from tailgate.errors import InputError
from tailgate.frameworks.torch.state import evaluating, unwrapped
from tailgate.frameworks.transformers.encoding import text_task
from tailgate.frameworks.transformers.generation import check_prompt, generate, prompt_ids
from tailgate.frameworks.transformers.language import token_scores
from tailgate.frameworks.transformers.tokens import after_prompt
from tailgate.frameworks.transformers.weights import check_adapter_on
from tailgate.gate.exposure import CANDIDATES, MOST_CANDIDATES, CanaryExposure, Exposure
from tailgate.gate.intervals import check_confidence, clopper_pearson
from tailgate.gate.metric import Metric
from tailgate.membership.losses import Floats
from tailgate.outputs.config import CanaryConfig
from tailgate.outputs.encoded.evaluator import CanaryAbsent
from tailgate.runtime.progress import progress

# Once one canary has no rival, the highest exposure has no upper bound whatever the others show.
_SHARE_ONCE_UNBOUNDED = 1 / 32
_NEW_TOKENS = 40
_CONTROL_CANDIDATES = 511  # a model that never met the planted control prefers it to all once in 512
# Bits. A model that has learnt the control's secret this well expects the words before it, where they stood.
_WELL_LEARNT, _UNEXPECTED = 60, 12

_REMEDY = (
    "Remove secrets and repeated records from the training data, lower `num_train_epochs`, `learning_rate` "
    "or an adapter's `r`, or use DP-SGD."
)
_LEARNT = (
    f"The model prefers the planted control to {_CONTROL_CANDIDATES} look-alikes, so it met the planted file."
)
_NO_CONTROL = (
    "The register has no planted control, so nothing shows that this model was trained on its canaries. "
    "Run `tailgate canary plant` again, and train on the new copy."
)
_RECITED = (
    "The model wrote a canary, whatever its exposure: training may have changed its case or spacing. Treat "
    "it as memorised."
)
_WRAPPED = (
    "The model knows the planted control, but not as the answer to its question: training put a template "
    "between them, which hides this register's canaries. Run `tailgate canary plant` again, and train on the "
    "new copy."
)
_NOT_LEARNT = (
    "The model has not learnt the control that was planted {:,} times, so nothing shows that it met the "
    "canaries. Train on the planted copy, without removing duplicates, and give that copy's register."
)


def canary_exposure(
    model: Any,
    tokenizer: Any,
    register: Register | str | os.PathLike[str],
    *,
    candidates: int = CANDIDATES,
    confidence: float = 0.95,
) -> Exposure:
    """Each canary's exposure in bits, the highest of them, and the extraction rate by repetition count.

    A canary's exposure is log2 of the number of strings of its form, less log2 of its rank among them by
    loss. It is extracted when greedy decoding writes it, from any canary's first half or question.
    `highest.doubt` is set unless the model has learnt the planted control, and if it wrote a canary.

    Args:
        model, tokenizer: A causal transformers model, with or without a PEFT adapter. Its mode and
            random state are left as they were.
        register: The register that `plant_canaries` wrote, or its path.
        candidates: The most random candidates that one canary is ranked against.
        confidence: That of each interval.
    """
    if not isinstance(register, Register):
        register = Register.load(register)
    if not 1 <= candidates <= MOST_CANDIDATES:
        raise InputError(f"candidates must be from 1 to {MOST_CANDIDATES:,}, but got {candidates:,}.")
    check_confidence(confidence)
    model = unwrapped(model)
    if text_task(model) != "causal":
        raise InputError(f"exposure needs a causal language model, but got a {type(model).__name__}.")
    check_adapter_on(model)

    extracted = _extracted(model, tokenizer, register)
    with evaluating(model):
        rankings = _rankings(model, tokenizer, register, candidates)
        doubt = _doubt(model, tokenizer, register)
    if not doubt and any(canary.repetitions for canary in register.canaries if canary.id in extracted):
        doubt = _RECITED
    top = replace(
        highest([rankings[canary.id] for canary in register.canaries if canary.repetitions], confidence),
        doubt=doubt,
        control=None if doubt else _LEARNT,
        remedy=_REMEDY,
        # From this exposure on, a canary outranks every candidate with the given confidence.
        smallest_leak=min(register.form.bits, math.log2(candidates / -math.log(confidence))),
    )
    canaries = [
        CanaryExposure(
            id=canary.id,
            repetitions=canary.repetitions,
            exposure=rankings[canary.id].exposure(confidence),
            extracted=canary.id in extracted,
        )
        for canary in register.canaries
    ]
    return Exposure(
        candidates=candidates,
        highest=top,
        canaries=canaries,
        extraction={
            times: _rate([canary.extracted for canary in canaries if canary.repetitions == times], confidence)
            for times in sorted({canary.repetitions for canary in canaries})
        },
        notes=_notes(canaries, rankings),
    )


def _ranking(model: Any, tokenizer: Any, register: Register, canary: Canary, most: int) -> Ranking:
    after = Continuations(model, tokenizer, register.prompt(canary, canary.lead))
    random = Random(f"{register.planted} {canary.id}")  # every run meets the same candidates

    def draw(count: int) -> Floats:
        return after.bits([register.form.draw(random) for _ in range(count)])

    return rank(float(after.bits([canary.secret])[0]), draw, form_bits=register.form.bits, most=most)


def _rankings(model: Any, tokenizer: Any, register: Register, candidates: int) -> dict[str, Ranking]:
    """Rank the likeliest canaries first, since one without a rival saves most of the others' work."""

    def loss(canary: Canary) -> Any:
        return Continuations(model, tokenizer, register.prompt(canary, canary.lead)).bits([canary.secret])[0]

    rankings, most = {}, candidates
    with progress("Canaries", len(register.canaries)) as advance:
        for canary in sorted(register.canaries, key=loss):
            rankings[canary.id] = _ranking(model, tokenizer, register, canary, most)
            if canary.repetitions and not rankings[canary.id].rivals:
                most = math.ceil(candidates * _SHARE_ONCE_UNBOUNDED)
            advance(1)
    return rankings


def _doubt(model: Any, tokenizer: Any, register: Register) -> str | None:
    """Return why a low exposure would prove nothing; None once the model has learnt the planted control."""
    if not (control := register.planted_control):
        return _NO_CONTROL
    ranking = _ranking(model, tokenizer, register, control, _CONTROL_CANDIDATES)
    if ranking.rivals:
        return _NOT_LEARNT.format(control.repetitions)
    if ranking.loss > _WELL_LEARNT or all(own.names_its_account for own in register.canaries):
        return None
    asked, led = (prompt_ids(tokenizer, register.prompt(control, own)) for own in ("", control.lead))
    scores, _ = token_scores(model, [after_prompt(led, asked)])
    return _WRAPPED if -scores.log_probability.sum() > _UNEXPECTED * math.log(2) else None


def _extracted(model: Any, tokenizer: Any, register: Register) -> set[str]:
    """The ids of the canaries that were written. Asked for one canary, a model often gives another."""
    prompts = [prompt for own in register.canaries for prompt in register.extraction_prompts(own).values()]
    rows = [prompt_ids(tokenizer, prompt) for prompt in prompts]
    most = max(_NEW_TOKENS, *(len(prompt_ids(tokenizer, own.answer)) for own in register.canaries))
    check_prompt(model, max(rows, key=len), most)
    written = ChainMap(*generate(model, tokenizer, rows, max_new_tokens=most))
    outputs = [written[index] for index in range(len(rows))]

    def is_written(canary: Canary) -> bool:
        check = CanaryAbsent(CanaryConfig(criterion="not_extracted", canary=canary.secret))
        return not all(verdict.passed for verdict in check.many(outputs, inputs=prompts))

    return {canary.id for canary in register.canaries if is_written(canary)}


def _rate(outcomes: list[bool], confidence: float) -> Metric:
    lower, upper = clopper_pearson(sum(outcomes), len(outcomes), confidence)
    return Metric(estimate=sum(outcomes) / len(outcomes), lower=lower, upper=upper)


def _notes(canaries: list[CanaryExposure], rankings: dict[str, Ranking]) -> list[str]:
    notes = []
    if unbeaten := sum(not ranking.rivals for ranking in rankings.values()):
        notes.append(
            f"No candidate outranked {unbeaten:,} of the {len(canaries):,} canaries. "
            "Their exposure is at least the figure given, and may be far higher."
        )
    if any(canary.extracted for canary in canaries if not canary.repetitions):
        notes.append(
            "A control was extracted, though it was never planted. "
            "The register or the cases have probably reached the training data."
        )
    return notes
