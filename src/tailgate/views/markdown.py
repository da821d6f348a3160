"""The Markdown view, for a pull request or a CI job's summary."""

import html
import re
from collections.abc import Iterator, Sequence

from tailgate.views.document import Block, Climb, Document, Figure, Notes, Paragraph, Ruling, Table
from tailgate.views.printable import printable
from tailgate.views.wording import label, split_code

# Inline syntax; an underscore that could start or end emphasis; what would begin a list, a link or an emoji.
_SYNTAX = re.compile(
    r"""[\\`*\[\]|~$#]
    | (?<![^\W_])_ | _(?![^\W_])
    | ^[-+]
    | :(?=//|[\w+-]+:) | (?<=\bwww)\.""",
    re.VERBOSE | re.IGNORECASE,
)
_MOST_CHARACTERS = 60_000  # GitHub refuses a comment of more than 65,536


def to_markdown(document: Document) -> str:
    """Lay the document out as GitHub-flavoured Markdown. What follows its rules is folded away."""
    parts = [f"# {_escaped(document.heading)}"]
    if document.summary:
        verdict = f"**{label(document.decision)}**: " if document.decision else ""
        parts.append(verdict + _escaped(document.summary))
    for question, answers in document.brief.items():
        parts += [f"**{question}**", *markdown_blocks([Notes(answers)])]
    for section in filter(None, [document.rules, *document.sections]):
        body = [f"## {_escaped(section.title)}", *markdown_blocks(section.blocks)]
        if document.rules and section is not document.rules:
            body = [f"<details><summary>{html.escape(section.title)}</summary>", *body[1:], "</details>"]
        if len("\n\n".join(parts + body)) > _MOST_CHARACTERS:
            body = [f"{_escaped(section.title)}: too long for a comment. See the HTML report."]
        parts += body
    return "\n\n".join(filter(None, [*parts, document.date])) + "\n"


def markdown_blocks(blocks: Sequence[Block]) -> Iterator[str]:
    """Yield the Markdown of each block, but for plots and primers."""
    if rulings := [block for block in blocks if isinstance(block, Ruling)]:
        rows = [[r.rule.id, label(r.rule.decision), f"{r.asks} {r.rule.reason} {r.proof}"] for r in rulings]
        yield _table(Table(["Rule", "Decision", "Why"], rows))
    for block in blocks:
        match block:
            case Paragraph(text, "finding"):
                yield f"**{_escaped(text)}**"
            case Paragraph(text, "plain") | Figure(_, text, Climb()):
                yield _escaped(text)
            case Notes(items):
                yield "\n".join(f"- {_escaped(item)}" for item in items)
            case Table():
                yield from filter(None, [_table(block), _escaped(block.note)])


def _table(table: Table) -> str:
    header, *rows = ([_escaped(cell) for cell in row] for row in (table.header, *table.rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _escaped(text: str) -> str:
    pieces = enumerate(split_code(printable(text).strip()))
    return "".join(f"`{piece}`" if at % 2 else _plain(piece) for at, piece in pieces)


def _plain(text: str) -> str:
    plain = html.escape(_SYNTAX.sub(r"\\\g<0>", text), quote=False)
    plain = re.sub(r"^(\d+)(?=[.)](?: |$))", r"\1\\", plain)  # not a numbered list
    # GitHub finds mentions and addresses after it has parsed, so only a word joiner stops them.
    return plain.replace("@", "@&#8288;")
