"""The plots of `heldout link predict`."""

from collections.abc import Iterator

import polars as pl
from matplotlib.axes import Axes

from heldout.cli.report import style
from heldout.cli.report.content import Legend, Panel, Plot
from heldout.cli.store.artifact import Artifact

MOST_BINS, LEAST_A_BIN = 10, 20
Z = 1.959964
CHANCE = "predicted chance that A wins"


def calibration(predictions: pl.DataFrame) -> pl.DataFrame:
    """By bin of like size: mean prediction, share won, and Wilson's 95% interval for that share."""
    bins = min(max(predictions.height // LEAST_A_BIN, 1), MOST_BINS)
    # Equal predictions share a bin, so that the order of the rows plays no part.
    place = (pl.col("p_a").rank("min").cast(pl.Int64) - 1) * bins // pl.len()
    binned = predictions.group_by(bin=place).agg(pl.mean("p_a"), won=pl.mean("y_a"), n=pl.len())
    won, n = pl.col("won"), pl.col("n").cast(pl.Float64)
    centre, reach = won + Z**2 / (2 * n), Z * ((won * (1 - won) + Z**2 / (4 * n)) / n).sqrt()
    scale = 1 + Z**2 / n
    return binned.sort("bin").with_columns(
        lower=(centre - reach) / scale, upper=(centre + reach) / scale
    )


def plots(artifact: Artifact) -> Iterator[Plot]:
    predictions = artifact.table("predictions")

    def draw_calibration(axes: Axes) -> Legend:
        bins = calibration(predictions)
        (diagonal,) = axes.plot([0, 1], [0, 1], color=style.GREY, lw=0.9, ls="--")
        axes.vlines(bins["p_a"], bins["lower"], bins["upper"], color=style.BLUE)
        axes.plot(bins["p_a"], bins["won"], **style.point(style.BLUE))
        return [(diagonal, "perfect calibration")]

    def draw_spread(axes: Axes) -> Legend:
        axes.hist(predictions["p_a"], bins=20, range=(0, 1), color=style.BLUE, rwidth=0.9)
        axes.locator_params("y", integer=True)
        return []

    if artifact.summary["log_loss"] is not None:
        caption = (
            "Held-out judgments in bins of like size, with 95% Wilson intervals that take the "
            "judgments as independent."
        )
        panel = Panel(draw_calibration, CHANCE, "share that A won", height=220)
        yield Plot("calibration", "Calibration", caption, [panel])
    if predictions.height:
        caption = "Predictions near one half say little of which item is better."
        panel = Panel(draw_spread, CHANCE, "pairs", height=220)
        yield Plot("predictions", "The spread of the predictions", caption, [panel])
