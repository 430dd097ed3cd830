"""Rates and contrasts with a named row each, over their all-trial bounds."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from heldout.cli.analyses.screen import views
from heldout.cli.analyses.screen.views import BOUNDS
from heldout.cli.console.blocks import percent
from heldout.cli.report import style
from heldout.cli.report.content import Plot
from heldout.cli.report.dot_plot import ZERO, DotPlot, Row
from heldout.cli.store.artifact import Artifact
from heldout.schemas.refusal import counted

TARGET_TITLES = {"false_flag_rate": "false flags", "sensitivity": "detection"}
MOST_ROWS = 2000  # more than the panels of any report hold


def of_families(artifact: Artifact, rows: pl.DataFrame, event: str) -> Plot:
    named = views.varying(artifact, rows)
    names = views.described(rows, named) if named else rows["condition"]
    chart = _chart(artifact, f"rate: {event}", "condition")
    return _plot(artifact, "", event, chart, rows.with_columns(name=names, panel=pl.lit("")))


def of_contrasts(artifact: Artifact, rows: pl.DataFrame, event: str) -> Plot:
    """A contrast that is made at several levels of the other factors has its own panel."""
    if rows["title"].is_unique().all():
        rows = rows.with_columns(name="title", panel=pl.lit(""))
    else:
        held = views.described(rows, views.varying(artifact, rows))
        rows = rows.with_columns(name=held, panel="title")
    chart = _chart(artifact, f"difference: {event}", "contrast")
    return _plot(artifact, "contrast-", event, chart, rows)


def by_target(artifact: Artifact) -> Iterator[Plot]:
    contrasts = views.planned_rows(artifact, "contrasts").drop_nulls("target")
    paired = pl.format("{} less {}", "condition", "baseline")
    for prefix, table, name, x, y in (
        ("", views.planned_rows(artifact, "by_target"), "condition", "rate", "condition"),
        ("contrast-", contrasts, paired, "difference", "contrast"),
    ):
        figures = {"value": x, "lower": "mc_lower", "upper": "mc_upper", "count": "available"}
        rows = table.select("metric", "planned", *BOUNDS, **figures, name=name, panel="target")
        for metric, event in TARGET_TITLES.items():
            own = rows.filter(metric=metric)
            titled, cut = _titled(own)
            targets = counted(own["panel"].n_unique(), "target")
            yield Plot(
                f"{prefix}target-{event.replace(' ', '-')}",
                f"{event.capitalize()}, by target and {y}",
                f"For each of {targets}; at the right, available/planned.{cut}",
                _chart(artifact, f"{x}: {event}", y).on_one_scale(titled),
                on_request=True,
            )


def _chart(artifact: Artifact, x: str, y: str) -> DotPlot:
    legend = [(style.swatch(style.series(0)), f"{percent(artifact.summary['level'])} interval")]
    if artifact.summary["unavailable"]:
        legend.append((style.patch(style.PALE), "all-trial bounds"))
    return DotPlot(x, y, [ZERO], legend)


def _plot(artifact: Artifact, prefix: str, event: str, chart: DotPlot, rows: pl.DataFrame) -> Plot:
    titled, cut = _titled(rows)
    caption = "Over complete screens; at the right, complete/planned."
    if artifact.summary["unavailable"]:
        caption += " The grey bounds are not confidence intervals."
    name, title = prefix + event.replace(" ", "-"), f"{event.capitalize()}, by {chart.y}"
    return Plot(name, title, caption + cut, chart.on_one_scale(titled))


def _titled(rows: pl.DataFrame) -> tuple[list[tuple[str, list[Row]]], str]:
    """The rows of each `panel`, and a sentence if some are left out."""
    first = pl.col("row").min().over("panel")
    kept = rows.with_row_index("row").sort(first, maintain_order=True).head(MOST_ROWS)
    titled = [
        (own["panel"][0], [_row(row) for row in own.iter_rows(named=True)])
        for own in kept.partition_by("panel")
    ]
    cut = f" Of the first {MOST_ROWS:,} of {rows.height:,} rows."
    return titled, cut if rows.height > MOST_ROWS else ""


def _row(row: dict[str, Any]) -> Row:
    return Row(
        row["name"],
        row["value"],
        interval=(row["lower"], row["upper"]),
        bounds=(row["all_trials_lower"], row["all_trials_upper"]),
        note=f"{row['count']}/{row['planned']}",
    )
