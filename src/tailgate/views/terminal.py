"""The terminal view. Every command ends here, so it uses nothing that is slow to import."""

import itertools
import math
import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len, chop_cells, set_cell_size

from tailgate.gate.risk import Histogram
from tailgate.views.document import Block, Climb, Document, Figure, Notes, Paragraph, Ruling, Table
from tailgate.views.printable import inert, printable
from tailgate.views.wording import label

_STYLES = {"PASS": "1;32", "WAIVED": "1;35", "INSUFFICIENT_EVIDENCE": "1;33", "FAIL": "1;31", None: None}
_BOLD, _DIM = "1", "2"
_BLOCKS, _ASCII_BLOCKS = " ▁▂▃▄▅▆▇█", " ..:::###"
_LEAST_WRAPPED = 24
_PLOT_ROWS = 3
_PLOT_MARGIN = len("  non-members ")


def to_text(document: Document, *, width: int = 80, colour: bool = False, encoding: str = "utf-8") -> str:
    """The document in lines of `width` columns that `encoding` can hold, with the decision last."""
    lines = _Layout(width, colour, encoding).document(document)
    return "".join(f"{inert(line.rstrip())}\n" for line in lines)


class _Layout:
    def __init__(self, width: int, colour: bool, encoding: str) -> None:
        self.width, self.colour, self.encoding = width, colour, encoding

    def document(self, document: Document) -> Iterator[str]:
        yield from self.wrapped(document.heading, "", style=_BOLD)
        for section in [*document.sections, document.rules]:
            if section and not section.appendix:
                yield ""
                yield from self.wrapped(section.title, "", style=_BOLD)
                yield from self.blocks(section.blocks)
        if document.summary:
            yield ""
            verdict = f"{label(document.decision)}: " if document.decision else ""
            yield from self.wrapped(verdict + document.summary, "", style=_STYLES[document.decision])

    def blocks(self, blocks: Sequence[Block]) -> Iterator[str]:
        previous: Block | None = None
        for block in blocks:
            if lines := list(self.block(block)):
                if previous and not (isinstance(block, Paragraph) and isinstance(previous, Paragraph)):
                    yield ""
                yield from lines
                previous = block

    def block(self, block: Block) -> Iterator[str]:
        match block:
            case Paragraph(text, role) if role != "primer":
                yield from self.wrapped(text, style=_BOLD if role == "finding" else None)
            case Notes(items):
                for item in items:
                    yield from self.wrapped(item, "  - ")
            case Table():
                yield from self.table(block)
                yield from self.wrapped(block.note, style=_DIM)
            case Ruling(rule, asks, _, proof):
                yield from self.wrapped(f"{label(rule.decision)}  {rule.id}", style=_STYLES[rule.decision])
                yield from self.wrapped(f"{asks} {rule.reason}", "    ")
                yield from self.wrapped(proof, "    ", style=_DIM)
            case Figure(_, caption, Climb()):
                yield from self.wrapped(caption)
            case Figure(_, caption, Histogram() as histogram):
                yield from self.histogram(histogram)
                yield from self.wrapped(caption, style=_DIM)

    def safe(self, text: str) -> str:
        return printable(text).encode(self.encoding, "backslashreplace").decode(self.encoding)

    def styled(self, line: str, style: str | None) -> str:
        return f"\x1b[{style}m{line.rstrip()}\x1b[0m" if self.colour and style else line

    def wrapped(self, text: str, indent: str = "  ", *, style: str | None = None) -> list[str]:
        """`text` after `indent`, and aligned under itself. Wide characters take two columns."""
        margin = cell_len(indent)
        lines = textwrap.wrap(self.safe(text), self.width - margin, break_on_hyphens=False)
        lines = [line for long in lines for line in chop_cells(long, self.width - margin)]
        return [self.styled((" " * margin if at else indent) + line, style) for at, line in enumerate(lines)]

    def table(self, table: Table) -> Iterator[str]:
        """Columns where they fit, the last one wrapped, and otherwise a sentence for each row."""
        rows = [[self.safe(cell) for cell in row] for row in (table.header, *table.rows)]
        *widths, last = (max(map(cell_len, column)) + 2 for column in zip(*rows, strict=True))
        if sum(widths) + min(last, _LEAST_WRAPPED) <= self.width:
            for place, row in enumerate(rows):
                start = "  " + "".join(map(set_cell_size, row, widths))
                yield from self.wrapped(row[-1], start, style=None if place else _DIM) or [start]
            return
        yield from self.wrapped(table.header[0], style=_DIM)
        for name, *values in table.rows:
            pairs = (f"{head} {value}" for head, value in zip(table.header[1:], values, strict=True) if value)
            yield from self.wrapped(f"{name}: {'; '.join(pairs)}", "  - ")

    def histogram(self, histogram: Histogram) -> Iterator[str]:
        """Both sets on one axis. Heights are square roots, which keeps a thin tail in sight."""
        bins, length = len(histogram.members), self.width - _PLOT_MARGIN
        starts = [column * bins // length for column in range(length)]
        spans = [slice(start, max(start + 1, end)) for start, end in itertools.pairwise([*starts, bins])]
        columns = {
            name: [math.sqrt(max(shares[span])) for span in spans]
            for name, shares in (("members", histogram.members), ("non-members", histogram.non_members))
        }
        tallest = max(max(heights) for heights in columns.values()) or 1
        glyphs = _BLOCKS if self.safe(_BLOCKS) == _BLOCKS else _ASCII_BLOCKS
        for name, heights in columns.items():
            eighths = [math.ceil(height / tallest * 8 * _PLOT_ROWS) for height in heights]
            for row in reversed(range(_PLOT_ROWS)):
                bars = "".join(glyphs[min(8, max(0, level - 8 * row))] for level in eighths)
                yield ("" if row else f"  {name}").ljust(_PLOT_MARGIN) + bars
        edges = [histogram.edges[start] for start in starts]
        digits = next((n for n in range(2, 9) if f"{edges[0]:.{n}g}" != f"{edges[12]:.{n}g}"), 2)
        ticks = "".join(f"|{edge:.{digits}g}".ljust(12) for edge in edges[:-10:12])
        yield "  loss".ljust(_PLOT_MARGIN) + ticks
        head = min(length - 1, sum(edge < max(histogram.tail, histogram.edges[1]) for edge in edges))
        yield "the tail ".rjust(_PLOT_MARGIN + head) + "^" * (length - head)
