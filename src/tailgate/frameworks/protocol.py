"""What a framework provides: it reads records, scores them, and trains the model again."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, Protocol

from tailgate.errors import InputError
from tailgate.frameworks.lookups import Lookup
from tailgate.frameworks.survey import Survey
from tailgate.gate.risk import Family, LossKind
from tailgate.membership.losses import Floats, Ints
from tailgate.membership.tokens.prediction import Tuning
from tailgate.membership.tokens.scores import TokenScores

Advance = Callable[[int], None]
Loss = str | Callable[[Any, Any], Any] | None

NAMES = ("members", "non_members")
IDENTIFIER = re.compile(r"\d{5}|\w@\w")  # a long number or an address
# What only a column of people's ids is called.
PERSON = re.compile(
    r"(patient|person|user|cust(omer)?|client|participant|subject|speaker|author|student|employee)"
    r"_?(id|key|no|nbr|num|number)|mrn|patient|person|user|participant"
)


class Reading(NamedTuple):
    """How records are read, as `tailgate.audit` describes. The columns in `beside` are not inputs."""

    loss: Loss = None
    tokenizer: Any = None
    max_length: int | None = None
    batch_size: int | None = None
    beside: Sequence[str] = ()
    weights_released: bool = True

    def refuse_text_options(self) -> None:
        if self.tokenizer is not None or self.max_length is not None:
            raise InputError(
                "tokenizer and max_length are for a transformers causal language model or text classifier. "
                "Give any other model batches of tensors, as in training."
            )


class Scores(NamedTuple):
    """One model's losses on each set, and any other attack's scores on them.

    `tokens` are a language model's token scores on each set. Where it is not known which tokens were
    trained on, `alternative` holds the scores under the other reading, and the worse of the two counts.
    """

    losses: Sequence[Floats]
    kind: LossKind
    attacks: Mapping[str, Sequence[Floats]]
    notes: list[str]
    tokens: Sequence[TokenScores] | None = None
    alternative: "Scores | None" = None


class Description(NamedTuple):
    """What a model says of itself.

    Attributes:
        digest: A SHA-256 in hex, the same for the same contents.
        recipe: Its kind and training settings. They go into reports, so they hold no data and no path.
        remedy: A sentence that says, in this model's own parameters, what would lower its risk.
        tuning: How a language model was fine-tuned, if that is known.
        holds_records: Whether its weights include training records as they are.
        trained_on: How many records it says that it trained on, at least.
        stored_values: How well the vocabularies and category lists in its weights identify members.
        stored_moments: For each mean or covariance in its weights, how far some members stand out in it.
        doubt: Why a test of this model cannot be trusted to pass, with the fix.
        unpredictable: Why its losses cannot show its risk, so that only a measurement can pass.
    """

    digest: str | None = None
    recipe: Mapping[str, str] = {}
    remedy: str | None = None
    tuning: Tuning | None = None
    holds_records: bool = False
    trained_on: int | None = None
    stored_values: Sequence[Lookup] = ()
    stored_moments: Sequence[Floats] = ()
    doubt: str | None = None
    unpredictable: str | None = None


class Pool(NamedTuple):
    """The records of reference models: these `rows` of each set, numbered from 0 with the members first.

    A model trains on half of them, and is run on those numbered in `scored`.
    """

    rows: Sequence[Ints]
    scored: Ints


class Retraining(ABC):
    """A way to train the model again on part of a pool."""

    notes: Sequence[str] = ()  # what a reader should know about how the recipe was repeated
    costly = False  # one model takes so long that a single pair is worth a look
    by_function = False  # the user's own function trains, and might ignore the records that it is given
    inherits = False  # references share frozen weights with the model, and so hide what those learnt
    # Trains on all the members, where that is cheap: as `differs_from_refits` asks, by the refit's number.
    refit: Callable[[int], Floats] | None = None

    @abstractmethod
    def __call__(self, indices: Ints, seed: int) -> Floats:
        """Train a new model on these records of the pool, and return its signal for each scored record."""

    @abstractmethod
    def signals(self, model: Any) -> Floats:
        """Return the audited model's signal for each scored record, computed as the references' are."""

    def many(self, halves: Sequence[Ints], seeds: Sequence[int]) -> Iterator[Floats]:
        """Yield the signals of a model for each half, in order."""
        return map(self, halves, seeds)


class View(NamedTuple):
    """Another way at the members: a model `inside` the audited one, or its errors on another scale.

    `about` is a sentence that tells a reader what the figures are of.
    """

    about: str
    sets: "Sets"
    inside: bool = True


def inner_view(sets: "Sets") -> View:
    """Return the view of a model that is released inside another."""
    return View(
        f"The figures are those of the {type(sets.model).__name__} inside the model, which anyone with the "
        "file can query. Change or remove it or, if only answers are released, say `release: queries`.",
        sets,
    )


class CannotRetrain(Exception):
    """The recipe cannot be repeated. The message is a sentence with the cause and the fix."""


class Sets(ABC):
    """A `model` with its members and any non-members, in the form that its framework takes."""

    model: Any
    reordered = False  # whether the records were packed or shuffled, so that their order is not the user's

    @property
    @abstractmethod
    def sizes(self) -> Sequence[int | None]:
        """The number of records in each set; None for a stream."""

    @abstractmethod
    def family(self, model: Any) -> Family | None:
        """Return the family that `model` belongs to, where that can be told."""

    @abstractmethod
    def scores(self, model: Any, advance: Advance = lambda records: None, *, attacks: bool = False) -> Scores:
        """Run `model` on each set. `attacks` asks for any scores that it can give beside the losses."""

    @abstractmethod
    def surveys(self) -> Sequence[Survey]:
        """Return the survey of each set. After `scores`, it costs no further pass over the data."""

    def base_scores(self, base: Any, advance: Advance) -> Scores | None:
        """Run the model from before it met the members, if there is one. `base` is as the user gave it."""
        if base is None or base is False:
            return None
        if base is self.model or not (callable(base) or hasattr(base, "predict")):
            raise InputError("base: must be another model of the same kind, from before it met the members.")
        return self.scores(base, advance)._replace(notes=[])

    def retraining(self, pool: Pool, train: Any) -> Retraining | None:
        """Return a way to train again, by the user's `train` if given; None when no recipe is known."""
        return None

    def describe(self, people: Ints | None = None) -> Description:
        """Return what is known of the model and its recipe. `people` numbers each member's person."""
        return Description()

    def views(self) -> Iterator[View]:
        """Yield what else an attacker could look at, once `scores` has run. The worst of them counts."""
        yield from ()

    def classes(self) -> Sequence[Any] | None:
        """Return each set's true classes, once `scores` has run; a row for each record if it has several."""
        return None

    def column(self, name: str) -> Sequence[Any]:
        """Return the values that each set's records hold under `name`."""
        raise InputError(f"these records have no column {name!r}. Give a pair: the values for each set.")

    def named_columns(self, names: re.Pattern[str]) -> Iterator[tuple[str, Sequence[Any]]]:
        """Yield each column whose plain name is one of these `names`, with each set's values."""
        yield from ()

    def undisturbed(self) -> AbstractContextManager[None]:
        """Put back, at the end of a block, any global random state that reading the records moves."""
        return nullcontext()


