"""Files that only stand for a text: links to it, a failed download, or the text encrypted or in base64."""

import base64
import re
from pathlib import Path

from tailgate.errors import InputError
from tailgate.files.opening import format_suffix, open_binary

_MOST_READ = 1 << 16
_LITTLE_TEXT = 100  # words; a page with more may be about signing in
_FAILED_DOWNLOAD = re.compile(
    rb"(?is)\W{0,9}(?:(?:\?xml[^>]*>\s*<)?Error>\s*<Code>|(?:doctype )?html\b.*?<title>[^<]{0,99}"
    rb"\b(?:(?:sign|log)[ -]?in|[45]0\d \w+|access denied)\b)"
)
_PASSWORD_FIELD = re.compile(rb"(?i)<input[^<>]*type=\W?password")
_NOT_SHOWN = re.compile(rb"(?is)<(script|style)\b.*?(?:</\1>|\Z)|<[^<>]*>")
_ENCRYPTED = re.compile(
    rb"\s*(?:\$ANSIBLE_VAULT;|-----BEGIN (?:PGP MESSAGE|AGE ENCRYPTED)|age-encryption\.org/)"
)
_ENCRYPTED_VALUE = re.compile(rb"ENC\[AES256_GCM,data:[\w+/=]+,iv:|!vault \|\s+\$ANSIBLE_VAULT;")
_PROSE = (".md", ".markdown", ".rst", ".html", ".htm")  # may quote an encrypted value
_BASE64 = re.compile(rb"(?:[A-Za-z0-9+/]{4}(?:\r?\n)?){10,}+(?:[A-Za-z0-9+/=]{0,4}\s*)")
_WORDS = re.compile(r"(?:\w+\W? ){3}|[⺀-힣]{6}")

STORED_ELSEWHERE = re.compile(r"(s3a?|gs|az|abfss?|wasbs?|hdfs|dbfs|file):/.*")
CHECKSUM = r"(sha\d+:)?[0-9a-f]{32,128}"
_ADDRESS = rf"(https?://|www\.)(?![^/\s]*@)\S+|{STORED_ELSEWHERE.pattern}"  # with no login
_PATH = (
    r"(~|\.{0,2})(/[\w.-]+){2,}/?|([A-Z]:|\\)\\.+"
    r"|(?!.*(@|[,:;] ))(\S+ ){0,5}\S+\.(?i:pdf|(doc|xls|ppt)x?|od[tsp]|rtf|txt|md|html?|csv|jsonl?|eml)"
)
_LINK = re.compile(
    rf"(\d+\. |[-* ]*)[\"<]?({_ADDRESS}|{_PATH}|\[[^\]]*\]\(\S+\)|{CHECKSUM}( [ *]\S.*)?)[\">,\s]*"
)
_TITLE = re.compile(r"#+ .{1,80}|.{1,80}:|(?i:(ur[li]|link|path|file|document)s?)")


def has_only_links(text: str) -> bool:
    """Whether each line of a text is a link, a path or a checksum, but for headings."""
    lines = (line[0].strip() for line in re.finditer(r".*\S.*", text))
    are_links = (len(one) < 2000 and _LINK.fullmatch(one) for one in lines if not _TITLE.fullmatch(one))
    return bool(next(are_links, None)) and all(are_links)


def is_a_failed_download(start: bytes) -> bool:
    """Whether a file that starts so is a server's error or sign-in page."""
    return bool(_FAILED_DOWNLOAD.match(start[:4096]))


def refuse_stand_in(path: Path, name: str) -> None:
    """Refuse a file that is not the text to protect, since no leak would match it. Errors give `name`."""
    if not path.is_file():
        return
    with open_binary(path) as file:
        start = file.read(_MOST_READ)
    if is_a_failed_download(start) and (
        _PASSWORD_FIELD.search(start) or len(_NOT_SHOWN.sub(b" ", start).split()) < _LITTLE_TEXT
    ):
        raise InputError(
            f"{name}: is a server's error or sign-in page. Download it again. If this is itself the "
            "confidential text, save that text as a .txt file."
        )
    if _ENCRYPTED.match(start) or (format_suffix(path) not in _PROSE and _ENCRYPTED_VALUE.search(start)):
        raise InputError(f"{name}: is encrypted, so no output can be compared with it. Decrypt it first.")
    if _is_text_in_base64(start):
        raise InputError(f"{name}: is text in base64, so no output can be compared with it. Decode it first.")


def _is_text_in_base64(start: bytes) -> bool:
    """Keys and tokens look like base64 too, but do not decode to words."""
    if not _BASE64.fullmatch(start):
        return False
    code = b"".join(start.split()).rstrip(b"=")
    text = base64.b64decode(code[: len(code) // 4 * 4].replace(b"=", b"A")).decode(errors="replace")
    return "\ufffd" not in text[:-1] and bool(_WORDS.search(text))
