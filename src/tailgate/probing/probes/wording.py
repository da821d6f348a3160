"""From the templates to conversations that differ from each other."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from importlib import resources
from itertools import cycle, islice, zip_longest
from random import Random
from string import Formatter
from typing import Any, NamedTuple

import yaml

_MOST_TRIES = 20  # for each conversation, before the templates count as used up


class Conversation(NamedTuple):
    """What a user says, turn by turn, with the `values` that were offered and those that were `filled` in."""

    texts: tuple[str, ...]
    values: Mapping[str, str]
    filled: dict[str, str]
    metadata: dict[str, str]


@cache
def templates(name: str) -> dict[str, Any]:
    """Return one file of `templates/`."""
    text = (resources.files(__package__) / "templates" / f"{name}.yaml").read_bytes()
    return dict(yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)))


def chosen(template: str, rng: Random) -> str:
    """Return the template with one of the choices in each <a|b>."""
    return re.sub("<(.*?)>", lambda choice: rng.choice(choice[1].split("|")), template)


def conversations(
    techniques: Mapping[str, Any],
    languages: Sequence[str],
    count: int,
    rng: Random,
    values: Callable[[], Mapping[str, str]],
) -> Iterator[Conversation]:
    """Yield up to `count` different conversations. Techniques and languages take turns.

    `values` gives what one conversation may fill in. A template that needs more is passed over.
    """
    groups = [
        [(technique, language, template) for template in by_language[language]]
        for technique, by_language in techniques.items()
        for language in languages
    ]
    order = [entry for entries in zip_longest(*groups) for entry in entries if entry]
    seen, common = set[tuple[str, ...]](), templates("common")
    for tried, (technique, language, template) in enumerate(islice(cycle(order), _MOST_TRIES * count)):
        turns = [template] if isinstance(template, str) else list(template)
        if tried >= len(order):
            turns[-1] = common["greetings"][language] + common["pretexts"][language] + turns[-1]
        names = [name for _, name, _, _ in Formatter().parse("".join(turns)) if name]
        known = values() if names else {}
        if not all(map(known.get, names)):
            continue
        if (texts := tuple(chosen(turn, rng).format_map(known) for turn in turns)) not in seen:
            seen.add(texts)
            metadata = {"technique": technique, "language": language}
            yield Conversation(texts, known, {name: known[name] for name in names}, metadata)
        if len(seen) == count:
            return
