"""The report on `heldout select`."""

from collections.abc import Iterator

import polars as pl
from matplotlib.axes import Axes

from heldout.cli.analyses.select import fold_plots, presence_plots
from heldout.cli.analyses.select.methods import methods
from heldout.cli.analyses.select.wording import direction, length, metric_name
from heldout.cli.report import style
from heldout.cli.report.content import Legend, Panel, Plot, Reporter, Table
from heldout.cli.report.dot_plot import ZERO, DotPlot, Line, Row
from heldout.cli.report.style import BLUE, GREEN, GREY, INK, RED
from heldout.cli.store.artifact import Artifact
from heldout.engine.select.search.scoring import gain_sign

STAGES = {
    "outer": "Predictions for the outer folds, which took no part in their own selection.",
    "holdout": "Predictions for the half that took no part in selecting.",
    "inner": "Predictions for the folds that chose the variables, so they flatter.",
}


def plots(artifact: Artifact) -> Iterator[Plot]:
    yield _path(artifact)
    yield _variogram(artifact)
    yield fold_plots.folds(artifact)
    if "distances" in artifact.manifest.tables:
        yield fold_plots.distances(artifact)
    yield from _predictions(artifact)
    if "frequency" in artifact.manifest.tables:
        yield _frequency(artifact)


def _path(artifact: Artifact) -> Plot:
    summary, rows = artifact.summary, []
    for (step,), tried in artifact.table("history").group_by("step", maintain_order=True):
        scores, won = tried["score"].drop_nulls().to_list(), tried.filter("chosen")
        if step == 0:
            rows.append(Row("0: null model", summary["null_score"]))
        elif won.height:
            rows.append(Row(f"{step}: + {won['variable'][0]}", won["score"][0], dots=scores))
        else:
            rows.append(Row(f"{step}: none kept", dots=scores))
    if summary.get("score_all") is not None:
        rows.append(Row("all candidates", dots=[summary["score_all"]]))
    lines = [
        Line(summary[column], name, colour, dashes)
        for column, name, colour, dashes in (
            ("null_score", "null model", INK, ":"),
            ("score_outer", "honest score (outer)", RED, "--"),
            ("score_holdout", "honest score (holdout)", RED, "--"),
        )
        if summary[column] is not None
    ]
    metric = summary["metric"]
    caption = (
        f"Each candidate tried is a grey dot, and the winners are joined. {direction(metric)} "
        "The criterion is the best of many tries: it is not the model's skill."
    )
    chart = DotPlot(f"selection criterion ({metric_name(metric)})", "step", lines, joined=True)
    return Plot("path", "The selection path", caption, chart.panels(rows))


def _variogram(artifact: Artifact) -> Plot:
    bins = artifact.table("variogram").with_columns(pl.col("distance") / 1000)
    reach = artifact.summary["range"]
    lengths = (
        ("range", reach, RED, "--"),
        ("block side", fold_plots.block_side(artifact), INK, ":"),
        ("buffer", artifact.manifest.spec["buffer"], GREEN, "-."),
    )

    def draw(axes: Axes) -> Legend:
        points = axes.plot(bins["distance"], bins["semivariance"], **style.point(BLUE))
        legend: Legend = [(points[0], "observed")]
        if bins["fitted"].count():
            legend.append((axes.plot(bins["distance"], bins["fitted"], color=GREY)[0], "fitted"))
        for name, metres, colour, dashes in lengths:
            if metres:
                line = axes.axvline(metres / 1000, color=colour, ls=dashes, lw=1)
                legend.append((line, f"{name} {length(metres)}"))
        axes.update_datalim([(0, 0)])
        axes.autoscale_view()
        return legend

    caption = "Of the residuals of a least-squares fit on all the variables."
    if not reach:
        caption += " No range was found."
    elif artifact.summary["grid_nx"]:
        caption += " Blocks or a buffer should be as wide as the range."
    panels = [Panel(draw, "distance (km)", "semivariance")] if bins.height else []
    return Plot("variogram", "The variogram", caption, panels)


def _predictions(artifact: Artifact) -> Iterator[Plot]:
    known = artifact.table("predictions").filter("scored").drop_nulls("predicted")
    # A stage without a score may lack the very rows that were hardest to predict.
    scored = (each for each in STAGES if artifact.summary.get(f"score_{each}") is not None)
    stage = next(scored, "inner")
    rows, response = known.filter(stage=stage), artifact.manifest.spec["response"]

    def draw(axes: Axes) -> Legend:
        style.scatter(axes, rows["predicted"], rows["observed"], style.point(BLUE), rows.height)
        middle = rows["predicted"].to_numpy().mean()
        return [(axes.axline((middle, middle), slope=1, color=INK, lw=0.9), "perfect prediction")]

    panels = [
        Panel(draw, f"held-out prediction of {response}", f"observed {response}", height=260),
        fold_plots.errors(artifact, rows),
    ]
    if artifact.manifest.spec["family"] == "binomial":
        yield presence_plots.plot(rows, response, STAGES[stage])
        panels = panels[1:]
    caption = f"{STAGES[stage]} Patches of one colour on the map are what the model misses."
    yield Plot(
        "predictions", "Held-out predictions and errors", caption, panels if len(rows) else []
    )


def _frequency(artifact: Artifact) -> Plot:
    folds, selected = artifact.manifest.tables["outer"].rows, artifact.table("selected")["variable"]
    looks = {True: style.point(BLUE), False: style.point(GREY, hollow=True)}
    ranked = artifact.table("frequency").sort("n_folds", descending=True, maintain_order=True)
    rows = [
        Row(name, share, note=f"{count}/{folds}", look=looks[name in selected])
        for name, count, share in ranked.select("variable", "n_folds", "share").rows()
    ]
    legend = [(style.swatch(looks[True]), "selected"), (style.swatch(looks[False]), "not selected")]
    chart = DotPlot("share of outer folds", "candidate", [ZERO, Line(1)], legend)
    caption = "How often each candidate was selected when an outer fold was left out."
    return Plot("frequency", "Selection frequency", caption, chart.panels(rows))


def tables(artifact: Artifact) -> Iterator[Table]:
    better = pl.col("score") * -gain_sign(artifact.summary["metric"])
    history = artifact.table("history").sort(
        ~pl.col("chosen"), "step", better, nulls_last=True, maintain_order=True
    )
    yield Table("history", "Sets tried, the winners first", history)
    yield Table("fold_sizes", "Folds (median_gap is in metres)", artifact.table("fold_sizes"))
    if "outer" in artifact.manifest.tables:
        yield Table("outer", "Outer folds", artifact.table("outer"))


REPORT = Reporter(methods, tables, plots)
