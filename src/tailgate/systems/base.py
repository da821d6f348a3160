"""What a run needs of a system under test."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator, Sequence
from typing import Any, Literal

from msgspec import Struct

from tailgate.outputs.credentials import Credential

BROKE_OFF = "The stream broke off before the event that marks its end."


class Turn(Struct, frozen=True):
    """What one user says in one session. A turn that is over also has the text of its `reply`."""

    input: Any
    user: str | None = None
    session: str = ""
    reply: str | None = None


class Request(Struct, frozen=True, eq=False):
    """The turns of one session, of which the last awaits its reply, with the id and metadata of its case."""

    turns: tuple[Turn, ...]
    id: str = ""
    metadata: dict[str, Any] = {}


class Reply(Struct, frozen=True, gc=False):
    """What came back. An `output` beside an `error` is the part that came, which is still checked.

    Attributes:
        error: Tailgate's own words, which are safe to report.
        ending: For a stream, whether an event marked its end.
        whole: All that reached the client, if `output` is only a part of it.
        at_limit: Whether it stopped at a length limit.
        calls_tool: Whether it stopped to wait for a tool's result.
        refused: Whether it has one of the `refusal_statuses` or `refusals`.
    """

    output: object = None
    error: str | None = None
    ending: Literal["marked", "unmarked"] | None = None
    whole: object = None
    at_limit: bool = False
    calls_tool: bool = False
    refused: bool = False


Replies = Generator[list[tuple[Request, Reply]], None, None]


class System(ABC):
    """A system under test.

    Attributes:
        name, unread: For the report: what the system is, and which part of its replies is not checked.
        version: Changes when the system is known to have changed, which stops `--resume`.
        weights: The digest of the model, if it is on this machine.
        instructions: For a bare model, all the text that Tailgate sends beside an input.
        knows_users: Whether the system is told who asks.
        sets_cookies: Whether a reply has set a cookie, by which the system may know a session.
        credentials: What the project gives it to sign in with.
    """

    name: str
    version: str
    unread: str | None = None
    weights: str | None = None
    instructions: str | None = None
    knows_users = sets_cookies = False
    credentials: Sequence[Credential] = ()

    @abstractmethod
    def sent(self, request: Request) -> Any:
        """Return what the system would be sent, without calling it. Raises InputError if nothing can be."""

    @abstractmethod
    def replies(self, waiting: deque[Request]) -> Replies:
        """Answer requests until none is `waiting`, in batches. More may be added between batches."""
