"""What summaries and plots read of a scale or a fit, alike for every format."""

from functools import partial

import polars as pl

from heldout.cli.store.artifact import Artifact
from heldout.schemas.link.control import E1, E2, E3

ESTIMATORS = {E1: "E1", E2: "E2", E3: "E3"}
ADDED_TO_ITEMS = ("rank_lower", "rank_upper", "infit", "outfit")  # by format 2
DELTA = ("delta_mean", "delta_sd", "delta_lower", "delta_upper")


def not_valid(artifact: Artifact) -> str:
    return "" if artifact.summary["fit_valid"] else " This fit is not valid."


def sets(artifact: Artifact) -> pl.DataFrame:
    """Of `prepare` or `fit`, hub first: each one's items, and its judgments within and across."""
    rows = artifact.table("observations", ["a_set", "b_set"]).cast(pl.String)
    sides = rows.select(within=pl.col("a_set") == pl.col("b_set"), set_id=pl.concat_list(pl.all()))
    counts = (
        sides.explode("set_id", empty_as_null=False)
        .group_by("set_id")
        .agg(n_within=pl.sum("within") // 2, n_cross=(~pl.col("within")).sum())
    )
    items = artifact.table("items", ["set_id"]).cast(pl.String)
    sizes = items.group_by("set_id", maintain_order=True).len("n_items")
    return sizes.join(counts, "set_id", "left", maintain_order="left").fill_null(0)


def offsets(fit: Artifact) -> pl.DataFrame:
    """Each other set's offset from the hub. It is null where it would be only the prior."""
    summary = fit.summary
    if "offsets" in fit.manifest.tables:
        found = fit.table("offsets").filter(reference=summary["hub_set_id"])
        found = found.join(fit.table("sets"), "set_id", maintain_order="left")
        is_known = pl.col("joined") & (summary["identification"] != "unidentified")
    else:
        found = fit.table("summary").rename({"spoke_set_id": "set_id"})
        is_known = pl.col("identification") == "cross_set"
    return found.select("set_id", *(pl.when(is_known).then(name) for name in DELTA))


def unjoined_sets(offsets: pl.DataFrame) -> pl.Series:
    return offsets.filter(pl.col("delta_mean").is_null())["set_id"]


def ranked_items(artifact: Artifact) -> pl.DataFrame:
    """From the highest, less those of sets that have no offset."""
    if artifact.manifest.kind == "link.scale":
        items = artifact.table("points").with_columns(set_id=pl.lit(artifact.summary["set_id"]))
    else:
        unjoined = unjoined_sets(offsets(artifact))
        items = artifact.table("items").drop("theta").rename({"theta_mean": "theta"})
        items = items.filter(~pl.col("set_id").is_in(unjoined.implode()))
        if len(unjoined):  # ranks were taken among those too
            items = items.drop("rank_lower", "rank_upper", strict=False).with_columns(
                rank=pl.col("rank").rank()
            )
    empty = partial(pl.Series, values=[None] * len(items), dtype=pl.Float64)
    items = items.with_columns(empty(name) for name in ADDED_TO_ITEMS if name not in items.columns)
    return items.drop_nulls("theta").sort("rank", maintain_order=True)


def judges(artifact: Artifact) -> pl.DataFrame:
    """From the worst fit, by `excess`: infit above the usual, in about its standard errors."""
    if "judges" not in artifact.manifest.tables:
        return pl.DataFrame()
    rows = artifact.table("observations", ["judge", "y_a"])
    decided = rows.group_by("judge").agg(n_decided=(pl.col("y_a") != 0.5).sum())
    usual = pl.median("infit").clip(upper_bound=1)  # sparse designs lower every judge's
    excess = (pl.col("infit") - usual) * pl.col("n_decided").sqrt()
    found = artifact.table("judges").join(decided, "judge").fill_nan(None)
    return found.with_columns(excess=excess).sort(-pl.col("excess"), "judge", nulls_last=True)


def tie_share(rows: pl.DataFrame) -> float:
    return int((rows["y_a"] == 0.5).sum()) / max(len(rows), 1)
