"""The places where predictions are wanted: the cells of a raster, or the rows of a table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import polars as pl

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.numerics.slices import batches, evenly
from heldout.engine.select.data.projection import check_latitudes, could_be_degrees, is_planar
from heldout.engine.select.data.sample import Sample, coordinates
from heldout.schemas.cell_checks import LARGEST_VALUE
from heldout.schemas.cells import spelt_as
from heldout.schemas.inputs import Inputs, Raster
from heldout.schemas.labels import distinct
from heldout.schemas.no_data_codes import code_among
from heldout.schemas.refusal import SHOWN, Refusal, check_limit, did_you_mean, listed
from heldout.schemas.select.spec import SelectSpec
from heldout.schemas.table import column_named, folded

MOST_CELLS = 200_000_000
WINDOW = 1 << 17  # cells
DOMAIN_POINTS = 2_000


class Cells(Protocol):
    @property
    def crs(self) -> str: ...

    def windows(self) -> list[slice]:
        """Of cells, in order."""

    def positions(self, cells: Ints) -> Floats: ...

    def values(self, names: list[str], window: slice) -> list[pl.Series]: ...


@dataclass(frozen=True)
class RasterCells:
    raster: Raster
    key: str

    @property
    def crs(self) -> str:
        return self.raster.crs

    def windows(self) -> list[slice]:
        width = self.raster.width
        return batches(width * self.raster.height, max(1, WINDOW // width) * width)

    def positions(self, cells: Ints) -> Floats:
        """Their centres."""
        a, b, c, d, e, f = self.raster.transform
        row, column = np.add(np.divmod(cells, self.raster.width), 0.5)
        return np.column_stack([a * column + b * row + c, d * column + e * row + f])

    def bands(self, names: list[str]) -> list[int]:
        given = self.raster.bands
        known = list(map(folded, given))
        for name in names:
            if (count := known.count(folded(name))) != 1:
                problem = f"the raster has no band named {name}{did_you_mean(name, given)}"
                raise Refusal(
                    f"the raster has {count} bands named {name}" if count else problem,
                    "name each band as its variable: `names(r) <-` in terra, or `descriptions` "
                    "in rasterio",
                    key=self.key,
                    found=[f"its bands: {listed((each or '(unnamed)' for each in given), 60)}"],
                )
        return [known.index(folded(name)) for name in names]

    def values(self, names: list[str], window: slice) -> list[pl.Series]:
        rows = slice(window.start // self.raster.width, window.stop // self.raster.width)
        bands = list(self.raster.read(self.bands(names), rows)) if names else []
        for name, band in zip(names, bands):
            if (code := code_among(pl.Series(band))) is not None:
                problem = f"band {name} holds {code:g}, which looks like a code for no data"
                fix = f"declare it, as with `gdal_edit -a_nodata {code:.17g}`"
                raise Refusal(problem, fix, key=self.key)
        return [pl.Series(band) for band in bands]


@dataclass(frozen=True)
class TableCells:
    table: pl.DataFrame
    x: pl.Series
    y: pl.Series
    crs: str

    def windows(self) -> list[slice]:
        return batches(self.table.height, WINDOW)

    def positions(self, cells: Ints) -> Floats:
        return np.column_stack([axis.gather(cells).cast(pl.Float64) for axis in (self.x, self.y)])

    def values(self, names: list[str], window: slice) -> list[pl.Series]:
        return [column_named(self.table, name)[window] for name in names]


class Grid:
    """Its cells, described as the rows of `sample` are."""

    def __init__(self, spec: SelectSpec, inputs: Inputs, key: str, sample: Sample) -> None:
        self.sample, self.key, projection = sample, key, sample.projection
        # A coordinate that serves as a variable needs no band.
        given = spec.coordinates
        self.axes = {folded(given.x): 0, folded(given.y): 1} if given else {}
        self.stored = [name for name in sample.names if folded(name) not in self.axes]
        self.new_levels: dict[str, list[str]] = {}  # by variable, the first few of those read
        self.source: Cells
        if raster := inputs.rasters.get(key):
            self.source, self.cells = RasterCells(raster, key), raster.width * raster.height
            self.source.bands(self.stored)
        else:
            table = inputs.tables[key]
            if given is None and {"x", "y"} <= {*table.columns} and "geometry x" not in table:
                self.source = TableCells(table, table["x"], table["y"], projection.crs)
            else:
                self.source = TableCells(table, *coordinates(spec, table, key))
            self.cells = table.height
            if self.source.crs == projection.crs:
                _check_units(self.source.positions(np.arange(self.cells)), sample, key)
        check_limit(self.cells, MOST_CELLS, "cells", "crop it, or use larger cells", key=key)
        self.to_own_crs = projection.converter(self.source.crs, key)

    def windows(self) -> Iterator[tuple[slice, Sample]]:
        """Each one's cells, and those of them that are complete."""
        for window in self.source.windows():
            cells = np.arange(window.start, window.stop)
            given = self.to_own_crs(self.source.positions(cells))
            stored = dict(zip(self.stored, self.source.values(self.stored, window)))
            values = np.empty((len(cells), len(self.sample.names)), order="F")
            for name, levels, own in zip(self.sample.names, self.sample.levels, values.T):
                column = (
                    stored[name] if name in stored else pl.Series(given[:, self.axes[folded(name)]])
                )
                own[:] = column if levels is None else self._level_codes(name, column, levels)
            complete = np.isfinite(given).all(axis=1)
            complete &= (np.abs(values) <= LARGEST_VALUE).all(axis=1)
            kept = slice(None) if complete.all() else complete
            yield window, self._located(cells[kept], given[kept], values[kept])

    def _level_codes(self, name: str, column: pl.Series, levels: list[str]) -> Floats:
        """NaN where there is no value, and −1 for one that is not among the levels."""
        found, index = distinct(column.fill_nan(None) if column.dtype.is_float() else column)
        labels = spelt_as(found, pl.Series(levels))  # a band can hold 1, but not 01 or TRUE
        codes = labels.replace_strict(
            levels, range(len(levels)), default=-1, return_dtype=pl.Float64
        )
        new = {*self.new_levels.get(name, []), *labels.filter(codes < 0).sort().head(SHOWN)}
        self.new_levels[name] = sorted(new)[:SHOWN]
        return codes.gather(index).to_numpy()

    def _located(self, cells: Ints, given: Floats, values: Floats) -> Sample:
        xy, place = self.sample.projection.located(given)
        located = replace(self.sample, rows=cells, given=given, xy=xy, place=place)
        return replace(located, response=np.zeros(len(cells)), values=values)


