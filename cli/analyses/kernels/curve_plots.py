"""The models' curves, overlaid. A model keeps its look in every plot."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from heldout.cli.analyses.kernels.views import of_first_response, responses, unit
from heldout.cli.console.blocks import percent
from heldout.cli.report import style
from heldout.cli.report.content import Legend, Panel, Plot
from heldout.cli.report.style import GREY, WIDTH
from heldout.cli.report.text import name_ticks
from heldout.cli.store.artifact import Artifact

LANES = {"own": "Lane own: each model's own samples", "common": "Lane common: the common mask"}
POSITIONS = {"event": "time from the event (s)", "progress": "progress through the interval"}
MODELS_A_PANEL = 7
type Models = dict[str, dict[str, Any]]


def by_lane(artifact: Artifact, table: pl.DataFrame) -> list[tuple[str, pl.DataFrame]]:
    """Each lane that has rows, with its title if the run has two."""
    both = artifact.manifest.spec["common_mask"]
    lanes = ((title if both else "", table.filter(lane=lane)) for lane, title in LANES.items())
    return [(title, rows) for title, rows in lanes if rows.height]


def _models(artifact: Artifact, lane: str) -> Models:
    models = {}
    rows = of_first_response(artifact, "comparisons").filter(lane=lane).to_dicts()
    for number, row in enumerate(rows):
        aside = ", other samples" if row["status"] == "descriptive_only" else ""
        models[row["alternative"]] = row | {"look": style.series(number), "aside": aside}
    return models


def _overlays(table: pl.DataFrame) -> list[Sequence[pl.DataFrame]]:
    return style.in_groups(table.partition_by("alternative"), MODELS_A_PANEL)


def about_curves(artifact: Artifact) -> str:
    spec = artifact.manifest.spec
    shaded = f"{percent(spec['uncertainty']['level'])} jackknife intervals over {unit(artifact)}s"
    text = f"Fitted with no penalty; shading gives pointwise {shaded}."
    if spec["curves"] == "ridge":
        text = (
            f"Shrunk by the ridge penalty. Shading gives {shaded}, centred on the jackknife's own "
            "estimate; they show sensitivity at that penalty, and are not tests."
        )
    bands = " Thin lines are bands for all of a model's curves at once."
    return text + bands if spec["uncertainty"]["simultaneous"] else text


def curve_unit(artifact: Artifact, curves: pl.DataFrame, response: str) -> str:
    """Of one kernel, in one model or several."""
    models = {each["name"]: each for each in artifact.manifest.spec["alternatives"]}
    named = curves.select("alternative", "kernel").unique().rows()
    values = {models[model]["kernels"].get(name, {}).get("value") for model, name in named}
    if values == {None}:
        return f"change in {response}"
    per = f"unit of {values.pop()}" if len(values) == 1 else "event or unit of its value"
    return f"change in {response} per {per}"


def kernels(artifact: Artifact) -> Iterator[Plot]:
    spec, caption = artifact.manifest.spec, f"Each model's curves. {about_curves(artifact)}"
    for title, curves in by_lane(artifact, of_first_response(artifact, "kernels")):
        lane, panels = curves["lane"][0], []
        models = _models(artifact, lane)
        score = models[spec["reference"]]["r2"]
        skill = "the reference failed" if score is None else f"reference's held-out R² {score:.3f}"
        for (name, kind), own in curves.group_by("kernel", "kind", maintain_order=True):
            for some in _overlays(own):
                draw = partial(_draw_kernel, some, models)
                y = curve_unit(artifact, pl.concat(some), responses(artifact)[0])
                panels.append(Panel(draw, POSITIONS[kind], y, f"{name} ({skill})", 175))
        heading = f"Kernels in lane {lane}" if title else "Kernels"
        yield Plot(f"kernels-{lane}", heading, caption, panels)


def _draw_kernel(curves: Sequence[pl.DataFrame], models: Models, axes: Axes) -> Legend:
    axes.axhline(0, color=GREY, lw=0.6)
    legend: Legend = []
    for curve in curves:
        model = models[curve["alternative"][0]]
        line = draw_curve(axes, curve, model["look"])
        legend.append((line, f"{model['alternative']} (R² {model['r2']:.3f}{model['aside']})"))
    return legend


def draw_curve(axes: Axes, curve: pl.DataFrame, look: dict[str, Any]) -> Artist:
    """Its `estimate` against `position`, with its interval and any band."""
    x, lower, upper = curve.select("position", "lower", "upper").to_numpy().T
    colour, long = look["color"], curve.height > style.MOST_VECTORS
    if curve.height == 1:
        axes.vlines(x, lower, upper, color=colour, alpha=0.5)
    else:
        look = look | {"marker": ""}
        axes.fill_between(x, lower, upper, color=colour, alpha=0.14, lw=0, rasterized=long)
    if "band_lower" in curve.columns and curve["band_lower"].count():
        band = curve.select("band_lower", "band_upper").to_numpy()
        axes.plot(x, band, color=colour, lw=0.4, rasterized=long)
    return axes.plot(x, curve["estimate"], **look, rasterized=long)[0]


def scores_by_alpha(artifact: Artifact) -> pl.DataFrame:
    """Averaged over folds as the run's own scores are."""
    fold = ["lane", "alternative", "fold"]
    groups = (
        of_first_response(artifact, "group_scores").group_by(fold).agg(groups=pl.col("r2").count())
    )
    by_groups = artifact.manifest.spec["validation"]["average"] == "groups"
    weight = pl.col("groups") if by_groups else pl.col("groups").sign()
    scores = of_first_response(artifact, "alpha_scores").join(groups, fold, maintain_order="left")
    each = scores.group_by("lane", "alternative", "alpha", maintain_order=True)
    return each.agg((pl.col("r2") * weight).sum() / weight.sum())


def penalties(artifact: Artifact) -> Plot:
    chosen = of_first_response(artifact, "alternatives").select(
        "lane", "alternative", "alpha", chosen=True
    )
    scores = scores_by_alpha(artifact).join(
        chosen, ["lane", "alternative", "alpha"], "left", maintain_order="left"
    )
    alphas = scores["alpha"].unique().sort()

    def draw(curves: Sequence[pl.DataFrame], axes: Axes) -> Legend:
        models, legend = _models(artifact, curves[0]["lane"][0]), []
        for curve in (each.sort("alpha") for each in curves):
            model, x = models[curve["alternative"][0]], alphas.search_sorted(curve["alpha"])
            marked = curve["chosen"].arg_true().to_list()
            axes.plot(x, curve["r2"], **model["look"], markevery=marked, markersize=6)
            legend.append((style.swatch(model["look"]), model["alternative"] + model["aside"]))
        name_ticks(axes.xaxis, [f"{alpha:g}" for alpha in alphas], WIDTH - 75)
        return legend

    panels = [
        Panel(partial(draw, some), "alpha (values evenly spaced)", "cross-validated R²", lane, 175)
        for lane, rows in by_lane(artifact, scores)
        for some in _overlays(rows)
    ]
    caption = (
        "Each fold predicted from all the others. The mark is the model's alpha; as these scores "
        "chose it, the score there is optimistic."
    )
    return Plot("alpha", "Score against the ridge penalty", caption, panels)
