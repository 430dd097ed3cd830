"""Weighted least squares that grows a column at a time, so that no set is fitted from scratch.

Accepting a column eliminates it from the others' moments and test values (a row of a Cholesky
factor). Each remaining column's effect on the predictions is then one rank-one update.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.numerics.gram import inverse_cholesky, inverse_sd, least_squares
from heldout.engine.numerics.slices import batches
from heldout.engine.select.learners.design import Design
from heldout.engine.select.learners.interface import Predictions

VALUES_AT_ONCE = 1 << 20


@dataclass
class StepwiseCholesky:
    """Fits at many sites, each of which has its own weights: a fold, or one test point.

    Moments are (sites, columns), and are what the accepted columns leave unexplained.
    """

    covariance_with: Callable[[int], Floats]  # a column's with every column, before elimination
    variance: Floats
    with_response: Floats
    offset: Floats  # (test values, columns): the test rows' own residuals
    prediction: Floats  # (test values,)
    site: Ints | slice  # of each test value
    factors: list[Floats] = field(default_factory=list)

    def gain(self, column: int) -> Floats:
        """How the predictions would change if the column were accepted."""
        slope = self.with_response[:, column] * inverse_sd(self.variance[:, column]) ** 2
        return self.offset[:, column] * slope[self.site]

    def accept(self, column: int) -> None:
        scale = inverse_sd(self.variance[:, column])[:, None]
        factor = self.covariance_with(column)
        for earlier in self.factors:
            factor -= earlier * earlier[:, [column]]
        factor *= scale
        self.prediction = self.prediction + self.gain(column)
        self.with_response -= factor * (self.with_response[:, [column]] * scale)
        self.offset -= factor[self.site] * (self.offset[:, [column]] * scale[self.site])
        self.variance -= factor**2
        self.factors.append(factor)

    def accept_together(self, columns: slice) -> None:
        """The same as one by one, but site by site: faster with more columns than sites."""
        factors = np.stack(list(map(self.covariance_with, range(columns.start, columns.stop))), 1)
        self.prediction = self.prediction.copy()
        site_of = np.arange(len(factors))[self.site]
        for site, factor in enumerate(factors):
            earlier = np.reshape([each[site] for each in self.factors], (-1, factor.shape[1]))
            factor -= earlier[:, columns].T @ earlier
            whitener, tests = inverse_cholesky(factor[None, :, columns])[0], site_of == site
            factor[:] = whitener @ factor
            slopes = whitener @ self.with_response[site, columns]
            offset = self.offset[tests, columns] @ whitener.T
            self.prediction[tests] += offset @ slopes
            self.with_response[site] -= slopes @ factor
            self.offset[tests] -= offset @ factor
            self.variance[site] -= (factor**2).sum(axis=0)
        self.factors += list(factors.swapaxes(0, 1))


class LeastSquares:
    """A learner from an elimination, and each site's weighted column means."""

    def __init__(
        self, design: Design, fit: StepwiseCholesky, means: Floats, bandwidths: int
    ) -> None:
        self.design, self.fit, self.bandwidths = design, fit, bandwidths
        self.shares = means - design.scaled(0.0)

    def with_each(self, candidates: list[int]) -> list[Predictions]:
        return [self._predictions(self._with(self.design.of_variable[c])) for c in candidates]

    def accept(self, candidate: int) -> None:
        columns = self.design.of_variable[candidate]
        if columns.stop - columns.start > len(self.fit.variance):
            return self.fit.accept_together(columns)
        for column in range(columns.start, columns.stop):
            self.fit.accept(column)

    def _with(self, columns: slice) -> Floats:
        fit, width = self.fit, columns.stop - columns.start
        if width <= 1:
            return fit.prediction + fit.gain(columns.start) if width else fit.prediction
        slopes, level = np.empty((len(fit.variance), width)), np.arange(width)
        for sites in batches(len(slopes), VALUES_AT_ONCE // (width * (width + len(fit.factors)))):
            # No row has two levels, so two indicators' covariance is −p·q before elimination.
            shared = np.stack([each[sites, columns] for each in (self.shares, *fit.factors)], 1)
            covariance = -shared.mT @ shared
            covariance[:, level, level] = fit.variance[sites, columns]
            slopes[sites] = least_squares(covariance, fit.with_response[sites, columns])
        gain: Floats = np.einsum("ij,ij->i", fit.offset[:, columns], slopes[fit.site])
        return fit.prediction + gain

    def _predictions(self, centred: Floats) -> Predictions:
        return Predictions(centred.reshape(self.bandwidths, -1) + self.design.centre)
