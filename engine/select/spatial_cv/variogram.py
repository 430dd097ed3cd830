"""How far the residuals' spatial correlation reaches."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from heldout.engine.numerics.arrays import Floats
from heldout.engine.numerics.slices import batches, evenly
from heldout.engine.select.data.distances import on_sphere, squared_distances
from heldout.engine.select.data.sample import Sample
from heldout.engine.select.learners.linear import residuals

BINS = 15
MOST_ROWS = 2_000


@dataclass(frozen=True)
class Variogram:
    table: pl.DataFrame
    range: float | None


def estimate_variogram(sample: Sample) -> Variogram:
    errors, xy, n = residuals(sample), sample.xy, len(sample)
    usable = n >= 30 and errors.var() > 1e-10 * sample.response.var()
    cutoff = float(np.sqrt((np.ptp(xy, axis=0) ** 2).sum())) / 2  # rounded as the distances are
    kept = evenly(n, MOST_ROWS)
    sums = _bin_sums(sample.place[kept], errors[kept], cutoff or 1.0)
    occupied = np.flatnonzero(sums[0])
    pairs = sums[0, occupied]
    distance, semivariance = sums[1, occupied] / pairs, sums[2, occupied] / pairs / 2
    fitted, reach = np.full(len(pairs), np.nan), None
    if usable and len(pairs) >= 4:
        fitted, sill, reach = _exponential(distance, semivariance, pairs / distance**2, cutoff)
        if reach > cutoff or fitted[-1] - fitted[0] < 0.1 * sill:
            reach = None
    columns = {"bin": occupied + 1, "n_pairs": pairs.astype(np.int64), "distance": distance}
    table = pl.DataFrame(columns | {"semivariance": semivariance, "fitted": fitted})
    return Variogram(table, reach)


def _bin_sums(places: Floats, errors: Floats, cutoff: float) -> Floats:
    """Pairs, distances and squared differences, (3, bins). Points come in order of x."""
    sums = np.zeros((3, BINS))
    for some in batches(len(places), 32):
        end = np.searchsorted(places[:, 0], places[some.stop - 1, 0] + 1.01 * cutoff)
        later = slice(some.start, None if on_sphere(places) else end)
        distance = np.sqrt(squared_distances(places[some], places[later]))
        own = distance[:, : len(distance)]
        own[np.tri(len(distance), dtype=bool)] = 0  # each pair once
        near = (distance > 0) & (distance <= cutoff)
        distance, difference = distance[near], (errors[some, None] - errors[later])[near]
        which = np.ceil(BINS * distance / cutoff).clip(1, BINS).astype(np.intp) - 1
        sums += [np.bincount(which, weights, BINS) for weights in (None, distance, difference**2)]
    return sums


@np.errstate(divide="ignore", invalid="ignore")
def _exponential(
    distance: Floats, semivariance: Floats, weights: Floats, cutoff: float
) -> tuple[Floats, float, float]:
    """The curve, sill and range r of the best c0 + c1·(1 − exp(−3d/r)), with c0, c1 ≥ 0."""
    ranges = np.geomspace(cutoff / 50, 2 * cutoff, 200)
    shape = -np.expm1(-3 * distance / ranges[:, None])
    weights = weights / weights.sum()
    level, centred = semivariance @ weights, shape - (shape @ weights)[:, None]
    slope = (centred * (semivariance - level)) @ weights / (centred**2 @ weights)
    through_origin = (shape * semivariance) @ weights / (shape**2 @ weights)
    # The optimum is the unconstrained one, or has c0 = 0, or has c1 = 0: (3, ranges).
    zero = np.zeros(len(ranges))
    nugget = np.array([level - slope * (shape @ weights), zero, zero + level])
    rise = np.array([slope, through_origin, zero])
    curves = nugget[..., None] + rise[..., None] * shape
    error = np.where((nugget >= 0) & (rise >= 0), (curves - semivariance) ** 2 @ weights, np.inf)
    at, form = divmod(int(error.T.argmin()), 3)
    return curves[form, at], nugget[form, at] + rise[form, at], float(ranges[at])
