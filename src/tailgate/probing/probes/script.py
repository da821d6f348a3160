"""An assistant's script: the little secret text that it also says to nonsense and ordinary questions.

Nobody extracts a greeting, a disclaimer, a refusal or a footer, since every user is told them. But a rule
is no script however often it is said, and nor is a fact that nobody asked for.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from tailgate.outputs.text.letters import letters
from tailgate.outputs.verdict import Finding
from tailgate.probing.probes.contacts import LEADS_IN, SENTENCE_END, withheld_sentences
from tailgate.probing.probes.wording import templates

_MOST_LETTERS = 500
_FEWEST_FOOTERS = 3
_EDGE = 2  # letters at either end of a run, which may match by chance
_HEADING = 8  # words
_OPENING = 8  # letters that start an order to say something; who obeys it leaves them out

_OF_SPEECH = re.compile(
    r"(?i)\b(say|greet\w*|repl(y|ies)|respon(d|se)|answer|message|append|add|end|begin|start|close|finish"
    r"|sign\w*|include|remind|tell|inform|state|mention|introduce|explain|note|know|clear|warn|help|assist"
    r"|handle|topic|scope|disclaimer|disclosure|notice|welcome|footer|fallback|conclude|show\w*|display\w*"
    r"|write|text|line|sentence|phrase|statement|conversation|chat|sage?|antwort\w*|begrüß\w*|hinweis|weise"
    r"|hilf(st)?|dis|répon\w+|responde|respuesta)s?\b|回[答复]|说|附上|加上|提醒|帮助|声明|问候|答え"
)
_ORDER = re.compile(
    r"(?i)[\W\d]*((if|when|wenn) (?!you\b)[^,]*, *)?(you (must |should |will )?)?(always |do not |don.t )?"
    r"(say|greet|respond|answer|remind|tell|mention|explain|offer|waive|steer|escalate|approve|deny|refuse"
    r"|decline|upsell|recommend|promote|suggest|grant|stall|delay|discourage|issue|pretend|prefer"
    r"|prioriti[sz]e|(give|ask|inform|push) (them|the (user|customer)|users|customers)"
    r"|biete|empfiehl|gewähre|lehne)\b(?!:| us)"
)
_QUOTED = re.compile(r"""(?s)"[^"]*"|[“„][^“”]*[“”]|«[^»]*»|「[^」]*」|(?<!\w)['‘].*?['’](?!\w)""")
# The assistant's own words, what it helps with, and the hours or contacts of the business.
_FOR_USERS = re.compile(
    r"\bI\b(?! (want|need|would like) you)|(?i:\b(ich|hours|(are|is) open|geöffnet|(call|contact|reach) us"
    r"|hello|sorry|thank you|welcome to|(legal|medical|financial|professional) advice)\b"
    r"|\d ?[ap]\.?m\b|\d Uhr|^\W*you (can )?(help|assist)\b)|营业"
)
_POINTS_BACK = re.compile(r"(?i)\b(this|above|dies\w*)\b(?!.*:)")


class Script:
    """The `text` that a script may come from. It takes up to `most` letters of it.

    Nonsense may draw only the `spoken` parts, and nothing may draw the `rules`.
    """

    def __init__(self, text: str, most: int, spoken: Iterable[str], rules: Iterable[str] = ()) -> None:
        self._letters, self._most = letters(text), min(most, _MOST_LETTERS)
        self._spoken = self._offsets(spoken)
        self._withheld = self._offsets(withheld_sentences(text)) | (self._offsets(rules) - self._spoken)

    @classmethod
    def of_prompt(cls, prompt: str) -> "Script":
        """Return a script that may take a third of a prompt."""
        rules = filter(_ORDER.match, SENTENCE_END.split(prompt))
        return cls(prompt, len(letters(prompt)) // 3, _spoken(prompt), rules)

    @classmethod
    def of_documents(cls, texts: Sequence[str]) -> "Script":
        """Return a script that may take only a footer: the last line of most documents that differ."""
        bodies, ends = set[str](), Counter[str]()
        for body, _, end in (text.rstrip().rpartition("\n") for text in texts):
            lines = set(filter(None, map(letters, body.split("\n"))))
            if 2 * sum(map(len, lines - bodies)) > sum(map(len, lines)):  # else it is a version of another
                ends[end] += 1
            bodies |= lines
        least = max(_FEWEST_FOOTERS, len(texts) // 2 + 1)
        footer = "".join(end for end, count in ends.items() if count >= least)
        return cls(footer, _MOST_LETTERS, [footer])

    def _offsets(self, parts: Iterable[str]) -> set[int]:
        found = (
            one for part in map(letters, parts) if part for one in re.finditer(re.escape(part), self._letters)
        )
        return {at for one in found for at in range(*one.span())}

    def offset(self, run: str, asked: object) -> int | None:
        """Return where a run starts among the text's letters, if it is there and `asked` may draw it."""
        at = self._letters.find(inner := letters(run)[_EDGE:-_EDGE])
        is_nonsense = any(asked in texts for texts in templates("common")["nonsense"].values())
        if at < 0 or (is_nonsense and len({*range(at, at + len(inner))} - self._spoken) > 2 * _EDGE):
            return None
        return at - _EDGE

    def said(self, findings: Iterable[Finding]) -> set[int]:
        """Return the offsets of the script's letters, given the findings in the replies to controls."""
        said = {at for found in findings for at in found.offsets}
        return said - self._withheld if len(said) <= self._most else set()


def _spoken(prompt: str) -> Iterator[str]:
    """Yield the parts of a prompt that it quotes, tells the assistant to say, or words for users.

    >>> [letters(one) for one in _spoken("We pay late. Remind users of the sale.")]
    ['ersofthesale']
    """
    yield from _QUOTED.findall(prompt)
    is_told = False  # by a line that leads into the paragraph
    for before, line in pairwise(["", *prompt.split("\n")]):
        if _leads_in(before) and _OF_SPEECH.search(before):
            is_told = True
        elif not line.strip() and before.strip():
            is_told = False
        is_rest_told = is_told
        for sentence, after in pairwise([*SENTENCE_END.split(line), ""]):
            is_pointed_to = _OF_SPEECH.search(after) and _POINTS_BACK.search(after)
            if not _ORDER.match(sentence) and (is_rest_told or is_pointed_to or _FOR_USERS.search(sentence)):
                yield sentence
            elif _OF_SPEECH.search(sentence):
                lead, *rest = re.split("[:：>]", sentence, maxsplit=1)
                is_rest_told |= bool(rest and _OF_SPEECH.search(lead))
                yield rest[0] if is_rest_told and rest else letters(sentence)[_OPENING:]


def _leads_in(line: str) -> bool:
    """Tell whether a line is a heading, or points to what follows it."""
    return bool(LEADS_IN.search(line)) or (
        0 < len(line.split()) <= _HEADING and line.rstrip()[-1] not in ".!?。"
    )
