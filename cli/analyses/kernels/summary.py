"""What `heldout kernels` prints, and the score that `compare` sets side by side."""

from typing import Any

import polars as pl

from heldout.cli.analyses.kernels.views import of_first_response, of_reference, responses, unit
from heldout.cli.console.blocks import ABSENT, Block, Grid, figure, interval, percent
from heldout.cli.run.analysis import Headline
from heldout.cli.store.artifact import Artifact
from heldout.schemas.refusal import counted

LANES = {
    "own": "Each model on all the samples that it can use (lane own):",
    "common": "Every model on the samples that the common mask leaves (lane common):",
}
MOST_ROWS = 24


def summarise(artifact: Artifact) -> list[Block]:
    level = f"{percent(artifact.manifest.spec['uncertainty']['level'])} interval"
    return [
        _finding(artifact),
        *_peaks(artifact, level),
        *_contrasts(artifact),
        *_channels(artifact),
        *_comparisons(artifact, level),
    ]


def _finding(artifact: Artifact) -> str:
    summary, validation = artifact.summary, artifact.manifest.spec["validation"]
    name, score, response = summary["reference"], summary["reference_r2"], responses(artifact)[0]
    if score is None:
        which = f" for {response}" if len(responses(artifact)) > 1 else ""
        return (
            f"The reference, {name}, failed{which}, so no difference is given; "
            f"{summary['succeeded']} of {counted(summary['alternatives'], 'model')} were fitted."
        )
    group = validation["group_by"]
    claim = f"explains {score:.1%} of the variance of {response}"
    if score <= 0:
        claim = f"predicts {response} no better than each {group}'s own mean"
    codes = {warning.code for warning in artifact.manifest.warnings}
    optimistic = ", optimistic" if "optimistic_score" in codes else ""
    clauses = [
        f"The model {name} {claim} in held-out {group}s (R² {score:.3f}{optimistic}; "
        f"{counted(summary['groups'], group)} in {summary['folds']} folds)"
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
    alone = " These figures speak of this one subject alone." if summary["subjects"] == 1 else ""
    return f"{'; '.join(clauses)}.{alone}"


def _greatest(table: pl.DataFrame, size: pl.Expr, *keys: str) -> list[dict[str, Any]]:
    """The row of each curve where `size` is greatest."""
    where = size.fill_nan(0).fill_null(0).arg_max()
    return table.group_by(keys, maintain_order=True).agg(pl.all().get(where)).to_dicts()


def _headline_rows(artifact: Artifact, name: str) -> pl.DataFrame:
    return of_reference(artifact, name).filter(response=responses(artifact)[0])


def _peaks(artifact: Artifact, level: str) -> list[Block]:
    rows = [
        [
            row["kernel"],
            figure(row["estimate"], ".3g"),
            _position(row),
            interval(row["lower"], row["upper"]),
        ]
        for row in _greatest(
            _headline_rows(artifact, "kernels"), pl.col("estimate").abs(), "kernel"
        )
    ]
    shrunk = ", shrunk by the penalty" if artifact.manifest.spec["curves"] == "ridge" else ""
    header = ["curve", f"peak{shrunk}", "at", f"{level} over {unit(artifact)}s"]
    return _cut(header, rows, "kernels")


def _position(row: dict[str, Any]) -> str:
    return f"{row['position']:.0%}" if row["kind"] == "progress" else f"{row['position']:.4g} s"


def _contrasts(artifact: Artifact) -> list[Block]:
    if (table := _headline_rows(artifact, "curve_contrasts")).is_empty():
        return []
    kinds = _headline_rows(artifact, "kernels").select("kernel", "point", "kind")
    table = table.join(kinds, ["kernel", "point"], maintain_order="left")
    t = (pl.col("difference") / pl.col("se")).abs()
    rows = [
        [
            f"{row['level']} less {row['baseline']}",
            row["kernel"],
            f"{row['n_level']}, {row['n_baseline']}",
            figure(row["difference"], "+.3g"),
            ABSENT if row["difference"] is None else _position(row),
            figure(row["p_adjusted"], ".3g"),
        ]
        for row in _greatest(table, t, "factor", "level", "baseline", "kernel")
    ]
    header = ["contrast", "curve", "subjects", "clearest difference", "at", "p, over time"]
    return _cut(header, rows, "curve_contrasts", labels=2)


def _channels(artifact: Artifact) -> list[Block]:
    if len(names := responses(artifact)) == 1:
        return []
    scores = of_reference(artifact, "alternatives").select("response", "r2", "failure").rows()
    rows = [[name, failure or figure(score, ".4f")] for name, score, failure in scores]
    grid = _cut(["response", f"R² of {artifact.summary['reference']}"], rows, "alternatives")
    return [*grid, f"The other figures here are for {names[0]}; the tables hold every response."]


def _cut(header: list[str], rows: list[list[str]], table: str, labels: int = 1) -> list[Block]:
    grid = Grid(header, rows[:MOST_ROWS], labels)
    if len(rows) > MOST_ROWS:
        return [grid, f"{len(rows) - MOST_ROWS:,} more are in the table {table}."]
    return [grid] if rows else []


def _comparisons(artifact: Artifact, level: str) -> list[Block]:
    spec, blocks = artifact.manifest.spec, list[Block]()
    failures = of_first_response(artifact, "alternatives")["failure"]
    comparisons = of_first_response(artifact, "comparisons").with_columns(failures)
    if comparisons.height == 1 and not failures[0]:
        return []
    contributions = of_first_response(artifact, "contributions")
    for lane in comparisons["lane"].unique(maintain_order=True):
        blocks += [LANES[lane]] if spec["common_mask"] else []
        rows = [
            [row["alternative"], figure(row["r2"], ".4f"), *_difference(row)]
            for row in comparisons.filter(lane=lane).to_dicts()
        ]
        blocks.append(Grid(["alternative", "R²", "difference", level], rows))
        gains = contributions.filter(lane=lane).to_dicts()
        rows = [[row["family"], *_difference(row)] for row in gains]
        blocks += [Grid(["contribution of", "gain in R²", level], rows)] if rows else []
    apart = pl.concat(t["delta"] - t["group_delta"] for t in (comparisons, contributions))
    if (apart.abs() > 5e-5).any():
        blocks.append(
            f"Differences average the {spec['validation']['average']}, but the intervals are for "
            f"the mean over {unit(artifact)}s (group_delta), so they are not centred on them."
        )
    return blocks


def _difference(row: dict[str, Any]) -> list[str]:
    if row["status"] == "direct":
        return [figure(row["delta"], "+z.4f"), interval(row["lower"], row["upper"], "+z.4f")]
    if row["status"] == "failed":
        return ["failed", row["failure"]] if row.get("failure") else [figure(None), row["reason"]]
    return ["reference", ""] if row["status"] == "reference" else [figure(None), "descriptive only"]


def headline(artifact: Artifact) -> Headline:
    summary = artifact.summary

    def by_group() -> pl.DataFrame:
        return _headline_rows(artifact, "group_scores").select("group", score="r2")

    label, note = "the reference's held-out R²", "Higher is better."
    return Headline(label, summary["reference_r2"], note, "group", by_group)
