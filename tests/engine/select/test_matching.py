"""The statistics by which kNNDM judges folds, against SciPy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from heldout.engine.select.spatial_cv.matching import match_distance, smaller_p_value

DISTANCES = st.lists(st.integers(0, 20), min_size=1, max_size=60).map(lambda x: np.array(x) / 4)


@given(DISTANCES, DISTANCES)
def test_both_equal_scipys_with_ties_and_unequal_sizes(one, other):
    test = stats.ks_2samp(one, other, alternative="greater", method="asymp")

    assert smaller_p_value(one, other) == pytest.approx(test.pvalue)
    assert match_distance([one], other) == pytest.approx(stats.wasserstein_distance(one, other))
