"""The spec of `heldout select`, and the tables that it reads."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, get_args

import polars as pl
from pydantic import BeforeValidator, Field, JsonValue, WithJsonSchema, model_validator

from heldout.schemas.inputs import Input, Inputs, Parent, RasterInput, TableInput, is_raster
from heldout.schemas.labels import is_text
from heldout.schemas.refusal import Refusal, quoted
from heldout.schemas.section import Section
from heldout.schemas.source import SourceBlock, TableSource
from heldout.schemas.spec import Spec
from heldout.schemas.table import GEOMETRY, Column, TableSchema, column_named, folded
from heldout.schemas.values import Integer, Name, NonNegative, Positive, Seed, invalid

AUTO_BANDWIDTHS = (20.0, 40.0, 80.0, 160.0, 320.0, 640.0, 1280.0)
NULL_MODEL = "<none>"
FITS_A_SWEEP = 5000
# These learners' best single variable often loses to the mean, where two together would win.
FIRST_IS_UNTESTED = ("forest", "external")
Metric = Literal["rmse", "mae", "r2", "log_loss", "brier", "auc", "deviance"]
DEFAULT_METRICS: dict[str, Metric] = {
    "gaussian": "rmse",
    "binomial": "log_loss",
    "poisson": "deviance",
}
FAMILY_OF = {"log_loss": "binomial", "brier": "binomial", "auc": "binomial", "deviance": "poisson"}
_ANY_CASE = "|".join(
    "".join(f"[{c.upper()}{c}]" if c.isalpha() else c for c in name) for name in get_args(Metric)
)
_METRIC_SCHEMA = {
    "anyOf": [
        {"enum": [*get_args(Metric)]},
        {"type": "string", "pattern": f"^({_ANY_CASE})$"},
        {"type": "null"},
    ]
}


class Coordinates(Section):
    x: Name = Field(description="The column of eastings or longitudes.")
    y: Name = Field(description="The column of northings or latitudes.")
    crs: Name = Field(description="Such as EPSG:4326, or `planar` for plain metres.")


class Linear(Section):
    kind: Literal["linear"] = Field(
        default="linear", description="Linear, logistic or log-linear regression."
    )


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
    k: Integer | None = Field(
        None, ge=2, le=100_000, description="Outer folds: blocks, or by `knndm`."
    )
    column: Name | None = Field(None, description="The column of `points` with outer fold labels.")


def _label(given: object) -> object:
    """A label that YAML read as a logical or a number is matched by its value."""
    return str(given).lower() if isinstance(given, bool | float) else given


class SelectSpec(Spec):
    points: TableSource = Field(description="The table with one row per point.")
    response: Name = Field(description="The column to predict.")
    family: Literal["auto", "gaussian", "binomial", "poisson"] = Field(
        "auto", description="`auto` is `binomial` for two classes, and otherwise `gaussian`."
    )
    positive: Annotated[Name | None, BeforeValidator(_label)] = Field(
        None, description="Of a response with two labels, the one that means presence."
    )
    candidates: list[Name] = Field(
        min_length=1, description="The columns to choose among; their order breaks ties."
    )
    always: list[Name] = Field([], description="Columns that are in every model, the null too.")
    categorical: list[Name] = Field(
        [],
        description="Variables whose numbers are codes. Text columns are categories already, and "
        "logicals are numbers.",
    )
    unseen_levels: Literal["average", "fail"] = Field(
        "average",
        description="A level that training lacks gets the mean effect, or has no prediction.",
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
    method: Literal["block_kfold", "knndm", "random_kfold"] = Field(
        "block_kfold", description="Folds made of blocks, matched to `domain`, or of random rows."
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
    domain: TableSource | None = Field(
        None,
        description="Where predictions are wanted: a table with the coordinate columns, or a "
        "GeoTIFF.",
    )
    metric: Annotated[
        Metric | None,
        BeforeValidator(lambda given: given.lower() if isinstance(given, str) else given),
        WithJsonSchema(_METRIC_SCHEMA),
    ] = Field(
        None, description="The score; by default `rmse`, `log_loss` or `deviance`, by family."
    )
    tol: NonNegative = Field(0, description="The gain that a variable must exceed.")
    se_mult: NonNegative | None = Field(
        None, description="The mean gain per fold must also exceed this many standard errors."
    )
    max_vars: Integer | None = Field(None, ge=1, description="The most variables to select.")
    max_fits: Integer | None = Field(
        None,
        ge=1,
        description="The most fits that a run may need; by default 5,000 for each selection.",
    )
    select_on: Literal["all", "split"] = Field(
        "all", description="`split` selects on one half and scores on the other."
    )
    outer: Outer | None = Field(
        None,
        description="Outer folds that repeat the selection, for an honest score. Give one key.",
    )
    seed: Seed = Field(123, description="Governs random folds and the learner; blocks need none.")

    @property
    def variables(self) -> list[str]:
        return [*self.always, *self.candidates]

    @property
    def criterion(self) -> Metric:
        """The metric, once the spec is settled."""
        return self.metric or DEFAULT_METRICS[self.family]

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
        for key in ("always", "candidates"):
            for name in getattr(self, key):
                if folded(name) == folded(self.response):
                    raise invalid(f"{name} is the response", "remove it", key)
                if folded(name) in seen:
                    fix = "list it once, in candidates or in always"
                    raise invalid(f"{name} is repeated", fix, key)
                seen.add(folded(name))
        for name in self.categorical:
            if folded(name) not in seen:
                fix = "add it to the candidates, or remove it here"
                raise invalid(f"{name} is not a candidate", fix, "categorical")
        if self.select_on == "split" and self.outer:
            fix = "choose one honest score: `select_on: split` or `outer`"
            raise invalid("split cannot be used with outer", fix, "select_on")
        if self.method == "knndm" and self.domain is None:
            fix = "add `domain`: the table or raster of the places to be mapped"
            raise invalid("knndm matches the folds to a domain, and there is none", fix, "method")
        if self.positive is not None and self.family not in ("auto", "binomial"):
            fix = "remove it, or set `family: binomial`"
            raise invalid(f"this does not apply to the {self.family} family", fix, "positive")
        return self

    def settled(self, inputs: Inputs) -> Self:
        family = self.family
        if family == "auto":
            values = column_named(inputs.tables["points"], self.response).alias("")
            numbers = pl.Series([2.0]) if is_text(values.dtype) else values.cast(pl.Float64)
            binary = numbers.filter(numbers.is_finite()).is_in([0.0, 1.0]).all()
            family = "binomial" if binary or self.positive is not None else "gaussian"
        metric = self.metric or DEFAULT_METRICS[family]
        if (needed := FAMILY_OF.get(metric, family)) != family:
            problem = f"{metric} is for the {needed} family, but the response is taken as {family}"
            fix = f"set `family: {needed}` if that suits the response, or choose another metric"
            raise Refusal(problem, fix, key="metric")
        return self.model_copy(update={"family": family, "metric": metric})

    def code_options(self, parents: Mapping[str, Parent]) -> dict[str, str]:
        return {"learner": "learner.kind"} if self.learner.kind == "external" else {}

    def inputs(self) -> dict[str, Input]:
        place = (self.coordinates.x, self.coordinates.y) if self.coordinates else ()
        labels = [self.folds and self.folds.column, self.outer and self.outer.column]
        # A column in two roles is read for the first.
        columns = (
            *(Column(name, "number", nullable=True) for name in place),
            Column(self.response, "label" if self.positive else "inferred", nullable=True),
            *(Column(name, "label", nullable=True) for name in self.categorical),
            *(Column(name, "inferred", nullable=True) for name in self.variables),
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
        if self.domain is not None:
            tables["domain"] = grid_input("domain", self.domain, TableSchema(self.place_columns()))
        return tables

    def place_columns(self) -> tuple[Column, ...]:
        """Those that locate the rows of a domain or a grid."""
        if given := self.coordinates:
            return tuple(Column(name, "number", nullable=True) for name in (given.x, given.y))
        return *GEOMETRY, *(Column(name, "number", optional=True, nullable=True) for name in "xy")


def grid_input(
    key: str, source: str | SourceBlock, schema: TableSchema
) -> TableInput | RasterInput:
    table = TableInput(source, schema)
    if not is_raster(table.path):
        return table
    if any(value for name, value in table.block if name != "path"):
        fix = "give its path alone, and name each band as its variable"
        raise Refusal("a raster takes none of a table's keys", fix, key=key)
    return RasterInput(table.path)
