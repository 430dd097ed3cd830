"""The plots of items: the leaderboard, and all of them at once."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from heldout.cli.analyses.link import judge_plots, views
from heldout.cli.analyses.link.summary import rank_range
from heldout.cli.report import style
from heldout.cli.report.content import Legend, Panel, Plot
from heldout.cli.report.dot_plot import ROWS_A_PANEL, ZERO, DotPlot, Row
from heldout.cli.store.artifact import Artifact
from heldout.schemas.refusal import counted

THETA = "θ (logits)"
MOST_COMPONENTS = 6  # told apart; the rest share a mark
MOST_NAMED = 4 * ROWS_A_PANEL  # past it, a leaderboard has only its two ends


def scale_plots(artifact: Artifact) -> Iterator[Plot]:
    points = views.ranked_items(artifact)
    if points.is_empty():
        return
    yield leaderboard(artifact, points)
    if len(points) > MOST_NAMED:
        caption = f"Each with its 95% interval. They average zero.{views.not_valid(artifact)}"
        yield Plot("items", "Every item", caption, [by_place(points)])
    yield _against_comparisons(artifact, points)
    yield from judge_plots.plots(artifact)


def leaderboard(artifact: Artifact, items: pl.DataFrame) -> Plot:
    """Of `ranked_items`. A set is told by its mark, or by name where marks would run out."""
    sets = (items.sort("position") if "position" in items else items)["set_id"]
    names = sets.unique(maintain_order=True).to_list()
    is_marked = 1 < len(names) <= len(style.COLOURS)
    looks = {
        name: style.series(number if is_marked else 0) | {"linestyle": "none"}
        for number, name in enumerate(names)
    }

    def row(item: dict[str, Any]) -> Row:
        suffix = f" ({item['set_id']})" if len(names) > len(style.COLOURS) else ""
        note = "" if item["rank_lower"] is None else rank_range(item)
        bounds, look = (item["theta_lower"], item["theta_upper"]), looks[item["set_id"]]
        return Row(item["item_id"] + suffix, item["theta"], bounds, note=note, look=look)

    parts = {counted(len(items), "item"): items}
    caption = "From the highest, each with its 95% interval."
    if len(items) > MOST_NAMED:
        ends = {"highest": items.head(ROWS_A_PANEL), "lowest": items.tail(ROWS_A_PANEL)}
        parts = {f"The {end} {len(part)} of {len(items):,}": part for end, part in ends.items()}
    if items["rank_lower"].count():
        caption += " At the right is the 95% interval of its rank."
    if "component" in items and items["component"].n_unique() > 1:
        caption += " Only the prior relates groups of items that were never compared."
    legend = [(style.swatch(look), name) for name, look in looks.items()] if is_marked else []
    panels = DotPlot(THETA, "item", [ZERO], legend).on_one_scale(
        [(title, [row(item) for item in part.to_dicts()]) for title, part in parts.items()]
    )
    return Plot("leaderboard", "The leaderboard", caption + views.not_valid(artifact), panels)


def by_place(items: pl.DataFrame) -> Panel:
    """Every item, however many, with a curve for each set."""

    def draw(axes: Axes) -> Legend:
        place = pl.col("theta").rank("ordinal", descending=True).over("set_id")
        ranked = items.with_columns(place=place).sort("position" if "position" in items else "rank")
        legend, crowded = [], items.height > style.MOST_VECTORS
        for number, own in enumerate(ranked.partition_by("set_id")):
            look = style.series(number)
            span = own["place"], own["theta_lower"], own["theta_upper"]
            weight = 0.1 if crowded else 0.7
            axes.hlines(
                *span, color=look["color"], lw=weight, alpha=0.45, rasterized=crowded, zorder=1
            )
            axes.axvline(own["theta"].to_numpy().mean(), color=look["color"], lw=0.9, ls="--")
            mark = style.scatter(axes, own["theta"], own["place"], look, items.height)
            legend += [(mark, name)] if (name := own["set_id"][0]) else []
        last = ranked["place"].to_numpy().max()
        axes.set_ylim(last * 1.02 + 0.5, 0.5 - last * 0.02)
        axes.locator_params("y", integer=True, min_n_ticks=1)
        return legend

    return Panel(draw, THETA, "place in its set, from the highest", height=250)


def _against_comparisons(artifact: Artifact, points: pl.DataFrame) -> Plot:
    def draw(axes: Axes) -> Legend:
        legend, split = [], points["component"].n_unique() > 1
        component = points["component"].clip(upper_bound=MOST_COMPONENTS + 1)
        for number in np.unique(component):
            rest = number > MOST_COMPONENTS
            own = points.filter(component == number)
            look = style.series(number - 1)
            mark = style.scatter(axes, own["n_comparisons"], own["theta"], look, points.height)
            legend += [(mark, "the others" if rest else f"component {number}")] if split else []
        judged, wins = points["n_comparisons"], points["n_wins"]
        ties = points.get_column("n_ties", default=wins * 0)
        one_sided = points.filter(judged > 0, (wins == 0) | (wins == judged), ties == 0)
        if one_sided.height:
            ring = style.point(style.INK)
            ring.update(markerfacecolor="none", markersize=8)
            axes.plot(one_sided["n_comparisons"], one_sided["theta"], **ring, mew=0.7)
            legend.append((style.swatch(ring), "never won or never lost"))
        axes.locator_params("x", integer=True, min_n_ticks=1)
        return legend

    caption = (
        "Items with few comparisons, or that never won or never lost, rest most on the prior. "
        f"So does the distance between unconnected components.{views.not_valid(artifact)}"
    )
    panel = Panel(draw, "comparisons of the item", THETA, height=250)
    return Plot("comparisons", "Points against comparisons", caption, [panel])
