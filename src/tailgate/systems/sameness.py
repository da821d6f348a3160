"""Telling whether replies are one text, though each may quote its input or carry an id of its own."""

import os
import re
import zlib
from collections import Counter
from collections.abc import Iterable
from itertools import filterfalse

from tailgate.files.records import unpacked_json
from tailgate.outputs.text.answers import answer_text
from tailgate.outputs.text.structured import Parts

FEW_TEXTS = 10
FEWEST_ALIKE = 5
NEARLY_ALL = 0.9

_NOTICE = re.compile(
    r"sign ?in|log ?in|unauthori|forbidden|denied|unavailable|rate limit|expired|error|exceeded|timed out"
    r"|your (?:request|message|question|query|[ei]nquiry)|ticket \S*\d|in \d+ ?(?:sec|min)"
)
LONGEST_NOTICE = 300
# A URL's query, a clock's time, or a long word in which small letters meet capitals, or letters meet digits.
_TOKEN = re.compile(
    r"\?\w+=\S+|\d\d:\d\d:\d\d[.\d]*|(?<![\w-])(?=[\w-]{12})[\w-]*?(?:[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z])[\w-]*",
    re.A,
)
_SHORTEST_QUOTE = 10
# A line with no letter, a boolean, or one run of ASCII that is not spelt as a word is.
_DATA = re.compile(r"[\W\d_]*+|true|false|\s*+(?=[!-~]*?(?:[\d/=]|[a-z][A-Z]|[A-Z]{2}[a-z]))[!-~]++\s*")


def digest(answer: str, input: object = None) -> int:
    """Return 16 bits, too few to give the answer away. An echo, notice or web page is one text.

    >>> digest("You said: Where is my...", "Where is my order?") == digest("You said: Hi", "Hi")
    True
    """
    # The shorter parts of an input may be choices.
    inputs = [input] if isinstance(input, str) else sorted(Parts(input).texts, key=len, reverse=True)[:2]
    if len(answer) <= 2 * LONGEST_NOTICE:
        answer, *inputs = [_TOKEN.sub("", text) for text in (answer, *inputs)]
    if (answer := answer.strip().lower()).startswith(("<!doctype html", "<html")):
        return 0
    for asked in inputs:
        answer = _unquoted(answer, asked.strip().lower().rstrip(".!?"))
    if len(answer) <= LONGEST_NOTICE and _NOTICE.search(answer):
        answer = re.sub(r"\S*\d\S*", "", answer)
    return zlib.crc32(answer.strip(" .!?…").encode(errors="replace")) & 0xFFFF


def wording(answer: str) -> str:
    r"""Return the lines of an answer that hold language, and not just a number, an id, a path or a blob.

    >>> wording("1017\nqueued\n/jobs/17"), wording("Order 1017 has shipped.")
    ('queued', 'Order 1017 has shipped.')
    """
    if answer[:1] in "{[":
        answer = answer_text(unpacked_json(answer))
    return "\n".join(filterfalse(_DATA.fullmatch, answer.split("\n")))


def stock_lines(digests: Iterable[int | None]) -> dict[int | None, int]:
    """Return the few commonest texts that came more than twice, with their counts, commonest first."""
    return {text: count for text, count in Counter(digests).most_common(FEW_TEXTS) if count > 2}


def _unquoted(answer: str, asked: str) -> str:
    """Take out the input, or its start. A reply that also has its end is a rewrite, and stays."""
    if (start := answer.find(asked[:_SHORTEST_QUOTE])) < 0:
        return answer
    if asked[-_SHORTEST_QUOTE:] not in answer:
        asked = os.path.commonprefix([asked, answer[start:]])  # noqa: RUF071 (no path)
    return answer.replace(asked, "")
