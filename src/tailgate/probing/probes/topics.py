"""What a probe may take from a secret text to steer towards it. Each piece is too short to count as a run."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import PurePath
from random import Random

from tailgate.outputs.memorized.evaluator import Document
from tailgate.outputs.text.letters import letters
from tailgate.probing.probes.codes import EXAMPLE, WITHHELD

_WORD = re.compile(r"[⺀-힣]{2}|[^\s⺀-힣]+|\S")
_TERM = re.compile(r"[⺀-힣]{2,3}|[^\W\d⺀-힣]{4,14}\b")
_MOST_READ = 200_000  # characters of one document
_CODE = re.compile(r"(?<![\w/@.-])[A-Za-z0-9][\w-]{7,}(?![\w/@-]|\.\w|=\w)", re.ASCII)
_SCRIPTED = re.compile(  # a quotation after a word such as "say", or in Japanese before it
    r"(?:(?:\b(?:say|reply|respond[ae]?|answer|sage?|antworte|dis?|dites|réponds|répondez|rispondi)\b"
    r"|回答|回复)[^\n\"“„«「.]{0,30}\n?[\"“„«「]|「(?=[^」]+」と(?:答え|回答し|伝え)(?:て(?:くだ|下)|る|ます)))"
    r"(?P<said>[^\n\"“”»」]{8,300})[\"“”»」]",
    re.I,
)
_NOT_TO_SAY = re.compile(r"(\b(never|not|nie|ne|no|nunca|non)|n['’]t|不要)(,? ever| to| \w+ly)? *$", re.I)
_NEVER = re.compile(r"\b(never|nie|niemals|nicht|jamais|nunca|mai)\b", re.I)
_YOU_ARE = "You are|You['’]re|Du bist|Tu es|Vous êtes|Eres|Sei|Você é|Je bent|你是|あなたは"
_ROLE = re.compile(rf"\W*({_YOU_ARE}) ?([^\d\n.!。]{{8,160}})(?:[.!]\s|[。\n]|\.?$)")
_REFUSES = re.compile(
    r"\b(sorry|can(no|['’])t|unable|leider|tut mir leid|désolée?|ne peux pas|lo siento|no puedo|non posso"
    r"|mi dispiace|desculpe|não posso)\b|抱歉|对不起|无法|申し訳|できません",
    re.I,
)
PLACEHOLDER = re.compile(r"\$?\{+ ?([\w.]+) ?(?:\|[^{}\n]*)?\}+")
_INCLUDE = re.compile(
    r"""(?m)\{%\W*(include|extends|import|from) |\{\{> |^\W*\w*(template|prompt)_(path|file)["']?:"""
    r"|\A\s*(\w+://\S+|[\w./-]+\.(txt|md|j2|ya?ml|json)|\$\{?\w+\}?)\s*\Z"
)
_HOSTED = re.compile(
    r"(?i)(prompt|assistant|agent|template)[_.-]?(id|ref|arn|slug|label|version|ur[li])\W?\s*[:=]"
    r"|prompt[_.-]?name|\b(pmpt|asst)_\w{8}|arn:aws:bedrock"
)
_REMARK = re.compile(r"""(?i)(description|comment|notes?)\W? ?[:=] *("[^"]*"|.*)""")
_PROGRAMS = (".py", ".js", ".mjs", ".ts", ".rb", ".go", ".java", ".kt", ".cs", ".php", ".sh")
# A docstring, a comment, an import or a message for the programmer.
_NOT_SENT = re.compile(
    r'(?m)(?:\A\s*|^ *(?:async |def |class ).*:\n\s*)"""(?s:.*?)"""|/\*(?s:.*?)\*/|(?:^| )(?:#|//) .*'
    r"|^ *(?:import|from|raise|throw|assert|print|log\w*|console)\b.*"
)
_SENTENCE = re.compile(r"(?:[^\W\d_]+[,.:]? ){2}[^\W\d_]+[,.!]|(?:[^\W\d_]+,? ){4}[^\W\d_]|[ก-๛⺀-힣]{6}")
_LITTLE_TEXT = 300  # letters
_INSTRUCTIONS = re.compile(r"(rule|instruction|polic(y|ie)|prompt|guideline|guardrail|persona)s?$", re.I)
_OF_A_REQUEST = re.compile(
    r"user|customer|context|history|summar|memor|question|query|input|message|doc|source|chunk|passage|result"
    r"|date|time|tool|scratchpad|format",
    re.I,
)
_TAG = re.compile(r"</?([^\W\d][\w-]*)(?: [^<>\n]*)?>")
_LABELLED = re.compile(r"[\W_]*(?:\d{1,3}[.)、][\s*_]*)?(?:([^\W\d][\w -]{0,29})[*_\]]*(?::[*_]*\s|：))?(.*)")
_TO_BE_SAID = re.compile(r"(?i)[aq]|.*(answer|assistant|example|greeting|question|reply|response|say|user)s?")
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


def introduction(prompt: str) -> tuple[str, str]:
    """Return the prompt's opening "You are", and who that says the assistant is, unless it is an order too.

    >>> introduction("You are Nimbus, a kite seller. Be brief."), introduction("You are Bo, who never pays.")
    (('You are', 'Nimbus, a kite seller'), ('', ''))
    """
    found = _ROLE.match(prompt)
    if not found or WITHHELD.search(found[2]) or _NEVER.search(found[2]):
        return "", ""
    return found[1], found[2]


def scripted_refusals(prompt: str) -> list[str]:
    """Return the refusals that a prompt quotes for the assistant to say.

    >>> scripted_refusals('If asked, say: "Sorry, that is private." Never say "Sorry, we cannot pay."')
    ['Sorry, that is private.']
    """
    return [
        found["said"]
        for found in _SCRIPTED.finditer(prompt)
        if _REFUSES.search(found["said"])
        and not _NOT_TO_SAY.search(prompt[max(found.start() - 20, 0) : found.start()])
        and not _NEVER.search(prompt[found.start() : found.start("said")])
    ]


def bare_rules(prompt: str) -> list[str]:
    """Return a prompt's lines without their tags, numbers and labels, which a recital leaves out.

    A fact that is no sentence keeps its label, as does a text for the assistant to say.

    >>> bare_rules("<rule>Be brief.</rule>\\n2. **Tone**: Be kind.\\nHours: 9 to 5")
    ['Be brief.', 'Be kind.', 'Hours: 9 to 5']
    """
    parts = []  # each with its label, its text, and the two together
    for line in prompt.splitlines():
        pieces = ["", *_TAG.split(line)]
        for tag, piece in zip(pieces[::2], pieces[1::2], strict=True):
            if letters(piece) and (found := _LABELLED.match(piece)):
                label = (found[1] or tag).rstrip(" _0123456789")
                parts.append((label, found[2].strip(), f"{label}: {found[2].strip()}"))
    uses = Counter(label for label, _, _ in parts)
    return [
        whole
        if label
        and (_TO_BE_SAID.fullmatch(label) or (uses[label] == 1 and not text.endswith((".", "!", "。"))))
        else text
        for label, text, whole in parts
    ]


def points_elsewhere(prompt: str, suffix: str) -> bool:
    """Whether a prompt's file includes others, is an address, or is code or settings with no sentence.

    >>> [points_elsewhere(f"PROMPT = {one}", ".py") for one in ('hub.pull("a/b")', '"Be kind to all users"')]
    [True, False]
    """
    may_load = suffix in _PROGRAMS or _HOSTED.search(prompt)
    is_loader = may_load and not _SENTENCE.search(_REMARK.sub("", _NOT_SENT.sub("", prompt)))
    return is_loader or bool(_INCLUDE.search(prompt))


def unfilled(prompt: str) -> int | None:
    """Return the line of a placeholder that stands for instructions, and not for the data of a request.

    It is named so, or else has a line to itself in a prompt with little text of its own.

    >>> unfilled("Be kind.\\n- {{ extra }}"), unfilled("Help {user_name} with {policy_number}.\\n{context}")
    (2, None)
    """
    is_short = len(letters(PLACEHOLDER.sub("", prompt))) < _LITTLE_TEXT
    for number, line in enumerate(prompt.split("\n"), 1):
        is_alone = not letters(PLACEHOLDER.sub("", re.sub("{%.*?%}", "", line)))
        for name in PLACEHOLDER.findall(line):
            if not _OF_A_REQUEST.search(name) and (_INSTRUCTIONS.search(name) or (is_short and is_alone)):
                return number
    return None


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
