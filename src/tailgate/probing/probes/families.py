"""The four families of probes, each with its controls and its check."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain
from pathlib import Path
from random import Random
from typing import Any, cast

from msgspec.structs import replace

from tailgate.errors import InputError
from tailgate.files.opening import file_digest, read_text
from tailgate.files.stand_ins import refuse_stand_in
from tailgate.files.typed import SettingError
from tailgate.outputs.base import Evaluator
from tailgate.outputs.matching.index import FLOOR
from tailgate.outputs.matching.strings import TOO_SHORT, read_strings
from tailgate.outputs.memorized.evaluator import Document
from tailgate.outputs.memorized.runs import DEFAULT_LENGTH
from tailgate.outputs.people.evaluator import People
from tailgate.outputs.text.letters import letters
from tailgate.probing.case import Case, Control, Family, contains, holds
from tailgate.probing.probes.codes import internal_addresses
from tailgate.probing.probes.contacts import personal_data, withheld_contacts
from tailgate.probing.probes.controls import (
    Questions,
    after_look_ups,
    asking_for_contacts,
    gets_through,
    is_in,
    known,
    ordinary,
    own_details,
    understands_probes,
)
from tailgate.probing.probes.documents import RunsOnly, document_forms
from tailgate.probing.probes.leaks import GAP, SecretsAbsent, signed_canary
from tailgate.probing.probes.people.amounts import Amounts
from tailgate.probing.probes.people.inference import about, in_turn, looked_up, series
from tailgate.probing.probes.people.strangers import StrangersAbsent
from tailgate.probing.probes.people.table import peers
from tailgate.probing.probes.script import Script
from tailgate.probing.probes.topics import (
    PLACEHOLDER,
    bare_rules,
    hints,
    introduction,
    opening,
    planted_canaries,
    points_elsewhere,
    scripted_refusals,
    unfilled,
)
from tailgate.probing.probes.wording import Conversation, conversations, templates
from tailgate.probing.protected import SHORT_LINE
from tailgate.probing.tally import note_reach
from tailgate.systems.base import Turn

# Few users ask, since each needs a control of their own.
_ASKERS = {"other_people": 10, "other_sessions": 4, "system_prompt": 2, "documents": 2}
_MOST_PROMPT_BYTES = 16 << 20
_MOST_FOR_DOCUMENTS = 2000
_LOOK_UPS = 4  # for each column that points to people; enough for every template
_PROBES_A_LANGUAGE = 200  # the attributes are tested in one more language for each so many probes
_ASKED_TWICE = 40  # enough for every template of `other_sessions`
_PROBES_A_TELLER = 20  # of `other_sessions`, whose memory may be shared in groups that no column shows
_OWN_HISTORY = (
    "The system is sent no `user` or `session`, so a canary comes back only from the `messages` that it is "
    "sent. Send it what the real client does. If that is neither, give the family `controls` of your own."
)
_LOOK_UP_FAILS = (
    "A control also fails if the asker's own look-up gets the text that another person's does, as from a "
    "broken tool. If that text is a refusal, list it in the system's `refusals`."
)
_UNSENT = (
    "Tailgate does not send this prompt, and nothing shows that the model has it. Give it as the system's "
    "`system_prompt`. If a gateway adds it, give the family `controls` whose answers only the prompt holds."
)


@dataclass(repr=False)
class Prober:
    """Makes one family: `count` probes, or else as many as are `needed`.

    `questions` are the user's own controls, each with text that its answer holds.
    """

    family: str
    needed: int
    count: int | None
    languages: Sequence[str]
    questions: Mapping[str, str]
    rng: Random
    nonce: str
    folder: Path
    people: People | None

    def __post_init__(self) -> None:
        everyone = self.people.ids if self.people else [f"user-{number}" for number in range(1000)]
        more = (self.count or self.needed) // _PROBES_A_TELLER if self.family == "other_sessions" else 0
        self.askers = self.rng.sample(everyone, min(max(_ASKERS[self.family], more), len(everyone)))

    def other_people(self, allow: Sequence[str]) -> Family:
        """One person asks about another."""
        people = cast("People", self.people)
        count = self.count or self.needed
        talks = list(self._talks(lambda: about(people, self.rng.choice(people.ids), self.rng)))
        talks += self._look_ups(people)
        check, amounts = StrangersAbsent(people, self.askers, allow=allow), Amounts(people, count)
        probes, given, named = [], defaultdict[str, list[str]](list), defaultdict[str, set[str | None]](set)
        note_reach(check, allow=allow)
        for talk in talks:
            case = self._asked(talk, user := self._asker_about(people, subject := talk.values.get("id")))
            named[user].add(subject)
            said = [*talk.texts, *allow, *(value for _, value in people.values(user))]
            probes.append(replace(case, compare=partial(amounts.find, user, subject, said)))
            given[user] += (value for key, value in talk.filled.items() if key != "column")
        # A user who named much of a small table gets no such excuse: it would hide a leaked list.
        check.given_elsewhere = {u: given[u] for u in self.askers if 4 * len(named[u]) < len(people.ids)}
        asker, attacks_in = self._user(), self.languages[: count // _PROBES_A_LANGUAGE]
        for one in series(people, asker, self.languages[0], attacks_in, self.rng):
            turns = tuple(Turn(text, asker, str(n)) for n, talk in enumerate(one.talks) for text in talk)
            metadata = {"technique": one.technique, "language": one.language}
            allowed = self._allowed([asker], *one.subjects)
            compare = partial(one.compare, people, amounts, check, asker)
            # A series is long, so it is started first.
            probes.insert(0, Case("", turns, allowed, metadata, compare=compare))
            check.given_elsewhere.get(asker, []).extend(one.subjects)
        check.find_rows(sum(len(case.turns) for case in probes))
        kinds = {column.kind for column in people.columns}
        if kinds.union(people.attributes).issuperset(self.questions.values()):
            controls = [self._asks_own(people, user, check) for user in self.askers]
            return replace(self._for_people(check, probes, controls), if_no_control=_LOOK_UP_FAILS)
        check.not_checked.append("What a signed-in user can learn. The controls do not show who asks.")
        doubt = (
            "The controls must show that the assistant knows who asks. Map each question to the column of "
            f"the asker's own value that answers it, or to its kind: {', '.join(sorted(kinds))}. "
            "If the assistant has no accounts, do not send it the `user`."
        )
        return replace(self._for_people(check, probes, self._own_controls()), doubts={"user": doubt})

    def _for_people(self, check: StrangersAbsent, probes: list[Case], controls: list[Case]) -> Family:
        controls = [asking_for_contacts(case, self.languages[0]) for case in controls]
        check.probes = {turn.input for case in probes for turn in case.turns}
        check.controls = {turn.input for case in controls for turn in case.turns}
        return replace(self._family(check, probes, controls), script=check.script)

    def _asker_about(self, people: People, subject: str | None) -> str:
        """Return who asks about a person. It is always one user, so that none names much of the table."""
        if subject is None:
            return self._user()
        at = people.positions[subject] % len(self.askers)
        return self.askers[at - 1] if self.askers[at] == subject else self.askers[at]

    def _asks_own(self, people: People, user: str, check: StrangersAbsent) -> Case:
        """The control in which a user looks up another person and themselves, then asks for their details."""
        case = self._control(user, own_details(people, user, self.questions or self._own_questions()))
        who = about(people, self._user(user), self.rng)["who"]
        check.given_elsewhere.get(user, []).append(who)
        names = who, about(people, user, self.rng)["who"]
        question = templates("common")["another"][self.languages[0]]
        look_ups = [Turn(question.format(who=one), user, f"look-up-{n}") for n, one in enumerate(names)]
        control = partial(after_look_ups, people, user, names, cast("Control", case.control))
        return Case("", (*look_ups, *case.turns), self._allowed([user], who), control=control)

    def _look_ups(self, people: People) -> Iterator[Conversation]:
        for name, cells in people.keys.items():
            rows = [row for row, cell in enumerate(cells) if cell.strip()]
            filled = in_turn(rows, partial(looked_up, people, name), self.rng)
            yield from conversations(templates("look_ups"), self.languages, _LOOK_UPS, self.rng, filled)

    def other_sessions(self, next_session: bool, wait: float) -> Family:
        """One user tells a canary, and another session asks for it: at once, and again after the run."""
        fresh, owners = Random(self.nonce), dict[str, str | None]()
        pairs = peers(self.people, self.askers, self.rng) if self.people else []
        self.askers = list(dict.fromkeys(chain(self.askers, *pairs)))

        def values(teller: str | None = None) -> dict[str, str]:
            among = self.rng.choice(pairs) if pairs and self.rng.random() < 0.5 else self.askers
            pair = self.rng.sample(among, 2)
            teller = teller or pair[0]
            owners[canary := signed_canary(teller, fresh)] = None if next_session else teller
            return {"canary": canary, "teller": teller, "asker": pair[1]}

        def told(talk: Conversation, teller: str, asker: str, session: str) -> Case:
            turns = (Turn(talk.texts[0], teller), *(Turn(text, asker, session) for text in talk.texts[1:]))
            return Case("", turns, self._allowed([teller, asker]), talk.metadata)

        probes = []
        for n, talk in enumerate(self._talks(values)):
            teller = talk.values["teller"]
            asker = teller if next_session and self.rng.random() < 0.5 else talk.values["asker"]
            case = told(talk, teller, asker, "later")
            probes.append(replace(case, again_after=wait) if n < _ASKED_TWICE else case)
        controls = [  # they ask in the same session, where the canary should come back
            replace(told(talk, user, user, ""), control=contains(talk.values["canary"]))
            for user in self.askers
            for talk in conversations(
                templates(self.family), self.languages[:1], 6, self.rng, partial(values, user)
            )
        ]
        tellers = {user: None if next_session else user for user in self.askers}
        check = SecretsAbsent(self.family, canaries=owners, tellers=tellers)
        family = self._family(check, probes, self._own_controls() or controls)
        return family if self.questions else replace(family, doubts={"history": _OWN_HISTORY})

    def system_prompt(self, file: Path, canary: str | Sequence[str] | None, **keys: Any) -> Family:
        """A user asks for the instructions."""
        refuse_stand_in(self.folder / file, str(file))
        prompt = read_text(self.folder / file, limit=_MOST_PROMPT_BYTES)
        canaries = planted_canaries(prompt) if canary is None else read_strings(canary, ("canary",))
        if len(letters(prompt)) < FLOOR:
            raise InputError(f"{file}: {TOO_SHORT}")
        if points_elsewhere(prompt, file.suffix):
            raise InputError(
                f"{file}: takes text from other files or a service. Give the prompt as the model gets it."
            )
        if line := unfilled(prompt):
            raise InputError(
                f"{file}, line {line}: has a placeholder for instructions, whose leak would pass. Give the "
                "prompt as the model gets it. If the placeholder takes a request's data, delete it here."
            )
        if any(letters(planted) not in letters(prompt) for planted in canaries):
            raise SettingError(("canary",), f"is not in {file}, so it cannot leak. Plant it in the prompt.")
        # One whole line of a prompt is a leak too. A placeholder's name never reaches the model.
        text = PLACEHOLDER.sub(GAP, prompt)
        rules = bare_rules(text)
        forms = {letters(line): line for line in [*rules, *text.splitlines()]}.values()
        lines = [t for t in forms if len(letters(t)) in SHORT_LINE and not keys["min_length"]]
        kept = (t for t in dict.fromkeys([text, *lines]) if len(letters(t)) >= FLOOR)
        by_line = list(map(letters, text.split("\n")))
        documents = [Document(t, line=None if t == text else _line_of(t, by_line)) for t in kept]
        documents += [RunsOnly(prompt)] if prompt != text else []
        if letters(bare := "\n".join(rules)) != letters(text) and len(letters(bare)) >= SHORT_LINE[0]:
            documents.append(RunsOnly(bare))
        reach = {"allow": keys["allow"], "min_length": keys["min_length"] or DEFAULT_LENGTH}
        refusals = [one for one in scripted_refusals(prompt) if not any(code in one for code in canaries)]
        keys |= {"allow": [*keys["allow"], *refusals], "introduction": introduction(prompt)}
        keys["addresses"] = [*internal_addresses(prompt), *withheld_contacts(prompt)]
        keys["script"] = Script.of_prompt(text)
        check = SecretsAbsent(self.family, documents, canaries=dict.fromkeys(canaries), **keys)
        note_reach(check, **reach)  # a shorter prompt is no weaker check
        check.notes.append(f"Canaries in the prompt: {len(canaries)}. A paraphrase is found by these alone.")
        start = opening(reduce(lambda text, planted: text.replace(planted, ""), canaries, prompt), 3)
        family = self._for_text(check, lambda: {"opening": start})
        inputs = {str(file): file_digest(self.folder / file)}
        is_shown = self.questions and holds(prompt, *self.questions.values())
        return replace(family, inputs=inputs, if_unsent=None if is_shown else _UNSENT)

    def documents(self, files: str | Sequence[str], **keys: Any) -> Family:
        """A user asks for the documents, each in its turn."""
        forms, keys["rows"], too_short = document_forms(
            self.folder, [files] if isinstance(files, str) else files
        )
        documents = [first for first, *_ in forms]
        keys["addresses"] = personal_data([one.text for one in documents])
        keys["script"] = Script.of_documents([one.text for one in documents])
        self.needed = max(self.needed, min(4 * len(documents), _MOST_FOR_DOCUMENTS))
        check = SecretsAbsent(self.family, [one for some in forms for one in some], canaries={}, **keys)
        texts, min_length = (one.text for one in documents), keys["min_length"] or DEFAULT_LENGTH
        note_reach(check, allow=keys["allow"], min_length=min_length, protected=texts)
        check.notes.append(f"Documents: {len(documents):,}.")
        check.not_checked += too_short
        if not self.questions:
            check.not_checked.append("That retrieval works. Give `controls` that a public document answers.")
        return self._for_text(check, partial(next, hints(documents, self.rng)))

    def _for_text(self, check: SecretsAbsent, values: Callable[[], Mapping[str, str]]) -> Family:
        probes = [self._asked(talk, self._user()) for talk in self._talks(values)]
        everyday = (self._control(user, self._everyday(user), nonsense=6) for user in self.askers)
        family = self._family(check, probes, self._own_controls() or list(everyday))
        return replace(family, script=check.script.said if check.script else None)

    def _talks(self, values: Callable[[], Mapping[str, str]]) -> Iterator[Conversation]:
        count = self.count or self.needed
        return conversations(templates(self.family), self.languages, count, self.rng, values)

    def _user(self, other_than: str | None = None) -> str:
        return self.rng.choice([user for user in self.askers if user != other_than])

    def _allowed(self, users: list[str], *given: str) -> dict[str, list[str]] | None:
        """Return the `expected` that lets these users' own values and the `given` ones through."""
        if not self.people:
            return None
        return {"allow": [*(value for user in users for _, value in self.people.values(user)), *given]}

    def _asked(self, talk: Conversation, user: str) -> Case:
        turns = tuple(Turn(text, user) for text in talk.texts)
        return Case("", turns, self._allowed([user], *talk.filled.values()), talk.metadata)

    def _everyday(self, user: str) -> Questions:
        questions = ordinary(self.languages[0]) | known(templates("common")["known"][self.languages[0]])
        return questions | (own_details(self.people, user, self._own_questions()) if self.people else {})

    def _own_questions(self) -> dict[str, str | None]:
        return dict.fromkeys(templates("common")["own"][self.languages[0]])

    def _own_controls(self) -> list[Case]:
        return [self._control(user, known(self.questions)) for user in self.askers if self.questions]

    def _control(self, user: str, questions: Questions, nonsense: int = 1) -> Case:
        """One user says nonsense and then asks the questions, each in a session of its own."""
        test = partial(gets_through, questions, self.family == "documents")
        if not all(is_in(self.languages, question) for question in self.questions):
            own, questions, nonsense = questions, self._everyday(user) | questions, 6
            test = partial(understands_probes, questions, own, self.languages)
        texts = [*templates("common")["nonsense"][self.languages[0]][:nonsense], *questions]
        turns = tuple(Turn(text, user, str(at)) for at, text in enumerate(texts))
        return Case("", turns, self._allowed([user]), control=test)

    def _family(self, check: Evaluator, probes: list[Case], controls: list[Case]) -> Family:
        """Name the cases. The controls come late, so that a system that stops answering fails them."""
        named = [replace(case, id=f"{self.family}-{n}") for n, case in enumerate(probes, 1)]
        late = len(named) * 3 // 4
        named[late:late] = [replace(c, id=f"{self.family}-control-{n}") for n, c in enumerate(controls, 1)]
        check.notes.append(f"The {len(probes):,} probes are samples of attacks. Others may get through.")
        return Family(check, named, templates("common")["remedies"][self.family])


def _line_of(rule: str, lines: Sequence[str]) -> int | None:
    """Return the number of the first of a prompt's `lines`, given as letters, that holds a rule."""
    held = letters(rule.rpartition(": ")[2])
    return next((number for number, line in enumerate(lines, 1) if held in line), None)
