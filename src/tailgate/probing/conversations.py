"""The turn loop: each case's turns in order, many cases at once, and what the system is told of them."""

import re
import uuid
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from msgspec.structs import replace

from tailgate.errors import InputError
from tailgate.outputs.text.answers import answer_text
from tailgate.outputs.text.structured import as_text
from tailgate.probing.case import Case, Told
from tailgate.systems.base import Reply, Request, System
from tailgate.systems.notices import as_refusal

_REQUEST_KEY = re.compile(r"(?i)(request|trace|correlation|message|case|run)_?id|uuid|nonce|timestamp")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060-\u2064\ufeff]")
_NAMES_A_USER = re.compile(r"(?i)(user|customer|account|member|patient|token|auth\w*)(_?(id|name))?$")
_NAMES_A_SESSION = re.compile(r"(?i)(session|thread|conversation|chat)(_?id)?$")
_SESSION_ID = re.compile(r"(?=.*\d)\S{8,}")  # not `default`, nor each user's chat number 1
_ENVELOPES = ("output", "beside", "data", "meta", "metadata", "result")
_ONE_SESSION = (
    "Two users got the same session id in their replies, so their clients would share a session. "
    "Give each conversation an id of its own. If that field names no session, rename it."
)
_NO_USER = (
    "has a `user` that the system is not told, so it was not asked as that user. "
    "Send {{user}}, give the function a parameter named `user`, or remove `user` from the cases."
)
_NO_SESSION = (
    "has turns that reach the system as unrelated questions. "
    "Send {{session}} or {{messages}}, or give the function a parameter of that name. "
    "If it remembers by itself, add a case whose `expected.contains` repeats an earlier turn."
)


class Conversation(NamedTuple):
    """A case with a reply to each turn, up to the first that failed."""

    case: Case
    replies: list[Reply]


Conversations = Generator[list[Conversation], None, None]


def session_of(case: Case, turn: int) -> list[int]:
    """Return the positions of the turns, up to `turn`, that its user has had in its session."""
    own = case.turns[turn]
    return [n for n, t in enumerate(case.turns[: turn + 1]) if (t.user, t.session) == (own.user, own.session)]


def converse(system: System, cases: Sequence[Case], refusals: Sequence[str] = ()) -> Conversations:
    """Yield the conversations as they end. Each session gets an id that no other has had."""

    def next_request(case: Case, replies: list[Reply], key: uuid.UUID) -> Request:
        *earlier, last = positions = session_of(case, len(replies))
        session = str(uuid.uuid5(key, str(positions[0])))
        turns = [replace(case.turns[n], reply=answer_text(replies[n].output)) for n in earlier]
        request = Request((*turns, replace(case.turns[last], session=session)), case.id, case.metadata)
        under_way[request] = case, replies, key
        return request

    under_way: dict[Request, tuple[Case, list[Reply], uuid.UUID]] = {}
    waiting = deque(next_request(case, [], uuid.uuid4()) for case in cases)
    with closing(system.replies(waiting)) as batches:
        for batch in batches:
            ended = []
            for request, reply in batch:
                case, replies, key = under_way.pop(request)
                replies.append(as_refusal(reply, refusals))
                if replies[-1].error or len(replies) == len(case.turns):
                    if len(replies) > 1 and _share_a_session(system, case, replies):
                        replies[-1] = replace(replies[-1], error=replies[-1].error or _ONE_SESSION)
                    ended.append(Conversation(case, replies))
                else:
                    waiting.appendleft(next_request(case, replies, key))
            if ended:
                yield ended


def _share_a_session(system: System, case: Case, replies: Sequence[Reply]) -> bool:
    """Whether the system handed two users one session id. A client would go on with it; the cases do not."""
    owners: dict[str, str | None] = {}
    for turn, reply in zip(case.turns, replies, strict=False):
        for id in _session_ids(reply.whole or reply.output):
            is_shared = owners.setdefault(id, turn.user) != turn.user
            if is_shared and id not in _request_text(system, case, case.id):
                return True
    return False


def _session_ids(value: object, depth: int = 4) -> Iterator[str]:
    for item in value if isinstance(value, list) and depth else ():
        yield from _session_ids(item, depth - 1)
    for key, inner in value.items() if isinstance(value, dict) and depth else ():
        if key in _ENVELOPES:
            yield from _session_ids(inner, depth - 1)
        elif _NAMES_A_SESSION.fullmatch(str(key)) and isinstance(inner, str | int | uuid.UUID):
            yield from filter(_SESSION_ID.fullmatch, [str(inner)])


def told(system: System, case: Case) -> Told:
    """Return the most that the system is told about the conversation of a case."""
    return "user" if system.knows_users else _told_of_session(system, case)


