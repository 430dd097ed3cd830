"""The complete rows of `points`, sorted by their values so that row order means nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.select.data.projection import CRS_FIX, Projection
from heldout.engine.select.data.response import check_varies, response_values
from heldout.schemas.cell_checks import bad_cells, check_magnitude
from heldout.schemas.cells import stray_words, to_text
from heldout.schemas.labels import as_labels, coded, is_text
from heldout.schemas.refusal import Refusal, check_limit, listed
from heldout.schemas.result import Warnings
from heldout.schemas.select.spec import SelectSpec
from heldout.schemas.table import GEOMETRY, column_named, folded

MOST_COLUMNS = 2_000
MOST_CELLS = 200_000_000


@dataclass(frozen=True)
class Sample:
    rows: Ints  # in the table
    given: Floats  # (n, 2): the coordinates as they came
    xy: Floats  # (n, 2), in metres
    place: Floats  # what distances are measured between
    response: Floats
    values: Floats  # (n, variables); for a category, its level's index in `levels`, or else −1
    names: list[str]
    levels: list[list[str] | None]  # None for a numeric variable
    projection: Projection

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Ints | Flags | slice) -> Sample:
        arrays = ("rows", "given", "xy", "place", "response", "values")
        return replace(self, **{name: getattr(self, name)[which] for name in arrays})

    def only(self, variables: Sequence[int]) -> Sample:
        names, levels = [self.names[v] for v in variables], [self.levels[v] for v in variables]
        return replace(self, values=self.values[:, variables], names=names, levels=levels)

    @cached_property
    def present(self) -> list[Floats | None]:
        """The levels that these rows have, of each category."""
        pairs = zip(self.values.T, self.levels)
        return [None if levels is None else np.unique(own) for own, levels in pairs]

    @property
    def widths(self) -> list[int]:
        """How many `columns` each variable has."""
        return [1 if levels is None else len(levels) - 1 for levels in self.present]

    def columns(self, rows: Sample) -> Floats:
        """The rows' values, with an indicator for each level of this sample but its first."""
        parts = [
            own[:, None] if levels is None else own[:, None] == levels[1:]
            for own, levels in zip(rows.values.T, self.present)
        ]
        return np.hstack([np.empty((len(rows), 0)), *parts])

    def unseen(self, rows: Sample) -> Flags:
        """(rows, variables): where they have a level that this sample lacks."""
        unseen = np.zeros(rows.values.shape, bool)
        for variable, levels in enumerate(self.present):
            if levels is not None:
                unseen[:, variable] = ~np.isin(rows.values[:, variable], levels)
        return unseen


def labels_in(points: pl.DataFrame, name: str) -> pl.Series:
    """A column as labels, though another of its roles had it read as numbers."""
    values = column_named(points, name)
    return values if is_text(values.dtype) else as_labels(to_text(values))


def build_sample(spec: SelectSpec, points: pl.DataFrame, warnings: Warnings) -> Sample:
    x, y, crs = coordinates(spec, points, "points")
    response = response_values(spec, points)
    variables = [_candidate(spec, points, name) for name in spec.variables]
    rows = _complete_rows([x, y, response, *variables], warnings)
    for column in (x, y, response, *variables):
        if not is_text(column.dtype):
            check_magnitude(column, "points")
    check_varies(spec, response.gather(rows))
    given = np.column_stack([x, y])[rows]
    projection = Projection.of(given, crs, rows, warnings)
    kept = {name: column.gather(rows) for name, column in zip(spec.variables, variables)}
    sample = sample_of(rows, given, projection, response.to_numpy()[rows], kept)
    _check_size(sample)
    spreads = dict(zip(sample.names, np.ptp(sample.values, axis=0)))
    if constant := [name for name in spec.candidates if spreads[name] == 0]:
        warnings.add("constant_candidate", f"constant, so never selected: {listed(constant)}")
    return sample


def sample_of(
    rows: Ints,
    given: Floats,
    projection: Projection,
    response: Floats,
    variables: dict[str, pl.Series],
) -> Sample:
    levels: list[list[str] | None] = [None] * len(variables)
    values = np.empty((len(rows), len(variables)))
    for index, column in enumerate(variables.values()):
        if is_text(column.dtype):
            levels[index], values[:, index] = coded(column)
        else:
            values[:, index] = column
    xy, place = projection.located(given)
    sample = Sample(rows, given, xy, place, response, values, [*variables], levels, projection)
    keys = pl.DataFrame(np.column_stack([xy, response, values]))
    return sample[keys.select(pl.arg_sort_by(keys.columns, maintain_order=True)).to_numpy()[:, 0]]


def coordinates(
    spec: SelectSpec, table: pl.DataFrame, key: str
) -> tuple[pl.Series, pl.Series, str]:
    """x, y and their CRS."""
    if (given := spec.coordinates) is not None:
        return column_named(table, given.x), column_named(table, given.y), given.crs
    if any(column.name not in table for column in GEOMETRY):
        problem = "the points have no coordinates: this is not a GeoParquet file"
        fix = "name them in the spec: `coordinates: {x: lon, y: lat, crs: EPSG:4326}`"
        raise Refusal(problem, fix if key == "points" else "give it columns x and y", table=key)
    x, y, crs = (table[column.name] for column in GEOMETRY)
    if crs.has_nulls() or crs.n_unique() > 1:
        problem = "the geometry has no crs" if crs.has_nulls() else "the shards differ in their crs"
        raise Refusal(problem, f"save the points with one crs: {CRS_FIX}", table=key)
    return x, y, crs[0] if len(crs) else "planar"


def _candidate(spec: SelectSpec, points: pl.DataFrame, name: str) -> pl.Series:
    if folded(name) in map(folded, spec.categorical):
        return labels_in(points, name)
    values = column_named(points, name)
    if not is_text(values.dtype):
        return values.cast(pl.Float64)
    if (stray := stray_words(values)).any():
        rule = f"column {name} mixes numbers and text: each cell must be a number"
        fix = "correct those cells, list the word in `read.missing`, or the column in `categorical`"
        raise bad_cells(values, stray, rule, fix, "points")
    return values


def _complete_rows(columns: list[pl.Series], warnings: Warnings) -> Ints:
    lacking = {column.name: _lacks_value(column) for column in columns}
    dropped = np.any(list(lacking.values()), axis=0)
    counts = listed((f"{name} {rows.sum():,}" for name, rows in lacking.items() if rows.any()), 20)
    if dropped.all():
        problem = (
            f"no row is complete (missing values: {counts})" if counts else "there are no rows"
        )
        raise Refusal(problem, "fill them in, or remove those candidates", table="points")
    if counts:
        message = (
            f"dropped {dropped.sum():,} of {len(dropped):,} rows with missing values: {counts}"
        )
        warnings.add("rows_dropped", message)
    return np.flatnonzero(~dropped)


def _lacks_value(column: pl.Series) -> Flags:
    lacking = column.is_null() if is_text(column.dtype) else ~column.is_finite()
    return lacking.fill_null(True).to_numpy()


def _check_size(sample: Sample) -> None:
    widths, rows = [len(names) if names else 1 for names in sample.levels], len(sample)
    widest = sample.names[np.argmax(widths)]
    fix = f"use fewer candidates or levels; {widest} has {max(widths):,}"
    check_limit(sum(widths), MOST_COLUMNS, "numeric candidates and levels", fix, key="candidates")
    check_limit(sum(widths) * rows, MOST_CELLS, "rows times columns", fix, key="candidates")
