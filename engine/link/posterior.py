"""The negative log posterior in whitened coordinates, with its gradient and Hessian products."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from heldout.engine.link.likelihood import Comparisons, Terms, terms
from heldout.engine.link.priors import Exchangeable, Prior
from heldout.engine.numerics.arrays import Floats

LAPSE_PRIOR = (2.0, 20.0)  # ε is Beta
SPREAD_PRIOR_SD = 0.7  # of ρ, the log of a set's spread


def lapse_rate(logit: float) -> float:
    return float(np.exp(-np.logaddexp(0.0, -logit)))


def log_lapse_prior(logit: float) -> float:
    """The density of λ = logit ε, less its constant."""
    return -float(LAPSE_PRIOR @ np.logaddexp(0.0, [-logit, logit]))


@dataclass(frozen=True)
class Model:
    """Its unknowns x are w, preceded by λ if ε is estimated."""

    comparisons: Comparisons
    prior: Prior
    epsilon: float | None  # None: estimated

    @property
    def spreads(self) -> Exchangeable:
        """The prior, for the steps that only E3 and a scale take."""
        assert isinstance(self.prior, Exchangeable)
        return self.prior

    def w(self, x: Floats) -> Floats:
        return x[len(x) - self.prior.whitened_size :]

    def at(self, x: Floats, variance: Floats | None = None) -> Point:
        """With a variance for each margin, log p is averaged over it."""
        w, comparisons = self.w(x), self.comparisons
        epsilon = self.epsilon
        if epsilon is None:
            epsilon = max(lapse_rate(x[0]), np.finfo(float).tiny)
        positions = self.prior.positions(w)
        found = terms(comparisons.margins(positions), epsilon, variance)
        value = w @ w / 2 - comparisons.count @ found.log_p
        gradient = w - self.prior.back(comparisons.transpose_times(comparisons.count * found.slope))
        if self.epsilon is None:
            value -= log_lapse_prior(x[0])
            slope = _fall(epsilon) * (comparisons.count @ found.lapse_slope)
            gradient = np.append(slope + sum(LAPSE_PRIOR) * epsilon - LAPSE_PRIOR[0], gradient)
        return Point(self, x, variance, positions, epsilon, found, float(value), gradient)


def _fall(epsilon: float) -> float:
    """−dc/dλ."""
    return 2 * (1 - epsilon) / (2 - epsilon)


@dataclass(frozen=True)
class Point:
    model: Model
    x: Floats
    variance: Floats | None
    positions: Floats
    epsilon: float
    terms: Terms
    value: float  # |w|²/2 − Σ log p, less λ's log prior
    gradient: Floats

    @cached_property
    def gradient_norm(self) -> float:
        return float(np.linalg.norm(self.gradient))


class Hessian:
    """At a point. The `clipped` form drops whatever could make it indefinite."""

    def __init__(self, point: Point, clipped: bool = False) -> None:
        self.model, found = point.model, point.terms
        comparisons, positive = self.model.comparisons, np.maximum(found.curvature, 0.0)
        self.weight = comparisons.count * (positive if clipped else found.curvature)
        self.diagonal = 1 + self.model.prior.whiten_diagonal(comparisons.diagonal(positive))
        if self.model.epsilon is None:
            epsilon, fall = point.epsilon, _fall(point.epsilon)
            in_c = found.lapse_coupling - epsilon / 2 * (1 - epsilon / 2)
            data = -comparisons.count @ (fall**2 * in_c + fall * (1 - fall) * found.lapse_slope)
            prior = sum(LAPSE_PRIOR) * epsilon * (1 - epsilon)
            self.diagonal = np.append(prior + abs(data), self.diagonal)
            self.corner = self.diagonal[0] if clipped else prior + data
            self.coupling = (0.0 if clipped else fall) * comparisons.count * found.lapse_coupling

    def times(self, direction: Floats) -> Floats:
        comparisons, prior, w = self.model.comparisons, self.model.prior, self.model.w(direction)
        moves = comparisons.differences(prior.forward(w))
        if self.model.epsilon is not None:
            return w + prior.back(comparisons.transpose_times(self.weight * moves))
        in_w = w + prior.back(
            comparisons.transpose_times(self.weight * moves + self.coupling * direction[0])
        )
        return np.append(self.corner * direction[0] + self.coupling @ moves, in_w)