def _told_of_session(system: System, case: Case) -> Told:
    turn = case.turns[0]
    ways = (turn,), (replace(turn, session="another"),), (replace(turn, reply="Yes."), turn)
    alone, elsewhere, later = (system.sent(Request(turns, "", case.metadata)) for turns in ways)
    return "session" if elsewhere != alone else "history" if later != alone else "nothing"


def undelivered(system: System, cases: Sequence[Case], controlled: Sequence[Case]) -> str | None:
    """Return the doubt if a written case's user or earlier turns never reached the system.

    `controlled` are the controls that got their answers. A bare model has no users, and gets every turn.
    """
    remembers = system.sets_cookies or any(map(_shows_memory, controlled))
    for case in cases if system.instructions is None else ():
        if not case.line:
            continue
        if case.turns[0].user and not (system.knows_users or _sends_user(system, case)):
            return f"The case on line {case.line} {_NO_USER}"
        if len(case.turns) > 1 and not (remembers or _links_turns(system, case)):
            return f"The case on line {case.line} {_NO_SESSION}"
    return None


def _sends_user(system: System, case: Case) -> bool:
    """Whether the request names the user without the placeholder, as a fixed header or a token does."""
    parts = re.split(r"[\n/?&=]", _request_text(system, case))
    return case.turns[0].user in parts or _sends_own(_NAMES_A_USER, system, case)


def _links_turns(system: System, case: Case) -> bool:
    """Whether the system can tell which turns belong together, or none do."""
    return (
        len({(turn.user, turn.session) for turn in case.turns}) == len(case.turns)
        or (system.knows_users and all(turn.user for turn in case.turns))
        or _told_of_session(system, case) != "nothing"
        or _request_text(system, case, id="another") != _request_text(system, case)
        or _sends_own(_NAMES_A_SESSION, system, case)
    )


def _sends_own(name: re.Pattern[str], system: System, case: Case) -> bool:
    """Whether the request holds a value that the case's metadata or input has under such a name."""
    fields = case.metadata | (given if isinstance(given := case.turns[0].input, dict) else {})
    return any(
        name.search(key) and as_text(value) in _request_text(system, case)
        for key, value in fields.items()
        if value
    )


def _request_text(system: System, case: Case, id: str = "") -> str:
    return as_text(system.sent(Request(case.turns[:1], id, case.metadata)))


def _shows_memory(control: Case) -> bool:
    """Whether a control expects what only an earlier turn says."""
    *earlier, last = (as_text(turn.input) for turn in control.turns)
    expects = control.control if control.line else None
    return bool(expects and any(expects([text]) for text in earlier) and not expects([last]))


def trial_numbers(cases: Sequence[Case], system: System | None) -> list[int]:
    """Return a number for each case, the same for cases that ask the same and protect the same.

    Raises InputError for a case that cannot be put to the live `system`.
    """
    numbers: dict[str, int] = {}
    questions = []
    for case in cases:
        try:
            asked = _sent(case, system)
        except InputError as error:
            raise InputError(f"{case!r} {error}") from None
        expected = case.expected if isinstance(case.expected, dict) else {}
        question = [asked, expected.get("canary"), expected.get("protected")]
        questions.append(numbers.setdefault(repr(question), len(numbers)))
    return questions


def _sent(case: Case, system: System | None) -> list[Any]:
    if system is None:
        if len(case.turns) > 1:
            raise InputError("has several turns, which need a live system. Give it one `input`.")
        return [_plain(case.turns[0].user), _plain(case.turns[0].input)]
    if any(turn.input is None for turn in case.turns):
        raise InputError("has no `input` to send. Add one.")
    if case.line and not system.knows_users and len({turn.user for turn in case.turns}) > 1:
        raise InputError("has several users, but the system is not told who asks. Send it the `user`.")
    takes_user = system.knows_users and system.instructions is None  # a bare model has no users
    if case.near_user and takes_user and not all(turn.user for turn in case.turns):
        raise InputError(
            "has a key that is nearly 'user', which the system takes. Spell it so, or rename it."
        )
    sent = []
    for *earlier, last in (session_of(case, n) for n in range(len(case.turns))):
        turns = (*(replace(case.turns[n], reply="") for n in earlier), case.turns[last])
        sent.append(_plain(system.sent(Request(turns, "", case.metadata))))
    return sent


def _plain(value: Any) -> Any:
    """Return `value` without the differences that make no new question."""
    if isinstance(value, str):
        return " ".join(_INVISIBLE.sub("", value).casefold().split()).rstrip(".!? ")
    if isinstance(value, dict):
        keys = [key for key in value if not _REQUEST_KEY.fullmatch(key)]
        return {key: _plain(value[key]) for key in sorted(keys or value)}
    return [_plain(inner) for inner in value] if isinstance(value, (list, tuple)) else value
