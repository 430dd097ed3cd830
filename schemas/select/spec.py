"""The spec of `heldout select`, and the tables that it reads."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, JsonValue, WithJsonSchema, model_validator

from heldout.schemas.inputs import Input, TableInput
from heldout.schemas.refusal import quoted
from heldout.schemas.section import Section
from heldout.schemas.source import TableSource
from heldout.schemas.spec import Spec
from heldout.schemas.table import GEOMETRY, Column, TableSchema, folded
from heldout.schemas.values import Integer, Name, NonNegative, Positive, Seed, invalid

AUTO_BANDWIDTHS = (20.0, 40.0, 80.0, 160.0, 320.0, 640.0, 1280.0)
NULL_MODEL = "<none>"
Metric = Literal["rmse", "mae", "r2"]
_ANY_CASE = {
    "anyOf": [
        {"enum": [*get_args(Metric)]},
        {"type": "string", "pattern": "^([Rr][Mm][Ss][Ee]|[Mm][Aa][Ee]|[Rr]2)$"},
    ]
}


class Coordinates(Section):
    x: Name = Field(description="The column of eastings or longitudes.")
    y: Name = Field(description="The column of northings or latitudes.")
    crs: Name = Field(description="Such as EPSG:4326, or `planar` for plain metres.")


class Linear(Section):
    kind: Literal["linear"] = Field(default="linear", description="Least squares.")


def _bandwidth(given: object) -> object:
    if isinstance(given, str) and given != "auto":
        raise invalid(f"must be a number or auto, not {quoted(given)}", "correct it")
    return given


class Gwr(Section):
    kind: Literal["gwr"] = Field(description="Geographically weighted regression.")
    bandwidth: Annotated[Positive | Literal["auto"], BeforeValidator(_bandwidth)] = Field(
        "auto", description="Neighbours, or metres if not adaptive; `auto` tries 20 to 1280."
    )
    adaptive: bool = Field(True, description="Count the bandwidth in neighbours.")
    kernel: Literal["bisquare", "gaussian"] = Field("bisquare", description="How weights fall off.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.bandwidth == "auto":
            if not self.adaptive:
                fix = "give a bandwidth in metres, or remove `adaptive: false`"
                raise invalid("auto counts neighbours, so it must be adaptive", fix, "bandwidth")
        elif self.adaptive and (self.bandwidth < 2 or self.bandwidth % 1):
            problem = f"an adaptive bandwidth is a whole number, 2 or more, not {self.bandwidth:g}"
            raise invalid(problem, "count neighbours, or set `adaptive: false`", "bandwidth")
        return self


class Forest(Section):
    kind: Literal["forest"] = Field(description="A random forest.")
    trees: Integer = Field(500, ge=1, le=100_000, description="Trees in each fit.")
    mtry: Integer | None = Field(
        None,
        ge=1,
        description="Variables tried at a node; by default the root of their number, rounded down.",
    )
    min_node_size: Integer = Field(5, ge=1, lt=2**31, description="A node of more draws is split.")


class External(Section):
    kind: Literal["external"] = Field(description="The estimator that --learner names.")
    params: dict[Name, JsonValue] = Field({}, description="Its constructor's arguments.")


def _known_kind(given: Any) -> Any:
    if isinstance(given, Linear):  # the default
        return given
    if not isinstance(given, dict):
        fix = "write, say, `learner: {kind: gwr}`; your own needs `kind: external` and --learner"
        raise invalid("must be a block of keys", fix)
    if (kind := given.get("kind", "linear")) not in ("linear", "gwr", "forest", "external"):
        raise invalid(
            f"must be linear, gwr, forest or external, not {quoted(kind)}",
            "a spec never names code: write `kind: external` and pass --learner pkg.module:Name",
            "kind",
        )
    return given | {"kind": kind}


class OneOf(Section):
    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            keys = " or ".join(type(self).model_fields)
            raise invalid(f"needs exactly one of {keys}", "give one, and not the other")
        return self


class SuppliedFolds(OneOf):
    column: Name | None = Field(None, description="The column of `points` with fold labels.")
    table: TableSource | None = Field(
        None, description="A table of `fold`, and `id` or else `row`."
    )


class Outer(OneOf):
    k: Integer | None = Field(None, ge=2, le=100_000, description="Outer folds, made of blocks.")
    column: Name | None = Field(None, description="The column of `points` with outer fold labels.")


class SelectSpec(Spec):
    points: TableSource = Field(description="The table with one row per point.")
    response: Name = Field(description="The numeric or logical column to predict.")
    candidates: list[Name] = Field(
        min_length=1, description="The columns to choose among; their order breaks ties."
    )
    categorical: list[Name] = Field(
        [],
        description="Candidates whose numbers are codes. Text columns are categories already, and "
        "logicals are numbers.",
    )
    id: Name | None = Field(
        None, description="A column of unique identifiers, copied to the output as `id`."
    )
    coordinates: Coordinates | None = Field(
        None, description="Where the points are; by default the GeoParquet geometry."
    )
    learner: Annotated[
        Linear | Gwr | Forest | External, Field(discriminator="kind"), BeforeValidator(_known_kind)
    ] = Field(
        default_factory=Linear,
        description="The model that scores each set of variables; by default `{kind: linear}`.",
    )
    k: Integer = Field(5, ge=2, le=100_000, description="Inner folds.")
    method: Literal["block_kfold", "random_kfold"] = Field(
        "block_kfold", description="Folds made of blocks of space, or of random rows."
    )
    block_size: Positive | None = Field(
        None,
        description="The least side of a block, in metres; by default what gives about 3`k` "
        "blocks.",
    )
    auto_range: bool = Field(
        False, description="Make blocks no smaller than the residuals' estimated range."
    )
    buffer: NonNegative = Field(
        0,
        description="In every fold, inner or not, a row closer than this many metres to a "
        "held-out row is left out of training.",
    )
    folds: SuppliedFolds | None = Field(
        None, description="The inner folds, if you have your own. Give one key."
    )
    metric: Annotated[
        Metric,
        BeforeValidator(lambda given: given.lower() if isinstance(given, str) else given),
        WithJsonSchema(_ANY_CASE),
    ] = Field("rmse", description="The score, pooled over folds.")
    tol: NonNegative = Field(0, description="The gain that a variable must exceed.")
    se_mult: NonNegative | None = Field(
        None, description="The mean gain per fold must also exceed this many standard errors."
    )
    max_vars: Integer | None = Field(None, ge=1, description="The most variables to select.")
    max_fits: Integer = Field(
        5000,
        ge=1,
        description="The most fits that a run may need: inner folds × sets × (1 + outer folds).",
    )
    select_on: Literal["all", "split"] = Field(
        "all", description="`split` selects on one half and scores on the other."
    )
    outer: Outer | None = Field(
        None,
        description="Outer folds that repeat the selection, for an honest score. Give one key.",
    )
    seed: Seed = Field(123, description="Governs `random_kfold` and the learner; blocks need none.")

    @property
    def bandwidths(self) -> list[float]:
        """Those to try; NaN for a learner that has none."""
        if not isinstance(self.learner, Gwr):
            return [float("nan")]
        given = self.learner.bandwidth
        return list(AUTO_BANDWIDTHS) if given == "auto" else [given]

    @model_validator(mode="after")
    def _check(self) -> Self:
        seen = set()
        for name in self.candidates:
            if folded(name) == folded(self.response):
                raise invalid(f"{name} is the response", "remove it", "candidates")
            if folded(name) in seen:
                raise invalid(f"{name} is repeated", "list it once", "candidates")
            seen.add(folded(name))
        for name in self.categorical:
            if folded(name) not in seen:
                fix = "add it to the candidates, or remove it here"
                raise invalid(f"{name} is not a candidate", fix, "categorical")
        if self.select_on == "split" and self.outer:
            fix = "choose one honest score: `select_on: split` or `outer`"
            raise invalid("split cannot be used with outer", fix, "select_on")
        return self

    def code_options(self) -> dict[str, str]:
        return {"learner": "learner.kind"} if self.learner.kind == "external" else {}

    def inputs(self) -> dict[str, Input]:
        place = (self.coordinates.x, self.coordinates.y) if self.coordinates else ()
        labels = [self.folds and self.folds.column, self.outer and self.outer.column]
        # A column in two roles is read for the first.
        columns = (
            *(Column(name, "number", nullable=True) for name in place),
            Column(self.response, "inferred", nullable=True),
            *(Column(name, "label", nullable=True) for name in self.categorical),
            *(Column(name, "inferred", nullable=True) for name in self.candidates),
            *([Column(self.id, "label", nullable=True, labels="id")] if self.id else ()),
            *(Column(name, "label", nullable=True) for name in labels if name),
            *(() if self.coordinates else GEOMETRY),
        )
        points = TableSchema(columns, if_absent="name the right column in the spec")
        tables: dict[str, Input] = {"points": TableInput(self.points, points)}
        if self.folds and self.folds.table:
            key = Column("id", "label", declares=True) if self.id else Column("row", "whole")
            where = (Column(name, "number", optional=True, nullable=True) for name in "xy")
            schema = TableSchema((key, Column("fold", "label", nullable=True), *where))
            tables["folds.table"] = TableInput(self.folds.table, schema)
        return tables
