"""The columns of the regression learners."""

from functools import cached_property

import numpy as np

from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.numerics.slices import consecutive_slices
from heldout.engine.select.data.sample import Sample


class Design:
    """Every variable's columns, at mean 0 and variance 1 over the sample's rows."""

    def __init__(self, sample: Sample) -> None:
        self.sample, raw = sample, sample.columns(sample)
        self.of_variable = consecutive_slices(sample.widths)
        # From one of its own values first, so that a constant becomes exactly 0.
        self.origin = raw[0].copy()
        raw -= self.origin
        # Then in units of its largest value, so that no square underflows.
        self.unit = np.abs(raw).max(axis=0)
        self.unit[self.unit == 0] = 1
        raw /= self.unit
        self.mean, self.spread = raw.mean(axis=0), raw.std(axis=0)
        self.spread[self.spread == 0] = np.inf
        self.columns: Floats = (raw - self.mean) / self.spread
        self.centre = float(sample.response.mean())
        self.response = sample.response - self.centre

    def scaled(self, raw: Floats | float) -> Floats:
        columns: Floats = ((raw - self.origin) / self.unit - self.mean) / self.spread
        return columns

    def by_column(self, by_variable: Flags) -> Flags:
        return np.repeat(by_variable, self.sample.widths, axis=1)

    def describe(self, rows: Sample, training: Sample) -> tuple[Floats, Flags]:
        """Their columns, and where those are of a level that `training` lacks."""
        return self.scaled(self.sample.columns(rows)), self.by_column(training.unseen(rows))

    def gram(self, rows: Ints | slice) -> Floats:
        """A'A for these rows of A = [1, columns, response]."""
        response = self.response[rows]
        augmented = np.column_stack([np.ones(len(response)), self.columns[rows], response])
        return augmented.T @ augmented

    @cached_property
    def covariance(self) -> Floats:
        return self.columns.T @ self.columns / len(self.columns)
