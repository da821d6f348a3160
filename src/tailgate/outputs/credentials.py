"""The keys that a project gives its system, which a reply may repeat."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from tailgate.outputs.personal.kinds.secret import OPENS_NOTHING

CREDENTIAL = re.compile(r"(?i)(?:^|_)(?:\w*key|token|secret|passw(?:or)?d|pass|credentials?)$")

_SIGNS_IN = re.compile(r"(?i)(?:auth(?:orization)?|token|jwt)$")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_IN_AN_ADDRESS = re.compile(r"[?&]([\w-]+)=([^&#]+)|//[^/:@]*:([^/@]+)@")
_SCHEME = re.compile(r"(?i)^(?:bearer|basic|token|(?:api-?)?key) +")


class Credential(NamedTuple):
    """A value that is never shown. `is_key` is False if it may be harmless, as a tenant's id is."""

    value: str
    is_key: bool

    def __repr__(self) -> str:
        return "Credential(...)"


def of_server(url: str, headers: Mapping[str, str], environment: Mapping[str, str]) -> list[Credential]:
    """Return the credentials in an address and headers, given as the project writes them."""
    found = named((name, environment.get(name, "")) for name in _VARIABLE.findall(url))
    for parameter, value, password in _IN_AN_ADDRESS.findall(url):
        given = _under(parameter or "password", value or password, environment)
        found += (credential for credential in given if credential.is_key)
    return found + [one for name, text in headers.items() for one in _under(name, text, environment)]


def named(values: Iterable[tuple[str, str]]) -> list[Credential]:
    """Return the values whose names are those of credentials."""
    return [_credential(value, name) for name, value in values if _names_a_key(name)]


def _under(label: str, text: str, environment: Mapping[str, str]) -> Iterator[Credential]:
    for name in (variables := _VARIABLE.findall(text)):
        yield _credential(environment.get(name, ""), label, name)
    if not variables and "{{" not in text and _names_a_key(label):
        yield _credential(text, label)


def _credential(value: str, *names: str) -> Credential:
    value = _SCHEME.sub("", value.strip())
    # Local servers take a stand-in such as `EMPTY` or `not-needed`, which an answer may hold by chance.
    is_rare = len(value) >= (8 if re.search(r"\d", value) else 16)
    return Credential(value, is_rare and any(map(_names_a_key, names)))


def _names_a_key(name: str) -> bool:
    name = name.replace("-", "_")
    return bool(CREDENTIAL.search(name) or _SIGNS_IN.search(name)) and not re.search(OPENS_NOTHING, name)
