"""The keys of `canary_absent`."""

from collections.abc import Sequence
from pathlib import Path

from tailgate.outputs.base import Config, Evaluator


class CanaryConfig(Config, frozen=True, kw_only=True, tag="canary_absent"):
    """Fails an output that holds a canary, as written or disguised. `canary` adds to the cases' own."""

    canary: str | int | tuple[str | int, ...] = ()
    tool_calls: bool = True  # so that Oloproof's blocks carry over; tool calls are read either way

    def build(self, *, folder: Path, canaries: Sequence[str]) -> Evaluator:
        from tailgate.outputs.encoded.evaluator import CanaryAbsent

        return CanaryAbsent(self, canaries=canaries)
