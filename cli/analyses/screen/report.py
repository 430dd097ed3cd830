"""The report on `heldout screen`."""

from collections.abc import Iterator
from typing import Any

import polars as pl
from matplotlib.axes import Axes

from heldout.cli.analyses.screen import factor_plots, views
from heldout.cli.analyses.screen.views import BOUNDS, FAMILY_TITLES, planned_rows
from heldout.cli.console.blocks import percent
from heldout.cli.report import style
from heldout.cli.report.content import Legend, Panel, Plot, Reporter, Table
from heldout.cli.report.dot_plot import ZERO, DotPlot, Row
from heldout.cli.report.heatmap import cell_panel
from heldout.cli.store.artifact import Artifact
from heldout.schemas.refusal import counted
from heldout.schemas.screen.spec import FAMILY_METRICS

TARGETS = {"false_flag_rate": "false flags", "sensitivity": "detection"}
MOST_CONTRASTS = 6
MOST_TARGETS = 200


def plots(artifact: Artifact) -> Iterator[Plot]:
    families, targets = views.families(artifact), planned_rows(artifact, "by_target")
    level, by_factor = (
        f"{percent(artifact.summary['level'])} interval",
        artifact.manifest.spec.get("factors"),
    )
    legend = [(style.swatch(style.series(0)), level)]
    reading = "Over complete screens; at the right, complete/planned."
    if artifact.summary["unavailable"]:
        legend.append((style.patch(style.PALE), "all-trial bounds"))
        reading += " The grey bounds are not confidence intervals."

    def dot_plots(prefix: str, table: pl.DataFrame, x: str, y: str) -> Iterator[Plot]:
        for metric, event in FAMILY_TITLES.items():
            panels = DotPlot(f"{x}: {event}", y, [ZERO], legend).panels(_rows(table, metric))
            yield Plot(
                prefix + event.replace(" ", "-"), f"{event.capitalize()}, by {y}", reading, panels
            )

    if by_factor:
        yield from factor_plots.by_factor(artifact, families)
    if not by_factor or artifact.summary["unavailable"] or families["metric"].is_unique().any():
        yield from dot_plots("", _shortened(artifact, families), "rate", "condition")
    for number, rows in enumerate(_contrast_sets(artifact)):
        title = rows["title"][0] if by_factor else "contrast"
        yield from dot_plots(
            f"contrast-{f'{number + 1}-' * bool(number)}",
            rows,
            f"difference{f', {title}' * bool(by_factor)}",
            "contrast",
        )
    if artifact.manifest.spec.get("thresholds"):
        yield factor_plots.along_threshold(artifact, families)
    else:
        yield _trade_off(families, level)
    if artifact.summary["unavailable"]:
        shares = targets.select(
            "condition", "target", share=pl.col("unavailable") / pl.col("planned")
        )
        caption = "Grey cells were not planned. With many names, only some are printed."
        panel = cell_panel(shares, "share unavailable", ideal=0)
        yield Plot("unavailable", "Unavailable outcomes", caption, [panel])
    contrasts = planned_rows(artifact, "contrasts").drop_nulls("target")
    contrasts = contrasts.with_columns(condition=pl.format("{} less {}", "condition", "baseline"))
    for prefix, table, x, y in (
        ("", targets, "rate", "condition"),
        ("contrast-", contrasts, "difference", "contrast"),
    ):
        figures = {"value": x, "lower": "mc_lower", "upper": "mc_upper", "count": "available"}
        rows = table.select("condition", "target", "metric", "planned", *BOUNDS, **figures)
        for metric, event in TARGETS.items():
            yield _by_target(rows, metric, DotPlot(f"{x}: {event}", y, [ZERO], legend), prefix)


def _shortened(artifact: Artifact, rows: pl.DataFrame) -> pl.DataFrame:
    """Conditions named only by the factors that tell them apart."""
    factors = views.varying(artifact, rows)
    if not (factors and artifact.manifest.spec["factors"]):
        return rows
    names = [factor_plots.named(row, factors) for row in rows.iter_rows(named=True)]
    return rows.with_columns(condition=pl.Series(names))


def _contrast_sets(artifact: Artifact) -> list[pl.DataFrame]:
    """With factors, each contrast's rows are a plot of their own."""
    contrasts = views.contrasts(artifact)
    if artifact.manifest.spec.get("factors"):
        return [
            _shortened(artifact, own) for own in contrasts.partition_by("title")[:MOST_CONTRASTS]
        ]
    return [
        contrasts.with_columns(condition=pl.format("{} less {}", "condition", "baseline"))
    ] * bool(contrasts.height)


