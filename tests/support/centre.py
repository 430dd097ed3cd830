"""A whole analysis, as small as one can be: predict each group from the centre of the others.

A real one has these three parts in schemas/, engine/ and cli/; docs/contributing.md has the steps.
"""

from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field

from heldout.cli.run.analysis import Analysis, Headline
from heldout.schemas.cell_checks import check_unique
from heldout.schemas.fingerprint import fingerprint
from heldout.schemas.inputs import TableInput
from heldout.schemas.result import Result, Warnings, one_row
from heldout.schemas.spec import Spec
from heldout.schemas.table import Column, TableSchema
from heldout.schemas.values import Name

# schemas/

VALUES = TableSchema((Column("group", "label"), Column("y", "number")))


class CentreSpec(Spec):
    values: Name = Field(description="A table of `group` and `y`.")
    centre: Literal["mean", "median"] = Field("mean", description="What predicts a group.")

    def inputs(self):
        return {"values": TableInput(self.values, VALUES)}


# engine/


def prepare(spec, inputs):
    check_unique(inputs.tables["values"]["group"], "values", "give each group one row")
    return spec, inputs.tables["values"].sort("group")


def compute(plan, workers):
    (spec, rows), warnings = plan, Warnings()
    if rows.height < 10:
        warnings.add("few_groups", f"there are only {rows.height} groups")
    shared = spec.centre, rows["y"].to_numpy()
    errors = list(workers.map("Holding out", _error, shared, range(rows.height)))
    tables = {
        "summary": one_row(mae=(float, np.mean(errors))),
        "errors": rows.select("group", error=pl.Series(errors)),
    }
    return Result(tables, fingerprint(rows), warnings.notices())


def _error(shared, held_out):
    centre, y = shared
    others = np.delete(y, held_out)
    return abs(y[held_out] - (others.mean() if centre == "mean" else np.median(others)))


# cli/


def summarise(artifact):
    return [f"The held-out error is {artifact.summary['mae']:.3f}."]


def headline(artifact):
    def by_group():
        return artifact.table("errors").select("group", score="error")

    return Headline("error", artifact.summary["mae"], "Lower is better.", "group", by_group)


CENTRE = Analysis(
    spec=CentreSpec,
    engine=__name__,
    tables=("summary", "errors"),
    warnings=("few_groups",),
    summarise=summarise,
    headline=headline,
)
