"""The posterior covariance of a position vector, TSTᵀ with S = (I + TᵀXᵀ diag(k) X T)⁻¹."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from heldout.engine.link.deterministic.inverse import invert_upper
from heldout.engine.link.deterministic.likelihood import Comparisons
from heldout.engine.link.deterministic.priors import Prior
from heldout.engine.numerics.arrays import Flags, Floats, Ints


@dataclass(frozen=True)
class Covariance:
    """BLAS works in place on `upper.T`, whose triangle is the lower one."""

    upper: Floats  # (positions, positions); the entries below the diagonal mean nothing

    @property
    def variance(self) -> Floats:
        return np.maximum(self.upper.diagonal(), 0.0, dtype=float)

    @property
    def with_offset(self) -> Floats:
        return self.upper[:, -1].copy()

    def of_margins(self, comparisons: Comparisons) -> Floats:
        """The variance v of each judgment's margin."""
        a, b, crossing = comparisons.winner, comparisons.loser, comparisons.crossing
        variance, with_offset = self.variance, self.with_offset
        v = variance[a] + variance[b] - 2 * self._between(a, b)
        v += crossing * (2 * (with_offset[a] - with_offset[b]) + crossing * variance[-1])
        positive: Floats = np.maximum(v, 0.0)
        return positive

    def _between(self, a: Ints, b: Ints) -> Floats:
        return self.upper[np.minimum(a, b), np.maximum(a, b)]

    def add_offset_to(self, items: Flags) -> None:
        """Make this the covariance after the offset is added to these items."""
        member = np.append(items, False) * 1.0
        half = self.with_offset + self.upper[-1, -1] * member / 2
        blas.dsyr2(1.0, member, half, lower=True, a=self.upper.T, overwrite_a=True)


def invert(comparisons: Comparisons, prior: Prior, weight: Floats) -> Covariance | None:
    """None if S is not positive definite."""
    if prior.factor is not None:
        return _invert_whitened(comparisons, prior.factor, weight)
    matrix: Floats = np.zeros((comparisons.size, comparisons.size))
    prior.fill_precision(matrix)
    _add_information(matrix, comparisons, prior, weight)
    if not invert_upper(matrix, split=prior.sets[0].stop):
        return None
    # From the covariance of z to that of the positions.
    rows = blas.dsymm(1.0, matrix.T, prior.dependence.T, lower=True).T
    rows[:, prior.dependent] = rows @ prior.dependence.T
    matrix[prior.dependent], matrix[:, prior.dependent] = rows, rows.T
    return Covariance(matrix)


def _invert_whitened(comparisons: Comparisons, factor: Floats, weight: Floats) -> Covariance | None:
    """As the formula stands, which is the cheaper way when T has few columns."""
    from scipy import sparse

    row, column, value = _entries(comparisons, weight)
    precision = factor.T @ (sparse.csr_array((value, (row, column))) @ factor)
    root, failed = lapack.dpotrf(precision + np.eye(len(precision)), lower=True)
    if failed or not np.isfinite(root.diagonal()).all():
        return None
    half = blas.dtrsm(1.0, root, factor.T, lower=True)
    return Covariance(blas.dsyrk(1.0, half, trans=True, lower=True).T)


def _add_information(
    matrix: Floats, comparisons: Comparisons, prior: Prior, weight: Floats
) -> None:
    """Add M = Xᵀ diag(k) X in the coordinates z, where dependent rows and columns act through D."""
    row, column, value = _entries(comparisons, weight)
    slot = np.full(comparisons.size, -1)
    slot[prior.dependent] = np.arange(len(prior.dependent))
    dependent = slot[row] >= 0
    free = ~dependent & (slot[column] < 0) & (row <= column)
    np.add.at(matrix.reshape(-1), row[free] * comparisons.size + column[free], value[free])
    rows = np.zeros(prior.dependence.shape)
    np.add.at(rows, (slot[row[dependent]], column[dependent]), value[dependent])
    corner = rows[:, prior.dependent]
    rows[:, prior.dependent] = 0.0
    rows += corner @ prior.dependence / 2
    blas.dsyr2k(1.0, prior.dependence.T, rows.T, 1.0, matrix.T, lower=True, overwrite_c=True)


def _entries(comparisons: Comparisons, weight: Floats) -> tuple[Ints, Ints, Floats]:
    """Those of M, on both sides of the diagonal."""
    per_row, every = comparisons.count * weight, np.arange(comparisons.size)
    items, last = every[:-1], np.full(comparisons.size - 1, every[-1])
    first, second = np.append(comparisons.winner, items), np.append(comparisons.loser, last)
    off = np.append(-per_row, comparisons.transpose_times(comparisons.crossing * per_row)[:-1])
    values = np.hstack([off, off, comparisons.diagonal(weight)])
    return np.hstack([first, second, every]), np.hstack([second, first, every]), values
