"""Pages and their charts. Everything is inline, so a page works offline and can be mailed."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from datamodules.storage import replacing

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f3c8d")
MARKERS = "osD^vP"


def new_chart(x: str, y: str) -> Axes:
    """Return empty axes with these titles."""
    axes = Figure(figsize=(7.2, 3.8), layout="constrained").subplots()
    axes.set(xlabel=x, ylabel=y)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def as_svg(axes: Axes) -> str:
    """Return a chart, with its legend, as the text of an SVG file."""
    figure: Any = axes.figure
    # Users' names must not be read as mathematics.
    with rc_context({"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "rumorsift"}):
        figure.legend(loc="outside right upper", frameon=False, fontsize="small")
        figure.savefig(picture := io.StringIO(), format="svg", metadata={"Date": None, "Creator": None})
    return picture.getvalue()


def write_page(path: Path, template: str, named: bool = False, **values: Any) -> None:
    """Fill a template, escaping every value, and write it by ``replacing``."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("rumorsift.reports"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.filters["number"] = lambda value, form: "unknown" if pd.isna(value) else format(value, form)
    pages.filters["picture"] = lambda svg: "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
    with replacing(path, named) as draft:
        draft.write_text(pages.get_template(template).render(values), encoding="utf-8")