def _rows(table: pl.DataFrame, metric: str) -> list[Row]:
    return [
        Row(
            row["condition"],
            row["value"],
            interval=(row["lower"], row["upper"]),
            bounds=(row["all_trials_lower"], row["all_trials_upper"]),
            note=f"{row['count']}/{row['planned']}",
        )
        for row in table.filter(metric=metric).iter_rows(named=True)
    ]


def _by_target(table: pl.DataFrame, metric: str, chart: DotPlot, prefix: str) -> Plot:
    own = table.filter(metric=metric)
    names = own["target"].unique(maintain_order=True)
    titled = [(name, _rows(own.filter(target=name), metric)) for name in names[:MOST_TARGETS]]
    caption = f"For each of {counted(len(names), 'target')}; at the right, available/planned."
    name, event = f"{prefix}target-{TARGETS[metric].replace(' ', '-')}", TARGETS[metric]
    title = f"{event.capitalize()}, by target and {chart.y}"
    return Plot(name, title, caption, chart.on_one_scale(titled), on_request=True)


def _trade_off(families: pl.DataFrame, level: str) -> Plot:
    false, found = (families.filter(metric=metric).drop_nulls("value") for metric in FAMILY_METRICS)
    both = false.join(found, "condition", suffix="_y", maintain_order="left")
    named = both.height <= style.MOST_SERIES

    def draw(axes: Axes) -> Legend:
        legend = []
        for number, rows in enumerate(both.iter_slices(1 if named else both.height)):
            faint: dict[str, Any] = {"color": style.series(number)["color"], "linewidth": 0.7}
            faint["rasterized"] = both.height > style.MOST_VECTORS
            axes.hlines(rows["value_y"], rows["lower"], rows["upper"], **faint)
            axes.vlines(rows["value"], rows["lower_y"], rows["upper_y"], **faint)
            mark = style.scatter(
                axes, rows["value"], rows["value_y"], style.series(number), len(both)
            )
            legend.append((mark, rows["condition"][0]))
        return legend if named else []

    caption = f"A point for each condition that has both rates, with each {level}."
    panel = Panel(draw, "rate: any false flag", "rate: any detection")
    return Plot("trade-off", "Detection against false flags", caption, [panel] if len(both) else [])


def tables(artifact: Artifact) -> Iterator[Table]:
    families, complete = views.families(artifact), pl.col("count").alias("complete")
    figures = "lower", "upper", *BOUNDS
    for metric, event in FAMILY_TITLES.items():
        rows, rate = families.filter(metric=metric), pl.col("value").alias("complete_rate")
        shown = rows.select("condition", complete, "planned", rate, *figures, "replications_needed")
        yield Table("by_family", event.capitalize(), shown)
    if (families["targets"] > 1).any() or families["condition"].is_duplicated().any():
        columns = "available", "planned", "rate", "mc_lower", "mc_upper", *BOUNDS
        rows = artifact.table("by_target").select("condition", "target", "metric", *columns)
        yield Table("by_target", "Rates by target", rows)
    family = pl.col("metric").replace_strict(FAMILY_TITLES, return_dtype=pl.String)
    difference = pl.col("value").alias("complete_difference")
    rows = views.contrasts(artifact).select(
        "condition", "baseline", family, complete, "planned", difference, *figures, "p"
    )
    yield Table("contrasts", "Contrasts of the families", rows)


def methods(artifact: Artifact) -> str:
    summary, contrasts = artifact.summary, artifact.manifest.spec["contrasts"]
    text = (
        f"We rated the rule “{summary['rule'].strip()}” on "
        f"{counted(summary['planned'], 'planned trial')} in "
        f"{counted(summary['conditions'], 'condition')}. Trials without an outcome "
        f"({summary['unavailable']:,}) were counted as unknown, never as negative. A replication "
        "was positive for a family of targets, affected or unaffected, if any member was flagged, "
        "and complete if every member had an outcome. Its rates are over complete replications, "
        f"with {percent(summary['level'])} Clopper-Pearson intervals; the all-trial bounds take "
        "every unknown outcome as negative, then as positive. The replications needed aim for a "
        f"Monte Carlo standard error of {summary['wanted_mcse']:g}."
    )
    if contrasts:
        text += (
            " Contrasts are over the pairs of like-named replications that were complete on both "
            "sides, with Tango's score interval and the exact McNemar test, unadjusted for "
            "multiplicity."
        )
    return text


REPORT = Reporter(methods, tables, plots)
