"""Newton's method for many regressions that share some columns.

Each minimises its negative log likelihood + Σb²/(2 × 2.5²), with a free intercept.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.numerics.gram import pair_products
from heldout.engine.numerics.newton import halve_steps, newton_direction

PRECISION = 1 / 2.5**2
MOST_ITERATIONS = 200
# Of a step's greatest change in the linear predictor. Both losses have |f‴| ≤ f″, so a Newton
# step this short is sure to descend (Bach 2010); and the next would be near its square.
SURE, CONVERGED = 1.5, 1e-5
ROUNDING = 1e-2  # as much of a step as vast counts may leave
MOST_PRODUCTS = 8_000_000


@dataclass(frozen=True)
class Family:
    is_binomial: bool  # or else Poisson

    @np.errstate(divide="ignore")
    def link(self, mean: float) -> float:
        """Infinite at a mean that leaves the response no choice."""
        return float(np.log(mean) - (np.log1p(-mean) if self.is_binomial else 0))

    @np.errstate(over="ignore")
    def mean(self, linear: Floats) -> Floats:
        if not self.is_binomial:
            return np.exp(linear)
        odds_against = np.negative(linear)
        np.exp(odds_against, out=odds_against)
        odds_against += 1
        return np.divide(1, odds_against, out=odds_against)

    def variance(self, mean: Floats) -> Floats:
        return (1 - mean) * mean if self.is_binomial else mean

    @np.errstate(over="ignore")
    def loss(self, linear: Floats, response: Floats) -> Floats:
        cumulant = np.logaddexp(0, linear) if self.is_binomial else np.exp(linear)
        loss: Floats = cumulant.sum(axis=1) - linear @ response
        return loss


@dataclass(frozen=True)
class Regressions:
    family: Family
    shared: Floats  # (terms, rows), of which the first is ones
    response: Floats
    start: Floats  # (terms,)

    @cached_property
    def _products(self) -> Floats:
        terms, rows = self.shared.shape
        return pair_products(self.shared, np.empty((terms * (terms + 1) // 2, rows)))

    @np.errstate(divide="ignore", invalid="ignore")
    def adding(self, own: Floats) -> Floats:
        """Each fit's coefficients, shared terms first. `own` is (fits, its terms, rows).

        They are NaN where it does not converge.
        """
        fits, width, _ = own.shape
        coefficients = np.tile(np.append(self.start, np.zeros(width)), (fits, 1))
        if not np.isfinite(self.start).all():  # every response is 0, or every one is 1
            return coefficients
        penalty = np.append(0.0, np.full(coefficients.shape[1] - 1, PRECISION))
        active, linear = np.arange(fits), (self.start @ self.shared)[None]
        for _ in range(MOST_ITERATIONS):
            step = self._direction(own, linear, coefficients[active], penalty)
            step[np.isinf(step)] = np.nan  # the penalty was lost in rounding
            change = step[:, : len(self.start)] @ self.shared
            change += np.einsum("ft,ftr->fr", step[:, len(self.start) :], own)
            linear = np.broadcast_to(linear, change.shape)
            reach = np.maximum(change.max(axis=1), -change.min(axis=1))
            if (far := reach > SURE).any():
                at = linear[far], coefficients[active[far]]
                lengths = self._lengths(*at, change[far], step[far], penalty, reach[far])
                step[far] *= lengths[:, None]
                change[far] *= lengths[:, None]
            coefficients[active] += step
            linear = np.add(linear, change, out=change)
            if not (moving := reach > CONVERGED).any():
                return coefficients
            if not moving.all():
                active, linear, own = active[moving], linear[moving], own[moving]
        coefficients[active[reach[moving] > ROUNDING]] = np.nan
        return coefficients

    def _direction(self, own: Floats, linear: Floats, at: Floats, penalty: Floats) -> Floats:
        """`linear` is (fits, rows), or has one row for all the fits."""
        (fits, width, rows), terms = own.shape, len(self.shared)
        mean = self.family.mean(linear)
        weights, errors = self.family.variance(mean), mean - self.response
        gradient = penalty * at
        gradient[:, :terms] += errors @ self.shared.T
        gradient[:, terms:] += np.vecdot(own, errors[:, None])
        hessian, weighted = np.zeros((fits, terms + width, terms + width)), own * weights[:, None]
        if len(weights) > 1 and terms**2 * rows <= 2 * MOST_PRODUCTS:
            hessian[:, *np.triu_indices(terms)] = weights @ self._products.T
        else:
            hessian[:, :terms, :terms] = [(self.shared * each) @ self.shared.T for each in weights]
        cross = weighted.reshape(fits * width, rows) @ self.shared.T
        hessian[:, :terms, terms:] = cross.reshape(fits, width, terms).mT
        hessian[:, terms:, terms:] = weighted @ own.mT
        hessian += np.diag(penalty)  # of which only the upper triangle is read
        diagonal, free = hessian.diagonal(axis1=1, axis2=2).T, np.ones(gradient.T.shape, bool)
        return newton_direction(hessian.transpose(1, 2, 0), gradient.T, free, diagonal)[0].T

    def _lengths(
        self,
        linear: Floats,
        at: Floats,
        change: Floats,
        step: Floats,
        penalty: Floats,
        reach: Floats,
    ) -> Floats:
        """For each fit, the longest halving of its step that descends."""

        def objective(which: Ints, length: float) -> Floats:
            loss = self.family.loss(linear[which] + length * change[which], self.response)
            return loss + (at[which] + length * step[which]) ** 2 @ penalty / 2

        before, lengths = objective(np.arange(len(at)), 0.0), np.zeros(len(at))

        def try_step(which: Ints, length: float) -> Flags:
            gains: Flags = (objective(which, length) < before[which]) | (
                length * reach[which] <= SURE
            )
            lengths[which[gains]] = length
            return gains

        halve_steps(try_step, len(at))
        return lengths
