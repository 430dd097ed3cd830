"""The inverse by blocks is the plain inverse."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

from heldout.engine.link.deterministic import inverse

from .studies import DETERMINISTIC, simulate

pytestmark = pytest.mark.slow


def by_blocks(patch):
    for name, value in {"BLOCKS_FROM": 1, "SPARSE": 1.0, "STRIP": 3}.items():
        patch.setattr(inverse, name, value)


@given(st.integers(0, 999), st.integers(1, 9), st.integers(1, 9), st.floats(0.0, 6.0))
def test_blocks_give_numpys_inverse_or_find_that_there_is_none(seed, first, second, shift):
    rng, size = np.random.default_rng(seed), first + second
    upper = np.triu(rng.normal(size=(size, size)) * (rng.random((size, size)) < 0.4))
    full = upper + np.triu(upper, 1).T + (shift + 0.01) * np.eye(size)
    matrix = np.triu(full) + np.tril(rng.normal(size=(size, size)), -1)

    with pytest.MonkeyPatch.context() as patch:
        by_blocks(patch)
        is_definite = inverse.invert_upper(matrix, first)

    assert is_definite == (np.linalg.eigvalsh(full)[0] > 0)
    if is_definite:
        assert_allclose(np.triu(matrix), np.triu(np.linalg.inv(full)), rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize(("estimator", "control"), DETERMINISTIC[1:])
@pytest.mark.parametrize("prior_sd", [5, 1e6])
def test_a_fit_is_the_same_by_blocks(estimator, control, prior_sd, monkeypatch):
    study, control = simulate(sizes=(9, 7)), control | {"delta_prior": {"sd": prior_sd}}
    whole = study.fit(estimator, control)
    by_blocks(monkeypatch)

    blocks = study.fit(estimator, control)

    for table in "items", "covariance":
        assert_frame_equal(blocks[table], whole[table], rel_tol=1e-8, abs_tol=1e-10)
