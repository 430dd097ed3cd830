"""What `heldout kernels` prints, and the score that `compare` sets side by side."""

from typing import Any

import polars as pl

from heldout.cli.console.blocks import Block, Grid, figure, interval, percent
from heldout.cli.run.analysis import Headline
from heldout.cli.store.artifact import Artifact
from heldout.schemas.refusal import counted

LANES = {
    "own": "Each model on all the samples that it can use (lane own):",
    "common": "Every model on the samples that the common mask leaves (lane common):",
}


def summarise(artifact: Artifact) -> list[Block]:
    summary, spec = artifact.summary, artifact.manifest.spec
    validation, level = spec["validation"], f"{percent(spec['uncertainty']['level'])} interval"
    blocks: list[Block] = [
        f"{counted(summary['alternatives'], 'alternative')} ({summary['intent']}), scored by R² on "
        f"{counted(summary['groups'], validation['group_by'])} held out in "
        f"{summary['folds']} folds ({validation['alpha_selection']}). Differences are from "
        f"{summary['reference']}; no winner is picked."
    ]
    comparisons = artifact.table("comparisons").with_columns(
        artifact.table("alternatives")["failure"]
    )
    contributions = artifact.table("contributions")
    for lane in comparisons["lane"].unique(maintain_order=True):
        blocks += [LANES[lane]] if spec["common_mask"] else []
        rows = [
            [row["alternative"], figure(row["r2"], ".4f"), *_difference(row)]
            for row in _of(comparisons, lane)
        ]
        blocks.append(Grid(["alternative", "R²", "difference", level], rows))
        rows = [[row["family"], *_difference(row)] for row in _of(contributions, lane)]
        blocks += [Grid(["contribution of", "gain in R²", level], rows)] if rows else []
    if validation["average"] == "folds":
        blocks.append(
            "Scores and differences average the folds, but the intervals are for the mean over "
            "groups (group_delta), so they need not be centred on the differences."
        )
    if spec["uncertainty"]["simultaneous"]:
        blocks.append(
            "The kernels' intervals and bands show sensitivity to single groups at the chosen "
            "alpha, and are not tests."
        )
    return blocks


def _of(table: pl.DataFrame, lane: str) -> list[dict[str, Any]]:
    return table.filter(lane=lane).to_dicts()


def _difference(row: dict[str, Any]) -> list[str]:
    if row["status"] == "direct":
        return [figure(row["delta"], "+z.4f"), interval(row["lower"], row["upper"], "+z.4f")]
    if row["status"] == "failed":
        return ["failed", row["failure"]] if row.get("failure") else [figure(None), row["reason"]]
    return ["reference", ""] if row["status"] == "reference" else [figure(None), "descriptive only"]


def headline(artifact: Artifact) -> Headline:
    summary = artifact.summary

    def by_group() -> pl.DataFrame:
        scores = artifact.table("group_scores").filter(lane="own", alternative=summary["reference"])
        return scores.select("group", score="r2")

    label, note = "the reference's held-out R²", "Higher is better."
    return Headline(label, summary["reference_r2"], note, "group", by_group)
