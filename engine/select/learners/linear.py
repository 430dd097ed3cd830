"""Least squares with an intercept. Each fold is one site, whose training rows weigh alike."""

import numpy as np

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.numerics.gram import Moments
from heldout.engine.select.learners.interface import Problem
from heldout.engine.select.learners.least_squares import Design, Elimination, LeastSquares, regress
from heldout.engine.select.sample import Sample


def linear(problem: Problem) -> LeastSquares:
    design, folds = Design.of(problem.sample, problem.known), problem.folds
    rows = _augmented(design)
    total = _gram(rows[problem.known])

    def training(train: Ints) -> Moments:
        excluded = np.setdiff1d(problem.known, train, assume_unique=True)
        return Moments.of(total - _gram(rows[excluded]))

    moments = [training(fold.train) for fold in folds]
    site = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
    means = np.array([each.mean for each in moments])
    offset = design.columns[problem.tested] - means[site, :-1]
    return LeastSquares(design, _elimination(moments, offset, site), means[:, :-1], bandwidths=1)


def residuals(sample: Sample) -> Floats:
    """Of the fit on all rows and all candidates."""
    design = Design.of(sample, np.arange(len(sample)))
    moments = Moments.of(_gram(_augmented(design)))
    covariance = moments.scatter[None] / moments.count
    slopes = (
        regress(covariance[:, :-1, :-1], covariance[:, -1, :-1])[0] if design.columns.size else []
    )
    errors: Floats = design.response - design.columns @ slopes
    return errors


def _augmented(design: Design) -> Floats:
    return np.column_stack([np.ones(len(design.response)), design.columns, design.response])


def _gram(rows: Floats) -> Floats:
    return rows.T @ rows


def _elimination(moments: list[Moments], offset: Floats, site: Ints) -> Elimination:
    covariance = np.array([each.scatter / each.count for each in moments])
    return Elimination(
        covariance_with=lambda column: covariance[:, column, :-1].copy(),
        variance=covariance.diagonal(axis1=1, axis2=2)[:, :-1].copy(),
        with_response=covariance[:, -1, :-1].copy(),
        offset=offset,
        prediction=np.array([each.mean[-1] for each in moments])[site],
        site=site,
    )
