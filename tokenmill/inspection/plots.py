"""The report's plots, as SVG."""

import io
import re
from collections.abc import Callable
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from tokenmill.inspection.measures import Figures

COLOURS = ("#0b62a4", "#d9730d", "#2e8b57", "#a83279", "#6b5bd2", "#7a7a7a")
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "tokenmill",
    "text.parse_math": False,
    "font.size": 10.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a9099",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8eaed",
}


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def draw(figures: Figures) -> dict[str, str]:
    """The page's own legend names the tokenizers, so no text of the user's is in a plot."""
    tokenizers, histogram = figures["tokenizers"], figures["lengths"]["histogram"]

    def curve(axes: Axes) -> None:
        for number, each in enumerate(tokenizers):
            sizes, rates = zip(*each["by_vocab_size"], strict=True)
            axes.plot(sizes, rates, "-o", color=colour(number), markevery=[-1])
        axes.set_ylim(bottom=0)

    def ranks(axes: Axes) -> None:
        for number, each in enumerate(tokenizers):
            axes.plot(*zip(*each["by_rank"], strict=True), color=colour(number))
        axes.set_yscale("log")

    def lengths(axes: Axes) -> None:
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        first = next(n for n, documents in enumerate(histogram["documents"]) if documents)
        axes.stairs(
            histogram["documents"][first:], histogram["edges"][first:], fill=True, color=colour(0)
        )

    return {
        "curve": _svg(curve, "vocabulary size", "bytes per token"),
        "ranks": _svg(ranks, "rank of the token", "occurrences"),
        "lengths": _svg(lengths, "tokens in the document", "documents"),
    }


def _svg(plot: Callable[[Axes], None], across: str, up: str) -> str:
    with mpl.rc_context(_STYLE):
        figure = Figure(figsize=(5.2, 3.3), layout="constrained")
        axes = figure.add_subplot(xlabel=across, ylabel=up, xscale="log")
        plot(axes)
        for axis in (axes.xaxis, axes.yaxis):
            if axis is axes.xaxis or axes.get_ylim()[1] > 100 or axes.get_yscale() == "log":
                axis.set_major_formatter(EngFormatter(sep=""))
                axis.set_minor_formatter(NullFormatter())
        blank = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        figure.savefig(text := io.StringIO(), format="svg", metadata=blank)
    svg = text.getvalue()
    return re.sub(r' xmlns(:\w+)?="[^"]*"', "", svg[svg.index("<svg") :])
