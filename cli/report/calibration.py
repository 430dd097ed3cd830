"""Predicted chances against how often the thing happened."""

import polars as pl
from matplotlib.axes import Axes

from heldout.cli.report import style
from heldout.cli.report.content import Legend, Panel

MOST_BINS, LEAST_A_BIN = 10, 20
Z = 1.959964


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


def calibration_panel(
    chances: pl.Series, happened: pl.Series, x: str, y: str, height: float
) -> Panel:
    def draw(axes: Axes) -> Legend:
        bins = calibration(chances, happened)
        # The chances of a rare event would otherwise crowd into one corner.
        top = min(1, 1.5 * bins.select("chance", "upper").to_numpy().max())
        (diagonal,) = axes.plot([0, top], [0, top], color=style.GREY, lw=0.9, ls="--")
        axes.vlines(bins["chance"], bins["lower"], bins["upper"], color=style.BLUE)
        axes.plot(bins["chance"], bins["share"], **style.point(style.BLUE))
        return [(diagonal, "perfect calibration")]

    return Panel(draw, x, y, height=height)
