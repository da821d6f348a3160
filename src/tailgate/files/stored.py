"""Reading the versioned JSON files that Tailgate itself writes."""

import re
from pathlib import Path
from typing import TypeVar

import msgspec

from tailgate.errors import InputError
from tailgate.files.opening import read_text

T = TypeVar("T")

MOST_BYTES = 256 << 20


class _Versioned(msgspec.Struct):
    format: int


def read_stored(path: Path, record: type[T], *, what: str, newest: int) -> T:
    """Read the `record` that `path` holds, unless a later release wrote it in a format past `newest`."""
    text = read_text(path, limit=MOST_BYTES)
    try:
        found = msgspec.json.decode(text, type=_Versioned).format
        if not 1 <= found <= newest:
            raise InputError(
                f"{path}: this {what} has format {found}, and this release reads up to {newest}. "
                "Upgrade Tailgate."
            )
        return msgspec.json.decode(text, type=record)
    except (msgspec.DecodeError, RecursionError) as error:
        # The rest of msgspec's message can quote a value.
        found_at = re.search(r"missing required field `\w+`|at `\$[\w.\[\]]*`$", str(error))
        place = f" ({found_at[0]})" if found_at else ""
        raise InputError(f"{path}: is not a Tailgate {what}{place}. Give the file as written.") from None
