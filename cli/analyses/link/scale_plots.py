"""The plots of `heldout link scale`, and the ruler that it shares with `link fit`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from heldout.cli.report import style
from heldout.cli.report.content import Legend, Panel, Plot
from heldout.cli.store.artifact import Artifact

THETA = "θ (logits)"
MOST_COMPONENTS = 6  # told apart; the rest share a mark


def ruler(items: pl.DataFrame) -> Panel:
    """`items` has `set_id`, `theta`, `theta_lower` and `theta_upper`."""

    def draw(axes: Axes) -> Legend:
        place = pl.col("theta").rank("ordinal", descending=True).over("set_id")
        ranked = items.with_columns(place=place)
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
            legend.append((mark, own["set_id"][0]))
        last = ranked["place"].to_numpy().max()
        axes.set_ylim(last * 1.02 + 0.5, 0.5 - last * 0.02)
        axes.locator_params("y", integer=True, min_n_ticks=1)
        return legend

    return Panel(draw, THETA, "place in its set, from the highest", height=250)


def not_valid(artifact: Artifact) -> str:
    return "" if artifact.summary["fit_valid"] else " This fit is not valid."


def plots(artifact: Artifact) -> Iterator[Plot]:
    points = artifact.table("points").with_columns(set_id=pl.lit(artifact.summary["set_id"]))
    if points["theta"].has_nulls():
        return
    caption = f"Each item with its 95% interval. The set averages zero.{not_valid(artifact)}"
    yield Plot("items", "The scale", caption, [ruler(points)])

    def draw(axes: Axes) -> Legend:
        legend, split = [], points["component"].n_unique() > 1
        for number in np.unique(points["component"].clip(upper_bound=MOST_COMPONENTS + 1)):
            rest = number > MOST_COMPONENTS
            own = points.filter(
                points["component"] >= number if rest else points["component"] == number
            )
            look = style.series(number - 1)
            mark = style.scatter(axes, own["n_comparisons"], own["theta"], look, points.height)
            legend += [(mark, "the others" if rest else f"component {number}")] if split else []
        judged, wins = points["n_comparisons"], points["n_wins"]
        one_sided = points.filter((judged > 0) & ((wins == 0) | (wins == judged)))
        if one_sided.height:
            ring: dict[str, Any] = style.point(style.INK) | {
                "markerfacecolor": "none",
                "markersize": 8,
            }
            axes.plot(one_sided["n_comparisons"], one_sided["theta"], **ring, mew=0.7)
            legend.append((style.swatch(ring), "never won or never lost"))
        axes.locator_params("x", integer=True, min_n_ticks=1)
        return legend

    caption = (
        "Items with few comparisons, or that never won or never lost, rest most on the prior. "
        f"So does the distance between unconnected components.{not_valid(artifact)}"
    )
    panel = Panel(draw, "comparisons of the item", THETA, height=250)
    yield Plot("comparisons", "Points against comparisons", caption, [panel])
