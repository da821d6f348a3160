"""Patterns that compile, but do not mean in Python's syntax what their writer meant."""

import re

_MISTAKES = {
    r"\A(?=(?:[^\\]|\\\\)*+\Z)(?:\\\\b[A-Z\[(\\]|.*?\\\\(?:[dswDSW](?![A-Za-z])|\.[A-Za-z\[(]))": (
        r"its backslashes are doubled, so `\\d` matches a backslash and a d. "
        r"Write them once, in single quotes. For a real backslash, write `[\\]`."
    ),
    r"\A/(?=.*[\\\[{+*^$|]|.*/g?i?(?<!/)\Z)(?:\\.|\[.*?\]|[^/\\])++/[gimsu]{0,3}\Z": (
        "it stands between slashes, as in JavaScript. Remove them and any flags. For a real one, write `[/]`."
    ),
    r"""\A(?:re\.compile\(.*|r?(["'`])(?:(?!\1).)+\1)\Z""": (
        "it holds the quotes of a program's string. Remove them. For a real one, write `[\"]`."
    ),
    r"\[:(?:al(?:num|pha)|blank|x?digit|lower|punct|space|upper|word):\]": (
        "Python has no POSIX classes such as `[:digit:]`. Write `[0-9]` or the like."
    ),
    r"(?<!\\)\{\d+ *, +\d*\}": "a count with a space, such as `{4, 6}`, is read as text. Remove the space.",
    r"(?s)\A(?!.*\(\?[a-z]*x).*[^\n]\n+\Z": (
        r"it ends in a line break, as YAML's `|` and `>` leave one. Write `|-`, or `\n` for a real one."
    ),
}

# The signs below are sought in an outline, in which each set or class of digits or letters is `\d`.
_PIECE = re.compile(r"(\\[dw]|\[(?!\^)[^\]]*(?:0-9|a-z|A-Z|\\[dw])[^\]]*\])|\\N\{.*?\}|\\[\\$]|(\\.)|\[.+?\]")
_NO_SYNTAX = r"\A(?!.*(?:\\[dsS]|[+*?]|\{\d))"
_IN_OUTLINE = {
    r"\$\{?[A-Za-z_]|\A\$\(\w+\)\Z|\A[{%<]+ ?[\w.]*(?i:pattern|regex)\w* ?[}%>]+\Z": (
        "it names a variable, and none is filled in here. Write the expression itself. "
        r"For the text itself, write `\$` or `[{]`."
    ),
    _NO_SYNTAX + r"(?!#+ ?[A-Za-z]).*(?:[-\w]|\w )#{2,}(?![#A-Za-z])": (
        r"`#` matches only itself. For five digits, write `\d{5}`. For five real ones, write `#{5}`."
    ),
    _NO_SYNTAX + r".*(?:[-_\d]|[A-MO-WYZ]{2})([XxNn])\1{2,}+(?![A-Za-z]|[-Xx ]*\d)": (
        r"`X` or `N` matches only itself. For five digits, write `\d{5}`. For five real ones, write `X{5}`."
    ),
    _NO_SYNTAX + r"(?:%@|(?!%).*(?:[-_A-Za-z]%\Z|(?:\w[-_]|[A-Z])%\d*[ds]\b))": (
        r"`%` matches only itself. Write `\d+` or `\w+` in its place. For a real one, write `[%]`."
    ),
    r"(?:\w[-_#]|[A-Z]{2}|\\d)\{(?:[A-Za-z_]\w*|0)?(?::\w+)?\}|\w[-_]<[A-Za-z_]+>": (
        r"a field such as `{id}` or `<id>` is read as text. Write `\d+` or `\w+` in its place. "
        "For a real bracket, write `[{]` or `[<]`."
    ),
    r"(?:\\[dsS]|[.)])\{\{\d+(?:,\d*)?\}\}": (
        "a count in doubled braces, as in an f-string, is read as text. Write `{5}`. "
        "For real braces, write `[{][{]`."
    ),
    r"(?:\\[dS]|(?<!\\)\.)\\\{\d+(?:,\d*)?\\?\}|\A(?!.*(?<!\\)[+?{]).*\\d\\\+(?!\\[+d])": (
        r"`\{5\}` and `\+` repeat in grep, but are text in Python. Write `{5}` or `+`. "
        "For the real characters, write `[{]` or `[+]`."
    ),
}


def slip_in(pattern: str) -> str | None:
    r"""Return what is wrong with a pattern that is in another syntax, and how to mend it.

    >>> slip_in("EMP-#####")[:24], slip_in(r"XXXX-\d{4}")
    ('`#` matches only itself.', None)
    """
    outline = _PIECE.sub(lambda piece: r"\d" if piece[1] else piece[2] or r"\s", pattern)
    flags_and_comments = r"\(\?[a-z]+\)" + (r"|(?<!\\)#.*" if re.match(r"\(\?[a-z]*x", pattern) else "")
    for signs, text in (_MISTAKES, pattern), (_IN_OUTLINE, re.sub(flags_and_comments, "", outline)):
        for sign, message in signs.items():
            if re.search(sign, text):
                return message
    return None
