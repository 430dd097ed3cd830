"""Ridge regression from a Gram matrix, with a free intercept and standardised covariates."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from heldout.engine.numerics.arrays import Flags, Floats
from heldout.engine.numerics.gram import Moments

NULL_EIGENVALUE = 1e-12  # of the largest
SAFE_ALPHA = 1e-11  # of the trace: from here up, no direction can be left out
LONG_GRID = 20  # from here, one eigendecomposition is cheaper than a Cholesky for each alpha


@dataclass(frozen=True)
class Ridge:
    weights: Floats  # β, (alphas, columns); per SD for a covariate
    residual: Floats  # (alphas, 2 + columns): times a row of [1, y, X], it gives y − ŷ
    mean: Floats  # (columns,)
    scale: Floats  # (columns,): a covariate's SD, else 1
    singular: bool


def ridge(gram: Floats, supported: Flags, covariates: int, alphas: Floats) -> Ridge:
    """Minimise Σ(y − b − Xβ)² + alpha·Σβ² for each of the ascending `alphas`.

    Args:
        gram: A'A for the training rows of A = [1, y, X]. The covariates are X's last columns.
        supported: Which columns of X are not all zero there.
    """
    moments = Moments.of(gram)
    scatter, moment = moments.scatter[1:, 1:], moments.scatter[1:, 0]
    # What a subtraction of Gram matrices leaves in an empty column is rounding.
    scatter[~supported], scatter[:, ~supported], moment[~supported] = 0.0, 0.0, 0.0
    scale, last = np.ones(len(moment)), slice(len(moment) - covariates, None)
    scale[last] = np.sqrt(scatter.diagonal()[last] / moments.count)
    scatter[last] /= scale[last, None]
    scatter[:, last] /= scale[last]
    if alphas[0] > SAFE_ALPHA * scatter.trace() and len(alphas) < LONG_GRID:
        weights = np.array([_by_cholesky(scatter, moment / scale, alpha) for alpha in alphas])
        singular = False
    else:
        weights, singular = _by_eigenvalues(scatter, moment / scale, alphas)
    slopes, mean = weights / scale, moments.mean[1:]
    residual = np.column_stack([slopes @ mean - moments.mean[0], np.ones(len(alphas)), -slopes])
    return Ridge(weights, residual, mean, scale, singular)


def _by_cholesky(scatter: Floats, moment: Floats, alpha: float) -> Floats:
    penalised = scatter.copy()
    penalised.flat[:: len(moment) + 1] += alpha
    _, weights, failed = lapack.dposv(penalised.T, moment, lower=True, overwrite_a=True)
    if failed:
        (weights,), _ = _by_eigenvalues(scatter, moment, np.array([alpha]))
    return np.asarray(weights)


def _by_eigenvalues(scatter: Floats, moment: Floats, alphas: Floats) -> tuple[Floats, bool]:
    """A singular design gets the minimum-norm solution, and says so."""
    spectrum, basis = np.linalg.eigh(scatter)
    shifted = spectrum + alphas[:, None]
    kept = shifted > NULL_EIGENVALUE * np.abs(shifted[:, -1:])
    inverse = np.divide(1.0, shifted, out=np.zeros(shifted.shape), where=kept)
    return (inverse * (moment @ basis)) @ basis.T, not kept.all()
