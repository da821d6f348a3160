"""The groups of records that a limit must hold for: each class, each named slice, and people."""

from typing import Any, NamedTuple

import numpy as np

from tailgate.auditing.evidence import Evidence, Labels
from tailgate.errors import InputError
from tailgate.membership.losses import Ints
from tailgate.membership.values import as_names
from tailgate.outputs.redaction import redact

MOST_SLICES = 10_000

PEOPLE = "people"


class Part(NamedTuple):
    """One class or slice: its `key` in `Risk.slices`, its `name` in a report, and its records' places."""

    key: str
    name: str
    records: Ints


def parts_of(evidence: Evidence) -> list[Part]:
    """Return the named slices, then the classes. Records are numbered with the members first."""
    slices = _grouped(evidence, evidence.slices, "slice")
    classes = _grouped(evidence, evidence.classes, "class")
    same = {part.records.tobytes() for part in slices}
    classes = [part for part in classes if part.records.tobytes() not in same and len(classes) > 1]
    if {part.key for part in slices} & {part.key for part in classes}:
        classes = [part._replace(key=part.name) for part in classes]
    return slices + classes


def people_of(evidence: Evidence) -> Ints | None:
    """Return a number for each record's person, with the members first."""
    return None if evidence.people is None else _coded(evidence, evidence.people, "groups")[1]


def _grouped(evidence: Evidence, labels: Labels, kind: str) -> list[Part]:
    if labels is None:
        return []
    names, codes = _coded(evidence, labels, "slices")
    if len(names) > MOST_SLICES:
        if kind == "class":
            return []
        raise InputError(
            f"slices: there are more than {MOST_SLICES:,}. If they are people, give them as `groups`."
        )
    # A label may be a phone number, say, and a report must not hold it.
    keys = [name if redact(name) == name else f"(hidden {number})" for number, name in enumerate(names, 1)]
    groups = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    return [Part(key, f"{kind} {key}", records) for key, records in zip(keys, groups, strict=True)]


def _coded(evidence: Evidence, labels: Any, what: str) -> tuple[list[str], Ints]:
    known: dict[str, int] = {}
    codes = []
    for own, losses in zip(labels, evidence.losses, strict=False):
        names, places = as_names(own)
        if len(places) != len(losses):
            raise InputError(
                f"{what}: {len(places):,} labels do not fit {len(losses):,} losses. Give one for each."
            )
        codes.append(np.array([known.setdefault(name, len(known)) for name in names], np.int64)[places])
    return list(known), np.concatenate(codes)
