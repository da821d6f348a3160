"""A report's words and figures before they take a format. The terminal, Markdown and HTML lay it out."""

from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct

from tailgate.gate.decisions import Decision, RuleResult
from tailgate.gate.measurement import Curve, Rung
from tailgate.gate.metric import Metric
from tailgate.gate.risk import Histogram, Risk
from tailgate.views.wording import interval, interval_name, number


class Paragraph(Struct, frozen=True):
    """A `finding` is stressed. A `primer` explains the field to a newcomer, on the page alone."""

    text: str
    role: Literal["finding", "plain", "primer"] = "plain"


class Notes(Struct, frozen=True):
    """A list of sentences."""

    items: Sequence[str]


class Table(Struct, frozen=True):
    """Rows of text between a header and a note. The page draws `bars`, one for each row, on one scale."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    bars: Sequence[Metric | None] = ()
    note: str = ""

    @classmethod
    def of_metrics(
        cls,
        header: Sequence[str],
        rows: Sequence[tuple[Sequence[str], Metric]],
        confidence: float | None,
        note: str = "",
    ) -> "Table":
        """Build a table whose rows end in a metric's estimate, named last in `header`, and its interval."""
        cells = [[*start, number(metric.estimate), interval(metric)] for start, metric in rows]
        return cls([*header, interval_name(confidence)], cells, [metric for _, metric in rows], note)


class Ruling(Struct, frozen=True):
    """One rule: what it asks, what it decided, its metric, and what shows that it could have failed."""

    rule: RuleResult
    asks: str
    metric: Metric | None
    proof: str


class Climb(Struct, frozen=True):
    """The interval at each number of reference models, and the limits that it was judged against."""

    rungs: Sequence[Rung]
    limits: Sequence[float]


class Curves(Struct, frozen=True):
    """Named ROC curves, the FPR that is judged, and the TPR that was predicted there."""

    curves: Mapping[str, Curve]
    fpr: float | None
    predicted: Metric | None = None


class Figure(Struct, frozen=True):
    """A plot: of a share of records, of losses, of ROC curves, of a climb, or of a risk among the zoo's."""

    title: str
    caption: str
    subject: Metric | Histogram | Curves | Climb | Risk


Block = Paragraph | Notes | Table | Ruling | Figure


class Section(Struct, frozen=True):
    """Blocks under a heading. The terminal leaves out an `appendix`."""

    title: str
    blocks: Sequence[Block]
    appendix: bool = False


class Document(Struct, frozen=True, kw_only=True):
    """`summary` says why `decision` was reached, and `brief` answers a reviewer's first questions.

    `rules` come first on paper, and last in a terminal.
    """

    title: str
    subject: str = ""
    date: str = ""
    decision: Decision | None = None
    summary: str = ""
    brief: Mapping[str, Sequence[str]] = {}
    rules: Section | None = None
    sections: Sequence[Section]
    signed: bool = False
    model: str | None = None  # its digest, repeated above the signature, which may be printed alone

    @property
    def heading(self) -> str:
        return ": ".join(filter(None, [self.title, self.subject]))
