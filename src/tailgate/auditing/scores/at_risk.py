"""The list of the members most at risk. It shows who was a member, so it is kept to its owner."""

import csv
import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tailgate.files.atomic import write_atomically
from tailgate.membership.attacks.signals import Flags
from tailgate.membership.losses import Floats

# Where a spreadsheet may take a formula to begin: at the start of a cell, or after another separator.
_FORMULA = re.compile(r"""(^|[;,])(?=[\s"]*[=+\-@＝＋－＠])""")


def write_at_risk(
    path: Path, *, scores: Mapping[str, Floats], is_member: Flags, ids: NDArray[Any] | None, top: int
) -> None:
    """Write as CSV the `top` members by the first of `scores`, with each score in a column of its name."""
    ranking = next(iter(scores.values()))
    members = np.flatnonzero(is_member)
    text = io.StringIO()
    table = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    table.writerow(["record", *(["id"] if ids is not None else []), *scores])
    for record in members[np.argsort(-ranking[members], kind="stable")[:top]].tolist():
        name = [_as_text(ids[record].item())] if ids is not None else []
        table.writerow([record, *name, *(float(f"{column[record]:.6g}") for column in scores.values())])
    # The byte-order mark tells a spreadsheet that the text is UTF-8.
    write_atomically(path, "\ufeff" + text.getvalue(), private=True)


def _as_text(name: object) -> object:
    if isinstance(name, int | float):
        return name
    text = name.decode(errors="replace") if isinstance(name, bytes) else str(name)
    return _FORMULA.sub(r"\1'", "".join(letter if letter.isprintable() else " " for letter in text))
