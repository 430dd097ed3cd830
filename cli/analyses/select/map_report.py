"""The report on `heldout map`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.image import AxesImage

from heldout.cli.analyses.select.fold_plots import to_scale
from heldout.cli.analyses.select.map_summary import is_by_importance
from heldout.cli.analyses.select.pixels import Pixels
from heldout.cli.analyses.select.wording import MOST_NAMES, learner_name, metric_name
from heldout.cli.report import style
from heldout.cli.report.content import Legend, Panel, Plot, Reporter
from heldout.cli.report.dot_plot import ZERO, DotPlot, Row
from heldout.cli.report.text import fitted
from heldout.cli.store.artifact import Artifact
from heldout.engine.numerics.arrays import Floats
from heldout.engine.select.data.projection import axis_unit
from heldout.schemas.refusal import counted, listed

OUTSIDE = "#c4c4c4"
QUANTITIES = {"gaussian": "", "binomial": "chance of ", "poisson": "mean "}
FRAME = 250  # its width, in points


@dataclass(frozen=True)
class Canvas:
    """Layers of pixels in the grid's own coordinates, with lengths true at its middle."""

    corners: Floats  # (2, 2): the lowest x and y, then the highest
    labels: tuple[str, str]
    stretch: float = 1.0  # the length of a unit of y over that of a unit of x

    @classmethod
    def of(cls, pixels: Pixels, crs: str) -> Canvas:
        corners = np.transpose([pixels.x.ends, pixels.y.ends])
        unit, is_angle = axis_unit(crs)
        if is_angle:
            stretch = 1 / max(math.cos(math.radians(corners[:, 1].mean())), 0.1)
            return cls(corners, (f"longitude ({unit}s)", f"latitude ({unit}s)"), stretch)
        if unit == "metre":
            corners, unit = corners / 1000, "km"
        return cls(corners, (f"easting ({unit})", f"northing ({unit})"))

    @property
    def tallness(self) -> float:
        width, height = np.ptp(self.corners, axis=0)
        return float(np.clip(self.stretch * height / width, 0.5, 1.6))

    def layer(self, axes: Axes, values: Floats, **look: Any) -> AxesImage:
        left, bottom, right, top = self.corners.flat
        extent = left, right, bottom, top
        image = axes.imshow(values, origin="lower", extent=extent, interpolation="nearest", **look)
        to_scale(axes, self.corners, self.tallness, self.stretch)
        return image

    def panel(self, draw: Any) -> Panel:
        return Panel(draw, *self.labels, height=FRAME * self.tallness + 95)


def plots(artifact: Artifact) -> Iterator[Plot]:
    yield _map(artifact)
    yield _weights(artifact)


def _map(artifact: Artifact) -> Plot:
    summary, pixels = artifact.summary, Pixels.of(artifact.table_bytes("predictions"))
    canvas, threshold = Canvas.of(pixels, summary["crs"]), summary["threshold"]
    bar: dict[str, Any] = {"location": "top", "aspect": 30, "pad": 0.03}

    def draw_predicted(axes: Axes) -> Legend:
        canvas.layer(axes, pixels.dissimilarity, cmap=ListedColormap([OUTSIDE]))
        if np.isfinite(pixels.predicted).any():
            label = fitted(f"predicted {QUANTITIES[summary['family']]}{summary['response']}", FRAME)
            axes.figure.colorbar(canvas.layer(axes, pixels.predicted), label=label, **bar)
        return [(style.patch(OUTSIDE), "outside the area of applicability")]

    def draw_dissimilarity(axes: Axes) -> Legend:
        greatest = np.nanmax(pixels.dissimilarity)
        top = 2 * threshold or greatest or 1
        look = {"cmap": "coolwarm" if threshold else "OrRd", "vmin": 0, "vmax": top}
        image = canvas.layer(axes, pixels.dissimilarity, **look)
        extend = "max" if greatest > top else "neither"
        scale = axes.figure.colorbar(image, label="dissimilarity", extend=extend, **bar)
        return [(scale.ax.axvline(threshold, color=style.INK), f"threshold {threshold:.3g}")]

    caption = (
        "The predictions where they apply, and each cell's dissimilarity from the nearest training "
        "row, which is red past the threshold. White has no data."
    )
    if pixels.is_pooled:
        caption += " A pixel is the mean of several cells, and is grey if most do not apply."
    panels = [canvas.panel(draw_predicted), canvas.panel(draw_dissimilarity)]
    return Plot("map", "The map and its area of applicability", caption, panels)


def _weights(artifact: Artifact) -> Plot:
    ranked = artifact.table("variables").sort("weight", descending=True, maintain_order=True)
    label = f"weight: the loss in {metric_name(artifact.summary['metric'])} without it"
    panels = DotPlot(label, "variable", [ZERO]).panels([Row(*each) for each in ranked.rows()])
    caption = (
        "How much each variable counts in the dissimilarity, from the folds that chose the "
        "variables. Two that stand in for each other both get little."
    )
    return Plot("weights", "The weights", caption, panels if is_by_importance(artifact) else [])


def methods(artifact: Artifact) -> str:
    summary, names = artifact.summary, artifact.table("variables")["variable"]
    weighted = "weighted equally"
    if is_by_importance(artifact):
        metric = metric_name(summary["metric"])
        weighted = f"weighted by how much the cross-validated {metric} worsened without each"
    return (
        f"We modelled {summary['response']} on {listed(names, MOST_NAMES)} by "
        f"{learner_name(summary['learner'], summary['family'])}, with the selection's settings and "
        f"all {summary['n_train']:,} complete rows, and predicted {summary['n_predicted']:,} of "
        f"the grid's {counted(summary['n_cells'], 'cell')}. For the area of applicability (Meyer "
        "and Pebesma 2021), numeric variables were standardised, categories became indicators, "
        f"and the variables were {weighted}. A cell's dissimilarity was its distance to the "
        "nearest training row, over the mean distance between training rows. It was applicable "
        f"up to {summary['threshold']:.3g}: the lesser of the maximum and Q3 + 1.5 IQR of the "
        "rows' own dissimilarities when they were held out in the selection's folds. A cell with "
        "a level that no row had was not applicable."
    )


REPORT = Reporter(methods, tables=lambda _: (), plots=plots)