class Framework(Protocol):
    """The `__init__.py` of a framework's folder. It imports the framework only inside `read`."""

    PRECEDENCE: int  # of the frameworks that take a model, the highest gets it

    def takes(self, model: Any) -> bool:
        """Tell from its type whether `model` is one of this framework's."""
        ...

    def digest(self, model: Any) -> str:
        """Return the digest that `Sets.describe` gives for `model`, with no records at hand."""
        ...

    def read(self, model: Any, data: Sequence[Any], reading: Reading) -> Sets:
        """Read `data`: the members and the non-members, either of which the user may have left as None."""
        ...


def derives_from(value: Any, package: str, name: str) -> bool:
    """Tell whether `value` is an instance of a package's class, without importing the package."""
    return any(
        (kind.__module__.partition(".")[0], kind.__name__) == (package, name) for kind in type(value).__mro__
    )


def given_sets(data: Sequence[Any]) -> dict[str, Any]:
    """Return the members, and the non-members if there are any, by their names."""
    if data[0] is None:
        raise InputError("members: are missing. Give the records that the model was trained on.")
    return {name: own for name, own in zip(NAMES, data, strict=False) if own is not None}


def select(sides: Sequence[Any], rows: Sequence[Ints]) -> tuple[Any, ...]:
    """Return these rows of each set's array."""
    return tuple(side[own] for side, own in zip(sides, rows, strict=False))
