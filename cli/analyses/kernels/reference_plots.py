"""The reference model up close: its subjects, its conditions and its held-out predictions."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl
from matplotlib.axes import Axes

from heldout.cli.analyses.kernels.curve_plots import POSITIONS, about_curves, curve_unit, draw_curve
from heldout.cli.analyses.kernels.views import of_reference, responses
from heldout.cli.console.blocks import percent
from heldout.cli.report import style
from heldout.cli.report.content import Legend, Panel, Plot
from heldout.cli.report.style import BLUE, GREY, INK, RED
from heldout.cli.store.artifact import Artifact
from heldout.schemas.refusal import counted

TRACE_SAMPLES = 1200
SIGNIFICANT = 0.05

type Look = dict[str, Any]


def _curves(artifact: Artifact) -> Iterator[tuple[dict[str, str], pl.DataFrame, Panel]]:
    """Each curve's keys and rows, and an empty panel with its labels."""
    several = len(responses(artifact)) > 1
    for curve in of_reference(artifact, "kernels").partition_by("response", "kernel"):
        response, name, kind = curve.select("response", "kernel", "kind").row(0)
        y = curve_unit(artifact, curve, response)
        title = f"{name}, in {response}" if several else name
        panel = Panel(lambda _: [], POSITIONS[kind], y, title, 175)
        yield {"response": response, "kernel": name}, curve, panel


def subjects(artifact: Artifact) -> Plot:
    table = of_reference(artifact, "subject_curves")

    def draw(keys: dict[str, str], curve: pl.DataFrame, axes: Axes) -> Legend:
        axes.axhline(0, color=GREY, lw=0.6)
        own = table.filter(**keys).drop_nulls("estimate").partition_by("subject")
        own = own if artifact.summary["subjects"] > 1 else []
        legend: Legend = []
        named = len(own) <= style.MOST_SERIES
        for number, each in enumerate(own):
            dashes, colour = divmod(number, 6)  # the seventh colour is the ink of the whole curve
            look: Look = {"color": GREY, "linestyle": "-"}
            if named:
                look = {"color": style.COLOURS[colour], "linestyle": style.DASHES[dashes]}
            look["marker"] = "." if curve.height == 1 else ""
            many = len(own) * curve.height > 4 * style.MOST_VECTORS
            axes.plot(each["position"], each["estimate"], **look, lw=0.6, rasterized=many)
            legend += [(style.swatch(look | {"lw": 0.8}), each["subject"][0])] if named else []
        if not named:
            legend = [(style.swatch({"color": GREY, "lw": 0.8}), counted(len(own), "subject"))]
        return [(draw_curve(axes, curve, {"color": INK, "marker": "o", "lw": 1.8}), "all"), *legend]

    panels = [
        replace(panel, draw=partial(draw, keys, own)) for keys, own, panel in _curves(artifact)
    ]
    caption = about_curves(artifact)
    if artifact.summary["subjects"] > 1:
        caption += " Each coloured or grey line is fitted to one subject alone."
    title = f"Response curves of {artifact.summary['reference']}"
    return Plot("subjects", title, caption, panels if table.height else [])


def contrasts(artifact: Artifact) -> Iterator[Plot]:
    spec = artifact.manifest.spec
    caption = (
        "First each condition's mean over subjects, ± one SE; then the difference, with pointwise "
        f"{percent(spec['uncertainty']['level'])} t intervals. Marks along the foot show where the "
        f"permutation test, adjusted over the curve's time points, has p < {SIGNIFICANT}."
    )
    for number, contrast in enumerate(spec.get("contrasts", []), start=1):
        means = of_reference(artifact, "condition_curves").filter(**contrast)
        differences = of_reference(artifact, "curve_contrasts").filter(**contrast)
        name, panels = f"{contrast['level']} less {contrast['baseline']}", []
        for keys, _, panel in _curves(artifact):
            if (own := differences.filter(**keys).drop_nulls("difference")).height:
                counts = own.select("n_level", "n_baseline").row(0)
                panels.append(
                    replace(panel, draw=partial(_draw_means, means.filter(**keys), counts))
                )
                title = f"{panel.title}: {name}"
                panels.append(replace(panel, draw=partial(_draw_difference, own), title=title))
        yield Plot(f"contrast-{number}", f"{contrast['factor']}: {name}", caption, panels)


