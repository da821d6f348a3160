"""Finding people's names with a token-classification model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from tailgate.errors import import_extra
from tailgate.files.typed import SettingError
from tailgate.frameworks.transformers.loading import loading
from tailgate.outputs.config import NAMES_MODEL
from tailgate.outputs.text.reading import Span

_PERSON = re.compile(r"(?i)(?:\b|_)(?:per|person|name|(?:first|given|last|sur)_?name)$")
_WINDOW, _OVERLAP = 256, 32  # in tokens


@dataclass(frozen=True)
class NameFinder:
    """`model` is a name on the Hugging Face hub or a folder. Each process loads it once."""

    model: str

    def __call__(self, texts: Sequence[str]) -> list[list[Span]]:
        """Return the places of the names in each text."""
        order = sorted((n for n, text in enumerate(texts) if text.strip()), key=lambda n: len(texts[n]))
        legible = [texts[row].encode(errors="replace").decode() for row in order]
        spans: list[list[Span]] = [[] for _ in texts]
        for row, tokens in zip(order, _tagger(self.model)(legible) if order else [], strict=True):
            spans[row] = _names(texts[row], tokens)
        return spans


def name_finder(model: str | None, folder: Path) -> NameFinder:
    """Load the model, so that a wrong one stops a run before any call. A folder is relative to `folder`."""
    model = str((folder / model).resolve()) if model and (folder / model).is_dir() else model or NAMES_MODEL
    _tagger(model)
    return NameFinder(model)


@cache
def _tagger(model: str) -> Any:
    """Load the model as a pipeline that labels tokens, or raise a SettingError."""
    transformers = import_extra("transformers", extra="names")
    with loading(model):
        tokenizer = transformers.AutoTokenizer.from_pretrained(model, model_max_length=_WINDOW)
        network, loaded = transformers.AutoModelForTokenClassification.from_pretrained(
            model, use_safetensors=True, dtype="float32", output_loading_info=True
        )
    if loaded["missing_keys"] or not any(map(_PERSON.search, network.config.id2label.values())):
        raise SettingError(("names_model",), "was not trained to label people. Give one with the label PER.")
    options = {"aggregation_strategy": "simple", "stride": _OVERLAP, "batch_size": 16}
    return transformers.pipeline("token-classification", network, tokenizer=tokenizer, **options)


def _names(text: str, tokens: list[dict[str, Any]]) -> list[Span]:
    """Widen the pieces that the model labels to whole words, and join those that stand together."""
    spans: list[Span] = []
    for token in sorted(tokens, key=lambda token: token["start"]):
        if _PERSON.search(token["entity_group"]):
            start, end = token["start"], token["end"]
            start += len(text[start:end]) - len(text[start:end].lstrip())
            while start and _is_cased(text[start - 1]):
                start -= 1
            while _is_cased(text[end : end + 1]):
                end += 1
            if spans and text[spans[-1][1] : start] in ("", " ", "-", ". "):
                start = spans.pop()[0]
            spans.append((start, end))
    return [(start, end) for start, end in spans if sum(map(str.isalpha, text[start:end])) > 1]


def _is_cased(character: str) -> bool:
    return character.lower() != character.upper()
