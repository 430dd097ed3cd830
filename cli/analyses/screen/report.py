"""The report on `heldout screen`."""

from collections.abc import Iterator
from typing import Any

import polars as pl
from matplotlib.axes import Axes

from heldout.cli.analyses.screen.summary import FAMILY_TITLES, planned_rows
from heldout.cli.console.blocks import percent
from heldout.cli.report import style
from heldout.cli.report.content import Legend, Panel, Plot, Reporter, Table
from heldout.cli.report.dot_plot import ZERO, DotPlot, Row
from heldout.cli.report.heatmap import cell_panel
from heldout.cli.store.artifact import Artifact
from heldout.schemas.refusal import counted
from heldout.schemas.screen.spec import FAMILY_METRICS

FALSE_FLAG, DETECTION = FAMILY_METRICS
TARGETS = {"false_flag_rate": "false flags", "sensitivity": "detection"}
FIGURES = ("mc_lower", "mc_upper", "all_trials_lower", "all_trials_upper")
MOST_TARGETS = 200


def _percent(rate: float) -> str:
    return percent(rate) if rate > 0.999 else f"{100 * rate:.3g}%"


def finding(artifact: Artifact) -> str:
    families, clauses = planned_rows(artifact, "by_family").drop_nulls("rate"), []
    for metric, whom in ((DETECTION, "an affected"), (FALSE_FLAG, "an unaffected")):
        if rates := families.filter(metric=metric)["rate"].to_list():
            ends = dict.fromkeys(_percent(rate) for rate in (min(rates), max(rates)))
            clauses.append(f"{whom} target in {' to '.join(ends)}")
    if not clauses:
        return "No replication has a known outcome, so the rule has no rate."
    conditions = counted(artifact.summary["conditions"], "condition")
    return (
        f"Over {conditions}, the rule flagged {' and '.join(clauses)} of the replications "
        "with a known outcome."
    )


def plots(artifact: Artifact) -> Iterator[Plot]:
    families, targets = planned_rows(artifact, "by_family"), planned_rows(artifact, "by_target")
    contrasts = planned_rows(artifact, "contrasts").with_columns(
        condition=pl.format("{} less {}", "condition", "baseline"), rate="difference"
    )
    level = f"{percent(artifact.summary['level'])} interval"
    legend = [
        (style.swatch(style.series(0)), level),
        (style.patch(style.PALE), "all-trial bounds"),
    ]
    reading = "At the right, available/planned. The grey bounds are not confidence intervals."
    for prefix, table, x, y in (
        ("", families, "rate", "condition"),
        ("contrast-", contrasts.filter(pl.col("target").is_null()), "difference", "contrast"),
    ):
        for metric, event in FAMILY_TITLES.items():
            panels = DotPlot(f"{x}: {event}", y, [ZERO], legend).panels(_rows(table, metric))
            title = f"{event.capitalize()}, by {y}"
            yield Plot(prefix + event.replace(" ", "-"), title, reading, panels)
    yield _trade_off(families, level)
    shares = targets.select("condition", "target", share=pl.col("unavailable") / pl.col("planned"))
    caption = "Grey cells were not planned. With many names, only some are printed."
    panel = cell_panel(shares, "share unavailable", ideal=0)
    yield Plot("unavailable", "Unavailable outcomes", caption, [panel])
    for prefix, table, x, y in (
        ("", targets, "rate", "condition"),
        ("contrast-", contrasts.drop_nulls("target"), "difference", "contrast"),
    ):
        for metric, event in TARGETS.items():
            yield _by_target(table, metric, DotPlot(f"{x}: {event}", y, [ZERO], legend), prefix)


def _rows(table: pl.DataFrame, metric: str) -> list[Row]:
    return [
        Row(
            row["condition"],
            row["rate"],
            interval=(row["mc_lower"], row["mc_upper"]),
            bounds=(row["all_trials_lower"], row["all_trials_upper"]),
            note=f"{row['available']}/{row['planned']}",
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
    false, found = (families.filter(metric=metric).drop_nulls("rate") for metric in FAMILY_METRICS)
    both = false.join(found, "condition", suffix="_y", maintain_order="left")
    named = both.height <= style.MOST_SERIES

    def draw(axes: Axes) -> Legend:
        legend = []
        for number, rows in enumerate(both.iter_slices(1 if named else both.height)):
            faint: dict[str, Any] = {"color": style.series(number)["color"], "linewidth": 0.7}
            faint["rasterized"] = both.height > style.MOST_VECTORS
            axes.hlines(rows["rate_y"], rows["mc_lower"], rows["mc_upper"], **faint)
            axes.vlines(rows["rate"], rows["mc_lower_y"], rows["mc_upper_y"], **faint)
            mark = style.scatter(
                axes, rows["rate"], rows["rate_y"], style.series(number), len(both)
            )
            legend.append((mark, rows["condition"][0]))
        return legend if named else []

    caption = f"A point for each condition that has both rates, with each {level}."
    panel = Panel(draw, "rate: any false flag", "rate: any detection")
    return Plot("trade-off", "Detection against false flags", caption, [panel] if len(both) else [])


def tables(artifact: Artifact) -> Iterator[Table]:
    counts = ("available", "planned")
    families = planned_rows(artifact, "by_family")
    for metric, event in FAMILY_TITLES.items():
        rows = families.filter(metric=metric)
        shown = rows.select("condition", *counts, "rate", *FIGURES, "replications_needed")
        yield Table("by_family", event.capitalize(), shown)
    rows = artifact.table("by_target").select(
        "condition", "target", "metric", *counts, "rate", *FIGURES
    )
    yield Table("by_target", "Rates by target", rows)
    contrasts = planned_rows(artifact, "contrasts").filter(pl.col("target").is_null())
    family = pl.col("metric").replace_strict(FAMILY_TITLES, return_dtype=pl.String)
    rows = contrasts.select(
        "condition", "baseline", family, *counts, "difference", *FIGURES, "p_value"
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
        "and negative if all were available and unflagged. Rates are over available replications, "
        f"with {percent(summary['level'])} Clopper-Pearson intervals; the all-trial bounds take "
        "every unknown outcome as negative, then as positive. The replications needed aim for a "
        f"Monte Carlo standard error of {summary['wanted_mcse']:g}."
    )
    if contrasts:
        text += (
            f" For {counted(len(contrasts), 'contrast')}, replications were paired by name, with "
            "Tango's score interval and the exact McNemar test, unadjusted for multiplicity."
        )
    return text


REPORT = Reporter(methods, tables, plots, finding)
