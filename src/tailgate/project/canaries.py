"""The `canaries:` block of a project file."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from tailgate.files.opening import file_digest
from tailgate.gate.exposure import CANDIDATES, MOST_CANDIDATES
from tailgate.gate.metric import CANARY_EXPOSURE
from tailgate.gate.report import Report
from tailgate.gate.subject import Release, Subject


class CanariesConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The `register` that planting wrote, and the `model` trained on its canaries: a folder or a hub name."""

    register: str
    model: Annotated[str, Meta(min_length=1)]
    candidates: Annotated[int, Meta(ge=1, le=MOST_CANDIDATES)] = CANDIDATES
    device: str | None = None
    release: Release | None = None

    def metric_names(self) -> list[str]:
        return [CANARY_EXPOSURE]


def measure_canaries(
    config: CanariesConfig, *, folder: Path, confidence: float, release: Release = "weights"
) -> Report:
    """An unjudged report on the canaries. `release` holds unless the block names its own."""
    from tailgate.canaries.exposure import canary_exposure
    from tailgate.canaries.register import Register
    from tailgate.frameworks.transformers import digest
    from tailgate.frameworks.transformers.folders import untested_weights
    from tailgate.frameworks.transformers.loading import load_model, weight_digests

    path, release = folder / config.register, config.release or release
    register = Register.load(path)
    model, tokenizer = load_model(config.model, folder=folder, device=config.device)
    found = canary_exposure(model, tokenizer, register, candidates=config.candidates, confidence=confidence)
    if release == "weights" and not found.highest.doubt:
        found = replace(found, highest=replace(found.highest, doubt=untested_weights(model)))
    return Report(
        name=config.model,
        confidence=confidence,
        subject=Subject(model=digest(model), release=release),
        canaries=found,
        metrics={CANARY_EXPOSURE: found.highest},
        inputs={config.register: file_digest(path), **weight_digests(config.model, folder)},
    )
