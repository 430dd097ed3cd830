"""The spec of `heldout map`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import polars as pl
from pydantic import Field

from heldout.schemas.inputs import ArtifactInput, Input, Parent, TableInput
from heldout.schemas.refusal import Refusal
from heldout.schemas.select.spec import SelectSpec, grid_input
from heldout.schemas.source import TableSource
from heldout.schemas.spec import Spec
from heldout.schemas.table import Column, TableSchema, folded
from heldout.schemas.values import Name

# The columns of a selection's `training` that come before its response and variables.
TRAINING_COLUMNS = ("row", "id", "x", "y", "x_given", "y_given", "fold")


class MapSpec(Spec):
    selection: Name = Field(description="A result of `heldout select`.")
    grid: TableSource = Field(
        description="A GeoTIFF whose bands are named as the variables, or a table of them and "
        "the coordinates."
    )
    weights: Literal["importance", "equal"] = Field(
        "importance", description="How the variables count in the dissimilarity."
    )

    def inputs(self) -> dict[str, Input]:
        grid = grid_input("grid", self.grid, TableSchema(()))
        if isinstance(grid, TableInput):
            grid = replace(grid, schema_from=("selection", _grid_schema))
        return {"selection": ArtifactInput(self.selection, "select"), "grid": grid}

    def code_options(self, parents: Mapping[str, Parent]) -> dict[str, str]:
        wanted = selection_spec(parents["selection"]).code_options({})
        return dict.fromkeys(wanted, "selection")


def selection_spec(selection: Parent) -> SelectSpec:
    return SelectSpec.parse(selection.manifest.spec)


def mapped_variables(selection: Parent) -> dict[str, pl.Series]:
    """Each one's values in training, by its name in the selection's spec."""
    if "training" not in selection.manifest.tables:
        problem = "this selection was made by heldout 0.1.0, which did not store its rows"
        raise Refusal(problem, "run `heldout select` again", key="selection")
    names = [*selection_spec(selection).always, *selection.table("selected")["variable"]]
    if not names:
        problem = "no variable was selected, so there is nothing to map"
        raise Refusal(problem, "select among others, or list some in `always`", key="selection")
    return dict(zip(names, selection.table("training").get_columns()[-len(names) :]))


def _grid_schema(selection: Parent) -> TableSchema:
    place = selection_spec(selection).place_columns()
    variables = [
        Column(name, "number" if values.dtype.is_numeric() else "label", nullable=True)
        for name, values in mapped_variables(selection).items()
        if folded(name) not in (folded(each.name) for each in place if not each.optional)
    ]
    # A variable called x or y needs its column, which may then give the coordinate too.
    return TableSchema((*variables, *place))
