"""The report's plots as SVG. Shape and line tell their parts apart, so colour is never needed."""

import io
import math
import warnings
from collections.abc import Callable, Sequence
from typing import cast

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from tailgate.gate.metric import Metric
from tailgate.gate.risk import Histogram, Risk
from tailgate.membership.estimator.calibration import shipped
from tailgate.views.document import Climb, Curves
from tailgate.views.printable import printable
from tailgate.views.wording import number

_INK, _GREY, _FAINT = "#16202c", "#5b6675", "#d5dae1"
_BLUE, _PALE_BLUE, _ORANGE = "#1d5a9e", "#c3d8ef", "#b4480f"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "tailgate",
    "text.parse_math": False,
    "font.sans-serif": ["Helvetica Neue", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9,
    "text.color": _INK,
    "axes.edgecolor": _GREY,
    "axes.labelcolor": _GREY,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": _GREY,
    "ytick.color": _GREY,
    "hatch.linewidth": 0.6,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
}
_SIZE = (4.3, 2.9)
_FAMILIES = {"dense": "MLP, linear", "discrete": "tree, neighbours", "finetuned_language": "fine-tuned LM"}


def plot(subject: Metric | Histogram | Curves | Climb | Risk) -> bytes:
    """The SVG of a figure's subject. The caller's own matplotlib style is neither used nor changed."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text
        figure = Figure(figsize=_SIZE)
        axes = figure.add_axes((0.165, 0.15, 0.81, 0.7))
        draw = {Metric: _records, Histogram: _losses, Curves: _roc, Climb: _climb, Risk: _zoo}
        cast("Callable[[Axes, object], None]", draw[type(subject)])(axes, subject)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return svg.getvalue()


def _legend(axes: Axes, entries: Sequence[tuple[Artist, str]]) -> None:
    """Put the legend above the axes: in one row if it fits in the widest font, or else in two columns."""
    handles, labels = zip(*entries, strict=True)
    columns = len(entries) if sum(map(len, labels)) + 6 * len(labels) < 64 else 2
    axes.figure.legend(handles, labels, loc="upper left", ncols=columns, borderaxespad=0, borderpad=0.3)
    left, bottom, width, _ = axes.get_position().bounds
    axes.set_position((left, bottom, width, 0.95 - 0.065 * math.ceil(len(entries) / columns) - bottom))


def _powers_of_ten(axis: Axis) -> None:
    axis.set_major_locator(LogLocator(numticks=7))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}".replace("e-0", "e-")))


def _records(axes: Axes, tpr: Metric) -> None:
    """A thousand marks, filled up to the estimate and ringed up to the upper bound."""
    axes.set_position((0.01, 0.02, 0.98, 0.87))
    axes.set(xlim=(-0.7, 39.7), ylim=(24.7, -0.7))
    axes.axis("off")
    likely, possible = (round(1000 * (share or 0)) for share in (tpr.estimate, tpr.upper))
    entries = []
    for name, marks, size, face, edge in (
        ("identified", range(likely), 5, _BLUE, _BLUE),
        ("might be", range(likely, possible), 4.8, "white", _BLUE),
        ("not identified", range(possible, 1000), 1.8, "#b6bec9", "#b6bec9"),
    ):
        rows, columns = np.divmod(np.array(marks, dtype=int), 40)
        entries.append((axes.plot(columns, rows, "o", ms=size, mfc=face, mec=edge, mew=0.8)[0], name))
    _legend(axes, entries)


def _losses(axes: Axes, histogram: Histogram) -> None:
    edges, tallest = histogram.edges, max(*histogram.members, *histogram.non_members)
    members = axes.stairs(histogram.members, edges, fill=True, facecolor=_PALE_BLUE, edgecolor=_BLUE, lw=0.6)
    non_members = axes.stairs(histogram.non_members, edges, color=_ORANGE, lw=1.5, baseline=None, zorder=3)
    start = min(max(histogram.tail, edges[1]), edges[-2])
    tail_edges = [start, *(edge for edge in edges if edge > start)]
    heights = histogram.non_members[1 - len(tail_edges) :]
    tail = axes.stairs(heights, tail_edges, fill=True, fc="none", ec=_ORANGE, hatch="//////", lw=0)
    axes.axvline(start, color=_INK, lw=0.8, ls=(0, (3, 2)))
    # Square roots keep a thin tail in sight beside a tall peak.
    axes.set_yscale("function", functions=(lambda y: np.sqrt(np.abs(y)), np.square))
    ticks = [y for y in (0.001, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1) if tallest / 70 < y <= tallest * 1.1]
    axes.set_yticks([0, *ticks], [f"{tick * 100:g}%" for tick in (0, *ticks)])
    if histogram.logarithmic:
        axes.set_xscale("log")
        _powers_of_ten(axes.xaxis)
        if edges[-1] < 300 * edges[0]:
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.set(xlim=(edges[0], edges[-1]), ylim=(0, tallest * 1.1), xlabel="loss", ylabel="share of the set")
    _legend(axes, [(members, "members"), (non_members, "non-members"), (tail, "the tail that moved")])


def _roc(axes: Axes, roc: Curves) -> None:
    least = min([0.1, *(fpr for curve in roc.curves.values() for fpr in curve.fpr if fpr > 0)])
    least = min(least, (roc.fpr or 1) / 2)
    axes.set(xscale="log", yscale="log", xlim=(least, 1), ylim=(least, 1.15))
    axes.set(xlabel="false alarms (FPR)", ylabel="members identified (TPR)")
    entries: list[tuple[Artist, str]] = []
    styles = [(_BLUE, "-"), (_ORANGE, "--"), (_INK, "-.")]
    for (name, curve), (colour, dashes) in zip(roc.curves.items(), styles, strict=False):
        line = axes.plot(curve.fpr, np.maximum(curve.tpr, least / 10), color=colour, ls=dashes, lw=1.5)[0]
        entries.append((line, printable(name)[:24] if len(name) > 9 else f"{printable(name)} attack"))
    entries.append((axes.plot([least, 1], [least, 1], color=_GREY, ls=":", lw=1)[0], "guessing"))
    if roc.fpr:
        axes.axvline(roc.fpr, color=_FAINT, lw=0.8, zorder=0)
        if tpr := roc.predicted:
            lower, estimate, upper = (max(y or 0, least) for y in (tpr.lower, tpr.estimate, tpr.upper))
            axes.plot([roc.fpr] * 2, [lower, upper], "_-", color=_INK, lw=1.2)
            mark = axes.plot(roc.fpr, estimate, "D", color=_INK, ms=5, clip_on=False)[0]
            entries.insert(0, (mark, "strongest, predicted"))
    _powers_of_ten(axes.xaxis)
    _powers_of_ten(axes.yaxis)
    _legend(axes, entries)


def _climb(axes: Axes, climb: Climb) -> None:
    figures = np.array([(rung.lower, rung.tpr, rung.upper) for rung in climb.rungs])
    least = min([0.01, *figures[figures > 0], *filter(None, climb.limits)]) / 2
    lower, tpr, upper = np.maximum(figures, least).T
    steps = range(len(tpr))
    marks = axes.plot(steps, tpr, "D", color=_INK, ms=5, zorder=3, clip_on=False)
    bars = axes.bar(steps, upper - lower, 0.3, lower, color=_PALE_BLUE, edgecolor=_BLUE, lw=0.8)
    entries: list[tuple[Artist, str]] = [(marks[0], "estimate"), (bars[0], "interval")]
    entries += [(axes.axhline(limit, color=_ORANGE, ls="--"), "limit") for limit in climb.limits][:1]
    axes.set(yscale="log", ylim=(least, 1.15), xlim=(-0.6, len(tpr) - 0.4))
    axes.set(xlabel="reference models", ylabel="members identified (TPR)")
    axes.set_xticks(steps, [str(rung.references or "0 (predicted)") for rung in climb.rungs])
    _powers_of_ten(axes.yaxis)
    _legend(axes, entries)


def _zoo(axes: Axes, risk: Risk) -> None:
    families: dict[str, list[float]] = {}
    for family, tpr in shipped().peers(risk.fpr):
        families.setdefault(family or "other", []).append(tpr)
    names = sorted(families, key=lambda name: (name != risk.family, -np.median(families[name])))
    least = (risk.fpr or 1e-4) / 2
    lower, estimate, upper = (max(value, least) for value in (risk.lower, risk.tpr, risk.upper))
    axes.set_position((0.26, 0.15, 0.715, 0.83))
    axes.axvspan(lower, upper, color=_PALE_BLUE, alpha=0.6, lw=0)
    axes.axvline(estimate, color=_BLUE, lw=0.8)
    axes.plot([lower, upper], [0, 0], "|-", color=_INK, lw=1.2)
    axes.plot(estimate, 0, "D", color=_INK, ms=6, clip_on=False)
    for row, name in enumerate(names, start=1):
        tprs = np.maximum(np.sort(families[name]), least)
        spread = (np.arange(len(tprs)) * 0.618 % 1 - 0.5) * 0.5
        axes.plot(tprs, row + spread, "o", ms=2.8, mew=0, color=_GREY, alpha=0.75, clip_on=False)
    axes.set(xscale="log", xlim=(least, 1.1), ylim=(len(names) + 0.6, -0.6))
    axes.set_xlabel(f"members identified (TPR) at FPR {number(risk.fpr)}")
    axes.set_yticks(range(len(names) + 1), ["this model", *(_FAMILIES.get(name, name) for name in names)])
    axes.get_yticklabels()[0].set(color=_INK, fontweight="bold")
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    _powers_of_ten(axes.xaxis)