def _draw_means(means: pl.DataFrame, counts: tuple[int, ...], axes: Axes) -> Legend:
    axes.axhline(0, color=GREY, lw=0.6)
    mean, se = pl.col("estimate"), pl.col("se")
    sides = means.with_columns(lower=mean - se, upper=mean + se).partition_by("condition")
    return [
        (draw_curve(axes, own, look), f"{own['condition'][0]} ({counted(count, 'subject')})")
        for own, count, look in zip(sides, counts, (style.series(1), style.series(0)))
    ]


def _draw_difference(curve: pl.DataFrame, axes: Axes) -> Legend:
    axes.axhline(0, color=GREY, lw=0.6)
    line = draw_curve(axes, curve.rename({"difference": "estimate"}), {"color": INK, "marker": "o"})
    clear = curve.filter(pl.col("p_adjusted") < SIGNIFICANT)["position"]
    look: Look = style.point(RED, "s") | {"markersize": 2.5}
    axes.plot(clear, [0.02] * len(clear), **look, transform=axes.get_xaxis_transform())
    marks = [(style.swatch(look), f"adjusted p < {SIGNIFICANT}")] if len(clear) else []
    return [(line, "difference"), *marks]


def event_averages(artifact: Artifact) -> Plot:
    table = of_reference(artifact, "event_averages")

    def draw(keys: dict[str, str], curve: pl.DataFrame, axes: Axes) -> Legend:
        own = table.filter(**keys)
        shifted = curve["estimate"] + (own["observed"] - curve["estimate"]).drop_nulls()[0]
        lines: dict[str, tuple[pl.Series, Look]] = {
            "observed average": (own["observed"], {"color": GREY, "lw": 4, "alpha": 0.6}),
            "predicted average": (own["predicted"], {"color": BLUE, "linestyle": "--"}),
            "kernel, shifted": (shifted, {"color": INK}),
        }
        marker = "o" if own.height == 1 else ""
        return [
            (axes.plot(own["position"], values, **look, marker=marker)[0], label)
            for label, (values, look) in lines.items()
        ]

    panels = [
        replace(panel, draw=partial(draw, keys, curve), y=keys["response"])
        for keys, curve, panel in _curves(artifact)
        if panel.y == f"change in {keys['response']}" and table.filter(**keys).drop_nulls().height
    ]
    caption = (
        "The plain average around each event, and the kernel, shifted to start with it. Where "
        "they part, the average has taken in the responses to nearby events. The held-out "
        "prediction is shrunk by the ridge penalty."
    )
    return Plot("averages", "Event averages beside the kernels", caption, panels)


def traces(artifact: Artifact) -> Plot:
    def draw(own: pl.DataFrame, axes: Axes) -> Legend:
        # A blank before each gap, so that no line crosses it.
        gaps = own.filter(pl.col("time").diff() > 1.5 * artifact.summary["interval"]).select("time")
        own = pl.concat([gaps, own], how="diagonal").sort("time", maintain_order=True)
        looks: dict[str, Look] = {
            "observed": {"color": GREY, "lw": 0.6},
            "predicted": {"color": BLUE, "lw": 0.9},
        }
        return [
            (axes.plot(own["time"], own[name], **look)[0], name) for name, look in looks.items()
        ]

    response = responses(artifact)[0]
    first = of_reference(artifact, "traces").filter(response=response)
    panels = [
        Panel(partial(draw, own.head(TRACE_SAMPLES)), "time (s)", response, "/".join(names), 150)
        for names, own in first.group_by("subject", "session", maintain_order=True)
    ]
    caption = f"The first {TRACE_SAMPLES:,} scored samples of each recording; the table has all."
    return Plot("traces", "Held-out predictions", caption, panels)
