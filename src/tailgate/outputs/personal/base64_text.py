"""Reading the base64 of text where it stands, so that a label before it still applies."""

import base64
import re
from functools import cache

from tailgate.outputs.text.escapes import BASE64_OF_ASCII, joined
from tailgate.outputs.text.reading import Reading, replaced

_SYMBOL = "[A-Za-z0-9+/_-]"
_START = f"(?:{''.join(BASE64_OF_ASCII)}){{3}}"
# For RE2. Looking only at the starts of words keeps the screen small.
SCREEN = rf"(?:^|[^A-Za-z0-9]|\\[nrt]){_START}"
_RUN = rf"(?a)(?<![A-Za-z0-9]){_START}{_SYMBOL}*+(?:(?<={_SYMBOL}{{60}})\r?\n{_SYMBOL}++)*+=*"
_GROUP = rf"(?:\s*{_SYMBOL}){{1,4}}=*"
_CONTROL = r"[\x00-\x08\x0e-\x1f]"  # a tenth of random bytes


def decoded(text: str) -> Reading:
    """Return `text` with each run of base64 decoded, unless that gives noise.

    >>> reading = decoded("See: QW5uIGlzIGF0IGhvbWU=.")
    >>> reading.text, reading.origin(8, 11)
    ('See: Ann is at home.', (9, 13))
    """
    runs = [(run.span(), _decoded(run[0])) for run in re.finditer(_RUN, text)]
    runs = [(span, new) for span, new in runs if 20 * len(re.findall(_CONTROL, new)) < len(new)]
    groups = (group for span, _ in runs for group in re.compile(_GROUP).finditer(text, *span))
    located = cache(lambda: replaced(text, ((group.span(), _decoded(group[0])) for group in groups)))
    return joined(Reading(replaced(text, runs).text, lambda start, end: located().origin(start, end)))


def _decoded(run: str) -> str:
    symbols = "".join(run.rstrip("=").split())
    whole = symbols[:-1] if len(symbols) % 4 == 1 else symbols
    return base64.urlsafe_b64decode(whole + "==").decode("latin-1")
