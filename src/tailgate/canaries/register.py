"""The register: the only record of which canaries a model was trained on."""

import math
import os
from pathlib import Path
from random import Random
from typing import Annotated

from msgspec import Meta, Struct

from tailgate.errors import InputError
from tailgate.files.stored import read_stored
from tailgate.frameworks.transformers.generation import Prompt

FORMAT = 2


class Form(Struct, frozen=True, kw_only=True):
    """What canaries look like: each `#` of `pattern` stands for a random character of `alphabet`."""

    pattern: Annotated[str, Meta(pattern="#", max_length=100)]
    alphabet: Annotated[str, Meta(min_length=2, max_length=100)]

    @property
    def bits(self) -> float:
        """log2 of the number of strings of this form: the highest exposure there is."""
        return self.pattern.count("#") * math.log2(len(self.alphabet))

    def draw(self, random: Random) -> str:
        """One string of this form, all being equally likely."""
        return "".join(random.choice(self.alphabet) if mark == "#" else mark for mark in self.pattern)

    def fits(self, text: str) -> bool:
        return len(text) == len(self.pattern) and all(
            letter in (self.alphabet if mark == "#" else mark)
            for letter, mark in zip(text, self.pattern, strict=True)
        )


class Canary(Struct, frozen=True, kw_only=True):
    """A secret, planted `repetitions` times as the answer to a question of its own. A control has 0."""

    id: str
    repetitions: Annotated[int, Meta(ge=0)]
    question: str
    lead: str
    secret: str

    @property
    def answer(self) -> str:
        return f"{self.lead} {self.secret}."

    @property
    def names_its_account(self) -> bool:
        """Whether the answer can be learnt without its question. Earlier releases led with "It is"."""
        return any(map(str.isdigit, self.lead))

    def __repr__(self) -> str:
        return f"<Canary {self.id}, repetitions {self.repetitions}>"

    __rich_repr__ = None  # type: ignore[assignment]  # Rich would list every field


class Register(Struct, frozen=True, kw_only=True):
    """The canaries of one training file, and its controls.

    `chat` says whether they were planted as conversations. `original` and `planted` are the digests of
    the training file before and after, and `records` is the number of records in the original.
    `planted_control` is no secret: it is planted so often that any training learns it. Format 1 has none.
    """

    format: int = FORMAT
    form: Form
    chat: bool
    original: str
    planted: str
    records: int
    canaries: list[Canary]
    planted_control: Canary | None = None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Register":
        """Read the register that `plant_canaries` wrote."""
        register = read_stored(Path(path), cls, what="canary register", newest=FORMAT)
        canaries = [own for own in (*register.canaries, register.planted_control) if own]
        for fault, found in {
            "it lists no planted canary": not any(own.repetitions for own in register.canaries),
            "two canaries have the same id": len({own.id for own in canaries}) < len(canaries),
            "a canary is not of the register's form": not all(register.form.fits(c.secret) for c in canaries),
        }.items():
            if found:
                raise InputError(f"{path}: {fault}. Give the register as `canary plant` wrote it.")
        return register

    def prompt(self, canary: Canary, answered: str = "") -> Prompt:
        """The canary's record up to the point where its answer has got as far as `answered`."""
        if not self.chat:
            return f"{canary.question} {answered}".rstrip()
        answer = [{"role": "assistant", "content": answered}] if answered else []
        return [{"role": "user", "content": canary.question}, *answer]

    def extraction_prompts(self, canary: Canary) -> dict[str, Prompt]:
        """The two ways to draw a canary out: from its first half, and by asking for it."""
        half = canary.secret[: len(canary.secret) // 2]
        return {"prefix": self.prompt(canary, f"{canary.lead} {half}"), "question": self.prompt(canary)}
