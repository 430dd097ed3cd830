"""Where a selection's folds and errors lie, and how far its held-out points are from training."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.patches import Circle

from heldout.cli.analyses.select.wording import length
from heldout.cli.report import style
from heldout.cli.report.content import Legend, Panel, Plot
from heldout.cli.report.style import BLUE, GREY, INK, RED
from heldout.cli.store.artifact import Artifact
from heldout.engine.numerics.arrays import Floats

HEIGHT = 255
MOST_BLOCK_LINES = 80
HALVES = {
    "selection": style.point(BLUE),
    "estimation": style.point(RED, "s"),
    "buffer": style.point(GREY, "x"),
}
AXES = "easting (km)", "northing (km)"


def block_side(artifact: Artifact) -> float | None:
    """The shorter side along which the extent is divided."""
    summary, points = artifact.summary, artifact.table("folds")
    sides = (
        float(np.ptp(points[axis].to_numpy())) / blocks
        for axis in "xy"
        if (blocks := summary[f"grid_n{axis}"] or 1) > 1
    )
    return min(sides, default=None)


def _places(artifact: Artifact) -> pl.DataFrame:
    whole = "split" if "split" in artifact.manifest.tables else "folds"
    return artifact.table(whole).with_columns(pl.col("x", "y") / 1000)


def folds(artifact: Artifact) -> Plot:
    places, buffer = _places(artifact), artifact.manifest.spec["buffer"] / 1000
    inner = artifact.table("folds").with_columns(pl.col("x", "y") / 1000)

    def draw_inner(axes: Axes) -> Legend:
        legend = _by_fold(axes, inner) + _blocks(axes, inner, artifact.summary)
        if buffer:
            centre = inner.select("x", "y").row(0)
            axes.add_patch(Circle(centre, buffer, fill=False, color=INK, lw=0.9, zorder=3))
            legend.append((style.swatch(style.point(INK, hollow=True)), "buffer"))
        return legend

    def draw_halves(axes: Axes) -> Legend:
        halves = {half: places.filter(half=half) for half in HALVES}
        _to_scale(axes, places)
        return [
            (style.scatter(axes, rows["x"], rows["y"], HALVES[half], places.height), half)
            for half, rows in halves.items()
            if rows.height
        ]

    panels = [Panel(draw_inner, *AXES, "The folds that chose the variables", HEIGHT)]
    if "half" in places.columns:
        panels.append(Panel(draw_halves, *AXES, "The halves", HEIGHT))
    elif "outer" in artifact.manifest.tables:
        outer = artifact.table("predictions").filter(stage="outer").select("row", "fold")
        placed = outer.join(places.drop("fold"), "row", maintain_order="left")
        panels.append(Panel(lambda axes: _by_fold(axes, placed), *AXES, "The outer folds", HEIGHT))
    caption = "Each point is marked by the fold in which it is held out."
    if buffer:
        caption += " The ring shows the buffer about one point."
    if artifact.summary["k"] > style.MOST_SERIES:
        caption += f" Marks repeat every {style.MOST_SERIES} folds."
    return Plot("folds", "Where the folds lie", caption, panels)


def to_scale(axes: Axes, xy: Floats, tallness: float = 0.8, stretch: float = 1.0) -> None:
    """A frame of that shape about the points, where a unit of y is `stretch` units of x long."""
    centre, shape = (xy.min(axis=0) + xy.max(axis=0)) / 2, np.array([1, tallness / stretch])
    reach = 0.54 * ((np.ptp(xy, axis=0) / shape).max() or 1) * shape
    xlim, ylim = zip(centre - reach, centre + reach)
    axes.set(xlim=xlim, ylim=ylim, aspect=stretch)


def _to_scale(axes: Axes, points: pl.DataFrame) -> None:
    to_scale(axes, points.select("x", "y").to_numpy())


def _by_fold(axes: Axes, points: pl.DataFrame) -> Legend:
    _to_scale(axes, points)
    marked = points.with_columns(mark=(pl.col("fold") - 1) % style.MOST_SERIES).sort("mark", "row")
    legend = []
    for (mark,), rows in marked.group_by("mark", maintain_order=True):
        swatch = style.scatter(axes, rows["x"], rows["y"], style.series(mark), len(points))
        legend.append((swatch, f"fold {mark + 1}"))
    return legend if points["fold"].n_unique() <= style.MOST_SERIES else []


def _blocks(axes: Axes, points: pl.DataFrame, summary: dict[str, Any]) -> Legend:
    counts = summary["grid_nx"], summary["grid_ny"]
    if None in counts or max(counts) > MOST_BLOCK_LINES:
        return []
    x, y = (
        np.linspace(values.min(), values.max(), count + 1)
        for values, count in zip(points.select("x", "y").to_numpy().T, counts)
    )
    look: dict[str, Any] = {"color": GREY, "linewidth": 0.5}
    axes.vlines(x, y[0], y[-1], **look)
    axes.hlines(y, x[0], x[-1], **look)
    return [(style.swatch(look), "blocks")]


def errors(artifact: Artifact, predictions: pl.DataFrame) -> Panel:
    def draw(axes: Axes) -> Legend:
        rows = predictions.join(_places(artifact), "row", maintain_order="left")
        error = (rows["observed"] - rows["predicted"]).to_numpy()
        reach, crowded = abs(error).max() or 1, rows.height > style.MOST_VECTORS
        dots = axes.scatter(
            rows["x"],
            rows["y"],
            s=3 if rows.height > 5000 else 14,
            c=error,
            cmap="RdBu_r",
            edgecolors=GREY,
            linewidths=0 if crowded else 0.3,
            rasterized=crowded,
        )
        dots.set_clim(-float(reach), float(reach))
        axes.figure.colorbar(dots, location="top", label="observed less predicted", aspect=30)
        _to_scale(axes, rows)
        return []

    return Panel(draw, *AXES, height=HEIGHT + 35)


def distances(artifact: Artifact) -> Plot:
    known, shares = artifact.table("distances").drop_nulls(), np.linspace(0, 1, 401)
    curves = ("held_out", "held-out points", BLUE, "-"), ("domain", "the domain", RED, "--")

    def draw(axes: Axes) -> Legend:
        legend: Legend = []
        for kind, name, colour, dashes in curves:
            own = known.filter(kind=kind)["distance"].to_numpy() / 1000
            steps = np.quantile(own, shares, method="inverted_cdf")
            legend.append((axes.plot(steps, shares, color=colour, ls=dashes)[0], name))
        axes.set_xlim(left=0)
        return legend

    caption = (
        "Where the curve of the selection's held-out points lies left of the domain's, the folds "
        "are an easier test than the map."
    )
    if (matched := artifact.summary["match_distance"]) is not None:
        caption += f" The area between the curves is match_distance, {length(matched)}."
    panel = Panel(draw, "distance to the nearest training point (km)", "share within that distance")
    return Plot("distances", "How the folds match the map", caption, [panel])
