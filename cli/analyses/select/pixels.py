"""A map's cells gathered into a bounded number of pixels, a batch of cells at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from heldout.engine.numerics.arrays import Floats, Ints

MOST_PIXELS = 500  # along a side
MOST_LINES = 50_000  # of a lattice, along a side
LEAST_FILL = 0.02  # of a lattice; scattered points in whole metres also lie on one
BATCH = 1 << 18


@dataclass(frozen=True)
class Side:
    """The pixels along one axis."""

    start: float
    step: float
    count: int

    @property
    def ends(self) -> tuple[float, float]:
        return self.start, self.start + self.step * self.count

    def index(self, values: Floats) -> Ints:
        return ((values - self.start) / self.step).astype(np.intp).clip(0, self.count - 1)


@dataclass(frozen=True)
class Pixels:
    """Arrays are (y, x), from the lowest of each, and NaN where a pixel has no such cell."""

    x: Side
    y: Side
    predicted: Floats  # the mean of its applicable cells, if at least half are
    dissimilarity: Floats
    is_pooled: bool  # some pixel holds several cells

    @classmethod
    def of(cls, parquet: bytes) -> Pixels:
        """From the table `predictions`."""
        x, y = _sides(parquet)
        totals = np.zeros((4, x.count * y.count))
        for *place, distance, predicted, applicable in _cells(parquet, "predicted", "applicable"):
            pixel = y.index(place[1]) * x.count + x.index(place[0])
            terms = None, applicable, np.where(applicable, predicted, 0), distance
            totals += [np.bincount(pixel, term, totals.shape[1]) for term in terms]
        cells, inside, predicted, distance = totals.reshape(4, y.count, x.count)
        with np.errstate(invalid="ignore"):
            predicted = np.where(2 * inside >= cells, predicted / inside, np.nan)
            return cls(x, y, predicted, distance / cells, bool(cells.max() > 1))


def _cells(parquet: bytes, *more: str) -> Iterator[list[Floats]]:
    """The x, y, dissimilarity and further columns of the cells that have every variable."""
    names = ["x", "y", "dissimilarity", *more]
    file = pq.ParquetFile(pa.BufferReader(parquet))
    for batch in file.iter_batches(BATCH, columns=names, use_threads=False):
        known = batch.filter(batch["dissimilarity"].is_valid())
        if len(known):
            yield [known[name].cast(pa.float64()).to_numpy(zero_copy_only=False) for name in names]


def _sides(parquet: bytes) -> list[Side]:
    """Whole cells to a pixel, if they lie on a lattice. Otherwise about two to a square pixel."""
    lines, cells = [np.zeros(0), np.zeros(0)], 0
    for *place, _ in _cells(parquet):
        cells += len(place[0])
        lines = [np.union1d(seen, new) for seen, new in zip(lines, place)]
        # Past the limit, it is enough to know that there are too many, and the last.
        lines = [np.append(each[:-1][:MOST_LINES], each[-1]) for each in lines]
    spans, counts = [float(np.ptp(each)) for each in lines], list(map(_lattice_lines, lines))
    if 0 < math.prod(counts) * LEAST_FILL <= cells:
        steps = [span / max(count - 1, 1) for span, count in zip(spans, counts)]
        steps = [step or max(steps) or 1.0 for step in steps]
    else:
        spacing = math.sqrt(2 * math.prod(spans) / cells)
        steps = [max(spacing, max(spans) / min(cells, MOST_PIXELS - 1))] * 2
        counts = [math.floor(span / steps[0] + 1.5) for span in spans]
    # Alike on both axes, so that a narrow map's pixels keep the shape of its cells.
    pooled = math.ceil(max(counts) / MOST_PIXELS)
    return [
        Side(each[0] - step / 2, step * pooled, math.ceil(count / pooled))
        for each, step, count in zip(lines, steps, counts)
    ]


def _lattice_lines(values: Floats) -> int:
    """How many evenly spaced lines span these sorted values, allowing for rounding; or 0."""
    if len(values) == 1:
        return 1
    gaps = np.diff(values) / np.diff(values).min()
    is_even = len(values) <= MOST_LINES and np.abs(gaps - gaps.round()).max() < 0.2
    return int(gaps.round().sum()) + 1 if is_even else 0
