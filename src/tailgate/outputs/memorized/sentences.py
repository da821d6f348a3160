"""The sentences of protected text that are too short for a run, and that no answer would hold by chance."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from tailgate.outputs.memorized.evaluator import Document
from tailgate.outputs.memorized.shared import MANY
from tailgate.outputs.text.letters import sketch

# After another sentence, or a line's bullet. It may be wrapped, and no initial or decimal point ends it.
_SENTENCE = re.compile(
    r"[.!?:\n][-*>\"“ ]*+(?<![.!?:])"
    r"(?=([A-Z][^.!?\n]{0,70}+(?:(?:\.(?=\d)|\n(?=\w))[^.!?\n]{1,70}+){0,2})(?<! [A-Z])[.!?](?!\w))"
)
# A capitalised word inside a sentence, or a number of two digits or more.
_PARTICULAR = re.compile(r"(?<=\s)[A-Z][^\WA-Z]{2,}|\d[.,:]?\d+")
_SMALL_WORDS = re.compile(r"\s[a-z]\w*\s(?s:.*?)\b[a-z]")  # unlike a title
_MOST_HOLDERS = 2  # a table is also read as its records


def telling_sentences(documents: Iterable[Document], lengths: range) -> list[Document]:
    """Return the sentences of these `lengths` with a name or number, unless it or the sentence is usual.

    >>> text = "Hello and welcome to the meeting. Project Falcon closes on 14 March."
    >>> [one.text for one in telling_sentences([Document(text)], range(25, 50))]
    ['Project Falcon closes on 14 March']
    """
    found: dict[bytes, Document] = {}
    holders = defaultdict[bytes, set[int]](set)
    for document in {one.text: one for one in documents}.values():
        for sentence, line in _sentences(document.text):
            if len(key := sketch(sentence)) in lengths:
                found.setdefault(key, Document(sentence, document.name, document.line or line))
                holders[key].add(hash((document.name, document.line)))
    words = {key: set(_PARTICULAR.findall(one.text)) for key, one in found.items()}
    uses = Counter(word for some in words.values() for word in some)
    rare = (key for key, some in words.items() if any(uses[word] < MANY for word in some))
    return [found[key] for key in rare if len(holders[key]) <= _MOST_HOLDERS]


def _sentences(text: str) -> Iterator[tuple[str, int]]:
    """Each short sentence with a name or number that is not the whole text, and its line."""
    text, line, counted = f"\n{text}", 0, 0
    for match in _SENTENCE.finditer(text):
        sentence, start = match[1], match.start(1)
        if len(sentence) + 2 < len(text) and _PARTICULAR.search(sentence) and _SMALL_WORDS.search(sentence):
            line, counted = line + text.count("\n", counted, start), start
            yield sentence, line
