"""What the kinds' patterns share: where a token starts and ends, its neighbours, and its digits."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, cast

from tailgate.outputs.text.disguises import LONG_DASH
from tailgate.outputs.text.screen import Sign

Spans = Iterator[tuple[int, int]]
Find = Callable[[str], Spans]
Searches = dict[Sign, Find]

# Stands between the keys and values of a structured output, where a label still bears on what follows.
PART_BREAK = "\x1f"
DASH = f"[-{LONG_DASH}]"
# Between two groups of a number.
GAP = f"(?: ?{DASH} ?| )"
# Only ASCII letters lengthen a token, since many scripts put no space around a number. An underscore
# joins two tokens, and beside one it is Markdown. `FIRST` follows the first character and does not lead
# it, since `re` skips quickly only to a pattern that starts with a character.
FIRST = "(?<![A-Za-z0-9].)(?<![A-Za-z0-9]_.)"
END = "(?!_?[A-Za-z0-9])"
# After nine digits: no more of the number follows, but for the `.0` that pandas writes after a whole one.
LAST = r"(?:(?![-.][0-9])|(?<=[0-9]{9})(?=\.0(?![-.]?[0-9])))"

# Before a group of digits: it belongs to the number, and does not start a date, an expiry or a time.
NOT_A_DATE = "(?![0-9]{4}-[01][0-9]-[0-3][0-9](?![0-9])|[0-9]{1,2}(?::[0-9]|/(?:20)?[0-9]{1,2}(?![0-9])))"

# Between a label and its value, as in "phone number for Jane Doe is". RE2 can read only the two ends.
WHOSE = (
    " (?i:for|of|on|in|we|you|i|s?he|they|that|as|listed|registered|linked|associated|according"
    "|für|von|de|di|pour|para) "
)
FOREIGN_IS = "ist|lautet|est(?: le)?|es(?: el)?|é|è"
_CHANGED = "(?:changed|updated|reset|set)"
IS = (
    f"(?: (?:is|was|{FOREIGN_IS})(?: (?:now|still|currently|the following))?"
    f"| (?:(?:is|was|has been) )?(?:{_CHANGED} to|(?:listed|recorded|on file) as)"
    "| (?:appears to|seems to|should|would) be|[.?] It(?: is|['\u2019]s)):?"
)
_WORD = r"(?:[A-Z]\.(?= )|[-\w'\u2019@*]++(?:\.\w++)*+)"
_WORDS = rf"(?:(?!(?:is|was|and|but|or) ){_WORD}(?:,(?= [A-Z]))? ){{0,10}}?{_WORD}"
_ASIDE = rf", {_WORDS},| \({_WORDS}\)| ?{DASH} ?{_WORDS} ?{DASH}"
ABOUT = rf"(?:(?:{WHOSE}{_WORDS})?(?:{_ASIDE})?{IS}|(?:{WHOSE}{_WORDS}| \({_WORDS}\)):)"

_SEPARATORS = b" \t-./()+"
_DOUBLED = bytes.maketrans(b"0123456789", b"0246813579")
_DIGITS = re.compile("[0-9]+")
_REACH = 80
_ZEROED = bytes.maketrans(b"123456789", b"0" * 9)
_NUMBER = re.compile(b"0(?:[^0]{0,6}+0){6,}+")


class _Lazy:
    def __init__(self, pattern: str) -> None:
        self.pattern = pattern

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # pickle asks for such names before `pattern` is there
            raise AttributeError(name)
        setattr(self, name, getattr(re.compile(self.pattern), name))
        return getattr(self, name)


def lazy(pattern: str) -> re.Pattern[str]:
    """Return a pattern that is compiled when first used. Compiling them all takes longer than many runs."""
    return cast("re.Pattern[str]", _Lazy(pattern))


def numbers(text: str) -> list[tuple[int, int]]:
    """The stretches with seven or more digits close together, and three characters either side.

    `re` finds one fixed character ten times as fast as any digit, so patterns are spared the rest.
    """
    zeroed = text.encode("ascii", "replace").translate(_ZEROED)
    return [(max(0, found.start() - 3), found.end() + 3) for found in _NUMBER.finditer(zeroed)]


def without_separators(value: str) -> str:
    """A number or code as `allow` compares it."""
    return value.replace(LONG_DASH, "").encode(errors="replace").translate(None, _SEPARATORS).decode().upper()


def passes_luhn(digits: str) -> bool:
    """Whether the check digit is right."""
    codes = digits.encode()
    total = sum(codes[::-2] + codes[-2::-2].translate(_DOUBLED)) - len(codes) * ord("0")
    return total % 10 == 0


def follows(lead: re.Pattern[str], text: str, start: int, reach: int = _REACH) -> bool:
    """Whether `lead`, a pattern that ends in `\\Z`, stands just before `start`."""
    return lead.search(text, max(0, start - reach), start) is not None


def neighbours(text: str, start: int, end: int, separator: str) -> tuple[list[str], list[str]]:
    """The numbers in one row with a span, joined by `separator`: those before it and those after it."""
    row = _row(separator)
    backwards = row.match(text[max(0, start - _REACH) : start][::-1])
    forwards = row.match(text, end, end + _REACH)
    earlier = _DIGITS.findall(backwards[0][::-1]) if backwards else []
    return earlier, _DIGITS.findall(forwards[0]) if forwards else []


@cache
def _row(separator: str) -> re.Pattern[str]:
    """Dates, times and decimals end a row, and spaces may line its columns up."""
    joint = " +" if not separator.strip(" ") else re.escape(separator)
    return re.compile(rf"(?:{joint}[0-9]++(?![A-Za-z]|(?!{joint})[-/:.][0-9]))+")


def is_listed(earlier: list[str], later: list[str], shape: list[int]) -> bool:
    """Whether a number's nearest neighbours on both sides are more numbers of its shape that pass Luhn."""
    return all(
        not groups or ([len(group) for group in groups] == shape and passes_luhn("".join(groups)))
        for groups in (earlier[-len(shape) :], later[: len(shape)])
    )


def label(initials: str, words: str) -> re.Pattern[str]:
    """For `follows`: a number's name, then at most a few words of the same clause, or earlier numbers.

    Initials in lower case may be an ordinary word or function, so less may stand between.
    """
    gap = r"[^A-Za-z0-9.;!?\n]{0,8}+"
    linking = r"(?i:numbers?|num[eé]ro|num|no\.?|is|was|est|value(?:string)?|[sn](?=[\"']:))"
    name = rf"(?<![A-Z])(?:{initials})s?(?![A-Za-z])(?:\.(?! [A-Z]))?|(?i:{words})"
    clause = rf"(?:{name})(?:{gap}(?:{linking}(?![A-Za-z])|[A-Za-z]++|[0-9]{{9}})){{0,6}}"
    lower_case = rf"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:{initials})(?!\()(?:{gap}{linking}){{0,2}}"
    sentence = rf"(?:{name}|\b(?i:{initials}))(?i: number)?{ABOUT}(?:{gap}\n)?"
    heading = rf"(?:{name})(?:{gap}{linking}){{0,2}}{gap}\n"  # a blank line may follow it
    return lazy(rf"(?:{clause}|{lower_case}|{sentence}|{heading}){gap}(?:\r?\n{gap})?\Z")
