"""Grids and rasters over a survey, and ways to run `map` on them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from support import read_artifact, run, write_job

from .surveys import SPEC, survey


@dataclass(frozen=True)
class Mapper:
    """A selection in a folder, which may then be mapped many times."""

    folder: Path
    options: tuple = ()

    @classmethod
    def of(cls, folder, points, *options, **spec):
        _write(folder, {k: v for k, v in (SPEC | spec).items() if v is not None}, "points", points)
        run("select", "spec.yaml", "-o", "selection", *options, cwd=folder).ok()
        return cls(folder, options)

    @property
    def selection(self):
        return read_artifact(self.folder / "selection")

    def run(self, grid, *options, **spec):
        _write(self.folder, {"selection": "selection"} | spec, "grid", grid)
        return run("map", "spec.yaml", "-o", "map", *self.options, *options, cwd=self.folder)

    def map(self, grid, *options, **spec):
        done = self.run(grid, *options, **spec).ok()
        return read_artifact(self.folder / "map", done)


def _write(folder, spec, key, source):
    """`source` is a table, CSV text, or a path."""
    if isinstance(source, Path):
        write_job(folder, spec | {key: str(source)})
    else:
        write_job(folder, spec, **{key: source})


def cells(n=60):
    """Some lie beyond the sampled values of a, and one has a soil that no survey has."""
    grid = survey(99, n).drop("z", "zone")
    return grid.with_columns(pl.col("a") * 2, grid["soil"].scatter(3, "chalk"))


def centres(transform, width, height):
    column, row = np.meshgrid(np.arange(width) + 0.5, np.arange(height) + 0.5)
    return np.array(transform @ (column.ravel(), row.ravel()))
