"""The commonest plot: a named row for each estimate."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from heldout.cli.report import style
from heldout.cli.report.content import Legend, Panel
from heldout.cli.report.style import BLUE, GREY, LINE, PALE, WIDTH
from heldout.cli.report.text import fitted, width

ROWS_A_PANEL = 26
WIDEST_BESIDE = 105  # a longer name goes above its row
type Span = tuple[float | None, float | None]


@dataclass(frozen=True)
class Row:
    name: str
    value: float | None = None
    interval: Span = (None, None)
    bounds: Span = (None, None)  # a wide grey bar behind it
    dots: Sequence[float] = ()
    note: str = ""  # at the right
    look: dict[str, Any] = field(default_factory=lambda: style.point(BLUE))

    @property
    def numbers(self) -> list[float]:
        given = (self.value, *self.interval, *self.bounds, *self.dots)
        return [number for number in given if number is not None and np.isfinite(number)]


@dataclass(frozen=True)
class Line:
    """Across all rows."""

    value: float
    name: str = ""
    colour: str = GREY
    dashes: str = "-"


ZERO = Line(0)


@dataclass(frozen=True)
class DotPlot:
    x: str
    y: str
    lines: Sequence[Line] = ()
    legend: Legend = field(default_factory=list)
    joined: bool = False

    def panels(self, rows: Sequence[Row], title: str = "") -> list[Panel]:
        return self.on_one_scale([(title, rows)])

    def on_one_scale(self, titled: Sequence[tuple[str, Sequence[Row]]]) -> list[Panel]:
        numbers = [number for _, rows in titled for row in rows for number in row.numbers]
        numbers += [line.value for line in self.lines]
        ends = min(numbers, default=0), max(numbers, default=1)
        panels = []
        for title, rows in titled:
            parts = style.in_groups(rows, ROWS_A_PANEL)
            for number, part in enumerate(parts, 1):
                heading = f"{title} ({number} of {len(parts)})" if len(parts) > 1 else title
                panels.append(self._panel(part, heading.strip(), ends))
        return panels

    def _panel(self, rows: Sequence[Row], title: str, ends: tuple[float, float]) -> Panel:
        notes = max(width(row.note) for row in rows)
        names = [fitted(row.name, WIDTH - 50 - notes, 2) for row in rows]
        above = max(map(width, names)) > WIDEST_BESIDE
        pitch = 15 if len(rows) > 10 else 21
        heights = [15 + LINE * len(name.splitlines()) if above else pitch for name in names]
        draw = partial(self._draw, rows, names, np.cumsum(heights) - 7.0, above, ends)
        return Panel(draw, self.x, self.y, title, max(sum(heights) + 48, 105))

    def _draw(
        self,
        rows: Sequence[Row],
        names: list[str],
        places: Any,
        above: bool,
        ends: tuple[float, float],
        axes: Axes,
    ) -> Legend:
        legend = list(self.legend)
        for line in self.lines:
            drawn = axes.axvline(line.value, color=line.colour, ls=line.dashes, lw=0.9, zorder=1.5)
            legend += [(drawn, line.name)] if line.name else []
        if self.joined:
            axes.plot(np.array([row.value for row in rows], float), places, color=BLUE, lw=1)
        crowded = sum(len(row.dots) for row in rows) > style.MOST_VECTORS
        across = axes.get_yaxis_transform()
        for row, name, place in zip(rows, names, places):
            _draw_row(axes, row, place, crowded)
            if row.note:
                axes.text(1.02, place, row.note, transform=across, va="center", color=GREY)
            if above:
                backing = {"facecolor": "white", "linewidth": 0, "pad": 0.5}
                axes.text(0.012, place - 6, name, transform=across, va="bottom", bbox=backing)
        axes.set_yticks([] if above else places, [] if above else names)
        axes.tick_params("y", length=0)
        axes.set_ylim(places[-1] + 10, -3 if above else places[0] - 10)
        margin = 0.05 * (ends[1] - ends[0]) or 0.05 * abs(ends[0]) or 1
        axes.set_xlim(ends[0] - margin, ends[1] + margin)
        axes.grid(axis="x", color="#eeeeee", linewidth=0.6)
        axes.set_axisbelow(True)
        return legend


def _draw_row(axes: Axes, row: Row, place: float, crowded: bool) -> None:
    if None not in row.bounds:
        bar = np.array(row.bounds), [place] * 2
        axes.plot(*bar, color=PALE, lw=9, solid_capstyle="butt", zorder=1)
    if len(row.dots):
        spread = place + np.linspace(-3.5, 3.5, len(row.dots) + 2)[1:-1]
        axes.plot(row.dots, spread, ".", color=GREY, ms=5.5, mew=0, alpha=0.6, rasterized=crowded)
    if None not in row.interval:
        span = np.array(row.interval), [place] * 2
        axes.plot(*span, color=row.look["color"], solid_capstyle="butt")
    if row.value is not None:
        axes.plot([row.value], [place], **row.look, zorder=3)
