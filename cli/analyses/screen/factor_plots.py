"""A family's rate against one factor, with the others as colour and panels."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from heldout.cli.analyses.screen import views
from heldout.cli.analyses.screen.nominal import draw_nominal, nominal_level
from heldout.cli.analyses.screen.views import Factors
from heldout.cli.console.blocks import percent
from heldout.cli.report import style
from heldout.cli.report.content import Legend, Panel, Plot
from heldout.cli.report.text import name_ticks
from heldout.cli.store.artifact import Artifact
from heldout.schemas.screen.spec import FAMILY_METRICS, level_text
from heldout.schemas.table import folded

MOST_MARKS = 25  # on a line


def by_factor(artifact: Artifact, rows: pl.DataFrame, event: str) -> Plot:
    """Of one family's rows, among which some factor varies."""
    named = views.varying(artifact, rows)
    x, colour, others = _roles(artifact, rows, named)
    rows = rows.with_columns(
        level=x,
        series=views.described(rows, colour),
        panel=views.described(rows, others),
        nominal=pl.when(metric=FAMILY_METRICS[0]).then(nominal_level(artifact)),
    )
    chart = _Chart(rows)
    panels = [
        Panel(partial(chart.draw, own), named[x], f"rate: {event}", own["panel"][0], 175)
        for own in rows.partition_by("panel")
    ]
    caption = f"Over complete screens, with {percent(artifact.summary['level'])} intervals."
    name = f"{event.replace(' ', '-')}-by-factor"
    return Plot(name, f"{event.capitalize()}, by {named[x]}", caption, panels)


def _roles(artifact: Artifact, rows: pl.DataFrame, named: Factors) -> tuple[str, Factors, Factors]:
    """The factor along x, at most one for colour, and those that make the panels."""
    thresholds = views.thresholds(artifact)
    contrasted = {folded(each["factor"] or "") for each in artifact.manifest.spec["contrasts"]}

    def suits_x(column: str) -> tuple[bool, bool, int]:
        count = rows[column].n_unique()
        is_short_sweep = column in thresholds and count <= len(style.COLOURS)
        return _is_scale(rows[column]), not is_short_sweep, count

    def suits_colour(column: str) -> tuple[bool, bool, bool]:
        is_contrasted = folded(named[column]) in contrasted
        return is_contrasted, column not in thresholds, not _is_scale(rows[column])

    x = max(named, key=suits_x)
    others = {column: name for column, name in named.items() if column != x}
    few = [column for column in others if rows[column].n_unique() <= len(style.COLOURS)]
    if not few:
        return x, {}, others
    colour = max(few, key=suits_colour)
    return x, {colour: others.pop(colour)}, others


def _is_scale(levels: pl.Series) -> bool:
    return levels.dtype.is_numeric() and bool(levels.cast(pl.Float64).is_finite().all())


@dataclass(frozen=True)
class _Chart:
    """The panels share their colours and x axis, and their y axis at one nominal level."""

    every: pl.DataFrame  # the rows of them all

    @cached_property
    def is_scale(self) -> bool:
        return _is_scale(self.every["level"])

    @cached_property
    def places(self) -> dict[Any, float]:
        levels = self.every["level"].unique(maintain_order=True)
        levels = levels.sort() if levels.dtype.is_numeric() else levels
        return {level: float(level if self.is_scale else at) for at, level in enumerate(levels)}

    @cached_property
    def span(self) -> float:
        return max(self.places.values()) - min(self.places.values())

    def draw(self, rows: pl.DataFrame, axes: Axes) -> Legend:
        rows = rows.with_columns(x=pl.Series([self.places[each] for each in rows["level"]]))
        rows = rows.sort("x")
        legend = [*self._draw_rates(rows, axes), *draw_nominal(rows, axes)]
        self._set_x_axis(axes)
        self._set_y_axis(axes, rows["nominal"])
        return legend

    def _set_x_axis(self, axes: Axes) -> None:
        names, places = list(map(level_text, self.places)), list(self.places.values())
        if not self.is_scale:
            name_ticks(axes.xaxis, names, style.WIDTH - 75)
            axes.set_xlim(-0.5, len(places) - 0.5)
            return
        axes.set_xlim(places[0] - 0.07 * self.span, places[-1] + 0.07 * self.span)
        if len(places) <= 6 and np.diff(places).min() > self.span / 8:  # room to name each
            axes.set_xticks(places, names)

    def _set_y_axis(self, axes: Axes, nominal: pl.Series) -> None:
        alike = self.every.filter(pl.col("nominal").is_in(nominal.implode(), nulls_equal=True))
        top = max([*alike["upper"].drop_nulls(), *alike["nominal"].drop_nulls()], default=1)
        axes.set_ylim(-0.03 * top, 1.05 * top)

    def _draw_rates(self, rows: pl.DataFrame, axes: Axes) -> Legend:
        names = self.every["series"].unique(maintain_order=True)
        legend: Legend = []
        # Side by side, or one interval would hide another.
        room = self.span / len(self.places) / len(names)
        gap = min(0.015 * self.span, room) if self.is_scale else 0.1
        for number, name in enumerate(names):
            own, look = rows.filter(series=name), style.series(number)
            if not self.is_scale:
                look["linestyle"] = "none"
            elif len(self.places) > MOST_MARKS:
                look["markersize"] = 1.5
            x = own["x"] + gap * (number - (len(names) - 1) / 2)
            axes.vlines(x, *own["lower", "upper"].to_numpy().T, color=look["color"], lw=0.8)
            axes.plot(x, own["value"], **look)
            if name and own.height:
                legend.append((style.swatch(look), name))
        return legend
