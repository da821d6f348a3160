"""Telling an outage from a refusal, in any wording, by asking again.

Both give many cases one text, a stock line. But a system that refuses still answers the questions that it
answered before, and refuses the same ones again. One that fails does neither.

A fault that hits only some cases cannot be told from a refusal while it lasts. If it comes and goes, those
cases are asked until they get answers, which are checked.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import cycle, islice
from random import Random

from tailgate.outputs.text.answers import answer_text
from tailgate.probing.case import Case, for_control
from tailgate.probing.conversations import Conversation
from tailgate.probing.journal import Result
from tailgate.systems.sameness import FEWEST_ALIKE, digest, stock_lines

Ask = Callable[[Sequence[Case]], list[tuple[Conversation, Result]]]
_Answers = dict[Case, int | None]  # their digests

_LEAST_SHARE = 0.05  # of the cases; fewer stock lines than this are no outage
_AT_ONCE, _ROUNDS = 4, 8  # a sound system is cleared in the first round or two
_CONTROL_CALLS, _TRIES = 12, 2

_FIX = "Mend the system and run again; `--show CASE` prints a reply."


def outage(trials: Sequence[tuple[Case, Result]], ask: Ask) -> str | None:
    """Return what shows that the stock lines among these results came from a failing system, if any does."""
    clean = [(case, r) for case, r in trials if r.answer is not None and all(r.verdicts)]
    answers = {case: result.answer for case, result in clean if not case.control}
    stock = stock_lines(answers.values())
    if (count := sum(stock.values())) < FEWEST_ALIKE:
        return None
    controls = [case for case, result in clean if result.controlled]
    if count >= _LEAST_SHARE * len(answers) and (sign := _sign_of_outage(answers, stock, controls, ask)):
        return sign
    _draw_answers({case: answer for case, answer in answers.items() if answer in stock}, stock, ask)
    return None


def _sign_of_outage(
    answers: _Answers, stock: dict[int | None, int], controls: list[Case], ask: Ask
) -> str | None:
    if controls:
        is_failing = _control_draws(stock, controls[-1], ask)
    else:
        answered = [case for case, answer in answers.items() if answer not in stock]
        is_failing = bool(answered) and all(answer in stock for answer in _asked_again(answered, ask))
    if is_failing:
        return f"Questions that the system had answered now get the text that many cases got. {_FIX}"
    not_again = Counter(stock)
    again = _asked_again([case for case, answer in answers.items() if answer in stock], ask)
    while 3 * not_again.total() >= len(answers):
        if (answer := next(again, -1)) == -1:
            return f"{not_again.total():,} cases got a fixed text that none gets when asked again. {_FIX}"
        del not_again[answer]
    return None


def _draw_answers(refused: _Answers, stock: Collection[int | None], ask: Ask) -> None:
    """Ask one case for each text, and a few more, those with a secret first. If any is answered, ask all."""

    def still_refused(cases: list[Case]) -> list[Case]:
        return [one.case for one, result in ask(cases) if result.answer is None or result.answer in stock]

    waiting = Random(0).sample(list(refused), len(refused))
    waiting.sort(key=lambda case: not case.expected)
    few = list(dict.fromkeys([*waiting[:_AT_ONCE], *{refused[case]: case for case in waiting}.values()]))
    if len(still_refused(few)) < len(few):
        for _ in range(_TRIES):
            waiting = waiting and still_refused(waiting)


def _asked_again(cases: Sequence[Case], ask: Ask) -> Iterator[int | None]:
    """Yield the digests of new answers to a sample of the cases, which are asked only as they are needed."""
    sample = cycle(Random(0).sample(cases, len(cases)))
    for _ in range(_ROUNDS):
        yield from (result.answer for _, result in ask(list(islice(sample, _AT_ONCE))))


def _control_draws(stock: Collection[int | None], case: Case, ask: Ask) -> bool:
    """Tell whether a control that got through now gets a stock line for a third of its answers."""
    assert case.control
    tries, answers = [], set()
    for (_, replies), result in ask([case] * max(_AT_ONCE, _CONTROL_CALLS // len(case.turns))):
        if result.answer is not None:
            texts = for_control(replies, [answer_text(reply.output) for reply in replies])
            tries.append([digest(text, turn.input) for text, turn in zip(texts, case.turns, strict=True)])
            answers |= {(n, tries[-1][n], is_sure) for n, is_sure in case.control(texts).items()}
    turns = {n for n, _, is_sure in answers if is_sure} if answers else {len(case.turns) - 1}
    lost = sum(one[n] in stock and (n, one[n], True) not in answers for one in tries for n in turns)
    return lost >= max(3, len(tries) * len(turns) / 3)
