"""A set's draws as a Normal law, within the span of those draws."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import blas, lapack, qr

from heldout.engine.numerics.arrays import Floats, Ints

RANK_PIVOT = 1e-10  # of the largest variance
ROUNDING = 1e-13  # draws that differ by less than this share of their size are the same
MOST_SQUARED = 6000  # items; past it, no items × items matrix is made from fewer draws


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
        variance = np.einsum("ij,ij->j", deviations, deviations) / (len(draws) - 1)
        least = max(RANK_PIVOT * variance.max(), (ROUNDING * max(1, np.abs(mean).max())) ** 2)
        if len(mean) > max(MOST_SQUARED, len(draws)):
            upper, pivots = qr(deviations, mode="r", pivoting=True, check_finite=False)
            factor, found = upper.T / np.sqrt(len(draws) - 1), len(draws)
        else:
            covariance = blas.dsyrk(1 / (len(draws) - 1), deviations.T, lower=True)
            factor, pivots, found, _ = lapack.dpstrf(
                covariance, least, lower=True, overwrite_a=True
            )
            pivots -= 1
        rank = int(min(np.sum(factor.diagonal()[:found] ** 2 > least), min(draws.shape) - 1))
        top = np.asfortranarray(factor[:rank, :rank])
        return cls(mean, variance, pivots.astype(np.intp), top, factor[rank:, :rank].copy())

    @property
    def rank(self) -> int:
        return len(self.top)

    def factor(self) -> Floats:
        """L, with its rows in item order."""
        return np.vstack([np.tril(self.top), self.rest])[np.argsort(self.pivots)]
