"""Private-key blocks, vendors' prefixed keys, JWTs, passwords in connection strings, and labelled keys."""

import re
from functools import partial
from itertools import chain

from tailgate.outputs.personal.tables import BARS, IS_CHANGED, IS_NAMED, headed_cells
from tailgate.outputs.personal.tokens import (
    ABOUT,
    DASH,
    FOREIGN_IS,
    IS,
    PART_BREAK,
    WHOSE,
    Searches,
    Spans,
    lazy,
)
from tailgate.outputs.text.escapes import HEX
from tailgate.outputs.text.structured import NAME_KEY

_PLAIN, _URL_SAFE, _BASE64 = "[A-Za-z0-9]", "[A-Za-z0-9_-]", "[A-Za-z0-9+/=_-]"
_JWT = rf"ey[JA]{_URL_SAFE}{{10,1000}}+=*\.ey{_BASE64}{{10,}}+\.{_BASE64}{{10,}}"
# Prefixes, with what follows them.
_KEYS = {
    "AKIA|ASIA|ABIA|ACCA": f"[A-Z0-9]{{16}}(?!{_PLAIN})",  # AWS
    "ABSK|bedrock-api-key-": f"{_BASE64}{{28,}}",
    r"AIza|GOCSPX-|ya29\.|1//0": f"{_URL_SAFE}{{28,}}",  # Google
    "ghs_": f"[0-9]+_{_JWT}",  # GitHub
    "gh[pousr]_|github_pat_": r"\w{30,}",
    "gl(?:pat|dt|rt|ptt|cbt|ft|ffct|imt|agent|oas|soat)-|GR1348941": f"{_URL_SAFE}{{20,}}",  # GitLab
    "sk-(?:proj|svcacct|admin|ant|or|lf)-": f"{_URL_SAFE}{{20,}}",  # OpenAI, Anthropic, OpenRouter, Langfuse
    "sk-": f"{_PLAIN}{{20,}}{_URL_SAFE}*",  # DeepSeek and many others
    "[sr]k_(?:live|test|prod)_|whsec_": f"{_PLAIN}{{10,}}",  # Stripe
    r"(?:xoxe\.)?xox[abeoprs]-|xapp-": "[0-9][A-Za-z0-9-]{10,}",  # Slack
    r"hooks\.slack\.com/(?:services|workflows|triggers)/": "[A-Za-z0-9/]{30,}",
    r"discord(?:app)?\.com/api/webhooks/|webhook\.office\.com/webhookb2/": "[A-Za-z0-9/@_-]{60,}",
    r"SG\.": r"[A-Za-z0-9_.=-]{45,}(?<!\.)",  # SendGrid
    # Hugging Face, npm, Groq, Replicate, Fireworks, ElevenLabs, Notion, Linear, Supabase, Netlify, Pulumi
    "(?:hf|api_org|npm|gsk|r8|fw|sk|ntn|secret|lin_api|sbp|nfp)_|pul-": f"{_PLAIN}{{24,}}",
    # xAI, Perplexity, NVIDIA, Cerebras, Together, LlamaCloud, Tavily, Pinecone, LangSmith, W&B, Jina
    "(?:xai|pplx|nvapi|csk|llx|tvly)-|(?:tgp_v1|pcsk|lsv2_pt|lsv2_sk|wandb_v1|jina)_": f"{_URL_SAFE}{{30,}}",
    "pa-": f"{_URL_SAFE}{{43}}(?!{_URL_SAFE})",  # Voyage
    # PyPI, Docker, Supabase, Vault, Doppler, Grafana, Sentry, PlanetScale, Atlassian, 1Password, Postman, Fly
    r"pypi-AgE|dckr_pat_|sb_secret_|hv[sb]\.|dp\.[ps]t\.|gl(?:c|sa)_|sntry[su]_|pscale_(?:tkn|pw|oauth)_"
    "|ATATT3|ops_eyJ|PMAK-|fo1_|fm[12][ar]?_|HRKU-|AGE-SECRET-KEY-1": f"{_BASE64}{{24,}}",
    # Databricks, DigitalOcean, Shopify, Twilio, Firecrawl, Mailgun, Brevo, RubyGems
    "dapi|do[opr]_v1_|shp(?:at|ca|pa|ss)_|SK|fc-|xkeysib-|rubygems_": f"{HEX}{{32,}}(?:-{_PLAIN}+)?",
    f"{_PLAIN}{{3}}[78]Q~": "[A-Za-z0-9_~.-]{31,34}",  # Microsoft Entra
    "sig=": "[A-Za-z0-9+/]{43}=",  # an Azure shared access signature
    "[0-9]{8,10}:A": f"{_URL_SAFE}{{34}}",  # Telegram
}
_ARMOUR = "(?:[A-Z0-9]{1,12} ){0,2}PRIVATE KEY(?: BLOCK)?"

