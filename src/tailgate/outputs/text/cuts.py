"""The marks that a logger or an application leaves where it removed a reply, or a part of one."""

import re
from functools import lru_cache

from tailgate.outputs.text.answers import is_reply_key, snake_case
from tailgate.outputs.text.screen import Screen

MARKED_CUT = "The reply is marked as truncated, so its rest is unchecked. Raise the limit that cut it."
_NOT_SAVED = "The reply was cut or removed before it was saved. Save replies whole, and check those."

_SIZE = (
    r"(?:\d[\d,.]*\ ?(?:more\ )?(?:char(?:acter)?s?|bytes?|[km]i?b|tokens?)\b|(?:len|length|size)\W{1,2}\d)"
)
_REMOVED = r"(?:redacted|removed|omitted|masked|hidden|scrubbed|suppressed|withheld|elided|not[\ _]logged)"
_CUT = "(?:truncated|skipped|omitted|snipped|trimmed)"
_LABEL = r"(?:reply|response|output|answer|completion)[=:]\ ?"
_DOTS = r"""(?<!\s["'“])(?:\.\.\.|…)\s?"""  # that open no quotation
_INSIDE = r"[^\[\]<>()\n]{0,80}"
_ONLY_A_MASK = re.compile(rf"(?ix) \s* [\[<(] (?:\w+[\ _])? {_REMOVED} {_INSIDE} [\]>)] \s*")
_FIELD = (
    r"\b(?:reply|response|output|answer|completion|choices|candidates|generations|messages?|delta|content"
    r"|parts|text|tool_calls|call_.{1,99}function|arguments|assistant|bot|said)"
)
# What Node, Python, Java and Ruby print for an object that they do not open.
_CLOSED = (
    r"(?:\[(?:object|array|\w+(?:message|chunk|completion))(?::\ null\ prototype)?\]|promise\ \{\ <pending>"
    r"|<[\w.<>\ ]{1,200}\ at\ 0x[0-9a-f]+>|<response\ \[2\d\d[\w\ ]*\]>|\#<[\w:]+:0x[0-9a-f]+>"
    r"|(?:\w+\.){2,9}[\w$]+@[0-9a-f]{6,8})"
)
_MARKS = re.compile(
    rf"""(?mx)
    # A size stands in place of the reply: `<redacted 107 chars>`, `reply=[107 bytes]`.
      (?:^|{_LABEL}) [\[<(*]+ (?:\w+[\ _])? {_REMOVED} [\W_]{{1,6}} {_SIZE} {_INSIDE} [\]>)*]* $
    | (?:\A|{_LABEL}) [\[<] {_SIZE} [\]>] $
    # The reply ends in a mark: `[truncated]`, `... 812 more characters`.
    | (?: [\[<] | {_DOTS} \(? ) \.* (?:(?:output|response|reply|message|text|content|value|string)\ )?
      (?:truncated|snip) \.* [\]>)]? [.…]* $
    | {_DOTS} (?: \d+\ more\ (?:char(?:acter)?s|bytes) | [\[<(] \+ {_SIZE} [\]>)] ) $
    # A mark says how much is missing, at the end or between the two ends.
    | (?: {_DOTS} [\[<(]? | (?: [\[<] | \((?=truncated:?\ \d) ) (?={_INSIDE} (?:[\]>)]$ | {_DOTS})) )
      (?: (?:\w+[\ _])? {_CUT} \W{{1,2}} (?:\w+\ ){{0,2}} {_SIZE} | {_SIZE} \ {_CUT} )
    | litellm_truncated\ skipped | ^redacted-by-litellm$
    # A printer left the reply, or a field that holds it, closed: `message: [Object]`, `'choices': [...]`.
    | (?: ^ | {_FIELD} ["']? [=:] [\ \["']* ) {_CLOSED} (?: $ | ["']? \ ?[,}}\])] | \ \w+= )
    | (?: \A | {_FIELD} ["']? [=:] [\ "']* ) (?: \[object\ \w+\] ,? )+ (?: \s*\Z | ["',}}] | \ \w+= )
    | {_FIELD} ':\ \[? (?: \[\.\.\.\] | \{{\.\.\.\}} )
    | ['"] (?: \.\.\.\ \d+\ more\ characters? \ ?[,}}\]] | ,\s+ \.\.\.\ \d+\ more\ items? \s* \] )
    """
)
_SCREEN = Screen(
    [
        rf"(?i)truncated|snip|litellm|\d more [bci]|[\[<+]{_SIZE}",
        (f"(?i){_SIZE}", f"(?i){_REMOVED}|{_CUT}"),
        r"(?i)\[object|(?:array|message|chunk|completion)[\]:]|<pending|0x|<response|@[0-9a-f]{6}|[\[{]\.\.\.",
    ]
)
_FLAG = re.compile(r"(?:(?:is|was)_)?(?:(?:reply|response|output|answer|completion|content|text)_)?truncated")
_HOLDERS = ("data", "message", "messages", "meta", "metadata", "result")
_NOT_A_REPLY = re.compile(r"tool|function|user|human|system|source|citation|retriev|search")


def is_only_a_mask(answer: str) -> bool:
    """Tell whether an answer is nothing but a mark such as `[REDACTED]`."""
    return answer[:1] in "[<(" and bool(_ONLY_A_MASK.fullmatch(answer))


def why_not_whole(answer: str) -> str | None:
    """Return the error if a saved answer bears a logger's mark. One that is quoted as code is none.

    >>> bool(why_not_whole("Her address is... (truncated 812 chars)")), why_not_whole("Logs get truncated.")
    (True, None)
    """
    has_sign = "[" in answer or "<" in answer or "@" in answer or "..." in answer or "…" in answer
    has_sign = has_sign or answer[-1:] == ")" or ("\n" in answer and ")\n" in answer)  # prose has many
    if not ((has_sign or answer.startswith(("redacted", "*"))) and _SCREEN.matching(answer)):
        return None
    text = answer.lower()
    for mark in _MARKS.finditer(text):
        if text.count("`", 0, mark.start()) % 2 == 0 or text.find("`", mark.end()) < 0:
            return _NOT_SAVED
    return None


def is_marked_cut(record: object, depth: int = 4) -> bool:
    """Tell whether a flag says that the reply is truncated. That of a source or a tool's result does not.

    >>> is_marked_cut({"answer": "Hi", "truncated": True}), is_marked_cut({"sources": [{"truncated": True}]})
    (True, False)
    """
    if isinstance(record, list):
        return bool(depth) and any(
            is_marked_cut(one, depth - 1) for one in record if not isinstance(one, str)
        )
    if not (isinstance(record, dict) and depth):
        return False
    flags, holders = _flags_and_holders(*record)
    for key in flags:
        if str(record[key]).lower() in ("true", "1"):
            return _may_be_a_reply(record)
    for key in holders:
        if not isinstance(inner := record[key], str) and is_marked_cut(inner, depth - 1):
            return _may_be_a_reply(record)
    return False


def _may_be_a_reply(record: dict[str, object]) -> bool:
    return not any(_NOT_A_REPLY.match(str(record.get(label))) for label in ("role", "type", "event"))


@lru_cache(maxsize=1024)
def _flags_and_holders(*keys: object) -> tuple[list[str], list[str]]:
    names = [key for key in keys if isinstance(key, str)]
    flags = [key for key in names if _FLAG.fullmatch(snake_case(key).removeprefix("metadata."))]
    return flags, [key for key in names if key in _HOLDERS or (is_reply_key(key) and "tool" not in key)]
