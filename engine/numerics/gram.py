"""Regression from Gram matrices, where a training set's is the total less the held-out rows'."""

from dataclasses import dataclass

import numpy as np

from heldout.engine.numerics.arrays import Floats
from heldout.engine.numerics.slices import consecutive_slices

ALIASED = 1e-10  # what remains of a standardised column's variance


@dataclass(frozen=True)
class Moments:
    count: float
    mean: Floats  # (columns,)
    scatter: Floats  # (columns, columns): products about the mean

    @classmethod
    def of(cls, gram: Floats) -> Moments:
        """`gram` is A'A for A = [1, columns].

        Offsets cancel digits here, so the columns should be near their overall means already.
        """
        count, sums = gram[0, 0], gram[0, 1:]
        mean = sums / count
        return cls(count, mean, gram[1:, 1:] - sums[:, None] * mean)


def pair_products(terms: Floats, out: Floats) -> Floats:
    """Each term times itself and each later one, along the first axis as in `np.triu_indices`."""
    for term, own in enumerate(consecutive_slices(range(len(terms), 0, -1))):
        np.multiply(terms[term], terms[term:], out=out[own])
    return out


def least_squares(covariance: Floats, with_response: Floats) -> Floats:
    """The slopes, (systems, columns); 0 for a column that earlier ones explain."""
    whitener = inverse_cholesky(covariance)
    slopes: Floats = whitener.mT @ (whitener @ with_response[..., None])
    return slopes[..., 0]


def inverse_cholesky(covariance: Floats) -> Floats:
    """The inverses of the Cholesky factors, (systems, columns, columns), half by half.

    LAPACK would stop at an aliased column, or change the order. Here its row is zero.
    """
    if (half := covariance.shape[1] // 2) == 0:
        return inverse_sd(covariance)
    whitener = np.zeros_like(covariance)
    first = whitener[:, :half, :half] = inverse_cholesky(covariance[:, :half, :half])
    factor = first @ covariance[:, :half, half:]
    rest = whitener[:, half:, half:] = inverse_cholesky(
        covariance[:, half:, half:] - factor.mT @ factor
    )
    whitener[:, half:, :half] = -rest @ (factor.mT @ first)
    return whitener


def inverse_sd(variance: Floats) -> Floats:
    return 1 / np.sqrt(np.where(variance > ALIASED, variance, np.inf))
