"""The plots of `heldout link predict`."""

from collections.abc import Iterator

from matplotlib.axes import Axes

from heldout.cli.report import style
from heldout.cli.report.calibration import calibration_panel
from heldout.cli.report.content import Legend, Panel, Plot
from heldout.cli.store.artifact import Artifact

CHANCE = "predicted chance that A wins"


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
        panels = [
            calibration_panel(predictions[column], predictions["y_a"] == y_a, x, y, 220)
            for column, y_a, x, y in outcomes
        ]
        yield Plot("calibration", "Calibration", caption, panels)
    if predictions.height:
        caption = "The wider they spread, the more the fit tells the pairs apart."
        panel = Panel(draw_spread, CHANCE, "pairs", height=220)
        yield Plot("predictions", "The spread of the predictions", caption, [panel])
