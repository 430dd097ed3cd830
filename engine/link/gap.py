"""How far the evidence lower bound lies below the log evidence, to second order.

The gap is log E exp(R), where R is the part of the log likelihood that a Normal law cannot follow:
each judgment's Hermite terms of degree 3 and up. To second order that is half the variance of R.
Terms of degree l covary as the l-th power of their margins' correlation, so only judgments that
share an item count, and those of different pairs are taken to correlate through it alone.
"""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss, hermevander

from heldout.engine.link.bound import Approximation
from heldout.engine.link.likelihood import with_lapses
from heldout.engine.link.logistic import CELLS_IN_CACHE, log_sigmoid
from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.numerics.slices import batches

DEGREES = np.arange(3, 11)
NODES = 32
WIDEST_MARGIN = 6.0  # an SD; past it, the bend of log p falls between the nodes


def gap(fit: Approximation) -> float:
    comparisons, covariance = fit.guess.model.comparisons, fit.covariance
    first, second = np.sort([comparisons.winner, comparisons.loser], axis=0)
    pair = np.unique(first * comparisons.size + second, return_inverse=True)[1]

    def squared_sums(terms: Floats, by: Ints) -> float:
        return float(sum(np.sum(np.bincount(by, degree) ** 2) for degree in terms))

    def along(correlation: Floats) -> Floats:
        projected: Floats = terms * correlation ** DEGREES[:, None]
        return projected

    terms, by_item = _hermite_terms(fit), []
    # The margins of one pair correlate in full, whoever won.
    variance = squared_sums(along(np.where(comparisons.winner == first, 1.0, -1.0)), pair)
    for item in (first, second):
        scale = np.sqrt(covariance.variance[item] * fit.margin_variance)
        shared = covariance.with_margins(comparisons, item)
        by_item.append(along(np.divide(shared, scale, out=np.zeros(len(scale)), where=scale > 0)))
        variance -= squared_sums(by_item[-1], pair)  # which the sum by item counts again
    return (variance + squared_sums(np.hstack(by_item), np.append(first, second))) / 2


def _hermite_terms(fit: Approximation) -> Floats:
    """The coefficients of each judgment's log p in orthonormal polynomials, as (degrees, rows)."""
    nodes, weights = hermegauss(NODES)
    weights /= weights.sum()
    basis = hermevander(nodes, DEGREES[-1]).T[DEGREES]
    basis *= weights / np.sqrt(basis**2 @ weights)[:, None]
    comparisons = fit.guess.model.comparisons
    mean, sd = comparisons.margins(fit.point.positions), np.sqrt(fit.margin_variance)
    terms = np.empty((len(DEGREES), len(mean)))
    for rows in batches(len(mean), CELLS_IN_CACHE // NODES):
        attentive = log_sigmoid(mean[rows] + nodes[:, None] * sd[rows])
        terms[:, rows] = basis @ with_lapses(attentive, fit.point.epsilon)
    return terms * comparisons.count
