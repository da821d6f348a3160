"""Accuracy of `personal_data_absent` beside Presidio and DataFog. It takes several minutes.

LABELLED is JSON Lines of {"text", "spans": [{"kind", "start", "end"}]}. ORDINARY is a folder of `.log`
files, which the standard library's code fills up to 20 MB.
"""

import argparse
import json
import sysconfig
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import tailgate
from benchmarks.timing import print_table
from tailgate.outputs.config import DEFAULT_KINDS

Span = tuple[str, int, int]
Finder = Callable[[str], list[Span]]

# Presidio's own default, for a like-for-like row.
REGIONS = ["US", "GB", "DE", "FR", "IL", "IN", "CA", "BR"]
PEERS_KINDS = {
    **{"EMAIL": "email", "EMAIL_ADDRESS": "email", "PHONE": "phone", "PHONE_NUMBER": "phone"},
    **{"CREDIT_CARD": "credit_card", "IP_ADDRESS": "ip_address", "SSN": "us_ssn", "US_SSN": "us_ssn"},
    **{"IBAN_CODE": "iban", "CA_SIN": "sin", "CA_POSTAL_CODE": "postal_code"},
    **{"API_KEY": "secret", "PRIVATE_KEY": "secret"},
}


def ours(regions: list[str]) -> Finder:
    keys = {"type": "personal_data_absent", "criterion": "c", "regions": regions}
    check = tailgate.evaluator(keys)
    return lambda text: [(found.kind, found.start, found.end) for found in check(text).findings]


def presidio() -> Finder:
    """Its recognisers for these kinds. Scores under 0.3 mark guesses, such as any nine digits as an SSN."""
    import tldextract
    from presidio_analyzer import predefined_recognizers as known

    # By default its email recogniser downloads the list of public suffixes. This one uses the bundled list.
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)

    names = ["Email", "Phone", "CreditCard", "Ip", "UsSsn", "Iban", "CaSin", "CaPostalCode"]
    recognisers = [getattr(known, f"{name}Recognizer")() for name in names]
    return lambda text: [
        (PEERS_KINDS[found.entity_type], found.start, found.end)
        for recogniser in recognisers
        for found in recogniser.analyze(text, recogniser.supported_entities, None)
        if found.score >= 0.3
    ]


def datafog_python() -> Finder:
    import datafog

    return lambda text: [
        (PEERS_KINDS[found.type], found.start, found.end)
        for found in datafog.scan(text, engine="regex").entities
        if found.type in PEERS_KINDS
    ]


def datafog_rust() -> Finder:
    import datafog_core

    return lambda text: [
        (PEERS_KINDS[found.entity_type], found.codepoint_range.start, found.codepoint_range.end)
        for found in datafog_core.scan(text)
        if found.entity_type in PEERS_KINDS
    ]


def overlaps(span: Span, others: list[Span]) -> bool:
    return any(kind == span[0] and start < span[2] and span[1] < end for kind, start, end in others)


def scores(find: Finder, rows: list[tuple[str, list[Span]]], kinds: list[str]) -> list[str]:
    """Precision and recall for each kind. A finding is right when it overlaps a label of its kind."""
    right, hit = {kind: [] for kind in DEFAULT_KINDS}, {kind: [] for kind in kinds}
    for text, labels in rows:
        found = find(text)
        for span in found:
            right[span[0]].append(overlaps(span, labels))
        for span in labels:
            hit[span[0]].append(overlaps(span, found))

    def share(outcomes: list[bool]) -> str:
        return f"{sum(outcomes) / len(outcomes):.2f}" if outcomes else "-"

    return [f"{share(right[kind])} / {share(hit[kind])}" for kind in kinds]


def labelled_rows(path: Path) -> list[tuple[str, list[Span]]]:
    return [
        (row["text"], [(s["kind"], s["start"], s["end"]) for s in row["spans"] if s["kind"] in DEFAULT_KINDS])
        for row in map(json.loads, path.read_bytes().splitlines())
    ]


def ordinary_texts(logs: Path) -> list[str]:
    """20 MB in pieces of 20 lines. The standard library's tests are left out: they are full of addresses."""
    library = Path(sysconfig.get_path("stdlib"))
    code = [path for path in library.rglob("*.py") if not {"test", "tests"} & set(path.parts)]
    texts, size = [], 0
    for path in [*sorted(logs.glob("*.log")), *sorted(code)]:
        lines = path.read_text(encoding="utf-8", errors="replace").splitlines(keepends=True)
        texts += ["".join(lines[start : start + 20]) for start in range(0, len(lines), 20)]
        if (size := size + path.stat().st_size) >= 20e6:
            break
    return texts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labelled", type=Path)
    parser.add_argument("ordinary", type=Path)
    arguments = parser.parse_args()
    finders = {
        "Tailgate": ours([]),
        "Tailgate with `regions`": ours(REGIONS),
        "Presidio": presidio(),
        "DataFog": datafog_python(),
        "datafog-core": datafog_rust(),
    }

    rows = labelled_rows(arguments.labelled)
    labels = Counter(span[0] for _, spans in rows for span in spans)
    print_table(
        ["Precision / recall", *(f"`{kind}` ({count})" for kind, count in labels.items())],
        [[name, *scores(find, rows, list(labels))] for name, find in finders.items()],
    )

    texts = ordinary_texts(arguments.ordinary)
    counts = {
        name: Counter(span[0] for text in texts for span in find(text)) for name, find in finders.items()
    }
    print_table(
        [f"Findings in {sum(map(len, texts)) / 1e6:.0f} MB", *(f"`{kind}`" for kind in DEFAULT_KINDS)],
        [[name, *(f"{found[kind]:,}" for kind in DEFAULT_KINDS)] for name, found in counts.items()],
    )


if __name__ == "__main__":
    main()
