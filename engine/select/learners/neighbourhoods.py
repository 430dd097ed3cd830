"""Weighted means of the training rows around each test point.

Weights are made for a tile of nearby test points against the training rows within their reach,
used in one matrix product, and dropped. Memory then grows only with the rows. Rows that share
their coordinates are one *site*, so that time does not grow with their square.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.numerics.slices import batches
from heldout.engine.select.data.distances import first_at_each_site, middle, squared_distances
from heldout.schemas.select.spec import Gwr

TILE = 128  # sites
WEIGHTS_AT_ONCE = 40_000
LEAST_WEIGHT = 1e-12
# In squared bandwidths beyond the nearest row: there a Gaussian weight is 1e-22 of the nearest's.
GAUSSIAN_REACH = 100.0
WIDEST = 1e150  # every weight is 1 long before this, and its square does not overflow


@dataclass(frozen=True)
class Tile:
    sites: Floats  # their places
    site_of: Ints  # of each test row
    squared_widths: Floats  # (bandwidths, sites)
    radii: Floats  # (bandwidths,): no row farther from the tile's centre has any weight


def tiled(places: Floats, rows: Ints) -> Iterator[Ints]:
    """The rows in groups of a few sites that lie close together."""
    own = places[rows]
    if np.count_nonzero(first_at_each_site(own)) <= TILE:
        yield from [rows] if len(rows) else []
        return
    order = np.argsort(own[:, np.ptp(own, axis=0).argmax()], kind="stable")
    for half in np.array_split(rows[order], 2):
        yield from tiled(places, half)


class Neighbourhoods:
    def __init__(self, settings: Gwr, bandwidths: list[float], training: Floats) -> None:
        self.settings, self.bandwidths = settings, np.minimum(bandwidths, WIDEST)
        self.starts = np.flatnonzero(first_at_each_site(training))
        self.sites = np.asfortranarray(training[self.starts])
        self.counts = np.diff(self.starts, append=len(training))
        neighbours = np.minimum(self.bandwidths, len(training)).astype(int)
        self.ranks = neighbours - 1 if settings.adaptive else np.zeros(1, int)
        # More rows than this at one site cannot move any bandwidth.
        self.repeats = np.minimum(self.counts, self.ranks[-1] + 1)
        self.are_shared = len(self.starts) < len(training)

    def by_site(self, values: Floats) -> Floats:
        """The sums of the training rows' values, and last their count."""
        sums = np.add.reduceat(values, self.starts) if self.are_shared else values
        return np.column_stack([sums, self.counts])

    def _by_row(self, distances: Floats, sites: Ints | slice) -> Floats:
        return np.repeat(distances, self.repeats[sites], axis=-1) if self.are_shared else distances

    def tile(self, places: Floats) -> Tile:
        first, last = first_at_each_site(places), self.ranks[-1]
        sites, centre = places[first], middle(places)
        own, others = (np.sqrt(squared_distances(centre, each)[0]) for each in (sites, self.sites))
        nearest = np.argpartition(others, min(last, len(others) - 1))[: last + 1]
        farthest = np.partition(self._by_row(others[nearest], nearest), last)[last]
        # By the triangle inequality, every point's neighbours lie within this of the centre.
        near = np.flatnonzero(others <= (farthest + 2 * own.max()) * (1 + 1e-9))
        squared = self._by_row(squared_distances(sites, self.sites[near]), near)
        squared.partition(last, axis=1)
        if len(self.ranks) > 1:
            squared[:, :last].sort(axis=1)
        if self.settings.adaptive:
            widths = squared[:, self.ranks].T
        else:
            widths = np.repeat(self.bandwidths[:, None] ** 2, len(sites), axis=1)
        gaussian = self.settings.kernel == "gaussian"
        reach = squared.min(axis=1) + GAUSSIAN_REACH * widths if gaussian else widths
        radii = (own + np.sqrt(reach)).max(axis=1) * (1 + 1e-9)
        return Tile(sites, first.cumsum() - 1, widths, radii)

    def _weights(self, squared: Floats, squared_widths: Floats) -> Floats:
        """From squared distances, (test sites, training sites)."""
        # At a width of 0, only coincident rows have weight.
        with np.errstate(over="ignore"):
            u2 = squared / np.maximum(squared_widths, 1e-300)[:, None]
        if self.settings.kernel == "gaussian":
            u2 *= -0.5
            return np.exp(np.maximum(u2, -600, out=u2), out=u2)  # subnormal numbers are slow
        inside = np.maximum(np.subtract(1, u2, out=u2), 0, out=u2)
        return np.square(inside, out=u2)

    def site_means(self, sums: Floats, tile: Tile) -> Floats:
        """From `by_site`: (bandwidths, the tile's sites, columns); NaN where there is no weight."""
        from_centre = squared_distances(middle(tile.sites), self.sites)[0]
        near = np.flatnonzero(from_centre <= tile.radii.max() ** 2)
        # Nearer rings first, so that each bandwidth takes the sites up to some point.
        ring = np.searchsorted(tile.radii**2, from_centre[near]).astype(np.uint8)
        ends = np.cumsum(np.bincount(ring, minlength=len(tile.radii)))
        near = near[np.argsort(ring, kind="stable")]
        weighted = np.zeros((*tile.squared_widths.shape, sums.shape[1]))
        for some in batches(len(near), WEIGHTS_AT_ONCE // len(tile.sites)):
            squared, own = squared_distances(tile.sites, self.sites[near[some]]), sums[near[some]]
            for index in np.flatnonzero(ends > some.start):
                used, widths = slice(ends[index] - some.start), tile.squared_widths[index]
                weighted[index] += self._weights(squared[:, used], widths) @ own[used]
        total = weighted[..., -1:]
        return weighted[..., :-1] / np.where(total >= LEAST_WEIGHT, total, np.nan)

    def reaches(self, places: Floats) -> bool:
        """Whether any of these has weight at some bandwidth. The first tile often does."""
        sums = np.column_stack([self.counts, self.counts]).astype(float)
        tiles = (self.tile(places[own]) for own in tiled(places, np.arange(len(places))))
        return any(np.isfinite(self.site_means(sums, tile)).any() for tile in tiles)
