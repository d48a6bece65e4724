"""The report as one page, which needs no other file, no script and no network."""

import jinja2

from tokenmill.inspection import plots
from tokenmill.inspection.measures import Figures
from tokenmill.inspection.spans import visible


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
    return template.render(figures, plots=plots.draw(figures), colour=plots.colour)


def _shown(number: float | None, style: str = ",") -> str:
    return "–" if number is None else format(number, style)
