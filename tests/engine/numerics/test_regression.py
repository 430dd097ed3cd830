"""Least squares from moments, and the jackknife."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import stats

from heldout.engine.numerics.gram import least_squares
from heldout.engine.numerics.intervals import jackknife


def test_an_aliased_column_gets_no_slope_and_the_rest_are_fitted_without_it():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(50, 5)), rng.normal(size=50)
    x[:, 3] = x[:, 0] - x[:, 2]
    expected = np.insert(np.linalg.lstsq(np.delete(x, 3, axis=1), y)[0], 3, 0)

    (slopes,) = least_squares((x.T @ x / 50)[None], (x.T @ y / 50)[None])

    assert_allclose(slopes, expected, rtol=1e-10)


def test_the_jackknife_corrects_a_variances_bias_and_gives_a_means_standard_error():
    values = np.random.default_rng(0).exponential(size=12)
    left_out = np.array([np.delete(values, unit) for unit in range(12)])

    _, variance, _ = jackknife(values.var(), left_out.var(axis=1))
    _, _, se = jackknife(values.mean(), left_out.mean(axis=1))

    assert_allclose([variance, se], [values.var(ddof=1), stats.sem(values)], rtol=1e-12)
