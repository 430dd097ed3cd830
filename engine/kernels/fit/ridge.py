"""Ridge regression of several responses from one Gram matrix, with standardised covariates."""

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
    gram: Floats, supported: Flags, covariates: int, alphas: Floats, intercept: bool
) -> Ridge:
    """Minimise Σ(y − b − Xβ)² + alpha·Σβ² for each of the ascending `alphas`.

    Args:
        gram: A'A for the training rows of A = [1, Y, X]. The covariates are X's last columns.
        supported: Which columns of X are not all zero there, or for a covariate not constant.
        intercept: Whether b is fitted, or is 0.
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
    weights, null_space = _solve(scatter, moment * (supported / scale)[:, None], alphas)
    mean = moments.mean[first:]
    offset = moments.mean[:first, None] - weights @ (mean / scale)
    return Ridge(weights, offset, mean, scale, null_space)


def _solve(scatter: Floats, moment: Floats, alphas: Floats) -> tuple[Floats, Floats]:
    if len(alphas) >= LONG_GRID:
        return _by_eigenvalues(scatter, moment, alphas)
    weights, penalised, safe = [], np.empty_like(scatter), SAFE_ALPHA * scatter.trace()
    for alpha in alphas:
        penalised[:] = scatter
        penalised.flat[:: len(moment) + 1] += alpha
        factor, failed = lapack.dpotrf(penalised.T, lower=True, clean=False, overwrite_a=True)
        if alpha <= safe and not failed:
            failed = lapack.dpocon(factor, scatter.trace() + alpha, uplo="L")[0] < SAFE_CONDITION
        if failed:
            return _by_eigenvalues(scatter, moment, alphas)
        weights.append(_substituted(factor, moment).T)
    return np.stack(weights, axis=1), np.zeros((0, len(moment)))


def _substituted(factor: Floats, moment: Floats) -> Floats:
    """For a single column, BLAS takes half of LAPACK's time."""
    if moment.shape[1] > 1:
        return np.asarray(lapack.dpotrs(factor, moment, lower=True)[0])
    halfway = blas.dtrsv(factor, moment[:, 0], lower=True)
    return np.asarray(blas.dtrsv(factor, halfway, lower=True, trans=1))[:, None]


def _by_eigenvalues(scatter: Floats, moment: Floats, alphas: Floats) -> tuple[Floats, Floats]:
    """A singular design gets the minimum-norm solution."""
    spectrum, basis = np.linalg.eigh(scatter)
    shifted = spectrum + alphas[:, None]
    kept = shifted > NULL_EIGENVALUE * np.abs(shifted[:, -1:])
    inverse = np.divide(1.0, shifted, out=np.zeros(shifted.shape), where=kept)
    return (inverse * (moment.T @ basis)[:, None]) @ basis.T, basis.T[~kept[0]]
