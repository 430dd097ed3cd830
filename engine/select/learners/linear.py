"""Least squares with an intercept. Each fold is one site, whose training rows weigh alike."""

import numpy as np

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.numerics.gram import Moments, least_squares
from heldout.engine.select.data.sample import Sample
from heldout.engine.select.learners.design import Design
from heldout.engine.select.learners.interface import Predictor, TrainingData
from heldout.engine.select.learners.least_squares import LeastSquares, StepwiseCholesky


def stepwise_linear(problem: TrainingData) -> LeastSquares:
    design, folds = Design(problem.sample), problem.folds
    total, every = design.gram(slice(None)), np.arange(len(problem.sample))
    moments = [Moments.of(total - design.gram(np.delete(every, fold.train))) for fold in folds]
    site = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
    means = np.array([each.mean for each in moments])
    covariance = np.array([each.scatter / each.count for each in moments])
    offset = design.columns[problem.tested] - means[site, :-1]
    offset[design.by_column(np.vstack(problem.unseen))] = 0.0  # which is the mean effect
    fit = StepwiseCholesky(
        covariance_with=lambda column: covariance[:, column, :-1].copy(),
        variance=covariance.diagonal(axis1=1, axis2=2)[:, :-1].copy(),
        with_response=covariance[:, -1, :-1].copy(),
        offset=offset,
        prediction=means[site, -1],
        site=site,
    )
    return LeastSquares(design, fit, means[:, :-1], bandwidths=1)


def fit_linear(sample: Sample, train: Ints, seed: int) -> Predictor:
    design, training = Design(sample), sample[train]
    moments = Moments.of(design.gram(train))
    covariance = moments.scatter[None] / moments.count
    (slopes,) = least_squares(covariance[:, :-1, :-1], covariance[:, -1, :-1])

    def predict(rows: Sample) -> Floats:
        columns, unseen = design.describe(rows, training)
        offset = np.where(unseen, 0.0, columns - moments.mean[:-1])
        predicted: Floats = design.centre + (moments.mean[-1] + offset @ slopes)
        return predicted[None]

    return predict


def residuals(sample: Sample) -> Floats:
    """Of the fit on all rows and all variables."""
    fitted: Floats = fit_linear(sample, np.arange(len(sample)), 0)(sample)[0]
    return sample.response - fitted
