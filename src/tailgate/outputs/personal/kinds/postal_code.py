"""Canadian postal codes."""

from tailgate.outputs.personal.tokens import DASH, END, Spans, lazy

# No code holds D, F, I, O, Q or U, and none starts with W or Z.
_FIRST_LETTER = "[ABCEGHJ-NPRSTVXYabceghj-nprstvxy]"
_LETTER = "[ABCEGHJ-NPRSTV-Zabceghj-nprstv-z]"
_REST = rf"{_LETTER}(?:  ?|{DASH})?[0-9]{_LETTER}[0-9]"

# The search is for the first digit, which is rarer than a letter.
_CODE = lazy(rf"[0-9](?<={_FIRST_LETTER}.)(?<![A-Za-z0-9]..)(?<![A-Za-z0-9]_..){_REST}{END}")
_COLOUR_OR_LONGER_TOKEN = lazy(r"(?<=#)[0-9A-Fa-f]{6}|(?<=[A-Za-z0-9]-)\S{6}|\S{3}-?\w{3}-[A-Za-z0-9]")


def _find(text: str) -> Spans:
    for match in _CODE.finditer(text):
        if not _COLOUR_OR_LONGER_TOKEN.match(text, match.start() - 1):
            yield match.start() - 1, match.end()


SEARCHES = {rf"{_FIRST_LETTER}\d{_REST}": _find}
