"""A panel as SVG: the same bytes for the same panel."""

import io
import math
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import AutoLocator

from heldout.cli.report.content import Legend, Panel
from heldout.cli.report.output import MARK
from heldout.cli.report.style import LINE, SETTINGS, WIDTH
from heldout.cli.report.text import fitted, width

MARGINS = 45  # the room that the y axis's label and the padding take
SWATCH = 36  # the room that a legend's entry takes beside its text


@contextmanager
def styled() -> Iterator[None]:
    """Panels are planned and drawn inside this."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()  # not those of a matplotlibrc in the working folder
        matplotlib.rcParams.update(SETTINGS)
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def draw(panel: Panel, name: str) -> str:
    """An <svg> element, whose ids are unlike those of a panel with another `name`."""
    figure = Figure(layout="constrained")
    axes = figure.add_subplot()
    legend = panel.draw(axes)
    axes.set_xlabel(fitted(panel.x, WIDTH - 120, 3))
    axes.set_ylabel(fitted(panel.y, panel.height - 50, 2))
    height = panel.height + _add_legend(figure, legend)
    if panel.title:
        title = fitted(panel.title, WIDTH - 12, 2)
        figure.suptitle(title, x=0.01, ha="left")
        height += LINE * len(title.splitlines()) + 6
    figure.set_size_inches(WIDTH / 72, height / 72)
    _thin_ticks(axes)
    written = io.StringIO()
    with matplotlib.rc_context({"svg.hashsalt": name}):
        unstamped = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        # Not `savefig`, which draws everything twice.
        canvas = FigureCanvasSVG(figure)
        canvas.print_svg(written, metadata=unstamped)  # type: ignore[no-untyped-call]
    element = "<svg" + written.getvalue().partition("<svg")[2]
    # Every panel numbers its groups alike, and nothing refers to them.
    return re.sub(r'(?m)^ +|(?<=<g) id="[^"]*"', "", element)


def as_file(element: str) -> str:
    return f'<?xml version="1.0" encoding="utf-8"?>\n{MARK}\n{element}'


def _thin_ticks(axes: Axes) -> None:
    """Matplotlib allows each number on the x axis three digits, and ours may have nine."""

    def widest(texts: Iterable[Text]) -> float:
        return max((width(text.get_text()) for text in texts), default=0)

    if isinstance(axes.xaxis.get_major_locator(), AutoLocator):
        notes = (text for text in axes.texts if text.get_position()[0] > 1)
        room = WIDTH - MARGINS - widest(axes.get_yticklabels()) - widest(notes)
        ticks = int(room / (widest(axes.get_xticklabels()) + 8))
        axes.locator_params("x", nbins=max(2, min(7, ticks)))


def _add_legend(figure: Figure, legend: Legend) -> float:
    """Below the axes, where it hides no data. Returns the height that it takes."""
    if not legend:
        return 0
    labels = [fitted(label, WIDTH - SWATCH - 12) for _, label in legend]
    columns = max(1, min(len(labels), int((WIDTH - 6) / (max(map(width, labels)) + SWATCH))))
    figure.legend([artist for artist, _ in legend], labels, loc="outside lower left", ncols=columns)
    return LINE * math.ceil(len(labels) / columns) + 10
