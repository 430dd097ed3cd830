"""The spec of `heldout screen`, and the tables that it reads."""

from dataclasses import replace
from typing import Self

from pydantic import Field, model_validator

from heldout.schemas.inputs import Input, TableInput
from heldout.schemas.section import Section
from heldout.schemas.source import TableSource
from heldout.schemas.spec import Spec
from heldout.schemas.table import Column, TableSchema, carried
from heldout.schemas.values import Name, invalid

KEY = ("condition", "replicate", "target")
# By whether a target is affected.
TARGET_METRICS = ("false_flag_rate", "sensitivity")
FAMILY_METRICS = ("any_unaffected_flagged", "any_affected_flagged")

_KEY_COLUMNS = tuple(Column(name, "label", strict=True) for name in KEY)
_TRUTH_FIX = "write true where the simulation gave the target the departure, and false elsewhere"
_FLAG_FIX = "write true or false, and leave the cell empty where the screen could not be computed"
_PLANNED = tuple(replace(column, declares=True) for column in _KEY_COLUMNS)
ROSTER = TableSchema((*_PLANNED, Column("affected", "logical", fix=_TRUTH_FIX)), carried)
RESULTS = TableSchema(
    (*_KEY_COLUMNS, Column("flag", "logical", nullable=True, fix=_FLAG_FIX)), carried
)


class Contrast(Section):
    condition: Name = Field(
        description='The condition of interest. Quote a label such as `"Null"` or `"0.10"`.'
    )
    baseline: Name = Field(description="The condition whose rates are subtracted.")


class ScreenSpec(Spec):
    roster: TableSource = Field(
        description="The table of every planned trial, failed runs included."
    )
    results: TableSource = Field(
        description="The table, or folder of shards, of the flags that came back."
    )
    rule: Name = Field(
        description="The rule in words: thresholds, the targets screened, any selection or refit. "
        "It is recorded and never parsed."
    )
    level: float = Field(0.95, gt=0, lt=1, description="The level of the Monte Carlo intervals.")
    wanted_mcse: float = Field(
        0.01,
        ge=0.0001,
        le=0.5,
        description="The Monte Carlo standard error that `replications_needed` aims for.",
    )
    contrasts: list[Contrast] = Field(
        [],
        max_length=10_000,
        description="Pairs of conditions whose like-named replicates share their random draws.",
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        seen = set()
        for number, contrast in enumerate(self.contrasts, start=1):
            key = f"contrasts.{number}"
            if contrast.condition == contrast.baseline:
                problem = f"sets {contrast.condition} against itself"
                raise invalid(problem, "name two different conditions", key)
            if contrast in seen:
                problem = f"{contrast.condition} against {contrast.baseline} is repeated"
                raise invalid(problem, "list it once", key)
            seen.add(contrast)
        return self

    def inputs(self) -> dict[str, Input]:
        return {
            "roster": TableInput(self.roster, ROSTER),
            "results": TableInput(self.results, RESULTS),
        }
