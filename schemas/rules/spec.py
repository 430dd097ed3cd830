"""The spec of `heldout rules`, and the tables that it reads."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, WithJsonSchema, model_validator

from heldout.schemas.inputs import Input, Inputs, TableInput
from heldout.schemas.refusal import did_you_mean
from heldout.schemas.section import Section
from heldout.schemas.source import SourceBlock, TableSource
from heldout.schemas.spec import Spec
from heldout.schemas.table import Column, TableSchema, folded, inferred
from heldout.schemas.values import (
    Finite,
    Integer,
    Name,
    NonNegative,
    Seed,
    infinity_from_text,
    invalid,
)

USUAL_FLOOR_COLUMN = "exc_d"
START_PREFIX = "departures_"
# By `direction`: a rule is barred if its effect times this is below zero.
SIGNS = {"positive": 1, "negative": -1, "either": 0}


def _setting(value: object) -> object:
    if isinstance(value, dict | list):
        raise invalid("must be a number, text, true, false or null", "give one plain value")
    value = infinity_from_text(value)
    return None if isinstance(value, float) and math.isnan(value) else value


Setting = Annotated[bool | float | str | None, BeforeValidator(_setting)]
Settings = Annotated[
    list[Setting],
    BeforeValidator(
        lambda given: given if isinstance(given, list) else [given],
        json_schema_input_type=list[Setting] | Setting,
    ),
    Field(min_length=1),
]
Block = Annotated[dict[Name, Settings], Field(min_length=1)]


class Axes(Section):
    axes: dict[Name, Annotated[list[Block], Field(min_length=1)]] = Field(
        min_length=1,
        description="Each axis is a list of blocks, and a block gives every combination of its "
        "values. The grid is every combination of the axes' options.",
    )
    default: dict[Name, Setting] = Field(description="The rule in use now.")
    starts: dict[Name, dict[Name, Setting]] = Field(
        {}, description="Further rules from which to count departures, by name."
    )


def _is_source(given: object) -> bool:
    is_block = isinstance(given, dict) and not given.keys().isdisjoint(SourceBlock.model_fields)
    return is_block or isinstance(given, str | SourceBlock)


Grid = Annotated[
    Annotated[TableSource, Tag("<table>")] | Annotated[Axes, Tag("<axes>")],
    Discriminator(
        lambda given: (
            "<axes>" if isinstance(given, dict | Axes) and not _is_source(given) else "<table>"
        )
    ),
]
Folds = Annotated[
    Annotated[Name, WithJsonSchema({"type": "string"}), Tag("<path>")]
    | Annotated[SourceBlock, Tag("<block>")]
    | Annotated[Integer, Field(ge=2), Tag("<count>")],
    Discriminator(
        lambda given: (
            "<path>" if isinstance(given, str) else "<block>" if _is_source(given) else "<count>"
        )
    ),
]


class RulesSpec(Spec):
    visits: TableSource = Field(description="The table with one row per visit.")
    grid: Grid = Field(description="The rules: a table, or `axes` with a `default`.")
    rule_in: Name = Field(
        description="A row-wise SQL expression over visit and grid columns: is the visit in?"
    )
    response: Name = Field("U", description="The logical column of detections.")
    group: Name = Field("wsg", description="The column of groups, which are held out whole.")
    covariates: list[Name] = Field(
        ["log_area"], description="Numeric nuisance columns; `[]` for none."
    )
    factors: list[Name] = Field(
        ["data_set", "era"], description="Categorical nuisance columns; `[]` for none."
    )
    offset: Name | None = Field(
        None, description="A numeric column added to η with a coefficient of 1, such as log effort."
    )
    reference: dict[Name, Name] = Field(
        {}, description="Each factor's reference level; otherwise its first in code-point order."
    )
    folds: Folds = Field(
        5, description="A count, or a table of `group` and `fold`, such as a `folds.parquet`."
    )
    seed: Seed = Field(54, description="Deals the groups into folds.")
    prior_sd: Annotated[float, Field(gt=0), BeforeValidator(infinity_from_text)] = Field(
        2.5, description="SD of the normal prior on factor coefficients; `.inf` for none."
    )
    fit: Literal["fe", "dense"] = Field(
        "fe",
        description="`fe` absorbs the groups; `dense` gives each a column, is a slow check on "
        "`fe`, and takes no prior.",
    )
    direction: Literal["positive", "negative", "either"] = Field(
        "positive",
        description="`positive` never chooses a rule that lowers detections, `negative` never one "
        "that raises them, and `either` ignores the sign.",
    )
    se_multiple: NonNegative = Field(1, description="The region's width in standard errors.")
    floor_column: Name | None = Field(
        USUAL_FLOOR_COLUMN,
        description="The grid column that `d_floor` bounds. If it is null, or left out and the "
        "grid has no `exc_d`, there is no floor.",
    )
    d_floor: Finite = Field(
        200, description="A recommended rule has null, or at least this, in `floor_column`."
    )
    extra: bool = Field(False, description="Add the bootstrap, nested selection and more seeds.")
    n_boot: Integer = Field(200, ge=1, le=100_000, description="Bootstrap resamples.")
    seed_boot: Seed = Field(541, description="Draws the resamples.")
    seeds_more: list[Seed] = Field(
        [], max_length=1000, description="Seeds for further deals of the folds."
    )
    nested: Literal["refit", "reuse"] = Field(
        "refit",
        description="`refit` chooses on fits made without the test fold, and needs 3 folds or "
        "more; `reuse` chooses on the existing fits, which saw it.",
    )

    @model_validator(mode="before")
    @classmethod
    def _no_prior_for_dense(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("fit") == "dense":
            return {"prior_sd": math.inf} | given
        return given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.fit == "dense" and math.isfinite(self.prior_sd):
            raise invalid("`fit: dense` takes no prior", "remove it, or use `fit: fe`", "prior_sd")
        roles: dict[str, str] = {}
        for key in ("response", "group", "covariates", "factors", "offset"):
            named = getattr(self, key) or []
            for name in named if isinstance(named, list) else [named]:
                if folded(name) in roles:
                    problem = f"column {name} has two roles: it is in {roles[folded(name)]} too"
                    raise invalid(problem, "give each column one role, once", key)
                roles[folded(name)] = key
        for factor in self.reference:
            if roles.get(folded(factor)) != "factors":
                problem = f"{factor} is not one of the factors{did_you_mean(factor, self.factors)}"
                raise invalid(problem, "correct or remove it", "reference")
        return self

    def inputs(self) -> dict[str, Input]:
        from heldout.schemas.expression import parse

        predicate = parse(self.rule_in, "rule_in")
        read = predicate.columns
        if folded(self.response) in map(folded, read):
            raise predicate.refusal(
                f"reads the response, {self.response}",
                "a rule must sort visits without knowing what was found; remove that column",
            )
        visits = (
            Column(self.response, "logical"),
            Column(self.group, "label", labels="group"),
            *(Column(name, "number") for name in self.covariates),
            *(Column(name, "label") for name in self.factors),
            *([Column(self.offset, "number")] if self.offset else []),
            *map(inferred, read),
        )
        schema = TableSchema(visits, if_absent=NAME_THE_COLUMNS)
        tables: dict[str, Input] = {"visits": TableInput(self.visits, schema)}
        if not isinstance(self.grid, Axes):
            schema = TableSchema((*GRID_COLUMNS, *map(inferred, read)), others=_other_grid_column)
            tables["grid"] = TableInput(self.grid, schema)
        if not isinstance(self.folds, int):
            tables["folds"] = TableInput(self.folds, FOLDS)
        return tables

    def settled(self, inputs: Inputs) -> Self:
        if isinstance(self.grid, Axes):
            columns = [name for axis in self.grid.axes.values() for name in axis[0]]
        else:
            columns = inputs.tables["grid"].columns
        if "floor_column" in self.model_fields_set or USUAL_FLOOR_COLUMN in map(folded, columns):
            return self
        return self.model_copy(update={"floor_column": None})


# These keys name columns by default, so a spec can ask for one without mentioning it.
NAME_THE_COLUMNS = (
    "name your own columns under response, group, covariates and factors ([] for none)"
)
GRID_COLUMNS = (
    Column("rule", "label"),
    Column("departures", "whole"),
    Column("is_default", "logical"),
)
# Rows for groups that are not modelled are ignored, so they may lack a fold.
FOLDS = TableSchema(
    (Column("group", "label", declares=True), Column("fold", "whole", nullable=True))
)


def _other_grid_column(header: str) -> Column:
    name = header.strip().lower()
    if name.startswith(START_PREFIX):
        return Column(name, "whole", optional=True, nullable=True)
    return inferred(name)
