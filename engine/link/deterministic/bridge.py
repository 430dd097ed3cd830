"""E2's prior: the two sets' Normal laws and the offset's, whitened."""

import numpy as np
from scipy.linalg import blas, block_diag, lapack, solve_triangular

from heldout.engine.link.deterministic.priors import Prior
from heldout.engine.link.draws_covariance import Shape
from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.numerics.slices import consecutive_slices

# Smaller pivots stay whitened in z, since their precision would swamp the others' digits.
FIRM_PIVOT = 1e-5
# Draws that span a smaller share of the directions are cheaper to invert within the span.
THIN = 0.7


class _Shape(Shape):
    """With what Newton's method and the dense inverse need."""

    def forward(self, w: Floats) -> Floats:
        y = np.zeros(len(self.mean))
        if self.rank:
            y[self.pivots] = np.append(blas.dtrmv(self.top, w, lower=True), self.rest @ w)
        return y

    def back(self, gradient: Floats) -> Floats:
        if not self.rank:
            return np.zeros(0)
        top, rest = np.split(gradient[self.pivots], [self.rank])
        w: Floats = blas.dtrmv(self.top, top, lower=True, trans=True) + rest @ self.rest
        return w

    def sparse_form(self) -> tuple[Floats, Ints, Floats]:
        """The precision of z; the dependent items, and their rows of D."""
        sizes, items = self.top.diagonal() ** 2, len(self.mean)
        firm = int(np.sum(sizes > FIRM_PIVOT * self.variance.max()))
        dependence = np.zeros((items - firm, items))
        dependence[:, : self.rank] = np.vstack([self.top[firm:], self.rest])
        precision = np.eye(items)
        if firm:
            head = self.top[:firm, :firm]
            dependence[:, :firm] = solve_triangular(
                head, dependence[:, :firm].T, trans="T", lower=True, check_finite=False
            ).T
            inverse = lapack.dpotri(head, lower=True)[0]  # its upper triangle is still zero
            precision[:firm, :firm] = inverse + np.tril(inverse, -1).T
        place = np.argsort(self.pivots)
        return precision[place][:, place], self.pivots[firm:], dependence[:, place]


class Bridge(Prior):
    def __init__(self, draws: list[Floats], delta_mean: float, delta_sd: float) -> None:
        shapes = list(map(_Shape.of, draws))
        self.shapes, self.delta_sd = shapes, delta_sd
        self.sets = consecutive_slices(len(shape.mean) for shape in shapes)
        self.spans = consecutive_slices(shape.rank for shape in shapes)
        self.whitened_size = self.spans[-1].stop + 1
        self.mean = np.hstack([*(shape.mean for shape in shapes), delta_mean])
        self.variance = np.hstack([*(shape.variance for shape in shapes), delta_sd**2])
        if self.whitened_size < THIN * len(self.mean):
            self.factor = block_diag(*(shape.factor() for shape in shapes), delta_sd)
            return
        self.precisions, dependents, rows = zip(*(s.sparse_form() for s in shapes))
        self.dependent = np.hstack([own + at.start for own, at in zip(dependents, self.sets)])
        margins = [((0, 0), (items.start, len(self.mean) - items.stop)) for items in self.sets]
        self.dependence = np.vstack(list(map(np.pad, rows, margins, strict=False)))

    def forward(self, w: Floats) -> Floats:
        shapes = (shape.forward(w[span]) for shape, span in zip(self.shapes, self.spans))
        return np.hstack([*shapes, self.delta_sd * w[-1]])

    def back(self, gradient: Floats) -> Floats:
        shapes = (shape.back(gradient[items]) for shape, items in zip(self.shapes, self.sets))
        return np.hstack([*shapes, self.delta_sd * gradient[-1]])

    def whiten_diagonal(self, diagonal: Floats) -> Floats:
        typical = np.mean(self.variance[:-1] * diagonal[:-1])
        return np.append(np.full(self.whitened_size - 1, typical), self.delta_sd**2 * diagonal[-1])

    def fill_precision(self, zeros: Floats) -> None:
        for items, precision in zip(self.sets, self.precisions):
            zeros[items, items] = precision
        zeros[-1, -1] = self.delta_sd**-2
