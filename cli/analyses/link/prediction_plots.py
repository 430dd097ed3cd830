"""The plots of `heldout link predict`."""

from collections.abc import Iterator
from functools import partial

import polars as pl
from matplotlib.axes import Axes

from heldout.cli.report import style
from heldout.cli.report.content import Legend, Panel, Plot
from heldout.cli.store.artifact import Artifact

MOST_BINS, LEAST_A_BIN = 10, 20
Z = 1.959964
CHANCE = "predicted chance that A wins"


def calibration(chances: pl.Series, happened: pl.Series) -> pl.DataFrame:
    """By bin of like size: mean chance, share that happened, and that share's Wilson interval."""
    predictions = pl.DataFrame({"chance": chances, "share": happened})
    bins = min(max(predictions.height // LEAST_A_BIN, 1), MOST_BINS)
    # Equal predictions share a bin, so that the order of the rows plays no part.
    place = (pl.col("chance").rank("min").cast(pl.Int64) - 1) * bins // pl.len()
    binned = predictions.group_by(bin=place).agg(pl.mean("chance", "share"), n=pl.len())
    share, n = pl.col("share"), pl.col("n").cast(pl.Float64)
    centre, reach = share + Z**2 / (2 * n), Z * ((share * (1 - share) + Z**2 / (4 * n)) / n).sqrt()
    scale = 1 + Z**2 / n
    return binned.sort("bin").with_columns(
        lower=(centre - reach) / scale, upper=(centre + reach) / scale
    )


def _draw_calibration(bins: pl.DataFrame, axes: Axes) -> Legend:
    (diagonal,) = axes.plot([0, 1], [0, 1], color=style.GREY, lw=0.9, ls="--")
    axes.vlines(bins["chance"], bins["lower"], bins["upper"], color=style.BLUE)
    axes.plot(bins["chance"], bins["share"], **style.point(style.BLUE))
    return [(diagonal, "perfect calibration")]


def plots(artifact: Artifact) -> Iterator[Plot]:
    predictions = artifact.table("predictions")

    def draw_spread(axes: Axes) -> Legend:
        axes.hist(predictions["p_a"], bins=20, range=(0, 1), color=style.BLUE, rwidth=0.9)
        axes.locator_params("y", integer=True)
        return []

    if artifact.summary["log_loss"] is not None:
        caption = (
            "Held-out judgments in bins of like size, with 95% Wilson intervals that take the "
            "judgments as independent."
        )
        outcomes = [("p_a", 1.0, CHANCE, "share that A won")]
        if "p_tie" in predictions and predictions["p_tie"].sum():
            outcomes.append(("p_tie", 0.5, "predicted chance of a tie", "share tied"))
        panels = []
        for column, y_a, x, y in outcomes:
            bins = calibration(predictions[column], predictions["y_a"] == y_a)
            panels.append(Panel(partial(_draw_calibration, bins), x, y, height=220))
        yield Plot("calibration", "Calibration", caption, panels)
    if predictions.height:
        caption = "The wider they spread, the more the fit tells the pairs apart."
        panel = Panel(draw_spread, CHANCE, "pairs", height=220)
        yield Plot("predictions", "The spread of the predictions", caption, [panel])
