"""Text that cannot act on a terminal or a CI server."""

import re

_JOINERS = "\u200c\u200d"  # part of ordinary spelling in Persian and the Indic scripts
_CI_COMMAND = re.compile(r"^(\s*(?:\x1b\[[\d;]*m\s*)?:)(?=:)|(#)(?=#\w*\[)", re.MULTILINE)


def printable(text: str, *, keep_lines: bool = False) -> str:
    r"""`text` with every control, bidirectional or unassigned character spelled out.

    Tabs and line breaks become spaces; `keep_lines` keeps the line breaks.

    >>> print(printable("café\x1b[2J\u202e\n!"))
    café\x1b[2J\u202e !
    """
    if keep_lines:
        return "\n".join(map(printable, text.split("\n")))
    return text if text.isprintable() else "".join(map(_spelled, text))


def inert(text: str) -> str:
    r"""Break up what a CI server would run as a command: `::` at a line's start, and `##[` or `##vso[`.

    >>> print(inert("  ::error::a ##[group]b"))
      :\:error::a #\#[group]b
    """
    return _CI_COMMAND.sub(r"\g<0>\\", text)


def _spelled(character: str) -> str:
    if character.isprintable() or character in _JOINERS:
        return character
    return " " if character.isspace() else character.encode("unicode_escape").decode()
