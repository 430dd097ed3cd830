"""The evidence lower bound of a Normal approximation, at one weight k for each judgment."""

from dataclasses import dataclass, replace

import numpy as np

from heldout.engine.link.covariance import Covariance, invert
from heldout.engine.link.newton import minimise
from heldout.engine.link.posterior import SPREAD_PRIOR_SD, Model, Point
from heldout.engine.numerics.arrays import Flags, Floats
from heldout.schemas.link.control import Limits


@dataclass(frozen=True)
class Guess:
    """All that fixes an approximation, with a start for its mean."""

    model: Model
    x: Floats
    weight: Floats  # k, (rows,)
    estimated: Flags  # which sets' spreads are; empty if none can be

    @property
    def log_spreads(self) -> Floats:
        """The estimated ρ."""
        return (
            self.model.spreads.log_spreads[self.estimated] if self.estimated.any() else np.zeros(0)
        )

    def with_log_spreads(self, estimated: Floats) -> Guess:
        """The items stay where they are, so w changes."""
        if not self.estimated.any():
            return self
        every = self.model.spreads.log_spreads.copy()
        every[self.estimated] = estimated
        prior, x = replace(self.model.spreads, log_spreads=every), self.x.copy()
        self.model.w(x)[:] *= self.model.spreads.sd / prior.sd
        return replace(self, model=replace(self.model, prior=prior), x=x)

    def per_estimated_set(self, per_position: Floats) -> Floats:
        if not self.estimated.any():
            return np.zeros(0)
        return self.model.spreads.per_set(per_position)[self.estimated]

    @property
    def set_sizes(self) -> Floats:
        return self.per_estimated_set(np.ones(self.model.comparisons.size))

    def resolved(self, variance: Floats) -> Floats:
        """γ: how many of a set's coordinates the evidence has settled, from their variances."""
        if not self.estimated.any():
            return np.zeros(0)
        return self.set_sizes - 1 - self.per_estimated_set(variance / self.model.spreads.variance)

    def spread_slope(self, resolved: Floats) -> Floats:
        """G, the bound's slope in each estimated ρ."""
        size = self.per_estimated_set(self.model.w(self.x) ** 2)
        return size - resolved - self.log_spreads / SPREAD_PRIOR_SD**2

    def spread_curvature(self, resolved: Floats) -> Floats:
        """A first guess at the bound's curvature in each estimated ρ."""
        return 2 * resolved**2 / self.set_sizes + SPREAD_PRIOR_SD**-2


def mismatch(point: Point, variance: Floats, weight: Floats) -> float:
    """Σ|E[h] − k|v / (1 + Σ|k|v), which is zero where k is best."""
    v = point.model.comparisons.count * variance
    return float(np.abs(point.terms.curvature - weight) @ v / (1 + np.abs(weight) @ v))


@dataclass(frozen=True)
class Approximation:
    """N(w̄, S), with the exact S for its weights and the best w̄ for that S."""

    guess: Guess
    point: Point
    covariance: Covariance
    margin_variance: Floats  # v
    bound: float  # with the log priors of whatever is estimated
    mismatch: float
    resolved: Floats

    @property
    def spread_slope(self) -> Floats:
        return self.guess.spread_slope(self.resolved)

    @property
    def residual(self) -> float:
        """How far the weights and the spreads are from their rule."""
        return float(np.abs(self.spread_slope / self.guess.set_sizes).max(initial=self.mismatch))


def approximate(guess: Guess, limits: Limits, dtype: type = float) -> Approximation | None:
    """None if S is not positive definite or w̄ cannot be found. It costs one dense inverse."""
    model, weight = guess.model, guess.weight
    covariance = invert(model.comparisons, model.prior, weight, dtype)
    if covariance is None:
        return None
    v = covariance.of_margins(model.comparisons)
    point = minimise(model.at(guess.x, v), limits)
    if not point.gradient_norm <= limits.gradient_tol:
        return None
    bound = -point.value + covariance.log_det / 2 + (model.comparisons.count * weight) @ v / 2
    bound -= np.sum(guess.log_spreads**2) / (2 * SPREAD_PRIOR_SD**2)
    return Approximation(
        guess=replace(guess, x=point.x),
        point=point,
        covariance=covariance,
        margin_variance=v,
        bound=float(bound),
        mismatch=mismatch(point, v, weight),
        resolved=guess.resolved(covariance.variance),
    )
