"""The widened band against the largest t ratio of simulated Gaussian curves."""

import numpy as np
import pytest

from heldout.engine.kernels.fit.simultaneous_band import by_crossings


@pytest.mark.parametrize("groups", [3, 6, 20])
@pytest.mark.parametrize("smoothness", [0.2, 6.0])
def test_band_covers_two_whole_gaussian_curves_at_its_level(groups, smoothness):
    rng, lags = np.random.default_rng(groups), np.arange(40)
    blur = np.exp(-(((lags[:, None] - lags) / smoothness) ** 2))
    curves = (rng.normal(size=(600, groups, 2, 40)) @ blur).reshape(600, groups, 80)
    deviations = curves - curves.mean(axis=1, keepdims=True)
    units = deviations / np.linalg.norm(deviations, axis=1, keepdims=True)
    largest = np.abs(curves.mean(axis=1) / curves.std(axis=1, ddof=1)).max(axis=1) * groups**0.5

    criticals = [by_crossings(unit, np.repeat([1, 2], 40), 0.9) for unit in units]

    # The bound errs on the safe side; three Monte Carlo standard errors are 0.037.
    assert 0.87 < np.mean(largest <= criticals) < 0.96
