"""The figures over complete screens, which format 1 lacks, from the outcomes that it holds."""

import numpy as np
import polars as pl

from heldout.cli.store.artifact import Artifact
from heldout.engine.screen.contrasts import complete_differences, cross_tabulated
from heldout.engine.screen.rates import complete_rates
from heldout.engine.screen.trials import POSITIVE


def families(artifact: Artifact, table: pl.DataFrame) -> pl.DataFrame:
    screens = artifact.table("family_outcomes").filter("complete")
    flagged = screens.group_by("condition", "metric").agg(pl.col("flag").sum())
    found = table.join(flagged, ["condition", "metric"], "left", maintain_order="left")
    counts = found.select(pl.col("flag").fill_null(0), "complete_screens").cast(pl.Int64)
    positive, complete = (each.to_numpy() for each in counts)
    rates = complete_rates(positive, complete, artifact.summary["level"])
    return table.hstack(rates.fill_nan(None))


def contrasts(artifact: Artifact, table: pl.DataFrame) -> pl.DataFrame:
    screens = artifact.table("family_outcomes").filter("complete")
    screens = screens.with_columns(pl.col("flag").cast(pl.Int8) * POSITIVE)
    tables = np.zeros((table.height, 3, 3), np.intp)
    for own, (*sides, metric) in zip(tables, table["condition", "baseline", "metric"].rows()):
        one, other = (screens.filter(condition=side, metric=metric) for side in sides)
        pairs = one.join(other, "replicate")
        own[:] = cross_tabulated(pairs["flag"].to_numpy(), pairs["flag_right"].to_numpy())
    return table.hstack(complete_differences(tables, artifact.summary["level"]).fill_nan(None))
