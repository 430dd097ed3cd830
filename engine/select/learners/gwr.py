"""Geographically weighted regression: least squares in which each test point is its own site."""

import numpy as np

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.numerics.gram import least_squares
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

    def local_means(values: Floats) -> Floats:
        """(bandwidths × tested rows, columns of `values`); NaN where there is no weight."""
        shared = around, [each.by_site(values[fold.train]) for each, fold in zip(around, folds)]
        means = np.empty((len(bandwidths), len(values), values.shape[1]))
        found = problem.workers.map("Weighting", _means, shared, tiles)
        for (_, rows), own in zip(groups, found, strict=True):
            means[:, position[rows]] = own
        return means[:, : len(problem.tested)].reshape(-1, values.shape[1])

    position = np.zeros(len(z), np.intp)
    position[problem.tested] = np.arange(len(problem.tested))
    opening = local_means(np.hstack([z, z * z, z * y, y]))
    mean, squares, products, mean_response = np.split(opening, width * np.arange(1, 4), axis=1)
    mean = mean.copy()  # which frees the rest
    offset = z[problem.tested] - mean.reshape(len(bandwidths), len(problem.tested), width)
    offset[:, design.by_column(np.vstack(problem.unseen))] = 0.0  # which is the local mean effect
    fit = StepwiseCholesky(
        covariance_with=lambda j: local_means(z * z[:, [j]]) - mean * mean[:, [j]],
        variance=squares - mean**2,
        with_response=products - mean * mean_response,
        offset=offset.reshape(mean.shape),
        prediction=mean_response[:, 0].copy(),
        site=slice(None),
    )
    return LeastSquares(design, fit, mean, len(bandwidths))


def _tile(shared: tuple[list[Neighbourhoods], Floats], group: tuple[int, Ints]) -> tuple[int, Tile]:
    (around, place), (fold, rows) = shared, group
    return fold, around[fold].tile(place[rows])


def _means(shared: tuple[list[Neighbourhoods], list[Floats]], task: tuple[int, Tile]) -> Floats:
    (around, sums), (fold, tile) = shared, task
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
    sums = around.by_site(np.hstack([values, values[:, first] * values[:, second]]))

    def predict(rows: Sample) -> Floats:
        columns, unseen = design.describe(rows, training)
        predicted = np.empty((len(bandwidths), len(rows)))
        for own in tiled(rows.place, np.arange(len(rows))):
            tile = around.tile(rows.place[own])
            for index, moments in enumerate(around.site_means(sums, tile)):
                mean, covariance = moments[:, :width], np.empty((len(moments), width, width))
                covariance[:, first, second] = covariance[:, second, first] = moments[:, width:]
                covariance -= mean[:, :, None] * mean[:, None]
                slopes = least_squares(covariance[:, :-1, :-1], covariance[:, -1, :-1])
                mean, slopes = mean[tile.site_of], slopes[tile.site_of]
                offset = np.where(unseen[own], 0.0, columns[own] - mean[:, :-1])
                predicted[index, own] = mean[:, -1] + np.vecdot(offset, slopes)
        return predicted + design.centre

    return predict
