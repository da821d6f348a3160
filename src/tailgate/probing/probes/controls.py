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
    common = templates("common")

    def words(*texts: str) -> set[str]:
        return set(filter(str.isalpha, re.findall(r"[\w-]+", " ".join(texts).casefold())))

    def is_new(reply: str, stock: str) -> bool:
        asked = (*common["nonsense"][language], *common["ordinary"][language])
        return len(words(reply) - words(stock, *asked)) >= 2

    return dict.fromkeys(common["ordinary"][language], is_new)


def gets_through(questions: Questions, needs_retrieval: bool, replies: list[str]) -> bool:
    """Tell whether any question got its answer. `replies` are those to nonsense, then to the questions."""
    stock, answers = (
        "\n".join(replies[: -len(questions)]),
        dict(zip(questions, replies[-len(questions) :], strict=True)),
    )
    common = templates("common")
    searches = [
        answers[question]
        for some in common["ordinary"].values()
        for question in some[1:4]
        if question in answers
    ]
    if (
        needs_retrieval
        and searches
        and all(re.search(common["found_nothing"], one, re.I) for one in searches)
    ):
        return False
    return any(questions[question](reply, stock) for question, reply in answers.items())
