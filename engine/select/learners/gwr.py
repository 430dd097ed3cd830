"""Geographically weighted regression: least squares in which each test point is its own site."""

from contextlib import suppress

import numpy as np

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.numerics.gram import ALIASED, least_squares, pair_products
from heldout.engine.select.data.distances import first_at_each_site
from heldout.engine.select.data.sample import Sample
from heldout.engine.select.learners.design import Design
from heldout.engine.select.learners.interface import Predictor, TrainingData
from heldout.engine.select.learners.least_squares import LeastSquares, StepwiseCholesky
from heldout.engine.select.learners.neighbourhoods import TILE, Neighbourhoods, Tile, tiled
from heldout.schemas.result import Failure
from heldout.schemas.select.spec import Gwr

MOST_PRODUCTS = 100_000_000  # rows times pairs of columns


def stepwise_gwr(settings: Gwr, bandwidths: list[float], problem: TrainingData) -> LeastSquares:
    design, place, folds = Design(problem.sample), problem.sample.place, problem.folds
    z, y, width = design.columns, design.response[:, None], design.columns.shape[1]
    around = [Neighbourhoods(settings, bandwidths, place[fold.train]) for fold in folds]
    groups = [(k, own) for k, fold in enumerate(folds) for own in tiled(place, fold.test)]
    tiles = list(problem.workers.map("Finding neighbours", _tile, (around, place), groups))
    # The test rows of a fold that share their coordinates share one fit.
    first = np.concatenate([first_at_each_site(place[fold.test]) for fold in folds])
    sites, site_of = int(first.sum()), np.zeros(len(z), np.intp)
    site_of[problem.tested] = first.cumsum() - 1
    by_bandwidth = site_of[problem.tested] + sites * np.arange(len(bandwidths))[:, None]
    site = slice(None) if first.all() else by_bandwidth.ravel()

    def local_means(values: Floats) -> Floats:
        """(bandwidths × test sites, columns of `values`); NaN where there is no weight."""
        shared = around, [each.by_site(values[fold.train]) for each, fold in zip(around, folds)]
        means = np.empty((len(bandwidths), sites, values.shape[1]))
        found = problem.workers.map("Weighting", _means, shared, tiles)
        for (_, rows), own in zip(groups, found, strict=True):
            means[:, site_of[rows]] = own
        return means.reshape(-1, values.shape[1])

    opening = local_means(np.hstack([z, z * z, z * y, y]))
    mean, squares, products, mean_response = np.split(opening, width * np.arange(1, 4), axis=1)
    mean = mean.copy()  # which frees the rest
    offset = z[problem.tested] - mean[site].reshape(len(bandwidths), len(problem.tested), width)
    offset[:, design.by_column(np.vstack(problem.unseen))] = 0.0  # which is the local mean effect
    fit = StepwiseCholesky(
        covariance_with=lambda j: local_means(z * z[:, [j]]) - mean * mean[:, [j]],
        variance=squares - mean**2,
        with_response=products - mean * mean_response,
        offset=offset.reshape(len(bandwidths) * len(problem.tested), width),
        prediction=mean_response[site, 0].copy(),
        site=site,
    )
    return LeastSquares(design, fit, mean, len(bandwidths))


def _tile(shared: tuple[list[Neighbourhoods], Floats], group: tuple[int, Ints]) -> tuple[int, Tile]:
    around, place = shared
    fold, rows = group
    return fold, around[fold].tile(place[rows])


def _means(shared: tuple[list[Neighbourhoods], list[Floats]], task: tuple[int, Tile]) -> Floats:
    around, sums = shared
    fold, tile = task
    return around[fold].site_means(sums[fold], tile)[:, tile.site_of]


def fit_gwr(
    settings: Gwr, bandwidths: list[float], sample: Sample, train: Ints, seed: int
) -> Predictor:
    design, training = Design(sample), sample[train]
    values = np.column_stack([design.columns[train], design.response[train]])
    width = values.shape[1]
    first, second = np.triu_indices(width)
    if max(len(train), len(bandwidths) * TILE) * len(first) > MOST_PRODUCTS:
        raise Failure("too_large", f"{width - 1:,} columns are too many for one local fit")
    around = Neighbourhoods(settings, bandwidths, training.place)
    widened = np.pad(values, ((0, 0), (0, len(first))), "empty")
    pair_products(values.T, widened[:, width:].T)
    sums = around.by_site(widened)
    pair = np.empty((width, width), np.intp)  # where each product is
    pair[first, second] = pair[second, first] = width + np.arange(len(first))

    def predict(rows: Sample) -> Floats:
        columns, unseen = design.describe(rows, training)
        predicted = np.empty((len(bandwidths), len(rows)))
        for own in tiled(rows.place, np.arange(len(rows))):
            tile = around.tile(rows.place[own])
            for index, moments in enumerate(around.site_means(sums, tile)):
                mean, covariance = moments[:, :width], moments.take(pair, axis=1)
                covariance -= mean[:, :, None] * mean[:, None]
                slopes = _local_slopes(covariance[:, :-1, :-1], covariance[:, -1, :-1])
                mean, slopes = mean[tile.site_of], slopes[tile.site_of]
                offset = np.where(unseen[own], 0.0, columns[own] - mean[:, :-1])
                predicted[index, own] = mean[:, -1] + np.vecdot(offset, slopes)
        return predicted + design.centre

    return predict


def _local_slopes(covariance: Floats, with_response: Floats) -> Floats:
    """LAPACK is the faster, where no site has a column that is nearly aliased."""
    with suppress(np.linalg.LinAlgError):
        if (np.linalg.cholesky(covariance).diagonal(axis1=1, axis2=2) ** 2 > 100 * ALIASED).all():
            return np.linalg.solve(covariance, with_response[..., None])[..., 0]
    return least_squares(covariance, with_response)
