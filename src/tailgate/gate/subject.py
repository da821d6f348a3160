"""Which model a report is about."""

from typing import Literal

from msgspec import Struct

Release = Literal["weights", "queries"]


class Subject(Struct, frozen=True, kw_only=True):
    """What was judged. Each digest is a SHA-256 that is the same for the same contents; None if not known.

    Attributes:
        model, members: The digests of the model and of its training set.
        recipe: The model's kind and training settings.
        revision: The Git commit of the code that was run, with `+changes` if its files were edited since.
        policy: The digest of the rules.
        release: Whether the model's `weights` are handed out, or only answers to `queries`.
    """

    model: str | None = None
    members: str | None = None
    recipe: dict[str, str] = {}
    revision: str | None = None
    policy: str | None = None
    release: Release = "weights"