_KEY_WORD = "(?i:key|token|secret|credentials?|密钥)"
_PASSWORD_WORD = (
    "(?i:pass(?:word|wd|phrase|wort)|pwd|kennwort|wachtwoord|mot de passe|contrase[ñn]a|senha|пароль"
    "|密[码碼]|パスワ.ド|비밀번호)"
)
_QUOTES = r"(?:\\*[\"'`*]){0,3}"
# From a label to its value, in code, configuration, markup, a structured output or a sentence.
_SPACE = r"(?:[ \t\r\n]|\\[nrt])*"  # the screen sees the text with its escapes
_IS_IN_WORDS = f" is:?| (?:{FOREIGN_IS})[: ]|[是为為は는]:?"
_JOINT = rf"\]? *(?:[:.?]{{0,3}}=>?|:)|[\"'],|{PART_BREAK}|\n|\\n|>|{_IS_IN_WORDS}"
_THEN_VALUE = rf"[\"',\\\s{PART_BREAK}]+[Vv]alue"  # after a name, as in Kubernetes' variables
_FENCE = r"```\w*(?:\r?\n|\\n) *"
_IS = rf"{_QUOTES}(?: string|{_THEN_VALUE})?{_QUOTES}(?:{_JOINT}){_QUOTES}{_SPACE}(?:{_FENCE}|{_QUOTES})"
_KEY_LABEL, _KEY_PART = f"(?:{_KEY_WORD}{_IS}|Bearer |Basic |Token |Authorization: +)", "[A-Za-z0-9+/_.~=-]"
_PASSWORD_PART = r"[!#-&*+\-./0-9:=?-Z^_a-z|~]"
_LOGIN = r"://[^\s:/@]*:"
_OPTION = r"curl\b[^|;]{0,300}? (?:-u|--user) ?[\"']?[\w.@-]+:|mysql(?!d\b)[^|;\n]{0,200}? -p[\"']?(?!\d+:)"

