"""The vectorised exponentials, against NumPy's."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from heldout.engine.rules.fitting.exponentials import detection_derivatives, exp_in_place


def test_exp_is_as_exact_as_its_argument():
    x = np.r_[np.linspace(-708, 709, 100_001), np.linspace(-3, 3, 10_001)][:, None]
    error = np.abs(exp_in_place(x.copy()) / np.exp(x) - 1)
    assert (error <= np.finfo(float).eps * (2 + np.abs(x))).all()


def test_exp_shows_an_overflow_and_keeps_nan():
    x = np.tile([-np.inf, -1e300, -750, 0, 710, 1e300, np.inf, np.nan], (5, 1))
    expected = np.tile([0, 0, 0, 1, np.inf, np.inf, np.inf, np.nan], (5, 1))
    assert_array_equal(exp_in_place(x), expected)


def test_a_detections_derivatives_hold_from_the_least_chance_to_certainty():
    eta = np.r_[-np.inf, np.linspace(-800, 20, 100_001), np.inf, np.nan][:, None]
    u = np.exp(eta.clip(-700, 6.5))
    pull, curvature = detection_derivatives(eta)
    assert_allclose(pull, u / np.expm1(u), rtol=1e-12)
    assert_allclose(curvature, u / np.expm1(u) * (u / -np.expm1(-u) - 1), rtol=1e-12, atol=1e-15)
