"""The complete rows of `points`, sorted by their values so that row order means nothing."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.select.data.projection import CRS_FIX, to_metres
from heldout.schemas.cells import stray_words, to_number, to_text
from heldout.schemas.labels import as_labels, coded, is_text
from heldout.schemas.refusal import Refusal, check_limit, listed
from heldout.schemas.result import Warnings
from heldout.schemas.select.spec import SelectSpec
from heldout.schemas.table import GEOMETRY, bad_cells, check_magnitude, column_named, folded

MOST_COLUMNS = 2_000
MOST_CELLS = 200_000_000


@dataclass(frozen=True)
class Sample:
    rows: Ints  # in the table
    xy: Floats  # (n, 2), in metres
    response: Floats
    values: Floats  # (n, candidates); for a category, its level's index in `levels`
    names: list[str]
    levels: list[list[str] | None]  # None for a numeric candidate

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Ints | Flags) -> Sample:
        arrays = {name: getattr(self, name)[which] for name in ("rows", "xy", "response", "values")}
        return replace(self, **arrays)

    @property
    def widths(self) -> list[int]:
        """How many `columns` each candidate has, when all rows are known."""
        pairs = zip(self.values.T, self.levels)
        return [1 if levels is None else len(np.unique(own)) - 1 for own, levels in pairs]

    def columns(self, candidate: int, known: Ints) -> Floats:
        """Its values, or an indicator for each level in the `known` rows but their first."""
        values = self.values[:, [candidate]]
        if self.levels[candidate] is None:
            return values
        return np.asarray(values == np.unique(values[known])[1:], np.float64)


def labels_in(points: pl.DataFrame, name: str) -> pl.Series:
    """A column as labels, though another of its roles had it read as numbers."""
    values = column_named(points, name)
    return values if is_text(values.dtype) else as_labels(to_text(values))


def build_sample(spec: SelectSpec, points: pl.DataFrame, warnings: Warnings) -> Sample:
    x, y, crs = _coordinates(spec, points)
    response = _response(spec, points)
    candidates = [_candidate(spec, points, name) for name in spec.candidates]
    rows = _complete_rows([x, y, response, *candidates], warnings)
    for column in (x, y, response, *candidates):
        if not is_text(column.dtype):
            check_magnitude(column, "points")
    if response.gather(rows).n_unique() == 1:
        problem = f"the response, {spec.response}, is constant"
        raise Refusal(problem, "name a column that varies", table="points")
    levels: list[list[str] | None] = []
    values = np.empty((len(rows), len(candidates)))
    for index, candidate in enumerate(column.gather(rows) for column in candidates):
        if is_text(candidate.dtype):
            names, values[:, index] = coded(candidate)
            levels.append(names)
        else:
            values[:, index] = candidate
            levels.append(None)
    _check_size(spec, levels, len(rows))
    if constant := [name for name, v in zip(spec.candidates, values.T) if v.min() == v.max()]:
        warnings.add("constant_candidate", f"constant, so never selected: {listed(constant)}")
    xy = to_metres(np.column_stack([x, y])[rows], crs, rows, warnings)
    sample = Sample(rows, xy, response.to_numpy()[rows], values, spec.candidates, levels)
    keys = pl.DataFrame(np.column_stack([xy, sample.response, values]))
    return sample[keys.select(pl.arg_sort_by(keys.columns, maintain_order=True)).to_numpy()[:, 0]]


def _coordinates(spec: SelectSpec, points: pl.DataFrame) -> tuple[pl.Series, pl.Series, str]:
    if (given := spec.coordinates) is not None:
        return column_named(points, given.x), column_named(points, given.y), given.crs
    if any(column.name not in points for column in GEOMETRY):
        problem = "the points have no coordinates: this is not a GeoParquet file"
        fix = "name them in the spec: `coordinates: {x: lon, y: lat, crs: EPSG:4326}`"
        raise Refusal(problem, fix, table="points")
    x, y, crs = (points[column.name] for column in GEOMETRY)
    if crs.has_nulls() or crs.n_unique() > 1:
        problem = "the geometry has no crs" if crs.has_nulls() else "the shards differ in their crs"
        raise Refusal(problem, f"save the points with one crs: {CRS_FIX}", table="points")
    return x, y, crs[0] if len(crs) else "planar"


def _response(spec: SelectSpec, points: pl.DataFrame) -> pl.Series:
    values = column_named(points, spec.response)
    if is_text(values.dtype):
        wrong = values.is_not_null() & to_number(values.cast(pl.String)).is_null()
        fix = "name a numeric column, correct those cells, or list the word in `read.missing`"
        raise bad_cells(
            values, wrong, f"the response, {values.name}, must be numeric", fix, "points"
        )
    return values.cast(pl.Float64)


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


def _check_size(spec: SelectSpec, levels: list[list[str] | None], rows: int) -> None:
    widths = [len(names) if names else 1 for names in levels]
    widest = spec.candidates[np.argmax(widths)]
    fix = f"use fewer candidates or levels; {widest} has {max(widths):,}"
    check_limit(sum(widths), MOST_COLUMNS, "numeric candidates and levels", fix, key="candidates")
    check_limit(sum(widths) * rows, MOST_CELLS, "rows times columns", fix, key="candidates")
