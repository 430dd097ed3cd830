"""Ridge regression of several responses from one Gram matrix, with standardised covariates.

It solves for every penalty that it is given. `cross_validation.py` chooses among them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from heldout.engine.numerics.arrays import Flags, Floats
from heldout.engine.numerics.gram import Moments

NULL_EIGENVALUE = 1e-12  # of the largest
SAFE_ALPHA = 1e-11  # of the trace: from here up, no direction can be left out
SAFE_CONDITION = 1e-10  # LAPACK's estimate of the reciprocal: nor from here up
LONG_GRID = 20  # from here, one eigendecomposition is cheaper than a Cholesky for each alpha


@dataclass(frozen=True)
class Ridge:
    weights: Floats  # β, (responses, alphas, columns); per SD for a covariate
    intercept: Floats  # (responses, alphas), for the columns as they are in the Gram matrix
    mean: Floats  # (columns,)
    scale: Floats  # (columns,): a covariate's SD, else 1
    null_space: Floats  # (directions, columns): what the least alpha leaves undetermined

    @property
    def residual(self) -> Floats:
        """(responses, alphas, all columns): times a row of [1, Y, X], it gives y − ŷ."""
        responses, alphas, _ = self.weights.shape
        own = np.repeat(np.eye(responses)[:, None], alphas, axis=1)
        return np.dstack([-self.intercept, own, -self.weights / self.scale])


def ridge(
    gram: Floats,
    supported: Flags,
    covariates: int,
    alphas: Floats,
    intercept: bool,
    fewer: list[int],
) -> list[Ridge]:
    """Minimise Σ(y − b − Xβ)² + alpha·Σβ² for each of the ascending `alphas`.

    Args:
        gram: A'A for the training rows of A = [1, Y, X]. The covariates are X's last columns.
        supported: Which columns of X are not all zero there, or for a covariate not constant.
        intercept: Whether b is fitted, or is 0.
        fewer: Ascending. The fits without so many of the last columns follow the whole one, unless
            it needed eigenvalues.
    """
    moments = Moments.of(gram) if intercept else Moments(gram[0, 0], 0 * gram[0, 1:], gram[1:, 1:])
    first = len(moments.mean) - len(supported)
    scatter, moment = moments.scatter[first:, first:].copy(), moments.scatter[first:, :first]
    scale, last = np.ones(len(moment)), slice(len(moment) - covariates, None)
    supported = supported & (scatter.diagonal() > 0)
    # What a subtraction of Gram matrices leaves in an empty column is rounding.
    scatter[~supported], scatter[:, ~supported] = 0.0, 0.0
    np.sqrt(scatter.diagonal()[last] / moments.count, out=scale[last], where=supported[last])
    scatter[last] /= scale[last, None]
    scatter[:, last] /= scale[last]
    widths, fits = [len(moment) - count for count in (0, *fewer)], []
    solved = _solve(scatter, moment * (supported / scale)[:, None], alphas, widths)
    for width, (weights, null_space) in zip(widths, solved):
        mean = moments.mean[first:][:width]
        offset = moments.mean[:first, None] - weights @ (mean / scale[:width])
        fits.append(Ridge(weights, offset, mean, scale[:width], null_space))
    return fits


def _solve(
    scatter: Floats, moment: Floats, alphas: Floats, widths: list[int]
) -> list[tuple[Floats, Floats]]:
    """The weights and the null space, for each width or else only for the first."""
    if len(alphas) >= LONG_GRID:
        return [_by_eigenvalues(scatter, moment, alphas)]
    solved = [np.empty((moment.shape[1], len(alphas), width)) for width in widths]
    penalised, safe = np.empty_like(scatter), SAFE_ALPHA * scatter.trace()
    for index, alpha in enumerate(alphas):
        penalised[:] = scatter
        penalised.flat[:: len(moment) + 1] += alpha
        factor, failed = lapack.dpotrf(penalised.T, lower=True, clean=False, overwrite_a=True)
        if alpha <= safe and not failed:
            failed = lapack.dpocon(factor, scatter.trace() + alpha, uplo="L")[0] < SAFE_CONDITION
        if failed:
            return [_by_eigenvalues(scatter, moment, alphas)]
        halfway = _substituted(factor, moment, transposed=False)
        for weights, width in zip(solved, widths):
            halfway[width:] = 0.0
            weights[:, index] = _substituted(factor, halfway, transposed=True)[:width].T
    return [(weights, np.zeros((0, width))) for weights, width in zip(solved, widths)]


def _substituted(factor: Floats, columns: Floats, transposed: bool) -> Floats:
    if columns.shape[1] == 1:  # in half the time
        return np.asarray(blas.dtrsv(factor, columns[:, 0], lower=True, trans=transposed))[:, None]
    return np.asarray(blas.dtrsm(1.0, factor, columns, lower=True, trans_a=transposed))


def _by_eigenvalues(scatter: Floats, moment: Floats, alphas: Floats) -> tuple[Floats, Floats]:
    """A singular design gets the minimum-norm solution."""
    spectrum, basis = np.linalg.eigh(scatter)
    shifted = spectrum + alphas[:, None]
    kept = shifted > NULL_EIGENVALUE * np.abs(shifted[:, -1:])
    inverse = np.divide(1.0, shifted, out=np.zeros(shifted.shape), where=kept)
    return (inverse * (moment.T @ basis)[:, None]) @ basis.T, basis.T[~kept[0]]
