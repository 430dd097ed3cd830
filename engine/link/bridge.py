"""E2's prior: each set's Phase A draws as a Normal law, within the span of those draws."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import blas, block_diag, lapack, solve_triangular

from heldout.engine.link.priors import Prior
from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.numerics.slices import side_by_side

RANK_PIVOT = 1e-10  # of the largest variance
# Smaller pivots stay whitened in z, since their precision would swamp the others' digits.
FIRM_PIVOT = 1e-5
ROUNDING = 1e-13  # draws that differ by less than this share of their size are the same
THIN = (
    0.7  # draws that span a smaller share of the directions are cheaper to invert within the span
)


@dataclass(frozen=True)
class Shape:
    """The covariance is LLᵀ, where L's rows, in the order of `pivots`, are `top` then `rest`."""

    mean: Floats  # (items,)
    variance: Floats  # (items,)
    pivots: Ints  # (items,)
    top: Floats  # (rank, rank), lower triangular
    rest: Floats  # (items − rank, rank)

    @classmethod
    def of(cls, draws: Floats) -> Self:
        """`draws` is (draws, items), each draw summing to zero."""
        deviations = draws[np.lexsort(draws.T[:3])]  # so that no sum depends on their order
        mean = deviations.mean(axis=0)
        deviations -= mean
        covariance = blas.dsyrk(1 / (len(draws) - 1), deviations.T, lower=True)
        variance = covariance.diagonal().copy()
        least = max(RANK_PIVOT * variance.max(), (ROUNDING * max(1, np.abs(mean).max())) ** 2)
        factor, pivots, found, _ = lapack.dpstrf(covariance, least, lower=True, overwrite_a=True)
        rank = min(np.sum(factor.diagonal()[:found] ** 2 > least), min(draws.shape) - 1)
        top = np.asfortranarray(factor[:rank, :rank])
        return cls(mean, variance, pivots.astype(np.intp) - 1, top, factor[rank:, :rank].copy())

    @property
    def rank(self) -> int:
        return len(self.top)

    def factor(self) -> Floats:
        """L, with its rows in item order."""
        return np.vstack([np.tril(self.top), self.rest])[np.argsort(self.pivots)]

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

    def sparse_form(self) -> tuple[Floats, float, Ints, Floats]:
        """The precision of z and its log determinant; the dependent items, and their rows of D."""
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
        log_det = -float(np.log(sizes[:firm]).sum())
        return precision[place][:, place], log_det, self.pivots[firm:], dependence[:, place]


class Bridge(Prior):
    def __init__(self, shapes: list[Shape], delta_mean: float, delta_sd: float) -> None:
        self.shapes, self.delta_sd = shapes, delta_sd
        self.sets = side_by_side(len(shape.mean) for shape in shapes)
        self.spans = side_by_side(shape.rank for shape in shapes)
        self.whitened_size = self.spans[-1].stop + 1
        self.mean = np.hstack([*(shape.mean for shape in shapes), delta_mean])
        self.variance = np.hstack([*(shape.variance for shape in shapes), delta_sd**2])
        if self.whitened_size < THIN * len(self.mean):
            self.factor = block_diag(*(shape.factor() for shape in shapes), delta_sd)
            return
        self.precisions, log_dets, dependents, rows = zip(*(s.sparse_form() for s in shapes))
        self.log_det = float(sum(log_dets) - 2 * np.log(delta_sd))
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

    def fill_precision(self, zeros: Floats) -> float:
        for items, precision in zip(self.sets, self.precisions):
            zeros[items, items] = precision
        zeros[-1, -1] = self.delta_sd**-2
        return self.log_det
