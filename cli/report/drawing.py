"""Panels drawn: as SVG, the same bytes for the same panel, or as a Matplotlib figure."""

import io
import math
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure, SubFigure
from matplotlib.text import Text
from matplotlib.ticker import AutoLocator

from heldout.cli.report.content import Legend, Panel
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


class NotebookFigure(Figure):
    """Jupyter shows a plain figure only once pyplot has chosen its backend."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def as_figure(panels: Sequence[Panel], note: str) -> Figure:
    columns, rows = min(len(panels), 2), math.ceil(len(panels) / 2)
    figure = NotebookFigure(layout="constrained")
    cells = figure.subfigures(rows, columns, squeeze=False).flat
    height = max(_draw(cell, panel) for cell, panel in zip(cells, panels))
    if note:
        figure.supxlabel(note, size="medium")
    figure.set_size_inches(columns * WIDTH / 72, rows * height / 72)
    figure.draw_without_rendering()  # ticks take the style that holds when they are first drawn
    return figure


def _draw(figure: Figure | SubFigure, panel: Panel) -> float:
    """Returns the height that it needs."""
    axes = figure.add_subplot()
    legend = panel.draw(axes)
    axes.set_xlabel(fitted(panel.x, WIDTH - 120, 3))
    axes.set_ylabel(fitted(panel.y, panel.height - 50, 2))
    height = panel.height + _add_legend(figure, legend)
    if panel.title:
        title = fitted(panel.title, WIDTH - 12, 2)
        figure.suptitle(title, x=0.01, ha="left")
        height += LINE * len(title.splitlines()) + 6
    figure.figure.set_size_inches(WIDTH / 72, height / 72)  # which sets the number of ticks
    _thin_ticks(axes)
    return height


def as_svg(panel: Panel, name: str) -> str:
    """An <svg> element, whose ids are unlike those of a panel with another `name`."""
    figure = Figure(layout="constrained")
    _draw(figure, panel)
    written = io.StringIO()
    with matplotlib.rc_context({"svg.hashsalt": name}):
        unstamped = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        # Not `savefig`, which draws everything twice.
        canvas = FigureCanvasSVG(figure)
        canvas.print_svg(written, metadata=unstamped)  # type: ignore[no-untyped-call]
    element = "<svg" + written.getvalue().partition("<svg")[2]
    # Every panel numbers its groups alike, and nothing refers to them.
    return re.sub(r'(?m)^ +|(?<=<g) id="[^"]*"', "", element)


def _thin_ticks(axes: Axes) -> None:
    """Matplotlib allows each number on the x axis three digits, and ours may have nine."""

    def widest(texts: Iterable[Text]) -> float:
        return max((width(text.get_text()) for text in texts), default=0)

    if isinstance(axes.xaxis.get_major_locator(), AutoLocator):
        notes = (text for text in axes.texts if text.get_position()[0] > 1)
        room = WIDTH - MARGINS - widest(axes.get_yticklabels()) - widest(notes)
        ticks = int(room / (widest(axes.get_xticklabels()) + 8))
        axes.locator_params("x", nbins=max(2, min(7, ticks)))


def _add_legend(figure: Figure | SubFigure, legend: Legend) -> float:
    """Below the axes, where it hides no data. Returns the height that it takes."""
    if not legend:
        return 0
    labels = [fitted(label, WIDTH - SWATCH - 12) for _, label in legend]
    columns = max(1, min(len(labels), int((WIDTH - 6) / (max(map(width, labels)) + SWATCH))))
    figure.legend([artist for artist, _ in legend], labels, loc="outside lower left", ncols=columns)
    return LINE * math.ceil(len(labels) / columns) + 10
