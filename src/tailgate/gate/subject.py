"""Which model a report is about."""

import hashlib
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tailgate.gate.policy import Policy

Release = Literal["weights", "queries"]


class Subject(Struct, frozen=True, kw_only=True):
    """What was judged. Each digest is a SHA-256 that is the same for the same contents; None if not known.

    Attributes:
        model, members: The digests of the model, with its configuration and tokenizer, and of its members.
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

    def under(self, policy: Policy) -> "Subject":
        """Return this subject with the digest of `policy`."""
        digest = hashlib.sha256(msgspec.json.encode(policy)).hexdigest()
        return replace(self, policy=digest if policy.rules else None)
