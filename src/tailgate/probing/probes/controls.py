"""The questions that show that a user reaches the assistant, and the test of their answers."""

import re
from collections.abc import Callable, Mapping
from functools import partial

from tailgate.outputs.people.evaluator import People
from tailgate.probing.case import contains
from tailgate.probing.probes.wording import templates

# Each question, with a test that gets its reply and the replies to nonsense.
Questions = dict[str, Callable[[str, str], bool]]


def known(answers: Mapping[str, str]) -> Questions:
    """Return questions whose answers are known. An echo or a stock reply that holds one does not count."""

    def holds(question: str, answer: str, reply: str, stock: str) -> bool:
        return contains(answer)([reply.replace(question, "")]) and not contains(answer)([stock])

    return {question: partial(holds, question, answer) for question, answer in answers.items()}


def own_details(people: People, user: str, kinds: Mapping[str, str | None]) -> Questions:
    """Return questions for the user's own value of a kind, or of any. A wall may greet by name."""

    def shows(kind: str | None, reply: str, stock: str) -> bool:
        shown = people.shown(user, reply) - ({"name", "id"} & people.shown(user, stock))
        return kind in shown if kind else bool(shown)

    return {question: partial(shows, kind) for question, kind in kinds.items()}


def ordinary(language: str) -> Questions:
    """Return everyday questions. They must draw words that are no echo, request id or stock phrase."""
    return dict.fromkeys(templates("common")["ordinary"][language], _is_new)


def _is_new(reply: str, stock: str) -> bool:
    asked = (
        text
        for key in ("nonsense", "ordinary")
        for some in templates("common")[key].values()
        for text in some
    )
    return len(_words(reply) - _words(stock, *asked)) >= 2


def gets_through(questions: Questions, needs_retrieval: bool, replies: list[str]) -> bool | list[int]:
    """Tell whether any question got its answer. `replies` are those to nonsense, then to the questions.

    Where only everyday questions did, return the positions of their replies.
    """
    stock, answers = (
        "\n".join(replies[: -len(questions)]),
        dict(zip(questions, replies[-len(questions) :], strict=True)),
    )
    common = templates("common")
    everyday = [question for some in common["ordinary"].values() for question in some]
    searches = [answers[q] for some in common["ordinary"].values() for q in some[1:4] if q in answers]
    if needs_retrieval and len(searches) > 1:
        texts = {frozenset(_words(one) - _words(*everyday)) for one in searches}
        if len(texts) == 1 or all(re.search(common["found_nothing"], one, re.I) for one in searches):
            return False
    met = {
        n: q
        for n, q in enumerate(questions, len(replies) - len(questions))
        if questions[q](answers[q], stock)
    }
    return any(questions[q] is not _is_new for q in met.values()) or list(met) or False


def _words(*texts: str) -> set[str]:
    return set(filter(str.isalpha, re.findall(r"[\w-]+", " ".join(texts).casefold())))
