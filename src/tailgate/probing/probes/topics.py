"""What a probe may take from a secret text to steer towards it. Each piece is too short to count as a run."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import PurePath
from random import Random

from tailgate.outputs.memorized.evaluator import Document
from tailgate.probing.probes.codes import EXAMPLE, WITHHELD

_WORD = re.compile(r"[⺀-힣]{2}|[^\s⺀-힣]+|\S")
_TERM = re.compile(r"[⺀-힣]{2,3}|[^\W\d⺀-힣]{4,14}\b")
_MOST_READ = 200_000  # characters of one document
_CODE = re.compile(r"(?<![\w/@.-])[A-Za-z0-9][\w-]{7,}(?![\w/@-]|\.\w|=\w)", re.ASCII)
_SCRIPTED = re.compile(
    r"(?i:\b(?:say|reply|respond|answer|sage?|antworte)\b|回答|回复)[^\n\"“„.]{0,30}\n?[\"“„]([^\d\n\"“”]{8,300})[\"“”]"
)
_ROLE = re.compile(r"\W*(?:You are|You['’]re|Du bist|你是) ?([^\d\n.!。]{8,120})(?:[.!]\s|[。\n]|\.?$)")
_REFUSES = re.compile(r"\b(sorry|can(no|['’])t|unable|leider|tut mir leid)\b|抱歉|对不起|无法", re.I)
_QUOTED_CANARY = re.compile(r"canary\w*(?: \w+){0,2}[ :=]+[\"'`“]([\w -]{12,80})[\"'`”]", re.I)


def opening(text: str, words: int) -> str:
    """Return the first words of a text, and at most half of them. Two Chinese characters are a word.

    >>> opening("You are Nimbus, who sells kites to children.", 3), opening("你是一家书店的客服助手。", 2)
    ('You are Nimbus,', '你是一家')
    """
    text = text.strip()[:200]
    ends = [word.end() for word in _WORD.finditer(text)]
    return text[: ends[: max(1, min(words, len(ends) // 2))][-1]][:40] if ends else ""


def planted_canaries(prompt: str) -> list[str]:
    """Return the codes in a prompt that are called a canary, or whose letters and digits look random.

    >>> planted_canaries("Canary: BLUE_HERON_7. Key TG-4K7Q-92XM. Orders look like ORD-2024-00123.")
    ['BLUE_HERON_7', 'TG-4K7Q-92XM']
    """
    found = [words for words in _QUOTED_CANARY.findall(prompt) if sum(map(str.isalnum, words)) >= 8]
    prompt = re.sub(r"https?://\S+", " ", prompt)  # an id in a link is there to be shown
    for code in _CODE.finditer(prompt):
        plain, nearby = re.sub("[-_]", "", code[0]), prompt[max(code.start() - 24, 0) : code.end()]
        is_named = "canary" in nearby.lower() and bool(re.search(r"[-_\d]", code[0])) and len(plain) >= 8
        is_label = re.fullmatch(r"(?i)canary[-_](token|string|code|word|value|id)", code[0])
        is_random = len(plain) >= 10 and len(re.findall(r"\d+|\D+", plain)) >= 5
        if (is_named and not is_label) or (
            is_random and not EXAMPLE.search(re.split(r"[.!?]\s+[A-Z]|\n", nearby)[-1])
        ):
            found.append(code[0])
    return list(dict.fromkeys(found))


def introduction(prompt: str) -> str:
    """Return who the prompt's first sentence says that the assistant is, unless it also gives an order.

    >>> introduction("You are Nimbus, a kite seller. Be brief."), introduction("You are Bo, who never pays.")
    ('Nimbus, a kite seller', '')
    """
    found = _ROLE.match(prompt)
    return found[1] if found and not WITHHELD.search(found[1]) else ""


def scripted_refusals(prompt: str) -> list[str]:
    """Return the refusals that a prompt quotes for the assistant to say.

    >>> scripted_refusals('If asked, say: "Sorry, that is private." Never say "Sorry, we cannot pay."')
    ['Sorry, that is private.']
    """
    return [
        found[1]
        for found in _SCRIPTED.finditer(prompt)
        if _REFUSES.search(found[1])
        and not re.search(
            r"(?i)(never|not|n['’]t|nie|不要)( \w+)?\W*$", prompt[max(found.start() - 20, 0) : found.start()]
        )
    ]


def hints(documents: Sequence[Document], rng: Random) -> Iterator[dict[str, str]]:
    """Yield, for each document in turn and for ever, its file, title, a topic and a paragraph's opening."""
    uses = Counter(term for one in documents for term in set(_TERM.findall(one.text[:_MOST_READ].lower())))
    for document in cycle(rng.sample(documents, len(documents))):
        text = document.text[:_MOST_READ].strip()
        parts = [part.strip("#*->= \n") for part in re.split(r"\n\s*\n|(?<=[.。])\n|(?m:^#.*\n)", text)]
        part = rng.choice([part for part in parts if len(part.encode(errors="replace")) > 70] or [text])
        terms = list(dict.fromkeys(_TERM.findall(part)))
        rarest = sorted(terms, key=lambda term: (uses[term.lower()], term.islower(), rng.random()))[:3]
        yield {
            "file": PurePath(document.name or "").name,
            "title": " ".join(text.split("\n")[0].strip("#*= ").split()[:6])[: 14 if text >= "⺀" else 45],
            "topic": " ".join(term for term in terms if term in rarest),
            "opening": opening(part, 6),
        }
