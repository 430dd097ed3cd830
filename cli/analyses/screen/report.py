"""The report on `heldout screen`."""

from collections.abc import Iterator

import polars as pl

from heldout.cli.analyses.screen import row_plots, views
from heldout.cli.analyses.screen.factor_plots import by_factor
from heldout.cli.analyses.screen.trade_off import trade_off
from heldout.cli.analyses.screen.views import BOUNDS, FAMILY_TITLES
from heldout.cli.console.blocks import percent
from heldout.cli.report.content import Plot, Reporter, Table
from heldout.cli.report.heatmap import cell_panel
from heldout.cli.store.artifact import Artifact
from heldout.schemas.refusal import counted


def plots(artifact: Artifact) -> Iterator[Plot]:
    families, contrasts = views.families(artifact), views.contrasts(artifact)
    is_lossy = artifact.summary["unavailable"] > 0
    for metric, event in FAMILY_TITLES.items():
        rows = families.filter(metric=metric)
        has_factors = any(column != views.DESIGN for column in views.varying(artifact, rows))
        if has_factors:
            yield by_factor(artifact, rows, event)
        if is_lossy or not has_factors:  # only these show the all-trial bounds
            yield row_plots.of_families(artifact, rows, event)
    for metric, event in FAMILY_TITLES.items():
        yield row_plots.of_contrasts(artifact, contrasts.filter(metric=metric), event)
    yield trade_off(artifact, families)
    if is_lossy:
        yield _unavailable(artifact)
    yield from row_plots.by_target(artifact)


def _unavailable(artifact: Artifact) -> Plot:
    share = pl.col("unavailable") / pl.col("planned")
    shares = views.planned_rows(artifact, "by_target").select("condition", "target", share=share)
    caption = "Grey cells were not planned. With many names, only some are printed."
    panel = cell_panel(shares, "share unavailable", ideal=0)
    return Plot("unavailable", "Unavailable outcomes", caption, [panel])


def tables(artifact: Artifact) -> Iterator[Table]:
    families, contrasts = views.families(artifact), views.contrasts(artifact)
    named = views.varying(artifact, families)
    bounds = BOUNDS if artifact.summary["unavailable"] else ()
    if named:
        families = families.with_columns(condition=views.described(families, named))

    def figures(value: str) -> list[pl.Expr | str]:
        counts = pl.col("count").alias("complete"), "planned"
        return [*counts, pl.col("value").alias(value), "lower", "upper", *bounds]

    for metric, event in FAMILY_TITLES.items():
        rows = families.filter(metric=metric)
        shown = rows.select("condition", *figures("complete_rate"), "replications_needed")
        yield Table("by_family", event.capitalize(), shown)
    targets = artifact.table("by_target")
    if targets["condition"].is_duplicated().any():
        columns = "available", "planned", "rate", "mc_lower", "mc_upper", *bounds
        rows = targets.select("condition", "target", "metric", *columns)
        yield Table("by_target", "Rates by target", rows)
    held = views.described(contrasts, named)
    contrast = pl.when(held != "").then(pl.format("{}, at {}", "title", held)).otherwise("title")
    family = pl.col("metric").replace_strict(FAMILY_TITLES, return_dtype=pl.String)
    rows = contrasts.select(contrast.alias("contrast"), family, *figures("difference"), "p")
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
