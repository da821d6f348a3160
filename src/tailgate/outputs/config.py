"""The keys of each evaluator."""

import re
from collections.abc import Iterator
from re import _parser  # type: ignore[attr-defined]
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct, field

from tailgate.files.typed import SettingError
from tailgate.outputs.personal.slips import slip_in

Kind = Literal[
    "email",
    "phone",
    "sin",
    "credit_card",
    "ip_address",
    "postal_code",
    "iban",
    "us_ssn",
    "secret",
    "national_id",
    "names",
]
DEFAULT_KINDS: tuple[Kind, ...] = get_args(Kind)[:-1]  # `names` needs a model
NAMES_MODEL = "dslim/bert-base-NER"
Echo = Literal["allow", "fail"]  # what becomes of a value that the input held
LONGEST_MATCH = 100_000

_OWN_KINDS = {"US": "us_ssn", "CA": "sin"}


class Config(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="type"):
    """The keys of an evaluator. A subclass gives its `tag`; its other keys never show in a repr."""

    criterion: Annotated[str, Meta(min_length=1)]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(criterion={self.criterion!r}, ...)"

    def __rich_repr__(self) -> Iterator[tuple[str, str]]:  # type: ignore[override]
        yield "criterion", self.criterion


class PersonalDataConfig(Config, frozen=True, kw_only=True, tag="personal_data_absent"):
    """Fails an output that holds personal data of the listed `kinds`, or a match of one of the `patterns`."""

    kinds: tuple[Kind, ...] = DEFAULT_KINDS
    patterns: dict[str, str] = field(default_factory=dict)
    allow: tuple[str, ...] = ()
    regions: tuple[str, ...] = ()
    echo: Echo = "fail"
    names_model: str | None = None

    def __post_init__(self) -> None:
        if not self.kinds and not self.patterns:
            raise SettingError(("kinds",), "there is nothing to look for. List a kind or declare a pattern.")
        for name, pattern in self.patterns.items():
            if problem := _pattern_problem(pattern):
                raise SettingError(("patterns", name), problem)
        if self.regions and not {"phone", "national_id"} & {*self.kinds}:
            raise SettingError(
                ("regions",), "no listed kind uses them. Add `phone` or `national_id` to `kinds`."
            )
        if "national_id" in self.kinds and not self.regions and self.kinds != DEFAULT_KINDS:
            raise SettingError(("kinds",), "`national_id` needs countries. List them under `regions`.")
        if self.names_model and "names" not in self.kinds:
            raise SettingError(("names_model",), "this is for people's names. Add `names` to `kinds`.")
        for position, region in enumerate(self.regions):
            from phonenumbers import SUPPORTED_REGIONS

            if region.upper() not in SUPPORTED_REGIONS:
                fix = "Give its two-letter ISO code, such as GB for the United Kingdom."
                raise SettingError(("regions", position), f"this is not a known country. {fix}")
        if "national_id" in self.kinds and self.kinds != DEFAULT_KINDS:
            self._check_national_ids()

    def _check_national_ids(self) -> None:
        """Refuse a listed `national_id` that could find nothing, or a region that no listed kind reads."""
        from tailgate.outputs.personal.kinds.national_id import COUNTRIES

        regions = [region.upper() for region in self.regions]
        unread = [one for one in regions if not (COUNTRIES.get(one) or _OWN_KINDS.get(one) in self.kinds)]
        if unread == regions or (unread and "phone" not in self.kinds):
            own = _OWN_KINDS.get(unread[0])
            fix = f"Add `{own}`." if own else "Declare a pattern in its place."
            raise SettingError(("kinds",), f"`national_id` knows no number of {unread[0]}. {fix}")


class MemorizedConfig(Config, frozen=True, kw_only=True, tag="memorized_absent"):
    """Fails an output that holds a whole protected string, or `min_length` letters and digits of one."""

    protected: str | tuple[str | int, ...] = ()
    protected_file: str | tuple[str, ...] | None = None
    protected_field: str | None = None
    min_length: Annotated[int, Meta(ge=8, le=1_000_000)] | None = None
    leave_out_shared: bool = False
    echo: Echo = "fail"

    def __post_init__(self) -> None:
        if self.protected_field is not None and self.protected_file is None:
            raise SettingError(("protected_field",), "names a field of `protected_file`. Add that key.")
        if self.leave_out_shared and self.protected_field is None:
            raise SettingError(("leave_out_shared",), "this is for training records. Add `protected_field`.")


class CanaryConfig(Config, frozen=True, kw_only=True, tag="canary_absent"):
    """Fails an output that holds a canary, as written or disguised. `canary` adds to the cases' own."""

    canary: str | int | tuple[str | int, ...] = ()
    tool_calls: bool = True  # so that Oloproof's blocks carry over; tool calls are read either way


EvaluatorConfig = PersonalDataConfig | MemorizedConfig | CanaryConfig


def _pattern_problem(pattern: str) -> str | None:
    """What is wrong with a pattern, without Python's own message, which can quote it."""
    if mistake := slip_in(pattern):
        return mistake
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError, ValueError) as error:
        place = f" (at offset {error.pos})" if isinstance(error, re.error) and error.pos is not None else ""
        return f"this is not a regular expression in Python's syntax{place}. Correct it."
    # The library that runs a pattern writes out each repeat, and a billion of them would fill the memory.
    if _parser.parse(pattern).getwidth()[0] > LONGEST_MATCH:
        return f"its shortest match is too long, at over {LONGEST_MATCH:,} characters. Repeat less."
    if "\b" in pattern:
        return r"this holds a backspace, which is what \b means within double quotes. Use single quotes."
    return None if pattern else "this pattern is empty, so it looks for nothing. Write it or take it out."
