"""The report on `heldout select`."""

from collections.abc import Iterator
from typing import Any

import polars as pl
from matplotlib.axes import Axes

from heldout.cli.analyses.select import map_plots
from heldout.cli.analyses.select.summary import STOPS, summarise
from heldout.cli.console.blocks import figure
from heldout.cli.report import style
from heldout.cli.report.content import Legend, Panel, Plot, Reporter, Table
from heldout.cli.report.dot_plot import ZERO, DotPlot, Line, Row
from heldout.cli.report.style import BLUE, GREEN, GREY, INK, RED
from heldout.cli.store.artifact import Artifact
from heldout.schemas.refusal import counted, listed

STAGES = {
    "outer": "Predictions for the outer folds, which took no part in their own selection.",
    "holdout": "Predictions for the half that took no part in selecting.",
    "inner": "Predictions for the folds that chose the variables, so they flatter.",
}


def finding(artifact: Artifact) -> str:
    summary, opening = artifact.summary, str(summarise(artifact)[0])
    for stage, how in (
        ("outer", "With the selection repeated in outer folds"),
        ("holdout", "On the half that took no part in selecting"),
    ):
        if (score := summary[f"score_{stage}"]) is not None:
            return (
                f"{opening} {how}, the {summary['metric']} is "
                f"{score:.4g}, against the null model's {figure(summary[f'null_score_{stage}'])}."
            )
    return opening


def plots(artifact: Artifact) -> Iterator[Plot]:
    yield _path(artifact)
    yield _variogram(artifact)
    yield map_plots.folds(artifact)
    yield _predictions(artifact)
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
    lines = [
        Line(summary[column], name, colour, dashes)
        for column, name, colour, dashes in (
            ("null_score", "null model", INK, ":"),
            ("score_outer", "honest score (outer)", RED, "--"),
            ("score_holdout", "honest score (holdout)", RED, "--"),
        )
        if summary[column] is not None
    ]
    better = "Higher" if summary["metric"] == "r2" else "Lower"
    caption = (
        f"Each candidate tried is a grey dot, and the winners are joined. {better} is better. "
        "The criterion is the best of many tries: it is not the model's skill."
    )
    chart = DotPlot(f"selection criterion ({summary['metric']})", "step", lines, joined=True)
    return Plot("path", "The selection path", caption, chart.panels(rows))


def _variogram(artifact: Artifact) -> Plot:
    bins, reach = artifact.table("variogram"), artifact.summary["range"]
    lengths = (
        ("range", reach, RED, "--"),
        ("block side", map_plots.block_side(artifact), INK, ":"),
        ("buffer", artifact.manifest.spec["buffer"], GREEN, "-."),
    )

    def draw(axes: Axes) -> Legend:
        points = axes.plot(bins["distance"], bins["semivariance"], **style.point(BLUE))
        legend: Legend = [(points[0], "observed")]
        if bins["fitted"].count():
            legend.append((axes.plot(bins["distance"], bins["fitted"], color=GREY)[0], "fitted"))
        for name, length, colour, dashes in lengths:
            if length:
                line = axes.axvline(length, color=colour, ls=dashes, lw=1)
                legend.append((line, f"{name} {_metres(length)}"))
        axes.update_datalim([(0, 0)])
        axes.autoscale_view()
        return legend

    caption = "Of the residuals of a linear fit on all candidates. " + (
        "Blocks or a buffer should be as wide as the range." if reach else "No range was found."
    )
    panels = [Panel(draw, "distance (m)", "semivariance")] if bins.height else []
    return Plot("variogram", "The variogram", caption, panels)


def _metres(length: float) -> str:
    return f"{length:,.0f} m" if length >= 100 else f"{length:.3g} m"


def _predictions(artifact: Artifact) -> Plot:
    known = artifact.table("predictions").filter("scored").drop_nulls("predicted")
    stage = next((stage for stage in STAGES if (known["stage"] == stage).any()), "inner")
    rows, response = known.filter(stage=stage), artifact.manifest.spec["response"]

    def draw(axes: Axes) -> Legend:
        style.scatter(axes, rows["predicted"], rows["observed"], style.point(BLUE), rows.height)
        middle = rows["predicted"].to_numpy().mean()
        return [(axes.axline((middle, middle), slope=1, color=INK, lw=0.9), "perfect prediction")]

    panels = [
        Panel(draw, f"held-out prediction of {response}", f"observed {response}", height=260),
        map_plots.errors(artifact, rows),
    ]
    caption = f"{STAGES[stage]} Patches of one colour on the map are what the model misses."
    return Plot(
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
    better = pl.col("score") * (-1 if artifact.summary["metric"] == "r2" else 1)
    history = artifact.table("history").sort(
        ~pl.col("chosen"), "step", better, nulls_last=True, maintain_order=True
    )
    yield Table("history", "Sets tried, the winners first", history)
    yield Table("fold_sizes", "Folds (median_gap is in metres)", artifact.table("fold_sizes"))
    if "outer" in artifact.manifest.tables:
        yield Table("outer", "Outer folds", artifact.table("outer"))


def methods(artifact: Artifact) -> str:
    spec, summary = artifact.manifest.spec, artifact.summary
    if spec["folds"]:
        folds = "supplied folds"
    elif summary["grid_nx"]:
        folds = f"folds of whole blocks from a grid of {summary['grid_nx']} by {summary['grid_ny']}"
    else:
        folds = f"random folds (seed {spec['seed']})"
    text = (
        f"We selected predictors of {spec['response']} from "
        f"{counted(summary['n_candidates'], 'candidate')} ({listed(spec['candidates'], 12)}) by "
        f"forward selection, using {summary['n_rows'] - summary['n_dropped']:,} complete rows of "
        f"{summary['n_rows']:,}. The learner was {_learner(spec)}. Each set was scored by "
        f"{summary['metric']}, pooled over {summary['k']} {folds}. "
    )
    if spec["buffer"]:
        text += f"Rows within {_metres(spec['buffer'])} of a held-out row were not trained on. "
    text += f"A variable had to gain more than {spec['tol']:g}"
    if spec["se_mult"] is not None:
        text += f", and more than {spec['se_mult']:g} standard error of its gains by fold"
    if spec["learner"]["kind"] in ("forest", "external"):
        text += "; the first was exempt, and the finished set was tested against the null model"
    text += f". Selection stopped because {STOPS[summary['stop_reason']]}. "
    if spec["outer"]:
        outer = artifact.manifest.tables["outer"].rows
        return f"{text}To score it, the whole selection was repeated in {outer} outer folds."
    if spec["select_on"] == "split":
        return f"{text}It used one spatial half of the rows, and was scored on the other."
    return f"{text}No rows were kept apart from the selection, so its score is optimistic."


def _learner(spec: dict[str, Any]) -> str:
    learner = spec["learner"]
    if learner["kind"] == "gwr":
        unit = "neighbours" if learner["adaptive"] else "m"
        size = learner["bandwidth"]
        bandwidth = "tuned on the folds" if size == "auto" else f"{size:g} {unit}"
        kernel = f"{learner['kernel']} kernel, bandwidth {bandwidth}"
        return f"geographically weighted regression ({kernel})"
    if learner["kind"] == "forest":
        return (
            f"a random forest ({counted(learner['trees'], 'tree')}, mtry "
            f"{learner['mtry'] or 'the root of the number of variables'}, nodes of more than "
            f"{learner['min_node_size']} draws split, seed {spec['seed']})"
        )
    return "least squares" if learner["kind"] == "linear" else "an external estimator"


REPORT = Reporter(methods, tables, plots, finding)
