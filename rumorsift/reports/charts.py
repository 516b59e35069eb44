"""Charts that a page shows, and that a reader can save for a paper."""

import colorsys
import io
import textwrap
import warnings
from collections.abc import Iterator
from itertools import count, cycle
from typing import Any, NamedTuple

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.patheffects import Normal
from matplotlib.text import Text

# The first six are Okabe and Ito's, which stay apart for colour-blind readers.
COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#7f3c8d",
    "#8c510a",
    "#e7298a",
    "#808080",
    "#9acd32",
    "#14146e",
)
GOLDEN_ANGLE = 0.381966
"""As a share of the colour wheel."""
MARKERS = "osD^vPX<>*h"
WIDTH = 5.6
HEIGHT = 3.0
"""Of the axes, in inches."""
LINE = 90
"""The characters of a legend or a title that fit across them."""
SETTINGS: Any = {"svg.fonttype": "none", "svg.hashsalt": "rumorsift"}


class Chart(NamedTuple):
    """A chart's description, and its files. The PDF is empty if it was not asked for."""

    title: str
    svg: bytes
    pdf: bytes


def styles() -> Iterator[dict[str, Any]]:
    """Yield colours, of which none repeats, with markers that tell them apart in black and white."""
    for colour, marker in zip(_colours(), cycle(MARKERS)):
        yield {"color": colour, "marker": marker}


def _colours() -> Iterator[str]:
    yield from COLOURS
    for number, brightness in zip(count(), cycle((0.75, 0.45, 0.6))):
        hue = number * GOLDEN_ANGLE % 1
        yield to_hex(colorsys.hsv_to_rgb(hue, 0.9, brightness))


def new_panels(titles: list[str], height: float = HEIGHT) -> list[Axes]:
    """Return empty axes side by side, with these titles for their x axes."""
    margins = {"left": 0, "right": 1, "bottom": 0, "top": 1, "wspace": 0.15}  # saving adds what the text needs
    figure = Figure((WIDTH, height))
    [panels] = figure.subplots(1, len(titles), sharey=True, squeeze=False, gridspec_kw=margins)
    for axes, title in zip(panels, titles, strict=True):
        axes.set_xlabel(title)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    return list(panels)


def new_chart(x: str, y: str) -> Axes:
    """Return empty axes with these titles."""
    [axes] = new_panels([x])
    axes.set_ylabel(y)
    return axes


def finished(axes: Axes, title: str, made_by: str = "", with_pdf: bool = True) -> Chart:
    """Return the chart with what it was ``made_by`` above it, and its legend below. It grows to hold both."""
    figure: Any = axes.figure
    above = textwrap.fill(made_by, LINE, break_on_hyphens=False) + "\n"
    figure.text(0, 1, above, va="bottom", fontsize="small", color="#535b66")
    _add_legend(figure, axes)
    svg, pdf = _files(figure, with_pdf)
    return Chart(title, svg, pdf)


def _add_legend(figure: Figure, axes: Axes) -> None:
    # matplotlib calls a line that has no label "_child0".
    lines = [line for line in axes.lines if not str(line.get_label()).startswith("_child")]
    if not lines:
        return
    names = [textwrap.fill(str(line.get_label()), LINE - 10) for line in lines]
    column_width = max(len(name) for name in names) + 10
    columns = max(1, min(4, LINE // column_width))
    below = (0, -0.5 / figure.get_figheight())
    figure.legend(lines, names, loc="upper left", bbox_to_anchor=below, ncols=columns, frameon=False, fontsize="small")


def _files(figure: Figure, with_pdf: bool) -> tuple[bytes, bytes]:
    """Return the figure as SVG and as PDF."""
    svg = io.BytesIO()
    pdf = io.BytesIO()
    # A browser draws the letters that matplotlib's font lacks.
    with rc_context(SETTINGS), warnings.catch_warnings(action="ignore", category=UserWarning):
        texts = figure.findobj(Text)
        for text in texts:
            text.set_parse_math(False)  # users' names are no mathematics
        bounds = figure.get_tightbbox().padded(0.15)
        figure.savefig(svg, format="svg", bbox_inches=bounds, metadata={"Date": None, "Creator": None})
        if with_pdf:
            # Outlines, since publishers refuse matplotlib's Type 3 fonts, and embedding any other kind is slow.
            for text in texts:
                text.set_path_effects([Normal()])
            figure.savefig(pdf, format="pdf", bbox_inches=bounds, metadata={"CreationDate": None, "Creator": None})
    return svg.getvalue(), pdf.getvalue()
