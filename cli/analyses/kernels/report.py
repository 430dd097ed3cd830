"""The report on `heldout kernels`."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from heldout.cli.analyses.kernels import curve_plots
from heldout.cli.analyses.kernels.curve_plots import by_lane
from heldout.cli.console.blocks import percent
from heldout.cli.report import style
from heldout.cli.report.content import Plot, Reporter, Table
from heldout.cli.report.dot_plot import ZERO, DotPlot, Row
from heldout.cli.report.heatmap import cell_panel
from heldout.cli.store.artifact import Artifact
from heldout.schemas.refusal import counted

SET_APART = {"descriptive_only": "descriptive only", "failed": "failed"}
DIFFERENCE = ("delta", "lower", "upper", "reason")


def finding(artifact: Artifact) -> str:
    summary = artifact.summary
    if summary["reference_r2"] is None:
        return (
            f"The reference, {summary['reference']}, failed, so no difference is given; "
            f"{summary['succeeded']} of {counted(summary['alternatives'], 'model')} were fitted."
        )
    clauses = [
        f"The reference, {summary['reference']}, has a held-out R² of {summary['reference_r2']:.3f}"
    ]
    if summary["comparable"] > 1:
        clauses.append(
            f"the {summary['comparable']} models scored on the same samples range from "
            f"{summary['r2_min']:.3f} to {summary['r2_max']:.3f}"
        )
    if summary["descriptive_only"]:
        common = " (see lane common)" if artifact.manifest.spec["common_mask"] else ""
        others = f"{summary['descriptive_only']} scored on other samples"
        clauses.append(f"{others} cannot be compared{common}")
    if summary["failed"]:
        clauses.append(f"{summary['failed']} failed")
    return f"{'; '.join(clauses)}."


def plots(artifact: Artifact) -> Iterator[Plot]:
    reference = artifact.summary["reference"]
    yield _differences(
        artifact,
        artifact.table("comparisons").with_columns(name="alternative", baseline=pl.lit(reference)),
        "alternative",
        f"Each model less the reference, {reference}",
    )
    pairs = artifact.table("contributions").with_columns(
        name="family", alternative="full", baseline="reduced"
    )
    yield _differences(artifact, pairs, "contribution", "Contributions: full less reduced")
    yield from curve_plots.kernels(artifact)
    yield curve_plots.penalties(artifact)
    yield _group_scores(artifact)
    yield _coverage(artifact)


def _differences(artifact: Artifact, pairs: pl.DataFrame, what: str, title: str) -> Plot:
    deltas = artifact.table("group_deltas").drop_nulls("delta")

    def row(pair: dict[str, Any]) -> Row:
        if pair["status"] in SET_APART:
            # A model that was fitted has this status too, if its baseline failed.
            fitted = pair["status"] == "failed" and pair.get("r2") is not None
            return Row(pair["name"], note="no reference" if fitted else SET_APART[pair["status"]])
        if pair["status"] == "reference":
            return Row(pair["name"], 0, note="reference", look=style.point(style.INK, "s"))
        own = deltas.filter(**{key: pair[key] for key in ("lane", "alternative", "baseline")})
        bounds = pair["lower"], pair["upper"]
        return Row(pair["name"], pair["group_delta"], bounds, dots=own["delta"].to_list())

    apart_last = pairs.sort(pl.col("status").is_in(list(SET_APART)), maintain_order=True)
    lanes = [
        (lane, list(map(row, rows.to_dicts()))) for lane, rows in by_lane(artifact, apart_last)
    ]
    level = percent(artifact.manifest.spec["uncertainty"]["level"])
    caption = (
        f"The mean difference over held-out groups with its {level} interval; each grey dot is a "
        "group. Rows are in the spec's order, with those that have no difference set apart below."
    )
    chart = DotPlot("difference in held-out R²", what, [ZERO])
    return Plot(f"{what}s", title, caption, chart.on_one_scale(lanes))


def _group_scores(artifact: Artifact) -> Plot:
    scores = artifact.table("group_scores").drop_nulls("r2")

    def row(model: dict[str, Any]) -> Row:
        own = scores.filter(lane=model["lane"], alternative=model["alternative"])["r2"].to_list()
        note = "failed" if model["r2"] is None else ""
        if model["status"] == "descriptive_only":
            note = "other samples"
        return Row(model["alternative"], model["r2"], dots=own, note=note)

    lanes = by_lane(artifact, artifact.table("comparisons"))
    titled = [(lane, list(map(row, models.to_dicts()))) for lane, models in lanes]
    caption = "Each grey dot is a held-out group, and the blue dot is the model's score."
    panels = DotPlot("held-out R²", "alternative").on_one_scale(titled)
    return Plot("groups", "R² by group", caption, panels if scores.height else [])


def _coverage(artifact: Artifact) -> Plot:
    recording = pl.format("{}/{}", "subject", "session").alias("recording")
    panels = [
        cell_panel(
            rows.select("alternative", recording, "coverage"), "share of slots retained", 1, lane
        )
        for lane, rows in by_lane(artifact, artifact.table("evidence"))
    ]
    caption = "Darker cells lost more samples. With many recordings, only some are named."
    return Plot("coverage", "Coverage", caption, panels)


def tables(artifact: Artifact) -> Iterator[Table]:
    models, keys = artifact.table("alternatives"), ("lane", "alternative")
    fits = models.select(*keys, "rationale", "columns", "samples", "alpha", "r2", "rmse", "lag1")
    yield Table("alternatives", "Models", fits)
    failed = models.filter(status="failed").select(*keys, "failure", "reason")
    yield Table("alternatives", "Models that failed", failed)
    rows = artifact.table("comparisons").select(*keys, "status", "r2", *DIFFERENCE)
    yield Table("comparisons", "Comparisons with the reference", rows)
    rows = artifact.table("contributions").select(
        "lane", "family", "removed", "status", *DIFFERENCE
    )
    yield Table("contributions", "Contributions", rows)


def methods(artifact: Artifact) -> str:
    spec, summary = artifact.manifest.spec, artifact.summary
    validation, unit = spec["validation"], spec["validation"]["group_by"]
    penalty = {
        "nested": "chosen within each training set by nested cross-validation",
        "same_folds": "chosen on the scored folds, which is optimistic",
    }[validation["alpha_selection"]]
    text = (
        f"In this {spec['intent']} analysis we regressed {spec['response']} on lagged events and "
        f"covariates under {counted(summary['alternatives'], 'declared model')}, using "
        f"{counted(summary['recordings'], 'recording')} of "
        f"{counted(summary['subjects'], 'subject')}, "
        f"sampled every {summary['interval']:.4g} s. Models were fitted by ridge regression, with "
        f"the penalty {penalty}. Whole {unit}s were held out in {summary['folds']} folds, and R² "
        f"was computed within each {unit} and averaged over {validation['average']}. A model was "
        f"subtracted from another only if both retained exactly the same samples; each difference "
        f"has a {percent(spec['uncertainty']['level'])} t interval over {unit}s. Kernels come from "
        f"a fit to all {unit}s, with jackknife intervals that leave out one {unit} at a time. "
    )
    if spec["common_mask"]:
        text += "Every model was also scored under a common mask of valid samples (lane common). "
    return f"{text}All declared models are reported, failures included."


REPORT = Reporter(methods, tables, plots, finding)
