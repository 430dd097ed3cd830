"""The plots of a panel of judges: how each fits, and each one's own habits."""

from collections.abc import Iterator
from functools import partial

import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from heldout.cli.analyses.link import views
from heldout.cli.report import style
from heldout.cli.report.content import Legend, Panel, Plot
from heldout.cli.report.dot_plot import ZERO, DotPlot, Line, Row
from heldout.cli.store.artifact import Artifact

MOST_NAMED = 12
INFIT = "infit (mean square)"
HABITS = {
    "epsilon": ("lapse rate (share of judgments)", "highest"),
    "beta": ("position bias (logits)", "furthest from zero"),
}


def plots(artifact: Artifact) -> Iterator[Plot]:
    judges = views.judges(artifact)
    if len(judges) < 2 or not judges["infit"].count():
        return
    yield _fit(judges.drop_nulls("infit"), views.not_valid(artifact))
    own = [name for name in HABITS if judges[f"{name}_sd"].count()]
    caption = (
        "Each with its 95% interval, and at the right the judge's number of judgments. With few, "
        f"an estimate stays near its prior.{views.not_valid(artifact)}"
    )
    panels = [panel for name in own for panel in _habit(artifact, judges, name)]
    yield Plot("habits", "Each judge's own habits", caption, panels)


def _title(judges: pl.DataFrame, which: str) -> str:
    return f"The {MOST_NAMED} {which}, of {len(judges):,}" if len(judges) > MOST_NAMED else ""


def _fit(judges: pl.DataFrame, invalid: str) -> Plot:
    worst = judges.head(MOST_NAMED).select("judge", "infit", "n_decided").rows()
    rows = [Row(name, infit, note=f"{count:,}") for name, infit, count in worst]
    panels = DotPlot(INFIT, "judge", [Line(1)]).panels(rows, _title(judges, "that fit worst"))
    if len(judges) > MOST_NAMED:
        panels.append(Panel(partial(_funnel, judges), "decided judgments", INFIT, "Every judge"))
    caption = (
        "Infit is near 1 for a judge who agrees with the scale as often as the model expects, and "
        "higher for one who does not. Sparse designs lower it for all. "
        "It is noisy in few judgments, so the order allows for the "
        "number decided, which is at the right."
    )
    if judges["epsilon_sd"].count():
        caption += " The model already expects each judge's own lapses."
    return Plot("judges", "The judges' fit", caption + invalid, panels)


def _funnel(judges: pl.DataFrame, axes: Axes) -> Legend:
    axes.axhline(1, color=style.GREY, lw=0.9)
    legend = []
    for part, look, name in (
        (judges[MOST_NAMED:], style.point(style.GREY), "the others"),
        (judges[:MOST_NAMED], style.point(style.BLUE, "s"), f"the {MOST_NAMED} named"),
    ):
        mark = style.scatter(axes, part["n_decided"], part["infit"], look, len(judges))
        legend.append((mark, name))
    if judges.select(pl.max("n_decided") > 20 * pl.min("n_decided")).item():
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    return legend[::-1]


def _habit(artifact: Artifact, judges: pl.DataFrame, name: str) -> list[Panel]:
    named = judges.sort(-pl.col(name).abs(), "judge").head(MOST_NAMED)
    draws = artifact.table("judge_draws", ["judge", name]).cast({"judge": pl.String})
    ends = draws.group_by("judge").agg(
        lower=pl.quantile(name, 0.025, "linear"), upper=pl.quantile(name, 0.975, "linear")
    )
    named = named.join(ends, "judge", maintain_order="left")
    found = named.select("judge", name, "lower", "upper", "n_judgments").rows()
    rows = [Row(who, mean, (low, high), note=f"{n:,}") for who, mean, low, high, n in found]
    label, which = HABITS[name]
    return DotPlot(label, "judge", [ZERO]).panels(rows, _title(judges, which))
