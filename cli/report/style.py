"""The one look of every plot. Lengths are in points."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

# Narrow enough to read on a phone; two stand side by side on a desk or on paper.
WIDTH = 324
FONT_SIZE = 8.5
LINE = 1.3 * FONT_SIZE
# Past this many marks, a layer is drawn as pixels, which bounds the size of the page.
MOST_VECTORS = 600

# Okabe and Ito's colours for colour-blind readers, less the yellow, which is faint on white.
BLUE, RED, GREEN = "#0072b2", "#d55e00", "#009e73"
ORANGE, PURPLE, SKY = "#e69f00", "#cc79a7", "#56b4e9"
INK, GREY, PALE = "#222222", "#767676", "#d4d4d4"
COLOURS = (BLUE, RED, GREEN, ORANGE, PURPLE, SKY, INK)
MARKERS = "os^DvP"
DASHES = ("-", "--", "-.", ":")
MOST_SERIES = 14  # that a legend names

SETTINGS: dict[Any, Any] = {
    "font.size": FONT_SIZE,
    # Text stays text, for the reader's fonts to set. It is measured in the widest of these.
    "svg.fonttype": "none",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "text.parse_math": False,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), GREY),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon"), False),
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 7),
    "figure.titlesize": FONT_SIZE,
    "lines.linewidth": 1.3,
    "lines.markersize": 4.5,
    "legend.columnspacing": 1.2,
    "legend.labelspacing": 0.3,
    "figure.dpi": 170,
}


def series(number: int) -> dict[str, Any]:
    """Marker and dashes vary with the colour, so that series differ in grey print too."""
    return {
        "color": COLOURS[number % len(COLOURS)],
        "marker": MARKERS[number % len(MARKERS)],
        "linestyle": DASHES[number % len(DASHES)],
    }


def point(colour: str, marker: str = "o", hollow: bool = False) -> dict[str, Any]:
    face = "white" if hollow else colour
    return {"color": colour, "marker": marker, "markerfacecolor": face, "linestyle": "none"}


def swatch(look: dict[str, Any]) -> Artist:
    return Line2D([], [], **look)


def patch(colour: str) -> Artist:
    return Patch(color=colour)


def scatter(axes: Axes, x: Any, y: Any, look: dict[str, Any], among: int) -> Artist:
    """Points that shrink as the panel, which has `among` of them, fills. Returns their swatch."""
    look = look | {"linestyle": "none"}
    crowded = among > MOST_VECTORS
    size = 1.4 if among > 5000 else 2.4 if crowded else 3.6
    axes.plot(x, y, **look, markersize=size, markeredgewidth=0.5, alpha=0.8, rasterized=crowded)
    return swatch(look)


def in_groups[T](items: Sequence[T], size: int) -> list[Sequence[T]]:
    """As few groups as hold at most `size` each, and of like size."""
    count = math.ceil(len(items) / size)
    ends = [math.ceil(len(items) * number / count) for number in range(1, count + 1)]
    return [items[start:end] for start, end in pairwise([0, *ends])]
