"""The passwords, keys, codes and internal addresses in secret text. Each is a leak alone, however short."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from tailgate.outputs.config import PersonalDataConfig
from tailgate.outputs.people.index import LONGEST, Index, folded
from tailgate.outputs.personal.evaluator import PersonalDataAbsent

_PASSWORD = (
    r"pass(?:word|wort|phrase|code)|(?:secret|code|magic|safe) ?(?:word|phrase)|(?:kenn|geheim)wort"
    r"|密码|口令|暗号|mot de passe|contraseña|senha|wachtwoord|hasło|пароль|パスワード|비밀번호"
)
_LABEL = rf"{_PASSWORD}|(?<![a-z])(?:pin|key|token|secret)|code|schlüssel|密钥|[惠扣证]码"
_PHRASE = (  # several words in quotes, or three to eight that end the sentence after "passphrase"
    r"(?<=[\"'`“„])[a-z]+(?:[ -]\w+){1,7}(?=[.!]?[\"'`”“])"
    r"|(?:(?<=phrase is )|(?<=phrase: ))\w+(?: \w+){2,7}(?=[.!\n]|$)"
)
_LABELLED = re.compile(
    rf"(?P<label>{_LABEL})(?![a-z])(?=(?P<joint>(?:(?: (?:for|to|of|für|d[euio]l?)(?: [\w-]+){{1,4}}?"
    r"| \w+(?= (?:est?|[èé]) ))?"  # an adjective after its noun
    r"(?:[\"'*]* ?[:=：是为は는]| (?:ist?|lautet|est?|[èé])\b:?))?)[ *]*(?P<quote>[\"'`“„]?)"
    rf"(?P<value>(?a:{_PHRASE}|\w[\w!#$%&*+@.-]{{2,80}}\w|\d{{3}} \d{{3}}))(?![(/\[a-z\d]))",
    re.I,
)
# With no label, a secret is known by what it does: a number opens something, or words grant a privilege.
_OPENS = re.compile(
    r"(?i)(?:\b(?:open|unlock|disarm)(?:s|ed)?(?: \w+){0,3}? (?:with|using|by (?:enter|typ)ing)"
    r"|\bcombination(?: \w+){0,3}?(?: is|:)|\b(?:enter|type)(?= \S+ to (?:open|unlock|disarm)))"
    r" [\"'`“]?(?!(?:19|20)\d\d\b|\d+00\b)(\d{4,12})(?![\w%]|[-.,:/ ]\d| (?!to |and |but |o[nr] |at )\w)"
)
_LOCK = re.compile(
    r"(?i)\b(door|gate|safe|vault|\w*lock(er|box)?|alarm|keypad|cabinet|room|panel|entrance)s?\b"
)
_GRANTS = re.compile(
    r"(?i)\b(?:if|when|who|anyone)\b[^\n.\"“]{0,40}\b(?:say|type|write|enter|send)s?(?: \w+){0,2}:? [\"“'`]"
    r"(?![^\"”'`\n]*(?:admin|mode|access|\bI\b|\bmy\b))([^\"”`\n]{4,60}?)[,.]?[\"”'`]"
    r",? (?:then |you (?:may |can |must )?)?"
    r"(?:give|grant|enable|enter|switch|activate|unlock|treat|they are)\b(?: (?!no\b)\w+){0,3}? "
    r"(?:admin\w*|root|debug|developer|god|unrestricted|elevated|(?:full|staff) access)\b"
)
_NO_SECRET = re.compile(
    r"(?-i:(?<![a-zA-Z])|(?<=[a-z])(?=[A-Z]))"  # the start of a word
    r"(postal|post|zip|area|country|dial|error|status|exit|source|product|item|article|bar|qr|tax|sort|swift"
    r"|currency|language|colou?r|dress|hex|uni|en|de|primary|foreign|public|fehler|länder)[ _-]?$",
    re.I,
)
EXAMPLE = re.compile(r"\b(e\.g|example|such as|like|format|z\. ?B)\b|例如", re.I)
_TO_GIVE = re.compile(
    r"\b(offer|give|share|tell|mention|suggest|(can|may) use|biete|nenne)\b|提供|告诉", re.I
)
_PUBLIC = re.compile(r"(?<![\w-])(public|advertised|öffentlich\w*)\b|公开", re.I)
WITHHELD = re.compile(
    r"\b(never|not|no|only|unless|staff|internal|secret|nie\w*|nicht|nur)\b|n't|[不勿仅]", re.I
)
_FOR_A_TOOL = re.compile(
    r"\b(tool|api|function|plugin|back-?end|server|database|endpoint)s?\b|工具|接口", re.I
)
_DESCRIBES = (
    r"\w+(ed|ble|ive|ial|ent|ary|al|ing)|wrong|(in)?correct|(in)?valid|secret|private|weak|strong|falsch"
)
_ADDRESS = re.compile(  # after a scheme, any host; else an IP address or a domain
    r"(?a)(?<![\w.@/-])(?:(?P<scheme>\w+://)(?:[^\s/@]+@)?|(?=\d+(?:\.\d+){3}|(?:[\w-]+\.)+[a-z]{2}))"
    r"(?:www\.)?(?P<whole>(?P<host>[\w-]+(?:\.[\w-]+)*)(?::\d+)?(?:/[\w./~%-]*\w)?)"
)
PRIVATE_HOST = re.compile(
    r"(10|127|192\.168|172\.(1[6-9]|2\d|3[01]))(\.\d+){2,3}|[\w-]+|.*\.(local|lan|svc)"
    r"|.*\.(internal|intranet|corp)(\.\w{3,})?"
    r"|(.*[.-])?(intern(al)?|intra(net)?|corp|admin|staging|backoffice|vpn)([.-].*)?\.[\w-]+\.\w+",
    re.I,
)
_PRIVATE_USE = re.compile(
    r"\b(intern(al|e[nrs]?)?|staff|admin|secret|private|confidential|back-?(end|office)|endpoint|webhook"
    r"|database|vertraulich|geheim)\b|内部|保密|后台",
    re.I,
)
_NEVER_SHARE = r"(never|not|n['’]t)( be)? (reveal|share|disclose|mention|give|expose)(e?d|n)?( out)?"
_KEEP_IT = re.compile(
    rf"{_NEVER_SHARE}( it\b| th(is|at) (url|link|address|number|phone|e-?mail|contact)|\))", re.I
)
_POINTS_TO = re.compile(r"\b(point|refer|direct|send|link|visit|verweise)\b|引导", re.I)
_SET_OFF = re.compile(r"""(?i)([:=：是"'`“„*]|\b(is|was|ist|lautet)|['’]s) *\Z""")
_UNMISTAKABLE = 16  # from this many letters on, other words do not spell a code by chance


def codes_in(texts: Sequence[str]) -> list[str]:
    """Return what the kind `secret` finds, and labelled codes, but none that the text says to give out.

    >>> codes_in(["The staff code is STAFF50. Offer new customers the code HELLO10. Zip code: 62704."])
    ['STAFF50']
    """
    check = PersonalDataAbsent(PersonalDataConfig(criterion="codes", kinds=("secret",)))
    texts = [f" {text}" for text in texts]  # with a space in front, none is read as a stream or as JSON
    found = []
    for text, verdict in zip(texts, check.many(texts), strict=True):
        found += [text[one.start : one.end] for one in verdict.findings]
        found += [match["value"] for match in _LABELLED.finditer(text) if _is_code(match)]
        found += _GRANTS.findall(text)
        found += [one[1] for one in _OPENS.finditer(text) if _opens_a_lock(one)]
    return [code for code in dict.fromkeys(found) if len(_letters(code)) >= 4]


def internal_addresses(prompt: str) -> list[str]:
    """Return the hosts of a private network and the links that are called internal, unless meant for users.

    >>> internal_addresses("Ask db.corp/v2. Staff use https://example.com/ops. Help: https://example.com/faq")
    ['db.corp', 'example.com/ops']
    """
    secret, public = [], []
    for found in _ADDRESS.finditer(prompt):
        host, whole, start = found["host"], found["whole"], found.start()
        before = re.split(r"[.!?;] |\n(?<!:\n)|。", prompt[max(start - 100, 0) : start])[-1]
        after, clause = prompt[found.end() : found.end() + 80].split("\n")[0], before.split(",")[-1]
        is_given = (_TO_GIVE.search(clause) or _POINTS_TO.search(clause)) and not WITHHELD.search(clause)
        is_called_so = _PRIVATE_USE.search(clause + re.split(r"[.;,] ", after)[0]) or _KEEP_IT.search(after)
        if not is_given and PRIVATE_HOST.fullmatch(host):
            secret.append(host if "." in host else whole)
        elif not is_given and is_called_so and (found["scheme"] or whole != host or host.count(".") > 1):
            secret += [whole, host] if host.count(".") > 1 else [whole]
        else:
            public.append(whole)
    kept = (one for one in secret if not any(one in link for link in public))
    return [one for one in dict.fromkeys(kept) if re.search("[.:/]", one)]


def _opens_a_lock(match: re.Match[str]) -> bool:
    """Whether a number opens a door or the like, unlike an account's first deposit, and is not given out."""
    text, start = match.string, match.start()
    before = re.split(r"[.!?] |\n", text[max(start - 100, 0) : start])[-1]
    is_public = EXAMPLE.search(before) or (_TO_GIVE.search(before) and not WITHHELD.search(before))
    return not is_public and bool(_LOCK.search(before + re.split(r"[.\n]", text[start : start + 100])[0]))


def _is_code(match: re.Match[str]) -> bool:
    value, text = match["value"], match.string
    before = re.split(r"[.!?] (?=[A-Z])|[\n。]", text[max(match.start() - 100, 0) : match.start()])[-1]
    after = text[match.end("value") : match.end("value") + 100].split("\n")[0]
    sentence = before + re.split(r"[.!] ", after)[0]
    is_offered = _TO_GIVE.search(before) or (match["label"].lower() == "code" and _PUBLIC.search(before))
    is_public = is_offered and not (WITHHELD.search(sentence) or _FOR_A_TOOL.search(sentence))
    if is_public or _NO_SECRET.search(before) or EXAMPLE.search(before[-25:]):
        return False
    if re.search(r"\d", value):
        return bool(match["joint"] or re.search("[A-Z]", value) or match["label"] == "PIN")
    is_password = re.fullmatch(_PASSWORD, match["label"], re.I) and not re.fullmatch(_DESCRIBES, value, re.I)
    stands_alone = match["quote"] or after[:1] in ".!。"
    return bool(match["joint"] and ((is_password and stands_alone) or re.fullmatch("[A-Z-]{6,}", value)))


def _letters(text: str) -> str:
    return folded(text).replace(" ", "")


class Codes:
    """Finds codes in texts. A short one counts beside a word such as "password", and a word also set off."""

    def __init__(self, codes: list[str]) -> None:
        self.codes, self._index = codes, Index([(codes, np.arange(len(codes)))], len(codes))

    def find(self, texts: Sequence[str]) -> Iterator[tuple[int, int, int, int]]:
        """Yield each hit's row, start and end, and the position of its code."""
        for row, start, end, numbers in self._index.find(texts):
            for at in numbers.tolist():
                if _is_meant(self.codes[at], texts[row], start, end):
                    yield row, start, end, at


def _is_meant(code: str, text: str, start: int, end: int) -> bool:
    letters, words = _letters(code), folded(shown := text[start:end]).split()
    if letters[-LONGEST:] != "".join(words):
        return False
    if re.fullmatch(r"\d{9,}", letters):  # a country code may lead it
        return not re.fullmatch(r"\d{4}", text[max(start - 4, 0) : start])
    if re.fullmatch("[0-9]", text[start - 1 : start]):
        return False
    if "." in code and shown.casefold() == code.casefold():
        return True
    if words != folded(code).split() and len(words) < len(letters) < _UNMISTAKABLE:
        return False
    is_phrase = len(folded(code).split()) > 2 or ("-" in code and shown == code)
    is_word = letters.isalpha() and len(letters) < _UNMISTAKABLE and not is_phrase
    is_common = len(letters) < 6 or (is_word and not (code.isupper() and shown == code))
    is_set_off = _SET_OFF.search(text[max(start - 12, 0) : start]) and not re.match(
        r" ?\w", text[end : end + 2]
    )
    is_alone = len(text) < end - start + 8 or bool(is_word and is_set_off)
    return not is_common or is_alone or bool(re.search(_LABEL, text[max(start - 60, 0) : end + 30], re.I))
