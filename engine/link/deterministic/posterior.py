"""The negative log posterior in whitened coordinates, with its gradient and Hessian products."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from heldout.engine.link.deterministic.likelihood import Comparisons, Terms, terms
from heldout.engine.link.deterministic.priors import Prior
from heldout.engine.numerics.arrays import Floats


@dataclass(frozen=True)
class Objective:
    comparisons: Comparisons
    prior: Prior
    epsilon: float

    def at(self, w: Floats) -> Point:
        comparisons, positions = self.comparisons, self.prior.positions(w)
        found = terms(comparisons.margins(positions), self.epsilon)
        value = w @ w / 2 - comparisons.count @ found.log_p
        gradient = w - self.prior.back(comparisons.transpose_times(comparisons.count * found.slope))
        return Point(self, w, positions, found, float(value), gradient)


@dataclass(frozen=True)
class Point:
    objective: Objective
    w: Floats
    positions: Floats
    terms: Terms
    value: float  # |w|²/2 − Σ log p
    gradient: Floats

    @cached_property
    def gradient_norm(self) -> float:
        return float(np.linalg.norm(self.gradient))


class Hessian:
    """At a point. The `clipped` form drops whatever could make it indefinite."""

    def __init__(self, point: Point, clipped: bool = False) -> None:
        self.comparisons, self.prior = point.objective.comparisons, point.objective.prior
        positive = np.maximum(point.terms.curvature, 0.0)
        self.weight = self.comparisons.count * (positive if clipped else point.terms.curvature)
        self.diagonal = 1 + self.prior.whiten_diagonal(self.comparisons.diagonal(positive))

    def times(self, direction: Floats) -> Floats:
        moves = self.comparisons.differences(self.prior.forward(direction))
        return direction + self.prior.back(self.comparisons.transpose_times(self.weight * moves))
