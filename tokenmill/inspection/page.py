"""The report as one page, which needs no other file, no script and no network."""

import io
import re
from collections.abc import Callable
from typing import Any

import jinja2
import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from tokenmill.inspection.measures import Figures
from tokenmill.inspection.spans import visible

_COLOURS = ("#0b62a4", "#d9730d", "#2e8b57", "#a83279", "#6b5bd2", "#7a7a7a")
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


def render(figures: Figures) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"shown": _shown, "visible": visible}
    template = environment.get_template("page.html")
    return template.render(figures, plots=_plots(figures), colour=_colour)


def _shown(number: float | None, style: str = ",") -> str:
    return "–" if number is None else format(number, style)


def _colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def _plots(figures: Figures) -> dict[str, str]:
    """As SVG. The page's own legend names the tokenizers, so no user's text is in a plot."""
    tokenizers, histogram = figures["tokenizers"], figures["lengths"]["histogram"]

    def curve(axes: Axes) -> None:
        for number, each in enumerate(tokenizers):
            sizes, rates = zip(*each["by_vocab_size"], strict=True)
            axes.plot(sizes, rates, "-o", color=_colour(number), markevery=[-1])
        axes.set_ylim(bottom=0)

    def ranks(axes: Axes) -> None:
        for number, each in enumerate(tokenizers):
            axes.plot(*zip(*each["by_rank"], strict=True), color=_colour(number))
        axes.set_yscale("log")

    def lengths(axes: Axes) -> None:
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        first = next(n for n, documents in enumerate(histogram["documents"]) if documents)
        documents, edges = histogram["documents"][first:], histogram["edges"][first:]
        axes.stairs(documents, edges, fill=True, color=_colour(0))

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
