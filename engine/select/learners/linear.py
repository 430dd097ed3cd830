"""Least squares with an intercept. Each fold is one site, whose training rows weigh alike."""

import numpy as np

from heldout.engine.numerics.arrays import Floats
from heldout.engine.numerics.gram import Moments, least_squares
from heldout.engine.select.data.sample import Sample
from heldout.engine.select.learners.interface import TrainingData
from heldout.engine.select.learners.least_squares import Design, LeastSquares, StepwiseCholesky


def linear(problem: TrainingData) -> LeastSquares:
    design, folds = Design.of(problem.sample, problem.known), problem.folds
    total = design.gram(problem.known)
    excluded = (np.setdiff1d(problem.known, fold.train, assume_unique=True) for fold in folds)
    moments = [Moments.of(total - design.gram(rows)) for rows in excluded]
    site = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
    means = np.array([each.mean for each in moments])
    covariance = np.array([each.scatter / each.count for each in moments])
    fit = StepwiseCholesky(
        covariance_with=lambda column: covariance[:, column, :-1].copy(),
        variance=covariance.diagonal(axis1=1, axis2=2)[:, :-1].copy(),
        with_response=covariance[:, -1, :-1].copy(),
        offset=design.columns[problem.tested] - means[site, :-1],
        prediction=means[site, -1],
        site=site,
    )
    return LeastSquares(design, fit, means[:, :-1], bandwidths=1)


def residuals(sample: Sample) -> Floats:
    """Of the fit on all rows and all candidates."""
    design = Design.of(sample, np.arange(len(sample)))
    if not design.columns.size:
        return design.response
    covariance = Moments.of(design.gram(slice(None))).scatter[None] / len(sample)
    (slopes,) = least_squares(covariance[:, :-1, :-1], covariance[:, -1, :-1])
    return np.asarray(design.response - design.columns @ slopes)