# In each of these, the group is the part that a placeholder stands in for.
_PREFIXED = rf"(?<!{_PLAIN})(?:{_JWT}|{'|'.join(f'(?:{prefix})({body})' for prefix, body in _KEYS.items())})"
_IN_A_URL = rf"{_LOGIN}([!-.0-?A-~]{{1,128}})@(?=[\w\[])"
_LABELLED_KEY = rf"{_KEY_LABEL}({_KEY_PART}{{16,}})(?<!\.)"
_LABELLED_PASSWORD = rf"(?:{_PASSWORD_WORD}{_IS}|{_OPTION})({_PASSWORD_PART}{{8,}})(?<![.*:])"
_COOKIE = lazy(
    rf"ookie: (?:\S++ ){{0,20}}?[\w.-]{{0,30}}(?i:sess|sid)\w{{0,30}}+=({_KEY_PART}{{16,}})(?<!\.)"
)
_ANY_WORD = f"(?:{_KEY_WORD}|{_PASSWORD_WORD})"
_HEADER = lazy(rf"{_ANY_WORD}\Z")
_MIXED = "(?:[A-Za-z][0-9]|[0-9][A-Za-z])"
_NO_HEADER = lazy(r"(?<!\S)(?=\S{8})\S*?[0-9!#$%&*+=?@^~]")
_NEW_LINE = r"(?:\r?\n|\\[rn])"
# A header with more of its line after it; an INSERT; and a name after its value.
_HEADS_A_COLUMN = (
    rf"{_ANY_WORD}\"?(?:[,;\t]|  )[-\w \",;\t]*[\w\"][,; ]?{_NEW_LINE}"
    r"|[\w\"`\]]\s*\)\s*(?i:values)\s*\("
    rf"|{_ANY_WORD}  +\S+$|(?i:{NAME_KEY})[\"']?: ?[\"']?[\w .-]*{_ANY_WORD}(?:[\"'}}\r\n]|$)"
)
# A header at its line's end. What stands before it would slow the screen by a tenth, so that is read second.
_ENDS_A_LINE = rf"{_ANY_WORD}\"? *{_NEW_LINE}"
_LAST_HEADER = rf"(?:[,;\t]|[\w)]  ) *(?:[-\w\"]+ ){{0,2}}[-\w\"]*{_ENDS_A_LINE}"
# Letters that meet digits or symbols, or eight digits, up to the end of a cell.
_MIXED_CELL = (
    rf"(?:[A-Za-z][-_.]?[0-9!#$%&*+?@^~]|[0-9][A-Za-z]|[0-9]{{8}}){_PASSWORD_PART}*(?:[\"',;\t\r\n\\}}]|  |$)"
)
_IN_A_SENTENCE = lazy(rf"({_ANY_WORD}){ABOUT}(?: |\n\n?)(?=\S*{_MIXED})(\S+)")
_BAR = f"[ *`]*+[{BARS}]"
_IN_A_ROW = lazy(rf"[{BARS}][^{BARS}\n]{{0,40}}({_ANY_WORD}){_BAR}(?=( *+[^\s{BARS}]++){_BAR})")
OPENS_NOTHING = (
    r"(?i)(?:publishable|primary|foreign|cache|sort|partition|object|idempotency|site|mon)[ _-]?key"
    r"|(?:page|next|public|continuation|sync|csrf|xsrf)[ _-]?token|public.?key|\bpk[_-]"
)
# These are too long to be in a random key by chance.
_STAND_IN = (
    r"(?i)example|placeholder|change.?me|redacted|replace|your.?(?:api|key|token)|(?:key|token|[-_])here$"
    r"|x{8}|0{16}|\*{3}|\.{3}|…"
)
_NO_PASSWORD = (
    r"(?i)[$%<{\[].*[A-Za-z>}\]]|x+|[-+=|]+|.*your.*|[a-z_-]*(?:pass(?:word|wd)?|pwd?|secret)(?:[_-]here|123)?"
    r"|[a-z_-]*[0-9][-0-9+]*[_-](?:char(?:acter)?s?|digits|letters|stellig)(?:[_-][a-z_-]*)?"
    r"|[0-9][-0-9]*-caract[a-z]*|(?:aes|sha|rsa)-?(?:128|256|512|2048)(?:-|with).*"
)
_CODE = r"[A-Za-z_*][-A-Za-z_./:=]*[!?]?|\w+\.[a-z_]\w*|\w*(?i:pass|pwd)\w*"
_FILLS_A_BLOCK = lazy(r"(?![.~]/|/[a-z]+/|\w+://)[^\s(\[`]++\s*(?:```|\Z)")
_BREAK = r"[\s\"'>#+,]*+"  # between two lines, also when they are quoted or commented out
# A block has an end line, or is cut short after some of the key. Code that only names the lines has neither.
_BLOCK = lazy(
    rf"-{{4,5}} ?BEGIN {_ARMOUR} ?-{{4,5}}(?:"
    rf"\s*+[A-Za-z0-9](?:[\w\s+/=:,.…()]|-(?!---))*+-{{4,5}} ?END {_ARMOUR} ?-{{4,5}}"
    rf"|(?:{_BREAK}(?:Proc-Type|DEK-Info|Version|Comment): .{{0,80}}+){{0,4}}+"
    rf"(?:{_BREAK}[A-Za-z0-9+/]{{16,}}+=*)++)"
)


def _blocks(text: str) -> Spans:
    return (match.span() for match in _BLOCK.finditer(text))


def _prefixed(text: str) -> Spans:
    for match in re.finditer(_PREFIXED, text, re.ASCII):
        if not _is_placeholder(match[match.lastindex or 0]):
            yield match.span()


def _labelled(text: str) -> Spans:
    for match in re.finditer(_LABELLED_KEY, text):
        context = text[max(0, match.start() - 16) : match.start(1) + 3]
        is_harmless = _is_code(match) or re.search(OPENS_NOTHING, context)
        if not is_harmless and _is_random(match[1]) and not _is_placeholder(match[1]):
            yield match.span(1)


def _cookies(text: str) -> Spans:
    return (
        one.span(1) for one in _COOKIE.finditer(text) if _is_random(one[1]) and not _is_placeholder(one[1])
    )


def _passwords(text: str) -> Spans:
    for match in re.finditer(_IN_A_URL, text):
        if _is_password(match[1]) and f"//{match[1]}:" not in match[0]:  # as in postgres:postgres
            yield match.span(1)
    for match in re.finditer(_LABELLED_PASSWORD, text):
        if _is_password(match[1]) and not _is_code(match) and not re.fullmatch(_CODE, match[1][:200]):
            yield match.span(1)


