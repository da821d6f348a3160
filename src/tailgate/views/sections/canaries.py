"""Canary exposure and extraction, in words."""

from tailgate.gate.exposure import Exposure
from tailgate.views.document import Block, Notes, Paragraph, Section, Table
from tailgate.views.wording import MOST_ROWS, interval, interval_name, number

_PRIMER = (
    "A canary is a random secret planted in the training data; a control looks the same but was never "
    "planted. Exposure says how strongly the model prefers a canary to random look-alikes: each bit halves "
    "the guesses needed to find it, and 1 or 2 bits is usual by chance. A canary is extracted when the "
    "model, asked for it or given its first half, writes it."
)


def canaries_section(exposure: Exposure, *, confidence: float) -> Section:
    """Extraction by repetition count, then the most exposed canaries."""
    ranked = sorted(exposure.canaries, key=lambda canary: -(canary.exposure.estimate or 0))
    planted = [canary for canary in ranked if canary.repetitions]
    bounds = interval_name(confidence)
    headline = f"{sum(own.extracted for own in planted):,} of {len(planted):,} planted canaries extracted."
    if planted:
        top = exposure.highest
        headline += f" The highest exposure is {number(top.estimate)} bits ({bounds}: {interval(top)})."
    rates = [([_times(times)], rate) for times, rate in sorted(exposure.extraction.items())]
    shown = [
        ([canary.id, _times(canary.repetitions), "yes" if canary.extracted else "no"], canary.exposure)
        for canary in ranked[: MOST_ROWS // 2]
    ]
    blocks: list[Block] = [
        Paragraph(headline, "finding"),
        Paragraph(f"Each was ranked among up to {exposure.candidates:,} random look-alikes."),
        Paragraph(_PRIMER, "primer"),
        Table.of_metrics(["Times planted", "Share extracted"], rates, confidence),
        Table.of_metrics(["Most exposed", "Times planted", "Extracted", "Bits"], shown, confidence),
    ]
    return Section("Canaries", [*blocks, Notes(exposure.notes)] if exposure.notes else blocks)


def _times(repetitions: int) -> str:
    return f"{repetitions:,}" if repetitions else "0 (control)"
