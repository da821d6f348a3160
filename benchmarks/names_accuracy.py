"""Precision and recall of the `names` kind beside Presidio. It takes several minutes.

LABELLED is `synth_dataset_v2.json` of Microsoft's presidio-research. Its templates are split in two: the
default model was chosen on the `choose` part (one template in three), and is reported on the other.
"""

import argparse
import json
import time
from pathlib import Path

from benchmarks.timing import print_table


def presidio(texts: list[str]) -> list[list[tuple[int, int]]]:
    """Its default analyser, with spaCy's en_core_web_lg, asked for people alone."""
    from presidio_analyzer import AnalyzerEngine, RecognizerRegistry
    from presidio_analyzer.predefined_recognizers import SpacyRecognizer

    engine = AnalyzerEngine(registry=RecognizerRegistry([SpacyRecognizer()]))
    return [[(at.start, at.end) for at in engine.analyze(text, "en", ["PERSON"])] for text in texts]


def ours(model: str, texts: list[str]) -> list[list[tuple[int, int]]]:
    from tailgate.probing.names import NameFinder

    return NameFinder(model)(texts)


def share_that_overlaps(spans_by_text, others_by_text) -> str:
    hits = [
        any(start < last and first < end for first, last in others)
        for spans, others in zip(spans_by_text, others_by_text, strict=True)
        for start, end in spans
    ]
    return f"{sum(hits) / len(hits):.3f} of {len(hits)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labelled", type=Path)
    parser.add_argument("part", choices=["choose", "report"])
    parser.add_argument("models", nargs="+", help="Names on the Hugging Face hub, or `presidio`.")
    arguments = parser.parse_args()
    rows = json.loads(arguments.labelled.read_bytes())
    rows = [row for row in rows if (row["template_id"] % 3 == 0) == (arguments.part == "choose")]
    texts = [row["full_text"] for row in rows]
    names = [
        [(at["start_position"], at["end_position"]) for at in row["spans"] if at["entity_type"] == "PERSON"]
        for row in rows
    ]
    for model in arguments.models:
        start = time.process_time()
        found = presidio(texts) if model == "presidio" else ours(model, texts)
        scores = share_that_overlaps(found, names), share_that_overlaps(names, found)
        print_table(
            [f"{len(texts)} texts", "Precision", "Recall", "CPU seconds, with loading"],
            [[model, *scores, f"{time.process_time() - start:.0f}"]],
        )


if __name__ == "__main__":
    main()