def _check_units(given: Floats, sample: Sample, key: str) -> None:
    """A plain table has no CRS of its own, and is taken to have the points'."""
    projection = sample.projection
    if projection.centre and not projection.unproject:
        check_latitudes(given, projection.unit, projection.crs, np.arange(len(given)), key)
    elif not (is_planar(projection.crs) or could_be_degrees(sample.given)):
        known = given[np.isfinite(given).all(axis=1)]
        if len(known) and could_be_degrees(known):
            problem = "its coordinates look like degrees, but the points' crs is in lengths"
            raise Refusal(problem, "give them in the points' crs", table=key)


def domain_places(spec: SelectSpec, inputs: Inputs, sample: Sample) -> Floats | None:
    """Of at most 2,000 of the domain's points."""
    if spec.domain is None:
        return None
    is_raster = "domain" in inputs.rasters
    grid = Grid(spec, inputs, "domain", sample if is_raster else sample.only([]))
    complete = np.zeros(grid.cells, bool)
    for _, cells in grid.windows():
        complete[cells.rows] = True
    if not complete.any():
        problem = "no cell has every candidate" if is_raster else "no row has both coordinates"
        raise Refusal(problem, "give the places that are to be mapped", key="domain")
    chosen = np.flatnonzero(complete)[evenly(int(complete.sum()), DOMAIN_POINTS)]
    return sample.projection.located(grid.to_own_crs(grid.source.positions(chosen)))[1]
