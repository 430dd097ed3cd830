"""How well held-out predictions tell presence from absence."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from heldout.cli.analyses.select.summary import scores_of
from heldout.cli.report.calibration import calibration_panel
from heldout.cli.report.content import Legend, Panel, Plot
from heldout.cli.report.style import BLUE, GREY, PALE
from heldout.engine.numerics.arrays import Floats

RATES = np.linspace(0, 1, 501)  # of false positives, at which the curves are drawn
MOST_CURVES = 20
HEIGHT = 260


def roc_by_fold(predictions: pl.DataFrame) -> tuple[Floats, Floats]:
    """For each fold with both classes, its true positive rates and its number of pairs.

    The area under their mean, weighted by the pairs, is the metric `auc`.
    """
    curves, pairs = [], []
    for fold in predictions.sort("fold").partition_by("fold"):
        counts = fold.group_by(pl.col("predicted").round(12)).agg(
            absent=(1 - pl.col("observed")).sum(), present=pl.sum("observed")
        )
        ranked = counts.sort("predicted", descending=True).select("absent", "present")
        false, true = np.vstack([[0, 0], ranked.to_numpy().cumsum(axis=0)]).T
        if false[-1] and true[-1]:
            curves.append(np.interp(RATES, false / false[-1], true / true[-1]))
            pairs.append(false[-1] * true[-1])
    return np.array(curves), np.array(pairs)


def plot(predictions: pl.DataFrame, response: str, stage_note: str) -> Plot:
    curves, pairs = roc_by_fold(predictions)

    def draw(axes: Axes) -> Legend:
        rates, legend = np.append(0, RATES), []
        if 1 < len(curves) <= MOST_CURVES:
            lines = axes.plot(rates, np.pad(curves, [(0, 0), (1, 0)]).T, color=PALE, lw=0.9)
            legend.append((lines[0], "each fold"))
        (mean,) = axes.plot(rates, np.append(0, pairs @ curves / pairs.sum()), color=BLUE)
        (chance,) = axes.plot([0, 1], [0, 1], color=GREY, lw=0.9, ls="--")
        auc = scores_of(predictions, "auc").pooled
        return [(mean, f"AUC {auc:.3f}"), *legend, (chance, "chance")]

    chances, present = predictions["predicted"], predictions["observed"] == 1
    labels = f"predicted chance of {response}", "share present"
    panels = [calibration_panel(chances, present, *labels, HEIGHT)]
    caption = stage_note
    if len(curves):
        panels.insert(0, Panel(draw, "false positive rate", "true positive rate", height=HEIGHT))
        caption += " The ROC curve is the folds' mean, weighted by their presence-absence pairs."
    caption += (
        " Calibration is in bins of like size, with 95% Wilson intervals that take the points as "
        "independent."
    )
    return Plot("presence", "ROC curve and calibration", caption, panels if len(chances) else [])
