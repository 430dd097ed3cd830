"""Geographically weighted regression: least squares in which each test point is its own site.

Weights are made for a tile of nearby test points against the training rows within their reach,
used in one matrix product, and dropped. Memory then grows only with the rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.numerics.slices import batches
from heldout.engine.select.data.distances import squared_distances
from heldout.engine.select.learners.interface import Fold, TrainingData
from heldout.engine.select.learners.least_squares import Design, LeastSquares, StepwiseCholesky
from heldout.schemas.select.spec import Gwr

TILE = 128
WEIGHTS_AT_ONCE = 40_000
LEAST_WEIGHT = 1e-12
# In squared bandwidths beyond the nearest row: there a Gaussian weight is 1e-22 of the nearest's.
GAUSSIAN_REACH = 100.0
WIDEST = 1e150  # every weight is 1 long before this, and its square does not overflow


@dataclass(frozen=True)
class Tile:
    positions: Ints  # among the tested rows
    xy: Floats
    fold: int
    squared_widths: Floats  # (bandwidths, points)
    radii: Floats  # (bandwidths,): no row farther from the tile's centre has any weight


def any_weighted(xy: Floats, folds: list[Fold], settings: Gwr, bandwidths: list[float]) -> bool:
    """Whether some test row has training rows within every bandwidth. The first tile often does."""
    weights, ones = Weights(xy, folds, settings, bandwidths), np.ones((len(xy), 2))
    means = (_means((weights, ones), weights.tile(group)) for group in weights.groups())
    return any(np.isfinite(each).all(axis=0).any() for each in means)


def gwr(problem: TrainingData, settings: Gwr, bandwidths: list[float]) -> LeastSquares:
    design, tested = Design.of(problem.sample, problem.known), problem.tested
    z, y, width = design.columns, design.response[:, None], design.columns.shape[1]
    weights, workers = (
        Weights(problem.sample.xy, problem.folds, settings, bandwidths),
        problem.workers,
    )
    tiles = list(workers.map("Finding neighbours", Weights.tile, weights, weights.groups()))

    def local_means(values: Floats) -> Floats:
        """(bandwidths × tested rows, columns of `values`); NaN where there is no weight."""
        shared = weights, np.column_stack([values, np.ones(len(values))])
        means = np.empty((len(bandwidths), len(tested), values.shape[1]))
        for tile, own in zip(tiles, workers.map("Weighting", _means, shared, tiles), strict=True):
            means[:, tile.positions] = own
        return means.reshape(len(bandwidths) * len(tested), -1)

    opening = local_means(np.hstack([z, z * z, z * y, y]))
    mean, squares, products, mean_response = np.split(opening, width * np.arange(1, 4), axis=1)
    mean = mean.copy()  # which frees the rest
    fit = StepwiseCholesky(
        covariance_with=lambda j: local_means(z * z[:, [j]]) - mean * mean[:, [j]],
        variance=squares - mean**2,
        with_response=products - mean * mean_response,
        offset=np.tile(z[tested], (len(bandwidths), 1)) - mean,
        prediction=mean_response[:, 0].copy(),
        site=slice(None),
    )
    return LeastSquares(design, fit, mean, len(bandwidths))


class Weights:
    def __init__(
        self, xy: Floats, folds: list[Fold], settings: Gwr, bandwidths: list[float]
    ) -> None:
        self.settings, self.bandwidths = settings, np.minimum(bandwidths, WIDEST)
        self.folds, self.xy = folds, xy
        self.tested_xy = xy[np.concatenate([fold.test for fold in folds])]
        self.train_xy = [np.asfortranarray(self.xy[fold.train]) for fold in self.folds]

    def groups(self) -> list[tuple[int, Ints]]:
        ends = np.cumsum([len(fold.test) for fold in self.folds])
        by_fold = np.split(np.arange(ends[-1]), ends[:-1])
        return [(k, own) for k, rows in enumerate(by_fold) for own in self._halved(rows)]

    def _halved(self, positions: Ints) -> Iterator[Ints]:
        if len(positions) <= TILE:
            yield positions
            return
        xy = self.tested_xy[positions]
        order = np.argsort(xy[:, np.ptp(xy, axis=0).argmax()], kind="stable")
        for half in np.array_split(positions[order], 2):
            yield from self._halved(half)

    def tile(self, group: tuple[int, Ints]) -> Tile:
        fold, positions = group
        xy, train = self.tested_xy[positions], self.train_xy[fold]
        own, others = np.sqrt(_from_centre(xy, xy)), np.sqrt(_from_centre(xy, train))
        adaptive = self.settings.adaptive
        neighbours = np.minimum(self.bandwidths, len(train)).astype(int)
        ranks = neighbours - 1 if adaptive else np.zeros(1, int)
        # By the triangle inequality, every point's neighbours lie within this of the centre.
        bound = (np.partition(others, ranks[-1])[ranks[-1]] + 2 * own.max()) * (1 + 1e-9)
        squared = np.sort(squared_distances(xy, train[others <= bound]), axis=1)
        if adaptive:
            widths = squared[:, ranks].T
        else:
            widths = np.repeat(self.bandwidths[:, None] ** 2, len(xy), axis=1)
        gaussian = self.settings.kernel == "gaussian"
        reach = squared[:, 0] + GAUSSIAN_REACH * widths if gaussian else widths
        return Tile(positions, xy, fold, widths, (own + np.sqrt(reach)).max(axis=1) * (1 + 1e-9))

    def of(self, squared: Floats, squared_widths: Floats) -> Floats:
        """From squared distances, (points, rows)."""
        # At a width of 0, only coincident rows have weight.
        with np.errstate(over="ignore"):
            u2 = squared / np.maximum(squared_widths, 1e-300)[:, None]
        if self.settings.kernel == "gaussian":
            u2 *= -0.5
            return np.exp(np.maximum(u2, -600, out=u2), out=u2)  # subnormal numbers are slow
        inside = np.maximum(np.subtract(1, u2, out=u2), 0, out=u2)
        return np.square(inside, out=u2)


def _from_centre(tile: Floats, points: Floats) -> Floats:
    centre = (tile.min(axis=0) + tile.max(axis=0)) / 2
    squared: Floats = squared_distances(centre[None], points)[0]
    return squared


def _means(shared: tuple[Weights, Floats], tile: Tile) -> Floats:
    """(bandwidths, points, columns). The last column of the values is ones."""
    weights, values = shared
    from_centre = _from_centre(tile.xy, weights.train_xy[tile.fold])
    near = np.flatnonzero(from_centre <= tile.radii.max() ** 2)
    # Nearer rings first, so that each bandwidth takes the rows up to some point.
    ring = np.searchsorted(tile.radii**2, from_centre[near]).astype(np.uint8)
    ends = np.cumsum(np.bincount(ring, minlength=len(tile.radii)))
    rows = weights.folds[tile.fold].train[near[np.argsort(ring, kind="stable")]]
    sums = np.zeros((*tile.squared_widths.shape, values.shape[1]))
    for some in batches(len(rows), WEIGHTS_AT_ONCE // len(tile.xy)):
        squared, own = squared_distances(tile.xy, weights.xy[rows[some]]), values[rows[some]]
        for index in np.flatnonzero(ends > some.start):
            used = slice(ends[index] - some.start)
            sums[index] += weights.of(squared[:, used], tile.squared_widths[index]) @ own[used]
    total = sums[..., -1:]
    return sums[..., :-1] / np.where(total >= LEAST_WEIGHT, total, np.nan)