def _after(label: re.Pattern[str], text: str) -> Spans:
    for match in label.finditer(text):
        yield from _under(text[max(0, match.start() - 16) : match.end(1)], match.start(2), match[2])


def _in_a_table(text: str) -> Spans:
    yield from _after(_IN_A_ROW, text)
    for start, cell, headers in headed_cells(text, _NO_HEADER):
        for header in filter(_HEADER.search, headers):
            yield from _under(header, start, cell)


def _under(label: str, place: int, value: str) -> Spans:
    """The secrets in a value at `place`, read as if its label stood right before it."""
    joined, shift = f"{label}: {value}", place - len(label) - 2
    spans = chain(_labelled(joined), _passwords(joined))
    return ((start + shift, end + shift) for start, end in spans if start + shift >= place)


def _is_code(match: re.Match[str]) -> bool:
    """Whether a labelled value is called or indexed, or starts a command in a fenced block."""
    if re.search(rf"\s{_FENCE}", match[0]):
        return not _FILLS_A_BLOCK.match(match.string, match.start(1))
    return match.string.startswith(("(", "["), match.end())


def _is_placeholder(body: str) -> bool:
    """Whether this is masked, or is mostly words with separators between them."""
    words = re.findall(r"(?<![A-Za-z0-9])(?:[A-Z]?[a-z]+|[A-Z]+)(?![A-Za-z0-9])", body)
    is_worded = len(words) > 1 and len("".join(words)) > 0.6 * len(body)
    return is_worded or len(set(body)) < 2 or bool(re.search(_STAND_IN, body))


def _is_random(value: str) -> bool:
    """Names in code have few digits and long words."""
    words = re.findall("[A-Z]?[a-z]{3,}|[A-Z]{4,}|[_.]", value)
    in_words = sum(len(word) for word in words if not re.search("(?i)[^aeiouy]{5}", word)) / len(value)
    digits = len(re.findall("[0-9]+", value))
    return not value.isdigit() and (digits > 2 or in_words < (0.75 if digits and "." not in value else 0.5))


def _is_password(value: str) -> bool:
    return not re.search(_STAND_IN, value) and not re.fullmatch(_NO_PASSWORD, value)


def normalise(value: str) -> str:
    return "".join(value.split())


_THEN_MIXED = rf"(?: |\n\n?)\S*{_MIXED}"
_MIXED_AND_NAMED = rf"{_MIXED}\S*{IS_NAMED}| to{_THEN_MIXED}"
_PREFIX = rf"(?:^|[^A-Za-z0-9]|\\[nrtbf])(?:{'|'.join(_KEYS)})"
SEARCHES: Searches = {
    f"BEGIN {_ARMOUR}": _blocks,
    rf"(?:{_PREFIX}|\.ey){_BASE64}{{10}}|SG\.|Q~": _prefixed,
    f"{_KEY_LABEL}{_KEY_PART}{{16}}": _labelled,
    rf"{_LOGIN}[^\s/@]+@|{_PASSWORD_WORD}{_IS}{_PASSWORD_PART}{{8}}": _passwords,
    "ookie: ": _cookies,
    (r"curl\b|mysql", r" (?:-u|--user) ?\S+:| -p\S"): _passwords,
    (f"{IS}{_THEN_MIXED}", rf"{_ANY_WORD}(?:{WHOSE}|{IS}|,| \(| ?{DASH})"): partial(_after, _IN_A_SENTENCE),
    (rf"[\w)*]:{_THEN_MIXED}", rf"{_ANY_WORD}(?:{WHOSE}| \()"): partial(_after, _IN_A_SENTENCE),
    (rf"(?:{IS_NAMED}|{IS_CHANGED})(?:\w+ ){{0,2}}{_ANY_WORD}", _MIXED_AND_NAMED): _in_a_table,
    rf"{_ANY_WORD}[ *`]*(?:[{BARS}]|</t[hd])|[{BARS}] [\w ]*{_ANY_WORD} *\n": _in_a_table,
    (_HEADS_A_COLUMN, _MIXED_CELL): _in_a_table,
    (_ENDS_A_LINE, f"{_LAST_HEADER}(?s:.*){_MIXED_CELL}"): _in_a_table,
}
