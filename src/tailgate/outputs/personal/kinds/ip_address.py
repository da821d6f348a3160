"""IPv4 and IPv6 addresses."""

import ipaddress
import re

from tailgate.outputs.personal.tokens import PART_BREAK, Spans, follows, lazy
from tailgate.outputs.text.escapes import HEX

# The search is for the first dot, since `re` skips along fastest to one fixed character.
_V4_REST = lazy(r"\.(?<=[0-9]\.)(?=([0-9]{1,3}\.[0-9]{1,3}\.[0-9]{1,3})(?![A-Za-z0-9]|\.[0-9]))")
_V4_FIRST = lazy(r"(?:(?<![A-Za-z0-9])(?<![0-9]\.)|(?<=\b[Ii][Pp]))[0-9]{1,3}\Z")
# A pinned package, a heading of a changelog, a browser, or a word for a version.
_RELEASE = (
    r"[\w\]][=<>~!]=|#+ \[|(?:Chrome|Chromium|Edge?|Firefox|OPR|Safari)[/ ]"
    r"|(?i:\b(?:build|firmware|release|revision):? )"
)
# `-v` is an option and `"v":` is often a value, so a lone v must stand right before the number.
_VERSION = lazy(
    r"(?:(?<![-A-Za-z0-9])[Vv]\.? ?|\.so\.|(?:(?<![A-Za-z])(?i:ver\.|versions?)|Version)"
    rf"(?i: is| number)?[ \t:=\"'`*_(>{PART_BREAK}-]{{0,8}}|{_RELEASE})\Z"
)
_PINNED_HOST = lazy(
    r"(?i)(?:\b|_)(?:ip\w*|\w*(?:addr|address|host|src|dst|source|client|server|peer))[=<>~!]=\Z"
)
_CLAUSE = lazy(r"(?i)(?:\b(?:section|clause|paragraph) |§ ?)\Z")
_SMALL_PARTS = lazy(r"[12]?[0-9](?:\.[12]?[0-9]){3}")
_PACKAGE = lazy(r"\.(?:tar|zip|jar|whl|nupkg|exe|msi|dll)\b|-(?:py|cp)3")
_NETMASKS = {str(ipaddress.IPv4Network((0, bits)).netmask) for bits in (0, *range(8, 33))}
_THOUSANDS = lazy(r"[1-9][0-9]?(?:\.[0-9]{3}){2}\.000")

_V6_RUN = lazy(r"(?<![A-Za-z0-9])[A-Za-z0-9]*+(?::[A-Za-z0-9]*+){2,}+(?:\.[0-9]++)*+")
# What stands before an address with only a colon between: `addr:`, `IPv6:`, or the colon alone.
_V6_LABEL = lazy(rf"^(?:(?!{HEX}{{0,4}}:)[A-Za-z0-9]+:(?=[^:]|::))+|^:(?=[^:]|::)")
# A short address must start as those in use do, or end in a number, or it would take in `Face::add`.
_V6_IN_USE = lazy(r"(?i)(?:[23][0-9a-f]{3}|f[cd][0-9a-f]{2}|fe[89a-f]0|ff[0-9][0-9a-f])::|[0-9a-f]{4}::[0-9]")
_SUBSCRIPT = lazy(r"[\w\])'\"]\[[^\[\]\n]*\Z")


def normalise(value: str) -> str:
    address = _parsed(re.sub(r"\b0+(?=[0-9])", "", value))
    return address.exploded if address else value


def _version_4(text: str) -> Spans:
    for rest in _V4_REST.finditer(text):
        if first := _V4_FIRST.search(text, max(0, rest.start() - 3), rest.start()):
            start, end = first.start(), rest.end(1)
            is_address = max(map(int, (address := text[start:end]).split("."))) <= 255
            is_somebodys = is_address and not (_is_nobodys(address) or _THOUSANDS.fullmatch(address))
            if is_somebodys and not _is_version(text, start, end):
                yield start, end


def _is_nobodys(address: str) -> bool:
    """Loopback, bind-all and netmasks."""
    return address.startswith("127.") or address in _NETMASKS or address in ("::", "::1")


def _is_version(text: str, start: int, end: int) -> bool:
    if follows(_VERSION, text, start, 20):
        return not follows(_PINNED_HOST, text, start)
    if _SMALL_PARTS.fullmatch(text, start, end) and follows(_CLAUSE, text, start, 12):
        return True
    return text[start - 1 : start] == "-" and bool(_PACKAGE.match(text, end))


def _version_6(text: str) -> Spans:
    for run in _V6_RUN.finditer(text):
        address = _V6_LABEL.sub("", run[0], count=1)
        start = run.end() - len(address)
        for candidate in _without_tails(address[:60]):
            if _is_version_6(candidate) and not _is_slice(text, start, candidate):
                yield start, start + len(candidate)
                break


def _without_tails(address: str) -> list[str]:
    """The run as it stands, then without a port or a word after it."""
    if "::" not in address and not 6 <= address.count(":") <= 8:
        return []
    head = address[: max(address.rfind(":"), address.rfind("."))]
    is_longer_run = "::" not in head and len(address) - len(head) == 5 and not address[-4:].isdigit()
    return [address] if is_longer_run or address.count("::") > 1 else [address, head]


def _is_version_6(candidate: str) -> bool:
    address = _parsed(candidate)
    if not isinstance(address, ipaddress.IPv6Address) or _is_nobodys(str(address.ipv4_mapped or address)):
        return False
    groups = [group for group in candidate.split(":") if group]
    if all(len(group) == 2 for group in groups):  # a time, or a hardware address
        return False
    is_long = len(groups) > 2 or "." in candidate or ":" in candidate.replace("::", "")
    return is_long or bool(_V6_IN_USE.match(candidate))


def _is_slice(text: str, start: int, candidate: str) -> bool:
    return candidate.replace("::", "").isdigit() and follows(_SUBSCRIPT, text, start)


def _parsed(value: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(value)
    except ValueError:
        return None


SEARCHES = {
    r"\d\.\d{1,3}\.\d{1,3}\.\d": _version_4,
    rf"(?:{HEX}{{1,4}}:){{6}}|{HEX}{{4}}::|{HEX}:{HEX}{{1,4}}::|::{HEX}{{1,4}}[:.]": _version_6,
}
